"""LIAM (Papoudakis et al., 2021): model the teammate from the ego's own observations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aht.algorithms.modelling import Features, ModellingEgo, ModellingNetwork
from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params, backend_of
from aht.core.networks.layout import Layout, dense_layer, lstm_layer, within
from aht.learning import Samples, register_algorithm
from aht.learning.objective import Batch
from aht_envs.arrays import Array, argmax, namespace, pick


@register_agent
@dataclass(frozen=True)
class LIAMNetwork(ModellingNetwork):
    """An LSTM over (o_t, a_{t−1}) gives z_t, from which two decoders predict the teammates."""

    kind = "liam"

    @property
    def belief_size(self) -> int:
        return self.latent_size

    @cached_property
    def model_layout(self) -> Layout:
        size, others = self.model_size, self.num_seats - 1
        layout = lstm_layer("encoder.lstm", self.observation_size + self.num_actions, size)
        layout |= dense_layer("encoder.0", size, size)
        layout |= dense_layer("encoder.out", size, self.latent_size, gain=1.0)
        for name, outputs in (("sees", len(self.varying)), ("does", self.num_actions)):
            layout |= dense_layer(f"{name}.0", self.latent_size, size)
            layout |= dense_layer(f"{name}.1", size, size)
            layout |= dense_layer(f"{name}.out", size, others * outputs, gain=0.01)
        return layout

    def initial_memory(self, players: int, dtype: Any = np.float32) -> np.ndarray:
        return np.zeros((players, 2 * self.model_size), dtype)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Features]:
        seen, cell = self.observation(params, inputs), within(params, "encoder.lstm")
        action = self.previous(inputs.previous_action[..., None], inputs, seen.dtype)
        x = namespace(seen).concat([seen, action], axis=-1)
        cell["input_kernel"], cell["input_bias"] = self.folded(
            cell["input_kernel"], cell["input_bias"], x
        )
        memory, x = backend_of(x).lstm(cell, memory, x, inputs.start)
        z = self.dense(params, "encoder.out", self.hidden(params, "encoder.0", x, "relu"))
        return memory, Features(seen, z)

    def decode(self, params: Params, z: Array) -> tuple[Array, Array]:
        """Each teammate's varying entries, and the log-probabilities of its action."""

        def decoder(name: str) -> Array:
            x = self.hidden(
                params, f"{name}.1", self.hidden(params, f"{name}.0", z, "relu"), "relu"
            )
            return self.by_teammate(self.dense(params, f"{name}.out", x))

        return decoder("sees"), backend_of(z).log_softmax(decoder("does"))


@register_algorithm
@dataclass(frozen=True)
class LIAM(ModellingEgo):
    """An ego that also learns to predict what its teammate sees and does.

    L_rec = ½ ‖ô′ − o′‖² − log p(a′ | z)
    """

    name = "liam"
    network_kind = LIAMNetwork
    own_statistics = ("observation_error", "action_loss", "action_accuracy")

    def own_loss(
        self, network: Any, params: Params, features: Any, samples: Samples, batch: Batch
    ) -> tuple[Array, list[Array]]:
        xp, truth = namespace(batch.share), samples.extra
        observation, log_policy = network.decode(params, features.belief)
        errors = (observation - xp.astype(truth.observation, observation.dtype)) ** 2
        surprise = -xp.sum(pick(log_policy, truth.action), axis=-1)
        right = xp.astype(argmax(log_policy) == truth.action, surprise.dtype)
        loss = self.reconstruction_coef * (xp.sum(errors, axis=(-2, -1)) / 2 + surprise)
        return loss, [xp.mean(errors, axis=(-2, -1)), surprise, xp.mean(right, axis=-1)]
