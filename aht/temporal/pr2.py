"""Critics of probabilistic recursive reasoning (Wen et al., 2019), for PR2-IQL and PR2-IPPO.

A critic gives Q(x, a, b), where a is the agent's action and b is the others' joint action. The
others are assumed to reply by ρ(b | x, a) = softmax_b Q(x, a, b), so an action is worth

    Q̃(x, a) = Σ_b ρ(b | x, a) Q(x, a, b).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from aht.core.backend import Params, backend_of
from aht.core.networks.layout import Layout, Weight, dense_layer
from aht_envs import UserError
from aht_envs.arrays import Array, constant, draw_below, namespace, one_hot, pick
from aht_envs.settings import setting

MAX_JOINT_OUTPUTS = 65_536
AUTO_JOINT_OUTPUTS = 4_096
_WHOLE_TABLE = 128
"""Up to this many outputs, computing them all is faster than looking up one's weights."""


def soft_value(values: Array) -> Array:
    """Σ_k softmax(values)_k · values_k along the last axis."""
    xp = namespace(values)
    odds = xp.exp(values - xp.max(values, axis=-1, keepdims=True))
    return xp.sum(odds * values, axis=-1) / xp.sum(odds, axis=-1)


@dataclass(frozen=True)
class Critic(ABC):
    """A network's last layers, on features [..., F]. `name` begins their parameters' names."""

    name: str
    num_actions: int
    num_others: int
    samples: int
    activation: str

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @property
    def noise_size(self) -> int:
        """Uniform numbers that `expected` reads."""
        return 0

    def layout(self, features: int, gain: float) -> Layout:
        """`gain` is that of the output layer."""
        return dense_layer(f"{self.name}.out", features, self.outputs, gain)

    def width(self, features: int) -> int:
        """The size of the largest array that `expected` makes for one x."""
        return self.outputs

    @abstractmethod
    def played(self, params: Params, features: Array, action: Array, others: Array) -> Array:
        """Q(x, a, b) [...] of actions [...] and the others' actions [..., N − 1]."""

    @abstractmethod
    def expected(self, params: Params, features: Array, noise: Array) -> Array:
        """Q̃(x, ·), [..., A]. Noise is [..., noise_size], or [noise_size] for all rows alike."""

    def _dense(self, params: Params, layer: str, x: Array) -> Array:
        kernel, bias = (params[f"{self.name}.{layer}.{part}"] for part in ("kernel", "bias"))
        return backend_of(x).dense(x, kernel, bias)

    def _table(self, params: Params, features: Array, *shape: int) -> Array:
        """The outputs, [..., A, *shape]."""
        outputs = self._dense(params, "out", features)
        return outputs.reshape((*features.shape[:-1], self.num_actions, *shape))


class Joint(Critic):
    """One output for each of the Aᴺ joint actions, with the agent's own varying slowest."""

    @property
    def outputs(self) -> int:
        return self.num_actions ** (self.num_others + 1)

    def played(self, params: Params, features: Array, action: Array, others: Array) -> Array:
        xp, cell = namespace(features), action
        for other in range(self.num_others):
            cell = cell * self.num_actions + others[..., other]
        if self.outputs <= _WHOLE_TABLE:
            return pick(self._dense(params, "out", features), cell)
        cells, layer = xp.reshape(cell, (-1,)), f"{self.name}.out"
        kernel = xp.reshape(xp.take(params[f"{layer}.kernel"].T, cells, axis=0), features.shape)
        bias = xp.reshape(xp.take(params[f"{layer}.bias"], cells, axis=0), cell.shape)
        return xp.sum(features * kernel, axis=-1) + bias

    def expected(self, params: Params, features: Array, noise: Array) -> Array:
        return soft_value(self._table(params, features, -1))


