"""Raise a suite's bounds. A maximum of noisy means is too high, so a winner is always replayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from aht.core.identity import identity
from aht.core.population import Population
from aht.evaluation.heldout import Evaluation
from aht.evaluation.pairings import cross_returns, play_matched_pairs
from aht.evaluation.suite import Entry, Suite

SELF_PLAY = "self-play"
_DIGITS = 6
"""Sums of float32 rewards may pass a game's maximum in the seventh."""


@dataclass
class Referee:
    """Plays contests for the bounds, each on episodes that no other contest and no score uses."""

    backend: str
    first_seed: int
    screening: int = 32
    """Episodes in each seat that pick a teammate's challenger."""
    replay: int = 256
    """Episodes in each seat that decide."""

    def __post_init__(self) -> None:
        self._seeds = count(self.first_seed)

    def with_self_play(self, suite: Suite) -> Suite:
        """Make each teammate its own first champion."""
        by_seat = self._in_pairs(suite, suite.teammates, self.replay)
        entries = (
            _answered(entry, SELF_PLAY, returns)._replace(self_play=_mean(returns))
            for entry, returns in zip(suite.entries, by_seat, strict=True)
        )
        return replace(suite, entries=tuple(entries), champions=suite.teammates)

    def contest_in_pairs(self, suite: Suite, fields: Sequence[Population]) -> Suite:
        """Member k of each field is a candidate for teammate k. Its name says where it is from."""
        means = np.array([self._in_pairs(suite, f, self.screening).mean(axis=1) for f in fields])
        best = {k: fields[int(means[:, k].argmax())].take([k]) for k in _promising(suite, means)}
        return self._replayed(suite, best)

    def contest(self, suite: Suite, candidates: Population) -> Suite:
        """Every candidate tries every teammate."""
        seats, seed = self._seats(suite, self.screening), next(self._seeds)
        returns = cross_returns(suite.game, candidates, suite.teammates, seats, self.backend, seed)
        means = returns.mean(axis=2)
        best = {k: candidates.take([int(means[:, k].argmax())]) for k in _promising(suite, means)}
        return self._replayed(suite, best)

    def _replayed(self, suite: Suite, challengers: Mapping[int, Population]) -> Suite:
        challengers = {k: c for k, c in challengers.items() if not _holds_title(suite, k, c)}
        if not challengers:
            return suite
        field, entries = Population.join(list(challengers.values())), list(suite.entries)
        by_seat, winners = self._in_pairs(suite.take(list(challengers)), field, self.replay), {}
        for (k, challenger), returns in zip(challengers.items(), by_seat, strict=True):
            if _mean(returns) > _to_beat(entries[k]):
                entries[k] = _answered(entries[k], challenger.names[0], returns)
                winners[k] = Population.of(*challenger.policy(0), entries[k].name)
        champions = suite.champions and Population.join(
            [winners.get(k) or suite.champions.take([k]) for k in range(len(entries))]
        )
        return replace(suite, entries=tuple(entries), champions=champions)

    def _in_pairs(self, suite: Suite, field: Population, episodes: int) -> np.ndarray:
        """Mean returns [teammate, seat] of member k with teammate k."""
        seats = self._seats(suite, episodes)
        returns = play_matched_pairs(
            *(suite.game, field, suite.teammates, seats, self.backend),
            seed=next(self._seeds),
            watch=lambda _: (),
            digest=lambda played: played.returns,
        )
        by_seat = returns.reshape(len(field), episodes, -1).mean(axis=1, dtype=float)
        return np.broadcast_to(by_seat, (len(field), suite.game.spec.num_seats))

    @staticmethod
    def _seats(suite: Suite, episodes: int) -> np.ndarray:
        return np.tile(np.unique(Evaluation().seats(suite.game, suite.seat)), episodes)


def champions_as_responders(suite: Suite) -> Suite:
    """To be called before any policy competes that has met several teammates."""
    entries = tuple(entry._replace(responder=entry.champion) for entry in suite.entries)
    return replace(suite, entries=entries, responders=suite.champions)


def _promising(suite: Suite, means: np.ndarray) -> list[int]:
    """The teammates with whom some candidate seems to beat the best so far."""
    return [k for k, entry in enumerate(suite.entries) if means[:, k].max() > _to_beat(entry)]


def _holds_title(suite: Suite, member: int, challenger: Population) -> bool:
    """Replaying the present champion would only take the larger of two noisy means."""
    if suite.champions is None:
        return False
    holder, rival = suite.champions.policy(member), challenger.policy(0)
    return holder.agent == rival.agent and identity(holder) == identity(rival)


def _to_beat(entry: Entry) -> float:
    return entry.bound if entry.reached is None else entry.reached


def _answered(entry: Entry, champion: str, by_seat: np.ndarray) -> Entry:
    """The entry with a better champion, which raises the bound unless that is higher still."""
    entry = entry._replace(reached=(reached := _mean(by_seat)), champion=champion)
    if reached <= entry.bound:
        return entry
    seat_bounds = tuple(
        np.maximum(by_seat.round(_DIGITS), entry.seat_bounds or entry.bound).tolist()
    )
    return entry._replace(bound=reached, source=champion, seat_bounds=seat_bounds)


def _mean(by_seat: np.ndarray) -> float:
    return round(float(by_seat.mean()), _DIGITS)
