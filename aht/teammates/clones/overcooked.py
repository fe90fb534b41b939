"""The human model of Carroll et al. (2019): its 62 features and its rule for getting unstuck.

Three defects of the original features are corrected: each seat gets its own position, part-filled
pots are found, and so are items on counters.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from aht.core.agent import Decision, Inputs, register_agent
from aht.core.backend import Params
from aht.teammates.clones.base import FeatureClone
from aht.teammates.motion import FACINGS, UNREACHABLE, motion, pose
from aht_envs import Game
from aht_envs.arrays import Array, constant, lookup, namespace, one_hot
from aht_envs.overcooked import Overcooked, OvercookedState
from aht_envs.overcooked.layouts import (
    COUNTER,
    EMPTY_POT,
    FULL_POT,
    MAX_SIDE,
    NUM_TILES,
    ONION,
    ONION_PILE,
    PLATE,
    PLATE_PILE,
    READY_POT,
    SERVING,
    SOUP,
)

TARGETS = {
    "onion": (ONION_PILE, COUNTER + ONION),
    "empty pot": (EMPTY_POT,),
    "one-onion pot": (EMPTY_POT - 1,),
    "two-onion pot": (EMPTY_POT - 2,),
    "cooking pot": tuple(range(READY_POT + 1, FULL_POT + 1)),
    "ready pot": (READY_POT,),
    "plate": (PLATE_PILE, COUNTER + PLATE),
    "soup": (COUNTER + SOUP,),
    "serving cell": (SERVING,),
}
"""The tiles that count as each thing that a chef is told the way to."""
PATIENCE = 3
"""Steps without moving or turning, after which a clone is stuck."""

_TARGET_OF_TILE = np.array(
    [
        next((n for n, tiles in enumerate(TARGETS.values()) if tile in tiles), -1)
        for tile in range(NUM_TILES)
    ],
    np.int32,
)
_ITEM_OF_TARGET = [{"onion": ONION, "plate": PLATE, "soup": SOUP}.get(t, -1) for t in TARGETS]

# A route is one integer whose digits are (rank by cost, dx, dy), so the least is the nearest.
_BASE = 2 * MAX_SIDE
_NO_ROUTE = (MAX_SIDE**2 * _BASE + MAX_SIDE) * _BASE + MAX_SIDE


class _Tables(NamedTuple):
    cells: np.ndarray
    """[K]: the cells that can be a target; counters last, so that they lose ties."""
    routes: np.ndarray
    """[P, K]: from each pose to each of them."""
    poses: np.ndarray
    """[P, 10] int8: the facing, the blocked neighbours, then x and y."""


@lru_cache(maxsize=64)
def _tables(layout: str) -> _Tables:
    plans = motion(layout)
    kitchen = plans.kitchen
    counters = [cell for cell in kitchen.changing if kitchen.tiles[cell] == COUNTER]
    cells = np.array([*kitchen.cells("PODS"), *counters], np.int32)
    costs = plans.costs()[:, cells]
    own, facing = np.divmod(np.arange(len(costs))[:, None], FACINGS)
    (y, x), (to_y, to_x) = np.divmod(own, kitchen.width), np.divmod(cells, kitchen.width)
    rank = costs.argsort(axis=1, kind="stable").argsort(axis=1)
    routes = (rank * _BASE + to_x - x + MAX_SIDE) * _BASE + to_y - y + MAX_SIDE
    blocked = ~np.isin(own + kitchen.strides, list(kitchen.floor))
    return _Tables(
        cells,
        np.where(costs < UNREACHABLE, routes, _NO_ROUTE).astype(np.int32),
        np.concatenate([facing == np.arange(FACINGS), blocked, x, y], axis=1).astype(np.int8),
    )


def features(layout: str, state: OvercookedState) -> Array:
    """[E, 2, 62] int8: own block, partner's block, partner's (x, y) minus own, own (x, y).

    A block is the facing (4), the held onion, soup or plate (3), (dx, dy) to the nearest of each
    of `TARGETS` (18), and the blocked neighbours (4).
    """
    xp, tables, poses = namespace(state.time), _tables(layout), pose(state.cell, state.facing)
    tiles = xp.astype(state.tiles[:, constant(tables.cells, poses)], xp.int32)
    offered = one_hot(lookup(_TARGET_OF_TILE, tiles), len(TARGETS))[:, None]
    routes = xp.min(xp.where(offered, lookup(tables.routes, poses)[..., None], _NO_ROUTE), axis=2)
    held = state.held[..., None]
    routes = xp.where(held == constant(_ITEM_OF_TARGET, poses), _NO_ROUTE, routes)
    offsets = xp.stack([routes // _BASE, routes], axis=-1) % _BASE - MAX_SIDE
    fixed = lookup(tables.poses, poses)
    parts = [
        fixed[..., :4],
        xp.astype(held == constant([ONION, SOUP, PLATE], poses), xp.int8),
        xp.astype(xp.reshape(offsets, (*poses.shape, -1)), xp.int8),
        fixed[..., 4:8],
    ]
    block, place = xp.concat(parts, axis=-1), fixed[..., 8:]
    return xp.concat(
        [block, xp.flip(block, axis=1), xp.flip(place, axis=1) - place, place], axis=-1
    )


class History(NamedTuple):
    """What the unstuck rule remembers of B players' latest steps, oldest first."""

    poses: Array
    """[B, PATIENCE + 1]; −1 before the episode, because the rule starts at the fifth step."""
    actions: Array
    """[B, PATIENCE]."""

    @classmethod
    def fresh(cls, players: int) -> "History":
        return cls(*(np.full((players, n), -1, np.int32) for n in (PATIENCE + 1, PATIENCE)))

    def allowed(self, seen: Array) -> Array:
        """[B, 6]: for a player who is stuck, all but the actions that left it so; else all."""
        xp = namespace(seen)
        stuck = xp.all(self.poses[:, 1:] == _pose(seen), axis=1) & (self.poses[:, 0] >= 0)
        return ~(stuck[:, None] & xp.any(one_hot(self.actions, 6), axis=1))

    def after(self, seen: Array, action: Array) -> "History":
        """Once the players have taken `action` [B] on seeing the features `seen` [B, 62]."""
        xp = namespace(seen)
        return History(
            xp.concat([self.poses[:, 1:], _pose(seen)], axis=1),
            xp.concat([self.actions[:, 1:], action[:, None]], axis=1),
        )


