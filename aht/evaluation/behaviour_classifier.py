"""An LSTM that names the pair behind an episode, as in JaxAHT's analysis of diversity."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import Adam, Learner, Params, backend_of, load_backend
from aht.core.networks import Network
from aht.core.networks.layout import Layout, dense_layer, lstm_layer, within
from aht.core.trees import tree_concat, tree_index, tree_stack
from aht_envs.arrays import Array, constant, indices, namespace, one_hot, pick
from aht_envs.settings import LARGEST, setting

EMBEDDING = 16
BLOCK = 2**16
"""About how many recorded steps are on the device at once."""
LEAST_SPREAD = 0.25
"""Of an entry's range. A rare flag would otherwise be scaled into a spike."""


class Clips(NamedTuple):
    """Episodes, padded with zeros to T steps."""

    seen: Array  # [..., T, D]
    length: Array  # [...]


@dataclass(frozen=True)
class Training:
    """The settings of the classifier."""

    episodes: int | None = setting(None, "To train on, per pair.", low=1, high=2**16)
    held_out: int = setting(128, "Fresh episodes to test on, per pair.", low=2, high=4096)
    steps: int = setting(50, "Steps that are read from an episode's start.", low=1, high=10_000)
    epochs: int = setting(3, "Passes over the training episodes.", low=1, high=10_000)
    batch_size: int = setting(64, "Episodes in a minibatch.", low=1, high=4096)
    lr: float = setting(1e-2, "Adam's step size.", high=1)
    aided: bool = setting(
        True,
        "Standardise the inputs and add the signs of their changes, ask for the label at every "
        "step, clip the gradient, and let the step size fall to zero.",
    )


PRESETS: dict[str, dict[str, Any]] = {
    "tuned": {},
    "paper": {
        "episodes": 128,
        "steps": 10_000,
        "epochs": 200,
        "batch_size": 512,
        "lr": 5e-4,
        "aided": False,
    },
}


@dataclass(frozen=True)
class Classifier(Network):
    """Dense 64 and a leaky ReLU, an LSTM, a linear embedding, and a logit for each class."""

    aided: bool = True

    @cached_property
    def layout(self) -> Layout:
        size = self.hidden_size
        return (
            dense_layer("input", self.observation_size * (1 + self.aided), size)
            | lstm_layer("lstm", size, size)
            | dense_layer("embedding", size, EMBEDDING, gain=1.0)
            | dense_layer("logits", EMBEDDING, self.num_actions, gain=1.0)
        )

    def initial_params(self, random: np.random.Generator) -> Params:
        params = super().initial_params(random)
        params["lstm.input_bias"][self.hidden_size : 2 * self.hidden_size] = (
            1  # Remember, at first.
        )
        return params

    def encode(self, params: Params, memory: Any, inputs: Array) -> tuple[Any, Array]:
        x = self.hidden(params, "input", inputs, "leaky_relu")
        never = namespace(x).zeros_like(x[..., 0]) > 0
        return backend_of(x).lstm(within(params, "lstm"), memory, x, never)

    def read(self, params: Params, scale: Array, clips: Clips) -> tuple[Array, Array]:
        """The embedding and the classes' log-probabilities after each step, [T, B, ·]."""
        xp = namespace(scale)
        seen = xp.astype(xp.moveaxis(clips.seen, 0, 1), scale.dtype)
        if self.aided:
            change = xp.sign(seen - xp.concat([seen[:1], seen[:-1]]))
            seen = xp.concat([(seen - scale[0]) / scale[1], 2 * change], axis=-1)
        memory = constant(np.zeros((seen.shape[1], 2 * self.hidden_size)), seen, seen.dtype)
        embedding = self.dense(params, "embedding", self.encode(params, memory, seen)[1])
        return embedding, backend_of(seen).log_softmax(self.dense(params, "logits", embedding))

    def loss(self, params: Params, scale: Array, clips: Clips, labels: Array) -> Array:
        """The mean cross-entropy. Padding comes after the steps that count, so it has no effect."""
        xp, (_, log_odds) = namespace(scale), self.read(params, scale, clips)
        time, last = indices(len(log_odds), labels)[:, None], clips.length - 1
        counted = xp.astype(time <= last if self.aided else time == last, scale.dtype)
        own = xp.sum(xp.where(one_hot(labels, self.num_actions), log_odds, 0.0), axis=-1)
        return -xp.sum(counted * own) / xp.sum(counted)


