"""The t-SNE picture (van der Maaten and Hinton, 2008) of episodes' embeddings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from aht.evaluation.charts import COLOURS, LETTER, LINE, colour
from aht.evaluation.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

POINTS = 800
"""About as many as a picture has room for."""
MARKERS = "os^Dv<>P"
NAMES_IN_A_COLUMN = 26


def project(embeddings: np.ndarray, seed: int) -> np.ndarray:
    """The first episodes of each pair, [pair, episode, ·], on a plane: [pair, episode, 2]."""
    from sklearn.manifold import TSNE  # It takes a second to import.

    pairs, _, width = embeddings.shape
    points = embeddings[:, : max(2, POINTS // pairs)].reshape(-1, width)
    if not np.ptp(points, axis=0).any():
        return np.zeros((pairs, len(points) // pairs, 2))
    perplexity = min(30, max(5, len(points) / 3), len(points) - 1)
    return (
        TSNE(perplexity=perplexity, random_state=seed).fit_transform(points).reshape(pairs, -1, 2)
    )


def scatter(embeddings: np.ndarray, names: Sequence[str], title: str, seed: int) -> "Figure":
    """A point for each episode, and each pair's number beside where its points lie thickest."""
    from matplotlib.patheffects import withStroke

    columns = -(-len(names) // NAMES_IN_A_COLUMN)
    legend_width = columns * (0.55 + LETTER * max(map(len, names)))
    figure = new_figure(4.2 + legend_width, max(4, LINE * min(len(names), NAMES_IN_A_COLUMN) + 0.8))
    axes, halo = figure.subplots(), [withStroke(linewidth=2, foreground="white")]
    plane = project(embeddings, seed)
    for pair, (name, points, place) in enumerate(zip(names, plane, _places(plane), strict=True)):
        (x, y), label = points.T, f"{pair + 1}  {name}"
        marker = MARKERS[pair // len(COLOURS) % len(MARKERS)]
        axes.scatter(x, y, 9, colour(pair), marker=marker, alpha=0.75, linewidth=0, label=label)
        axes.annotate(str(pair + 1), place, (5, 4), textcoords="offset points", path_effects=halo)
    axes.set(title=title, xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    figure.legend(
        loc="outside right center", ncols=columns, handlelength=1, markerscale=1.8, labelspacing=0.3
    )
    return figure


def _places(plane: np.ndarray) -> list[Any]:
    """For each pair, its most central point that leaves room for the numbers before it."""
    room, places = 0.05 * np.ptp(plane, axis=(0, 1)), list[Any]()
    for points in plane:
        remoteness = np.median(np.linalg.norm(points[:, None] - points, axis=-1), axis=1)
        crowded = (np.abs(points[:, None] - np.reshape(places, (-1, 2))) < room).all(-1).any(-1)
        places.append(points[np.lexsort([remoteness, crowded])[0]])
    return places
