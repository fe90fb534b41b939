"""`metrics.csv`: one row per update and seed."""

import csv
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from aht.core.algorithm import Metrics
from aht.evaluation.figures import Curves
from aht.runs.config import RunConfig
from aht_envs import UserError

Row: TypeAlias = dict[str, float]
COUNTS = ("seed", "update", "env_steps", "episodes")


def to_rows(
    block: Metrics, seeds: Sequence[int], updates_before: int, steps_before: int
) -> list[Row]:
    """Rows for a block's metrics [update, seed]. A mean over no episodes is NaN."""
    tally = block.tally
    ended = np.where(tally.episodes > 0, tally.episodes, np.nan)
    columns = {
        "seed": np.array(seeds),
        "update": updates_before + 1 + np.arange(len(ended))[:, None],
        "env_steps": steps_before + np.cumsum(tally.steps, axis=0, dtype=np.int64),
        "episodes": tally.episodes,
        "return": tally.returns / ended,
        "episode_length": tally.lengths / ended,
        **{
            f"{name}_return": other.returns / np.where(other.episodes > 0, other.episodes, np.nan)
            for name, other in sorted((block.streams or {}).items())
        },
        **dict(sorted(block.diagnostics.items())),
    }
    cells = [np.broadcast_to(column, ended.shape).ravel().tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def append_rows(path: Path, rows: Sequence[Row]) -> int:
    """Add rows, with NaN for the columns that they lack. Gives the size once all is on disk."""
    with path.open("a+", newline="") as file:
        file.seek(0)
        header = next(csv.reader([file.readline()]))
        writer = csv.DictWriter(file, header or list(rows[0]), "nan", lineterminator="\n")
        if not header:
            writer.writeheader()
        writer.writerows(
            {k: v if k in COUNTS else f"{v:.7g}" for k, v in row.items()} for row in rows
        )
        file.flush()
        os.fsync(file.fileno())
        return file.tell()


def rewind(path: Path, size: int) -> None:
    """Drop the rows that were written after the last saved state."""
    with path.open("ab") as file:
        if file.tell() < size:
            raise UserError(f"{path} has lost rows: it should have at least {size:,} bytes.")
        file.truncate(size)


def read_rows(path: Path) -> Iterator[Row]:
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            yield {key: int(text) if key in COUNTS else float(text) for key, text in row.items()}


def read_curves(path: Path, config: RunConfig, points: int, column: str = "return") -> Curves:
    """Each seed's mean return over the episodes that ended in each of up to `points` stretches."""
    # In a stretch shorter than the longest episode, only the quick ones may have time to end.
    updates, shortest = (
        config.total_updates,
        -(-config.game.spec.max_steps // config.algorithm.num_steps),
    )
    points = max(1, min(points, updates // shortest))
    steps, (returns, episodes) = np.zeros(points), np.zeros((2, config.seeds, points))
    for row in read_rows(path):
        point = -(-int(row["update"]) * points // updates) - 1
        steps[point] = row["env_steps"]
        if row["episodes"]:
            at = (int(row["seed"]) - config.seed, point)
            returns[at] += row[column] * row["episodes"]
            episodes[at] += row["episodes"]
    return Curves(steps, returns / np.where(episodes > 0, episodes, np.nan))


def final_returns(path: Path, config: RunConfig) -> list[float | None]:
    """Each seed's return over the last twentieth of training, if an episode ended there."""
    if len(config.phases) > 1:
        return _end_of_last_phase(path, config)
    last = read_curves(path, config, points=20).returns[:, -1].tolist()
    return [None if math.isnan(mean) else mean for mean in last]


def _end_of_last_phase(path: Path, config: RunConfig) -> list[float | None]:
    """Other phases train other agents, so only the last with episodes counts: its last quarter."""
    last = max(
        ((r["update"], r["phase"]) for r in read_rows(path) if r["episodes"]), default=(0, 0)
    )
    first = last[0] - config.phases[int(last[1])].updates // 4
    returns, episodes = np.zeros((2, config.seeds))
    for row in read_rows(path):
        if row["episodes"] and row["phase"] == last[1] and row["update"] >= first:
            returns[int(row["seed"]) - config.seed] += row["return"] * row["episodes"]
            episodes[int(row["seed"]) - config.seed] += row["episodes"]
    return [float(r / n) if n else None for r, n in zip(returns, episodes, strict=True)]
