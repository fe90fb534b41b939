"""Independent PPO (de Witt et al., 2020): learn by playing with yourself."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.population import Bank, Population
from aht.core.trees import tree_map
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Metrics,
    Rollout,
    Samples,
    Side,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.checkpoints import Checkpoints
from aht.learning.schedules import elapsed
from aht.learning.shaping import Shaping
from aht_envs import Game
from aht_envs.arrays import namespace


class SelfPlayState(NamedTuple):
    learners: tuple[Learner, ...]
    """One for all seats, or one per seat."""
    carry: Carry
    checkpoints: Checkpoints


@register_algorithm
@dataclass(frozen=True)
class IPPO(Shaping, PPO, Algorithm[SelfPlayState]):
    """Self-play: every seat learns by PPO from its own observations."""

    name = "ippo"

    share_parameters: bool = setting(True, "One network for all seats, or one per seat.")
    num_checkpoints: int = setting(5, "Evenly spaced copies kept of each run.", low=2, high=100)

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self.check_rollout(game, game.spec.num_seats // len(self._learner_names(game)))

    def init(self, context: Context) -> SelfPlayState:
        learners = tuple(self.make_learner(context, n) for n in self._learner_names(context.game))
        weights = np.stack([learner.weights for learner in learners])
        carry = self.stream(context, learners).init(context.dtype)
        return SelfPlayState(learners, carry, Checkpoints.fresh(weights, self.num_checkpoints))

    def stream(self, context: Context, learners: tuple[Learner, ...]) -> Stream:
        game, seats = context.game, context.game.spec.num_seats // len(learners)
        sides = tuple(Side(self.players(game, learner.weights), seats) for learner in learners)
        seat = None if self.share_parameters else 0
        return Stream(game, sides, self.num_envs, seat, reward=self.reward(elapsed(context)))

    def update(self, context: Context, state: SelfPlayState) -> tuple[SelfPlayState, Metrics]:
        stream = self.stream(context, state.learners)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        samples = [self.samples(stream, rollout, side) for side in range(len(stream.sides))]
        return self.improve(context, state._replace(carry=carry), rollout, samples)

    def improve(
        self, context: Context, state: SelfPlayState, rollout: Rollout, samples: list[Samples]
    ) -> tuple[SelfPlayState, Metrics]:
        """Learn from each side's samples, and take a checkpoint if one is due."""
        shares = [samples] if self.share_parameters else [[own] for own in samples]
        pairs = zip(state.learners, shares, strict=True)
        learners, diagnostics = zip(*(self.learn(context, a, *b) for a, b in pairs), strict=True)
        tally = rollout.tally()
        weights = namespace(tally.steps).stack([learner.weights for learner in learners])
        checkpoints = state.checkpoints.after_update(context, weights, tally)
        mean = tree_map(lambda *values: sum(values) / len(values), *diagnostics)
        return SelfPlayState(learners, state.carry, checkpoints), Metrics(tally, mean)

    def outputs(self, context: Context, state: SelfPlayState) -> dict[str, Population]:
        final = np.stack([learner.weights for learner in state.learners])
        copies = [f"checkpoint{k}" for k in range(self.num_checkpoints)]
        return {
            "agent": self._population(context.game, final[None], ["final"]),
            "checkpoints": self._population(context.game, state.checkpoints.weights, copies),
        }

    def _learner_names(self, game: Game[Any]) -> list[str]:
        return [""] if self.share_parameters else [f"_seat{s}" for s in range(game.spec.num_seats)]

    def _population(self, game: Game[Any], weights: np.ndarray, names: list[str]) -> Population:
        """Members from weights [name, learner, P]."""
        network = self.make_network(game)
        members = tuple(name + suffix for name in names for suffix in self._learner_names(game))
        params = network.unflatten(weights.reshape(len(members), -1))
        return Population((Bank(network, params, members),))
