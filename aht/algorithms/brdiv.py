"""BRDiv (Rahman et al., 2023): teammates that each call for a different best response."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from aht.core.backend import backend_of
from aht.core.population import Population
from aht.core.trees import tree_map, tree_stack
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Metrics,
    Samples,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.schedules import ramp, warmup_setting
from aht_envs import Game, UserError
from aht_envs.arrays import Array, indices, namespace, one_hot


class PairsState(NamedTuple):
    learners: Learner
    """[2, n]: the teammates c_i, then the responders b_j."""
    carry: Carry
    multipliers: Any = None


@dataclass(frozen=True)
class Pairs(PPO, Algorithm[PairsState]):
    """n teammates and n responders meet at random, and each critic knows whom it has met."""

    trains_ego = False

    population_size: int = setting(3, "Pairs of a teammate and its responder.", low=2, high=100)

    @property
    def critic_heads(self) -> int:
        return self.population_size

    @property
    def gradient_batch(self) -> int:
        return 2 * super().gradient_batch

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        if game.spec.num_seats != 2:
            raise UserError(f"{self.name} needs two seats, not {game.spec.num_seats}.")
        super().check(game, teammates)

    def init(self, context: Context) -> PairsState:
        roles = ("teammate", "responder")
        learners = tree_stack([self.make_learners(context, r, self.population_size) for r in roles])
        return PairsState(learners, self.stream(context, learners).init(context.dtype))

    def stream(self, context: Context, learners: Learner) -> Stream:
        teammates, responders = (self.players(context.game, bank) for bank in learners.weights)
        return Stream.between(context.game, teammates, responders, self.num_envs)

    def climb(
        self, context: Context, state: PairsState, weights: Array, exploration: Array
    ) -> tuple[PairsState, Metrics, Samples]:
        """One update on Σ_ij weights_ij C_ij, with a factor [n] on each pair's entropy bonus.

        Also gives both sides' samples, [2, E, T]. `weights` must undo the odds of each meeting.
        """
        stream = self.stream(context, state.learners)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        i, j = rollout.before.members[..., 0], rollout.before.members[..., 1]
        samples = tree_stack(
            [
                self.samples(stream, rollout, side, head=other).weighted(
                    weights[i, j].T, exploration[own].T
                )
                for side, (own, other) in enumerate([(i, j), (j, i)])
            ]
        )
        learners, diagnostics = backend_of(i).map(
            lambda side: self.learn_each(context, *side), (state.learners, samples)
        )
        diagnostics = tree_map(namespace(i).mean, diagnostics)
        metrics = Metrics(rollout.tally(i == j), diagnostics, {"cross_play": rollout.tally(i != j)})
        return state._replace(learners=learners, carry=carry), metrics, samples

    def outputs(self, context: Context, state: PairsState) -> dict[str, Population]:
        teammates, responders = state.learners.weights
        return {
            "population": self.players(context.game, teammates, "teammate"),
            "responders": self.players(context.game, responders, "responder"),
        }

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        return {"cross_play": (outputs["population"], outputs["responders"])}


@register_algorithm
@dataclass(frozen=True)
class BRDiv(Pairs):
    """Teammates that do well with their own responder and badly with the others'.

    With C_ij = J(c_i, b_j), it maximises (1 + 2x) · mean_i C_ii − x · mean_{i≠j} C_ij.
    """

    name = "brdiv"

    cross_play_weight: float = setting(0.1, "x: how much cross-play return is penalised.")
    warmup: float = warmup_setting("x")

    def update(self, context: Context, state: PairsState) -> tuple[PairsState, Metrics]:
        xp, n = namespace(context.done), self.population_size
        x = self.cross_play_weight * ramp(context, self.warmup)
        matched = one_hot(indices(n, context.done), n)
        weights = xp.where(matched, (1 + 2 * x) * n / 2, -x * n / (2 * (n - 1)))
        return self.climb(context, state, weights, xp.ones_like(weights[0]))[:2]
