"""MeLIBA (Zintgraf et al., 2021): act on a variational belief about the teammate."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aht.algorithms.modelling import Features, ModellingEgo, ModellingNetwork
from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params, backend_of
from aht.core.networks.layout import Layout, dense_layer, gru_layer, within
from aht.core.population import Population
from aht.core.trees import tree_reshape
from aht.learning import Context, Samples, register_algorithm, setting
from aht.learning.objective import Batch
from aht_envs import Game
from aht_envs.arrays import Array, halves, indices, namespace, pick, select
from aht_envs.settings import at_most

MAX_DECODED = 2**21


@register_agent
@dataclass(frozen=True)
class MeLIBANetwork(ModellingNetwork):
    """A GRU over o_t and the previous joint action and reward gives a Gaussian belief q_t.

    A belief is the means of a permanent latent m and a temporal latent m̃, then their log-variances.
    """

    kind, reads_teammate_actions = "meliba", True

    @property
    def belief_size(self) -> int:
        return 4 * self.latent_size

    @cached_property
    def model_layout(self) -> Layout:
        size, latent, small = self.model_size, self.latent_size, self.model_size // 2
        return {
            **dense_layer("encoder.observation", self.observation_size, size),
            **dense_layer("encoder.actions", self.num_seats * self.num_actions, size),
            **dense_layer("encoder.reward", 1, size),
            **dense_layer("encoder.0", 3 * size, size),
            **gru_layer("encoder.gru", size, size),
            **dense_layer("encoder.1", size, size),
            **dense_layer("encoder.out", size, self.belief_size, gain=0.01),
            **dense_layer("decoder.observation", self.observation_size, size),
            **dense_layer("decoder.permanent", latent, small),
            **dense_layer("decoder.start", small + latent, size, gain=1.0),
            **gru_layer("decoder.gru", size + small, size),
            **dense_layer("decoder.out", size, (self.num_seats - 1) * self.num_actions, gain=0.01),
        }

    def initial_memory(self, players: int, dtype: Any = np.float32) -> np.ndarray:
        return np.zeros((players, self.model_size), dtype)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Features]:
        seen = self.observation(params, inputs)
        xp, own = namespace(seen), inputs.previous_action[..., None]
        joint = xp.concat([own, inputs.others_previous_actions], axis=-1)
        sources = {
            "observation": seen,
            "actions": self.previous(joint, inputs, seen.dtype),
            "reward": xp.astype(inputs.previous_reward[..., None], seen.dtype),
        }
        parts = [self.hidden(params, f"encoder.{name}", x, "relu") for name, x in sources.items()]
        x = self.hidden(params, "encoder.0", xp.concat(parts, axis=-1), "relu")
        memory, x = backend_of(x).gru(within(params, "encoder.gru"), memory, x, inputs.start)
        return memory, Features(seen, self.belief(params, x))

    def belief(self, params: Params, memory: Array) -> Array:
        return self.dense(params, "encoder.out", self.hidden(params, "encoder.1", memory, "relu"))

    def decode(self, params: Params, latents: Array, observations: Array) -> Array:
        """Log-policies [K, R, N − 1, A] along observations [K, R, D], from (m, m̃)."""
        xp, cut = namespace(latents), self.latent_size
        permanent = self.hidden(params, "decoder.permanent", latents[:, :cut], "relu")
        memory = self.dense(
            params, "decoder.start", xp.concat([permanent, latents[:, cut:]], axis=1)
        )
        seen = self.hidden(params, "decoder.observation", observations, "relu")
        x = xp.concat([seen, xp.broadcast_to(permanent, (len(seen), *permanent.shape))], axis=-1)
        never = xp.zeros_like(x[..., 0], dtype=xp.bool)
        _, x = backend_of(x).gru(within(params, "decoder.gru"), memory, x, never)
        return backend_of(x).log_softmax(self.by_teammate(self.dense(params, "decoder.out", x)))


@register_algorithm
@dataclass(frozen=True)
class MeLIBA(ModellingEgo):
    """An ego whose belief must predict the teammate's coming actions. It is told the past ones.

    L_vae = mean_t [ c_rec Σ_{k≥t} −log p(a′_k | m, m̃, o_{t..k}) + β KL(q_t ‖ q_{t−1}) ]
    """

    name = "meliba"
    network_kind = MeLIBANetwork
    own_statistics = ("action_loss", "belief_kl")

    kl_coef: float = setting(0.05, "β: the weight of the KL between successive beliefs.")
    anchors: int = setting(8, "Steps t of each sequence that are drawn to decode from.", low=1)
    horizon: int = setting(8, "The most steps that are decoded from each.", low=1)

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        decoded = min(self.anchors, self.num_steps) * min(self.horizon, self.num_steps)
        at_most(MAX_DECODED, "num_envs × anchors × horizon", self.num_envs * decoded)

    def own_noise(self, context: Context, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Anchors, and a standard normal vector for each (Box and Muller)."""
        xp, noise = namespace(context.done), context.noise.named("latents")
        order = xp.argsort(noise.named("anchors").uniform(*shape, self.num_steps), stable=True)
        anchors = order[..., : self.anchors]
        lots = xp.astype(
            noise.uniform(2, *anchors.shape, self.latent_size), getattr(xp, context.dtype)
        )
        radius, angle = xp.sqrt(-2 * xp.log(lots[0])), 2 * math.pi * lots[1]
        return anchors, xp.concat([radius * xp.cos(angle), radius * xp.sin(angle)], axis=-1)

    def own_loss(
        self, network: Any, params: Params, features: Any, samples: Samples, batch: Batch
    ) -> tuple[Array, list[Array]]:
        xp = namespace(batch.share)
        surprise = self.surprise(network, params, features, samples, *batch.noise)
        earlier = [network.belief(params, samples.memory)[:, None], features.belief[:, :-1]]
        prior = select(samples.inputs.start, 0.0, xp.concat(earlier, axis=1))
        change = gaussian_kl(features.belief, prior)
        by_delay = xp.mean(surprise, axis=2, keepdims=True)
        loss = self.reconstruction_coef * xp.sum(by_delay, axis=0) + self.kl_coef * change
        return loss, [xp.broadcast_to(by_delay[0], change.shape), change]

    def surprise(
        self,
        network: Any,
        params: Params,
        features: Features,
        samples: Samples,
        anchors: Array,
        normal: Array,
    ) -> Array:
        """−log p(a′_k) as [k − t, B, anchor], and 0 past the end of the episode or the rollout."""
        xp, (sequences, steps) = namespace(normal), samples.action.shape
        rows = indices(sequences, normal)[:, None]
        mean, log_variance = halves(features.belief[rows, anchors])
        latents = mean + xp.exp(log_variance / 2) * normal

        times = anchors + indices(min(self.horizon, steps), normal)[:, None, None]
        at = (rows, xp.where(times < steps, times, 0))
        episode = xp.cumulative_sum(xp.astype(samples.inputs.start, xp.int32), axis=1)
        counts = (times < steps) & (episode[at] == episode[rows, anchors])
        seen, done = tree_reshape(
            (features.observation[at], samples.extra.action[at]), 3, (len(times), -1)
        )
        log_policy = network.decode(params, tree_reshape(latents, 2, (-1,)), seen)
        return xp.where(
            counts, -xp.reshape(xp.sum(pick(log_policy, done), axis=-1), counts.shape), 0.0
        )


def gaussian_kl(belief: Array, prior: Array) -> Array:
    """KL(belief ‖ prior) between diagonal Gaussians, each given as means, then log-variances."""
    xp, (mean, spread), (prior_mean, prior_spread) = (
        namespace(belief),
        halves(belief),
        halves(prior),
    )
    wider = spread - prior_spread
    return (
        xp.sum(xp.expm1(wider) - wider + (mean - prior_mean) ** 2 * xp.exp(-prior_spread), axis=-1)
        / 2
    )
