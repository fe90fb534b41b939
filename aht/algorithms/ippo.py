"""Independent PPO (de Witt et al., 2020): learn by playing with yourself."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import backend_of
from aht.core.population import Bank, Population
from aht.core.trees import tree_index, tree_map, tree_reshape, tree_stack
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Metrics,
    Phase,
    Rollout,
    Samples,
    Side,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.checkpoints import Checkpoints
from aht.learning.continuing import continued_weights
from aht.learning.ppo import MAX_ROLLOUT
from aht.learning.profile import ProfileLearner, objective_tallies
from aht.learning.schedules import elapsed
from aht.learning.shaping import Shaping
from aht.learning.steps import Steps
from aht_envs import Game, UserError
from aht_envs.arrays import Array, draw_allowed, namespace
from aht_envs.objectives import Monitored
from aht_envs.settings import at_most

_PROBES = 8


class SelfPlayState(NamedTuple):
    learners: tuple[Learner, ...]
    """One for all seats, or one per seat."""
    carry: Carry
    checkpoints: Checkpoints


@dataclass(frozen=True)
class SelfPlay(Shaping, PPO, Algorithm[SelfPlayState]):
    """What IPPO shares with the methods that are made of its runs."""

    share_parameters: bool = setting(True, "One network for all seats, or one per seat.")
    num_checkpoints: int = setting(5, "Evenly spaced copies kept of each run.", low=2, high=100)

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self._check_sharing(game)
        self.check_rollout(game, game.spec.num_seats // len(self._learner_names(game)))

    def _check_sharing(self, game: Game[Any]) -> None:
        if self.share_parameters and isinstance(game, Monitored) and (pair := _confused(game)):
            raise UserError(
                f"{self.name} would train one network for seats {pair[0]} and {pair[1]}, which see "
                "the same but have different objectives: use ippo with share_parameters=false."
            )

    def init(self, context: Context) -> SelfPlayState:
        names = self._learner_names(context.game)
        return self._first_state(context, tuple(self.make_learner(context, n) for n in names))

    def _first_state(self, context: Context, learners: tuple[Learner, ...]) -> SelfPlayState:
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
        state = state._replace(learners=learners)
        return self._recorded(context, state, rollout, _mean(diagnostics))

    def _recorded(
        self, context: Context, state: SelfPlayState, rollout: Rollout, curves: dict[str, Array]
    ) -> tuple[SelfPlayState, Metrics]:
        tally = rollout.tally()
        weights = namespace(tally.steps).stack([learner.weights for learner in state.learners])
        checkpoints = state.checkpoints.after_update(context, weights, tally)
        return state._replace(checkpoints=checkpoints), Metrics(tally, curves)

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


class Lesson(NamedTuple):
    """What one side's learner takes from a rollout."""

    groups: tuple[Samples, ...]
    curves: dict[str, Array]


