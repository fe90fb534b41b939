"""Cooperative games, each written once for NumPy, JAX and PyTorch."""

from typing import TYPE_CHECKING, Any

from aht_envs.errors import UserError
from aht_envs.game import Game, Outcome, Spec, TurnBasedGame
from aht_envs.tasks import TASKS, make

if TYPE_CHECKING:
    from aht_envs.parallel import ParallelGame

__all__ = ["TASKS", "Game", "Outcome", "Spec", "TurnBasedGame", "UserError", "make", "parallel_env"]


def parallel_env(task: str, **options: Any) -> "ParallelGame":
    """A task as a PettingZoo `ParallelEnv`."""
    from aht_envs.parallel import ParallelGame  # Training need not wait for PettingZoo's import.

    return ParallelGame(make(task, **options), TASKS.resolve(task))
