"""A run's learning curves and animations, and how any figure becomes a file."""

import base64
import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from aht.core.trees import first_leaf, tree_index
from aht_envs import Game

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE = "#2563eb"
FRAME_MS, LAST_FRAME_MS = 250, 1500
PALETTE_FRAMES = 128
THIN_LINES = 30
"""More seeds than this would only blot the picture."""
PAPER_STYLE = {
    "text.parse_math": False,  # A name with two dollar signs is no formula.
    "pdf.fonttype": 42,  # TrueType: conferences refuse the default, Type 3.
    "svg.hashsalt": "aht",
    "savefig.dpi": 200,
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "#ececec",
    "grid.linewidth": 0.5,
    "axes.axisbelow": True,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class Curves(NamedTuple):
    steps: np.ndarray  # [point]
    returns: np.ndarray  # [seed, point]; NaN where no episode ended


def learning_curves(stages: Mapping[str, Curves]) -> str:
    """One panel per stage: a thin line for each seed and a thick one for their mean."""
    figure = new_figure(4.6 * len(stages), 3)
    for axes, (name, (steps, returns)) in zip(
        figure.subplots(1, len(stages), sharey=True, squeeze=False)[0], stages.items(), strict=True
    ):
        known = ~np.isnan(returns)
        for curve, kept in zip(returns[:THIN_LINES], known, strict=False):
            axes.plot(steps[kept], curve[kept], color=BLUE, alpha=0.3, linewidth=0.8)
        by_all = known.all(axis=0)
        axes.plot(steps[by_all], returns[:, by_all].mean(axis=0), color=BLUE, linewidth=1.8)
        axes.set(title=name, xlabel="env steps per seed", ylabel="training return")
        axes.xaxis.set_major_formatter(lambda steps, _: short_count(steps))
        axes.spines[["top", "right"]].set_visible(False)
        axes.label_outer()
    return data_uri("image/svg+xml", svg(figure))


def animation(game: Game[Any], states: Any) -> bytes:
    """A GIF of one episode's states [step, ...]."""
    steps = len(first_leaf(states))
    samples = range(0, steps, -(-steps // PALETTE_FRAMES))
    drawn = {step: game.draw(tree_index(states, step)).convert("RGB") for step in samples}
    # With one palette for all, a frame stores only what changed: a quarter of the bytes.
    strip = np.concatenate([np.asarray(frame)[::3, ::3] for frame in drawn.values()])
    palette = Image.fromarray(strip).quantize(255, Image.Quantize.FASTOCTREE)
    frames = (drawn.get(s) or game.draw(tree_index(states, s)).convert("RGB") for s in range(steps))
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations, picture = [FRAME_MS] * len(rest) + [LAST_FRAME_MS], io.BytesIO()
    first.save(picture, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return picture.getvalue()


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # Half a second that plain training need not wait.

    return Figure(figsize=(width, height), layout="constrained")


def export(draw: Callable[[], "Figure"], *formats: str) -> list[bytes]:
    """What `draw` makes, in each format. It has the paper style, whatever the user's own is."""
    from matplotlib import style

    with style.context(["default", PAPER_STYLE]):
        figure = draw()
        if layout := figure.get_layout_engine():
            layout.execute(figure)
        figure.set_layout_engine(None)  # Laying out costs as much as drawing, so do it once.
        return [_saved(figure, kind) for kind in formats]


def svg(figure: "Figure") -> bytes:
    return _saved(figure, "svg")


def short_count(count: float) -> str:
    """As in 2.5M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= size:
            return f"{count / size:.4g}{suffix}"
    return f"{count:g}"


def data_uri(media_type: str, content: bytes) -> str:
    """A picture inside the page, so that the page needs no other file."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _saved(figure: "Figure", kind: str) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=kind, metadata=_UNDATED.get(kind))
    return picture.getvalue()
