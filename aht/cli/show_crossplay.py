"""What `aht crossplay` prints."""

import numpy as np

from aht.evaluation.crossplay import CrossPlay
from aht.evaluation.matrices import MAX_NAMED
from aht.evaluation.tables import shown


def show_crossplay(result: CrossPlay) -> None:
    print(f"Mean {result.measure} over {len(result.seats):,} episodes")
    if len(result.columns) > MAX_NAMED:
        print(f"{len(result.columns)} columns are too many to print: `out` saves them.")
    else:
        _show_matrix(result)
    if result.diagonal is not None and result.off_diagonal is not None:
        print(f"Diagonal {shown(result.diagonal)[0]}, off-diagonal {shown(result.off_diagonal)[0]}")
        print(f"Rows whose maximum is off the diagonal: {len(result.upsets)} of {len(result.rows)}")
    for row, column, gain, error in result.upsets[:MAX_NAMED]:
        spread = "" if error is None else f" ± {shown(error)[0]} s.e."
        print(f"  {row}: +{shown(gain)[0]}{spread} with column {column}")
    if edition := result.edition:
        print(f"Suite {edition.suite}, bounds {edition.bounds}, {edition.split} teammates")


def _show_matrix(result: CrossPlay) -> None:
    """Columns go by number, so that twenty fit in a terminal."""
    digits = 2 if np.abs(result.matrix).max() < 10 else 0
    lines = [[str(number + 1) for number in range(len(result.columns))]]
    lines += [[f"{value:z.{digits}f}" for value in row] for row in result.matrix]
    names = ["", *(f"{number + 1:2} {name}" for number, name in enumerate(result.rows))]
    name_width, width = max(map(len, names)), max(len(cell) for line in lines for cell in line)
    for name, line in zip(names, lines, strict=True):
        print(name.ljust(name_width), *(cell.rjust(width) for cell in line))
    if result.columns != result.rows:
        print("Columns:", ", ".join(f"{i + 1} {name}" for i, name in enumerate(result.columns)))
