"""JAX against PyTorch across seed counts: `make bench`. Nothing here passes or fails on time."""

import pytest

import aht
from aht.core.backend import BACKENDS
from aht.runs.bench import workloads

aht.configure(cache=False)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seeds", [1, 3, 8])
@pytest.mark.parametrize("workload", list(workloads()))
def test_one_update(benchmark, workload, seeds, backend):
    job = workloads()[workload].job(seeds)
    program = job.compile(backend, job.init())
    benchmark.group = f"{workload}, {seeds} seeds"
    benchmark.extra_info["env_steps"] = seeds * job.algorithm.steps_per_update
    metrics = benchmark.pedantic(program.run, args=(1,), rounds=3, warmup_rounds=1)
    assert metrics.tally.steps.sum() == benchmark.extra_info["env_steps"]
