"""A map's fixed walls, and tables of what lies around each of its cells.

Cells are numbered row by row. An agent's pose is 4 · cell + facing, clockwise from north.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_

import numpy as np

from aht_envs.arrays import Array, constant, indices, lookup, namespace

NOWHERE = -1
"""The cell of an absent agent, and of whatever a wall cuts off."""
HEADINGS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
Offsets = Sequence[tuple[int, int]]
"""Cells as an agent would name them: (steps ahead, steps to the right)."""

_MOVES = ((0, 0), (1, 0), (-1, 0), (0, -1), (0, 1))
_WINDOW = [(ahead, right) for ahead in range(9, -2, -1) for right in range(-5, 6)]
WINDOW_SIZE = len(_WINDOW)


class Board:
    """A rectangle, or a torus where its edge has no wall."""

    def __init__(self, walls: np.ndarray, *, torus: bool = False) -> None:
        self.shape, self.size = walls.shape, walls.size
        self.walls, self.torus = walls.ravel(), torus
        self.floor = cells_of(~walls)

    def cell(self, row: Array, column: Array) -> Array:
        return row * self.shape[1] + column

    def around(self, offsets: Offsets) -> np.ndarray:
        """The cells at these offsets, by pose. Beyond a rectangle lies more of its border."""
        ahead, right = np.array(offsets).T
        down, across = HEADINGS.T[..., None]
        rows, columns = np.indices(self.shape).reshape(2, -1, 1, 1)
        spots = (rows + ahead * down + right * across, columns + ahead * across - right * down)
        cells = np.ravel_multi_index(spots, self.shape, mode="wrap" if self.torus else "clip")
        absent = np.full((1, 4, len(offsets)), NOWHERE)  # Last, where negative poses find it.
        return np.concatenate([cells, absent]).reshape(-1, len(offsets)).astype(np.int32)

    @cached_property
    def moves(self) -> np.ndarray:
        """By pose, where staying and stepping forward, back, left and right lead."""
        cells = self.around(_MOVES)
        return np.where(self.walls[cells], cells[:, :1], cells)

    @cached_property
    def windows(self) -> np.ndarray:
        """By pose, the 11 × 11 cells in view: 9 rows ahead, 1 behind, and 5 to each side."""
        return self.around(_WINDOW)


class Beam:
    """Rays that leave an agent together. Each ends before a wall, or on the first obstacle."""

    def __init__(self, board: Board, rays: Sequence[Offsets]) -> None:
        self._board, self._offsets = board, [offset for ray in rays for offset in ray]
        self.size = len(self._offsets)
        ray = np.repeat(range(len(rays)), [len(ray) for ray in rays])
        self._shades = np.triu(ray[:, None] == ray, 1)  # Whether one cell lies before another.

    @classmethod
    def straight(cls, board: Board, length: int) -> "Beam":
        return cls(board, [_ray(length, 0)])

    @classmethod
    def zap(cls, board: Board, length: int) -> "Beam":
        """A centre ray, a shorter one on each side, and the two cells beside the shooter."""
        flanks = [_ray(length - 1, -1), _ray(length - 1, 1)]
        return cls(board, [_ray(length, 0), *flanks, [(0, -1)], [(0, 1)]])

    def path(self, position: Array, facing: Array, firing: Array) -> Array:
        """The cells [..., size] that it would cover if only walls stopped it."""
        return lookup(self._paths, namespace(facing).where(firing, 4 * position + facing, NOWHERE))

    def stopped(self, path: Array, obstacles: Array) -> Array:
        """`path` without the cells that lie behind those flagged as obstacles."""
        xp = namespace(path)
        shades = constant(self._shades, path, xp.bool)
        return xp.where(xp.any(obstacles[..., None] & shades, axis=-2), NOWHERE, path)

    @cached_property
    def _paths(self) -> np.ndarray:
        cells = self._board.around(self._offsets)
        walls = self._board.walls[cells]
        return np.where(walls | (walls @ self._shades), NOWHERE, cells)


def _ray(length: int, right: int) -> Offsets:
    return [(ahead + 1, right) for ahead in range(length)]


def walled(height: int, width: int) -> np.ndarray:
    """The walls of an empty room."""
    return np.pad(np.zeros((height - 2, width - 2), bool), 1, constant_values=True)


def cells_of(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask).astype(np.int32)


def numbered(cells: np.ndarray, size: int) -> np.ndarray:
    """By cell, its place in `cells`. All other cells have −1, and so has NOWHERE."""
    places = np.full(size + 1, -1, np.int32)
    places[cells] = np.arange(len(cells))
    return places


def among(cells: Array, few: Array) -> Array:
    """Whether each of `cells` is one of `few` [..., K]. Unlike a reduction, this fuses."""
    return reduce(or_, (cells == few[..., k, None] for k in range(few.shape[-1])))


def marked(places: Array, size: int) -> Array:
    """Flags [..., size], set at each of a few places [..., K]."""
    return among(indices(size, places), places)
