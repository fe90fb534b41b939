"""IQL's settings, and the steps from a buffer of windows to new weights."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from aht.core.backend import Adam, Params, backend_of
from aht.core.networks import ACTIVATIONS
from aht.core.trees import named_leaves, tree_index, tree_map
from aht.learning import Context, Learner, setting
from aht.learning.ppo import MAX_ROLLOUT, MAX_WEIGHTS
from aht.learning.replay import Replay
from aht.learning.samples import swap_axes
from aht.temporal.iql_network import HEAD, QNetwork
from aht.temporal.iql_windows import Steps
from aht.temporal.qlearning import QLearning
from aht_envs import Game, UserError
from aht_envs.arrays import Array, constant, draw_below, indices, namespace
from aht_envs.settings import at_most

MAX_BUFFER_BYTES = 2**32
MAX_BATCH_FLOATS = 2**29
DEFAULT_BURN_IN = 16


@dataclass(frozen=True)
class ReplayLearning(QLearning):
    """A Q network for each seat, and how replayed windows train it."""

    network_kind: str = setting("rnn", "The architecture.", choices=("rnn", "mlp"))
    hidden_size: int = setting(64, "The width of every hidden layer.", low=1, high=4096)
    activation: str = setting("tanh", "The activation.", choices=ACTIVATIONS)
    buffer_size: int = setting(25_000, "Steps that each seat keeps, copies included.", low=1)
    buffer_batch_size: int = setting(32, "Windows in one gradient step.", low=1)
    replay_sequence_length: int | None = setting(
        None, "A window's learning steps: by default num_steps, which is the most.", low=1
    )
    burn_in_steps: int | None = setting(
        None, "Steps before them that only warm the rnn's memory: by default as many, up to 16."
    )
    learning_starts: int = setting(1024, "Env steps before the first gradient step.", high=10**13)
    num_epochs: int = setting(4, "Gradient steps after each rollout.", low=1, high=10_000)
    lr: float = setting(3e-4, "Adam's step size.")
    max_grad_norm: float = setting(0.5, "Longer gradients are scaled to this norm.", low=1e-9)
    target_update_interval: int = setting(
        25, "Rollouts between updates of the target network.", low=1, high=10**9
    )
    tau: float = setting(1.0, "How far such an update moves it to the online network.", high=1)

    @property
    def length(self) -> int:
        return self.replay_sequence_length or self.num_steps

    @property
    def burn_in(self) -> int:
        if self.network_kind == "mlp":
            return 0
        given = self.burn_in_steps
        return min(DEFAULT_BURN_IN, self.length) if given is None else given

    @property
    def gradient_batch(self) -> int:
        return self.buffer_batch_size * self.length

    def make_network(self, game: Game[Any]) -> QNetwork:
        return QNetwork.for_game(game, **self.network_fields())

    def network_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network_kind", "hidden_size", "activation")}

    def check_learner(self, game: Game[Any]) -> None:
        """Refuse sizes that cannot work."""
        if self.length > self.num_steps:
            raise UserError(
                f"replay_sequence_length={self.length} must be at most num_steps={self.num_steps}."
            )
        copies = max(self.copies(game, seat) for seat in self.trained(game))
        if self.buffer_size < (written := self.steps_per_update * copies):
            raise UserError(
                f"buffer_size={self.buffer_size:,} must hold the {written:,} steps of one rollout"
                f"{', with its copies' if self.counterfactual else ''}."
            )
        network, seats = self.make_network(game), game.spec.num_seats
        size = sum(math.prod(weight.shape) for weight in network.layout.values())
        at_most(MAX_WEIGHTS, f"{seats} seats × the {size:,} weights of a network", seats * size)
        step = sum(leaf.nbytes for _, leaf in named_leaves(Steps.blank(game)))
        kept = self.buffer_size // self.num_steps * (self.burn_in + self.num_steps + 1)
        buffers = len(self.trained(game)) * kept * step
        at_most(MAX_BUFFER_BYTES, "The bytes that buffer_size takes for all seats", buffers)
        batch = self.buffer_batch_size * (self.burn_in + self.length) * network.width
        what = f"buffer_batch_size × a window's steps × the {network.width:,} numbers of a step"
        at_most(MAX_BATCH_FLOATS, what, batch)
        windows = self.num_epochs * self.buffer_batch_size
        at_most(MAX_ROLLOUT, "num_epochs × buffer_batch_size", windows)

    def learn(
        self, context: Context, learners: Learner, targets: Array, replay: Replay
    ) -> tuple[Learner, dict[str, Array]]:
        """Each seat's gradient steps, on fresh windows from its own buffer. Consumes `learners`."""
        xp, backend = namespace(context.done), backend_of(context.done)
        network, owners = self.make_network(context.game), len(targets)
        waits = min(-(-self.learning_starts // self.steps_per_update), 2**31 - 1)
        epochs = xp.astype(context.done + 1 >= waits, xp.int32) * self.num_epochs
        shape, noise = (owners, self.num_epochs), context.noise
        lots = noise.named("windows").uniform(*shape, self.buffer_batch_size, 2)
        replies = noise.named("replies").uniform(*shape, network.noise_size - network.num_actions)

        def train(job: Any) -> tuple[Learner, Array]:
            owner, learner, target, lots = job

            def step(epoch: Array, so_far: tuple[Learner, Array]) -> tuple[Learner, Array]:
                def loss(params: Params, lots: Array) -> tuple[Array, Array]:
                    windows = self._windows(replay, owner, lots)
                    fixed = network.unflatten(target)
                    return self.loss(network, params, fixed, windows, replies[owner, epoch])

                learner, sums = so_far
                params = network.unflatten(learner.weights)
                gradient, statistics = backend.gradient(loss, params, lots[epoch])
                settings = Adam(self.lr, self.max_grad_norm)
                return backend.adam(learner, gradient, settings, epochs > 0), sums + statistics

            return backend.repeat(epochs, step, (learner, constant([0, 0], target, target.dtype)))

        jobs = (indices(owners, epochs), learners, targets, lots)
        learners, sums = backend.map(train, jobs)
        means = xp.where(epochs > 0, xp.mean(sums, axis=0) / self.num_epochs, math.nan)
        return learners, {"td_loss": means[0], "q_value": means[1]}

    def _windows(self, replay: Replay, owner: Array, lots: Array) -> Steps:
        """[burn-in + length + 1, B], drawn with uniform numbers [B, 2]."""
        slots = replay.draw(owner, lots[:, 0])
        if self.length == self.num_steps:
            return swap_axes(tree_index(replay.rows, (owner, slots)))
        first = draw_below(self.num_steps - self.length + 1, lots[:, 1])
        times = indices(self.burn_in + self.length + 1, first)[:, None] + first
        return tree_index(replay.rows, (owner, slots, times))

    def loss(
        self, network: QNetwork, online: Params, target: Params, windows: Steps, noise: Array
    ) -> tuple[Array, Array]:
        """These windows' share of the batch's mean (Q − y)², and of that and the mean Q.

        y = r + γ (1 − done) V(x′), where V is `network.worth`.
        """
        xp, stop_gradient = namespace(noise), backend_of(noise).stop_gradient
        dtype, fixed = online[f"{HEAD}.out.bias"].dtype, tree_map(stop_gradient, online)
        warming, steps = (tree_index(windows, at) for at in np.s_[: self.burn_in, self.burn_in :])

        def encode(warmed_by: Params, params: Params) -> Array:
            blank = network.initial_memory(windows.start.shape[1])
            memory = tree_map(lambda zeros: constant(zeros, noise, dtype), blank)
            if self.burn_in:
                memory, _ = network.encode(warmed_by, memory, warming)
            return network.encode(params, memory, steps)[1]

        # The heads read all steps, since slicing their outputs is cheaper than slicing features.
        features, lagging = encode(fixed, online), encode(target, target)
        worth = network.worth(
            (fixed, stop_gradient(features)), (target, lagging), steps.legal, noise
        )
        later = xp.where(steps.start, 0.0, worth)[1:]
        goal = xp.astype(steps.reward[:-1], dtype) + self.gamma * later
        own, others = steps.actions[..., 0], steps.actions[..., 1:]
        value = network.played(online, features, own, others)[:-1]
        sums = xp.stack([xp.sum((value - goal) ** 2), xp.sum(value)]) / self.gradient_batch
        return sums[0], sums
