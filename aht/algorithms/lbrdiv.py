"""L-BRDiv (Rahman et al., 2024): BRDiv with its weights learned as Lagrange multipliers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.algorithms.brdiv import Pairs, PairsState
from aht.learning import Context, Metrics, Samples, register_algorithm, setting
from aht.learning.schedules import ramp, warmup_setting
from aht_envs.arrays import Array, indices, namespace, one_hot


class Multipliers(NamedTuple):
    """[n, n], with zeros on the multipliers' diagonals."""

    alpha: Array
    """For C_ii ≥ C_ji + τ."""
    beta: Array
    """For C_ii ≥ C_ij + τ."""
    estimate: Array
    """Ĉ_ij: the mean value target when that pair last played."""
    known: Array


@register_algorithm
@dataclass(frozen=True)
class LBRDiv(Pairs):
    """Pairs that do as well as they can while beating all their cross-play by a margin."""

    name = "lbrdiv"

    margin: float = setting(0.1, "τ: the least gap, in discounted value, to any cross-play.")
    multiplier_lr: float = setting(0.05, "η: the multipliers' step size.")
    warmup: float = warmup_setting("η")

    def init(self, context: Context) -> PairsState:
        shape = (self.population_size, self.population_size)
        zeros = np.zeros(shape, context.dtype)
        multipliers = Multipliers(zeros, zeros, zeros, np.zeros(shape, bool))
        return super().init(context)._replace(multipliers=multipliers)

    def update(self, context: Context, state: PairsState) -> tuple[PairsState, Metrics]:
        xp, weights = namespace(context.done), lagrangian(state.multipliers)
        state, metrics, samples = self.climb(
            context, state, weights * self.population_size / 2, xp.linalg.diagonal(weights) / 2
        )
        rate = self.multiplier_lr * ramp(context, self.warmup)
        multipliers = self._tightened(self._estimated(state.multipliers, samples), rate)
        metrics.diagnostics["multipliers"] = xp.sum(multipliers.alpha + multipliers.beta)
        return state._replace(multipliers=multipliers), metrics

    def findings(self, state: PairsState) -> dict[str, Any]:
        return {"alpha": state.multipliers.alpha, "beta": state.multipliers.beta}

    def _estimated(self, old: Multipliers, samples: Samples) -> Multipliers:
        xp, target = namespace(old.known), samples.target
        i, j = xp.astype(one_hot(samples.member, self.population_size), target.dtype)
        counts = xp.tensordot(i, j, axes=((0, 1), (0, 1)))
        totals = xp.tensordot(i * xp.mean(target, axis=0)[..., None], j, axes=((0, 1), (0, 1)))
        met = counts > 0
        estimate = xp.where(met, totals / xp.where(met, counts, 1.0), old.estimate)
        return old._replace(estimate=estimate, known=old.known | met)

    def _tightened(self, old: Multipliers, rate: Array) -> Multipliers:
        """α_ij ← max(0, α_ij − η (Ĉ_ii − Ĉ_ji − τ)), and β_ij likewise with Ĉ_ij."""
        xp = namespace(old.known)
        own, own_known = (xp.linalg.diagonal(x)[:, None] for x in (old.estimate, old.known))
        comparable = own_known & ~_diagonal(old.known)

        def step(multiplier: Array, rival: Array, known: Array) -> Array:
            moved = multiplier - rate * (own - rival - self.margin)
            return xp.where(comparable & known, xp.where(moved > 0, moved, 0.0), multiplier)

        return old._replace(
            alpha=step(old.alpha, old.estimate.T, old.known.T),
            beta=step(old.beta, old.estimate, old.known),
        )


def lagrangian(multipliers: Multipliers) -> Array:
    """Each C_ij's coefficient: W_ii = 1 + Σ_j (α_ij + β_ij), and W_ij = −(α_ji + β_ij)."""
    xp, alpha, beta = namespace(multipliers.alpha), multipliers.alpha, multipliers.beta
    return xp.where(_diagonal(alpha), 1 + xp.sum(alpha + beta, axis=1), -(alpha.T + beta))


def _diagonal(square: Array) -> Array:
    return one_hot(indices(len(square), square), len(square))
