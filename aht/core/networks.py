"""Actor-critic networks, specified once; each backend supplies the layers."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, register_agent, sample
from aht.core.backend import Params, backend_of
from aht.core.trees import tree_index
from aht_envs import Game
from aht_envs.arrays import Array, argmax, constant, namespace, one_hot
from aht_envs.names import Registry

ACTIVATIONS = ("tanh", "relu")
_ILLEGAL_LOGIT = -1e9  # Finite, so that an illegal action adds 0 · logit = 0 to the entropy.


class Weight(NamedTuple):
    """An array's shape and start: orthogonal with this gain in each block, or zero."""

    shape: tuple[int, ...]
    gain: float = 0.0
    blocks: int = 1

    def initial(self, random: np.random.Generator) -> np.ndarray:
        if not self.gain:
            return np.zeros(self.shape)
        rows, columns = self.shape[0], self.shape[1] // self.blocks
        blocks = [_orthogonal(random, rows, columns) for _ in range(self.blocks)]
        return self.gain * np.concatenate(blocks, axis=1)


def _orthogonal(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    q, r = np.linalg.qr(random.normal(size=(max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T


def dense_layer(name: str, inputs: int, outputs: int, gain: float) -> dict[str, Weight]:
    return {f"{name}.kernel": Weight((inputs, outputs), gain), f"{name}.bias": Weight((outputs,))}


@dataclass(frozen=True)
class Network(Agent):
    """An encoder with an actor head and a critic head. Sequences are [T, B, ...]."""

    observation_size: int
    num_actions: int
    hidden_size: int = 64
    activation: str = "tanh"
    greedy: bool = False
    """Whether it plays its likeliest action instead of sampling."""
    fixed_inputs: tuple[tuple[int, float], ...] = ()
    """(index, value) of the observation's entries that the rules keep constant."""

    recurrent: ClassVar[bool]
    head_layers: ClassVar[int]

    @property
    @abstractmethod
    def layout(self) -> dict[str, Weight]:
        """Every parameter, in the order of the flat vector."""

    @abstractmethod
    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        """The memory after a sequence, and the features at each of its steps."""

    @property
    def noise_size(self) -> int:
        return self.num_actions

    @classmethod
    def for_game(cls, game: Game[Any], hidden_size: int = 64, activation: str = "tanh") -> Self:
        spec, low = game.spec, game.spec.observation_low
        fixed = np.flatnonzero(low == spec.observation_high)[: spec.observation_size - 1]
        constants = tuple(zip(fixed.tolist(), low[fixed].tolist(), strict=True))
        sizes = (spec.observation_size, spec.num_actions, hidden_size)
        return cls(*sizes, activation, fixed_inputs=constants)

    def fits(self, game: Game[Any]) -> bool:
        made = self.for_game(game)
        sizes_match = (self.observation_size, self.num_actions) == (
            made.observation_size,
            made.num_actions,
        )
        return sizes_match and set(self.fixed_inputs) <= set(made.fixed_inputs)

    def log_policy(self, params: Params, features: Array, legal: Array) -> Array:
        logits = self._head(params, "actor", features)
        return backend_of(logits).log_softmax(
            namespace(logits).where(legal, logits, _ILLEGAL_LOGIT)
        )

    def value(self, params: Params, features: Array) -> Array:
        return self._head(params, "critic", features)[..., 0]

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp = namespace(noise)
        memory, features = self.encode(params, memory, tree_index(inputs, None))
        policy = xp.exp(self.log_policy(params, features[0], inputs.legal))
        if self.greedy:
            policy = xp.astype(one_hot(argmax(policy), self.num_actions), policy.dtype)
        return Decision(sample(policy, noise), policy, memory)

    def compact(self, inputs: Inputs) -> Inputs:
        """Drop the fixed entries of the observation, if that has not been done."""
        seen = inputs.observation
        if seen.shape[-1] == len(self._varying):
            return inputs
        return inputs._replace(observation=seen[..., constant(self._varying, seen)])

    def initial_weights(self, random: np.random.Generator, dtype: Any) -> np.ndarray:
        """The flat vector that training starts from."""
        parts = [weight.initial(random).ravel() for weight in self.layout.values()]
        return np.concatenate(parts).astype(dtype)

    def unflatten(self, weights: Array) -> Params:
        """Named parameters [..., *shape] from flat vectors [..., P]."""
        params, offset = {}, 0
        for name, weight in self.layout.items():
            end = offset + math.prod(weight.shape)
            params[name] = weights[..., offset:end].reshape((*weights.shape[:-1], *weight.shape))
            offset = end
        return params

    def _heads(self, features: int, gain: float) -> dict[str, Weight]:
        sizes = [features] + [self.hidden_size] * self.head_layers
        layout: dict[str, Weight] = {}
        for head, outputs, last_gain in (("actor", self.num_actions, 0.01), ("critic", 1, 1.0)):
            for layer in range(self.head_layers):
                layout |= dense_layer(f"{head}.{layer}", sizes[layer], sizes[layer + 1], gain)
            layout |= dense_layer(f"{head}.out", sizes[-1], outputs, last_gain)
        return layout

    def _head(self, params: Params, head: str, x: Array) -> Array:
        for layer in range(self.head_layers):
            x = self._hidden(params, f"{head}.{layer}", x)
        return backend_of(x).dense(x, params[f"{head}.out.kernel"], params[f"{head}.out.bias"])

    def _hidden(self, params: Params, name: str, x: Array) -> Array:
        backend, kernel, bias = backend_of(x), params[f"{name}.kernel"], params[f"{name}.bias"]
        if x.shape[-1] < kernel.shape[0]:
            # x W = x_varying W_varying + constants W: the same function and gradients, less work.
            values = np.zeros(self.observation_size)
            values[[at for at, _ in self.fixed_inputs]] = [value for _, value in self.fixed_inputs]
            bias = bias + constant(values, x, x.dtype) @ kernel
            kernel = kernel[constant(self._varying, x)]
        return backend.activation(self.activation, backend.dense(x, kernel, bias))

    @cached_property
    def _varying(self) -> np.ndarray:
        return np.delete(np.arange(self.observation_size), [at for at, _ in self.fixed_inputs])

    def _observation(self, params: Params, inputs: Inputs) -> Array:
        seen = self.compact(inputs).observation
        return namespace(seen).astype(seen, params["actor.out.bias"].dtype)


@register_agent
@dataclass(frozen=True)
class MLP(Network):
    """A separate actor and critic, each with two hidden layers."""

    kind, recurrent, head_layers = "mlp", False, 2

    @cached_property
    def layout(self) -> dict[str, Weight]:
        return self._heads(self.observation_size, gain=math.sqrt(2))

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        return memory, self._observation(params, inputs)


@register_agent
@dataclass(frozen=True)
class GRU(Network):
    """A dense layer and a GRU (Cho et al., 2014), shared by heads with one hidden layer each.

        r, z = σ(x W + b + h U)        c = tanh(x W + b + r ⊙ (h U + b′))
        h ← (1 − z) ⊙ c + z ⊙ h

    W, b and U hold the blocks of r, z and c side by side, in that order.
    """

    kind, recurrent, head_layers = "gru", True, 1

    @cached_property
    def layout(self) -> dict[str, Weight]:
        size = self.hidden_size
        return {
            **dense_layer("embed", self.observation_size, size, math.sqrt(2)),
            "gru.input_kernel": Weight((size, 3 * size), 1.0, blocks=3),
            "gru.input_bias": Weight((3 * size,)),
            "gru.hidden_kernel": Weight((size, 3 * size), 1.0, blocks=3),
            "gru.candidate_bias": Weight((size,)),
            **self._heads(size, gain=2.0),
        }

    def initial_memory(self, players: int, dtype: Any = np.float32) -> np.ndarray:
        return np.zeros((players, self.hidden_size), dtype)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        x = self._hidden(params, "embed", self._observation(params, inputs))
        cell = {name[4:]: value for name, value in params.items() if name.startswith("gru.")}
        return backend_of(x).gru(cell, memory, x, inputs.start)


NETWORKS: Registry[type[Network]] = Registry("network", {"mlp": MLP, "gru": GRU})
