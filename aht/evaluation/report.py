"""One offline page about a run."""

from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
import yaml

from aht.core.trees import tree_index
from aht.evaluation.figures import THIN_LINES, Curves, animation, data_uri, learning_curves
from aht.evaluation.scores import BREAKDOWNS, TITLES, stored_measures
from aht.evaluation.tables import Table, shown
from aht_envs import Game
from aht_envs.palette import SEAT_COLOUR_NAMES

FILMS, FILM_STEPS = 6, 80
"""A frame takes 3 to 13 ms, which would soon outweigh the evaluation itself."""


def render_report(
    config: Mapping[str, Any],
    result: Mapping[str, Any],
    curves: Mapping[str, Curves],
    game: Game[Any],
    films: Mapping[str, Any],
    ego_seat: int,
) -> str:
    """HTML with the scores in `result`, the learning curves and a few of the episodes `films`."""
    entries = {title: result[key] for key, title in reversed(TITLES.items()) if key in result}
    shortened = {
        name: tree_index(films[name], slice(FILM_STEPS + 1)) for name in _spread(films, entries)
    }
    return render_page(
        "report.html",
        config=config,
        settings=yaml.safe_dump(dict(config), sort_keys=False),
        result=result,
        entries=entries,
        measures=stored_measures,
        breakdowns=breakdowns,
        curves=learning_curves(curves),
        thin_lines=THIN_LINES,
        animations={
            name: data_uri("image/gif", animation(game, film)) for name, film in shortened.items()
        },
        teammates=len(films),
        film_steps=FILM_STEPS,
        ego_seat=ego_seat,
        colours=dict(enumerate(SEAT_COLOUR_NAMES)),
    )


def breakdowns(entry: Mapping[str, Any]) -> list[Table]:
    """What `summarise` found by teammate, kind and seat, where that says more than the whole."""
    tables = []
    for key, title in BREAKDOWNS.items():
        groups, by_teammate = entry.get(key, {}), key == "by_teammate"
        if not groups or (len(groups) == 1 and not by_teammate):
            continue
        rows = [
            {title: name, **(_about(entry, name) if by_teammate else {}), **stored_measures(group)}
            for name, group in groups.items()
        ]
        cells = [list(row.values()) for row in rows]
        tables.append(Table(key, f"By {title.lower()}", list(rows[0]), cells))
    return tables


def render_page(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("aht.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["shown"] = shown
    return templates.get_template(template).render(values)


def _about(entry: Mapping[str, Any], teammate: str) -> dict[str, Any]:
    about = {"Kind": entry["kinds"][teammate]}
    if entry["bounds"]:
        bound = entry["bounds"][teammate]
        about |= {"Return": entry["teammates"][teammate] * bound, "Best known": bound}
    return about


def _spread(films: Mapping[str, Any], entries: Mapping[str, Any]) -> list[str]:
    """At most `FILMS` teammates, evenly spaced from the lowest score to the highest."""
    scores = {n: score for entry in entries.values() for n, score in entry["teammates"].items()}
    ranked = sorted(films, key=scores.__getitem__)
    places = np.linspace(0, len(ranked) - 1, min(FILMS, len(ranked)))
    return [ranked[round(place)] for place in places]
