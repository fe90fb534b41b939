"""A new method: past-play, in which an ego trains with snapshots of its earlier self."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import aht
from aht.learning import PPO, Algorithm, Carry, Learner, Metrics, Stream, setting
from aht_envs.arrays import Array, one_hot, select


class State(NamedTuple):
    learner: Learner
    past: Array  # [snapshots, weights]
    carry: Carry


@aht.register_algorithm
@dataclass(frozen=True)
class PastPlay(PPO, Algorithm[State]):
    """An ego whose teammates are its own last few snapshots."""

    name = "past_play"

    snapshots: int = setting(4, "How many past selves are kept.", low=1, high=100)

    def stream(self, game, learner, past):
        ego, teammates = self.players(game, learner.weights), self.players(game, past)
        return Stream.between(game, ego, teammates, self.num_envs)

    def init(self, context):
        learner = self.make_learner(context, "ego")
        past = np.stack([learner.weights] * self.snapshots)
        return State(learner, past, self.stream(context.game, learner, past).init(context.dtype))

    def update(self, context, state):
        stream = self.stream(context.game, state.learner, state.past)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        learner, diagnostics = self.learn(context, state.learner, self.samples(stream, rollout))
        oldest = one_hot(context.done % self.snapshots, self.snapshots)
        past = select(oldest, learner.weights, state.past)
        return State(learner, past, carry), Metrics(rollout.tally(), diagnostics)

    def outputs(self, context, state):
        return {
            "agent": self.players(context.game, state.learner.weights, "ego"),
            "population": self.players(context.game, state.past, "snapshot"),
        }


if __name__ == "__main__":
    aht.configure()
    run = aht.train("past_play", "lbf_7x7_nolevels", num_envs=64, num_steps=32, lr=4e-3, gamma=0.97)
    print(f"Final return: {run.result['final_return'][0]:.3f}")
