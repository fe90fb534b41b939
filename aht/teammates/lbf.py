"""The scripted foragers of the JaxAHT benchmark, quirks included.

A strategy is a set of parameters, so each family acts as one bank.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, register_agent, sample
from aht.core.backend import Params
from aht.core.population import Policy
from aht_envs.arrays import Array, argmax, indices, namespace, pick, select
from aht_envs.lbf.rules import LOAD, NO_OP, Foraging, displacement, distance

BEST_RETURN = 0.5
BOUND_SOURCE = "the game's maximum"
_FAR = 10_000


class Board(NamedTuple):
    """An observation, unpacked."""

    foods: Array  # [B, F, 2]
    levels: Array  # [B, F]; 0 once eaten
    me: Array  # [B, 2]
    partner: Array  # [B, 2]

    @classmethod
    def read(cls, observation: Array) -> "Board":
        things = observation.reshape((observation.shape[0], -1, 3))
        return cls(things[:, :-2, :2], things[:, :-2, 2], things[:, -2, :2], things[:, -1, :2])


@dataclass(frozen=True)
class Forager(Agent):
    """Walks to a cell, or loads."""

    side: int
    num_foods: int

    @property
    def noise_size(self) -> int:
        return 6

    def _decide(
        self, board: Board, goal: Array, load: Array, memory: Any, noise: Array
    ) -> Decision:
        """Load, or pick uniformly among the moves that shorten the path to `goal`.

        Only the partner is an obstacle, so a forager can push against a food for ever.
        """
        xp, action = namespace(goal), indices(6, goal)
        cells = board.me[:, None] + displacement(action)
        to_go = _path_length(cells, goal[:, None], board.partner[:, None])
        on_grid = xp.all((cells >= 0) & (cells < self.side), axis=-1)
        closer = on_grid & (to_go < to_go[:, :1])
        walk = select(xp.any(closer, axis=1), closer, (action == NO_OP)[None])
        options = xp.astype(select(load, (action == LOAD)[None], walk), xp.float32)
        policy = options / xp.sum(options, axis=1, keepdims=True)
        return Decision(sample(policy, noise[:, :6]), policy, memory)


def _path_length(cell: Array, goal: Array, obstacle: Array) -> Array:
    """The shortest path past one obstacle, which costs 2 only if it is straight ahead."""
    xp, direct = namespace(cell), distance(cell, goal)
    to_obstacle, beyond = distance(cell, obstacle), distance(obstacle, goal)
    in_line = (cell[..., 0] == goal[..., 0]) | (cell[..., 1] == goal[..., 1])
    blocked = in_line & (to_obstacle + beyond == direct) & (beyond > 0)
    return xp.where((to_obstacle == 0) & (beyond > 0), _FAR, xp.where(blocked, direct + 2, direct))


class Route(NamedTuple):
    foods: Array  # [B, F, 2]: the cells, which an observation drops once a food is eaten
    order: Array  # [B, F]
    pointer: Array  # [B]


@register_agent
@dataclass(frozen=True)
class Sequential(Forager):
    """Sorts the foods once, by `order` · (row, column, distance from its start)."""

    kind = "lbf_sequential"

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Route:
        order = np.zeros((players, self.num_foods), np.int32)
        return Route(np.stack([order] * 2, axis=-1), order, order[:, 0])

    def act(self, params: Params, memory: Route, inputs: Inputs, noise: Array) -> Decision:
        xp, board, by = namespace(noise), Board.read(inputs.observation), params["order"]
        key = by[0] * board.foods[..., 0] + by[1] * board.foods[..., 1]
        key = key + by[2] * distance(board.foods, board.me[:, None])
        sorted_now = xp.astype(xp.argsort(key, axis=1, stable=True), xp.int32)
        foods = select(inputs.start, board.foods, memory.foods)
        order = select(inputs.start, sorted_now, memory.order)

        # The pointer moves by one, even onto another eaten food, and that step never loads.
        gone = pick(board.levels, pick(order, memory.pointer)) == 0
        pointer = xp.where(
            gone & (memory.pointer + 1 < self.num_foods), memory.pointer + 1, memory.pointer
        )
        goal = pick(foods, pick(order, pointer))
        load = ~gone & (distance(board.me, goal) == 1)
        return self._decide(board, goal, load, Route(foods, order, pointer), noise)


@register_agent
@dataclass(frozen=True)
class Greedy(Forager):
    """Goes for the cheapest food; `cost` weighs its own cell, the partner's and the level."""

    kind = "lbf_greedy"

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, board, by = namespace(noise), Board.read(inputs.observation), params["cost"]
        anchor = by[0] * board.me + by[1] * board.partner
        cost = distance((by[0] + by[1]) * board.foods, anchor[:, None]) + by[2] * board.levels
        goal = pick(board.foods, argmax(-xp.where(board.levels > 0, cost, _FAR)))
        return self._decide(board, goal, distance(board.me, goal) == 1, memory, noise)


