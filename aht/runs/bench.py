"""Time fixed workloads on each backend."""

import json
import platform
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from aht.core.algorithm import Algorithm, Context, Metrics, Phase
from aht.core.backend import BACKENDS, load_backend
from aht.core.population import Population
from aht.core.trees import tree_map
from aht.learning.collector import Stream
from aht.learning.records import Carry, Rollout
from aht.learning.side import Side
from aht.runs.config import MAX_SEEDS, MAX_UPDATES, RunConfig
from aht.runs.files import check_new_file, write_atomically
from aht.runs.job import Job
from aht.teammates.simple import uniform, untrained
from aht_envs import Game, make
from aht_envs.arrays import Array, constant, namespace
from aht_envs.names import Registry
from aht_envs.settings import Rule, checked


@dataclass(frozen=True)
class RandomPlay(Algorithm[Carry]):
    """Uniform legal play through the collector, with resets and every observation read."""

    name = "random_play"
    num_envs: int = 1024
    num_steps: int = 100

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.num_steps

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        """Any game will do."""

    def init(self, context: Context) -> Carry:
        return self._stream(context).init(context.dtype)

    def update(self, context: Context, state: Carry) -> tuple[Carry, Metrics]:
        xp = namespace(state.ended)

        def read(step: Rollout) -> tuple[Rollout, Array]:
            return step._replace(tracks=()), xp.sum(
                step.tracks[0].inputs.observation, dtype=xp.float32
            )

        stream = self._stream(context)
        state, (rollout, sums) = stream.collect(state, self.num_steps, context.noise, read)
        return state, Metrics(rollout.tally(), {"observations": xp.sum(sums)})

    def outputs(self, context: Context, state: Carry) -> dict[str, Population]:
        return {}

    def _stream(self, context: Context) -> Stream:
        spec, like = context.game.spec, context.total_updates
        agent, params = uniform(spec.num_actions)
        params = tree_map(lambda odds: constant(odds, like, namespace(like).float32), params)
        side = Side(Population.of(agent, params), spec.num_seats)
        return Stream(context.game, (side,), self.num_envs, seat=0)


class Workload(NamedTuple):
    task: str
    algorithm: Algorithm[Any]

    def job(self, seeds: int) -> Job:
        game, phase = make(self.task), Phase(MAX_UPDATES, self.algorithm.steps_per_update)
        teammates = [untrained(game, 5)] * seeds if self.algorithm.needs_teammates else []
        return Job(self.algorithm, game, range(seeds), [phase], teammates)


def _paper(algo: str, task: str, **settings: Any) -> Workload:
    return Workload(
        task, RunConfig.choose({"name": algo, **settings}, task, preset="paper").algorithm
    )


def workloads() -> Registry[Workload]:
    lbf7 = "lbf_7x7_nolevels"
    named = {
        "ippo_lbf7": _paper("ippo", lbf7),
        "ippo_lbf7_8envs": _paper("ippo", lbf7, num_envs=8),
        "ippo_cramped": _paper("ippo", "cramped_room"),
        "liam_lbf7": _paper("liam", lbf7),
        "brdiv_lbf7": _paper("brdiv", lbf7, num_envs=8),
        "s5_ego_lbf7": _paper("ppo_ego", lbf7),
        "step_lbf7": Workload(lbf7, RandomPlay()),
        "step_lbf12": Workload("lbf_12x12", RandomPlay()),
        "step_cramped": Workload("cramped_room", RandomPlay()),
        "step_hanabi": Workload("hanabi", RandomPlay()),
    }
    return Registry("workload", named)


class Timing(NamedTuple):
    workload: str
    seeds: int
    backend: str
    compile_seconds: float
    steps_per_second: float
    """Summed over seeds; the median of the repeats."""


def measure(job: Job, backend: str, seconds: float, repeats: int) -> tuple[float, float]:
    """Seconds to compile, and steps per second over blocks that last about `seconds`."""
    state = job.init()
    started = time.perf_counter()
    program = job.compile(backend, state)
    compiled = time.perf_counter()
    program.run(1)
    updates, speeds = max(1, round(seconds / (time.perf_counter() - compiled))), []
    for _ in range(repeats):
        before = time.perf_counter()
        steps = program.run(updates).tally.steps.sum(dtype=float)
        speeds.append(steps / (time.perf_counter() - before))
    return compiled - started, float(statistics.median(speeds))


def bench(
    *,
    workload: str | Sequence[str] = ("ippo_lbf7", "ippo_lbf7_8envs", "step_lbf7"),
    seeds: int | Sequence[int] = (1, 3),
    backend: str | Sequence[str] = BACKENDS,
    seconds: float = 1.0,
    repeats: int = 3,
    out: str | Path | None = None,
) -> list[Timing]:
    """Time JAX against PyTorch on fixed workloads, for several numbers of seeds."""
    known = workloads()
    names = checked("workload", workload, tuple[str, ...], Rule(choices=known))
    counts = checked("seeds", seeds, tuple[int, ...], Rule(low=1, high=MAX_SEEDS))
    backends = checked("backend", backend, tuple[str, ...], Rule(choices=BACKENDS))
    seconds = checked("seconds", seconds, float, Rule(high=600))
    repeats = checked("repeats", repeats, int, Rule(low=1))
    for name in backends:
        load_backend(name)
    if out:
        check_new_file(Path(out))
    timings = [
        Timing(name, count, on, *measure(known[name].job(count), on, seconds, repeats))
        for name, count, on in product(names, counts, backends)
    ]
    if out:
        stamp = {"machine": platform.platform(), **{n: version(n) for n in ("aht", *backends)}}
        figures = {**stamp, "timings": [timing._asdict() for timing in timings]}
        write_atomically(Path(out), json.dumps(figures, indent=2) + "\n")
    return timings
