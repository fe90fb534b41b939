"""From the floats that people type to the fractions that they mean."""

from fractions import Fraction

SIMPLE = 1000


def meant(number: float) -> Fraction:
    """1/3 for the float nearest to a third, and otherwise the decimal as it prints."""
    decimal = Fraction(str(number))
    simple = decimal.limit_denominator(SIMPLE)
    return simple if float(simple) == number else decimal