@register_agent
@dataclass(frozen=True)
class Entitled(Forager):
    """Waits until the partner stands beside a food on the axis that a coin gave that food."""

    kind = "lbf_entitled"

    @property
    def noise_size(self) -> int:
        return 6 + self.num_foods

    def initial_memory(self, players: int, dtype: Any = np.float32) -> np.ndarray:
        return np.zeros((players, self.num_foods), bool)

    def act(self, params: Params, memory: Array, inputs: Inputs, noise: Array) -> Decision:
        xp, board = namespace(noise), Board.read(inputs.observation)
        vertical = select(inputs.start, noise[:, 6:] < params["vertical_chance"], memory)
        same_column = board.foods[..., 1] == board.partner[:, 1:]
        beside = distance(board.foods, board.partner[:, None]) == 1
        offered = (board.levels > 0) & beside & (same_column == vertical)
        cost = xp.where(offered, distance(board.foods, board.me[:, None]), _FAR)
        food, any_offer = pick(board.foods, argmax(-cost)), xp.any(offered, axis=1)
        goal = select(any_offer, 2 * food - board.partner, board.me)
        load = any_offer & (distance(board.me, food) == 1)
        return self._decide(board, goal, load, vertical, noise)


def scripted(game: Foraging) -> dict[str, Policy]:
    """The twelve foragers, under the benchmark's names."""
    side, sizes = game.side, (game.side, game.num_foods)
    orders = {
        "lexi": (side, 1, 0),
        "rlexi": (-side, -1, 0),
        "col": (1, side, 0),
        "rcol": (-1, -side, 0),
        "nearest": (0, 0, 1),
        "farthest": (0, 0, -1),
    }
    costs = {
        "closest_self": (1, 0, 0),
        "closest_teammate": (0, 1, 0),
        "closest_avg": (1, 1, 0),
        "lowest_level": (0, 0, 1),
        "highest_level": (0, 0, -1),
    }
    team = {}
    for name, order in orders.items():
        team[f"seq_agent_{name}"] = Policy(Sequential(*sizes), {"order": np.array(order, np.int32)})
    for name, cost in costs.items():
        team[f"greedy_{name}"] = Policy(Greedy(*sizes), {"cost": np.array(cost, np.int32)})
    team["entitled_agent"] = Policy(
        Entitled(*sizes), {"vertical_chance": np.array(0.5, np.float32)}
    )
    return team


def held_out(game: Foraging) -> dict[str, dict[str, float]]:
    """By split, each teammate's bound. The benchmark's test set leaves the rest for validation."""
    if game.max_steps != Foraging.max_steps:  # The bound may be out of reach.
        return {}
    by_level = [] if game.mixed_levels else ["greedy_lowest_level", "greedy_highest_level"]
    validation = ["greedy_closest_self", "greedy_closest_avg", *by_level]
    test = [name for name in scripted(game) if name not in validation]
    return {
        "test": dict.fromkeys(test, BEST_RETURN),
        "validation": dict.fromkeys(validation, BEST_RETURN),
    }
