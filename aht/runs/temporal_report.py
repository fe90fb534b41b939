"""The section of `aht report` that compares methods on a task with temporal objectives."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from aht.evaluation.bootstrap import Estimate, OverSeeds
from aht.evaluation.charts import COLOURS
from aht.evaluation.figures import Curves
from aht.evaluation.sections import Chart, Section
from aht.evaluation.tables import Cell, Table
from aht.evaluation.temporal_chart import Progress, satisfaction_chart
from aht.evaluation.temporal_page import mean_curve, requirements, seats_by_objective
from aht.runs.entries import Entry
from aht.runs.folder import RunFolder
from aht.runs.run import Run
from aht.runs.temporal import satisfaction_curves
from aht_envs import UserError

BEST_HANDCRAFTED = "Best Handcrafted"
_CURVES = (
    "Satisfaction in training episodes, exploration included: the mean over seeds with its 95% "
    "interval. Dots are final satisfaction, and grey lines thresholds."
)


def covers(run: Run) -> bool:
    """Whether a run is judged by its objectives, rather than with held-out teammates."""
    return run.config.verification is not None


def section(task: str, entries: Sequence[Entry]) -> Section:
    verdict = _common_verdict([run for entry in entries for run in entry.runs])
    panels = seats_by_objective(verdict)
    handcrafted = [e for e in entries if "handcrafted_return" in e.runs[0].result["satisfaction"]]
    learners = [entry for entry in entries if entry not in handcrafted]
    draw = partial(satisfaction_chart, panels=panels, objectives=verdict["objectives"])
    series, notes = _series(learners), requirements(verdict)
    marker, caption = {}, _CURVES
    if handcrafted:
        best = max(handcrafted, key=lambda entry: _by_seed(entry, "margin").mean())
        marker = {BEST_HANDCRAFTED: Progress([], best.runs[0].result["env_steps"], _final(best))}
        caption += f" The star is {best.label}, the handcrafted reward with the best mean margin."
    parts: list[Chart | Table] = [
        Chart("satisfaction", caption, partial(draw, series | marker)),
        _table("final", entries, panels),
    ]
    if learners:
        parts += [
            Chart(
                "satisfaction_no_hc", "The same without handcrafted rewards.", partial(draw, series)
            ),
            _table("final_no_hc", learners, panels, folded=True),
        ]
    if verdict["exclusive"]:
        both = sum(int(_by_seed(entry, "exclusive_episodes").sum()) for entry in entries)
        notes.append(f"{both:,} episodes satisfied two objectives declared exclusive.")
    notes.append(
        "Read NashConv beside satisfaction: it can be 0 when everybody fails, and learned "
        "deviators bound it only from below."
    )
    headline = {entry.label: _mean(_by_seed(entry, "probability")) for entry in entries}
    return Section(task, notes, parts, "Final satisfaction, mean over seats", headline)


def _common_verdict(runs: Sequence[Run]) -> dict[str, Any]:
    """The first run's, provided that all were judged by the same objectives."""
    for run in runs:
        if not covers(run):
            raise UserError(
                f"{run.path} trained no agent for every seat, so it has no satisfaction to "
                "compare with the other runs'. Report it separately."
            )
        if "satisfaction" not in run.result:
            raise UserError(f"{run.path} has no final satisfaction yet: run `aht eval` on it.")
        if run.result["satisfaction"]["objectives"] != runs[0].result["satisfaction"]["objectives"]:
            raise UserError(
                f"{runs[0].path} and {run.path} have different objectives. Report them separately."
            )
        for key in ("episodes", "delta"):  # Margins and certificates depend on both.
            first, own = (one.result["satisfaction"][key] for one in (runs[0], run))
            if first != own:
                raise UserError(
                    f"{runs[0].path} was certified with {key}={first:g} and {run.path} with "
                    f"{own:g}: run `aht eval` on both with the same."
                )
    return runs[0].result["satisfaction"]


def _series(entries: Sequence[Entry]) -> dict[str, Progress]:
    """A method shares its colour with its `_cer` twin, which is dashed."""
    families = list(dict.fromkeys(entry.label.replace("_cer", "", 1) for entry in entries))
    series = {}
    for entry in entries:
        style = families.index(entry.label.replace("_cer", "", 1))
        by_run = [satisfaction_curves(RunFolder(run.path), run.config) for run in entry.runs]
        lines = [
            mean_curve(Curves(own[0].steps, np.concatenate([c.returns for c in own])), style)
            for own in zip(*by_run, strict=True)
        ]
        dashes = ("_cer" in entry.label) + 2 * (style // len(COLOURS))
        steps = entry.runs[0].result["env_steps"]
        series[entry.label] = Progress(lines, steps, _final(entry), dashes)
    return series


def _table(
    name: str, entries: Sequence[Entry], panels: dict[str, list[int]], folded: bool = False
) -> Table:
    rows: list[list[Cell]] = [
        [
            entry.label,
            *(_final(entry)[seats[0]] for seats in panels.values()),
            f"{_by_seed(entry, 'certified').sum()} of {len(entry.seeds)}",
            float(_by_seed(entry, "margin").mean()),
            *(_nashconv(entry, kind) for kind in ("exact", "learned")),
        ]
        for entry in entries
    ]
    header = ["Method", *panels, "Certified", "Margin", "NashConv, exact", "NashConv, learned"]
    caption = (
        f"Final satisfaction and NashConv{' without handcrafted rewards' * folded}: means over "
        "seeds with 95% intervals. A blank was not measured for every seed."
    )
    return Table(name, caption, header, rows, folded=folded)


def _by_seed(entry: Entry, key: str) -> np.ndarray:
    return np.concatenate([run.result["satisfaction"][key] for run in entry.runs])


def _final(entry: Entry) -> list[Estimate]:
    return OverSeeds(len(entry.seeds)).means(_by_seed(entry, "probability"))


def _nashconv(entry: Entry, kind: str) -> Estimate | None:
    found = [v for run in entry.runs for v in run.result["nashconv"].get(kind, {}).get("value", ())]
    return _mean(np.array(found)) if len(found) == len(entry.seeds) else None


def _mean(by_seed: np.ndarray) -> Estimate:
    return OverSeeds(len(by_seed)).mean(by_seed)
