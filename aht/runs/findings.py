"""What a finished job reports beside its agents."""

from typing import Any

import numpy as np

from aht.core.population import Population
from aht.core.trees import tree_index, tree_map, tree_stack
from aht.evaluation.crossplay import cross_play
from aht.runs.job import Job, Progress


def collect_findings(
    job: Job, progress: Progress, outputs: dict[str, list[Population]], backend: str
) -> dict[str, Any]:
    """Entries of `result.json`: the method's own figures by seed, and its pairings' returns."""
    algorithm, seeds = job.algorithm, range(len(job.seeds))
    own = [tree_map(np.asarray, algorithm.findings(tree_index(progress.state, i))) for i in seeds]
    found: dict[str, Any] = tree_map(np.ndarray.tolist, tree_stack(own))
    pairings = [
        algorithm.pairings(job.context(i), {name: made[i] for name, made in outputs.items()})
        for i in seeds
    ]
    for name in pairings[0]:
        pairs = [by_name[name] for by_name in pairings]
        found[name] = cross_play(job.game, pairs, backend, algorithm.seat)
    if "agent" in outputs and outputs["agent"][0].policy(0).agent.reads_teammate_actions:
        found["reads_teammate_actions"] = True
    return found
