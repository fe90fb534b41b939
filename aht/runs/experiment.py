"""Carroll et al.'s experiment: agents trained with and without a clone meet a held-out proxy."""

import csv
import io
import json
import sys
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aht.algorithms import IPPO
from aht.algorithms.presets import PRESETS, preset_values
from aht.core.backend import load_backend
from aht.core.population import Policy, Population
from aht.evaluation.heldout import meetings
from aht.human.hypotheses import Finding, Score, findings, scores
from aht.human.pbt import PBT
from aht.human.planning import coupled_planner, model_planner
from aht.human.ppo_bc import PPOBC
from aht.learning.episodes import play_episodes
from aht.runs import lifecycle
from aht.runs.agents import load_populations
from aht.runs.config import MAX_SEEDS, Choice, RunConfig, Task, split_choice
from aht.runs.files import FORMAT, read_arrays, write_arrays, write_atomically
from aht.runs.folder import RunFolder
from aht.runs.matches import agent_of
from aht.runs.teammates import gather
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


class Pair(NamedTuple):
    """Who plays whom, for each seed, and the first player's seats, [seat, episode]."""

    players: Sequence[Policy]
    partners: Sequence[Policy]
    seats: np.ndarray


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
    ceiling, planners = (
        checked(*flag, bool, Rule()) for flag in (("ceiling", ceiling), ("planners", planners))
    )
    seats = np.indices((2, checked("episodes", episodes, int, Rule(low=2, high=MAX_EPISODES))))[0]
    checked("seeds", seeds, int, Rule(low=2, high=MAX_SEEDS))  # Intervals need two.
    models = {"BC": _model("clone", clone, chosen), "proxy": _model("proxy", proxy, chosen)}
    bc, human = ([model.policy(0)] for model in models.values())
    if _fingerprint(bc) == _fingerprint(human):
        raise UserError("The clone and the proxy are one model, so the proxy is not held out.")

    theirs = preset_values(IPPO(), chosen.name, preset, file="human_aware_sp")
    methods = {
        "SP": ({"name": IPPO.name, **theirs, **_settings("sp", sp)}, None),
        "PBT": ({"name": PBT.name, **_settings("pbt", pbt)}, None),
        "PPO_BC": ({"name": PPOBC.name, **_settings("ppo_bc", ppo_bc)}, models["BC"]),
    }
    if ceiling:
        methods["PPO_proxy"] = (methods["PPO_BC"][0], models["proxy"])
    options = {"seeds": seeds, "seed": seed, "backend": backend, "preset": preset}
    game = {"name": chosen.name, **values(chosen.game)}
    plans = {
        name: lifecycle.plan(algo, game, teammates, steps=None, **options)
        for name, (algo, teammates) in methods.items()
    }
    planned = _planner_pairs(chosen.game, *bc, *human) if planners else {}
    backend = plans["SP"][0].backend
    load_backend(backend)

    home = RunFolder(out or Path("runs", f"human_aware-{chosen.name}"))
    kept = RunFolder(home.path / "returns")
    if not kept.path.is_dir():
        _check_empty(home)
    with home.locked():
        kept.path.mkdir(exist_ok=True)
        folders = {name: RunFolder(home.path / name.lower()) for name in plans}
        for name, folder in folders.items():
            _check_same(folder, *plans[name])
        pairs = {}
        for name, folder in folders.items():
            agents = _trained(folder, *plans[name], progress=progress)
            if name in ("SP", "PBT"):
                pairs[f"{name}+{name}"] = Pair(agents, agents, seats)
            pairs[f"{name}+proxy"] = Pair(agents, human * len(agents), seats)
        pairs |= {
            "BC+proxy": Pair(bc, human, seats),
            "BC+BC": Pair(bc, bc, seats),
            "proxy+proxy": Pair(human, human, seats),
            **planned,
        }
        returns = {
            name: _returns(kept.arrays(name.lower()), chosen, pair, backend, progress=progress)
            for name, pair in pairs.items()
        }
        as_published = chosen.name in STUDY_OPTIONS and chosen == _study_task(chosen.name)
        rows = scores(returns, chosen.name if as_published else None)
        experiment = Experiment(home.path, rows, findings(rows))
        about = {name: model.provenance for name, model in models.items()}
        _save(experiment, {"task": game, "models": about, "episodes": seats.shape[1], **options})
    return experiment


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
    model = gather(agent_of(source), task)
    if len(model) > 1:
        raise UserError(f"`{role}` must be one agent, not {len(model)}.")
    return model


