"""The host loop: run a block of updates, save, log."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from aht.core.trees import named_leaves
from aht.runs import metrics
from aht.runs.agents import save_populations
from aht.runs.config import RunConfig
from aht.runs.findings import collect_findings
from aht.runs.folder import Ledger, RunFolder
from aht.runs.job import Job, Progress
from aht.runs.loggers import Logger, Loggers, TensorBoard, progress_bar
from aht.runs.trainer import Trainer
from aht_envs import UserError

BLOCK_SECONDS = 1.0
MAX_BLOCK = 500
SAVE_SHARE = 0.02
"""Blocks lengthen until saving takes about this share of the time."""


def train_stage(
    folder: RunFolder, config: RunConfig, loggers: Logger | Sequence[Logger], *, progress: bool
) -> None:
    """Train from wherever the folder's state stands to the end, and write the results."""
    if config.data and not config.recordings:
        config = replace(config, recordings=folder.recordings())
    job = config.job(folder.training_teammates(config), folder.starts(config))
    state, ledger = folder.load_state(job.init())
    metrics.rewind(folder.metrics_file, ledger.metrics_bytes)
    done = ledger.updates
    earlier = takewhile(lambda row: row["update"] <= done, metrics.read_rows(folder.metrics_file))
    curves = TensorBoard(folder.tensorboard, job.total_updates, earlier)
    if done < job.total_updates:
        started = time.perf_counter()
        trainer = Trainer(job, config.backend, state)
        ledger.compile_seconds += time.perf_counter() - started
        own = [loggers] if callable(loggers) else loggers
        with progress_bar(job, ledger.updates, ledger.env_steps, show=progress) as bar:
            state = _run_blocks(folder, trainer, ledger, Loggers([curves, bar, *own]))
    else:
        Loggers([curves])([])  # A kill may have come between the last save and its logging.
    outputs = job.outputs(state)
    for name, by_seed in outputs.items():
        save_populations(folder.arrays(name), by_seed, config)
    started = time.perf_counter()
    findings = collect_findings(job, state, outputs, config.backend)
    _write_result(folder, config, ledger, findings, time.perf_counter() - started)


def _run_blocks(folder: RunFolder, trainer: Trainer, ledger: Ledger, log: Logger) -> Progress:
    job, block = trainer.job, 1
    while True:
        started = time.perf_counter()
        rows: list[metrics.Row] = []
        updates, steps = ledger.updates, ledger.env_steps
        for stretch in trainer.run(block):
            rows += metrics.to_rows(stretch, job.seeds, updates, steps)
            updates, steps = int(rows[-1]["update"]), int(rows[-1]["env_steps"])
        running = time.perf_counter() - started
        state = trainer.state()
        _check_finite(job, state, ledger.updates)

        # The state goes last and records the size of the metrics, so the two always agree.
        ledger.metrics_bytes = metrics.append_rows(folder.metrics_file, rows)
        ledger.updates, ledger.env_steps = updates, steps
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


def _write_result(
    folder: RunFolder, config: RunConfig, ledger: Ledger, findings: dict[str, Any], measuring: float
) -> None:
    """Steps and seconds include the stage that generated the teammates."""
    steps = ledger.env_steps
    seconds = {
        "compile": ledger.compile_seconds,
        "train": ledger.train_seconds,
        "evaluate": measuring,
    }
    if config.generator:
        first = folder.first_stage.read_result()
        steps += first["env_steps"]
        seconds = {name: value + first["seconds"][name] for name, value in seconds.items()}
    returns = metrics.final_returns(folder.metrics_file, config)
    folder.write_result(
        {"env_steps": steps, "seconds": seconds, "final_return": returns, **findings}
    )
