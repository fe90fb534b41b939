"""A verified run in sentences, tables and a page. The terminal shows the first two as well."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import yaml

from aht.core.trees import tree_index
from aht.evaluation.bootstrap import Estimate, OverSeeds
from aht.evaluation.charts import Line
from aht.evaluation.figures import Curves, animation, data_uri, export
from aht.evaluation.report import FILM_STEPS, render_page
from aht.evaluation.tables import Cell, Table
from aht.evaluation.temporal_chart import Progress, satisfaction_chart
from aht_envs import Game

FEW_EPISODES = 200


def seats_by_objective(entry: Mapping[str, Any]) -> dict[str, list[int]]:
    """Seats that share a formula always share its verdict, so they are shown once."""
    groups: dict[str, list[int]] = {}
    for seat, objective in enumerate(entry["objectives"]):
        groups.setdefault(objective["formula"], []).append(seat)
    return {
        f"Seat{'s' * (len(seats) > 1)} {', '.join(map(str, seats))}": seats
        for seats in groups.values()
    }


def requirements(entry: Mapping[str, Any]) -> list[str]:
    return [
        f"Seat {seat}: Pr({o['formula']}) {o['comparator']} {o['threshold']:g}"
        for seat, o in enumerate(entry["objectives"])
    ]


def by_seed(result: Mapping[str, Any], first_seed: int) -> Table:
    """NashConv never stands without satisfaction."""
    entry, nashconv = result["satisfaction"], result["nashconv"]
    seeds = range(len(entry["margin"]))
    columns: dict[str, Sequence[Cell]] = {"Seed": [str(first_seed + run) for run in seeds]}
    for name, (seat, *_) in seats_by_objective(entry).items():
        columns[name] = [
            Estimate(entry["probability"][run][seat], *entry["interval"][run][seat])
            for run in seeds
        ]
    columns["Margin"] = entry["margin"]
    columns["Certified"] = ["yes" if certified else "no" for certified in entry["certified"]]
    if exact := nashconv.get("exact"):
        columns["NashConv, exact"] = exact["value"]
    if learned := nashconv.get("learned"):
        pairs = zip(learned["value"], learned["interval"], strict=True)
        columns["NashConv, learned"] = [Estimate(value, *ends) for value, ends in pairs]
    rows = [
        [cells[run] if run < len(cells) else None for cells in columns.values()] for run in seeds
    ]
    caption = (
        f"Final satisfaction over {entry['episodes']:,} episodes. A seed's intervals all hold "
        f"together with probability {1 - entry['delta']:g}."
    )
    return Table("seeds", caption, list(columns), rows)


def conclusions(result: Mapping[str, Any]) -> list[str]:
    entry, nashconv = result["satisfaction"], result["nashconv"]
    lines = [f"Seeds jointly certified: {entry['certified_runs']} of {len(entry['certified'])}."]
    if entry["exclusive"]:
        both = sum(entry["exclusive_episodes"])
        warning = " THEY ARE NOT EXCLUSIVE: check the formulas and the game." * bool(both)
        lines.append(f"{both:,} episodes satisfied two objectives declared exclusive.{warning}")
    if returns := entry.get("handcrafted_return"):
        means = ", ".join(f"{mean:.4g}" for mean in np.mean(returns, axis=0))
        lines.append(f"Handcrafted return by seat: {means}.")
    if resumed := result.get("auto_resumed"):
        lines.append(
            f"NashConv reached {max(resumed['nashconv']):.3f} after {resumed['env_steps']:,} "
            "steps, so training was extended."
        )
    if learned := nashconv.get("learned"):
        lines.append(
            f"Learned deviators ({learned['steps']:,} steps each) bound NashConv only from below."
        )
        if learned["steps"] < FEW_EPISODES * learned.get("horizon", 0):
            lines.append(
                f"That is under {FEW_EPISODES} full episodes, too few to find most deviations: "
                "raise verify.br_train_iters."
            )
        if "exact" not in nashconv:
            lines.append(f"NashConv has no exact value here: {nashconv['not_exact_because']}.")
    elif "exact" not in nashconv:
        lines.append("NashConv is not measured yet: `aht eval` on this folder does that.")
    return lines


def mean_curve(curves: Curves, style: int) -> Line:
    """Over seeds, at the points where each of them ended an episode."""
    known = ~np.isnan(curves.returns).any(axis=0)
    means = OverSeeds(len(curves.returns)).means(curves.returns[:, known]) if known.any() else []
    return Line(curves.steps[known], means, style)


def render_verified(
    config: Mapping[str, Any],
    result: Mapping[str, Any],
    curves: Sequence[Curves],
    game: Game[Any],
    film: Any,
) -> str:
    """HTML with the verdicts, each seat's curve [seat] and one episode."""
    entry = result["satisfaction"]
    final = OverSeeds(config["seeds"]).means(np.array(entry["probability"]))
    lines = [mean_curve(own, 0) for own in curves]
    series = {config["algo"]["name"]: Progress(lines, result["env_steps"], final)}
    chart = partial(satisfaction_chart, series, seats_by_objective(entry), entry["objectives"])
    return render_page(
        "temporal.html",
        config=config,
        settings=yaml.safe_dump(dict(config), sort_keys=False),
        result=result,
        requirements=requirements(entry),
        seeds=by_seed(result, config["seed"]),
        conclusions=conclusions(result),
        chart=data_uri("image/svg+xml", *export(chart, "svg")),
        film=data_uri("image/gif", animation(game, tree_index(film, slice(FILM_STEPS + 1)))),
        film_steps=FILM_STEPS,
    )
