"""The files that a measurement leaves in `out`: a summary, tables and figures."""

import json
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from aht.evaluation.figures import export
from aht.evaluation.tables import Table
from aht.runs.files import FORMAT, check_new_file, write_atomically
from aht_envs import UserError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = ("pdf", "svg", "png")


class Exhibits(NamedTuple):
    files: list[Path]

    @classmethod
    def reserve(
        cls,
        out: str | PathLike[str] | None,
        summary: str,
        *,
        tables: Sequence[str],
        figures: Sequence[str],
    ) -> "Exhibits | None":
        """Check, before any work, that files with these stems would overwrite nothing."""
        if out is None:
            return None
        folder = Path(out).expanduser()
        if folder.is_file():
            raise UserError(f"`out` must be a folder, and {folder} is a file.")
        names = [f"{summary}.json", *(f"{stem}.csv" for stem in tables)]
        names += [f"{stem}.{kind}" for stem in figures for kind in PICTURES]
        for name in names:
            check_new_file(folder / name)
        return cls([folder / name for name in names])

    def write(
        self,
        summary: Mapping[str, Any],
        tables: Sequence[Table],
        figures: Sequence[Callable[[], "Figure"]],
    ) -> None:
        """In the order in which they were reserved."""
        texts = [json.dumps({"format": FORMAT, **summary}, indent=1) + "\n"]
        texts += [table.csv() for table in tables]
        pictures = [picture for draw in figures for picture in export(draw, *PICTURES)]
        for path, content in zip(self.files, texts + pictures, strict=True):
            write_atomically(path, content)
