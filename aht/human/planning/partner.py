"""A clone as a partner whose every move is known: it takes its most probable action."""

from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from aht.core.backend import Params
from aht.human.planning.world import REMEMBERED, Moment
from aht.teammates.clones.overcooked import PATIENCE, TARGETS, CookClone, History, features
from aht.teammates.motion import FACINGS, motion
from aht_envs.overcooked import OvercookedState
from aht_envs.overcooked.layouts import FULL_POT

Streak: TypeAlias = tuple[int, ...] | None
"""The partner's latest actions that neither moved nor turned it. None before the first step, which
the unstuck rule does not count. Each branch of a search has its own."""

_AS_SEEN = bytes(FULL_POT if tile in TARGETS["cooking pot"] else tile for tile in range(256))


def lengthened(streak: Streak, action: int, moved: bool) -> tuple[int, ...]:
    """The streak after one more step."""
    return () if moved or streak is None else (*streak, action)[-PATIENCE:]


class Partner:
    """What a feed-forward clone in one seat does at any moment."""

    def __init__(self, clone: CookClone, params: Params, seat: int) -> None:
        self.unstuck, self.params, self.seat = clone.unstuck, params, seat
        self._clone = replace(clone, greedy=False, unstuck=False)
        self._rankings = lru_cache(REMEMBERED // 8)(self._rank)

    def action(self, moment: Moment, streak: Streak) -> int:
        poses, held, tiles, _ = moment
        # The clone cannot tell how long a soup has cooked, so one answer serves for all times.
        rankings = self._rankings(poses[self.seat], held, tiles.translate(_AS_SEEN))
        ranking = rankings[poses[1 - self.seat]]
        if self.unstuck and streak and len(streak) == PATIENCE:
            return next(action for action in ranking if action not in streak)
        return ranking[0]

    def _rank(self, own: int, held: tuple[int, int], tiles: bytes) -> dict[int, bytes]:
        """Its actions, likeliest first, for each pose of the planner. One costs as much as all."""
        others = motion(self._clone.kitchen).poses
        poses = np.stack([others] * 2, axis=1)
        poses[:, self.seat] = own
        hands, grid = (np.tile(list(row), (len(poses), 1)) for row in (held, tiles))
        state = OvercookedState(poses // FACINGS, poses % FACINGS, hands, grid, np.zeros(len(grid)))
        seen = features(self._clone.kitchen, state)[:, self.seat]
        odds = self._clone.odds(self.params, seen, History.fresh(len(seen)))
        rankings = np.argsort(-odds, axis=1, kind="stable").tolist()
        return dict(zip(others.tolist(), map(bytes, rankings), strict=True))
