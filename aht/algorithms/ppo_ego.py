"""PPO-ego: one agent learns to play with a population of frozen teammates."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from aht.core.algorithm import Algorithm, Context, Metrics, register_algorithm
from aht.core.backend import Learner
from aht.core.networks import NETWORKS
from aht.core.population import Population
from aht.learning.collector import Carry, Stream
from aht.learning.ppo import PPO
from aht.learning.side import Side
from aht_envs import Game, UserError
from aht_envs.settings import setting


class EgoState(NamedTuple):
    learner: Learner
    carry: Carry


@register_algorithm
@dataclass(frozen=True)
class PPOEgo(PPO, Algorithm[EgoState]):
    """An ego that learns by PPO with frozen teammates, never told which one it has."""

    name = "ppo_ego"
    needs_teammates = True

    network: str = setting("gru", "The architecture.", choices=NETWORKS)
    seat: int | None = setting(None, "The ego's seat; by default it is drawn for each episode.")
    teammate_weights: tuple[float, ...] | None = setting(
        None, "The odds of meeting each teammate; by default, equal."
    )

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self.check_sizes(seats=1)
        if self.seat is not None and self.seat >= game.spec.num_seats:
            raise UserError(f"seat must be below {game.spec.num_seats}, not {self.seat}.")
        self._teammates(game, teammates)

    def init(self, context: Context) -> EgoState:
        learner = self.make_learner(context, "ego")
        return EgoState(learner, self.stream(context, learner).init(context.dtype))

    def stream(self, context: Context, learner: Learner) -> Stream:
        sides = (
            Side(self._ego(context, learner)),
            self._teammates(context.game, context.teammates),
        )
        return Stream(context.game, sides, self.num_envs, self.seat)

    def update(self, context: Context, state: EgoState) -> tuple[EgoState, Metrics]:
        stream = self.stream(context, state.learner)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        samples = self.samples(stream, rollout, side=0)
        learner, diagnostics = self.learn(context, state.learner, samples, num_terms=1)
        return EgoState(learner, carry), Metrics(rollout.tally(), diagnostics)

    def outputs(self, context: Context, state: EgoState) -> dict[str, Population]:
        return {"agent": self._ego(context, state.learner)}

    def _ego(self, context: Context, learner: Learner) -> Population:
        network = self.make_network(context.game)
        return Population.of(network, network.unflatten(learner.weights), "ego")

    def _teammates(self, game: Game[Any], population: Population | None) -> Side:
        assert population is not None
        population = replace(population, weights=self.teammate_weights or population.weights)
        even = population.weights is None and self.num_envs % len(population) == 0
        return Side(population, seats=game.spec.num_seats - 1, in_blocks=even)
