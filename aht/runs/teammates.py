"""From what a user gives as `teammates` to a population."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from aht.core.agent import AGENTS
from aht.core.algorithm import ALGORITHMS
from aht.core.population import Policy, Population
from aht.hosted.agent import host_policy
from aht.runs.agents import load_populations
from aht.runs.config import Task
from aht.runs.folder import RunFolder
from aht.runs.run import Run
from aht.teammates.catalogue import held_out, scripted, scripted_population
from aht_envs import UserError
from aht_envs.names import canonical, resolve


def is_generator(source: Any) -> bool:
    """Whether `source` names a method to run first. Write `./fcp` for a folder of that name."""
    return isinstance(source, str) and source in ALGORITHMS


def as_list(sources: Any) -> list[Any]:
    """One source or several. A `Policy` is a tuple too, but counts as one."""
    return list(sources) if type(sources) in (list, tuple) else [sources]


def gather(sources: Any, task: Task) -> Population:
    """All the members of one source or a list: names, runs, files, policies or code."""
    parts = [_population(source, task) for source in as_list(sources) if source != ""]
    provenance = ", ".join(part.provenance or "a Python program" for part in parts)
    if len(parts) == 1:
        return replace(parts[0], provenance=provenance)
    if any(part.weights for part in parts):
        raise UserError("Weighted populations cannot be mixed: set `teammate_weights` instead.")
    return Population.join(parts, provenance)


def as_policy(player: Any, task: Task, name: str | None = None) -> Policy:
    """A `Policy` as it is, or a function or `torch.nn.Module` made into one."""
    if not isinstance(player, Policy):
        if not callable(player):
            raise UserError(f"Expected a Policy, a function or a torch.nn.Module, not {player!r}.")
        return host_policy(player, task.game.spec.num_actions, name)
    kind = getattr(player.agent, "kind", "")
    if kind not in AGENTS:
        raise UserError(f"{type(player.agent).__name__} needs a `kind` and @aht.register_agent.")
    return player


def _population(source: Any, task: Task) -> Population:
    if isinstance(source, Population):
        return source.to_numpy()
    if isinstance(source, Policy) or callable(source):
        policy = as_policy(source, task)
        name = getattr(policy.agent, "name", policy.agent.kind)
        return replace(Population.of(*policy, name).to_numpy(), provenance=name)
    if isinstance(source, Run):
        source = source.path
    if is_generator(source):
        raise UserError(f"The method '{source}' can give teammates only alone, not in a list.")
    names, path = [*scripted(task.game), "validation"], Path(str(source)).expanduser()
    is_name = isinstance(source, str) and canonical(source) in map(canonical, names)
    if not is_name and path.exists():
        return _saved(path, task)
    if os.sep in str(source):
        raise UserError(f"There is no run folder or file at {source}.")
    name = resolve("teammate, method or folder", source, [*names, *ALGORITHMS])
    if name == "validation":
        return replace(held_out(task.game, name).population, provenance=name)
    return replace(scripted_population(task.game, [name]), provenance=name)


def _saved(path: Path, task: Task) -> Population:
    """The members of all of a run's seeds, pooled."""
    file = path
    if path.is_dir():
        RunFolder(path).read_config()
        file = RunFolder(path).teammates_file()
    by_seed = load_populations(file, task)
    parts = [members.prefixed(f"{path.stem}/seed{seed}/") for seed, members in by_seed.items()]
    weights = parts[0].weights and parts[0].weights * len(parts)
    return replace(Population.join(parts, f"{path} ({parts[0].provenance})"), weights=weights)
