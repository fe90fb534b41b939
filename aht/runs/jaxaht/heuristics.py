"""Our scripted teammate for each of JaxAHT's heuristics.

Each function takes out of `entry` the settings that it reads, with JaxAHT's defaults.
"""

from typing import Any

import numpy as np

from aht.core.population import Policy
from aht.teammates import hanabi, lbf, overcooked, simple
from aht_envs import Game, UserError
from aht_envs.hanabi import Hanabi
from aht_envs.lbf import Foraging
from aht_envs.names import canonical, resolve
from aht_envs.overcooked import Overcooked
from aht_envs.overcooked.layouts import ITEMS, ONION
from aht_envs.overcooked.rules import STAY
from aht_envs.settings import Rule, checked

ORDERS = {
    "lexicographic": "lexi",
    "reverse_lexicographic": "rlexi",
    "column_major": "col",
    "reverse_column_major": "rcol",
    "nearest_agent": "nearest",
    "farthest_agent": "farthest",
}
CHANCE = Rule(high=1)


def heuristic(game: Game[Any], actor: str, entry: dict[str, Any]) -> Policy | None:
    """None if we have no teammate that plays as `actor` does."""
    if isinstance(game, Foraging):  # JaxAHT's random forager ignores the mask; ours does not.
        return _forager(game, actor, entry)
    if actor == "random_agent":
        return simple.uniform(game.spec.num_actions)
    if isinstance(game, Overcooked):
        return _cook(game, actor, entry)
    return _bot(game, actor, entry) if isinstance(game, Hanabi) else None


def _forager(game: Foraging, actor: str, entry: dict[str, Any]) -> Policy | None:
    team = lbf.scripted(game)
    if actor == "seq_agent":
        order = entry.pop("ordering_strategy", "lexicographic")
        return team[f"seq_agent_{ORDERS[resolve('ordering_strategy', order, ORDERS)]}"]
    if actor == "greedy_agent":
        name = f"greedy_{canonical(entry.pop('heuristic', 'closest_self'))}"
        return team[resolve("heuristic", name, team)]
    return team[actor] if actor == "entitled_agent" else None


def _cook(game: Overcooked, actor: str, entry: dict[str, Any]) -> Policy | None:
    if actor == "static_agent":
        return simple.always(STAY, game.spec.num_actions)
    role = actor.removesuffix("_agent")
    if role not in overcooked.COUNTER_CHANCES:
        return None
    with_onion, with_plate = (
        overcooked.cook(game, role, checked(key, entry.pop(key, 0), float, CHANCE))
        for key in ("p_onion_on_counter", "p_plate_on_counter")
    )
    # A cook's table has a block of rows for each item that it may hold.
    onion, plate = (
        cook.params["counter_chance"].reshape(len(ITEMS), -1) for cook in (with_onion, with_plate)
    )
    chances = np.where(np.equal(ITEMS, ONION)[:, None], onion, plate).ravel()
    return Policy(with_onion.agent, with_onion.params | {"counter_chance": chances})


def _bot(game: Hanabi, actor: str, entry: dict[str, Any]) -> Policy | None:
    if (bot := hanabi.scripted(game).get(actor)) is None:
        return None
    changes = {}
    if actor in ("piers", "flawed") and "play_threshold" in entry:
        percent = 100 * checked("play_threshold", entry.pop("play_threshold"), float, CHANCE)
        if abs(percent - round(percent)) > 1e-9:
            raise UserError(f"play_threshold must be a multiple of 0.01, not {percent / 100:g}.")
        changes["percent"] = round(percent)
    if actor == "piers" and "hint_threshold" in entry:
        few = entry.pop("hint_threshold")
        changes["few_tokens"] = checked("hint_threshold", few, int, Rule(high=100))
    return Policy(bot.agent, bot.params | {k: np.array(v, np.int32) for k, v in changes.items()})
