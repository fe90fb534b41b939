"""From what a user gives as `teammates` to a population."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from aht.core.algorithm import ALGORITHMS
from aht.core.population import Population
from aht.runs.agents import load_populations
from aht.runs.config import RunConfig
from aht.runs.folder import RunFolder
from aht.teammates.catalogue import held_out, scripted, scripted_population
from aht_envs import UserError
from aht_envs.names import canonical, resolve


def is_generator(source: Any) -> bool:
    """Whether `source` names a method to run first. Write `./fcp` for a folder of that name."""
    return isinstance(source, str) and source in ALGORITHMS


def gather(sources: Any, config: RunConfig) -> Population:
    """All the members of one source or a list: scripted names, run folders, files, populations."""
    sources = sources if isinstance(sources, list | tuple) else [sources]
    parts = [_population(source, config) for source in sources if source != ""]
    provenance = ", ".join(part.provenance or "a Python program" for part in parts)
    if len(parts) == 1:
        return replace(parts[0], provenance=provenance)
    if any(part.weights for part in parts):
        raise UserError("Weighted populations cannot be mixed: set `teammate_weights` instead.")
    return Population.join(parts, provenance)


def _population(source: Any, config: RunConfig) -> Population:
    if isinstance(source, Population):
        return source.to_numpy()
    if is_generator(source):
        raise UserError(f"The method '{source}' can give teammates only alone, not in a list.")
    names, path = [*scripted(config.game), "validation"], Path(str(source)).expanduser()
    is_name = isinstance(source, str) and canonical(source) in map(canonical, names)
    if not is_name and path.exists():
        return _saved(path, config)
    if os.sep in str(source):
        raise UserError(f"There is no run folder or file at {source}.")
    name = resolve("teammate, method or folder", source, [*names, *ALGORITHMS])
    if name == "validation":
        return replace(held_out(config.game, name).population, provenance=name)
    return replace(scripted_population(config.game, [name]), provenance=name)


def _saved(path: Path, config: RunConfig) -> Population:
    """The members of all of a run's seeds, pooled."""
    file = path
    if path.is_dir():
        RunFolder(path).read_config()
        file = RunFolder(path).teammates_file()
    by_seed = load_populations(file, config)
    parts = [members.prefixed(f"{path.stem}/seed{seed}/") for seed, members in by_seed.items()]
    weights = parts[0].weights and parts[0].weights * len(parts)
    return replace(Population.join(parts, f"{path} ({parts[0].provenance})"), weights=weights)
