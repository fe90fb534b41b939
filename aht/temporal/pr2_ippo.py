"""PPO whose critic reasons about the others' replies (Wen et al., 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from aht.algorithms.ippo import IPPO
from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params, backend_of
from aht.core.networks import MLP, Network
from aht.core.networks.layout import Layout
from aht.core.population import Bank, Population
from aht.core.trees import tree_index, tree_reshape
from aht.learning import Context, Samples, register_algorithm
from aht.learning.objective import Objective
from aht.learning.steps import Steps
from aht.temporal.ippo import SeatedIPPO
from aht.temporal.ippo_cer import IPPOCER
from aht.temporal.pr2 import PR2, Critic, critic_form, make_critic
from aht_envs import Game, UserError
from aht_envs.arrays import Array, namespace, pick
from aht_envs.settings import at_most

PIECE = 2**20
"""A rollout is judged a few steps at a time, so that the critic's arrays have about this size."""
MAX_PIECE = 2**28


@register_agent
@dataclass(frozen=True)
class PR2Network(MLP):
    """The MLP's actor, and a critic whose last layers give Q(x, a, b)."""

    kind = "pr2_mlp"

    critic_form: str = "joint"
    critic_seats: int = 2
    critic_samples: int = field(default=64, compare=False)  # The same weights serve any K.

    @cached_property
    def critic(self) -> Critic:
        return make_critic(
            self.critic_form,
            "critic",
            num_actions=self.num_actions,
            num_seats=self.critic_seats,
            samples=self.critic_samples,
            activation=self.activation,
        )

    @cached_property
    def layout(self) -> Layout:
        plain = self.heads_layout(self.observation_size, gain=2**0.5)
        return plain | self.critic.layout(self.hidden_size, gain=1.0)

    def value(self, params: Params, features: Any, head: Array = None) -> Array:
        """Q(x, a, b), where `head` [..., N] is the agent's action and then the others'."""
        hidden = self._critic_features(params, features)
        return self.critic.played(params, hidden, head[..., 0], head[..., 1:])

    def worth(self, params: Params, inputs: Inputs, noise: Array) -> tuple[Array, Array]:
        """Q̃(x, ·), and V(x) = Σ_a π(a | x) Q̃(x, a)."""
        xp, seen = namespace(noise), self.observation(params, inputs)
        actions = self.critic.expected(params, self._critic_features(params, seen), noise)
        policy = xp.exp(self.log_policy(params, seen, inputs.legal))
        return actions, xp.sum(policy * actions, axis=-1)

    def _critic_features(self, params: Params, x: Array) -> Array:
        for layer in range(self.head_layers):
            x = self.hidden(params, f"critic.{layer}", x)
        return x


@register_algorithm
@dataclass(frozen=True)
class PR2IPPO(PR2, SeatedIPPO):
    """IPPO with PR2's critic, which expects the others to reply as suits the agent.

    The advantage is Q̃(x, a) − V(x), and Q(x, a, b) regresses to r + γ (1 − terminated) V(x′).
    """

    name = "pr2_ippo"

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        if self.network != "mlp":
            raise UserError(f"{self.name} is defined for network=mlp, not {self.network}.")
        super().check(game, teammates)
        width = self.make_network(game).critic.width(self.hidden_size)
        players = self.num_envs * self.copies(game)
        at_most(
            MAX_PIECE, f"num_envs × the {width:,} values that pr2_critic weighs", players * width
        )

    def make_network(self, game: Game[Any], kind: type[Network] | None = None) -> PR2Network:
        return PR2Network.for_game(
            game,
            hidden_size=self.hidden_size,
            activation=self.activation,
            critic_form=critic_form(self.pr2_critic, game.spec.num_actions, game.spec.num_seats),
            critic_seats=game.spec.num_seats,
            critic_samples=self.pr2_samples,
        )

    def assess(
        self, context: Context, bank: Bank, steps: Steps, importance: Array = None
    ) -> Samples:
        """The critic is told the actions, so its targets need no `importance`."""
        network, params, track = bank.agent, tree_index(bank.params, 0), steps.track
        assert isinstance(network, PR2Network)
        xp, (length, players) = namespace(steps.term), steps.term.shape

        def judge(_: None, piece: tuple[Inputs, Inputs, Array]) -> tuple[None, Any]:
            inputs, next_inputs, noise = piece
            now, after = (network.worth(params, x, noise) for x in (inputs, next_inputs))
            return None, (*now, after[1])

        noise = context.noise.named("replies").uniform(length, 1, network.critic.noise_size)
        most = PIECE // (players * network.critic.width(self.hidden_size))
        together = max((n for n in range(1, min(most, length) + 1) if length % n == 0), default=1)
        pieces = tree_reshape(
            (track.inputs, steps.next_inputs, noise), 1, (length // together, together)
        )
        judged = backend_of(noise).scan(judge, None, pieces)[1]
        actions, value, next_value = tree_reshape(judged, 2, (length,))

        joint = xp.concat(
            [track.action[..., None], steps.next_inputs.others_previous_actions], axis=-1
        )
        reward = xp.astype(steps.next_inputs.previous_reward, value.dtype)
        return steps.samples(
            head=joint,
            value=network.value(params, network.observation(params, track.inputs), joint),
            target=reward + self.gamma * xp.where(self.ends(steps), 0.0, next_value),
            signal=pick(actions, track.action) - value,
        )

    def objective(self, game: Game[Any], groups: Sequence[Samples], **options: Any) -> Objective:
        return super().objective(game, groups, value_loss=_regression, **options)

    def deviator(self, seat: int, batch_steps: int) -> IPPO:  # type: ignore[override]
        """Plain IPPO, because an optimist does not learn a best reply."""
        method = super().deviator(seat, batch_steps)
        return IPPO(**{kept.name: getattr(method, kept.name) for kept in fields(IPPO)})


def _regression(*, value: Array, target: Array, **_: Array) -> Array:
    return 0.5 * (value - target) ** 2


@register_algorithm
@dataclass(frozen=True)
class PR2IPPOCER(PR2IPPO, IPPOCER):
    """PR2-IPPO with counterfactual experience replay. Only the actor's loss is weighted."""

    name = "pr2_ippo_cer"


@register_algorithm
@dataclass(frozen=True)
class HandcraftedPR2IPPO(PR2IPPO):
    """PR2-IPPO on a handcrafted reward, still judged by the temporal objectives."""

    name = "hc_pr2_ippo"
    handcrafted = True
