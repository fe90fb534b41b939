"""Import JaxAHT's checkpoints as agents, and its held-out settings as a suite."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from aht.core.networks import ACTIVATIONS, S5
from aht.core.population import Population
from aht.evaluation.suite import Suite
from aht.runs.agents import save_agents
from aht.runs.config import Choice, Task
from aht.runs.files import check_new_file
from aht.runs.jaxaht.checkpoint import Checkpoint
from aht.runs.jaxaht.heldout import read_suite
from aht.runs.jaxaht.members import Stack
from aht.runs.jaxaht.networks import family_of
from aht.runs.suites.files import save_suite
from aht.runs.teammates import as_list
from aht.teammates.catalogue import dynamics
from aht_envs import TASKS, UserError
from aht_envs.hanabi import Hanabi
from aht_envs.lbf import Foraging
from aht_envs.names import resolve
from aht_envs.overcooked import Overcooked
from aht_envs.settings import Rule, checked


class Imported(NamedTuple):
    path: Path
    task: str
    agents: Population
    suite: Suite | None = None
    left_out: tuple[str, ...] = ()
    """The entries that `without` named."""
    empty_slots: int = 0
    """The places in a checkpoint's buffer that held no network."""
    other_keys: tuple[str, ...] = ()
    """What else the checkpoint holds."""


def import_jaxaht(
    source: str | PathLike[str],
    task: Choice,
    out: str | PathLike[str],
    *,
    key: str | None = None,
    indices: Any = None,
    activation: str | None = None,
    greedy: bool | None = None,
    local: str | PathLike[str] | None = None,
    without: Any = None,
) -> Imported:
    """Import a JaxAHT checkpoint as a file of agents, or its held-out settings as a suite.

    For a checkpoint's folder, `key` and `indices` choose the networks, `activation` is the one
    that they were trained with, and `greedy` makes them play their likeliest action. For a
    settings file, `local` holds the downloaded teammates, and `without` names entries to omit.
    """
    chosen, path, target = Task.choose(task), Path(source).expanduser(), Path(out).expanduser()
    if not isinstance(chosen.game, Foraging | Overcooked | Hanabi):
        raise UserError(f"JaxAHT has LBF, Overcooked and Hanabi, but not {chosen.name}.")
    if not path.exists():
        raise UserError(f"There is no checkpoint or settings file at {path}.")
    check_new_file(target)
    if path.is_dir():
        _refuse("a settings file", local=local, without=without)
        return _import_checkpoint(path, chosen, target, key, indices, activation, greedy)
    _refuse("a checkpoint's folder", key=key, indices=indices, activation=activation, greedy=greedy)
    return _import_settings(path, chosen, target, local, without)


def _refuse(owner: str, **options: Any) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise UserError(f"`{given[0]}` applies only when the source is {owner}.")


def _import_checkpoint(
    path: Path, task: Task, out: Path, key: Any, indices: Any, activation: Any, greedy: Any
) -> Imported:
    greedy = bool(checked("greedy", greedy, bool | None, Rule()))
    checkpoint = Checkpoint(path)
    key = checkpoint.key(key)
    stack = Stack.read(checkpoint, key)
    is_open = isinstance(task.game, Hanabi) and family_of(stack.arrays).network is not S5
    if activation is None and is_open:
        raise UserError(
            "A checkpoint does not record its activation, and JaxAHT uses both in Hanabi: add "
            "activation=relu (its IPPO's default) or activation=tanh (its other methods')."
        )
    activation = resolve("activation", activation or "tanh", ACTIVATIONS)
    slots = stack.select(indices)
    filled = [index for index in slots if not stack.is_empty(index)]
    if not filled:
        raise UserError(f"The chosen networks of {stack.origin} are all zeros.")
    agents = stack.population(filled, key, task, activation, greedy)
    agents = replace(agents, provenance=f"JaxAHT's {stack.origin}")
    save_agents(out, {0: agents}, task)
    others = tuple(other for other in checkpoint.networks if other != key)
    return Imported(out, task.name, agents, empty_slots=len(slots) - len(filled), other_keys=others)


def _import_settings(path: Path, task: Task, out: Path, local: Any, without: Any) -> Imported:
    if dynamics(task.game) != dynamics(TASKS[task.name]):
        raise UserError(f"JaxAHT's bounds do not hold for {task.name} with other options.")
    root = None if local is None else Path(local).expanduser()
    if root and not root.is_dir():
        raise UserError(f"There is no folder at {root}.")
    suite, left_out = read_suite(path, task, root, [] if without is None else as_list(without))
    save_suite(out, suite, task)
    return Imported(out, task.name, suite.teammates, suite, left_out)
