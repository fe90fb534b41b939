"""The feed-forward network and the two gated recurrent ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params, backend_of
from aht.core.networks.base import Network
from aht.core.networks.layout import Layout, dense_layer, gru_layer, lstm_layer, within
from aht_envs.arrays import Array


@register_agent
@dataclass(frozen=True)
class MLP(Network):
    """A separate actor and critic, each with two hidden layers."""

    kind, recurrent, head_layers = "mlp", False, 2

    @cached_property
    def layout(self) -> Layout:
        return self.heads_layout(self.observation_size, gain=2**0.5)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        return memory, self.observation(params, inputs)


@register_agent
@dataclass(frozen=True)
class GRU(Network):
    """A dense layer and a GRU (Cho et al., 2014), shared by heads with one hidden layer each.

        r, z = σ(x W + b + h U)        c = tanh(x W + b + r ⊙ (h U + b′))
        h ← (1 − z) ⊙ c + z ⊙ h

    W, b and U hold the blocks of r, z and c side by side, in that order.
    """

    kind = "gru"

    @cached_property
    def layout(self) -> Layout:
        size = self.hidden_size
        embed = dense_layer("embed", self.observation_size, size)
        return embed | gru_layer("gru", size, size) | self.heads_layout(size, gain=2.0)

    def initial_memory(self, players: int, dtype: Any = np.float32) -> np.ndarray:
        return np.zeros((players, self.hidden_size), dtype)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        x = self.hidden(params, "embed", self.observation(params, inputs))
        return backend_of(x).gru(within(params, "gru"), memory, x, inputs.start)


@register_agent
@dataclass(frozen=True)
class LSTM(Network):
    """Like `GRU`, with an LSTM (Hochreiter and Schmidhuber, 1997). The memory is h, then c.

    i, f, g, o = x W + b + h U
    c ← σ(f) ⊙ c + σ(i) ⊙ tanh g        h ← σ(o) ⊙ tanh c
    """

    kind = "lstm"

    @cached_property
    def layout(self) -> Layout:
        size = self.hidden_size
        embed = dense_layer("embed", self.observation_size, size)
        return embed | lstm_layer("lstm", size, size) | self.heads_layout(size, gain=2.0)

    def initial_memory(self, players: int, dtype: Any = np.float32) -> np.ndarray:
        return np.zeros((players, 2 * self.hidden_size), dtype)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        x = self.hidden(params, "embed", self.observation(params, inputs))
        return backend_of(x).lstm(within(params, "lstm"), memory, x, inputs.start)
