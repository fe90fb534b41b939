"""Carroll et al.'s experiment: agents trained with and without a clone meet a held-out proxy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from aht.algorithms import IPPO
from aht.algorithms.presets import PRESETS, preset_values
from aht.core.backend import load_backend
from aht.core.identity import identity
from aht.core.population import Policy, Population
from aht.human.bc import BC
from aht.human.hypotheses import Finding, Score, findings, scores
from aht.human.pbt import PBT
from aht.human.planning import coupled_planner, model_planner
from aht.human.ppo_bc import PPOBC
from aht.runs import lifecycle
from aht.runs.config import MAX_SEEDS, Choice, Task, split_choice
from aht.runs.experiment_folder import ExperimentFolder, Pair
from aht.runs.folder import RunFolder
from aht.runs.matches import agent_of
from aht.runs.teammates import gather
from aht.teammates.clones import SPLIT_OF
from aht_envs import TASKS, UserError
from aht_envs.names import resolve
from aht_envs.overcooked import STUDY_OPTIONS, Overcooked
from aht_envs.settings import Rule, checked, values

MAX_EPISODES = 2048


@dataclass(frozen=True)
class Experiment:
    path: Path
    scores: list[Score]
    findings: list[Finding]


def human_aware(
    task: Choice,
    *,
    clone: Any = "human_clone",
    proxy: Any = "human_proxy",
    ceiling: bool = False,
    planners: bool = False,
    sp: Mapping[str, Any] | None = None,
    pbt: Mapping[str, Any] | None = None,
    ppo_bc: Mapping[str, Any] | None = None,
    episodes: int = 100,
    seeds: int = 4,
    seed: int = 0,
    backend: str = "jax",
    preset: str = "tuned",
    out: str | Path | None = None,
    progress: bool = True,
) -> Experiment:
    """Run Carroll et al.'s experiment on a kitchen, and test their three hypotheses.

    `ceiling` also trains with the proxy itself. `sp`, `pbt` and `ppo_bc` hold settings for those
    runs. Called again with the same `out`, it does only what is still missing.
    """
    chosen, preset = _study_task(task), resolve("preset", preset, PRESETS)
    episodes = checked("episodes", episodes, int, Rule(low=2, high=MAX_EPISODES))
    checked("seeds", seeds, int, Rule(low=2, high=MAX_SEEDS))  # Intervals need two.
    models = {"clone": _model("clone", clone, chosen), "proxy": _model("proxy", proxy, chosen)}
    bc, human = (model.policy(0) for model in models.values())
    _check_held_out(bc, human)

    theirs = preset_values(IPPO(), chosen.name, preset, file="human_aware_sp")
    methods = {
        "SP": ({"name": IPPO.name, **theirs, **_settings("sp", sp)}, None),
        "PBT": ({"name": PBT.name, **_settings("pbt", pbt)}, None),
        "PPO_BC": ({"name": PPOBC.name, **_settings("ppo_bc", ppo_bc)}, models["clone"]),
    }
    if checked("ceiling", ceiling, bool, Rule()):
        methods["PPO_proxy"] = (methods["PPO_BC"][0], models["proxy"])
    game = {"name": chosen.name, **values(chosen.game)}
    options: dict[str, Any] = {"seeds": seeds, "seed": seed, "backend": backend, "preset": preset}
    plans = {
        name: lifecycle.plan(algo, game, teammates, steps=None, **options)
        for name, (algo, teammates) in methods.items()
    }
    wanted = checked("planners", planners, bool, Rule())
    planned = _planner_pairs(chosen.game, bc, human) if wanted else {}
    load_backend(backend)

    folder = ExperimentFolder(out or Path("runs", f"human_aware-{chosen.name}"), progress=progress)
    with folder.claimed():
        for name, plan in plans.items():
            folder.runs.check(name, *plan)
        agents = {
            name: [agent.policy(0) for agent in folder.runs.agents(name, *plan)]
            for name, plan in plans.items()
        }
        pairs = _pairs(agents | {"BC": [bc], "proxy": [human]}, episodes) | planned
        returns = {name: folder.returns(name, chosen.game, pairs[name], backend) for name in pairs}
        as_published = chosen.name in STUDY_OPTIONS and chosen == _study_task(chosen.name)
        rows = scores(returns, chosen.name if as_published else None)
        claims, sources = findings(rows), {role: model.provenance for role, model in models.items()}
        about = {key: getattr(plans["SP"][0], key) for key in options}
        about |= {"task": game, **sources, "episodes": episodes}
        folder.write_tables(about, scores=rows, hypotheses=claims)
    return Experiment(folder.path, rows, claims)


def _study_task(task: Choice) -> Task:
    """The kitchen with the study's starts and shaping, unless the user says otherwise."""
    name, given = split_choice(task)
    name = TASKS.resolve(name)
    if not isinstance(TASKS[name], Overcooked):
        raise UserError(
            f"human_aware needs an Overcooked kitchen, such as cramped_room, not {name}."
        )
    study = STUDY_OPTIONS.get(name, STUDY_OPTIONS["cramped_room"] | {"start_cells": None})
    if given.get("random_cells"):
        study = study | {"start_cells": None}
    return Task.choose({"name": name, **study, **given})


def _model(role: str, source: Any, task: Task) -> Population:
    if isinstance(source, str | PathLike) and RunFolder(source).config_file.is_file():
        method, wanted = RunFolder(source).read_config().algorithm, SPLIT_OF[f"human_{role}"]
        if isinstance(method, BC) and method.split != wanted:
            raise UserError(f"The {role} must be fitted with split={wanted}, not {method.split}.")
    model = gather(agent_of(source), task)
    if len(model) > 1:
        raise UserError(f"`{role}` must be one agent, not {len(model)}.")
    return model


def _check_held_out(clone: Policy, proxy: Policy) -> None:
    """The same weights are the same model, also if one plays greedily or plans against them."""
    if identity(clone) == identity(proxy._replace(agent=clone.agent) if proxy.params else proxy):
        raise UserError("The clone and the proxy are one model, so the proxy is not held out.")


def _settings(key: str, given: Any) -> dict[str, Any]:
    name, settings = split_choice(given)
    if name is not None:
        raise UserError(
            f"`{key}` takes settings, as in '{key}={{steps:2e6,lr:1e-3}}', not {name!r}."
        )
    return settings


def _pairs(agents: Mapping[str, list[Policy]], episodes: int) -> dict[str, Pair]:
    """Everyone with the proxy, and those who were not trained with a model also with themselves."""
    seats, pairs = np.indices((2, episodes))[0], {}
    for name, seeds in agents.items():
        if not name.startswith("PPO"):
            pairs[f"{name}+{name}"] = Pair(seeds, seeds, seats)
        pairs[f"{name}+proxy"] = Pair(seeds, agents["proxy"] * len(seeds), seats)
    return pairs


def _planner_pairs(game: Any, clone: Policy, proxy: Policy) -> dict[str, Pair]:
    """As published, the proxy takes its likeliest action, so one game per seat says all."""
    coupled, once = [coupled_planner(game)], np.array([[0], [1]])
    against = [[model_planner(game, model)] for model in (clone, proxy)]
    greedy = [proxy._replace(agent=replace(proxy.agent, greedy=True))]  # type: ignore[type-var]
    return {
        "CP+CP": Pair(coupled, coupled, once[:1]),
        "CP+proxy": Pair(coupled, greedy, once),
        "P_BC+proxy": Pair(against[0], greedy, once),
        "P_proxy+proxy": Pair(against[1], greedy, once),
    }
