"""A report's section on one task: how methods compare with the same held-out teammates."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aht.evaluation.bootstrap import Estimate, OverSeeds, probability_of_improvement
from aht.evaluation.charts import Line, heat_map, interval_bars, lines
from aht.evaluation.figures import Curves
from aht.evaluation.scores import BREAKDOWNS, MEASURES, TITLES, Scores
from aht.evaluation.scoresheet import Scoresheet
from aht.evaluation.sections import Chart, Section
from aht.evaluation.tables import Cell, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

THRESHOLDS = 101
PAIRS_AS_BARS = 6
FEW_SEEDS = 10
UNEQUAL_BUDGETS = 1.1


class Contender(NamedTuple):
    label: str
    style: int
    sheet: Scoresheet
    env_steps: int
    """Per seed, with those that made its teammates."""
    curves: Curves


class _Standing(NamedTuple):
    """All that the figures and tables need of one contender."""

    contender: Contender
    matrix: np.ndarray
    measures: dict[str, Estimate]
    groups: dict[str, dict[str, Estimate]]
    profile: list[Estimate]


def heldout_section(task: str, contenders: Sequence[Contender], notes: Sequence[str]) -> Section:
    """The contenders' sheets must share their teammates, seats and bounds."""
    sheet, thresholds = contenders[0].sheet, _thresholds(contenders)
    field = {contender.label: _standing(contender, thresholds) for contender in contenders}
    unit = "Return" if sheet.bounds is None else "Normalised score"
    profiles = {
        label: Line(thresholds, standing.profile, standing.contender.style)
        for label, standing in field.items()
    }
    parts: list[Chart | Table] = [
        *_aggregates(field, unit),
        *learning_curves({c.label: (c.curves, c.style) for c in contenders}),
        *_breakdowns(field, unit),
        Chart(
            "profiles",
            "Performance profiles: the share of (seed, teammate) pairs that score above each "
            "level, with pointwise 95% intervals.",
            partial(lines, profiles, f"{unit} τ", "Share of scores above τ"),
        ),
        *_improvement(field),
    ]
    is_validation = sheet.edition is not None and sheet.edition.split == "validation"
    key = "unnormalised" if sheet.bounds is None else "validation" if is_validation else "heldout"
    headline = {label: standing.measures["mean"] for label, standing in field.items()}
    return Section(task, [*notes, *_caveats(contenders)], parts, TITLES[key], headline)


def learning_curves(methods: Mapping[str, tuple[Curves, int]]) -> list[Chart]:
    """A chart of each method's curves and style, unless no method finished an episode."""
    series = {}
    for label, ((steps, returns), style) in methods.items():
        if (by_all := ~np.isnan(returns).any(axis=0)).any():
            mean = OverSeeds(len(returns)).means(returns[:, by_all])
            series[label] = Line(steps[by_all], mean, style)
    caption = (
        "Learning curves: the mean over seeds, with pointwise 95% intervals. Each method plays "
        "with its own training teammates, so a higher curve need not be a better ego. A curve "
        "starts after the steps that generated those teammates."
    )
    draw = partial(lines, series, "Env steps per seed", "Training return", counts=True)
    return [Chart("curves", caption, draw)] if series else []


def _standing(contender: Contender, thresholds: np.ndarray) -> _Standing:
    scores = Scores(contender.sheet)
    groups = {
        breakdown: {name: scores.mean(*group) for name, group in named.items()}
        for breakdown, named in scores.groups().items()
    }
    return _Standing(
        contender, scores.matrix, scores.measures(), groups, scores.profile(thresholds)
    )


def _thresholds(contenders: Sequence[Contender]) -> np.ndarray:
    """From just below 0 or the lowest score, where every profile is at 1, to above the highest."""
    bounds = contenders[0].sheet.bounds
    returns = np.concatenate([contender.sheet.returns.mean(axis=-1) for contender in contenders])
    scores = returns if bounds is None else returns / bounds
    low, high = min(0, scores.min()), max(0 if bounds is None else 1, scores.max())
    margin = (high - low) / (THRESHOLDS - 1) or 1
    return np.linspace(low - margin, high + margin, THRESHOLDS, dtype=float)


