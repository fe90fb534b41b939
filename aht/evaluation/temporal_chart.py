"""Satisfaction against env steps, with a panel for each objective."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aht.evaluation.bootstrap import Estimate
from aht.evaluation.charts import DASHES, LINE, WIDTH, Line, colour
from aht.evaluation.figures import new_figure, short_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS_IN_A_ROW, LEGEND_LETTERS, TITLE_LETTERS = 3, 24, 72


class Progress(NamedTuple):
    """One method, seat by seat."""

    lines: Sequence[Line]
    """Satisfaction during training. Without any, the method is only a star at its end."""
    steps: int
    final: Sequence[Estimate]
    dashes: int = 0


def satisfaction_chart(
    series: Mapping[str, Progress],
    panels: Mapping[str, Sequence[int]],
    objectives: Sequence[Mapping[str, Any]],
) -> "Figure":
    """`panels` names groups of seats that share a formula. Thresholds are grey lines."""
    rows = -(-len(panels) // PANELS_IN_A_ROW)
    columns = -(-len(panels) // rows)
    names = [textwrap.fill(name, LEGEND_LETTERS) for name in series]
    legend_height = 1.25 * LINE * sum(name.count("\n") + 1 for name in names)
    figure = new_figure(WIDTH, max(0.8 + rows * (2.2 if columns == 1 else 1.8), legend_height))
    for place, (title, seats) in enumerate(panels.items()):
        first = figure.axes[0] if place else None
        axes = figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first)
        handles = [_draw(axes, progress, seats[0]) for progress in series.values()]
        for threshold in {objectives[seat]["threshold"] for seat in seats}:
            axes.axhline(threshold, color="grey", linewidth=0.7, linestyle="dashed", zorder=1)
        formula = objectives[seats[0]]["formula"]
        wrapped = textwrap.fill(formula, TITLE_LETTERS // columns, max_lines=3, placeholder=" …")
        axes.set_title(f"{title}\n{wrapped}", size=7.5)
        axes.set(ylim=(-0.04, 1.04), xlim=(0, 1.04 * max(one.steps for one in series.values())))
        axes.xaxis.set_major_formatter(lambda count, _: short_count(count))
        axes.locator_params(axis="x", nbins=6 // columns + 1)
        axes.tick_params(labelleft=place % columns == 0)
        if place % columns == 0:
            axes.set_ylabel("Satisfaction")
        if place + columns >= len(panels):
            axes.set_xlabel("Env steps")
    # Matplotlib before 3.10 leaves out a name that starts with an underscore.
    legend = figure.legend(handles, ["name"] * len(names), loc="outside right upper")
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return figure


def _draw(axes: "Axes", progress: Progress, seat: int) -> Any:
    final, at = progress.final[seat], progress.steps
    if not progress.lines:
        if final.low is not None and final.high is not None:
            axes.vlines(at, final.low, final.high, color="black", linewidth=0.8, zorder=4)
        return axes.plot(at, final.value, "*", color="#facc15", ms=11, mec="black", zorder=5)[0]
    line = progress.lines[seat]
    (value, low, high), ink = np.array(line.y, float).reshape(-1, 3).T, colour(line.style)
    axes.fill_between(line.x, low, high, color=ink, alpha=0.12, linewidth=0)
    axes.plot(at, final.value, "o", color=ink, ms=4, zorder=3)
    return axes.plot(line.x, value, color=ink, linestyle=DASHES[progress.dashes % len(DASHES)])[0]
