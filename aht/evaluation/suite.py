"""A held-out suite: teammates kept for scoring, and the best known return beside each."""

import json
import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aht.core.identity import identities
from aht.core.population import Population
from aht.evaluation.scoresheet import Edition, Scoresheet
from aht.teammates.catalogue import dynamics
from aht_envs import Game, UserError

RAISED = "the ego "
"""How the label of a champion begins that came from outside the build."""


class Entry(NamedTuple):
    """What is known about one teammate."""

    name: str
    kind: str
    """"scripted", "human_proxy", or the method that trained it."""
    split: str
    bound: float
    source: str
    """The policy or the publication that set the bound."""
    seat_bounds: tuple[float, ...] | None = None
    """The bound for each seat of the ego, if it was measured."""
    self_play: float | None = None
    reached: float | None = None
    """What its champion earned on fresh episodes. Only a published bound is higher."""
    champion: str | None = None
    """Where its champion came from."""
    responder: str | None = None
    """Where its responder came from."""


@dataclass(frozen=True)
class Suite:
    task: str
    game: Game[Any]
    entries: tuple[Entry, ...]
    teammates: Population
    """In the order of `entries`, and under their names."""
    responders: Population | None = None
    """For each teammate, the best policy found that has met no other: these show diversity."""
    champions: Population | None = None
    """For each teammate, the best policy found at all: these set the bounds."""
    name: str = "aht"
    version: int = 1
    """Rises when the teammates change."""
    bounds_version: int = 1
    """Rises when a bound does."""
    seat: int | None = None
    """The only seat of the ego for which the bounds hold, if they do not hold for all."""

    def check_bounds(self) -> None:
        for entry in self.entries:
            is_number = isinstance(entry.bound, int | float) and math.isfinite(entry.bound)
            if not (is_number and entry.bound > 0):
                raise UserError(f"Teammate '{entry.name}' has no positive best-response bound.")
            if entry.seat_bounds and len(entry.seat_bounds) != self.game.spec.num_seats:
                raise UserError(f"Teammate '{entry.name}' lacks a bound for each seat.")

    def only(self, split: str) -> "Suite":
        members = [index for index, entry in enumerate(self.entries) if entry.split == split]
        if not members:
            raise UserError(f"This {self.task} has no held-out {split} teammates.")
        return self.take(members)

    def take(self, members: Sequence[int]) -> "Suite":
        return replace(
            self,
            entries=tuple(self.entries[member] for member in members),
            teammates=self.teammates.take(members),
            responders=self.responders and self.responders.take(members),
            champions=self.champions and self.champions.take(members),
        )

    @property
    def edition(self) -> Edition:
        """Checksums beside the versions tell apart suites that were changed independently."""
        modes = [getattr(bank.agent, "greedy", False) for bank in self.teammates.banks]
        members = _checksum([self.teammates.names, identities(self.teammates), modes])
        bounds = _checksum([(entry.bound, entry.seat_bounds) for entry in self.entries])
        return Edition(
            task=self.task,
            game=f"{self.game.version}-{_checksum(dynamics(self.game))}",
            suite=f"{self.name}-{self.version}-{members}",
            bounds=f"{self.bounds_version}-{bounds}",
            split="+".join(sorted({entry.split for entry in self.entries})),
        )

    def sheet(self, returns: np.ndarray, seats: np.ndarray) -> Scoresheet:
        """The scoresheet of returns [seed, teammate, episode] with these teammates."""
        count = self.game.spec.num_seats
        return Scoresheet(
            returns=returns,
            seats=seats,
            teammates=self.teammates.names,
            kinds=tuple(entry.kind for entry in self.entries),
            bounds=np.array([entry.bound for entry in self.entries], float),
            seat_bounds=np.array(
                [e.seat_bounds or (e.bound,) * count for e in self.entries], float
            ),
            edition=self.edition,
        )


def _checksum(plain: Iterable[Any]) -> str:
    return f"{zlib.crc32(json.dumps(plain, sort_keys=True, default=repr).encode()):08x}"
