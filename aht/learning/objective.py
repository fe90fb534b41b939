"""The gradient of the PPO loss on a minibatch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from aht.core.backend import Params, backend_of
from aht.core.networks import Network
from aht.core.trees import tree_reshape, tree_take
from aht.learning import loss
from aht.learning.samples import Samples, replay
from aht_envs.arrays import Array, indices, namespace, pick

STATISTICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
MAX_TILE = 512
"""Steps of one member that are differentiated together. More no longer fit a core's cache."""


class Batch(NamedTuple):
    """Some sequences of the samples, with what had to be worked out over all of them."""

    rows: Array  # [B]
    signal: Array  # [B, T]: Ŝ
    share: Array  # [B, T]: 1 / the number of samples in the term
    noise: Any = None


OwnLoss: TypeAlias = Callable[[Network, Params, Any, Samples, Batch], tuple[Array, list[Array]]]


@dataclass(frozen=True)
class Objective:
    """L = Σ_terms (L_pg + c_v L_v − c_H · entropy).

    Statistics are sums over terms: `STATISTICS`, those of `own_loss`, and last the terms' number.
    """

    network: Network
    samples: Samples
    num_terms: int
    clip_eps: Array
    vf_coef: Array
    ent_coef: Array
    own_loss: OwnLoss
    shared_scale: bool = False
    value_loss: Callable[..., Array] = loss.value_loss

    def gradient(self, weights: Array, rows: Array, noise: Any = None) -> tuple[Array, Array]:
        """The flat gradient on some sequences, and the statistics."""
        batch = Batch(rows, *self._standardised(rows, self.samples.term[rows]), noise)
        params = self.network.unflatten(weights)
        return backend_of(weights).gradient(partial(self._loss, self.samples), params, batch)

    def member_gradient(
        self, weights: Array, rows: Array, member: Array, members: int
    ) -> tuple[Array, Array]:
        """The same for one of several members, at the cost of its own samples only."""
        xp, samples, steps = namespace(weights), self.samples, self.samples.term.shape[1]
        term = xp.where(samples.member[rows] == member, samples.term[rows], -1)
        batch, tile = Batch(rows, *self._standardised(rows, term)), -(-len(rows) // members)
        if not self.network.recurrent:  # Without memory, every step is a sequence of its own.
            samples = tree_reshape(samples, 2, (-1, 1))
            rows = xp.reshape(rows[:, None] * steps + indices(steps, rows), (-1,))
            batch = Batch(rows, *tree_reshape(batch[1:3], 2, (-1, 1)))
            tile = min(MAX_TILE, 16 * -(-len(rows) // (32 * members)))
        return backend_of(weights).sparse_gradient(
            partial(self._loss, samples),
            self.network.unflatten(weights),
            batch,
            xp.any(batch.share > 0, axis=1),
            tile,
        )

    def _standardised(self, rows: Array, term: Array) -> tuple[Array, Array]:
        signal = self.samples.signal[rows]
        return loss.standardise(signal, term, self.num_terms, shared_scale=self.shared_scale)

    def _loss(self, samples: Samples, params: Params, batch: Batch) -> tuple[Array, Array]:
        xp, chosen, eps = namespace(batch.share), tree_take(samples, batch.rows), self.clip_eps
        log_policy, value, features = replay(self.network, params, chosen)
        log_ratio = pick(log_policy, chosen.action) - chosen.log_probability
        ratio = xp.exp(log_ratio)
        parts = [
            loss.policy_loss(ratio=ratio, signal=chosen.weight * batch.signal, clip_eps=eps),
            self.value_loss(
                value=value, old_value=chosen.value, target=chosen.target, clip_eps=eps
            ),
            loss.entropy(log_policy),
            ratio - 1 - log_ratio,
            xp.astype(abs(ratio - 1) > eps, ratio.dtype),
        ]
        each = parts[0] + self.vf_coef * parts[1] - self.ent_coef * chosen.exploration * parts[2]
        own, statistics = self.own_loss(self.network, params, features, chosen, batch)
        parts += [*statistics, xp.ones_like(each)]
        total = xp.sum(batch.share * chosen.emphasis * (each + own))
        return total, xp.sum(batch.share * xp.stack(parts), axis=(1, 2))


def diagnose(statistics: Array, samples: Samples, own: tuple[str, ...] = ()) -> dict[str, Array]:
    """Curves from the statistics [..., K] of all gradient steps: means over steps and terms."""
    xp = namespace(statistics)
    sums = xp.sum(xp.reshape(statistics, (-1, statistics.shape[-1])), axis=0)
    means = {name: sums[index] / sums[-1] for index, name in enumerate(STATISTICS + own)}
    unexplained = xp.var(samples.target - samples.value) / (xp.var(samples.target) + 1e-8)
    return means | {"explained_variance": 1 - unexplained}
