"""Cooperative games, each written once for NumPy, JAX and PyTorch."""

from typing import TYPE_CHECKING, Any

from aht_envs.errors import UserError
from aht_envs.game import Game, Objective, Outcome, Spec, TurnBasedGame
from aht_envs.tasks import TASKS, make

if TYPE_CHECKING:
    from aht_envs.aec import TurnByTurn
    from aht_envs.parallel import ParallelGame

__all__ = [
    "TASKS",
    "Game",
    "Objective",
    "Outcome",
    "Spec",
    "TurnBasedGame",
    "UserError",
    "aec_env",
    "make",
    "parallel_env",
]


def parallel_env(task: str, render_mode: str | None = None, **options: Any) -> "ParallelGame":
    """A task as a PettingZoo `ParallelEnv`."""
    from aht_envs.parallel import ParallelGame  # Training need not wait for PettingZoo's import.

    game = make(task, **options)
    if game.on_host:
        raise UserError(f"{task} is a PettingZoo env already: make it as you registered it.")
    return ParallelGame(game, TASKS.resolve(task), render_mode)


def aec_env(task: str, render_mode: str | None = None, **options: Any) -> "TurnByTurn":
    """A turn-based task as a PettingZoo `AECEnv`."""
    from aht_envs.aec import TurnByTurn

    table = parallel_env(task, render_mode, **options)
    if not isinstance(table.game, TurnBasedGame):
        raise UserError(f"{task} is not turn-based: use parallel_env.")
    return TurnByTurn(table)
