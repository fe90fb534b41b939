"""PAIRED (Dennis et al., 2020), with a teammate in the place of the level designer."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from aht.core.population import Population
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Learning,
    Lineup,
    Metrics,
    Stream,
    register_algorithm,
    report,
    setting,
)
from aht.learning.lineup import prefixed
from aht_envs import Game

WITH_RESPONDER, WITH_EGO = range(2)
"""The teammate's critic heads."""


class PAIREDState(NamedTuple):
    ego: Learner
    teammate: Learner
    responder: Learner
    carries: dict[str, Carry]


@register_algorithm
@dataclass(frozen=True)
class PAIRED(PPO, Algorithm[PAIREDState]):
    """A teammate seeks the ego's regret, while the ego and a responder both learn to play with it.

    The teammate maximises J(c, b) − J(c, ego). The settings outside `ego` are for c and b.
    """

    name = "paired"
    critic_heads = 2

    ego: Learning = setting(Learning(network="gru"), "The ego's network and optimiser.")

    @property
    def steps_per_update(self) -> int:
        return 2 * super().steps_per_update

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        self.ego.check_learner(game, self.num_envs, group="ego.")

    def init(self, context: Context) -> PAIREDState:
        teammate, responder = (self.make_learner(context, r) for r in ("teammate", "responder"))
        state = PAIREDState(self.ego.make_learner(context, "ego"), teammate, responder, {})
        return state._replace(carries=self.lineup(context.game, state).init(context.dtype))

    def lineup(self, game: Game[Any], state: PAIREDState) -> Lineup:
        teammate = self.players(game, state.teammate.weights)
        partners = {
            "ego": self.ego.players(game, state.ego.weights),
            "responder": self.players(game, state.responder.weights),
        }
        return Lineup(
            {k: Stream.between(game, p, teammate, self.num_envs) for k, p in partners.items()}
        )

    def update(self, context: Context, state: PAIREDState) -> tuple[PAIREDState, Metrics]:
        lineup = self.lineup(context.game, state)
        carries, played = lineup.collect(state.carries, self.num_steps, context.noise)
        regret = (
            self.samples(*played["responder"], side=1, head=WITH_RESPONDER),
            self.samples(*played["ego"], side=1, head=WITH_EGO).weighted(-1),
        )
        # Scaled apart, the two terms would no longer be a difference of returns.
        teammate, curves = self.learn(
            context.named("teammate"), state.teammate, *regret, shared_scale=True
        )
        responder, _ = self.learn(
            context.named("responder"), state.responder, self.samples(*played["responder"])
        )
        ego, diagnostics = self.ego.learn(context, state.ego, self.ego.samples(*played["ego"]))
        metrics = report(played, "ego", diagnostics | prefixed("teammate", curves))
        return PAIREDState(ego, teammate, responder, carries), metrics

    def outputs(self, context: Context, state: PAIREDState) -> dict[str, Population]:
        return {
            "agent": self.ego.players(context.game, state.ego.weights, "ego"),
            "population": self.players(context.game, state.teammate.weights, "teammate"),
            "responders": self.players(context.game, state.responder.weights, "responder"),
        }