class Factored(Critic):
    """Q = Σ_j u_j(x, a, b_j). The softmax of a sum factorises, so Q̃ is exact and cheap.

    It cannot express a payoff that needs two of the others at once.
    """

    @property
    def outputs(self) -> int:
        return self.num_others * self.num_actions**2

    def played(self, params: Params, features: Array, action: Array, others: Array) -> Array:
        parts = pick(self._table(params, features, self.num_others, -1), action)
        return namespace(parts).sum(pick(parts, others), axis=-1)

    def expected(self, params: Params, features: Array, noise: Array) -> Array:
        parts = soft_value(self._table(params, features, self.num_others, -1))
        return namespace(parts).sum(parts, axis=-1)


class Sampled(Critic):
    """A hidden layer reads b beside the features, and Q̃ weighs K uniform draws of b.

    It expresses any payoff, with a bias of O(1 / K), but may miss a rare joint action.
    """

    @property
    def outputs(self) -> int:
        return self.num_actions

    @property
    def noise_size(self) -> int:
        return self.samples * self.num_others

    def layout(self, features: int, gain: float) -> Layout:
        replies = Weight((self.num_others * self.num_actions, features), 2**0.5)
        mixing = dense_layer(f"{self.name}.mix", features, features)
        return mixing | {f"{self.name}.mix.replies": replies} | super().layout(features, gain)

    def width(self, features: int) -> int:
        return self.samples * max(features, self.num_others * self.num_actions)

    def played(self, params: Params, features: Array, action: Array, others: Array) -> Array:
        return pick(self._against(params, features, others[..., None, :])[..., 0, :], action)

    def expected(self, params: Params, features: Array, noise: Array) -> Array:
        xp = namespace(features)
        lots = xp.reshape(noise, (*noise.shape[:-1], self.samples, self.num_others))
        values = self._against(params, features, draw_below(self.num_actions, lots))
        return soft_value(xp.matrix_transpose(values))

    def _against(self, params: Params, features: Array, replies: Array) -> Array:
        """Q(x, ·, b_k), [..., K, A], for replies [..., K, N − 1]."""
        xp, backend = namespace(features), backend_of(features)
        coded = xp.astype(one_hot(replies, self.num_actions), features.dtype)
        kernel = params[f"{self.name}.mix.replies"]
        no_bias = constant(np.zeros(kernel.shape[1]), features, features.dtype)
        of_replies = backend.dense(xp.reshape(coded, (*replies.shape[:-1], -1)), kernel, no_bias)
        mixed = self._dense(params, "mix", features)[..., None, :] + of_replies
        return self._dense(params, "out", backend.activation(self.activation, mixed))


CRITICS: dict[str, type[Critic]] = {"joint": Joint, "factored": Factored, "sampled": Sampled}


def critic_form(kind: str, num_actions: int, num_seats: int) -> str:
    """A value of `pr2_critic` with `auto` resolved."""
    if kind != "auto":
        return kind
    return "joint" if num_actions**num_seats <= AUTO_JOINT_OUTPUTS else "factored"


def make_critic(
    kind: str, name: str, *, num_actions: int, num_seats: int, samples: int, activation: str
) -> Critic:
    """The critic that a value of `pr2_critic` stands for in a game of these sizes."""
    if num_seats < 2:
        raise UserError("PR2 reasons about other players, and this game has only one seat.")
    kind, outputs = critic_form(kind, num_actions, num_seats), num_actions**num_seats
    if kind == "joint" and outputs > MAX_JOINT_OUTPUTS:
        raise UserError(
            f"pr2_critic=joint needs {num_actions}^{num_seats} = {outputs:,} outputs, above the "
            f"limit of {MAX_JOINT_OUTPUTS:,}: use pr2_critic=factored or pr2_critic=sampled."
        )
    return CRITICS[kind](name, num_actions, num_seats - 1, samples, activation)


@dataclass(frozen=True)
class PR2:
    """The settings that PR2 adds to a learner."""

    pr2_critic: str = setting(
        "auto",
        f"The form of Q; auto is joint up to {AUTO_JOINT_OUTPUTS:,} outputs, then factored.",
        choices=("auto", *CRITICS),
    )
    pr2_samples: int = setting(64, "K: the replies that `sampled` draws.", low=1, high=4096)
