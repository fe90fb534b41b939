"""Read the scoresheets of one task's runs, and refuse those that do not compare."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aht.evaluation.scoresheet import Scoresheet
from aht.evaluation.sections import Section
from aht.evaluation.standings import Contender, heldout_section
from aht.runs.entries import Entry
from aht.runs.folder import RunFolder
from aht.runs.run import Run
from aht_envs import UserError


def section(task: str, entries: Sequence[Entry], split: str) -> Section:
    sheets = {run.path: _read(run, split) for entry in entries for run in entry.runs}
    _check_comparable(sheets)
    standard = _with_newest_bounds(sheets)
    contenders = [
        Contender(
            entry.label,
            entry.style,
            _pooled(entry, sheets, standard),
            entry.runs[0].result["env_steps"],
            entry.curves(),
        )
        for entry in entries
    ]
    notes = [*_conditions(sheets, standard), *_privileges(entries, split)]
    return heldout_section(task, contenders, notes)


def _read(run: Run, split: str) -> Scoresheet:
    if not run.config.algorithm.trains_ego:
        raise UserError(f"The run in {run.path} makes teammates, not an ego with scores to report.")
    return RunFolder(run.path).read_sheet(split)


def _terms(sheet: Scoresheet) -> dict[str, str]:
    """What raw returns depend on beside the ego. An empty one is not known."""
    edition = sheet.edition
    return {
        "games": edition.game if edition else "",
        "splits": edition.split if edition else "",
        "suites": edition.suite if edition else "no suite",
        "teammates": ", ".join(sheet.teammates),
        "seats": " or ".join(map(str, np.unique(sheet.seats))),
    }


def _check_comparable(sheets: Mapping[Path, Scoresheet]) -> None:
    (first, ours), *others = ((path, _terms(sheet)) for path, sheet in sheets.items())
    for path, theirs in others:
        for term, value in ours.items():
            if value and theirs[term] and value != theirs[term]:
                raise UserError(
                    f"{first} ({value}) and {path} ({theirs[term]}) were scored with different "
                    f"{term}. Run `aht eval` on both with the same keys, or report them separately."
                )


def _with_newest_bounds(sheets: Mapping[Path, Scoresheet]) -> Scoresheet:
    """Bounds never fall, so the newest are nowhere below another's."""
    if any(sheet.bounds is None for sheet in sheets.values()):
        return next(iter(sheets.values()))
    bounds = {path: np.asarray(sheet.bounds) for path, sheet in sheets.items()}
    newest = max(sheets, key=lambda path: _recency(sheets[path]))
    for path, own in bounds.items():
        if (own > bounds[newest]).any():
            raise UserError(
                f"{newest} (bounds {_bounds(sheets[newest])}) and {path} (bounds "
                f"{_bounds(sheets[path])}) were scored with bounds that were raised separately. "
                "Run `aht eval` on both with one suite."
            )
    return sheets[newest]


def _recency(sheet: Scoresheet) -> tuple[float, ...]:
    """A version also rises for another split's bounds, so it only breaks ties."""
    version = (_bounds(sheet) or "").partition("-")[0]
    totals = (float(np.asarray(bounds).sum()) for bounds in (sheet.bounds, sheet.seat_bounds))
    return *totals, int(version) if version.isdecimal() else 0


def _bounds(sheet: Scoresheet) -> str | None:
    return sheet.edition and sheet.edition.bounds


def _pooled(entry: Entry, sheets: Mapping[Path, Scoresheet], standard: Scoresheet) -> Scoresheet:
    """The raw returns of all the entry's seeds, under the standard's bounds."""
    first, *others = (run.path for run in entry.runs)
    seats = sheets[first].seats
    for path in others:
        if not np.array_equal(sheets[path].seats, seats):
            raise UserError(
                f"{first} and {path} are seeds of one method, but played {len(seats)} and "
                f"{len(sheets[path].seats)} episodes. Run `aht eval` on both with the same "
                "`episodes`, or give them different labels."
            )
    returns = np.concatenate([sheets[run.path].returns for run in entry.runs])
    return replace(standard, returns=returns, seats=seats)


def _conditions(sheets: Mapping[Path, Scoresheet], standard: Scoresheet) -> Iterator[str]:
    edition, seats = standard.edition, _terms(standard)["seats"]
    met = f"{len(standard.teammates)} {edition.split + ' ' if edition else ''}teammates"
    versions = edition and f"Game {edition.game}, suite {edition.suite}, bounds {edition.bounds}."
    yield f"{met}, with the ego in seat {seats}. {versions or 'No bounds are known.'}"
    older = [
        f"{path} (bounds {_bounds(sheet)})"
        for path, sheet in sheets.items()
        if _bounds(sheet) != _bounds(standard)
    ]
    if older:
        yield (
            f"Renormalised from raw returns under bounds {_bounds(standard)}, so their scores "
            f"may differ from those in their own folders: {', '.join(older)}."
        )


def _privileges(entries: Sequence[Entry], split: str) -> Iterator[str]:
    for entry in entries:
        results = [run.result for run in entry.runs]
        if results[0].get("reads_teammate_actions"):
            yield f"{entry.label} is told its teammates' past actions."
        keys = ("heldout", "unnormalised") if split == "test" else (split,)
        met = {
            name for r in results for key in keys for name in r.get(key, {}).get("trained_with", ())
        }
        if met:
            yield f"Not held out: {entry.label} trained with {', '.join(sorted(met))}."
