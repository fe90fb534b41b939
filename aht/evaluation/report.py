"""One offline page about a run."""

from collections.abc import Mapping
from typing import Any

import jinja2
import yaml

from aht.core.trees import tree_index
from aht.evaluation.figures import Curves, animation, data_uri, learning_curves
from aht.evaluation.scores import TITLES
from aht_envs import Game
from aht_envs.palette import SEAT_COLOUR_NAMES

FILM_STEPS = 120


def render_report(
    config: Mapping[str, Any],
    result: Mapping[str, Any],
    curves: Mapping[str, Curves],
    game: Game[Any],
    films: Mapping[str, Any],
    ego_seat: int,
) -> str:
    """HTML with the scores in `result`, the learning curves and an episode with each teammate."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("aht.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    shortened = tree_index(dict(films), slice(FILM_STEPS + 1))
    return templates.get_template("report.html").render(
        config=config,
        settings=yaml.safe_dump(dict(config), sort_keys=False),
        result=result,
        curves=learning_curves(curves),
        animations={
            name: data_uri("image/gif", animation(game, film)) for name, film in shortened.items()
        },
        film_steps=FILM_STEPS,
        ego_seat=ego_seat,
        colours=dict(enumerate(SEAT_COLOUR_NAMES)),
        titles=TITLES,
    )
