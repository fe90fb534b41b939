"""A table of results, as CSV and as LaTeX. Names stay text in both."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from aht.evaluation.bootstrap import Estimate

Cell: TypeAlias = str | int | float | Estimate | None

STACK_ABOVE = 3
"""With more columns of estimates than this, an interval goes beneath its value."""
_LATEX = str.maketrans(
    {
        **{mark: rf"\{mark}" for mark in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # At the start of a row, these two would be read as options of the line break before.
        "[": "{[}",
        "*": "{*}",
        **dict.fromkeys("\r\n", " "),
    }
)


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False
    """Whether a page shows only its caption, until it is opened."""

    @property
    def estimated(self) -> list[bool]:
        """Whether each column holds estimates."""
        return self._holds(Estimate)

    @property
    def textual(self) -> list[bool]:
        return self._holds(str)

    @property
    def stacked(self) -> bool:
        return sum(self.estimated) > STACK_ABOVE

    def csv(self) -> str:
        """Every digit. An estimate takes three columns: its value, `low` and `high`."""
        estimated, text = self.estimated, io.StringIO()
        lines: list[list[Cell]] = [[] for _ in range(len(self.rows) + 1)]
        for wide, name, *cells in zip(estimated, self.header, *self.rows, strict=True):
            lines[0] += [name, f"{name} low", f"{name} high"] if wide else [name]
            for line, cell in zip(lines[1:], cells, strict=True):
                line += cell if isinstance(cell, Estimate) else [cell, *[None, None] * wide]
        csv.writer(text).writerows(
            [as_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines
        )
        return "\ufeff" + text.getvalue()  # The mark tells spreadsheets that this is UTF-8.

    def latex(self) -> str:
        r"""A `tabular` to `\input`, with the rules of the booktabs package."""
        columns, stacked = "".join("l" if text else "r" for text in self.textual), self.stacked
        header, *rows = (
            " & ".join(_latex_cell(cell, stacked) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        lines = [
            f"% {self.caption.translate(_LATEX)}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def _holds(self, kind: type) -> list[bool]:
        columns = range(len(self.header))
        return [any(isinstance(row[column], kind) for row in self.rows) for column in columns]


def shown(cell: Cell) -> tuple[str, str]:
    """A cell as people read it: its value, and its interval if it has one."""
    if isinstance(cell, Estimate):
        interval = "" if cell.low is None else f"[{shown(cell.low)[0]}, {shown(cell.high)[0]}]"
        return shown(cell.value)[0], interval
    if isinstance(cell, float):
        return f"{cell:z.{3 if abs(cell) < 10 else 1}f}", ""
    return f"{cell:,}" if isinstance(cell, int) else cell or "", ""


def as_text(cell: str) -> str:
    """A spreadsheet would run some cells as formulas, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@", "'")) else cell


def _latex_cell(cell: Cell, stacked: bool) -> str:
    if isinstance(cell, str):
        return cell.translate(_LATEX).replace("--", "-{}-")
    value, interval = (text.replace("-", "$-$") for text in shown(cell))
    if not interval:
        return value
    small = rf"{{\scriptsize {interval}}}"
    return (
        rf"\begin{{tabular}}{{@{{}}r@{{}}}}{value}\\{small}\end{{tabular}}"
        if stacked
        else f"{value} {small}"
    )