def _aggregates(field: Mapping[str, _Standing], unit: str) -> list[Chart | Table]:
    standings = list(field.values())
    panels = {MEASURES[key]: [s.measures[key] for s in standings] for key in standings[0].measures}
    caption = (
        f"{unit} with the held-out teammates, with 95% intervals. IQM is the mean of the middle "
        "half of the scores by seed and teammate."
    )
    if "br_prox" in standings[0].measures:
        caption += (
            " BR-Prox is the same by seed, teammate and seat, against each seat's best known "
            "return and capped at 1."
        )
    rows: list[list[Cell]] = [
        [c.label, len(c.sheet.returns), c.env_steps, len(c.sheet.seats), *measures.values()]
        for c, _, measures, *_ in standings
    ]
    styles = [standing.contender.style for standing in standings]
    return [
        Table("scores", caption, ["Method", "Seeds", "Env steps", "Episodes", *panels], rows),
        Chart(
            "scores",
            f"{unit}: the estimate, and its 95% interval as a bar.",
            partial(interval_bars, list(field), panels, styles),
        ),
    ]


def _breakdowns(field: Mapping[str, _Standing], unit: str) -> list[Chart | Table]:
    first = next(iter(field.values()))
    sheet, means = first.contender.sheet, np.array([s.matrix.mean(axis=0) for s in field.values()])
    order = np.argsort([sheet.kinds.index(kind) for kind in sheet.kinds], stable=True)
    names = [sheet.teammates[k] for k in order]
    limits = None if sheet.bounds is None else (min(0, means.min()), max(1, means.max()))
    parts: list[Chart | Table] = [
        Chart(
            "by_teammate",
            f"{unit} with each teammate: the mean over seeds.",
            partial(heat_map, means.T[order], names, list(field), unit, limits=limits),
        )
    ]
    for key, title in BREAKDOWNS.items():
        rows: list[list[Cell]] = [
            [name, *(standing.groups[key][name] for standing in field.values())]
            for name in first.groups[key]
        ]
        caption = f"Mean {unit.lower()} by {title.lower()}, with 95% intervals."
        parts.append(Table(key, caption, [title, *field], rows, folded=True))
    return parts


def _improvement(field: Mapping[str, _Standing]) -> list[Chart | Table]:
    pairs = {
        (x, y): probability_of_improvement(field[x].matrix, field[y].matrix)
        for x, y in combinations(field, 2)
    }
    if not pairs:
        return []
    caption = (
        "Probability of improvement: the chance that a seed of {} scores above a seed of {} with "
        "a random teammate, ties counting half. It does not say by how much."
    )
    of_pairs = caption.format("X", "Y") + " With 95% intervals."
    if len(pairs) <= PAIRS_AS_BARS:
        names, styles = (
            [f"X: {x}\nY: {y}" for x, y in pairs],
            [field[x].contender.style for x, _ in pairs],
        )
        panel = {"P(X > Y)": list(pairs.values())}
        draw = partial(interval_bars, names, panel, styles, reference=0.5, limits=(-0.01, 1.01))
        chart = Chart("improvement", of_pairs, draw)
    else:
        of_matrix = caption.format("the row", "the column") + " Bold: the 95% interval excludes ½."
        chart = Chart("improvement", of_matrix, _improvement_matrix(list(field), pairs))
    rows: list[list[Cell]] = [[x, y, estimate] for (x, y), estimate in pairs.items()]
    return [chart, Table("improvement", of_pairs, ["X", "Y", "P(X > Y)"], rows, folded=True)]


def _improvement_matrix(
    labels: Sequence[str], pairs: Mapping[tuple[str, str], Estimate]
) -> "partial[Figure]":
    chances, clear = np.full((len(labels),) * 2, np.nan), np.zeros((len(labels),) * 2, bool)
    for (x, y), (value, low, high) in pairs.items():
        row, column = labels.index(x), labels.index(y)
        chances[row, column], chances[column, row] = value, 1 - value
        excludes = low is not None and high is not None and not low - 1e-9 <= 0.5 <= high + 1e-9
        clear[row, column] = clear[column, row] = excludes
    label = "P(row > column)"
    return partial(
        heat_map, chances, labels, labels, label, limits=(0, 1), colours="RdBu", bold=clear
    )


def _caveats(contenders: Sequence[Contender]) -> list[str]:
    notes = []
    if single := [c.label for c in contenders if len(c.sheet.returns) == 1]:
        notes.append(
            f"One seed only: {', '.join(single)}. Such an interval is over episodes and shows "
            "evaluation noise only, and its probability of improvement has none."
        )
    if len(single) < len(contenders):
        few = any(1 < len(c.sheet.returns) < FEW_SEEDS for c in contenders)
        caution = f" With fewer than {FEW_SEEDS} seeds they tend to be too narrow." * few
        notes.append(f"Intervals are percentile bootstraps over training seeds.{caution}")
    budgets = [contender.env_steps for contender in contenders]
    if max(budgets) > UNEQUAL_BUDGETS * min(budgets):
        notes.append(f"Budgets are unequal: {min(budgets):,} to {max(budgets):,} env steps a seed.")
    return notes
