"""Timings, set against the reference, a peer library and an earlier baseline."""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aht.runs.benchmark.measure import Timing
from aht.runs.files import FORMAT, check_format
from aht_envs import UserError
from aht_envs.names import canonical


@dataclass(frozen=True)
class Benchmark:
    timings: tuple[Timing, ...]
    peer: dict[tuple[str, int], float] = field(default_factory=dict)
    """Steps per second, by workload and number of seeds."""
    baseline: tuple[Timing, ...] = ()
    tolerance: float = 0.3
    """How far below the baseline a speed may be."""

    @property
    def passed(self) -> bool:
        return not any(self.regressed(timing) for timing in self.timings)

    def regressed(self, timing: Timing) -> bool:
        ratio = self.ratios(timing).baseline
        return ratio is not None and ratio < 1 - self.tolerance

    def ratios(self, timing: Timing) -> "Ratios":
        reference = {t[:2]: t.wall_seconds for t in self.timings if t.backend == "torch"}
        earlier = {t[:3]: t.steps_per_second for t in self.baseline}
        speed, peer = (
            timing.steps_per_second,
            self.peer.get((canonical(timing.workload), timing.seeds)),
        )
        return Ratios(
            reference[timing[:2]] / timing.wall_seconds if timing[:2] in reference else None,
            speed / peer if peer else None,
            speed / earlier[timing[:3]] if timing[:3] in earlier else None,
        )

    def to_json(self) -> str:
        rows = [
            t._asdict()
            | {"steps_per_second": t.steps_per_second, "ratios": self.ratios(t)._asdict()}
            for t in self.timings
        ]
        return json.dumps({"format": FORMAT, "timings": rows}, indent=2) + "\n"


class Ratios(NamedTuple):
    """Above 1 is faster."""

    torch: float | None
    """Of wall clock, with compiling."""
    peer: float | None
    baseline: float | None


def read_baseline(path: str | Path | None) -> tuple[Timing, ...]:
    if not path:
        return ()
    try:
        stored = json.loads(Path(path).read_bytes())
        check_format(Path(path), stored)
        return tuple(Timing(*(row[key] for key in Timing._fields)) for row in stored["timings"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a file that `aht bench` saved ({error!r}).") from None


def read_peer(path: str | Path | None) -> dict[tuple[str, int], float]:
    """The median of a file's lines, each JSON with `workload`, `seeds` and `steps_per_s`."""
    speeds = defaultdict(list)
    try:
        lines = Path(path).read_text("utf-8-sig").splitlines() if path else []
        for row in map(json.loads, filter(str.strip, lines)):
            speeds[canonical(row["workload"]), int(row["seeds"])].append(float(row["steps_per_s"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"Each line of {path} must be JSON with workload, seeds and steps_per_s ({error!r})."
        ) from None
    return {key: statistics.median(found) for key, found in speeds.items()}
