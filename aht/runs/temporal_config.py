"""How a game's temporal objectives enter a run's settings."""

from collections.abc import Mapping
from typing import Any

from aht.core.algorithm import Algorithm
from aht.learning.profile import ProfileLearner
from aht_envs import Game, UserError
from aht_envs.objectives import Monitored, monitored


def with_objectives(game: Game[Any]) -> Game[Any]:
    """A game that has objectives is always played for them."""
    return monitored(game) if game.objectives else game


def paying(game: Game[Any], method: type[Algorithm[Any]], given: Mapping[str, Any]) -> Game[Any]:
    """The game with the reward that a method's name stands for. `given` are the task's options."""
    if not isinstance(game, Monitored):
        return game
    handcrafted = issubclass(method, ProfileLearner) and method.handcrafted
    mode = "handcrafted" if handcrafted else "objective"
    if "reward_mode" in given and game.reward_mode != mode:
        raise UserError(
            f"{method.name} learns from the {mode} reward, whatever task.reward_mode says: "
            "the methods named hc_… learn from the handcrafted one, and no others do."
        )
    return monitored(game, reward_mode=mode)
