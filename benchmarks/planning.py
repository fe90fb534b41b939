"""The planners' returns and thinking times in Carroll et al.'s setting.

python benchmarks/planning.py cramped_room asymm_advantages
"""

import argparse
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np

import aht
from aht.human.planning import CoupledPlanner, ModelPlanner, against_model, coupled
from aht.runs.config import Task
from aht.runs.teammates import gather
from aht_envs.overcooked import STUDY_OPTIONS

PLANNERS = ("coupled_planner", "model_planner", "proxy_planner")
PARTNER = "human_proxy_greedy"


def play(task: str, ego: str, teammate: str, seat: int) -> tuple[float, np.ndarray]:
    """One episode's return, and the milliseconds spent planning at each step, from cold caches."""
    seconds = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            began, result = time.perf_counter(), method(*arguments)
            seconds.append(time.perf_counter() - began)
            return result

        return call

    chosen = {"name": task, **STUDY_OPTIONS[task]}
    players = [gather(name, Task.choose(chosen)) for name in (ego, teammate)]
    coupled.coupled_search.cache_clear()
    against_model.model_search.cache_clear()
    with (
        patch.object(CoupledPlanner, "_odds", timed(CoupledPlanner._odds)),
        patch.object(ModelPlanner, "_decide", timed(ModelPlanner._decide)),
    ):
        scores = aht.score(
            players[0], chosen, teammates=players[1], episodes=1, seat=seat, backend="torch"
        )
    # Of two coupled planners, one searches and the other finds its result.
    return scores["score"], 1000 * np.reshape(seconds, (400, -1)).sum(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=STUDY_OPTIONS)
    pairs = [(PLANNERS[0], PLANNERS[0], [0])] + [(ego, PARTNER, [0, 1]) for ego in PLANNERS]
    for task in parser.parse_args().tasks:
        for ego, teammate, seats in pairs:
            returns, times = zip(*(play(task, ego, teammate, seat) for seat in seats), strict=True)
            print(
                f"{task} {ego} + {teammate}: {', '.join(f'{r:g}' for r in returns)} by seat; "
                f"{np.mean(times):.1f} ms a move, {np.max(times):.0f} at worst",
                flush=True,
            )


if __name__ == "__main__":
    main()