@register_algorithm
@dataclass(frozen=True)
class IPPO(ProfileLearner, SelfPlay):
    """Self-play: every seat learns by PPO from its own observations."""

    name = "ippo"

    shuffle_steps: bool = setting(False, "Whether minibatches draw single steps, not whole envs.")
    keep_critic: bool = setting(True, "Whether the seats that learn take `start`'s critic too.")

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self.check_profile(game, self.name)
        if self.share_parameters and len(self.trained(game)) < game.spec.num_seats:
            raise UserError("train_seats needs share_parameters=false, a learner for each seat.")
        if not self.shuffle_steps:
            super().check(game, teammates)
            return
        self._check_sharing(game)
        if self.make_network(game).recurrent:
            raise UserError(f"network={self.network} has memory, so it needs shuffle_steps=false.")
        at_most(MAX_ROLLOUT, "num_envs × num_steps", self.steps_per_update)
        steps = self.steps_per_update * game.spec.num_seats // len(self._learner_names(game))
        if steps % self.num_minibatches:
            raise UserError(
                f"num_minibatches={self.num_minibatches} does not divide the {steps:,} steps "
                "that a learner takes from a rollout."
            )
        self.check_learner(game, steps)

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        """With temporal objectives, the last update may overrun the budget, as published."""
        overrun = self.steps_per_update - 1 if isinstance(game, Monitored) else 0
        return super().phases(game, steps + overrun)

    def started_from(
        self, context: Context, state: SelfPlayState, start: Population
    ) -> SelfPlayState:
        """One saved member for each learner, or one for all. Adam starts afresh."""
        game, count = context.game, len(state.learners)
        if len(start) not in (1, count):
            wanted = "share_parameters=true takes one" if count == 1 else f"it takes 1 or {count}"
            raise UserError(f"`start` has {len(start)} agents, but {wanted}.")
        learners = []
        for seat, fresh in enumerate(state.learners):
            weights = continued_weights(
                self.make_network(game),
                fresh.weights,
                start.policy(seat % len(start)),
                critic=self.keep_critic or seat not in self.trained(game),
            )
            learners.append(Learner.fresh(weights))
        return self._first_state(context, tuple(learners))

    def deviator(self, seat: int, batch_steps: int) -> "IPPO":
        """A critic that learned a handcrafted reward would mislead it, so that one is dropped."""
        method = super().deviator(seat, batch_steps)
        units = self.num_envs * (method.num_steps if self.shuffle_steps else 1)
        return replace(
            method,
            num_minibatches=math.gcd(self.num_minibatches, units),
            share_parameters=False,
            anneal_lr=False,
            keep_critic=not self.handcrafted,
        )

    def stream(self, context: Context, learners: tuple[Learner, ...]) -> Stream:
        """Seats with objectives of their own stay put, even if they share a network."""
        if not isinstance(context.game, Monitored):
            return super().stream(context, learners)
        seated = learners * (context.game.spec.num_seats // len(learners))
        return replace(super().stream(context, seated), seat=0)

    def update(self, context: Context, state: SelfPlayState) -> tuple[SelfPlayState, Metrics]:
        stream = self.stream(context, state.learners)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        sides = self.trained(context.game)[: len(stream.sides)]
        lessons = [self.lesson(context.named(f"side{i}"), stream, rollout, i) for i in sides]
        groups = {side: self._cut(one.groups) for side, one in zip(sides, lessons, strict=True)}
        learners, curves = self._teach(context, state.learners, groups)
        curves |= _mean([lesson.curves for lesson in lessons])
        state = state._replace(learners=learners, carry=carry)
        state, metrics = self._recorded(context, state, rollout, curves)
        return state, metrics._replace(streams=objective_tallies(context.game, rollout))

    def lesson(self, context: Context, stream: Stream, rollout: Rollout, side: int) -> Lesson:
        (bank,) = stream.sides[side].population.banks
        return Lesson((self.assess(context, bank, Steps.of(stream, rollout, side)),), {})

    def assess(
        self, context: Context, bank: Bank, steps: Steps, importance: Array = None
    ) -> Samples:
        """The critic's verdict on some steps."""
        return self.estimate(bank, steps, importance=importance)

    def _cut(self, groups: tuple[Samples, ...]) -> tuple[Samples, ...]:
        return tree_reshape(groups, 2, (-1, 1)) if self.shuffle_steps else groups

    def _teach(
        self,
        context: Context,
        learners: tuple[Learner, ...],
        groups: dict[int, tuple[Samples, ...]],
    ) -> tuple[tuple[Learner, ...], dict[str, Array]]:
        """Seats whose samples have one shape share a compiled loop, and may take a core each."""
        if self.share_parameters:
            learner, curves = self.learn(context, learners[0], *chain(*groups.values()))
            return (learner,), curves
        alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for seat, own in groups.items():
            alike[tuple(len(group.term) for group in own)].append(seat)
        taught, by_seat = list(learners), []
        for seats in alike.values():
            jobs = tree_stack([(learners[seat], groups[seat]) for seat in seats])
            done = backend_of(context.done).map(lambda j: self.learn(context, j[0], *j[1]), jobs)
            for place, seat in enumerate(seats):
                taught[seat], curves = tree_index(done, place)
                by_seat.append(curves)
        return tuple(taught), _mean(by_seat)


def _mean(curves: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return tree_map(lambda *values: sum(values) / len(values), *curves)


def _confused(game: Monitored) -> tuple[int, int] | None:
    """Two seats with different formulas whose observations never differ in a little random play."""
    seats, rules, spec = range(game.spec.num_seats), game.game, game.spec
    formulas = [objective.formula for objective in game.objectives]
    pairs = [(i, j) for i, j in combinations(seats, 2) if formulas[i] != formulas[j]]
    if not pairs or game.on_host:  # A Python env is not played before the run starts.
        return None
    random = np.random.default_rng(0)
    state = rules.reset(random.random((_PROBES, spec.reset_noise), np.float32))
    for _ in range(min(_PROBES, spec.max_steps)):
        seen = rules.observe(state)
        pairs = [(i, j) for i, j in pairs if np.array_equal(seen[:, i], seen[:, j])]
        if not pairs:
            return None
        actions = draw_allowed(rules.legal(state), random.random((_PROBES, len(seats))))
        state = rules.step(state, actions, random.random((_PROBES, spec.step_noise), np.float32))[0]
    return pairs[0]
