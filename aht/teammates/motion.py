"""How a chef who is alone in a kitchen gets about: the motion plans of Carroll et al. (2019).

A pose is the number 4 · cell + facing. A plan walks to a pose that faces its target, then
interacts.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from aht_envs.arrays import Array
from aht_envs.overcooked.layouts import DIRECTIONS, Kitchen, read_layout

FACINGS = len(DIRECTIONS)
UNREACHABLE = 10_000
"""In place of a number of steps. Every real one is far below it."""


def pose(cell: Array, facing: Array) -> Array:
    """The pose's number, for integers or for arrays of any library."""
    return FACINGS * cell + facing


@dataclass(frozen=True)
class Motion:
    """Tables over a kitchen's C cells and P = 4 · C poses. From off the floor, no plan starts."""

    kitchen: Kitchen

    @cached_property
    def poses(self) -> np.ndarray:
        """The poses that a chef can have, in order."""
        return pose(np.array(sorted(self.kitchen.floor))[:, None], np.arange(FACINGS)).ravel()

    @cached_property
    def ahead(self) -> np.ndarray:
        """[P]: the cell that each pose faces; −1 off the floor."""
        ahead = np.full(FACINGS * len(self.kitchen.tiles), -1, np.int32)
        cell, facing = np.divmod(self.poses, FACINGS)
        ahead[self.poses] = cell + np.array(self.kitchen.strides)[facing]
        return ahead

    @cached_property
    def after(self) -> np.ndarray:
        """[P, 4]: the pose after each move. A move against anything but floor only turns."""
        moves, cell = np.arange(FACINGS), np.arange(len(self.ahead))[:, None] // FACINGS
        entered = self.ahead[pose(cell, moves)]
        return pose(np.where(np.isin(entered, list(self.kitchen.floor)), entered, cell), moves)

    @cached_property
    def steps(self) -> np.ndarray:
        """[P, P]: the fewest moves from one pose to another, or `UNREACHABLE`."""
        steps = np.full((len(self.ahead),) * 2, UNREACHABLE, np.int16)
        steps[self.poses, self.poses] = 0
        while ((shorter := np.minimum(steps, 1 + steps[self.after].min(axis=1))) < steps).any():
            steps = shorter
        return steps

    def goals(self, cell: int) -> list[int]:
        """The poses that face a cell."""
        return np.flatnonzero(self.ahead == cell).tolist()

    def costs(self) -> np.ndarray:
        """[P, C] int32: the length of the shortest plan from each pose to use each cell.

        That is its moves plus one interact. Floor and cells out of reach are `UNREACHABLE`.
        """
        costs = np.full((len(self.ahead), len(self.kitchen.tiles)), UNREACHABLE, np.int32)
        for cell in self.kitchen.cells("PODSX"):
            moves = self.steps[:, self.goals(cell)].min(axis=1, initial=UNREACHABLE)
            costs[:, cell] = np.minimum(moves + 1, UNREACHABLE)
        return costs

    def path(self, start: int, goal: int) -> list[int]:
        """The moves of a shortest path between two poses. Ties go to the first move."""
        if self.steps[start, goal] == UNREACHABLE:
            raise ValueError(f"No path leads from pose {start} to pose {goal}.")
        moves = []
        while start != goal:
            moves.append(int(self.steps[self.after[start], goal].argmin()))
            start = self.after[start, moves[-1]]
        return moves


@lru_cache(maxsize=64)
def motion(layout: str) -> Motion:
    """The tables of a layout, which are made once, when first read."""
    return Motion(read_layout(layout))
