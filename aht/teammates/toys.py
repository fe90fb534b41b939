"""Teammates for the test games."""

from aht.core.population import Policy
from aht.teammates.simple import always
from aht_envs.toys import Cue, Levers, Recall, Sabotage, Toy

BOUND_SOURCE = "exact"
EXERCISE = True


def scripted(game: Toy) -> dict[str, Policy]:
    actions = game.spec.num_actions
    return {f"always_{action}": always(action, actions) for action in range(actions)}


def held_out(game: Toy) -> dict[str, dict[str, float]]:
    """The exact best return beside each fixed action, where that is positive."""
    known: dict[type, tuple[float, ...]] = {
        Sabotage: (1, 1, -1),
        Recall: (0.5, 0.5),
        Cue: (8, 8, 8),
    }
    best = game.payoffs if isinstance(game, Levers) else known[type(game)]
    return {"test": {f"always_{action}": value for action, value in enumerate(best) if value > 0}}
