"""COLE (Li et al., 2023): each generation trains most with the members that cooperate worst."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.algorithms.cole_solver import best_member, by_returns, by_shapley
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
    register_algorithm,
    report,
    setting,
)
from aht.learning.payoffs import returns_with_each
from aht_envs import Game, UserError
from aht_envs.arrays import Array, count, indices, namespace, one_hot, select

SOLVERS = {"shapley": by_shapley, "returns": by_returns}
SP, XP = range(2)
"""The critic's heads."""


class COLEState(NamedTuple):
    learner: Learner
    members: Array
    """[n, P]: the finished members, then zeros."""
    returns: Array
    """[n, n, 2 · episodes]: each member's with those up to itself, in seats 0 and 1 in turn."""
    priorities: Array
    """[n]: q."""
    meetings: Array
    """[n]: N, the episodes that this generation has begun with each member."""
    carries: dict[str, Carry]


@register_algorithm
@dataclass(frozen=True)
class COLE(PPO, Algorithm[COLEState]):
    """A growing population, whose newest member plays itself and the poor cooperators.

    Partner i has odds q_i + c √(Σ N) / (1 + N_i), where a solver gives q from the payoff matrix.
    """

    name = "cole"
    critic_heads = 2

    population_size: int = setting(6, "Members, of which the first is untrained.", low=2, high=100)
    self_play_weight: float = setting(1.0, "α: the weight of the whole self-play loss.")
    exploration: float = setting(0.1, "c: how much rarely met partners are favoured.")
    solver: str = setting("shapley", "How payoffs become priorities.", choices=SOLVERS)
    payoff_episodes: int = setting(20, "Episodes behind each payoff.", low=1, high=1000)
    warm_start: bool = setting(False, "Whether a generation starts from the one before.")

    @property
    def steps_per_update(self) -> int:
        return 2 * super().steps_per_update

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        pair, n = 2 * self.payoff_episodes * game.spec.max_steps, self.population_size
        payoffs = [Phase(1, (member + 1) * pair, "measure", member) for member in range(n)]
        measuring = sum(phase.steps_per_update for phase in payoffs)
        if measuring > steps:
            raise UserError(
                f"A budget of {steps:,} steps is too small: cole's payoffs take {measuring:,}."
            )
        each = (steps - measuring) // (n - 1)
        first, *later = (Phase.within(each, self.steps_per_update, round=g) for g in range(1, n))
        # With one member there is nothing to choose, so its payoff can wait.
        return [
            first,
            *payoffs[:2],
            *(p for two in zip(later, payoffs[2:], strict=True) for p in two),
        ]

    def init(self, context: Context) -> COLEState:
        n, untrained = self.population_size, self.make_learner(context, "member").weights
        members, priorities = (
            np.zeros((n, len(untrained)), context.dtype),
            np.zeros(n, context.dtype),
        )
        members[0], priorities[0] = untrained, 1
        returns = np.zeros((n, n, 2 * self.payoff_episodes), context.dtype)
        state = COLEState(
            Learner.fresh(untrained), members, returns, priorities, np.zeros(n, np.int32), {}
        )
        return self._next_generation(context, state, 1)

    def after_phase(self, context: Context, state: COLEState, phase: Phase) -> COLEState:
        existing = phase.round + 1
        if phase.method == "measure":
            state.priorities[:existing] = SOLVERS[self.solver](
                payoff_matrix(state)[:existing, :existing]
            )
            return state
        state.members[phase.round] = state.learner.weights
        return self._next_generation(context, state, existing)

    def lineup(self, context: Context, state: COLEState) -> Lineup:
        xp, game = namespace(state.members), context.game
        new, earlier = (self.players(game, w) for w in (state.learner.weights, state.members))
        met = xp.astype(state.meetings, state.priorities.dtype)
        odds = state.priorities + self.exploration * xp.sqrt(xp.sum(met)) / (1 + met)
        odds = xp.where(indices(len(earlier), met) < context.round, odds, 0.0)
        return Lineup(
            {
                "cross_play": Stream.between(game, new, earlier, self.num_envs, odds=odds),
                "self_play": Stream.self_play(game, new, self.num_envs),
            }
        )

    def update(self, context: Context, state: COLEState) -> tuple[COLEState, Metrics]:
        carries, played = self.lineup(context, state).collect(
            state.carries, self.num_steps, context.noise
        )
        learner, diagnostics = self.learn(
            context,
            state.learner,
            self.samples(*played["cross_play"], head=XP),
            self.samples(*played["self_play"], head=SP).weighted(emphasis=self.self_play_weight),
        )
        tables = played["cross_play"].rollout.visited
        begun = one_hot(tables.members[:, 1], self.population_size) & (tables.length == 0)[:, None]
        state = state._replace(
            learner=learner, meetings=state.meetings + count(begun.T), carries=carries
        )
        return state, report(played, "self_play", diagnostics)

    def measure(self, context: Context, state: COLEState) -> tuple[COLEState, Metrics]:
        """Add one member's row and column to the payoff matrix."""
        everyone = self.players(context.game, state.members)
        one = self.players(context.game, state.members[context.round[None]])
        row, tally = returns_with_each(
            context, one, everyone, context.round + 1, 2 * self.payoff_episodes
        )
        returns = select(one_hot(context.round, len(everyone)), row, state.returns)
        return state._replace(returns=returns), Metrics(tally, {})

    def outputs(self, context: Context, state: COLEState) -> dict[str, Population]:
        everyone = self.players(context.game, state.members, "member")
        return {"agent": everyone.take([best_member(payoff_matrix(state))]), "population": everyone}

    def findings(self, state: COLEState) -> dict[str, Any]:
        return {"payoffs": payoff_matrix(state), "ego_member": best_member(payoff_matrix(state))}

    def _next_generation(self, context: Context, state: COLEState, generation: int) -> COLEState:
        learner = Learner.fresh(state.learner.weights)
        if not self.warm_start:
            learner = self.make_learner(context.of_member(generation), "member")
        carries = self.lineup(context, state).init(context.dtype)
        return state._replace(learner=learner, meetings=state.meetings * 0, carries=carries)


def payoff_matrix(state: COLEState) -> np.ndarray:
    """M_ij: the mean return of member i in seat 0 with member j."""
    first, second = (state.returns[..., seat::2].mean(axis=-1, dtype=float) for seat in (0, 1))
    return (first + second.T) / (1 + np.eye(len(first)))
