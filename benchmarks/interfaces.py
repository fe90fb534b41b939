"""Time what no workload covers: commands, adapters, scripted teammates, evaluation and files.

python benchmarks/interfaces.py [PART ...]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

import aht
import aht_envs
from aht.runs.agents import load_populations, save_populations
from aht.runs.config import RunConfig
from aht.teammates.catalogue import scripted
from aht.teammates.simple import untrained

TASKS = ("lbf_7x7_nolevels", "lbf_12x12", "cramped_room", "counter_circuit", "hanabi")


def seconds(work, *arguments, calls=1, **options):
    """Per call: the median of three rounds."""
    rounds = []
    for _ in range(3):
        started = time.perf_counter()
        for _ in range(calls):
            work(*arguments, **options)
        rounds.append((time.perf_counter() - started) / calls)
    return statistics.median(rounds)


def commands():
    with tempfile.TemporaryDirectory() as scratch:

        def run(*words):
            command = [sys.executable, "-m", "aht", *words]
            subprocess.run(command, check=True, capture_output=True, cwd=scratch)

        one_update = ("train", "algo=ippo", f"task={TASKS[0]}", "preset=paper", "steps=16384")
        run(*one_update)  # Warms the compilation cache.
        for words in (("--help",), ("list",), one_update):
            yield f"aht {' '.join(words)}", f"{seconds(run, *words):.2f} s"


def pettingzoo():
    def step(env):
        if not env.agents:
            env.reset()
        env.step({agent: env.action_space(agent).sample() for agent in env.agents})

    for task in TASKS:
        yield task, f"{1 / seconds(step, aht_envs.parallel_env(task), calls=1000):,.0f} steps/s"


def gymnasium():
    for task in TASKS:
        for count in (1, 1024):
            envs = aht.gym_vector_env(task, "random", count)
            envs.reset(seed=0)
            each = seconds(lambda e: e.step(e.action_masks().argmax(axis=1)), envs, calls=200)
            yield f"{task}, {count} envs", f"{count / each:,.0f} steps/s"


def teammates():
    """One scripted teammate of each kind, behind the Gymnasium adapter."""
    for task in ("lbf_12x12", "counter_circuit", "hanabi"):
        team = scripted(aht_envs.make(task))
        for name in {type(policy.agent): name for name, policy in team.items()}.values():
            unguarded = patch("aht.runs.gym.refuse_test_teammates")  # Nothing is trained here.
            with unguarded, suppress(aht.UserError):  # Some do not play every layout.
                envs = aht.gym_vector_env(task, name, 1 if team[name].agent.on_host else 1024)
                envs.reset(seed=0)
                each = seconds(lambda e: e.step(e.action_masks().argmax(axis=1)), envs, calls=20)
                yield f"{task}, {name}", f"{envs.num_envs / each:,.0f} steps/s"


def evaluation():
    """With compiling, as `aht score` does it."""
    for task in TASKS:
        for count in (3, 7):
            egos, started = untrained(aht_envs.make(task), count), time.perf_counter()
            aht.score(egos, task)
            yield f"{task}, {count} egos", f"{time.perf_counter() - started:.1f} s"


def files():
    for task, seeds, members in (("lbf_12x12", 3, 1), ("hanabi", 7, 100)):
        config = RunConfig.choose("ippo", task, seeds=seeds)
        by_seed = [untrained(config.game, 1).take(np.zeros(members, int))] * seeds
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "agents.safetensors")
            saving = seconds(save_populations, file, by_seed, config)
            loading, size = seconds(load_populations, file, config.task), file.stat().st_size
        label = f"{task}, {seeds} seeds × {members} members, {size / 1e6:.1f} MB"
        yield label, f"save {saving:.3f} s, load {loading:.3f} s"


PARTS = {f.__name__: f for f in (commands, pettingzoo, gymnasium, teammates, evaluation, files)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    aht.configure(cache=False)
    for part in parser.parse_args().parts or PARTS:
        for label, figure in PARTS[part]():
            print(f"{part:12}{label:68}{figure}", flush=True)
