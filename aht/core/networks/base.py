"""What every network shares: an encoder under an actor head and a critic head."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, sample
from aht.core.backend import Params, backend_of
from aht.core.networks.layout import Layout, dense_layer
from aht.core.trees import tree_index
from aht_envs import Game
from aht_envs.arrays import Array, argmax, constant, namespace, one_hot, pick

ACTIVATIONS = ("tanh", "relu")
_ILLEGAL_LOGIT = -1e9  # Finite, so that an illegal action adds 0 · logit = 0 to the entropy.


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
    critic_heads: int = 1
    """Values that the critic gives, such as one per partner. The actor never knows which."""

    is_network = True
    recurrent: ClassVar[bool] = True

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """Every parameter, in the order of the flat vector."""

    @abstractmethod
    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Any]:
        """The memory after a sequence, and the features at each of its steps."""

    @property
    def head_layers(self) -> int:
        return 1

    @property
    def noise_size(self) -> int:
        return self.num_actions

    @classmethod
    def for_game(cls, game: Game[Any], **fields: Any) -> Self:
        spec, low = game.spec, game.spec.observation_low
        fixed = np.delete(np.arange(spec.observation_size), spec.varying)
        constants = tuple(zip(fixed.tolist(), low[fixed].tolist(), strict=True))
        return cls(spec.observation_size, spec.num_actions, fixed_inputs=constants, **fields)

    @staticmethod
    def view(game: Game[Any], state: Any) -> Array:
        return game.observe_varying(state)

    def fits(self, game: Game[Any]) -> bool:
        made, shape = (
            self.for_game(game),
            attrgetter("observation_size", "num_actions", "fixed_inputs"),
        )
        return shape(self) == shape(made)

    def log_policy(self, params: Params, features: Any, legal: Array) -> Array:
        logits = self.head(params, "actor", features)
        return backend_of(logits).log_softmax(
            namespace(logits).where(legal, logits, _ILLEGAL_LOGIT)
        )

    def value(self, params: Params, features: Any, head: Array = None) -> Array:
        values = self.head(params, "critic", features)
        return values[..., 0] if head is None or self.critic_heads == 1 else pick(values, head)

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp = namespace(noise)
        memory, features = self.encode(params, memory, tree_index(inputs, None))
        policy = xp.exp(self.log_policy(params, tree_index(features, 0), inputs.legal))
        if self.greedy:
            policy = xp.astype(one_hot(argmax(policy), self.num_actions), policy.dtype)
        return Decision(sample(policy, noise), policy, memory)

    def initial_params(self, random: np.random.Generator) -> Params:
        return {name: weight.initial(random) for name, weight in self.layout.items()}

    def initial_weights(self, random: np.random.Generator, dtype: Any) -> np.ndarray:
        """The flat vector that training starts from."""
        return self.flatten(self.initial_params(random), dtype)

    def flatten(self, params: Params, dtype: Any) -> np.ndarray:
        return np.concatenate([params[name].ravel() for name in self.layout]).astype(dtype)

    def unflatten(self, weights: Array) -> Params:
        """Named parameters [..., *shape] from flat vectors [..., P]."""
        params, offset = {}, 0
        for name, weight in self.layout.items():
            end = offset + math.prod(weight.shape)
            params[name] = weights[..., offset:end].reshape((*weights.shape[:-1], *weight.shape))
            offset = end
        return params

    def heads_layout(self, features: int, gain: float) -> Layout:
        sizes = [features] + [self.hidden_size] * self.head_layers
        layout: Layout = {}
        outputs = {"actor": (self.num_actions, 0.01), "critic": (self.critic_heads, 1.0)}
        for head, last in outputs.items():
            for layer in range(self.head_layers):
                layout |= dense_layer(f"{head}.{layer}", sizes[layer], sizes[layer + 1], gain)
            layout |= dense_layer(f"{head}.out", sizes[-1], *last)
        return layout

    def head(self, params: Params, name: str, features: Any) -> Array:
        for layer in range(self.head_layers):
            features = self.hidden(params, f"{name}.{layer}", features)
        return self.dense(params, f"{name}.out", features)

    def hidden(self, params: Params, name: str, x: Array, activation: str = "") -> Array:
        return backend_of(x).activation(activation or self.activation, self.dense(params, name, x))

    def dense(self, params: Params, name: str, x: Array) -> Array:
        kernel, bias = self.folded(params[f"{name}.kernel"], params[f"{name}.bias"], x)
        return backend_of(x).dense(x, kernel, bias)

    def folded(self, kernel: Array, bias: Array, x: Array) -> tuple[Array, Array]:
        """A layer's kernel and bias for an input that may begin with `observation`.

        x W = x_varying W_varying + constants W: the same function and gradients, for less work.
        """
        if x.shape[-1] == kernel.shape[0]:
            return kernel, bias
        fixed, values = [at for at, _ in self.fixed_inputs], np.zeros(kernel.shape[0])
        values[fixed] = [value for _, value in self.fixed_inputs]
        rest = constant(np.delete(np.arange(len(values)), fixed), x)
        return kernel[rest], bias + constant(values, x, x.dtype) @ kernel

    def observation(self, params: Params, inputs: Inputs) -> Array:
        """The varying entries, at the precision of the weights. `inputs` may have all."""
        seen = inputs.observation
        if seen.shape[-1] != len(self.varying):
            seen = seen[..., constant(self.varying, seen)]
        return namespace(seen).astype(seen, params["actor.out.bias"].dtype)

    @cached_property
    def varying(self) -> np.ndarray:
        return np.delete(np.arange(self.observation_size), [at for at, _ in self.fixed_inputs])
