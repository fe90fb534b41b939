"""Time one workload on one backend, in a process of its own."""

import json
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

from aht.core.backend import Program, load_backend
from aht.evaluation.heldout import Evaluation, meet
from aht.runs import extend
from aht.runs.benchmark.workloads import Workload
from aht.runs.config import MAX_UPDATES, Task
from aht.runs.job import Job, Progress
from aht.runs.suites.guard import strangers
from aht.runs.trainer import Trainer
from aht_envs import UserError

T = TypeVar("T")


class Cell(NamedTuple):
    workload: Workload
    seeds: int
    backend: str
    seconds: float | None
    repeats: int


class Timing(NamedTuple):
    workload: str
    seeds: int
    backend: str
    steps: int
    """Per seed."""
    compile_seconds: float
    train_seconds: float
    evaluate_seconds: float | None
    """For the held-out episodes, with their compiling; None without an ego."""
    peak_mb: int
    """Of the process, before evaluating."""
    estimated_from: str
    """Empty if the whole run was made."""
    machine: dict[str, Any]

    @property
    def steps_per_second(self) -> float:
        return self.steps * self.seeds / self.train_seconds

    @property
    def wall_seconds(self) -> float:
        return self.compile_seconds + self.train_seconds


def time_all(cells: Iterable[Cell]) -> Iterator[Timing]:
    """The reference takes its seeds one after another, so an estimate needs only one of them."""
    alone: dict[str, Timing] = {}
    for cell in cells:
        if cell.backend != "torch" or cell.seconds is None:
            yield in_fresh_process(cell)
            continue
        if cell.workload.name not in alone:
            alone[cell.workload.name] = in_fresh_process(cell._replace(seeds=1))
        one = alone[cell.workload.name]
        yield one._replace(
            seeds=cell.seeds,
            train_seconds=one.train_seconds * cell.seeds,
            evaluate_seconds=one.evaluate_seconds and one.evaluate_seconds * cell.seeds,
            estimated_from=one.estimated_from + " and 1 seed" * (cell.seeds > 1),
        )


def in_fresh_process(cell: Cell) -> Timing:
    """No cell then inherits another's compiled programs or peak memory."""
    request = json.dumps([extend.PLUGINS, *cell])
    command = [sys.executable, "-c", f"import {__name__} as cell; cell.serve()"]
    done = subprocess.run(command, input=request, capture_output=True, text=True)
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise UserError(f"Timing {cell.workload.name} with {cell.seeds} seeds failed: {cause}")
    return Timing(*json.loads(done.stdout.splitlines()[-1]))


def serve() -> None:
    plugins, workload, *rest = json.load(sys.stdin)
    for plugin in plugins:
        extend.load_plugin(plugin)
    print(json.dumps(measure(Cell(Workload(*workload), *rest))))


def measure(cell: Cell) -> Timing:
    import resource  # Windows has none, and needs it only here.

    backend = load_backend(cell.backend)
    backend.configure(cache=False)
    job = cell.workload.job(cell.seeds)
    compiling, training, state = (_whole if cell.seconds is None else _estimate)(job, cell)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak //= 2**20 if sys.platform == "darwin" else 2**10
    machine = {
        "platform": platform.platform(),
        **backend.describe(),
        **{name: version(name) for name in ("aht", "numpy", cell.backend)},
    }
    basis = "" if cell.seconds is None else "fewer steps"
    times = (compiling, training, _evaluate(job, state, cell.backend))
    return Timing(
        cell.workload.name, cell.seeds, cell.backend, job.total_steps, *times, peak, basis, machine
    )


def _clock(work: Callable[[], T]) -> tuple[float, T]:
    started, result = time.perf_counter(), work()
    return time.perf_counter() - started, result


def _whole(job: Job, cell: Cell) -> tuple[float, float, Progress]:
    state = job.init()
    compiling, trainer = _clock(lambda: Trainer(job, cell.backend, state))

    def train() -> None:
        while left := job.total_updates - trainer.updates:
            list(trainer.run(min(left, 100)))

    return compiling, _clock(train)[0], trainer.state()


def _estimate(job: Job, cell: Cell) -> tuple[float, float, Progress]:
    """Each kind of update is timed in its last phase, and charged for all of its steps."""
    state, compiling, training = job.init(), 0.0, 0.0
    for method, last in {phase.method: phase for phase in job.phases}.items():
        endless = replace(job, phases=[last._replace(updates=MAX_UPDATES)])
        seconds, program = _clock(partial(endless.compile, cell.backend, state))
        steps = sum(p.updates * p.steps_per_update for p in job.phases if p.method == method)
        compiling += seconds
        training += steps / last.steps_per_update * _per_update(program, cell)
    return compiling, training, state


def _per_update(program: Program, cell: Cell) -> float:
    assert cell.seconds is not None
    program.run(1)
    updates = max(1, round(cell.seconds / _clock(lambda: program.run(1))[0]))
    blocks = [_clock(lambda: program.run(updates))[0] for _ in range(cell.repeats)]
    return statistics.median(blocks) / updates


def _evaluate(job: Job, state: Progress, backend: str) -> float | None:
    if not job.algorithm.trains_ego:
        return None
    egos = [agent.policy(0) for agent in job.outputs(state)["agent"]]
    teammates, seats, _ = strangers(Task("benchmark", job.game), Evaluation())
    return _clock(lambda: meet(job.game, egos, teammates, seats, backend))[0]
