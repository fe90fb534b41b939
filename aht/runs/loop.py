"""The host loop: run a block of updates, save, log."""

import time
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from aht.core.backend import Program
from aht.core.trees import named_leaves
from aht.runs import metrics
from aht.runs.agents import save_populations
from aht.runs.config import RunConfig
from aht.runs.folder import Ledger, RunFolder
from aht.runs.job import Job, Progress
from aht.runs.loggers import Logger, Loggers, TensorBoard, progress_bar
from aht_envs import UserError

BLOCK_SECONDS = 1.0
MAX_BLOCK = 500
SAVE_SHARE = 0.02
"""Blocks lengthen until saving takes about this share of the time."""


def train_stage(
    folder: RunFolder, config: RunConfig, loggers: Logger | Sequence[Logger], *, progress: bool
) -> None:
    """Train from wherever the folder's state stands to the end, and write the results."""
    job = config.job(folder.training_teammates(config))
    state, ledger = folder.load_state(job.init())
    metrics.rewind(folder.metrics_file, ledger.metrics_bytes)
    done = ledger.updates
    earlier = takewhile(lambda row: row["update"] <= done, metrics.read_rows(folder.metrics_file))
    curves = TensorBoard(folder.tensorboard, job.total_updates, earlier)
    if done < job.total_updates:
        started = time.perf_counter()
        program = job.compile(config.backend, state)
        ledger.compile_seconds += time.perf_counter() - started
        steps = job.total_updates * job.algorithm.steps_per_update
        own = [loggers] if callable(loggers) else loggers
        with progress_bar(job.algorithm.name, steps, ledger.env_steps, show=progress) as bar:
            state = _run_blocks(folder, job, program, ledger, Loggers([curves, bar, *own]))
    else:
        Loggers([curves])([])  # A kill may have come between the last save and its logging.
    for name, by_seed in job.outputs(state).items():
        save_populations(folder.arrays(name), by_seed, config)
    _write_result(folder, config, ledger)


def _run_blocks(
    folder: RunFolder, job: Job, program: Program, ledger: Ledger, log: Logger
) -> Progress:
    block = 1
    while True:
        started = time.perf_counter()
        rows = metrics.to_rows(program.run(block), job.seeds, ledger.updates, ledger.env_steps)
        running = time.perf_counter() - started
        state: Progress = program.state()
        _check_finite(job, state, ledger.updates)

        # The state goes last and records the size of the metrics, so the two always agree.
        ledger.metrics_bytes = metrics.append_rows(folder.metrics_file, rows)
        ledger.updates += block
        ledger.env_steps = int(rows[-1]["env_steps"])
        ledger.train_seconds += time.perf_counter() - started
        folder.save_state(state, ledger)
        saving = time.perf_counter() - started - running
        log(rows)

        if ledger.updates == job.total_updates:
            return state
        wanted = round(block * max(BLOCK_SECONDS, saving / SAVE_SHARE) / running)
        block = min(max(wanted, 1), MAX_BLOCK, job.total_updates - ledger.updates)


def _check_finite(job: Job, state: Progress, saved_updates: int) -> None:
    for _, array in named_leaves(state):
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            seed = job.seeds[np.argwhere(~np.isfinite(array))[0, 0]]
            raise UserError(
                f"Seed {seed} diverged: its state is no longer finite. The run is kept as it "
                f"stood after update {saved_updates}. Try a smaller lr."
            )


def _write_result(folder: RunFolder, config: RunConfig, ledger: Ledger) -> None:
    """Steps and seconds include the stage that generated the teammates."""
    steps = ledger.env_steps
    seconds = {"compile": ledger.compile_seconds, "train": ledger.train_seconds, "evaluate": 0.0}
    if config.generator:
        first = folder.first_stage.read_result()
        steps += first["env_steps"]
        seconds = {name: value + first["seconds"][name] for name, value in seconds.items()}
    returns = metrics.final_returns(folder.metrics_file, config)
    folder.write_result({"env_steps": steps, "seconds": seconds, "final_return": returns})
