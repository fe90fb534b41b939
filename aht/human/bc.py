"""Behaviour cloning: minimise −log π(a | s) over people's recorded decisions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Inputs
from aht.core.algorithm import Tally
from aht.core.backend import Adam, Params, backend_of
from aht.core.networks import ACTIVATIONS, NETWORKS
from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_index, tree_map, tree_reshape
from aht.human.lessons import NO_LABEL, SPLITS, Lessons, Sequences, make_lessons
from aht.human.recordings import Recording
from aht.learning import Algorithm, Context, Learner, Metrics, Phase, register_algorithm, setting
from aht.learning.relabel import Relabelling
from aht.learning.schedules import elapsed
from aht.teammates.clones import clone_type
from aht.teammates.clones.base import Clone
from aht_envs import Game, UserError
from aht_envs.arrays import Array, argmax, constant, namespace, one_hot, pick, reorder
from aht_envs.settings import LARGEST, rules


class Fit(NamedTuple):
    """Weights, and how they do on the validation decisions."""

    weights: Array
    epoch: Array
    validation_loss: Array
    validation_accuracy: Array


class CloningState(NamedTuple):
    learner: Learner
    kept: Fit
    counts: dict[str, Array]


class Batch(NamedTuple):
    """B sequences of L steps."""

    seen: Any
    legal: Array
    target: Array
    """[B, L, A]: the label, one-hot, over the number of labels in the batch; else zeros."""


@register_algorithm
@dataclass(frozen=True)
class BC(Algorithm[CloningState]):
    """Behaviour cloning: imitate the people in recorded episodes.

    One update is one epoch, and plays no env step.
    """

    name, needs_data, num_steps = "bc", True, 1

    split: str = setting(
        "train", "The episodes to fit: train for a clone, test for its proxy.", choices=SPLITS
    )
    epochs: int = setting(100, "Passes over the decisions.", low=1, high=100_000)
    batch_size: int = setting(64, "Recorded steps in a minibatch.", low=1, high=2**24)
    lr: float = setting(1e-3, "Adam's step size.")
    anneal_lr: bool = setting(False, "Whether the step size falls linearly to zero.")
    adam_eps: float = setting(1e-5, "Adam's ε.", low=1e-12)
    validation_share: float = setting(0.15, "The share kept for validation.", low=1e-3, high=0.9)
    validate_on: str = setting(
        "episodes", "What that share is drawn from.", choices=("episodes", "steps")
    )
    keep: str = setting(
        "best", "The epoch to keep: best by validation loss, or last.", choices=("best", "last")
    )
    outside_mask: str = setting(
        "substitute",
        "A masked action becomes a legal one with the same effect, or is dropped.",
        choices=("substitute", "drop"),
    )
    network: str = setting("mlp", "The architecture.", choices=("mlp", "gru", "lstm", "s5"))
    hidden_size: int = setting(64, "The width of every hidden layer.", low=1, high=4096)
    activation: str = setting("tanh", "The activation, except in S5.", choices=ACTIVATIONS)
    sequence_length: int = setting(
        50, "Steps that a recurrent network trains on from an empty memory.", low=1, high=10_000
    )
    features: bool = setting(True, "Read the game's features, if any, not its observation.")
    relabel: bool = setting(False, "Show each observation through a random symmetry of the game.")
    greedy: bool = setting(False, "Play the likeliest action instead of sampling.")
    unstuck: bool = setting(True, "With Overcooked's features, act by the unstuck rule.")

    @property
    def steps_per_update(self) -> int:
        return 0

    @property
    def gradient_batch(self) -> int:
        return self.batch_size

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        return [Phase(self.epochs, steps_per_update=0)]

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        if self.relabel and (game.symmetry is None or self.features):
            raise UserError("relabel needs a game with a symmetry, and features=false.")

    def clone(self, game: Game[Any]) -> Clone:
        """Each of its fields takes the setting of the same name."""
        kind = clone_type(game) if self.features else Clone
        names = [field.name for field in fields(kind) if field.name in rules(self)]
        return kind.for_game(game, **{name: getattr(self, name) for name in names})

    def digest(self, game: Game[Any], recordings: Sequence[Recording]) -> Lessons:
        return make_lessons(
            recordings,
            split=self.split,
            length=self.sequence_length if NETWORKS[self.network].recurrent else 1,
            validation_share=self.validation_share,
            whole_episodes=self.validate_on == "episodes",
            substitute=self.outside_mask == "substitute",
        )

    def init(self, context: Context) -> CloningState:
        random = context.noise.named("weights").generator()
        weights = self.clone(context.game).initial_weights(random, context.dtype)
        scores = (np.array(score, context.dtype) for score in (LARGEST, 0))
        kept = Fit(weights.copy(), np.zeros((), np.int32), *scores)
        return CloningState(Learner.fresh(weights), kept, context.data.counts)

    def update(self, context: Context, state: CloningState) -> tuple[CloningState, Metrics]:
        clone, xp = self.clone(context.game), namespace(context.done)
        learner, loss = self._epoch(context, clone, state.learner)

        batch = _batch(context, clone, context.data.validation)
        log_policy = _log_policy(clone, clone.unflatten(learner.weights), batch)
        likeliest = argmax(log_policy)
        fit = Fit(
            learner.weights,
            context.done + 1,
            validation_loss=-xp.sum(batch.target * log_policy),
            validation_accuracy=xp.sum(pick(batch.target, likeliest)),
        )
        better = (fit.validation_loss < state.kept.validation_loss) | (self.keep == "last")
        kept = tree_map(lambda new, old: xp.where(better, new, old), fit, state.kept)

        zero = xp.zeros_like(context.done)
        checksum = xp.sum(likeliest, dtype=xp.int32)
        tally = Tally(zero, zero, xp.astype(zero, xp.float32), zero, checksum)
        curves = {
            "loss": loss,
            "validation_loss": fit.validation_loss,
            "validation_accuracy": fit.validation_accuracy,
        }
        return CloningState(learner, kept, state.counts), Metrics(tally, curves)

    def outputs(self, context: Context, state: CloningState) -> dict[str, Population]:
        clone, name = self.clone(context.game), "proxy" if self.split == "test" else "clone"
        return {"agent": Population.of(clone, clone.unflatten(state.kept.weights), name)}

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        return {"self_play": (outputs["agent"], outputs["agent"])}

    def findings(self, state: CloningState) -> dict[str, Any]:
        scores = {name: value for name, value in state.kept._asdict().items() if name != "weights"}
        return {"cloning": scores | dict(sorted(state.counts.items()))}

    def _epoch(self, context: Context, clone: Clone, learner: Learner) -> tuple[Learner, Array]:
        """One step of Adam per minibatch, and the mean of their losses. Consumes `learner`."""
        xp, backend = namespace(context.done), backend_of(context.done)
        rate = self.lr * (1 - elapsed(context)) if self.anneal_lr else self.lr
        adam = Adam(rate, constant(LARGEST, rate, learner.weights.dtype), self.adam_eps)

        def loss(params: Params, batch: Batch) -> tuple[Array, Array]:
            total = -xp.sum(batch.target * _log_policy(clone, params, batch))
            return total, total[None]

        def step(learner: Learner, drawn: tuple[Sequences, Array]) -> tuple[Learner, Array]:
            batch = _batch(context, clone, *drawn)
            gradient, total = backend.gradient(loss, clone.unflatten(learner.weights), batch)
            return backend.adam(learner, gradient, adam, context.done >= 0), total

        minibatches, lots = self._minibatches(context.data.training, context.noise), None
        if self.relabel and (symmetry := context.game.symmetry):
            shape = (*minibatches.seat.shape, len(symmetry.kinds))
            lots = context.noise.named("labels").uniform(*shape)
        learner, losses = backend.scan(step, learner, (minibatches, lots))
        return learner, xp.mean(losses)

    def _minibatches(self, sequences: Sequences, noise: Noise) -> Sequences:
        """All sequences in a new order, [minibatches, B, ...]. A few come twice, to fill up."""
        xp, (total, length) = namespace(noise.seed), sequences.step.shape
        size = min(math.ceil(self.batch_size / length), total)
        order = xp.argsort(noise.named("shuffle").uniform(total), stable=True)
        return tree_index(sequences, xp.concat([order, order[: -total % size]]).reshape(-1, size))


def _batch(context: Context, clone: Clone, sequences: Sequences, lots: Array = None) -> Batch:
    """What the people saw and did, through the view that the clone will play with."""
    game, xp, (size, length) = context.game, namespace(sequences.step), sequences.step.shape
    states = tree_index(context.data.states, xp.reshape(sequences.step, (-1,)))
    seat = xp.repeat(sequences.seat, length)
    seen, legal = tree_map(lambda x: pick(x, seat), (clone.view(game, states), game.legal(states)))
    label, dtype = xp.reshape(sequences.label, (-1,)), getattr(xp, context.dtype)
    target = xp.astype(one_hot(label, clone.num_actions), dtype)
    target = target / xp.sum(xp.astype(label != NO_LABEL, dtype))
    if lots is not None and game.symmetry:
        shown = Relabelling.of(game.symmetry, game.symmetry.draw(lots), game.spec)
        entries, actions = (xp.repeat(order, length, axis=0) for order in shown)
        seen, legal, target = (
            reorder(seen, entries),
            reorder(legal, actions),
            reorder(target, actions),
        )
    return tree_reshape(Batch(seen, legal, target), 1, (size, length))


def _log_policy(clone: Clone, params: Params, batch: Batch) -> Array:
    """[B, L, A], with every sequence read from an empty memory."""
    xp, dtype = namespace(batch.target), batch.target.dtype
    seen, legal = tree_map(lambda x: xp.moveaxis(x, 0, 1), (batch.seen, batch.legal))
    empty = tree_map(lambda x: constant(x, legal, dtype), clone.body.initial_memory(legal.shape[1]))
    inputs = Inputs(seen, legal, xp.zeros_like(legal[..., 0]), None, None, None)
    features = clone.encode(params, empty, inputs)[1]
    return xp.moveaxis(clone.log_policy(params, features, legal), 0, 1)
