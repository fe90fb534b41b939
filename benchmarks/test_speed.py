"""The short benchmark that CI runs: `make bench`. Nothing here passes or fails on time."""

import pytest

import aht
from aht.core.backend import BACKENDS
from aht.runs.benchmark.workloads import WORKLOADS

aht.configure(cache=False)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seeds", [1, 2])
@pytest.mark.parametrize("workload", ["ippo_lbf7_8envs", "liam_lbf7", "brdiv_lbf7", "step_lbf7"])
def test_one_update(benchmark, speeds, workload, seeds, backend):
    job = WORKLOADS[workload].job(seeds)
    program = job.compile(backend, job.init())
    metrics = benchmark.pedantic(program.run, args=(1,), rounds=3, warmup_rounds=1)
    steps = metrics.tally.steps.sum()
    assert steps == seeds * job.algorithm.steps_per_update
    speeds[workload, seeds][backend] = steps / benchmark.stats["median"]
