"""What the four Melting Pot games share: their propositions' form, and what agents see."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from aht_envs.arrays import Array, constant, indices, lookup, namespace, one_hot, select
from aht_envs.game import Objective, Spec, State
from aht_envs.grids.base import GridGame, floats
from aht_envs.grids.board import NOWHERE, WINDOW_SIZE, among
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

    A game with beams keeps the cells that each agent has just lit in `beams` [E, N, K].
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
        """The codes [E, C] or [C] of what is solid and no agent. By default, the board's walls."""
        return constant(WALL * self.board.walls, state.position)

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
        cells = lookup(self.board.windows, 4 * state.position + state.facing)
        both = read(self._items(state) * 64 + self._obstacles(state), cells)  # One gather for two.
        facings = (state.facing[:, None] - state.facing[..., None]) & 3
        return [*self._item_planes(both >> 6), _bodies(state, cells, both & 63, facings)]

    def _global_planes(self, state: Any) -> list[Array]:
        xp, position = namespace(state.position), state.position
        floor = constant(self.board.floor, position)
        items = self._items(state)[:, None, constant(self.item_cells, position)]
        obstacles = self._obstacles(state)[..., None, floor]
        planes = [
            *self._item_planes(items),
            _bodies(state, floor, obstacles, state.facing[:, None]),
        ]
        planes = [xp.broadcast_to(plane, (*position.shape, plane.shape[-1])) for plane in planes]
        return [*planes, position[..., None] == floor, one_hot(state.facing, 4)]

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


def _bodies(state: Any, cells: Array, obstacles: Array, facings: Array) -> Array:
    """The plane of bodies at the `cells` in view, given everyone's facing as seen, [E, ·, N].

    Beams and agents are painted on the view: on the map, XLA would redo them for each cell read.
    """
    xp, codes = namespace(cells), obstacles
    if hasattr(state, "beams"):
        beams = xp.reshape(state.beams, (state.beams.shape[0], 1, -1))
        codes = xp.where(among(cells, beams) & (codes == 0), BEAM, codes)
    for seat in range(state.position.shape[1]):
        here = cells == state.position[:, seat, None, None]
        codes = xp.where(here, AGENT + 4 * seat + facings[..., seat, None], codes)
    return floats(codes) / 64
