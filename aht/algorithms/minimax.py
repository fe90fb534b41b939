"""Open-ended minimax: train with whichever teammate makes the ego do worst."""

from dataclasses import dataclass
from typing import Any

from aht.algorithms.open_ended import OpenEnded, OpenEndedState
from aht.learning import Context, Lineup, Metrics, Stream, register_algorithm, report
from aht_envs import Game
from aht_envs.arrays import Array


@register_algorithm
@dataclass(frozen=True)
class Minimax(OpenEnded):
    """In turn, a fresh teammate minimises the ego's return and the ego learns to play with it."""

    name = "minimax"

    def lineup(self, game: Game[Any], state: OpenEndedState) -> Lineup:
        ego = self.ego.players(game, state.ego.weights)
        teammate = self.players(game, state.learners["teammate"].weights)
        return Lineup({"cross_play": Stream.between(game, ego, teammate, self.num_envs)})

    def update(self, context: Context, state: OpenEndedState) -> tuple[OpenEndedState, Metrics]:
        lineup = self.lineup(context.game, state)
        carries, played = lineup.collect(state.carries, self.num_steps, context.noise)
        samples = self.samples(*played["cross_play"], side=1).weighted(-1)
        teammate, diagnostics = self.learn(context, state.learners["teammate"], samples)
        state = state._replace(learners={"teammate": teammate}, carries=carries)
        return state, report(played, None, diagnostics)

    def meets(self, teammate: Array, iteration: Array) -> Array:
        return teammate == iteration
