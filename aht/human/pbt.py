"""Population-based training (Jaderberg et al., 2017), as Carroll et al. (2019) use it for pairs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import backend_of
from aht.core.population import Population
from aht.core.trees import tree_index, tree_map, tree_stack
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Metrics,
    Phase,
    Samples,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.objective import STATISTICS, diagnose
from aht.learning.ppo import MAX_ROLLOUT
from aht.learning.schedules import elapsed
from aht.learning.shaping import Shaping
from aht.learning.side import Side
from aht_envs import Game, UserError
from aht_envs.arrays import Array, constant, namespace, one_hot, select
from aht_envs.settings import at_most

GENES = ("gae_lambda", "clip_eps", "lr", "update_epochs", "ent_coef", "vf_coef")
"""The settings that each member has of its own."""


class PBTState(NamedTuple):
    learners: Learner
    """[n, ...]"""
    genes: dict[str, Array]
    """[n] each."""
    updates: Array
    """[n]: made by each."""
    carries: Carry
    """[n², ...]: every ordered pair has episodes of its own."""
    order: Array
    """[n²]: this iteration's pairs, each as n · partner + learner."""
    fitness: Array
    """[n]: as last measured."""


@register_algorithm
@dataclass(frozen=True)
class PBT(Shaping, PPO, Algorithm[PBTState]):
    """Members train with each other, and the least fit becomes a mutated copy of the fittest."""

    name = "pbt"

    population_size: int = setting(3, "Members.", low=2, high=30)
    iterations: int = setting(10, "Rounds of training and selection.", low=1, high=10_000)
    fitness_episodes: int = setting(
        6, "Episodes that each pair plays before a selection.", low=1, high=1000
    )
    mutation_chance: float = setting(0.33, "That each setting of a copy changes.", high=1)

    @property
    def pairs(self) -> np.ndarray:
        """[2, n (n + 1) / 2]: the unordered pairs, with each member's own."""
        return np.array(np.triu_indices(self.population_size))

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        self.check_learner(game, self.num_envs, self.pairs.size)
        at_most(MAX_ROLLOUT, "pairs × fitness_episodes × max_steps", self._measuring(game))
        at_most(MAX_ROLLOUT, "population_size² × num_envs", self.population_size**2 * self.num_envs)

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        pairs, measuring = self.population_size**2, self._measuring(game)
        each = (steps // self.iterations - measuring) // (pairs * self.steps_per_update)
        if each < 1:
            raise UserError(
                f"A budget of {steps:,} steps is too small: each of pbt's {self.iterations} "
                f"iterations takes at least {measuring + pairs * self.steps_per_update:,}."
            )
        kinds = ((pairs * each, self.steps_per_update, "update"), (1, measuring, "measure"))
        return [Phase(*kind, round) for round in range(self.iterations) for kind in kinds]

    def init(self, context: Context) -> PBTState:
        n = self.population_size
        learners = self.make_learners(context, "member", n)
        carry = self.stream(context, learners.weights[0], learners.weights[1]).init(context.dtype)
        return PBTState(
            learners=learners,
            genes={name: np.full(n, getattr(self, name), context.dtype) for name in GENES},
            updates=np.zeros(n, np.int32),
            carries=tree_stack([carry] * n**2),
            order=self._order(context, 0),
            fitness=np.zeros(n, context.dtype),
        )

    def stream(self, context: Context, own: Array, partner: Array) -> Stream:
        first, others = (self.players(context.game, weights) for weights in (own, partner))
        reward = self.reward(elapsed(context))
        return Stream.between(context.game, first, others, self.num_envs, reward=reward)

    def update(self, context: Context, state: PBTState) -> tuple[PBTState, Metrics]:
        """One update of member j beside a fixed member i. Each pair has its turn of several."""
        n = self.population_size
        turn = -(-context.total_updates // n**2)
        pair = _take(state.order, context.done // turn)
        i, j = pair // n, pair % n
        learner, genes, updates = _take((state.learners, state.genes, state.updates), j)
        member = replace(self, **genes)
        # A member's shaping and step size follow its own count of updates.
        clock = context._replace(done=updates, total_updates=self.iterations * n * turn)

        stream = self.stream(clock, learner.weights, _take(state.learners.weights, i))
        carry, rollout = stream.collect(_take(state.carries, pair), self.num_steps, context.noise)
        learner, diagnostics = member.learn_for_own_epochs(
            clock, learner, member.samples(stream, rollout)
        )
        state = state._replace(
            learners=_put(state.learners, j, learner),
            updates=_put(state.updates, j, updates + 1),
            carries=_put(state.carries, pair, carry),
        )
        return state, Metrics(rollout.tally(), diagnostics)

    def learn_for_own_epochs(
        self, context: Context, learner: Learner, samples: Samples
    ) -> tuple[Learner, dict[str, Array]]:
        """`learn`, where the number of epochs is an array."""
        xp, backend = namespace(context.done), backend_of(context.done)
        objective, once = self.objective(context.game, [samples]), replace(self, update_epochs=1)

        def step(learner: Learner, rows: Array) -> tuple[Learner, Array]:
            gradient, statistics = objective.gradient(learner.weights, rows)
            return self.descend(context, learner, gradient, statistics[-1] > 0), statistics

        def epoch(index: Array, so_far: tuple[Learner, Array]) -> tuple[Learner, Array]:
            batches = once.minibatches(context.noise.of_member(index), self.num_envs)
            learner, statistics = backend.scan(step, so_far[0], batches)
            return learner, so_far[1] + xp.sum(statistics, axis=0)

        nothing = constant([0] * (len(STATISTICS) + 1), context.done, learner.weights.dtype)
        epochs = xp.astype(self.update_epochs, xp.int32)
        learner, statistics = backend.repeat(epochs, epoch, (learner, nothing))
        return learner, diagnose(statistics, samples)

    def measure(self, context: Context, state: PBTState) -> tuple[PBTState, Metrics]:
        """Each member's mean reward per step, with the present shaping, over its n pairings."""
        game, weights, n = context.game, state.learners.weights, self.population_size
        xp, seats, steps = namespace(weights), game.spec.num_seats, game.spec.max_steps
        first, second = (
            self.players(game, weights[constant(half, weights)]) for half in self.pairs
        )
        sides = (Side(first, in_blocks=True), Side(second, seats - 1, in_blocks=True))
        spent = xp.astype(context.round + 1, weights.dtype) / self.iterations
        envs = len(first) * self.fitness_episodes
        stream = Stream(game, sides, envs, np.arange(seats), reward=self.reward(spent))
        carry = tree_map(backend_of(weights).asarray, stream.init(context.dtype))
        _, rollout = stream.collect(
            carry, steps, context.noise, lambda step: step._replace(tracks=())
        )

        rewards = xp.astype(rollout.after.rewards[..., :2], weights.dtype)
        earned = xp.sum(xp.reshape(rewards, (steps, len(first), -1, 2)), axis=(0, 2))
        # [pair, side, member]. A member's pairing with itself counts once, as half for each side.
        share = np.eye(n)[self.pairs.T] / (1 + np.equal(*self.pairs))[:, None, None]
        total = xp.sum(earned[..., None] * constant(share, weights, weights.dtype), axis=(0, 1))
        fitness = total / (n * self.fitness_episodes * steps)
        return state._replace(fitness=fitness), Metrics(rollout.tally(), {})

    def after_phase(self, context: Context, state: PBTState, phase: Phase) -> PBTState:
        if phase.method != "measure":
            return state
        worst, best = np.argmin(state.fitness), np.argmax(state.fitness)
        for array in (*state.learners, *state.genes.values(), state.updates):
            array[worst] = array[best]
        random = context.noise.named("mutation").of_member(phase.round).generator()
        for name in GENES:
            if random.random() < self.mutation_chance:
                values = state.genes[name]
                values[worst] = mutated(name, values[worst], up=random.random() < 0.5)
        return state._replace(order=self._order(context, phase.round + 1))

    def outputs(self, context: Context, state: PBTState) -> dict[str, Population]:
        everyone = self.players(context.game, state.learners.weights, "member")
        return {"agent": everyone.take([0]), "population": everyone}

    def findings(self, state: PBTState) -> dict[str, Any]:
        return {"fitness": state.fitness, "member_settings": state.genes}

    def _order(self, context: Context, iteration: int) -> np.ndarray:
        random = context.noise.named("pairs").of_member(iteration).generator()
        return random.permutation(self.population_size**2).astype(np.int32)

    def _measuring(self, game: Game[Any]) -> int:
        return self.pairs.shape[1] * self.fitness_episodes * game.spec.max_steps


def mutated(name: str, value: float, *, up: bool) -> float:
    """λ moves half-way to the nearer of 0 and 1, or as far away; the rest change by a quarter."""
    sign = 1 if up else -1
    if name == "gae_lambda":
        return value + sign * min(value, 1 - value) / 2
    value *= 1 + sign / 4
    return max(1, int(value)) if name == "update_epochs" else value


def _take(tree: Any, index: Array) -> Any:
    """A copy of one entry along the leading axis."""
    return tree_index(tree_index(tree, index[None]), 0)


def _put(tree: Any, index: Array, entry: Any) -> Any:
    return tree_map(lambda old, new: select(one_hot(index, len(old)), new, old), tree, entry)
