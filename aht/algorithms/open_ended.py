"""What ROTATE and minimax share: a new teammate for the frozen ego, then the ego again, in turn."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from aht.core.population import Population
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Lineup,
    Metrics,
    Phase,
    Stream,
    report,
    setting,
)
from aht_envs import Game, UserError
from aht_envs.arrays import Array, indices, namespace


class OpenEndedState(NamedTuple):
    ego: Learner
    learners: dict[str, Learner]
    """This iteration's teammate, and whoever trains with it."""
    kept: dict[str, Array]
    """[n, P] for each of those and for the ego: the finished ones, then zeros."""
    carries: dict[str, Carry]


@dataclass(frozen=True)
class OpenEnded(PPO, Algorithm[OpenEndedState]):
    """`update` trains the teammate, with the settings outside `ego`."""

    roles: ClassVar[tuple[str, ...]] = ("teammate",)

    population_size: int = setting(
        6, "Iterations, which share the budget and add a teammate each.", low=1, high=100
    )
    ego_share: float = setting(0.5, "The ego's part of each iteration's budget.", high=1)
    ego: PPO = setting(PPO(network="gru"), "The ego's own rollouts, network and optimiser.")

    @abstractmethod
    def lineup(self, game: Game[Any], state: OpenEndedState) -> Lineup:
        """The streams of the teammate's phase."""

    @abstractmethod
    def meets(self, teammate: Array, iteration: Array) -> Array:
        """Whether the ego trains with each teammate in this iteration."""

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        replace(self.ego, population_size=self.population_size).check_rollout(game, group="ego.")
        if self.ego_share in (0, 1):
            raise UserError("ego_share must lie between 0 and 1, so that both sides train.")

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        each = steps // self.population_size
        own = round(each * self.ego_share)
        turn = [
            (each - own, self.steps_per_update, "update"),
            (own, self.ego.steps_per_update, "ego_update"),
        ]
        return [Phase.within(*part, round=i) for i in range(self.population_size) for part in turn]

    def init(self, context: Context) -> OpenEndedState:
        ego = self.ego.make_learner(context, "ego")
        learners = {role: self.make_learner(context, role) for role in self.roles}
        kept = {
            role: np.zeros((self.population_size, len(learner.weights)), context.dtype)
            for role, learner in (learners | {"ego": ego}).items()
        }
        return self._seated(context, OpenEndedState(ego, learners, kept, {}))

    def after_phase(self, context: Context, state: OpenEndedState, phase: Phase) -> OpenEndedState:
        finished = state.learners if phase.method == "update" else {"ego": state.ego}
        for role, learner in finished.items():
            state.kept[role][phase.round] = learner.weights
        if phase.method == "update":
            return state
        fresh = {r: self.make_learner(context.of_member(phase.round + 1), r) for r in self.roles}
        return self._seated(
            context, state._replace(ego=Learner.fresh(state.ego.weights), learners=fresh)
        )

    def ego_update(self, context: Context, state: OpenEndedState) -> tuple[OpenEndedState, Metrics]:
        carries, played = self._practice(context, state).collect(
            state.carries, self.ego.num_steps, context.noise
        )
        ego, diagnostics = self.ego.learn(context, state.ego, self.ego.samples(*played["practice"]))
        return state._replace(ego=ego, carries=carries), report(played, "practice", diagnostics)

    def outputs(self, context: Context, state: OpenEndedState) -> dict[str, Population]:
        game = context.game
        return {
            "agent": self.ego.players(game, state.ego.weights, "ego"),
            "population": self.players(game, state.kept["teammate"], "teammate"),
            "egos": self.ego.players(game, state.kept["ego"], "iteration"),
        }

    def _practice(self, context: Context, state: OpenEndedState) -> Lineup:
        game, buffer = context.game, state.kept["teammate"]
        met = self.meets(indices(self.population_size, buffer), context.round)
        ego, odds = (
            self.ego.players(game, state.ego.weights),
            namespace(met).astype(met, buffer.dtype),
        )
        teammates = self.players(game, buffer)
        return Lineup(
            {"practice": Stream.between(game, ego, teammates, self.ego.num_envs, odds=odds)}
        )

    def _seated(self, context: Context, state: OpenEndedState) -> OpenEndedState:
        """No episode outlasts the iteration of its players."""
        carries = self.lineup(context.game, state).init(context.dtype)
        return state._replace(carries=carries | self._practice(context, state).init(context.dtype))
