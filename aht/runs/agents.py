"""Agents and populations on disk, in one layout for both backends."""

import dataclasses
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.agent import AGENTS, Agent
from aht.core.population import Bank, Population
from aht.core.trees import named_leaves, tree_index, tree_stack
from aht.runs.config import RunConfig, Task
from aht.runs.files import read_arrays, write_arrays
from aht_envs import Game, UserError


def save_populations(path: Path, by_seed: Sequence[Population], config: RunConfig) -> None:
    """Arrays are named `<bank>/<parameter>` and shaped [seed, member, ...]."""
    first = by_seed[0]
    banks = [
        {"kind": bank.agent.kind, "fields": _fields(bank.agent), "names": bank.names}
        for bank in first.banks
    ]
    notes = {
        "task": config.task.name,
        "game_version": config.game.version,
        "spaces": _spaces(config.game),
        "seeds": list(config.seed_numbers)[: len(by_seed)],
        "provenance": first.provenance or f"{config.algorithm.name} on {config.task.name}",
        "weights": first.weights,
        "banks": banks,
    }
    write_arrays(path, dict(named_leaves(tree_stack([p.params for p in by_seed]))), notes)


def load_populations(path: Path, task: Task) -> dict[int, Population]:
    """Each seed's population, in NumPy, provided that it was saved for this game."""
    arrays, notes = read_arrays(path)
    if "banks" not in notes:
        raise UserError(f"{path} holds no agents.")
    if (notes["task"], notes["game_version"]) != (task.name, task.game.version):
        raise UserError(
            f"{path} was saved for {notes['task']} version {notes['game_version']}, "
            f"not {task.name} version {task.game.version}."
        )
    if notes["spaces"] != _spaces(task.game):
        raise UserError(
            f"{path} was saved for a variant of {task.name} with other seats, actions or "
            "observations, such as another layout."
        )
    banks = []
    for index, bank in enumerate(notes["banks"]):
        prefix = f"{index}/"
        params = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        banks.append(Bank(_agent(bank["kind"], bank["fields"]), params, tuple(bank["names"])))
    check_fit(banks, task)
    weights = notes["weights"] and tuple(notes["weights"])
    stacked = Population(tuple(banks), weights, notes["provenance"])
    return {
        seed: stacked.with_params(tree_index(stacked.params, index))
        for index, seed in enumerate(notes["seeds"])
    }


def check_fit(banks: Sequence[Bank], task: Task) -> None:
    for bank in banks:
        if not bank.agent.fits(task.game):
            raise UserError(f"'{bank.names[0]}' was made for another game than this {task.name}.")


def _spaces(game: Game[Any]) -> int:
    """Differs between variants of a task, such as layouts, whose agents do not carry over."""
    spec = game.spec
    sizes = [spec.num_seats, spec.num_actions]
    return zlib.crc32(
        np.concatenate([sizes, spec.observation_low, spec.observation_high], dtype=float).data
    )


def _fields(agent: Any) -> dict[str, Any]:
    return dataclasses.asdict(agent)


def _agent(kind: str, fields: dict[str, Any]) -> Agent:
    if kind not in AGENTS:
        raise UserError(f"The agent kind '{kind}' is not registered. Load its plugin first.")
    return AGENTS[kind](**{name: _hashable(value) for name, value in fields.items()})


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
