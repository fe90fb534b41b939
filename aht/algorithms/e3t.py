"""E3T (Yan et al., 2023), as in ZSC-Eval: train with a lagging, erratic copy of yourself."""

from dataclasses import dataclass
from typing import NamedTuple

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
from aht.learning.mixture import mixed
from aht.teammates.simple import uniform
from aht_envs.arrays import Array


class E3TState(NamedTuple):
    learner: Learner
    partner: Array
    carry: Carry


@register_algorithm
@dataclass(frozen=True)
class E3T(PPO, Algorithm[E3TState]):
    """An ego whose partner trails its weights and sometimes acts at random."""

    name = "e3t"

    epsilon: float = setting(0.25, "ε: the chance that the partner acts at random.", high=1)
    copy_rate: float = setting(0.1, "k: how far the partner moves to the ego per update.", high=1)

    def init(self, context: Context) -> E3TState:
        learner = self.make_learner(context, "ego")
        carry = self.stream(context, learner.weights, learner.weights).init(context.dtype)
        return E3TState(learner, learner.weights.copy(), carry)

    def stream(self, context: Context, ego: Array, partner: Array) -> Stream:
        game = context.game
        erratic = mixed(self.players(game, partner), uniform(game.spec.num_actions), self.epsilon)
        return Stream.between(game, self.players(game, ego), erratic, self.num_envs)

    def update(self, context: Context, state: E3TState) -> tuple[E3TState, Metrics]:
        stream = self.stream(context, state.learner.weights, state.partner)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        learner, diagnostics = self.learn(context, state.learner, self.samples(stream, rollout))
        partner = (1 - self.copy_rate) * state.partner + self.copy_rate * learner.weights
        return E3TState(learner, partner, carry), Metrics(rollout.tally(), diagnostics)

    def outputs(self, context: Context, state: E3TState) -> dict[str, Population]:
        return {
            "agent": self.players(context.game, state.learner.weights, "ego"),
            "population": self.players(context.game, state.partner, "partner"),
        }