class Fitted(NamedTuple):
    """Classifiers of the same episodes, one for each labelling."""

    network: Classifier
    weights: np.ndarray  # [labelling, weight]
    scale: np.ndarray
    """[2, D]: each entry's mean and spread."""

    def judge(self, clips: Clips, backend: str) -> tuple[np.ndarray, np.ndarray]:
        """The embedding and the log-probabilities [labelling, episode, ·] at each episode's end."""
        total, steps = clips.seen.shape[:2]
        size = min(total, max(1, BLOCK // steps))

        def at_the_end(state: Any, constants: Any) -> tuple[Any, Any]:
            weights, scale, block = constants
            outputs = self.network.read(self.network.unflatten(weights), scale, block)
            xp = namespace(scale)
            return state, tuple(pick(xp.moveaxis(x, 0, 1), block.length - 1) for x in outputs)

        def constants(first: int) -> Any:
            block = tree_index(clips, np.arange(first, first + size) % total)
            return tree_stack([(weights, self.scale, block) for weights in self.weights])

        program, verdicts = load_backend(backend).compile(at_the_end, (), constants(0)), []
        for first in range(0, total, size):
            program.load((), constants(first))
            verdicts.append(tree_index(program.run(1), 0))
        return tree_index(tree_concat(verdicts, axis=1), (slice(None), slice(total)))


def fit(
    clips: Clips, labels: np.ndarray, training: Training, backend: str, random: np.random.Generator
) -> Fitted:
    """Train a classifier on each row of labels [labelling, episode], all else being equal."""
    total, steps, width = clips.seen.shape
    network = Classifier(width, int(labels.max()) + 1, aided=training.aided)
    scale, size = _scale(clips, random), min(training.batch_size, total)
    updates = training.epochs * -(-total // size)
    per_block = min(updates, max(1, BLOCK // (size * steps)))

    def train(learner: Learner, constants: Any) -> tuple[Learner, Any]:
        scale, minibatches = constants
        on = backend_of(scale)
        max_norm = constant(1 if training.aided else LARGEST, scale, scale.dtype)

        def loss(params: Params, rows: tuple[Clips, Array]) -> tuple[Array, Array]:
            mean = network.loss(params, scale, *rows)
            return mean, mean[None]

        def step(learner: Learner, rows: tuple[Clips, Array]) -> tuple[Learner, Array]:
            gradient, mean = on.gradient(loss, network.unflatten(learner.weights), rows)
            done = namespace(scale).astype(learner.steps, scale.dtype) / updates
            adam = Adam(training.lr * (1 - training.aided * done), max_norm, eps=1e-8)
            return on.adam(learner, gradient, adam, learner.steps < updates), mean

        return on.scan(step, learner, minibatches)

    def constants(rows: np.ndarray) -> Any:
        block = tree_index(clips, rows)
        return tree_stack([(scale, (block, own[rows].astype(np.int32))) for own in labels])

    learners = tree_stack(
        [Learner.fresh(network.initial_weights(random, np.float32))] * len(labels)
    )
    order, shape = np.zeros(0, int), (per_block, size)
    program = load_backend(backend).compile(train, learners, constants(np.zeros(shape, int)))
    for _ in range(0, updates, per_block):
        while len(order) < per_block * size:
            order = np.concatenate([order, random.permutation(total)])
        rows, order = np.split(order, [per_block * size])
        program.load(learners, constants(rows.reshape(shape)))
        program.run(1)
        learners = program.state()
    return Fitted(network, learners.weights, scale)


def _scale(clips: Clips, random: np.random.Generator) -> np.ndarray:
    seen, length = tree_index(clips, random.permutation(len(clips.length))[:1024])
    rows = seen[np.arange(seen.shape[1]) < length[:, None]].astype(np.float32)
    extent = np.ptp(rows, axis=0)
    spread = np.maximum(rows.std(axis=0), LEAST_SPREAD * np.where(extent > 0, extent, 1))
    return np.stack([rows.mean(axis=0), spread])
