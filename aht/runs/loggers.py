"""Where rows of metrics go once they are safely on disk."""

import math
import shutil
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from rich import progress as bar
from rich.console import Console

from aht.runs.job import Job
from aht.runs.metrics import COUNTS, Row

Logger: TypeAlias = Callable[[Sequence[Row]], None]
TENSORBOARD_POINTS = 1000


class Loggers:
    """Hands each block's rows to every logger. One that raises is dropped; training goes on."""

    def __init__(self, loggers: Iterable[Logger]) -> None:
        self._loggers = list(loggers)

    def __call__(self, rows: Sequence[Row]) -> None:
        for logger in list(self._loggers):
            try:
                logger(rows)
            except Exception as error:
                self._loggers.remove(logger)
                warnings.warn(f"A logger failed and is now off: {error!r}", stacklevel=2)


class TensorBoard:
    """One event file per seed, rebuilt from `earlier` rows so that a resume leaves no gap."""

    def __init__(self, folder: Path, total_updates: int, earlier: Iterable[Row]) -> None:
        self._folder, self._total = folder, total_updates
        self._stride = -(-total_updates // TENSORBOARD_POINTS)
        self._earlier: Iterable[Row] | None = earlier

    def __call__(self, rows: Sequence[Row]) -> None:
        if self._earlier is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._write(self._earlier)
            self._earlier = None
        self._write(rows)

    def _write(self, rows: Iterable[Row]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        by_seed: dict[float, list[bytes]] = {}
        for row in rows:
            if (self._total - row["update"]) % self._stride == 0:
                event = Event(wall_time=time.time(), step=row["env_steps"] or row["update"])
                for name, value in row.items():
                    if name not in COUNTS and not math.isnan(value):
                        event.summary.value.add(tag=name, simple_value=value)
                by_seed.setdefault(row["seed"], []).append(event.SerializeToString())
        for seed, events in by_seed.items():
            folder = self._folder / f"seed_{seed}"
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "events.out.tfevents.aht").open("ab") as file:
                for event in events:
                    RecordWriter(file).write(event)


@contextmanager
def progress_bar(job: Job, updates_done: int, steps_done: int, *, show: bool) -> Iterator[Logger]:
    """A logger that shows the latest return, steps/s summed over seeds, and the time left.

    For a method that plays no steps, it counts updates and shows the validation loss.
    """
    label = job.algorithm.name
    total, done = (
        (job.total_steps, steps_done) if job.total_steps else (job.total_updates, updates_done)
    )
    columns = (
        bar.TextColumn(label, markup=False),
        bar.BarColumn(),
        bar.TaskProgressColumn(),
        bar.TextColumn("{task.fields[status]}"),
        bar.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bar.Progress(*columns, console=Console(stderr=True), disable=not show) as display:
        task = display.add_task(label, total=total, completed=done, status="")
        started = time.perf_counter()

        def show_rows(rows: Sequence[Row]) -> None:
            latest = [row for row in rows if row["update"] == rows[-1]["update"]]
            steps = latest[0]["env_steps"]
            speed = (steps - steps_done) * len(latest) / (time.perf_counter() - started)
            status = f"{speed:,.0f} steps/s"
            if returns := [row["return"] for row in latest if row["episodes"]]:
                status = f"return {sum(returns) / len(returns):.3g}  {status}"
            if losses := [row["validation_loss"] for row in latest if "validation_loss" in row]:
                status = f"validation loss {sum(losses) / len(losses):.3f}"
            display.update(task, completed=steps or latest[0]["update"], status=status)

        yield show_rows
