"""What the four Melting Pot games share: their propositions' form, and what agents see."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from aht_envs.arrays import Array, constant, indices, lookup, namespace, one_hot, select
from aht_envs.game import Objective, Spec, State
from aht_envs.grids.base import GridGame, floats
from aht_envs.grids.board import NOWHERE, WINDOW_SIZE, marked
from aht_envs.settings import setting

BEAM, DAMAGED, RESOURCE, WALL, AGENT = 8, 16, 24, 32, 40
"""Codes of the plane of bodies, in 64ths. An agent's is AGENT + 4 · seat + facing."""


def viewpoint(default: str) -> str:
    help = "What an agent sees: 11 × 11 cells that turn with it, or the whole map."
    return setting(default, help, choices=("local", "global"))


def read(grid: Array, places: Array) -> Array:
    """Each env's entries of a grid [E, C] at its places [E, ...]. A place of −1 reads the last."""
    rows = indices(grid.shape[0], grid)
    return grid[rows[(..., *(None,) * (places.ndim - 1))], places]


class Arena(GridGame[State]):
    """Agents have a `position` and a `facing`, and a state keeps the `events` [E, P] of its step.

    An observation is the game's planes of items, a plane of bodies and some gauges. A global view
    adds a plane that marks the viewer, and its facing.
    """

    view: str
    thresholds: ClassVar[tuple[float, ...]]
    formula: ClassVar[str]
    """Seat i's objective. In a game of two, j is the other seat."""
    events: ClassVar[tuple[str, ...]]
    """Each gives one proposition per seat."""
    item_cells: ClassVar[np.ndarray]
    """Where items can be."""

    @abstractmethod
    def _items(self, state: State) -> Array:
        """A code for each cell, [E, C]."""

    @abstractmethod
    def _item_planes(self, items: Array) -> Sequence[Array]:
        """Planes [E, N, K] in [0, 1], from the codes of the cells that each seat has in view."""

    @abstractmethod
    def _gauges(self, state: State) -> Sequence[Array]:
        """Numbers [E, N] in [0, 1]."""

    def _obstacles(self, state: Any) -> Array:
        """The codes [E, C] of the bodies that are not agents. By default, walls and `beams`."""
        xp, envs = namespace(state.beams), state.beams.shape[0]
        lit = marked(xp.reshape(state.beams, (envs, -1)), self.board.size)
        return xp.where(lit, BEAM, constant(WALL * self.board.walls, lit))

    @cached_property
    def propositions(self) -> tuple[str, ...]:
        seats = range(len(self.thresholds))
        return tuple(f"{event}_{seat}" for event in self.events for seat in seats)

    @property
    def objectives(self) -> tuple[Objective, ...]:
        return tuple(
            Objective(self.formula.format(i=seat, j=1 - seat), threshold)
            for seat, threshold in enumerate(self.thresholds)
        )

    def labels(self, state: Any) -> Array:
        return state.events

    def observe_varying(self, state: Any) -> Array:
        xp, gauges = namespace(state.position), self._gauges(state)
        planes = self._local_planes(state) if self.view == "local" else self._global_planes(state)
        parts = [floats(part) for part in (*planes, *(gauge[..., None] for gauge in gauges))]
        seen = xp.concat(parts, axis=-1)
        return select(state.position == NOWHERE, xp.zeros_like(seen), seen)

    def _local_planes(self, state: Any) -> list[Array]:
        xp, facing = namespace(state.position), state.facing
        cells = lookup(self.board.windows, 4 * state.position + facing)
        both = read(self._items(state) * 64 + self._bodies(state), cells)  # One gather for two.
        bodies = both & 63
        turned = (bodies & ~3) | ((bodies - facing[..., None]) & 3)
        bodies = xp.where(bodies >= AGENT, turned, bodies)
        return [*self._item_planes(both >> 6), floats(bodies) / 64]

    def _global_planes(self, state: Any) -> list[Array]:
        xp, position = namespace(state.position), state.position
        floor = constant(self.board.floor, position)

        def for_all(grid: Array, cells: Array) -> Array:
            return xp.broadcast_to(grid[:, cells][:, None], (*position.shape, cells.shape[0]))

        items = for_all(self._items(state), constant(self.item_cells, position))
        bodies = for_all(floats(self._bodies(state)) / 64, floor)
        viewer = position[..., None] == floor
        return [*self._item_planes(items), bodies, viewer, one_hot(state.facing, 4)]

    def _bodies(self, state: Any) -> Array:
        xp, bodies = namespace(state.position), self._obstacles(state)
        for seat in range(len(self.thresholds)):
            code = AGENT + 4 * seat + state.facing[:, seat, None]
            bodies = xp.where(one_hot(state.position[:, seat], self.board.size), code, bodies)
        return bodies

    def _spec(self, *, actions: int, item_planes: int, gauges: int, noise: tuple[int, int]) -> Spec:
        """`noise` is that of a reset and of a step."""
        if self.view == "local":
            planes = [np.ones(WINDOW_SIZE)] * (item_planes + 1)
        else:  # Fixed walls tell nothing, so they stay blank.
            items = np.isin(range(self.board.size), self.item_cells)
            planes = [*[items] * item_planes, ~self.board.walls, ~self.board.walls, np.ones(4)]
        high = np.concatenate([*planes, np.ones(gauges)], dtype=np.float32)
        seats, steps = len(self.thresholds), self.max_steps
        return Spec(seats, actions, np.zeros_like(high), high, steps, *noise, short_episode=steps)