def _settings(key: str, given: Any) -> dict[str, Any]:
    name, settings = split_choice(given)
    if name is not None:
        raise UserError(
            f"`{key}` takes settings, as in '{key}={{steps:2e6,lr:1e-3}}', not {name!r}."
        )
    return settings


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


def _check_empty(home: RunFolder) -> None:
    try:
        home.check_unused()
    except UserError:
        raise UserError(
            f"{home.path} holds something other than this experiment. Choose another `out`."
        ) from None


def _check_same(folder: RunFolder, config: RunConfig, teammates: Population | None) -> None:
    """A run that was begun goes on only if it is the one that is asked for now."""
    if not folder.config_file.exists():
        return
    stored = folder.read_config()
    old, new = (run.to_dict() for run in (stored, config))
    changed = [
        key for key in ("task", "algo", "preset", "steps", "seeds", "seed") if old[key] != new[key]
    ]
    if teammates and not changed:
        partners = (folder.training_teammates(stored)[0], teammates)
        if len({_fingerprint([partner.policy(0)]) for partner in partners}) > 1:
            changed = ["teammates"]
    if changed:
        raise UserError(
            f"The run in {folder.path} differs from this experiment in its `{changed[0]}`. "
            "Choose another `out`, or remove that folder."
        )


def _trained(
    folder: RunFolder, config: RunConfig, teammates: Population | None, *, progress: bool
) -> list[Policy]:
    if folder.config_file.exists():
        with folder.locked():
            config = (
                config
                if folder.result_file.exists()
                else lifecycle.amend(folder, config.backend, None)
            )
            lifecycle.complete(folder, config, (), progress=progress)
    else:
        folder.arrays("teammates").unlink(missing_ok=True)  # A kill may come before the config.
        lifecycle.start(config, teammates, folder.path, (), progress=progress)
    return [
        agent.policy(0) for agent in load_populations(folder.arrays("agent"), config.task).values()
    ]


def _returns(path: Path, task: Task, pair: Pair, backend: str, *, progress: bool) -> np.ndarray:
    """[seed, seat, episode], from the file if that is of the same players and episodes."""
    notes = {
        "players": _fingerprint([*pair.players, *pair.partners]),
        "seats": list(pair.seats.shape),
    }
    if path.exists():
        arrays, stored = read_arrays(path)
        if notes.items() <= stored.items():
            return arrays["returns"]
    if progress:
        print(f"Playing {path.stem}", file=sys.stderr)
    streams = [
        meetings(task.game, [player], Population.of(*partner), pair.seats.ravel())[0]
        for player, partner in zip(pair.players, pair.partners, strict=True)
    ]
    returns = play_episodes(streams, backend).returns.reshape(-1, *pair.seats.shape)
    write_arrays(path, {"returns": returns}, notes)
    return returns


def _fingerprint(policies: Sequence[Policy]) -> int:
    total = 0
    for agent, params in policies:
        arrays = (np.asarray(params[name], float).tobytes() for name in sorted(params))
        total = zlib.crc32(b"".join([repr(agent).encode(), *arrays]), total)
    return total


def _save(experiment: Experiment, about: dict[str, Any]) -> None:
    tables = {"scores": experiment.scores, "hypotheses": experiment.findings}
    rows = {name: [row._asdict() for row in table] for name, table in tables.items()}
    for name, table in rows.items():
        text = io.StringIO()
        writer = csv.DictWriter(text, list(table[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(table)
        write_atomically(experiment.path / f"{name}.csv", text.getvalue())
    whole = json.dumps({"format": FORMAT, **about, **rows}, indent=2)
    write_atomically(experiment.path / "experiment.json", whole + "\n")
