"""Fictitious co-play (Strouse et al., 2021): self-play runs and their past selves as teammates."""

from dataclasses import dataclass

import numpy as np

from aht.algorithms.ippo import SelfPlay, SelfPlayState
from aht.core.backend import backend_of
from aht.core.population import Population
from aht.core.trees import tree_index, tree_map, tree_stack
from aht.learning import Context, Metrics, register_algorithm, setting
from aht_envs.arrays import indices, namespace


@register_algorithm
@dataclass(frozen=True)
class FCP(SelfPlay):
    """A population made of the checkpoints of independent self-play runs."""

    name = "fcp"
    trains_ego = False

    population_size: int = setting(8, "Self-play runs.", low=1, high=1000)
    by_return: bool = setting(
        False, "Keep three checkpoints a run: untrained, nearest half the final return, and final."
    )

    @property
    def steps_per_update(self) -> int:
        return self.population_size * super().steps_per_update

    @property
    def gradient_batch(self) -> int:
        return self.population_size * super().gradient_batch

    def init(self, context: Context) -> SelfPlayState:
        members = range(self.population_size)
        return tree_stack([SelfPlay.init(self, context.of_member(member)) for member in members])

    def update(self, context: Context, state: SelfPlayState) -> tuple[SelfPlayState, Metrics]:
        members = indices(self.population_size, context.done)
        state, metrics = backend_of(members).map(
            lambda run: SelfPlay.update(self, context.of_member(run[0]), run[1]), (members, state)
        )
        return state, pooled(metrics)

    def outputs(self, context: Context, state: SelfPlayState) -> dict[str, Population]:
        weights, names = [], []
        for member in range(self.population_size):
            copies = tree_index(state.checkpoints, member)
            for label, copy in self._kept(copies.returns).items():
                weights.append(copies.weights[copy])
                names.append(f"run{member}_{label}")
        return {"population": self._population(context.game, np.stack(weights), names)}

    def _kept(self, returns: np.ndarray) -> dict[str, int]:
        if not self.by_return:
            return {f"checkpoint{copy}": copy for copy in range(len(returns))}
        halfway = 1 + int(np.argmin(abs(returns[1:] - returns[-1] / 2)))
        return {"untrained": 0, "halfway": halfway, "final": -1}


def pooled(runs: Metrics) -> Metrics:
    """The metrics of stacked runs, as those of one."""
    xp = namespace(runs.tally.steps)
    tally = tree_map(lambda counts: xp.sum(counts, dtype=counts.dtype), runs.tally)
    return Metrics(tally, tree_map(xp.mean, runs.diagnostics))
