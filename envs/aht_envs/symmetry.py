"""Labels that a game's rules treat alike, such as Hanabi's colours, and relabellings of them."""

from typing import NamedTuple

import numpy as np

from aht_envs.arrays import Array, constant, namespace, reorder


class Symmetry(NamedTuple):
    """L labels. Any permutation within a kind turns the game into itself.

    A relabelling is an `order` [E, L]: label l shows what belongs to label `order[l]`.
    """

    kinds: np.ndarray
    """[L]: equal for labels that are interchangeable."""
    entries: np.ndarray
    """[L, K]: the entries of an observation that belong to each label, in matching columns."""
    actions: np.ndarray
    """[L, J]: likewise, its actions."""

    @property
    def is_trivial(self) -> bool:
        return len(np.unique(self.kinds)) == len(self.kinds)

    def draw(self, noise: Array) -> Array:
        """Uniform relabellings, from noise [E, L]."""
        xp = namespace(noise)
        kinds = np.unique(self.kinds, return_inverse=True)[1]
        shuffled = xp.argsort(noise, axis=1, stable=True)
        by_kind = xp.argsort(constant(kinds, noise)[shuffled], axis=1, stable=True)
        places = constant(np.argsort(np.argsort(kinds, stable=True)), noise)
        return xp.astype(reorder(shuffled, by_kind)[:, places], xp.int32)

    def true_entries(self, order: Array, size: int) -> Array:
        """[E, size]: the entry of the true observation that each relabelled one shows."""
        return _permutation(self.entries, order, size)

    def true_actions(self, order: Array, size: int) -> Array:
        """[E, size]: the true action that each relabelled one stands for."""
        return _permutation(self.actions, order, size)


def _permutation(owned: np.ndarray, order: Array, size: int) -> Array:
    xp, envs = namespace(order), order.shape[0]
    moved = xp.reshape(constant(owned, order)[order], (envs, owned.size))
    unmoved = xp.broadcast_to(constant(np.arange(size), order), (envs, size))
    source = np.arange(size)
    source[owned.ravel()] = size + np.arange(owned.size)
    return xp.concat([unmoved, moved], axis=1)[:, constant(source, order)]
