"""Heat maps of one set of players against another, at any size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from aht.evaluation.charts import LINE, WIDTH, heat_map
from aht.evaluation.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_NAMED = 40
"""With more players a side, names and figures would be too small to read."""


def draw_matrix(
    values: np.ndarray,
    names: tuple[Sequence[str], Sequence[str]],
    labels: tuple[str, str, str],
    *,
    limits: tuple[float, float],
    diagonal: bool,
    colours: str = "viridis",
) -> "Figure":
    """`labels` say what rows, columns and values are. With `diagonal`, its figures are bold."""
    rows, columns = values.shape
    if max(rows, columns) <= MAX_NAMED:
        bold = np.eye(rows, columns, dtype=bool) & diagonal
        figure = heat_map(values, *names, labels[2], limits=limits, colours=colours, bold=bold)
        figure.set_size_inches(figure.get_size_inches() + LINE)
    else:
        figure, edges = new_figure(WIDTH, 0.8 * WIDTH), (0.5, columns + 0.5, rows + 0.5, 0.5)
        image = figure.subplots().imshow(
            values, colours, aspect="auto", interpolation="none", extent=edges, clim=limits
        )
        figure.colorbar(image, label=labels[2])
        figure.axes[0].locator_params(integer=True)
    figure.axes[0].set(ylabel=labels[0], xlabel=labels[1])
    return figure
