"""Meet the teammates and seats in which the ego does worst more often (Zhao et al., 2023)."""

from typing import NamedTuple

import numpy as np

from aht.learning.records import Rollout
from aht_envs.arrays import Array, namespace, one_hot

MEMORY = 0.9
"""What each further episode leaves of a running return."""


class Standings(NamedTuple):
    """The ego's running return with each teammate in each of its seats, [M, N].

    If its seat is pinned, N is 1.
    """

    returns: Array
    seen: Array

    @classmethod
    def fresh(cls, members: int, seats: int, dtype: str) -> "Standings":
        return cls(np.zeros((members, seats), dtype), np.zeros((members, seats), bool))

    def after(self, rollout: Rollout) -> "Standings":
        xp, table, dtype = namespace(self.seen), rollout.after, self.returns.dtype
        ended = (rollout.terminated | rollout.truncated)[..., None]
        members, seats = self.seen.shape
        by_member = xp.astype(one_hot(table.members[..., -1], members) & ended, dtype)
        by_seat = xp.astype(one_hot(table.seat % seats, seats), dtype)
        episodes = xp.tensordot(by_member, by_seat, axes=((0, 1), (0, 1)))
        total = xp.tensordot(by_member, by_seat * table.score[..., None], axes=((0, 1), (0, 1)))
        mean = total / xp.where(episodes > 0, episodes, 1.0)
        rate = xp.where(self.seen, 1 - MEMORY**episodes, 1.0)
        return Standings(self.returns + rate * (mean - self.returns), self.seen | (episodes > 0))

    def odds(self, power: Array) -> Array:
        """rank^power, where rank 1 is the highest return. Ties share their mean rank."""
        xp, dtype = namespace(self.seen), self.returns.dtype
        seen = xp.sum(xp.astype(self.seen, dtype))
        mean = xp.sum(self.returns) / xp.where(seen > 0, seen, 1.0)
        returns = xp.reshape(xp.where(self.seen, self.returns, mean), (-1,))
        # Rounding first keeps ties from hanging on the last bit.
        worst_last = -xp.round(returns * 2**20)
        ordered = xp.sort(worst_last)
        ends = (xp.searchsorted(ordered, worst_last, side=side) for side in ("left", "right"))
        rank = (xp.astype(sum(ends), dtype) + 1) / 2
        return xp.reshape((rank / len(rank)) ** power, self.seen.shape)