def _pose(seen: Array) -> Array:
    """[B, 1]: a number for the own position and facing."""
    xp = namespace(seen)
    own = xp.astype(seen[:, constant([1, 2, 3, 60, 61], seen)], xp.int32)
    digits = constant([1, 2, 3, FACINGS, FACINGS * MAX_SIDE], seen)
    return xp.sum(own * digits, axis=1, keepdims=True, dtype=xp.int32)


@register_agent
@dataclass(frozen=True)
class CookClone(FeatureClone):
    """Its memory is the network's, and a `History`."""

    kind = "overcooked_clone"

    kitchen: str = ""
    unstuck: bool = True

    @classmethod
    def for_game(cls, game: Any, **fields: Any) -> Self:
        return super().for_game(game, kitchen=game.layout, **fields)

    @staticmethod
    def view(game: Any, state: OvercookedState) -> Array:
        return features(game.layout, state)

    def fits(self, game: Game[Any]) -> bool:
        return isinstance(game, Overcooked) and game.layout == self.kitchen

    def initial_memory(self, players: int, dtype: Any = np.float32) -> tuple[Any, History]:
        return super().initial_memory(players, dtype), History.fresh(players)

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        (remembered, history), seen = memory, inputs.observation
        if self.unstuck:
            inputs = inputs._replace(legal=history.allowed(seen))
        action, odds, remembered = super().act(params, remembered, inputs, noise)
        return Decision(action, odds, (remembered, history.after(seen, action)))

    def odds(self, params: Params, seen: np.ndarray, history: History) -> np.ndarray:
        """A feed-forward clone's probabilities [B, 6] in NumPy alone, for a planner's search."""
        assert not self.body.recurrent
        x = seen
        for layer in range(self.body.head_layers):
            x = x @ params[f"actor.{layer}.kernel"] + params[f"actor.{layer}.bias"]
            x = np.tanh(x) if self.activation == "tanh" else np.maximum(x, 0)
        logits = x @ params["actor.out.kernel"] + params["actor.out.bias"]
        if self.unstuck:
            logits = np.where(history.allowed(seen), logits, -np.inf)
        if self.greedy:
            return np.eye(self.num_actions, dtype=logits.dtype)[logits.argmax(axis=1)]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
