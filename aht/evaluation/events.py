"""What a player does in an episode, as counts of events: the features of BR-Div."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from aht.core.population import Population
from aht.evaluation.pairings import play_matched_pairs
from aht.learning.episodes import Watched
from aht.learning.records import Rollout
from aht_envs import Game
from aht_envs.arrays import Array, count, lookup, namespace, pick
from aht_envs.hanabi import rules as hanabi
from aht_envs.lbf import rules as lbf
from aht_envs.overcooked import layouts
from aht_envs.overcooked import rules as overcooked

EPISODES_PER_SEAT = 32


class Turn(NamedTuple):
    """One step of one player in each of E envs."""

    before: Any
    after: Any
    seat: Array  # [E]
    action: Array  # [E]


@singledispatch
def events(game: Game[Any], turn: Turn) -> dict[str, Array]:
    """Whether each event happened, by name: booleans [E]. By default, which action was taken.

    `events.register` gives a kind of game its own.
    """
    return {f"action_{action}": turn.action == action for action in range(game.spec.num_actions)}


@events.register
def _in_a_kitchen(game: overcooked.Overcooked, turn: Turn) -> dict[str, Array]:
    kitchen, seat = game.kitchen, turn.seat
    cell, facing, held = (pick(x, seat) for x in turn.before[:3])
    next_cell, next_facing, next_held = (pick(x, seat) for x in turn.after[:3])
    ahead = cell + lookup(np.array(kitchen.strides, np.int32), facing)
    place, moved = lookup(kitchen.tiles, ahead), next_cell != cell
    changed, at_counter = next_held != held, place == layouts.COUNTER
    items = {"onion": layouts.ONION, "plate": layouts.PLATE, "soup": layouts.SOUP}
    # Up, down, right and left, after a quarter turn clockwise.
    clockwise = np.array([overcooked.RIGHT, overcooked.LEFT, overcooked.DOWN, overcooked.UP], "i4")
    potted = changed & (held == layouts.ONION)
    return {
        "take_onion_from_pile": changed & (place == layouts.ONION_PILE),
        "take_plate_from_pile": changed & (place == layouts.PLATE_PILE),
        **{f"take_{n}": changed & at_counter & (next_held == item) for n, item in items.items()},
        **{f"put_{n}": changed & at_counter & (held == item) for n, item in items.items()},
        **{f"fill_pot_{i}": potted & (ahead == pot) for i, pot in enumerate(kitchen.cells("P"))},
        "take_soup_from_pot": changed & (held == layouts.PLATE) & (place == layouts.EMPTY_POT),
        "deliver": changed & (place == layouts.SERVING),
        "move": moved,
        "turn_right": moved & (next_facing == lookup(clockwise, facing)),
        "turn_left": moved & (facing == lookup(clockwise, next_facing)),
        "bump": (turn.action < overcooked.STAY) & ~moved,
        "stay": turn.action == overcooked.STAY,
        "interact_in_vain": (turn.action == overcooked.INTERACT) & ~changed,
    }


@events.register
def _while_foraging(game: lbf.Foraging, turn: Turn) -> dict[str, Array]:
    xp, before = namespace(turn.seat), turn.before
    own, other = pick(before.agent_pos, turn.seat), pick(before.agent_pos, 1 - turn.seat)
    moved = lbf.distance(own, pick(turn.after.agent_pos, turn.seat)) > 0
    offset, left = before.food_pos - own[:, None], ~before.eaten
    beside = left & (lbf.distance(before.food_pos, own[:, None]) == 1)
    shared = lbf.distance(before.food_pos, other[:, None]) == 1
    loading = turn.action == lbf.LOAD
    eats = beside & turn.after.eaten & loading[:, None]

    def at_some(foods: Array) -> Array:
        return xp.any(foods, axis=1)

    found = {
        "move": moved,
        "wait": turn.action == lbf.NO_OP,
        "bump": ~moved & ~loading & (turn.action != lbf.NO_OP),
        "load_in_vain": loading & ~at_some(eats),
        "alone_at_food": at_some(beside & ~shared),
        "eat_alone": at_some(eats & ~shared),
    }
    # Which side of a food it takes, and which of several foods it goes for, are the conventions.
    choice = eats & (count(left) > 1)[:, None]
    for side, axis, sign in (("top", 0, -1), ("bottom", 0, 1), ("left", 1, -1), ("right", 1, 1)):
        reach = xp.where(left, sign * before.food_pos[..., axis], -game.side)
        found[f"eat_from_{side}"] = at_some(eats & (offset[..., axis] == -sign))
        found[f"eat_{side}most"] = at_some(choice & (reach == xp.max(reach, axis=1)[:, None]))
    return found


@events.register
def _at_hanabi(game: hanabi.Hanabi, turn: Turn) -> dict[str, Array]:
    xp, after = namespace(turn.seat), turn.after
    move, own_turn = game.meaning(after.last_action), game.mover(turn.before) == turn.seat
    plays, discards = move.kind == hanabi.PLAY, move.kind == hanabi.DISCARD
    told = pick(turn.before.told, turn.seat)
    slots = [move.slot == 1 << slot for slot in range(game.hand_size)]
    was_hinted = xp.any(xp.stack(slots, axis=1) & (told != 0), axis=1)
    found = {
        **{f"play_slot_{i}": plays & slot for i, slot in enumerate(slots)},
        **{f"discard_slot_{i}": discards & slot for i, slot in enumerate(slots)},
        "misplay": plays & ~after.last_scored,
        "play_unhinted": plays & ~was_hinted,
        "discard_hinted": discards & was_hinted,
        **{f"hint_colour_{c}": move.named == 1 << c for c in range(game.colours)},
        **{f"hint_rank_{r}": move.named == 1 << game.colours + r for r in range(game.ranks)},
        "hint_nothing_new": (move.target > 0) & (after.last_informed == 0),
    }
    return {name: happened & own_turn for name, happened in found.items()}


def event_names(game: Game[Any]) -> list[str]:
    """In the order in which `event_counts` lists them for each seat."""
    state = game.reset(np.full((1, game.spec.reset_noise), 0.5, np.float32))
    return list(events(game, Turn(state, state, *np.zeros((2, 1), np.int32))))


def event_counts(
    game: Game[Any],
    teammates: Population,
    responders: Population,
    backend: str,
    *,
    episodes: int = EPISODES_PER_SEAT,
    seats: Sequence[int] | None = None,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Each responder's mean counts per episode [pair, seat · event], and its mean return [pair].

    Responder i plays teammate i for `episodes` episodes in each of `seats`, by default all.
    """
    seats = range(game.spec.num_seats) if seats is None else seats

    def watch(step: Rollout) -> Array:
        turn = Turn(step.before.state, step.after.state, step.before.seat, step.after.actions[:, 0])
        return namespace(turn.seat).stack(list(events(game, turn).values()), axis=1)

    def digest(played: Watched) -> tuple[np.ndarray, np.ndarray]:
        counted = np.arange(len(played.seen))[:, None] < played.lengths
        return played.seen.sum(axis=0, where=counted[..., None]), played.returns

    order = np.repeat(seats, episodes)
    counts, returns = play_matched_pairs(
        game, responders, teammates, order, backend, seed=seed, watch=watch, digest=digest
    )
    by_seat = counts.reshape(len(teammates), len(seats), episodes, -1).mean(axis=2)
    return by_seat.reshape(len(teammates), -1), returns.mean(axis=1, dtype=float)
