"""`aht report`: compare runs on one page, with figures and tables for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from secrets import token_hex
from typing import Any

from aht.evaluation.sections import PAGE, Section, report_files
from aht.evaluation.tables import Cell, Table
from aht.runs import contenders, temporal_report
from aht.runs.api import load
from aht.runs.entries import MAX_LABEL, Entry, entries_by_task
from aht.runs.files import write_atomically
from aht.runs.run import Run
from aht.runs.teammates import as_list
from aht.teammates.catalogue import SPLITS
from aht_envs import UserError
from aht_envs.names import resolve


@dataclass(frozen=True)
class Report:
    path: Path
    """The folder."""
    sections: list[Section]
    """One for each task."""

    @property
    def page(self) -> Path:
        return self.path / PAGE


def report(
    *runs: str | PathLike[str] | Sequence[str | PathLike[str]],
    labels: Sequence[str] | None = None,
    split: str = "test",
    out: str | Path | None = None,
) -> Report:
    """Compare evaluated runs on one offline page, with figures and tables for a paper.

    `labels` names each run's method, and the runs of a task that share a label are pooled.
    """
    paths = [path for given in runs for path in as_list(given)]
    split, names = resolve("split", split, SPLITS), _labels(labels, len(paths))
    folder = Path(out or f"reports/{datetime.now():%Y%m%d-%H%M%S}-{token_hex(2)}").expanduser()
    _check_unused(folder)
    by_task = entries_by_task(_open(paths), names)
    sections = [_section(task, entries, split) for task, entries in by_task.items()]
    files = report_files(sections)  # All is drawn before anything is written.
    _check_unused(folder)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    return Report(folder, sections)


def _section(task: str, entries: Sequence[Entry], split: str) -> Section:
    if any(temporal_report.covers(run) for entry in entries for run in entry.runs):
        section = temporal_report.section(task, entries)
    else:
        section = contenders.section(task, entries, split)
    pooled = [
        f"{entry.label} pools the seeds of {', '.join(str(run.path) for run in entry.runs)}."
        for entry in entries
        if len(entry.runs) > 1
    ]
    return replace(section, notes=[*section.notes, *pooled], parts=[*section.parts, _runs(entries)])


def _runs(entries: Sequence[Entry]) -> Table:
    rows: list[list[Cell]] = [
        [entry.label, str(run.path), run.config.seed, run.config.seeds, run.config.backend]
        for entry in entries
        for run in entry.runs
    ]
    header = ["Method", "Folder", "First seed", "Seeds", "Backend"]
    return Table("runs", "The runs behind each method.", header, rows, folded=True)


def _open(paths: Sequence[Any]) -> list[Run]:
    if not paths:
        raise UserError("A report needs at least one run folder.")
    runs: dict[Path, Run] = {}
    for path in paths:
        if not isinstance(path, str | PathLike):
            raise UserError(f"A report takes run folders, not {path!r}.")
        try:
            run = load(path)
        except UserError as error:  # Among many runs, say which one.
            named = str(Path(path).expanduser()) in str(error)
            raise (error if named else UserError(f"Cannot report {Path(path)}: {error}")) from None
        if runs.setdefault(run.path.resolve(), run) is not run:
            raise UserError(f"The run in {run.path} is given twice.")
    return list(runs.values())


def _labels(labels: Any, count: int) -> list[str] | None:
    if labels is None:
        return None
    names = [" ".join(str(label).split()) for label in as_list(labels)]
    if len(names) != count:
        raise UserError(f"Give one label for each run: there are {len(names)} for {count}.")
    for name in names:
        if not (0 < len(name) <= MAX_LABEL and name.isprintable()):
            raise UserError(f"A label needs 1 to {MAX_LABEL} printable characters, not {name!r}.")
    return names


def _check_unused(folder: Path) -> None:
    if folder.is_file() or any(folder.glob("*")):
        raise UserError(f"{folder} already exists. Choose another `out`.")
