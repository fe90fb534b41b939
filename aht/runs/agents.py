"""Agents and populations on disk, in one layout for both backends."""

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.agent import AGENTS, Agent
from aht.core.backend import Params
from aht.core.identity import stored_identity
from aht.core.networks import Network
from aht.core.population import Bank, Population
from aht.core.trees import named_leaves, tree_index, tree_stack
from aht.runs.config import RunConfig, Task
from aht.runs.files import read_arrays, write_arrays
from aht.runs.temporal_config import check_monitors, monitor_notes
from aht_envs import Game, UserError


def save_populations(path: Path, by_seed: Sequence[Population], config: RunConfig) -> None:
    """A run's output or its teammates."""
    made_by = f"{config.algorithm.name} on {config.task.name}"
    labelled = (replace(members, provenance=members.provenance or made_by) for members in by_seed)
    save_agents(path, dict(zip(config.seed_numbers, labelled, strict=False)), config.task)


def save_agents(path: Path, by_seed: Mapping[int, Population], task: Task, **more: Any) -> None:
    """Arrays are named `<bank>/<parameter>` and shaped [seed, member, ...]. `more` are notes."""
    first = next(iter(by_seed.values()))
    banks = [
        {"kind": bank.agent.kind, "fields": _fields(bank.agent), "names": bank.names}
        for bank in first.banks
    ]
    notes = {
        "task": task.name,
        "game_version": task.game.version,
        "spaces": _spaces(task.game),
        "seeds": list(by_seed),
        "provenance": first.provenance,
        "weights": first.weights,
        "banks": banks,
    }
    stacked = tree_stack([members.params for members in by_seed.values()])
    write_arrays(path, dict(named_leaves(stacked)), notes | monitor_notes(task.game) | more)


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
    check_monitors(path, notes, task.game)
    if notes["spaces"] != _spaces(task.game):
        raise UserError(
            f"{path} was saved for a variant of {task.name} with other seats, actions or "
            "observations, such as another layout."
        )
    banks = []
    for index, bank in enumerate(notes["banks"]):
        agent, params = _agent(bank["kind"], bank["fields"]), _bank_params(arrays, index)
        if isinstance(agent, Network):
            params = _expanded(agent, params, (len(notes["seeds"]), len(bank["names"])))
        banks.append(Bank(agent, params, tuple(bank["names"])))
    check_fit(banks, task)
    weights = notes["weights"] and tuple(notes["weights"])
    stacked = Population(tuple(banks), weights, notes["provenance"])
    return {
        seed: stacked.with_params(tree_index(stacked.params, index))
        for index, seed in enumerate(notes["seeds"])
    }


def stored_identities(path: Path) -> set[str]:
    """Of a file's members, and of those whom it notes that they have met."""
    arrays, notes = read_arrays(path)
    return set(notes.get("met", ())) | {
        stored_identity(bank["kind"], bank["fields"], tree_index(_bank_params(arrays, index), at))
        for index, bank in enumerate(notes["banks"])
        for at in np.ndindex(len(notes["seeds"]), len(bank["names"]))
    }


def _bank_params(arrays: Params, index: int) -> Params:
    prefix = f"{index}/"
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def _expanded(network: Network, params: Params, members: tuple[int, int]) -> Params:
    """A suite stores its networks at half precision and without their critics."""
    blank = {
        name: np.zeros((*members, *weight.shape), np.float32)
        for name, weight in network.layout.items()
        if name.startswith("critic.") and name not in params
    }
    return {
        k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in params.items()
    } | blank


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
