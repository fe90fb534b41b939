"""Models of people, and those that ship: for each task, a clone to train with and a proxy."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from aht.core.agent import AGENTS
from aht.core.population import Policy
from aht.core.tensors import read_arrays
from aht.teammates.clones.base import Clone
from aht.teammates.clones.hanabi import HanabiClone
from aht.teammates.clones.lbf import ForagerClone
from aht.teammates.clones.overcooked import CookClone
from aht_envs import TASKS, Game, UserError
from aht_envs.hanabi import Hanabi
from aht_envs.lbf import Foraging
from aht_envs.overcooked import STUDY_OPTIONS, Overcooked

WEIGHTS = Path(__file__).with_name("weights")
SPLIT_OF = {"human_clone": "train", "human_proxy": "test"}
"""The half of the recorded games that each model is fitted on."""
CLONED_TASKS = (*STUDY_OPTIONS, *(task for task in TASKS if isinstance(TASKS[task], Foraging)))
_TYPES: dict[type, type[Clone]] = {
    Overcooked: CookClone,
    Foraging: ForagerClone,
    Hanabi: HanabiClone,
}


def clone_type(game: Game[Any]) -> type[Clone]:
    """The kind with features for this game, or else the one that reads observations."""
    return next((clone for kind, clone in _TYPES.items() if isinstance(game, kind)), Clone)


def makers(game: Game[Any]) -> dict[str, Callable[[Any], Policy]]:
    """The shipped models that can play this game, by name."""
    if _cloned_task(game) is None:
        return {}
    return dict(MAKERS)


def shipped(game: Game[Any], name: str, *, greedy: bool = False) -> Policy:
    """`human_clone` or `human_proxy`, in NumPy."""
    if (task := _cloned_task(game)) is None:
        raise UserError(
            f"No {name} ships for this game: record people with `aht play`, fit a model with "
            "`aht train algo=bc`, and give its run folder instead."
        )
    agent, params = _read(weights_file(task, name), game.version)
    return Policy(replace(agent, greedy=greedy), dict(params))


MAKERS: dict[str, Callable[[Any], Policy]] = {
    name + suffix: partial(shipped, name=name, greedy=bool(suffix))
    for suffix in ("", "_greedy")
    for name in SPLIT_OF
}


def weights_file(task: str, name: str, folder: Path = WEIGHTS) -> Path:
    return folder / f"{task}-{name}.safetensors"


def _cloned_task(game: Game[Any]) -> str | None:
    """The task with the same kitchen or board. Starts, shaping and time limits may differ."""
    return next((task for task in CLONED_TASKS if _board(TASKS[task]) == _board(game)), None)


def _board(game: Game[Any]) -> Any:
    if isinstance(game, Foraging):
        return game.side, game.num_foods, game.mixed_levels
    return game.layout if isinstance(game, Overcooked) else None


@cache
def _read(path: Path, game_version: int) -> tuple[Any, dict[str, Any]]:
    params, notes = read_arrays(path)
    if notes["game_version"] != game_version:
        raise UserError(f"{path} was fitted under version {notes['game_version']} of the rules.")
    fields = {k: tuple(v) if isinstance(v, list) else v for k, v in notes["fields"].items()}
    return AGENTS[notes["kind"]](**fields), params
