"""Pursuit: a guard against one or two intruders, who have two gaps to come through."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from aht_envs.arrays import Array, constant, draw_below, lookup, namespace
from aht_envs.game import Objective, Outcome, Spec
from aht_envs.grids.base import GridGame, floats, horizon, zeros
from aht_envs.grids.board import Board, walled
from aht_envs.grids.drawing import Scene, Tile
from aht_envs.settings import setting

LEFT, RIGHT, UP, DOWN, STAY = range(5)
_SIDE, _FENCE = 9, 4
_WALLS = walled(_SIDE, _SIDE)
_WALLS[_FENCE] = ~np.isin(range(_SIDE), (2, 6))
_ROWS = np.arange(_SIDE**2) // _SIDE
BOARD = Board(_WALLS)
_GOAL = (_ROWS > _FENCE) & ~BOARD.walls
_STARTS = [BOARD.cell(5, 4), BOARD.cell(1, 2), BOARD.cell(1, 6)]
_SLIP_LOTS = 12
"""Divides evenly among one, two, three or four open moves."""


class PursuitState(NamedTuple):
    """E boards. Seat 0 is the guard."""

    position: Array  # [E, N]
    collided: Array  # [E] bool: at any step so far
    time: Array  # [E]


class Events(NamedTuple):
    """The propositions, each [E] bool."""

    goal_reached: Array
    collision: Array
    collision_ever: Array
    guard_intruder_collision: Array
    intruder_intruder_collision: Array
    intruder_in_gap: Array


@dataclass(frozen=True)
class Pursuit(GridGame[PursuitState]):
    """The moves and the ending. What the two sides want is left to the variants."""

    thresholds: tuple[float, ...]
    max_steps: int = horizon(100)
    slip: float = setting(0.1, "Chance that an action becomes a random open move.", high=1)

    board = BOARD
    formulas: ClassVar[tuple[str, str]]
    """The guard's, and each intruder's."""

    @cached_property
    def spec(self) -> Spec:
        seats = len(self.thresholds)
        low = [BOARD.walls, _GOAL, *[np.zeros(BOARD.size)] * seats]
        high = [BOARD.walls, _GOAL, *[~BOARD.walls] * seats]
        return Spec(
            num_seats=seats,
            num_actions=5,
            observation_low=np.concatenate(low, dtype=np.float32),
            observation_high=np.concatenate(high, dtype=np.float32),
            max_steps=self.max_steps,
            step_noise=2 * seats,
            short_episode=min(4, self.max_steps),
        )

    @property
    def propositions(self) -> tuple[str, ...]:
        return Events._fields

    @property
    def objectives(self) -> tuple[Objective, ...]:
        return tuple(
            Objective(self.formulas[seat > 0], threshold)
            for seat, threshold in enumerate(self.thresholds)
        )

    @property
    def exclusive(self) -> tuple[tuple[int, int], ...]:
        return tuple((0, seat) for seat in range(1, len(self.thresholds)))

    def reset(self, noise: Array) -> PursuitState:
        xp, seats = namespace(noise), self.spec.num_seats
        position = zeros(noise, seats) + constant(_STARTS[:seats], noise)
        return PursuitState(position, zeros(noise, dtype=xp.bool), zeros(noise))

    def step(
        self, state: PursuitState, actions: Array, noise: Array
    ) -> tuple[PursuitState, Outcome]:
        xp, seats = namespace(actions), self.spec.num_seats
        slips = STAY + 1 + draw_below(_SLIP_LOTS, noise[:, seats:])
        moves = xp.where(noise[:, :seats] < self.slip, slips, actions)
        position = lookup(self._destinations, moves * BOARD.size + state.position)
        events, time = _events(position, state.collided), state.time + 1

        before = _events(state.position, state.collided)  # The end comes one step after its cause.
        over = before.goal_reached | before.collision | (time >= self.max_steps)
        guard, intruder = self._handcrafted(events, over)
        reward = xp.stack([guard] + [intruder] * (seats - 1), axis=1)
        after = PursuitState(position, events.collision_ever, time)
        return after, self._outcome(reward, xp.zeros_like(reward), over)

    def labels(self, state: PursuitState) -> Array:
        return namespace(state.time).stack(_events(state.position, state.collided), axis=1)

    def observe_varying(self, state: PursuitState) -> Array:
        xp, (envs, seats) = namespace(state.time), state.position.shape
        planes = floats(state.position[..., None] == constant(BOARD.floor, state.time))
        size = seats * len(BOARD.floor)
        return xp.broadcast_to(xp.reshape(planes, (envs, 1, size)), (envs, seats, size))

    def scene(self, state: PursuitState) -> Scene:
        roles = ["guard"] + ["intruder"] * (len(state.position) - 1)
        return Scene.of(BOARD, state, {Tile.GOAL: _GOAL}, roles)

    @abstractmethod
    def _handcrafted(self, events: Events, over: Array) -> tuple[Array, Array]:
        """The guard's reward and each intruder's, [E] float32."""

    @cached_property
    def _destinations(self) -> np.ndarray:
        """By move, then by cell. The moves after STAY are slips, each as likely as the next."""
        table = np.zeros((STAY + 1 + _SLIP_LOTS, BOARD.size), np.int32)
        for cell in BOARD.floor:
            stay, up, down, left, right = BOARD.moves[4 * cell]
            opened = [to for to in (left, right, up, down) if to != cell]
            table[:, cell] = [left, right, up, down, stay, *np.resize(opened, _SLIP_LOTS)]
        return table.ravel()


@dataclass(frozen=True)
class Classic(Pursuit):
    """The intruders want to reach the goal untouched, and the guard wants them kept out."""

    formulas = ("G !goal_reached", "F goal_reached & G !collision_ever")

    def _handcrafted(self, events: Events, over: Array) -> tuple[Array, Array]:
        goal = events.goal_reached
        return floats(over & ~goal) - floats(goal), floats(goal) - floats(events.collision)


@dataclass(frozen=True)
class Capture(Pursuit):
    """The guard wants to catch an intruder, and the intruders want no collision at all."""

    formulas = ("F guard_intruder_collision", "G !guard_intruder_collision & G !collision_ever")

    def _handcrafted(self, events: Events, over: Array) -> tuple[Array, Array]:
        caught, hit = events.guard_intruder_collision, events.collision_ever
        return floats(caught) - 0.5 * floats(over & ~caught), floats(over & ~hit) - floats(hit)


def _events(position: Array, collided: Array) -> Events:
    guard, first, last = position[:, 0], position[:, 1], position[:, -1]
    caught = (guard == first) | (guard == last)
    bumped = (first == last) & ~caught & (position.shape[1] > 2)
    first, last = first // _SIDE, last // _SIDE
    return Events(
        goal_reached=(first > _FENCE) | (last > _FENCE),
        collision=caught | bumped,
        collision_ever=collided | caught | bumped,
        guard_intruder_collision=caught,
        intruder_intruder_collision=bumped,
        intruder_in_gap=(first == _FENCE) | (last == _FENCE),
    )
