"""Evenly spaced copies of a learner's weights, kept inside the training state."""

from typing import NamedTuple

import numpy as np

from aht.core.algorithm import Context, Tally
from aht_envs.arrays import Array, indices, namespace, select


class Checkpoints(NamedTuple):
    """Copy k of C is taken after update round(k U / (C − 1)): first untrained, last final."""

    weights: Array  # [C, ...]
    returns: Array  # [C]: the training return when each was taken
    latest_return: Array
    """The mean over the last update in which an episode ended."""

    @classmethod
    def fresh(cls, weights: np.ndarray, count: int) -> "Checkpoints":
        zero = np.zeros((), np.float32)
        return cls(np.stack([weights] * count), np.full(count, zero), zero)

    def after_update(self, context: Context, weights: Array, tally: Tally) -> "Checkpoints":
        xp, gaps, total = namespace(weights), self.returns.shape[0] - 1, context.total_updates
        copy = indices(gaps + 1, weights)
        # Whole and fractional parts apart, so that k · U cannot overflow.
        due = copy * (total // gaps) + (2 * copy * (total % gaps) + gaps) // (2 * gaps)
        taken = due == context.done + 1
        mean = tally.returns / xp.astype(tally.episodes, xp.float32)
        latest = xp.where(tally.episodes > 0, mean, self.latest_return)
        return Checkpoints(
            select(taken, weights, self.weights), xp.where(taken, latest, self.returns), latest
        )
