"""Time any method on each backend, for several numbers of seeds."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from aht.core.backend import BACKENDS, require_backend
from aht.runs.benchmark.measure import Cell, time_all
from aht.runs.benchmark.plot import plot
from aht.runs.benchmark.results import Benchmark, read_baseline, read_peer
from aht.runs.benchmark.workloads import WORKLOADS, Workload
from aht.runs.config import MAX_SEEDS, Choice
from aht.runs.files import check_new_file, write_atomically
from aht_envs import UserError
from aht_envs.names import resolve
from aht_envs.settings import Rule, checked

USUAL = ("ippo_lbf7_8envs", "liam_lbf7", "brdiv_lbf7")


def bench(
    *,
    workload: str | Sequence[str] | None = None,
    algo: Choice | None = None,
    task: Choice | None = None,
    preset: str = "tuned",
    steps: float | None = None,
    seeds: int | Sequence[int] = (1, 3),
    backend: str | Sequence[str] = BACKENDS,
    seconds: float | None = 1.0,
    repeats: int = 3,
    peer: str | Path | None = None,
    baseline: str | Path | None = None,
    tolerance: float = 0.3,
    out: str | Path | None = None,
) -> Benchmark:
    """Time JAX against PyTorch on fixed workloads, or on any method and task.

    A run of `steps` is estimated from `repeats` blocks of about `seconds` each, or made whole if
    `seconds` is None. `out` names a JSON file, and a plot is saved beside it.
    """
    counts = checked("seeds", seeds, tuple[int, ...], Rule(low=1, high=MAX_SEEDS))
    backends = checked("backend", backend, tuple[str, ...], Rule(choices=BACKENDS))
    seconds = checked("seconds", seconds, float | None, Rule(high=600))
    repeats = checked("repeats", repeats, int, Rule(low=1))
    tolerance = checked("tolerance", tolerance, float, Rule(high=1))
    chosen = _workloads(workload, algo, task, preset, steps)
    for name in backends:
        require_backend(name)
    peers, earlier = read_peer(peer), read_baseline(baseline)
    files = [Path(out), Path(out).with_suffix(".svg")] if out else []
    if out:
        resolve("file type", files[0].suffix, [".json"])
    for file in files:
        check_new_file(file)

    cells = (Cell(w, n, on, seconds, repeats) for w, n, on in product(chosen, counts, backends))
    result = Benchmark(tuple(time_all(cells)), peers, earlier, tolerance)
    if out:
        write_atomically(files[0], result.to_json())
        write_atomically(files[1], plot(result))
    return result


def _workloads(names: Any, algo: Any, task: Any, preset: str, steps: Any) -> list[Workload]:
    if (algo is None) != (task is None) or (algo and names):
        raise UserError("Give `workload`, or else both `algo` and `task`.")
    if algo:
        chosen = [Workload.of(algo, task, preset)]
    else:
        known = checked("workload", names or USUAL, tuple[str, ...], Rule(choices=WORKLOADS))
        chosen = [WORKLOADS[name] for name in known]
    chosen = [each._replace(steps=each.steps if steps is None else steps) for each in chosen]
    for each in chosen:
        each.job(seeds=1)  # Any mistake shows before anything is timed.
    return chosen
