"""The rules of Level-Based Foraging (Albrecht and Ramamoorthy, 2013), as JaxAHT plays it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from aht_envs.arrays import (
    Array,
    constant,
    count,
    draw_allowed,
    draw_below,
    indices,
    lookup,
    namespace,
    one_hot,
    running_sum,
    select,
)
from aht_envs.errors import UserError
from aht_envs.game import Game, Outcome, Spec
from aht_envs.lbf import drawing
from aht_envs.settings import setting
from aht_envs.symmetry import Symmetry

NO_OP, UP, DOWN, LEFT, RIGHT, LOAD = range(6)
MAX_AGENT_LEVEL = 2
_STEPS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)], np.int32)


class ForagingState(NamedTuple):
    """E boards with F foods. Cells are (row, column)."""

    agent_pos: Array  # [E, 2, 2]
    agent_level: Array  # [E, 2]
    food_pos: Array  # [E, F, 2]
    food_level: Array  # [E, F]
    eaten: Array  # [E, F] bool
    time: Array  # [E]


def distance(a: Array, b: Array) -> Array:
    """Manhattan distance between cells [..., 2]."""
    return abs(a[..., 0] - b[..., 0]) + abs(a[..., 1] - b[..., 1])


def displacement(action: Array) -> Array:
    """The change of cell [..., 2] that each action asks for."""
    return lookup(_STEPS, action)


@dataclass(frozen=True)
class Foraging(Game[ForagingState]):
    """Two agents gather foods; a food needs loaders whose levels add up to its own."""

    side: int
    num_foods: int
    mixed_levels: bool
    max_steps: int = setting(100, "Steps after which an episode is cut off.", low=1, high=10_000)

    @cached_property
    def spec(self) -> Spec:
        edge = self.side - 1
        low = [-1, -1, 0] * self.num_foods + [0, 0, 1] * 2
        high = [edge, edge, 2 * MAX_AGENT_LEVEL] * self.num_foods
        high += [edge, edge, MAX_AGENT_LEVEL] * 2
        return Spec(
            num_seats=2,
            num_actions=6,
            observation_low=np.array(low, np.int32),
            observation_high=np.array(high, np.int32),
            max_steps=self.max_steps,
            reset_noise=self.num_foods + 4 + 2 * self.mixed_levels,
            short_episode=min(2 * self.num_foods, self.max_steps),
        )

    @property
    def symmetry(self) -> Symmetry:
        """The order in which an observation lists the foods."""
        entries = np.arange(3 * self.num_foods).reshape(-1, 3)
        return Symmetry(np.zeros(self.num_foods), entries, entries[:, :0])

    def reset(self, noise: Array) -> ForagingState:
        xp, foods = namespace(noise), self.num_foods
        food_pos = self._place_foods(noise[:, :foods])
        agent_level = 1 + draw_below(MAX_AGENT_LEVEL, noise[:, foods + 2 : foods + 4])
        return ForagingState(
            agent_pos=self._place_agents(food_pos, noise[:, foods : foods + 2]),
            agent_level=agent_level,
            food_pos=food_pos,
            food_level=self._food_levels(agent_level, noise[:, foods + 4 :]),
            eaten=xp.zeros_like(food_pos[..., 0], dtype=xp.bool),
            time=xp.zeros_like(agent_level[:, 0]),
        )

    def step(
        self, state: ForagingState, actions: Array, noise: Array
    ) -> tuple[ForagingState, Outcome]:
        xp = namespace(actions)
        legal, towards_food = self._surroundings(state)
        moved = state.agent_pos + displacement(actions * (legal >> actions & 1))
        agent_pos = select(distance(moved[:, 0], moved[:, 1]) == 0, state.agent_pos, moved)

        loading = (towards_food > 0) & (actions == LOAD)[..., None]
        effort = xp.where(loading, state.agent_level[..., None], 0)
        eaten_now = effort[:, 0] + effort[:, 1] >= state.food_level
        level = xp.astype(state.food_level, xp.float32)
        share = xp.sum(xp.where(eaten_now, level, 0.0), axis=1) / (2 * xp.sum(level, axis=1))
        reward = share[:, None] * xp.ones_like(state.agent_level, dtype=xp.float32)

        eaten, time = state.eaten | eaten_now, state.time + 1
        terminated = xp.all(eaten, axis=1)
        outcome = Outcome(reward, reward, terminated, ~terminated & (time >= self.max_steps))
        return state._replace(agent_pos=agent_pos, eaten=eaten, time=time), outcome

    def observe(self, state: ForagingState) -> Array:
        xp, envs = namespace(state.time), state.time.shape[0]
        cells = (xp.where(state.eaten[..., None], -1, state.food_pos), state.agent_pos)
        levels = (xp.where(state.eaten, 0, state.food_level), state.agent_level)
        facts = xp.concat([xp.reshape(part, (envs, -1)) for part in cells + levels], axis=1)
        seen = xp.astype(facts, xp.float32) @ constant(self._arrangement, facts, xp.float32)
        return xp.reshape(xp.astype(seen, xp.int32), (envs, 2, -1))

    def legal(self, state: ForagingState) -> Array:
        return (self._surroundings(state)[0][..., None] >> indices(6, state.time)) & 1 == 1

    def start_from(self, arrays: Mapping[str, np.ndarray]) -> ForagingState:
        foods, edge = self.num_foods, self.side - 1
        expected = {
            "agent_pos": ((2, 2), 0, edge),
            "agent_level": ((2,), 1, MAX_AGENT_LEVEL),
            "food_pos": ((foods, 2), 0, edge),
            "food_level": ((foods,), 1, 2 * MAX_AGENT_LEVEL),
        }
        if set(arrays) != set(expected):
            raise UserError(f"An initial state needs {list(expected)}, not {list(arrays)}.")
        for name, (shape, low, high) in expected.items():
            if (
                arrays[name].shape[1:] != shape
                or not np.isin(arrays[name], range(low, high + 1)).all()
            ):
                raise UserError(
                    f"{name} must have shape {shape} and integers from {low} to {high}."
                )
        given = {name: arrays[name].astype(np.int32) for name in expected}
        cells = np.concatenate([given["agent_pos"], given["food_pos"]], axis=1) @ [self.side, 1]
        if (np.diff(np.sort(cells), axis=1) == 0).any():
            raise UserError("In the initial state, two agents or foods share a cell.")
        envs = len(cells)
        return ForagingState(
            **given, eaten=np.zeros((envs, foods), bool), time=np.zeros(envs, np.int32)
        )

    def text(self, state: ForagingState) -> str:
        return drawing.text(self, state)

    def draw(self, state: ForagingState) -> Image:
        return drawing.draw(self, state)

    @cached_property
    def _arrangement(self) -> np.ndarray:
        """[D, 2D]: from all cells, then all levels, to each seat's (row, column, level)s.

        XLA is several times faster at this product than at shuffling such short axes.
        """
        foods, things = self.num_foods, self.num_foods + 2
        order = [*range(things), *range(foods), foods + 1, foods]
        entries = [(2 * thing, 2 * thing + 1, 2 * things + thing) for thing in order]
        return np.eye(3 * things, dtype=np.float32)[:, np.ravel(entries)]

    @cached_property
    def _move_bits(self) -> tuple[np.ndarray, np.ndarray]:
        """Bit a stands for action a: by `_place`, the moves off the board; by `_gap`, the move
        that covers it. Tables take the fewest operations, which is what one env's step costs."""
        cells = np.indices((self.side, self.side)).reshape(2, -1).T
        edges, bearings = np.zeros((2, 8 * self.side**2), np.int32)
        for move in (UP, DOWN, LEFT, RIGHT):
            off = ~np.isin(cells + _STEPS[move], range(self.side)).all(axis=1)
            edges[self._place(cells[off])] |= 1 << move
            bearings[self._gap(0, self._place(_STEPS[move]))] = 1 << move
        return edges, bearings

    def _place(self, cells: Array) -> Array:
        """A number for each cell. Rows are padded, so that their ends never seem to touch."""
        return cells[..., 0] * (2 * self.side) + cells[..., 1]

    def _gap(self, start: Array, end: Array) -> Array:
        return end - start + 4 * self.side**2

    def _surroundings(self, state: ForagingState) -> tuple[Array, Array]:
        """The bits of the legal actions [E, 2], and of the move towards each food [E, 2, F]."""
        xp, (edges, bearings) = namespace(state.time), self._move_bits
        own, foods = self._place(state.agent_pos), self._place(state.food_pos)
        foods = xp.where(state.eaten, 3 * self.side**2, foods)  # Far off the board.
        towards = lookup(bearings, self._gap(own[..., None], foods[:, None]))
        near = xp.sum(towards, axis=-1, dtype=xp.int32)
        partner = lookup(bearings, self._gap(own, xp.flip(own, axis=1)))
        free = (1 << LOAD) - 1 - (lookup(edges, own) | near | partner)
        return xp.where(near > 0, free | 1 << LOAD, free), towards

    def _place_foods(self, noise: Array) -> Array:
        """Each food in turn takes an interior cell that is neither on nor beside another."""
        xp, inner = namespace(noise), self.side - 2
        interior = 1 + _cell(indices(inner**2, noise), inner)
        foods = [1 + _cell(draw_below(inner**2, noise[:, 0]), inner)]
        allowed = True
        for food in range(1, self.num_foods):
            allowed = (distance(interior, foods[-1][:, None]) > 1) & allowed
            foods.append(1 + _cell(draw_allowed(allowed, noise[:, food]), inner))
        return xp.stack(foods, axis=1)

    def _place_agents(self, food_pos: Array, noise: Array) -> Array:
        """Two cells in rows whose number is no food's row *or column*, as in the benchmark."""
        xp = namespace(noise)
        open_rows = ~xp.any(one_hot(food_pos, self.side), axis=(1, 2))
        spot = _two_distinct(count(open_rows) * self.side, noise)
        row = count(running_sum(open_rows)[:, None] <= (spot // self.side)[..., None])
        return xp.stack([row, spot % self.side], axis=-1)

    def _food_levels(self, agent_level: Array, noise: Array) -> Array:
        """Every food needs both agents; with mixed levels, each agent can lift one alone."""
        xp = namespace(noise)
        team = agent_level[:, :1] + agent_level[:, 1:]
        levels = xp.broadcast_to(team, (team.shape[0], self.num_foods))
        if self.mixed_levels:
            light = one_hot(_two_distinct(self.num_foods, noise), self.num_foods)
            for seat in range(2):
                levels = xp.where(light[:, seat], agent_level[:, seat, None], levels)
        return levels


def _cell(index: Array, width: int) -> Array:
    return namespace(index).stack([index // width, index % width], axis=-1)


def _two_distinct(limit: Array | int, noise: Array) -> Array:
    """[E, 2] different uniform integers below `limit`."""
    xp = namespace(noise)
    first, second = draw_below(limit, noise[:, 0]), draw_below(limit - 1, noise[:, 1])
    return xp.stack([first, xp.where(second >= first, second + 1, second)], axis=1)
