"""One offline page about a run."""

from collections.abc import Mapping
from typing import Any

import jinja2
import yaml

from aht.evaluation.figures import Curves, animation, learning_curves
from aht.evaluation.heldout import Evaluation
from aht_envs import Game


def render_report(
    config: Mapping[str, Any],
    result: Mapping[str, Any],
    curves: Mapping[str, Curves],
    game: Game[Any],
    films: Mapping[str, Any],
    evaluation: Evaluation,
) -> str:
    """HTML with the scores in `result`, the learning curves and an episode with each teammate."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("aht.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("report.html").render(
        config=config,
        settings=yaml.safe_dump(dict(config), sort_keys=False),
        result=result,
        curves=learning_curves(curves),
        animations={name: animation(game, film) for name, film in films.items()},
        ego_seat=evaluation.seats(game)[0],
    )
