"""Independent Q-learning (Tan, 1993): each seat replays its own steps to its own deep network."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aht.core.algorithm import Tally
from aht.core.backend import Adam, Params, backend_of
from aht.core.networks import ACTIVATIONS
from aht.core.population import Policy, Population
from aht.core.trees import named_leaves, tree_concat, tree_index, tree_map, tree_stack
from aht.learning import (
    Algorithm,
    Carry,
    Context,
    Learner,
    Metrics,
    Rollout,
    Side,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.ppo import MAX_ROLLOUT, MAX_WEIGHTS
from aht.learning.profile import objective_tallies
from aht.learning.replay import Replay
from aht.learning.samples import swap_axes
from aht.temporal.iql_network import HEAD, PR2QNetwork, QNetwork
from aht.temporal.iql_windows import Steps, factual_steps, with_copies
from aht.temporal.pr2 import PR2
from aht.temporal.qlearning import QLearning, as_profile, seated
from aht_envs import Game, UserError
from aht_envs.arrays import Array, constant, draw_below, indices, namespace
from aht_envs.objectives import Monitored
from aht_envs.settings import at_most, rules

MAX_BUFFER_BYTES = 2**32
MAX_BATCH_FLOATS = 2**29
DEFAULT_BURN_IN = 16


class IQLState(NamedTuple):
    learners: Learner
    """Stacked, for the seats that learn; so are `targets`, `replay` and `recent`."""
    targets: Array
    frozen: Array
    """The weights of the other seats."""
    carry: Carry
    replay: Replay
    recent: Steps
    """[seat, E, burn-in]: the steps that lead up to the next rollout."""


@register_algorithm
@dataclass(frozen=True)
class IQL(QLearning, Algorithm[IQLState]):
    """Independent double Q-learning from replayed windows, for temporal objectives."""

    name = "iql"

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
    test_during_training: bool = setting(False, "Whether greedy play is logged now and then.")
    test_num_envs: int = setting(32, "Envs in such a test.", low=1)
    test_num_steps: int | None = setting(None, "Their steps: by default the horizon.", low=1)
    test_interval: float = setting(0.25, "The share of all updates between two tests.", high=1)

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
        return QNetwork.for_game(game, **self._network_fields())

    def _network_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network_kind", "hidden_size", "activation")}

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self.check_profile(game, self.name)
        if self.length > self.num_steps:
            raise UserError(
                f"replay_sequence_length={self.length} must be at most num_steps={self.num_steps}."
            )
        if self.buffer_size < (written := self.steps_per_update * self._most_copies(game)):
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
        if self.test_during_training:
            if game.on_host:
                raise UserError("test_during_training needs a pure game, not a PettingZoo env.")
            steps = self.test_num_envs * (self.test_num_steps or game.spec.max_steps)
            at_most(MAX_ROLLOUT, "test_num_envs × test_num_steps", steps)

    def init(self, context: Context) -> IQLState:
        game, network = context.game, self.make_network(context.game)
        trained, seats = list(self.trained(game)), range(game.spec.num_seats)
        randoms = (context.noise.named(f"weights/seat{seat}").generator() for seat in seats)
        weights = np.stack([network.initial_weights(random, context.dtype) for random in randoms])
        window = Steps.blank(game, self.burn_in + self.num_steps + 1)
        state = IQLState(
            learners=tree_stack([Learner.fresh(own) for own in weights[trained]]),
            targets=weights[trained],
            frozen=np.delete(weights, trained, axis=0),
            carry=None,  # type: ignore[arg-type]
            replay=Replay.empty(window, len(trained), self.buffer_size // self.num_steps),
            recent=Steps.blank(game, len(trained), self.num_envs, self.burn_in),
        )
        stream = self._stream(game, self._policies(context, state), self.num_envs)
        return state._replace(carry=stream.init(context.dtype))

    def started_from(self, context: Context, state: IQLState, start: Population) -> IQLState:
        """A seat that learns keeps its fresh head if the saved one has another form."""
        trained = self.trained(context.game)
        pairs = zip(self._policies(context, state), seated(start, context.game), strict=True)
        for seat, (own, saved) in enumerate(pairs):
            if seat in trained or context.teammates is None:
                self._copy_weights(saved, own, whole=seat not in trained)
        return state._replace(targets=state.learners.weights.copy())

    def _copy_weights(self, saved: Policy, own: Policy, *, whole: bool) -> None:
        if not isinstance(saved.agent, QNetwork):
            raise UserError(f"{self.name} starts from Q networks, not from '{saved.agent.kind}'.")
        for name, value in self._network_fields().items():
            if (theirs := getattr(saved.agent, name)) != value:
                raise UserError(f"`start` has {name}={theirs}, and this run has {value}.")
        assert isinstance(own.agent, QNetwork)
        same_head = saved.agent.form == own.agent.form
        if whole and not same_head:
            raise UserError(
                f"A frozen seat must play as it did, but `start` has a {saved.agent.form} head "
                f"and {self.name} has a {own.agent.form} one."
            )
        for name, weights in own.params.items():  # They are views of the state.
            if whole or (same_head and self.keep_values) or not name.startswith(HEAD):
                weights[...] = saved.params[name]

    def update(self, context: Context, state: IQLState) -> tuple[IQLState, Metrics]:
        game, xp, epsilon = context.game, namespace(context.done), self.epsilon(context)
        stream = self._stream(game, self._policies(context, state, epsilon), self.num_envs)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        state = self._remember(game, state._replace(carry=carry), rollout)
        learners, diagnostics = self._learn(context, state)
        due = (context.done + 1) % self.target_update_interval == 0
        moved = self.tau * learners.weights + (1 - self.tau) * state.targets
        state = state._replace(learners=learners, targets=xp.where(due, moved, state.targets))
        streams = objective_tallies(game, rollout) or {}
        if self.test_during_training:
            streams |= self._test(context, state, {"": rollout.tally()} | streams)
        return state, Metrics(rollout.tally(), diagnostics | {"epsilon": epsilon}, streams)

    def _remember(self, game: Game[Any], state: IQLState, rollout: Rollout) -> IQLState:
        replay, recent = state.replay, []
        for owner, seat in enumerate(self.trained(game)):
            steps = swap_axes(factual_steps(game, rollout, seat))
            windows = tree_concat([tree_index(state.recent, owner), steps], axis=1)
            recent.append(tree_index(windows, (slice(None), slice(self.num_steps, -1))))
            if self.counterfactual:
                assert isinstance(game, Monitored)
                windows = with_copies(game, rollout, seat, windows)
            replay = replay.add(owner, windows)
        return state._replace(replay=replay, recent=tree_stack(recent))

    def _learn(self, context: Context, state: IQLState) -> tuple[Learner, dict[str, Array]]:
        """Each seat's gradient steps, on fresh windows from its own buffer."""
        xp, backend = namespace(context.done), backend_of(context.done)
        network, owners = self.make_network(context.game), len(state.targets)
        waits = min(-(-self.learning_starts // self.steps_per_update), 2**31 - 1)
        epochs = xp.astype(context.done + 1 >= waits, xp.int32) * self.num_epochs
        shape, noise = (owners, self.num_epochs), context.noise
        lots = noise.named("windows").uniform(*shape, self.buffer_batch_size, 2)
        replies = noise.named("replies").uniform(*shape, network.noise_size - network.num_actions)

        def train(job: Any) -> tuple[Learner, Array]:
            owner, learner, target, lots = job

            def step(epoch: Array, so_far: tuple[Learner, Array]) -> tuple[Learner, Array]:
                def loss(params: Params, lots: Array) -> tuple[Array, Array]:
                    windows = self._windows(state.replay, owner, lots)
                    fixed = network.unflatten(target)
                    return self.loss(network, params, fixed, windows, replies[owner, epoch])

                learner, sums = so_far
                params = network.unflatten(learner.weights)
                gradient, statistics = backend.gradient(loss, params, lots[epoch])
                settings = Adam(self.lr, self.max_grad_norm)
                return backend.adam(learner, gradient, settings, epochs > 0), sums + statistics

            return backend.repeat(epochs, step, (learner, constant([0, 0], target, target.dtype)))

        jobs = (indices(owners, epochs), state.learners, state.targets, lots)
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
        value = network.played(online, features, steps.action, steps.others)[:-1]
        sums = xp.stack([xp.sum((value - goal) ** 2), xp.sum(value)]) / self.gradient_batch
        return sums[0], sums

    def _test(self, context: Context, state: IQLState, like: dict[str, Tally]) -> dict[str, Tally]:
        """Greedy episodes from fresh starts if a test is due, and otherwise none."""
        game, xp, done = context.game, namespace(context.done), context.done
        stream = self._stream(game, self._policies(context, state), self.test_num_envs)

        def play(_: Array, __: Any) -> dict[str, Tally]:
            fresh = tree_map(
                lambda x: constant(x, done, getattr(xp, x.dtype.name)), stream.init(context.dtype)
            )
            steps, noise = self.test_num_steps or game.spec.max_steps, context.noise.named("test")
            _, rollout = stream.collect(fresh, steps, noise, lambda step: step._replace(tracks=()))
            return {"": rollout.tally()} | (objective_tallies(game, rollout) or {})

        every = xp.astype(xp.round(self.test_interval * context.total_updates), xp.int32)
        due = ((done + 1) % xp.clip(every, min=1) == 0) | (done + 1 == context.total_updates)
        nothing = tree_map(xp.zeros_like, like)
        tallies = backend_of(done).repeat(xp.astype(due, xp.int32), play, nothing)
        return {f"test_{name}".rstrip("_"): tally for name, tally in tallies.items()}

    def outputs(self, context: Context, state: IQLState) -> dict[str, Population]:
        return {"agent": as_profile(self._policies(context, state))}

    def deviator(self, seat: int, batch_steps: int) -> "IQL":  # type: ignore[override]
        """Without PR2, and learning at once, since it has only a few updates."""
        method = IQLCER if self.counterfactual else IQL
        alone = super().deviator(seat, batch_steps)
        return replace(
            method(**{name: getattr(alone, name) for name in rules(IQL)}),
            replay_sequence_length=min(self.length, alone.num_steps),
            buffer_size=self.buffer_size * -(-alone.num_steps // self.num_steps),
            learning_starts=0,
            target_update_interval=min(self.target_update_interval, 5),
            test_during_training=False,
        )

    def _policies(self, context: Context, state: IQLState, epsilon: Array = None) -> list[Policy]:
        """Every seat's. The `teammates`, if there are any, play the seats that do not learn."""
        game, network = context.game, self.make_network(context.game)
        trained, exploring = self.trained(game), {} if epsilon is None else {"epsilon": epsilon}
        others = [seat for seat in range(game.spec.num_seats) if seat not in trained]
        policies = dict(enumerate(seated(context.teammates, game) if context.teammates else ()))
        for row, seat in enumerate(others):
            policies.setdefault(seat, Policy(network, network.unflatten(state.frozen[row])))
        for row, seat in enumerate(trained):
            params = network.unflatten(state.learners.weights[row])
            policies[seat] = Policy(network, params | exploring)
        return [policies[seat] for seat in sorted(policies)]

    def _stream(self, game: Game[Any], policies: list[Policy], envs: int) -> Stream:
        return Stream(game, tuple(Side(Population.of(*policy)) for policy in policies), envs, 0)

    def _most_copies(self, game: Game[Any]) -> int:
        return max(self.copies(game, seat) for seat in self.trained(game))


@register_algorithm
class IQLCER(IQL):
    """IQL that also replays each window from its monitor's other states."""

    name, counterfactual = "iql_cer", True


@register_algorithm
class HandcraftedIQL(IQL):
    """IQL on a game's handcrafted reward."""

    name, handcrafted = "hc_iql", True


@register_algorithm
@dataclass(frozen=True)
class PR2IQL(PR2, IQL):
    """IQL that values joint actions, and expects the others to reply in its favour."""

    name = "pr2_iql"

    def make_network(self, game: Game[Any]) -> QNetwork:
        own = {name: getattr(self, name) for name in rules(PR2)}
        seats = game.spec.num_seats
        return PR2QNetwork.for_game(game, **self._network_fields(), **own, num_seats=seats)


@register_algorithm
class PR2IQLCER(PR2IQL):
    """PR2-IQL that also replays each window from its monitor's other states."""

    name, counterfactual = "pr2_iql_cer", True


@register_algorithm
class HandcraftedPR2IQL(PR2IQL):
    """PR2-IQL on a game's handcrafted reward."""

    name, handcrafted = "hc_pr2_iql", True
