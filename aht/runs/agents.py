"""Agents and populations on disk, in one layout for both backends."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aht.core.agent import AGENTS
from aht.core.population import Bank, Population
from aht.core.trees import named_leaves, tree_index, tree_stack
from aht.runs.config import RunConfig
from aht.runs.files import read_arrays, write_arrays
from aht_envs import UserError


def save_populations(path: Path, by_seed: Sequence[Population], config: RunConfig) -> None:
    """Arrays are named `<bank>/<parameter>` and shaped [seed, member, ...]."""
    first = by_seed[0]
    banks = [
        {"kind": bank.agent.kind, "fields": _fields(bank.agent), "names": bank.names}
        for bank in first.banks
    ]
    notes = {
        "task": config.task,
        "game_version": config.game.version,
        "seeds": list(config.seed_numbers)[: len(by_seed)],
        "provenance": first.provenance or f"{config.algorithm.name} on {config.task}",
        "weights": first.weights,
        "banks": banks,
    }
    write_arrays(path, dict(named_leaves(tree_stack([p.params for p in by_seed]))), notes)


def load_populations(path: Path, config: RunConfig) -> dict[int, Population]:
    """Each seed's population, in NumPy, provided that it was saved for the game of `config`."""
    arrays, notes = read_arrays(path)
    if "banks" not in notes:
        raise UserError(f"{path} holds no agents.")
    if (notes["task"], notes["game_version"]) != (config.task, config.game.version):
        raise UserError(
            f"{path} was saved for {notes['task']} version {notes['game_version']}, "
            f"not {config.task} version {config.game.version}."
        )
    banks = []
    for index, bank in enumerate(notes["banks"]):
        prefix = f"{index}/"
        params = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        banks.append(Bank(AGENTS[bank["kind"]](**bank["fields"]), params, tuple(bank["names"])))
    weights = notes["weights"] and tuple(notes["weights"])
    stacked = Population(tuple(banks), weights, notes["provenance"])
    return {
        seed: stacked.with_params(tree_index(stacked.params, index))
        for index, seed in enumerate(notes["seeds"])
    }


def _fields(agent: Any) -> dict[str, Any]:
    return dataclasses.asdict(agent)
