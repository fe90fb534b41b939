"""Figures that compare methods, sized for a paper's text width. Draw them through `export`."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aht.evaluation.bootstrap import Estimate
from aht.evaluation.figures import new_figure, short_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 6.5
"""Inches."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
"""Okabe and Ito's, which stay apart under colour blindness."""
DASHES = ("solid", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)))
GREY = "#d4d4d4"
LINES_IN_A_PANEL, PANELS_IN_A_ROW = 5, 4
NAME_LETTERS = 32
LETTER, LINE = 0.068, 0.14
"""About the inches that a letter is wide, and a line of text high."""


class Line(NamedTuple):
    x: np.ndarray
    y: Sequence[Estimate]
    style: int
    """Picks colour and dashes. A method keeps its number throughout a report."""


def colour(style: int) -> str:
    return COLOURS[style % len(COLOURS)]


def interval_bars(
    names: Sequence[str],
    panels: Mapping[str, Sequence[Estimate]],
    styles: Sequence[int],
    *,
    reference: float | None = None,
    limits: tuple[float, float] | None = None,
) -> "Figure":
    """A row for each name and a panel for each measure: a bar for the interval, a tick for the
    estimate. `reference` is marked by a line."""
    names, rows = _wrapped(names), np.arange(len(names))
    figure = new_figure(WIDTH, 0.5 + len(names) * (0.09 + _height(names)))
    grid = figure.subplots(
        1, len(panels), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.08}
    )[0]
    for axes, (measure, estimates) in zip(grid, panels.items(), strict=True):
        value, low, high = np.array(estimates, float).T
        axes.use_sticky_edges = False
        axes.barh(rows, high - low, 0.6, low, color=[colour(s) for s in styles], alpha=0.65)
        axes.vlines(value, rows - 0.38, rows + 0.38, color="black", linewidth=1.1)
        if reference is not None:
            axes.axvline(reference, color="grey", linewidth=0.7, linestyle="dashed", zorder=0)
        axes.set(xlabel=measure, xlim=limits, axisbelow=True)
        axes.locator_params(axis="x", nbins=4 if len(panels) > 1 else 8)
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    grid[0].set_yticks(rows, names)
    grid[0].set_ylim(len(names) - 0.4, -0.6)
    return figure


def lines(
    series: Mapping[str, Line], xlabel: str, ylabel: str, *, counts: bool = False
) -> "Figure":
    """Lines with their intervals as bands. Too many for one panel get one each, with the rest in
    grey. With `counts`, x starts at 0 and is written as in 2M."""
    if len(series) <= LINES_IN_A_PANEL:
        figure = _one_panel(series, xlabel, ylabel)
    else:
        figure = _a_panel_each(series, xlabel, ylabel)
    for axes in figure.axes:
        axes.grid()
        axes.margins(x=0)
        if counts:
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(lambda count, _: short_count(count))
    return figure


def heat_map(
    values: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    label: str,
    *,
    limits: tuple[float, float] | None = None,
    colours: str = "viridis",
    bold: np.ndarray | None = None,
) -> "Figure":
    """Values [row, column], each written in its cell. NaN leaves a cell empty."""
    rows, columns = _wrapped(rows), _wrapped(columns)
    cell = max(0.34, _height(columns) + 0.08, min(1.15, 3.6 / len(columns)))
    upright = _width(columns) > cell - 0.05
    beneath = _width(columns) if upright else _height(columns)
    high = max(len(rows) * (0.06 + _height(rows)), LETTER * len(label))
    figure = new_figure(_width(rows) + cell * len(columns) + 0.9, high + beneath + 0.25)
    axes, (lowest, highest) = figure.subplots(), limits or (None, None)
    mesh = axes.pcolormesh(
        values, cmap=colours, vmin=lowest, vmax=highest, edgecolor="white", linewidth=0.5
    )
    # Perceived brightness decides between black and white figures.
    dark = mesh.to_rgba(values)[..., :3] @ [0.299, 0.587, 0.114] < 0.5
    digits = 2 if np.nanmax(np.abs(values)) < 10 else 0
    for row, column in np.argwhere(~np.isnan(values)):
        axes.text(
            column + 0.5,
            row + 0.5,
            f"{values[row, column]:z.{digits}f}",
            color="white" if dark[row, column] else "black",
            weight="bold" if bold is not None and bold[row, column] else "normal",
            size=7,
            ha="center",
            va="center_baseline",
            in_layout=False,
        )
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90 * upright)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    scale = figure.colorbar(mesh, label=label, aspect=high / 0.12, pad=0.02)
    scale.outline.set_visible(False)
    return figure


def _one_panel(series: Mapping[str, Line], xlabel: str, ylabel: str) -> "Figure":
    names = _wrapped(list(series))
    figure = new_figure(3.8 + _width(names) + 0.4, max(2.4, len(names) * _height(names) + 0.5))
    axes = figure.subplots()
    handles = [_banded(axes, line, DASHES[line.style % len(DASHES)]) for line in series.values()]
    axes.set(xlabel=xlabel, ylabel=ylabel)
    # Matplotlib before 3.10 leaves out a name that starts with an underscore.
    legend = figure.legend(handles, ["name"] * len(names), loc="outside right upper")
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return figure


def _a_panel_each(series: Mapping[str, Line], xlabel: str, ylabel: str) -> "Figure":
    from matplotlib.collections import LineCollection

    rows = -(-len(series) // PANELS_IN_A_ROW)
    columns = -(-len(series) // rows)
    names = _wrapped(list(series), int((WIDTH - 1) / columns / LETTER))
    figure = new_figure(WIDTH, 0.4 + rows * (1.1 + _height(names)))
    everyone = [np.column_stack([x, [point.value for point in y]]) for x, y, _ in series.values()]
    for place, (name, line) in enumerate(zip(names, series.values(), strict=True)):
        first = figure.axes[0] if place else None
        axes = figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first)
        axes.add_collection(LineCollection(everyone, color=GREY, linewidth=0.5, zorder=0.9))
        _banded(axes, line, "solid")
        axes.set_title(name)
        axes.locator_params(nbins=4)
        axes.tick_params(labelleft=place % columns == 0, labelbottom=place + columns >= len(series))
    figure.supxlabel(xlabel)
    figure.supylabel(ylabel)
    return figure


def _banded(axes: "Axes", line: Line, dashes: Any) -> Any:
    value, low, high = np.array(line.y, float).T
    axes.fill_between(line.x, low, high, color=colour(line.style), alpha=0.2, linewidth=0)
    marker = "o" if len(value) == 1 else ""
    return axes.plot(line.x, value, color=colour(line.style), linestyle=dashes, marker=marker)[0]


def _wrapped(names: Sequence[str], letters: int = NAME_LETTERS) -> list[str]:
    return ["\n".join(textwrap.fill(line, letters) for line in n.splitlines()) for n in names]


def _width(names: Sequence[str]) -> float:
    return LETTER * max(len(line) for name in names for line in name.split("\n"))


def _height(names: Sequence[str]) -> float:
    return LINE * max(name.count("\n") + 1 for name in names)
