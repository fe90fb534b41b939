"""Train a learner on each grid game, and set its satisfaction beside that of random play.

python benchmarks/grid_results.py FOLDER [TASK ...] [--seeds 3]

Each run gets FOLDER/TASK/SEED. Finished runs are kept, and so are their figures.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import aht
from aht.core.population import Population
from aht.core.trees import tree_map
from aht.evaluation.satisfaction import play_profiles
from aht.runs.folder import RunFolder
from aht_envs import grids

EPISODES = {100: 1000, 256: 200, 1000: 100}
"""By horizon."""


def lineups(profile: Population, *, rivals: bool) -> list[Population]:
    """Nobody learned; everybody did; then, between rivals, each seat alone and all but each."""
    seats = len(profile)
    alone = np.eye(seats, dtype=np.float32)
    masks = [np.zeros(seats, np.float32), np.ones(seats, np.float32)]

    def kept(mask: np.ndarray) -> Population:
        """A network of zeros plays uniformly, and shares the learners' compiled program."""
        return profile.with_params(tree_map(lambda p: (np.asarray(p).T * mask).T, profile.params))

    return [kept(mask) for mask in masks + [*alone, *(1 - alone)] * rivals]


def measure(folder: Path, task: str, seed: int) -> dict[str, list[float]]:
    """A figure for each seat, by column."""
    if RunFolder(folder).config_file.exists():
        aht.resume(folder)
    else:
        method = (
            "ippo" if isinstance(grids.TASKS[task], grids.Classic | grids.Capture) else "hc_ippo"
        )
        few = {"calculate_satisfaction": False, "satisfaction_eval_episodes": 2}
        aht.train(method, task, seed=seed, out=folder, verify=few, progress=False)
    run = aht.load(folder)
    game, (profile,) = run.config.game, run.output("agent")
    profiles = lineups(profile, rivals=bool(game.exclusive))
    by_noise = dict(enumerate(profiles, seed * len(profiles)))
    played = play_profiles(game, by_noise, EPISODES[game.spec.max_steps], "jax")
    random, learned, *mixed = (one.satisfied.mean(axis=0) for one in played)
    found = {"all random": random, "all learned": learned}
    if mixed:
        alone, all_but = np.split(np.array(mixed), 2)
        found |= {
            "learned among random": alone.diagonal(),
            "random among learned": all_but.diagonal(),
        }
    if game.reward_mode == "handcrafted":
        found["random return"], found["learned return"] = (p.returns.mean(0) for p in played[:2])
    return {column: values.tolist() for column, values in found.items()}


def figures(folder: Path, task: str, seed: int) -> dict[str, list[float]]:
    saved = folder / task / f"{seed}.json"
    if not saved.exists():
        saved.write_text(json.dumps(measure(folder / task / str(seed), task, seed)))
    return json.loads(saved.read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", default=list(grids.TASKS), metavar="TASK")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    aht.configure()
    for task in given.tasks:
        by_seed = [figures(given.folder, task, seed) for seed in range(given.seeds)]
        for column in by_seed[0]:
            seats = np.array([found[column] for found in by_seed]).T
            cells = (f"{s.mean():.2f} ({s.min():.2f} to {s.max():.2f})" for s in seats)
            print(f"{task}, {column}: {', '.join(cells)}", flush=True)
