"""PPO-ego: one agent learns to play with a population of frozen teammates."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from aht.core.networks import NETWORKS, Network
from aht.core.population import Population
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Metrics,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.priority import Standings
from aht_envs import Game, UserError


class EgoState(NamedTuple):
    learner: Learner
    carry: Carry
    standings: Standings | None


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
    priority: float | None = setting(
        None, "β: meet each (teammate, seat) with odds rank^β, where the worst ranks last.", high=50
    )

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        if self.seat is not None and self.seat >= game.spec.num_seats:
            raise UserError(f"seat must be below {game.spec.num_seats}, not {self.seat}.")
        if self.teammates(teammates).weights and self.priority is not None:
            raise UserError(
                "priority replaces the teammates' weights: set it to null, or drop them."
            )

    def teammates(self, given: Population | None) -> Population:
        assert given is not None
        return replace(given, weights=self.teammate_weights or given.weights)

    def init(self, context: Context) -> EgoState:
        learner, standings = self.make_learner(context, "ego"), None
        if self.priority is not None:
            seats = context.game.spec.num_seats if self.seat is None else 1
            standings = Standings.fresh(
                len(self.teammates(context.teammates)), seats, context.dtype
            )
        carry = self.stream(context, learner, standings).init(context.dtype)
        return EgoState(learner, carry, standings)

    def started_from(self, context: Context, state: EgoState, start: Population) -> EgoState:
        network, (agent, params) = self.make_network(context.game), start.policy(0)
        if len(start) > 1 or not isinstance(agent, Network):
            raise UserError(f"{self.name} starts from one network, which `start` is not.")
        for name, wanted in {"kind": network.kind, **asdict(network)}.items():
            if name != "greedy" and (found := getattr(agent, name)) != wanted:
                raise UserError(f"`start` has {name}={found}, but this {self.name} has {wanted}.")
        return state._replace(learner=Learner.fresh(network.flatten(params, context.dtype)))

    def stream(
        self, context: Context, learner: Learner, standings: Standings | None = None
    ) -> Stream:
        ego, others = self.players(context.game, learner.weights), self.teammates(context.teammates)
        odds = standings and standings.odds(self.priority)
        return Stream.between(context.game, ego, others, self.num_envs, seat=self.seat, odds=odds)

    def update(self, context: Context, state: EgoState) -> tuple[EgoState, Metrics]:
        stream = self.stream(context, state.learner, state.standings)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        learner, diagnostics = self.learn(context, state.learner, self.samples(stream, rollout))
        standings = state.standings and state.standings.after(rollout)
        return EgoState(learner, carry, standings), Metrics(rollout.tally(), diagnostics)

    def outputs(self, context: Context, state: EgoState) -> dict[str, Population]:
        return {"agent": self.players(context.game, state.learner.weights, "ego")}
