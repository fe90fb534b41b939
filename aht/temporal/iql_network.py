"""The network of IQL and PR2-IQL, and the targets that it is trained towards."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from aht.core.agent import Decision, Inputs, register_agent, sample
from aht.core.backend import Params, backend_of
from aht.core.networks import Network
from aht.core.networks.layout import Layout, dense_layer, gru_layer, within
from aht.core.trees import tree_index
from aht.temporal.pr2 import Critic, make_critic
from aht_envs.arrays import Array, argmax, namespace, one_hot, pick

HEAD = "actor"
"""As in every network, the name of the head that actions are chosen by."""

Encoded: TypeAlias = tuple[Params, Array]
"""A network's parameters, and the features that they give."""


@register_agent
@dataclass(frozen=True)
class QNetwork(Network):
    """Two hidden layers, or one and a GRU, under a head of action values.

    It plays the best legal action, or a random one with the odds `params["epsilon"]`, if given.
    """

    kind = "q_network"

    network_kind: str = "mlp"

    @cached_property
    def layout(self) -> Layout:
        size = self.hidden_size
        if self.network_kind == "rnn":
            embed = dense_layer("embed", self.observation_size, size, 1.0)
            return embed | gru_layer("gru", size, size) | self.head_layout(1.0)
        embed = dense_layer("embed", self.observation_size, size)
        return embed | dense_layer("hidden", size, size) | self.head_layout(0.01)

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Any:
        return np.zeros((players, self.hidden_size), dtype) if self.network_kind == "rnn" else ()

    def encode(self, params: Params, memory: Any, inputs: Any) -> tuple[Any, Array]:
        """It reads only `inputs.observation` and `inputs.start`."""
        x = self.hidden(params, "embed", self.observation(params, inputs))
        if self.network_kind == "rnn":
            return backend_of(x).gru(within(params, "gru"), memory, x, inputs.start)
        return memory, self.hidden(params, "hidden", x)

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, actions = namespace(noise), self.num_actions
        memory, features = self.encode(params, memory, tree_index(inputs, None))
        values = self.action_values(params, features[0], noise[:, actions:])
        policy = xp.astype(one_hot(best(values, inputs.legal), actions), values.dtype)
        if "epsilon" in params:
            allowed = xp.astype(inputs.legal, values.dtype)
            uniform = allowed / xp.sum(allowed, axis=-1, keepdims=True)
            policy = policy + params["epsilon"] * (uniform - policy)
        return Decision(sample(policy, noise[:, :actions]), policy, memory)

    @property
    def form(self) -> str:
        """Heads of one form can take each other's weights."""
        return "plain"

    def head_layout(self, gain: float) -> Layout:
        return dense_layer(f"{HEAD}.out", self.hidden_size, self.num_actions, gain)

    @property
    def width(self) -> int:
        """The size of the largest array that one step makes."""
        return max(self.observation_size, 3 * self.hidden_size, self.num_actions)

    def action_values(self, params: Params, features: Array, noise: Array) -> Array:
        """What it acts on, [..., A]. Noise has what `noise_size` counts beyond the actions."""
        return self.dense(params, f"{HEAD}.out", features)

    def played(self, params: Params, features: Array, action: Array, others: Array) -> Array:
        """The value that is fitted, of a step's actions."""
        return pick(self.action_values(params, features, None), action)

    def worth(self, online: Encoded, target: Encoded, legal: Array, noise: Array) -> Array:
        """Double Q: what the target network makes of the online network's best action."""
        chosen = best(self.action_values(*online, noise), legal)
        return pick(self.action_values(*target, noise), chosen)


@register_agent
@dataclass(frozen=True)
class PR2QNetwork(QNetwork):
    """Its head values joint actions, and it acts on Q̃. See `aht.temporal.pr2`."""

    kind = "pr2_q_network"

    num_seats: int = 2
    pr2_critic: str = "auto"
    pr2_samples: int = 64

    @cached_property
    def critic(self) -> Critic:
        return make_critic(
            self.pr2_critic,
            HEAD,
            num_actions=self.num_actions,
            num_seats=self.num_seats,
            samples=self.pr2_samples,
            activation=self.activation,
        )

    @property
    def noise_size(self) -> int:
        return self.num_actions + self.critic.noise_size

    @property
    def form(self) -> str:
        return f"{type(self.critic).__name__.lower()} PR2"

    def head_layout(self, gain: float) -> Layout:
        return self.critic.layout(self.hidden_size, gain)

    @property
    def width(self) -> int:
        return max(super().width, self.critic.width(self.hidden_size))

    def action_values(self, params: Params, features: Array, noise: Array) -> Array:
        return self.critic.expected(params, features, noise)

    def played(self, params: Params, features: Array, action: Array, others: Array) -> Array:
        return self.critic.played(params, features, action, others)

    def worth(self, online: Encoded, target: Encoded, legal: Array, noise: Array) -> Array:
        """The target network's best Q̃: PR2 has no double Q."""
        values = self.action_values(*target, noise)
        return pick(values, best(values, legal))


def best(values: Array, legal: Array) -> Array:
    """The first legal action of the highest value."""
    return argmax(namespace(values).where(legal, values, -np.inf))
