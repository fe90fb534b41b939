"""Several named streams that are collected in every update."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

from aht.core.algorithm import Metrics, Tally
from aht.core.noise import Noise
from aht.learning.collector import Stream
from aht.learning.records import Carry, Rollout
from aht_envs.arrays import Array


class Played(NamedTuple):
    stream: Stream
    rollout: Rollout


@dataclass(frozen=True)
class Lineup:
    streams: Mapping[str, Stream]
    restarts: Mapping[str, str] = field(default_factory=dict)
    """For a stream that starts from visited states, the earlier stream that visits them."""

    def init(self, dtype: Any) -> dict[str, Carry]:
        return {name: stream.init(dtype) for name, stream in self.streams.items()}

    def collect(
        self, carries: Mapping[str, Carry], steps: int, noise: Noise
    ) -> tuple[dict[str, Carry], dict[str, Played]]:
        """Carries of other streams pass through."""
        after, played = dict(carries), dict[str, Played]()
        for name, stream in self.streams.items():
            if name in self.restarts:
                stream = replace(stream, starts=played[self.restarts[name]].rollout.visited)
            after[name], rollout = stream.collect(carries[name], steps, noise.named(name))
            played[name] = Played(stream, rollout)
        return after, played


def report(
    played: Mapping[str, Played], main: str | None, diagnostics: dict[str, Array]
) -> Metrics:
    """All streams' steps, `main`'s episodes as the run's return, and the others' by name.

    What is left of a restarted episode is not an episode.
    """
    tallies = {name: rollout.tally() for name, (_, rollout) in played.items()}
    counted = (tally if name == main else tally.steps_only() for name, tally in tallies.items())
    whole = [name for name in played if name != main and played[name].stream.starts is None]
    return Metrics(reduce(Tally.plus, counted), diagnostics, {n: tallies[n] for n in whole})


def prefixed(prefix: str, diagnostics: dict[str, Array]) -> dict[str, Array]:
    """The diagnostics of a learner that is not the run's main one."""
    return {f"{prefix}_{name}": value for name, value in diagnostics.items()}
