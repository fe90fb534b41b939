"""A random draw for each of hundreds of cells, from a single number of noise.

A rollout's noise is drawn at once, so a number for every cell and step would take gigabytes.
"""

from aht_envs.arrays import Array, draw_below, indices

_BITS = 24
_GOLDEN = 0x9E3779B9 - 2**32


def lots(noise: Array, size: int) -> Array:
    """Integers [E, size], uniform below 2²⁴, from noise [E]: a hash of it and of each place."""
    key = _mix(draw_below(2**_BITS, noise))
    return _mix(key[:, None] + (1 + indices(size, noise)) * _GOLDEN) & (2**_BITS - 1)


def odds(probability: float) -> int:
    """A lot is below this with the given probability."""
    return round(probability * 2**_BITS)


def _mix(word: Array) -> Array:
    """MurmurHash3's finaliser, on int32: products wrap, and masks undo the sign's extension."""
    word = (word ^ ((word >> 16) & 0xFFFF)) * (0x85EBCA6B - 2**32)
    word = (word ^ ((word >> 13) & 0x7FFFF)) * (0xC2B2AE35 - 2**32)
    return word ^ ((word >> 16) & 0xFFFF)
