"""A network without a critic, fitted to recorded play."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params
from aht.core.networks import NETWORKS, Network
from aht.core.networks.layout import Layout
from aht_envs import Game
from aht_envs.arrays import Array


@register_agent
@dataclass(frozen=True)
class Clone(Network):
    """The actor of any kind of network. It reads the observation."""

    kind = "clone"

    network: str = "mlp"

    @classmethod
    def example_view(cls, game: Game[Any]) -> Any:
        return cls.view(game, game.reset(np.full((1, game.spec.reset_noise), 0.5, np.float32)))

    @cached_property
    def body(self) -> Network:
        sizes = (self.observation_size, self.num_actions, self.hidden_size)
        return NETWORKS[self.network](*sizes, self.activation, fixed_inputs=self.fixed_inputs)

    @cached_property
    def layout(self) -> Layout:
        return {k: v for k, v in self.body.layout.items() if not k.startswith("critic.")}

    def initial_params(self, random: np.random.Generator) -> Params:
        made = self.body.initial_params(random)  # S5 draws some in a way of its own.
        return {
            name: made[name] if self.body.layout.get(name) == weight else weight.initial(random)
            for name, weight in self.layout.items()
        }

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Any:
        return self.body.initial_memory(players, dtype)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Any]:
        return self.body.encode(params, memory, inputs)

    def head(self, params: Params, name: str, features: Any) -> Array:
        return self.body.head(params, name, features)


@dataclass(frozen=True)
class FeatureClone(Clone):
    """Reads features that its `view` makes of the state, from which a few games teach more."""

    @classmethod
    def for_game(cls, game: Game[Any], **fields: Any) -> Self:
        return cls(cls.example_view(game).shape[-1], game.spec.num_actions, **fields)
