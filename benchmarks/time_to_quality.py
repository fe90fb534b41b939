"""Seconds from typing `aht train algo=ippo` to a return, with an empty compilation cache.

python benchmarks/time_to_quality.py lbf_7x7_nolevels 0.45 [--seed N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aht.runs.folder import RunFolder
from aht.runs.metrics import read_rows

EPISODES = 64
"""The return is the mean of at least this many of the latest training episodes."""


def latest_return(metrics: Path) -> float:
    total = episodes = 0
    for row in reversed(list(read_rows(metrics))):
        if row["episodes"]:
            total, episodes = total + row["return"] * row["episodes"], episodes + row["episodes"]
        if episodes >= EPISODES:
            return total / episodes
    return -float("inf")


def seconds_to(task: str, goal: float, seed: int) -> float | None:
    """When a state that reaches the goal has been saved; None if none does."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch, "run"))
        words = ["train", "algo=ippo", f"task={task}", f"seed={seed}", f"out={folder.path}"]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(scratch, "cache"))}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started, state, seen = time.perf_counter(), folder.arrays("state"), 0
        with subprocess.Popen(
            [sys.executable, "-m", "aht", *words], env=environment, **quiet
        ) as run:
            while run.poll() is None:
                time.sleep(0.02)
                if state.exists() and seen != (seen := state.stat().st_mtime_ns):
                    now = time.perf_counter()
                    if latest_return(folder.metrics_file) >= goal:
                        run.kill()
                        return now - started
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("goal", type=float)
    parser.add_argument("--seed", type=int, default=0)
    seconds = seconds_to(**vars(parser.parse_args()))
    print("never" if seconds is None else f"{seconds:.1f} s")
