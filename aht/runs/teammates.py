"""From what a user gives as `teammates` to a population."""

import os
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.agent import AGENTS
from aht.core.algorithm import ALGORITHMS
from aht.core.population import Policy, Population
from aht.hosted.agent import host_policy
from aht.runs.agents import check_fit, load_populations
from aht.runs.config import Origin, RunConfig, Task
from aht.runs.folder import RunFolder
from aht.runs.suites.files import find_suite, holds_suite, open_suite
from aht.teammates import clones
from aht.teammates.catalogue import SPLITS, ready_made, scripted_population, teammate_names
from aht_envs import UserError
from aht_envs.names import canonical, resolve


def is_generator(source: Any) -> bool:
    """Whether `source` names a method to run first. Write `./fcp` for a folder of that name."""
    return isinstance(source, str) and source in ALGORITHMS


def maker(source: Any) -> str | None:
    """The method that `source` names, or that made the run folder at `source`."""
    if is_generator(source):
        return ALGORITHMS.resolve(source)
    if isinstance(source, str | PathLike) and RunFolder(source).config_file.is_file():
        return RunFolder(source).read_config().algorithm.name
    return None


def as_list(sources: Any) -> list[Any]:
    """One source or several. A `Policy` is a tuple too, but counts as one."""
    return list(sources) if type(sources) in (list, tuple) else [sources]


def gather(sources: Any, task: Task) -> Population:
    """All the members of one source or a list: names, runs, files, policies or code."""
    parts = [_population(source, task) for source in as_list(sources) if source != ""]
    check_fit([bank for part in parts for bank in part.banks], task)
    provenance = ", ".join(part.provenance or "a Python program" for part in parts)
    if len(parts) == 1:
        return replace(parts[0], provenance=provenance)
    if any(part.weights for part in parts):
        raise UserError("Weighted populations cannot be mixed: set `teammate_weights` instead.")
    return Population.join(parts, provenance)


def met_by(source: Any) -> set[str]:
    """The identities of those that an agent has trained with, if it comes from a run folder."""
    if not isinstance(source, str | PathLike):
        return set()
    path = Path(source).expanduser()
    folder = RunFolder(path.parent if path.is_file() else path)
    return folder.met() if folder.config_file.is_file() else set()


def read_origin(source: Any, config: RunConfig) -> Origin:
    """A saved agent for each seed: the one of its number, of its rank, or the only one."""
    if not isinstance(source, str | PathLike) or not (file := Path(source).expanduser()).exists():
        raise UserError(f"`start` must be a run folder or a file of agents, not {source!r}.")
    if file.is_dir():
        RunFolder(file).read_config()
        RunFolder(file).read_result()
        file = RunFolder(file).arrays("agent")
        if not file.exists():
            raise UserError(
                f"The run in {file.parent} makes teammates, not an agent to start from."
            )
    by_seed = load_populations(file, config.task)
    if len(by_seed) == 1:
        agents = [*by_seed.values()] * config.seeds
    elif by_seed.keys() >= set(config.seed_numbers):
        agents = [by_seed[seed] for seed in config.seed_numbers]
    elif len(by_seed) == config.seeds:
        agents = [*by_seed.values()]
    else:
        raise UserError(
            f"`start` has {len(by_seed)} seeds, which cannot start {config.seeds} others."
        )
    return Origin(agents, frozenset(met_by(source)))


def as_policy(player: Any, task: Task, name: str | None = None) -> Policy:
    """A `Policy` as it is, or a function or `torch.nn.Module` made into one."""
    if not isinstance(player, Policy):
        if not callable(player):
            raise UserError(f"Expected a Policy, a function or a torch.nn.Module, not {player!r}.")
        return host_policy(player, task.name, task.game.spec.num_actions, name)
    kind = getattr(player.agent, "kind", "")
    if kind not in AGENTS:
        raise UserError(f"{type(player.agent).__name__} needs a `kind` and @aht.register_agent.")
    return player


def _population(source: Any, task: Task) -> Population:
    if isinstance(source, Population):
        return source.to_numpy()
    if isinstance(source, Policy) or callable(source):
        policy = Population.of(*as_policy(source, task)).to_numpy().policy(0)
        name = _name(policy, task)
        return replace(Population.of(*policy, name), provenance=name)
    if isinstance(source, PathLike):
        source = Path(source)
    if is_generator(source):
        raise UserError(f"'{source}' is a method: train it first, and give its run folder here.")
    names, path = [*teammate_names(task.game), *SPLITS], Path(str(source)).expanduser()
    is_name = isinstance(source, str) and canonical(source) in map(canonical, names)
    if not is_name and path.exists():
        return _saved(path, task)
    if os.sep in str(source):
        raise UserError(f"There is no run folder or file at {source}.")
    if not is_name and canonical(source) in clones.MAKERS:
        clones.MAKERS[canonical(source)](task.game)  # It refuses, and says what to do instead.
    suite = None if is_name else find_suite(None, task)
    held_out = [name for name in suite.teammates.names if name not in names] if suite else []
    name = resolve(
        f"folder, method or teammate for this {task.name}:",
        source,
        [*names, *held_out, *ALGORITHMS],
    )
    if name in SPLITS:
        members = open_suite(None, task).only(name).teammates
    elif suite and name in held_out:
        members = Population.of(*suite.teammates.policy(name), name)
    else:
        members = scripted_population(task.game, [name])
    return replace(members, provenance=name)


def _name(policy: Policy, task: Task) -> str:
    """A known teammate keeps its name however it is passed."""
    code = getattr(policy.agent, "code", policy.agent)
    for name, (agent, params) in ready_made(task.game).items():
        alike = getattr(agent, "code", agent) == code and params.keys() == policy.params.keys()
        if alike and all(np.array_equal(params[key], policy.params[key]) for key in params):
            return name
    return getattr(policy.agent, "name", policy.agent.kind)


def _saved(path: Path, task: Task) -> Population:
    """The members of all of a run's seeds, pooled; or a suite's validation teammates."""
    if holds_suite(path, task.name):
        return replace(open_suite(path, task).only("validation").teammates, provenance=str(path))
    file = path
    if path.is_dir():
        RunFolder(path).read_config()
        file = RunFolder(path).teammates_file()
    by_seed = load_populations(file, task)
    parts = [
        members.prefixed(f"{path.as_posix()}/seed{seed}/") for seed, members in by_seed.items()
    ]
    weights = parts[0].weights and parts[0].weights * len(parts)
    return replace(Population.join(parts, f"{path} ({parts[0].provenance})"), weights=weights)
