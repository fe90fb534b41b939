"""Replay buffers that keep their latest rows, and are written in place on every backend."""

from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import backend_of
from aht.core.trees import first_leaf, tree_map
from aht_envs.arrays import Array, constant, draw_below, indices, namespace, one_hot


class Replay(NamedTuple):
    """One ring of rows for each of several owners."""

    rows: Any
    """Arrays [owner, capacity, ...]."""
    cursor: Array  # [owner]: where the next row goes
    size: Array  # [owner]: how many rows are filled

    @classmethod
    def empty(cls, row: Any, owners: int, capacity: int) -> "Replay":
        """NumPy zeros, with room for rows like this one."""
        rows = tree_map(lambda leaf: np.zeros((owners, capacity, *leaf.shape), leaf.dtype), row)
        return cls(rows, np.zeros(owners, np.int32), np.zeros(owners, np.int32))

    def add(self, owner: int, rows: Any) -> "Replay":
        """Write rows [K, ...], at most a ringful, over an owner's oldest. Consumes `self`."""
        xp, backend = namespace(self.size), backend_of(self.size)
        count, (owners, capacity) = len(first_leaf(rows)), first_leaf(self.rows).shape[:2]
        slots = (self.cursor[owner] + indices(count, self.size)) % capacity
        added = count * xp.astype(one_hot(constant(owner, slots), owners), xp.int32)
        return Replay(
            tree_map(lambda ring, new: backend.put(ring, (owner, slots), new), self.rows, rows),
            (self.cursor + added) % capacity,
            xp.clip(self.size + added, max=capacity),
        )

    def draw(self, owner: Array, noise: Array) -> Array:
        """A uniformly drawn slot among an owner's filled ones, for each uniform number."""
        return draw_below(self.size[owner], noise)
