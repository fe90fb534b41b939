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
    namespace,
    one_hot,
    select,
)
from aht_envs.errors import UserError
from aht_envs.game import Game, Outcome, Spec
from aht_envs.lbf import drawing
from aht_envs.settings import setting
from aht_envs.symmetry import Symmetry

NO_OP, UP, DOWN, LEFT, RIGHT, LOAD = range(6)
MAX_AGENT_LEVEL = 2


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
    xp = namespace(action)
    forward = action[..., None] == constant([DOWN, RIGHT], action)
    backward = action[..., None] == constant([UP, LEFT], action)
    return xp.astype(forward, xp.int32) - xp.astype(backward, xp.int32)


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
        wanted = state.agent_pos + displacement(actions)
        moved = select(self._is_free(state, wanted[:, :, None])[..., 0], wanted, state.agent_pos)
        agent_pos = select(distance(moved[:, 0], moved[:, 1]) == 0, state.agent_pos, moved)

        loading = _beside_food(state) & (actions == LOAD)[..., None]
        effort = xp.where(loading, state.agent_level[..., None], 0)
        eaten_now = effort[:, 0] + effort[:, 1] >= state.food_level
        level = xp.astype(state.food_level, xp.float32)
        share = xp.sum(xp.where(eaten_now, level, 0.0), axis=1) / (2 * xp.sum(level, axis=1))
        reward = xp.stack([share, share], axis=1)

        eaten, time = state.eaten | eaten_now, state.time + 1
        terminated = xp.all(eaten, axis=1)
        outcome = Outcome(reward, reward, terminated, ~terminated & (time >= self.max_steps))
        return state._replace(agent_pos=agent_pos, eaten=eaten, time=time), outcome

    def observe(self, state: ForagingState) -> Array:
        xp, envs = namespace(state.time), state.time.shape[0]
        foods = xp.concat([state.food_pos, state.food_level[..., None]], axis=-1)
        foods = select(state.eaten, constant([-1, -1, 0], foods), foods)
        agents = xp.concat([state.agent_pos, state.agent_level[..., None]], axis=-1)
        views = [xp.concat([foods, pair], axis=1) for pair in (agents, xp.flip(agents, axis=1))]
        return xp.reshape(xp.stack(views, axis=1), (envs, 2, -1))

    def legal(self, state: ForagingState) -> Array:
        xp, action = namespace(state.time), indices(6, state.time)
        can_go = self._is_free(state, state.agent_pos[:, :, None] + displacement(action))
        return xp.where(action == LOAD, xp.any(_beside_food(state), axis=-1)[..., None], can_go)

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

    def _is_free(self, state: ForagingState, cells: Array) -> Array:
        """Whether each agent could stand on each of its cells [E, 2, K, 2]."""
        xp = namespace(cells)
        row, column = cells[..., 0], cells[..., 1]
        on_grid = (row >= 0) & (row < self.side) & (column >= 0) & (column < self.side)
        on_partner = distance(cells, xp.flip(state.agent_pos, axis=1)[:, :, None]) == 0
        on_food = distance(cells[..., None, :], state.food_pos[:, None, None]) == 0
        return on_grid & ~on_partner & ~xp.any(on_food & ~state.eaten[:, None, None], axis=-1)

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
        rows_so_far = xp.cumulative_sum(xp.astype(open_rows, xp.int32), axis=1, dtype=xp.int32)
        row = count(rows_so_far[:, None] <= (spot // self.side)[..., None])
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


def _beside_food(state: ForagingState) -> Array:
    """[E, 2, F]: whether each agent shares an edge with each uneaten food."""
    beside = distance(state.agent_pos[:, :, None], state.food_pos[:, None]) == 1
    return beside & ~state.eaten[:, None]


def _cell(index: Array, width: int) -> Array:
    return namespace(index).stack([index // width, index % width], axis=-1)


def _two_distinct(limit: Array | int, noise: Array) -> Array:
    """[E, 2] different uniform integers below `limit`."""
    xp = namespace(noise)
    first, second = draw_below(limit, noise[:, 0]), draw_below(limit - 1, noise[:, 1])
    return xp.stack([first, xp.where(second >= first, second + 1, second)], axis=1)
