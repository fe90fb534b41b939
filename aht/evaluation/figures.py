"""Learning curves and animations."""

import base64
import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL.Image import Quantize

from aht.core.trees import first_leaf, tree_index
from aht_envs import Game

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE = "#2563eb"
FRAME_MS, LAST_FRAME_MS = 250, 1500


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
        for curve, kept in zip(returns, known, strict=True):
            axes.plot(steps[kept], curve[kept], color=BLUE, alpha=0.3, linewidth=0.8)
        by_all = known.all(axis=0)
        axes.plot(steps[by_all], returns[:, by_all].mean(axis=0), color=BLUE, linewidth=1.8)
        axes.set(title=name, xlabel="env steps per seed", ylabel="training return")
        axes.xaxis.set_major_formatter(lambda steps, _: f"{steps / 1e6:g}M")
        axes.spines[["top", "right"]].set_visible(False)
        axes.label_outer()
    return data_uri("image/svg+xml", svg(figure))


def animation(game: Game[Any], states: Any) -> bytes:
    """A GIF of one episode's states [step, ...]."""
    steps = len(first_leaf(states))
    frames = (game.draw(tree_index(states, step)) for step in range(steps))
    first, *rest = (frame.quantize(method=Quantize.FASTOCTREE) for frame in frames)
    durations, picture = [FRAME_MS] * len(rest) + [LAST_FRAME_MS], io.BytesIO()
    first.save(picture, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return picture.getvalue()


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # Half a second that plain training need not wait.

    return Figure(figsize=(width, height), layout="constrained")


def svg(figure: "Figure") -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()


def data_uri(media_type: str, content: bytes) -> str:
    """A picture inside the page, so that the page needs no other file."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
