"""A payoff matrix as people give it: nested lists, typed text, or a table saved as CSV."""

import csv
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aht_envs.errors import UserError
from aht_envs.settings import at_most

MAX_BYTES = 2**23
SEPARATORS = "\t;,| "
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+)?|\d+\.|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TYPED = re.compile(r"[\d\s.,;eE+\-−\[\]]*")
_SUMMARIES = ("total", "totals", "sum", "mean", "average", "grand total")


class Matrix(NamedTuple):
    values: Any
    """Rows of payoffs."""
    rows: tuple[str, ...] | None = None
    """The labels, where a file has them."""
    columns: tuple[str, ...] | None = None


class _Line(NamedTuple):
    number: int
    cells: list[str]


def read_matrix(source: Any) -> Matrix:
    """From a file's path, from text such as "25 1; 10 30", or from nested sequences."""
    if not isinstance(source, str | os.PathLike):
        return Matrix(source.tolist() if isinstance(source, np.ndarray) else source)
    if os.path.isfile(path := os.path.expanduser(source)):  # noqa: PTH111, PTH113 (any text)
        at_most(MAX_BYTES, f"The size of {path} in bytes", Path(path).stat().st_size)
        return _from_file(Path(path).read_text("utf-8-sig", errors="replace"), str(path))
    if not (isinstance(source, str) and _TYPED.fullmatch(source)):
        raise UserError(
            f"There is no file at {source}, and it is no typed matrix such as '25 1; 10 30'."
        )
    lines, separator = _split(re.split(r"\]\s*,?\s*\[|[;\n]", source.strip("[] \n")), "The matrix")
    return Matrix(_numbers(lines, separator, "The matrix, row"))


def _from_file(text: str, name: str) -> Matrix:
    """Titles, then perhaps a row of labels, then rows that may each begin with a label."""
    if "\0" in text:
        raise UserError(f"{name} is not UTF-8 text: save it as 'CSV UTF-8'.")
    lines, separator = _split(text.split("\n"), name)
    first = next(i for i, line in enumerate(lines) if any(map(_is_figure, line.cells)))
    above, body = lines[:first], lines[first:]
    margin = min(next(i for i, cell in enumerate(line.cells) if cell) for line in body)
    above, body = ([_Line(n, cells[margin:]) for n, cells in part] for part in (above, body))
    if len(body) > 1 and _is_numbered_header(body):
        above, body = [body[0]], body[1:]
    width = len(body[0].cells)
    wide = [line for line in above if sum(map(bool, line.cells)) >= max(2, width - 1)]
    if len(wide) > 1 and len(wide[-2].cells) == len(wide[-1].cells):
        raise UserError(f"{name}, line {wide[-1].number}: expected numbers below the labels.")
    header = above[-1].cells if above and (above[-1] in wide or width == 2) else []
    has_corner = len(header) == width and not header[0]
    rows = None
    if has_corner or not any(_is_figure(line.cells[0]) for line in body):
        rows = tuple(line.cells[0] for line in body)
        body, width = [_Line(n, cells[1:]) for n, cells in body], width - 1
    columns = tuple(header[-width:]) if len(header) in (width, width + bool(rows)) else None
    values = _numbers(body, separator, f"{name}, line")
    if not columns and len(values[0]) > 2 and _counts_up(body[0].cells):
        raise UserError(
            f"{name}, line {body[0].number} may be payoffs or column numbers: "
            "put labels such as b0, b1 above the payoffs."
        )
    if not rows and len(values) > 2 and _counts_up([line.cells[0] for line in body]):
        raise UserError(
            f"The first column of {name} may be payoffs or row numbers: "
            "put labels such as a0, a1 before the payoffs."
        )
    for label in (*(rows or ())[-1:], *(columns or ())[-1:]):
        if label.lower() in _SUMMARIES:
            raise UserError(f"'{label}' in {name} looks like a summary: remove it, or rename it.")
    return Matrix(values, rows, columns)


def _split(lines: Sequence[str], name: str) -> tuple[list[_Line], str]:
    """The lines that hold anything, under the separator that finds the most numbers."""
    filled = [line.replace("−", "-") for line in lines]
    sample = [line for line in filled if re.search(r"\d", line)][-20:]

    def merit(separator: str) -> tuple[int, int]:
        found = [
            bool(_NUMBER.fullmatch(c)) for _, cells in _cells(sample, separator) for c in cells
        ]
        return sum(found), -len(found)

    try:
        separator = max(SEPARATORS, key=merit)
        if merit(separator)[0]:
            return _cells(filled, separator), separator
    except csv.Error as error:
        raise UserError(f"{name} is not a table ({error}).") from None
    raise UserError(f"{name} holds no table of plain numbers.")


def _cells(lines: Sequence[str], separator: str) -> list[_Line]:
    spaced = (" ".join(line.split()) if separator == " " else line for line in lines)
    reader, table = csv.reader(spaced, delimiter=separator, skipinitialspace=True), []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            table.append(_Line(reader.line_num, cells))
    return table


def _is_figure(cell: str) -> bool:
    """Meant as a payoff, even if it cannot be read as one, like 25%."""
    return bool(_NUMBER.fullmatch(cell) or re.fullmatch(r"\W*\d[\W\d]*", cell))


def _is_numbered_header(body: Sequence[_Line]) -> bool:
    """An empty corner, and numbers that label the columns: as pandas writes a table."""
    corner, *labels = body[0].cells
    starts = [line.cells[0] for line in body[1:]]
    numbered = _counts_up(labels) and _counts_up(starts)
    return not corner and all(starts) and (numbered or not any(map(_is_figure, starts)))


def _counts_up(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(first + i) for i in range(len(cells))] for first in (0, 1))


def _numbers(lines: Sequence[_Line], separator: str, place: str) -> tuple[tuple[float, ...], ...]:
    width, marked = len(lines[0].cells), dict[str, list[tuple[int, str]]]()
    for number, cells in lines:
        if len(cells) != width:
            raise UserError(
                f"{place} {number}: expected {width} payoffs, as in the first row, "
                f"but found {len(cells)}."
            )
        for cell in cells:
            if not _NUMBER.fullmatch(cell):
                found = f"'{cell}' is not a plain number" if cell else "a payoff is missing"
                raise UserError(f"{place} {number}: {found}.")
            for mark in {".", ","}.intersection(cell):
                marked.setdefault(mark, []).append((number, cell))
    if len(marked) > 1:
        (number, cell), (_, other) = marked[","][0], marked["."][0]
        raise UserError(
            f"{place} {number}: '{cell}' and '{other}' disagree, so use one decimal mark and do "
            "not group thousands."
        )
    for mark, uses in marked.items():
        number, cell = uses[0]
        # A point may group thousands where semicolons separate, as in a German spreadsheet.
        if (mark == "," or separator == ";") and all(_THOUSANDS.fullmatch(c) for _, c in uses):
            raise UserError(
                f"{place} {number}: '{cell}' is ambiguous, so write {cell.replace(mark, '')} "
                f"or {cell}0."
            )
    return tuple(tuple(float(cell.replace(",", ".")) for cell in cells) for _, cells in lines)
