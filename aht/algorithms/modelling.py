"""What LIAM and MeLIBA share: a policy that reads a model of the teammate but never trains it."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

from aht.algorithms.ppo_ego import PPOEgo
from aht.core.agent import Inputs
from aht.core.backend import Adam, Params, backend_of
from aht.core.networks import Network
from aht.core.networks.layout import Layout
from aht.core.trees import tree_concat, tree_index, tree_reshape
from aht.learning import Context, Learner, Rollout, Samples, Stream, setting
from aht.learning.samples import swap_axes
from aht_envs import Game
from aht_envs.arrays import Array, namespace, one_hot


class Features(NamedTuple):
    observation: Array
    belief: Array
    """What the model makes of the teammates."""


class Teammates(NamedTuple):
    """What the N − 1 teammates saw and did, [B, T, N − 1, ...]. Only ever a target."""

    observation: Array
    action: Array


@dataclass(frozen=True)
class ModellingNetwork(Network):
    """An MLP on the observation and a belief. Its weights lead the flat vector."""

    model_size: int = 64
    latent_size: int = 20
    num_seats: int = 2

    head_layers = 2

    @property
    @abstractmethod
    def belief_size(self) -> int: ...

    @property
    @abstractmethod
    def model_layout(self) -> Layout: ...

    @cached_property
    def layout(self) -> Layout:
        heads = self.heads_layout(self.observation_size + self.belief_size, gain=2**0.5)
        return heads | self.model_layout

    @classmethod
    def for_game(cls, game: Game[Any], **fields: Any) -> Self:
        return super().for_game(game, num_seats=game.spec.num_seats, **fields)

    def fits(self, game: Game[Any]) -> bool:
        return super().fits(game) and self.num_seats == game.spec.num_seats

    def head(self, params: Params, name: str, features: Features) -> Array:
        belief = backend_of(features.belief).stop_gradient(features.belief)
        return super().head(params, name, namespace(belief).concat([features[0], belief], axis=-1))

    def previous(self, actions: Array, inputs: Inputs, dtype: Any) -> Array:
        """Actions [T, B, K] as one-hot blocks side by side, and all zeros at a start."""
        xp = namespace(actions)
        flags = xp.reshape(one_hot(actions, self.num_actions), (*actions.shape[:2], -1))
        return xp.astype(flags & ~inputs.start[..., None], dtype)

    def by_teammate(self, outputs: Array) -> Array:
        return outputs.reshape((*outputs.shape[:-1], self.num_seats - 1, -1))


@dataclass(frozen=True)
class ModellingEgo(PPOEgo):
    """PPO-ego in which the model takes a step of its own Adam on every minibatch."""

    network_kind: ClassVar[type[ModellingNetwork]]

    network: str = setting("mlp", "The policy's architecture.", choices=("mlp",))
    model_size: int = setting(64, "The width of the model's layers.", low=2, high=4096)
    latent_size: int = setting(20, "The size of each latent vector.", low=1, high=1024)
    model_lr: float = setting(1e-3, "The model's step size.")
    reconstruction_coef: float = setting(1.0, "The weight of the reconstruction loss.")

    def make_network(self, game: Game[Any], kind: Any = None) -> Any:
        return super().make_network(game, self.network_kind)

    def samples(self, stream: Stream, rollout: Rollout, side: int = 0, **options: Any) -> Samples:
        samples = super().samples(stream, rollout, side, **options)
        network, start = self.make_network(stream.game), rollout.tracks[0].inputs.start
        # A scripted teammate may have a view of its own, so its track will not do.
        told = stream.inputs(rollout.visited, start.reshape(-1), network.view)[1]
        seen = tree_reshape(told.observation, 1, (*start.shape, -1))
        return samples._replace(extra=swap_axes(Teammates(seen, rollout.after.actions[..., 1:])))

    def descend(
        self, context: Context, learner: Learner, gradient: Array, active: Array
    ) -> Learner:
        layout = self.make_network(context.game).model_layout
        cut = len(gradient) - sum(math.prod(weight.shape) for weight in layout.values())
        policy, model = (
            Learner(*tree_index(learner[:3], part), learner.steps)
            for part in (slice(cut), slice(cut, None))
        )
        settings = Adam(self.annealed(context, self.model_lr), self.max_grad_norm, eps=1e-8)
        model = backend_of(gradient).adam(model, gradient[cut:], settings, active)
        policy = super().descend(context, policy, gradient[:cut], active)
        return Learner(*tree_concat([policy[:3], model[:3]]), policy.steps)
