"""Rebuild the shipped clones and proxies: `python -m aht.runs.clones DATA OUT [TASK ...]`."""

import argparse
import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aht.runs.agents import load_populations
from aht.runs.api import configure, train
from aht.runs.files import write_arrays
from aht.runs.folder import RunFolder
from aht.teammates.clones import CLONED_TASKS, SPLIT_OF, weights_file
from aht_envs import UserError
from aht_envs.names import resolve
from aht_envs.overcooked import STUDY_OPTIONS

SEEDS = 5


def rebuild(data: Path, out: Path, task: str, name: str, preset: str = "tuned") -> str:
    """Fit several seeds and keep the one that scores most with itself. Gives a line about it."""
    choice = {"name": task, **STUDY_OPTIONS.get(task, {})}
    with tempfile.TemporaryDirectory() as scratch:
        run = train(
            {"name": "bc", "split": SPLIT_OF[name]},
            choice,
            data=data,
            seeds=SEEDS,
            preset=preset,
            out=scratch,
            progress=False,
        )
        by_seed = load_populations(RunFolder(run).arrays("agent"), run.config.task)
        credits = {recording.credit for recording in RunFolder(run).recordings()}
    returns = np.ravel(run.result["self_play"]["returns"])
    seed = int(returns.argmax())
    agent, params = by_seed[seed].policy(0)
    notes = {
        "kind": agent.kind,
        "fields": dataclasses.asdict(agent),  # type: ignore[call-overload]
        "game_version": run.config.game.version,
        "credit": " ".join(sorted(credits)),
        "settings": run.config.to_dict()["algo"],
        "seed": seed,
        "self_play_by_seed": returns.tolist(),
        "cloning_by_seed": run.result["cloning"],
    }
    out.mkdir(parents=True, exist_ok=True)
    write_arrays(weights_file(task, name, out), params, notes)
    loss = run.result["cloning"]["validation_loss"][seed]
    scores = ", ".join(f"{score:.3g}" for score in returns)
    return f"{task} {name}: self-play {scores}; kept seed {seed}, validation loss {loss:.3f}"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that `aht data` wrote")
    parser.add_argument("out", type=Path, help="a folder; files of the same names are replaced")
    parser.add_argument("tasks", nargs="*", default=CLONED_TASKS)
    given = parser.parse_args(argv)
    try:
        for task in [resolve("task", task, CLONED_TASKS) for task in given.tasks]:
            for name in SPLIT_OF:
                print(rebuild(given.data, given.out, task, name), flush=True)
    except UserError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    configure()
    main()
