"""PPO's settings, and the steps from a rollout to new weights that all methods share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from aht.core.algorithm import Context
from aht.core.backend import Adam, Learner, Params, backend_of
from aht.core.networks import ACTIVATIONS, NETWORKS, Network
from aht.core.noise import Noise
from aht.core.population import Bank, Population
from aht.core.trees import tree_reshape, tree_stack
from aht.learning.collector import Stream
from aht.learning.gae import correction, gae, td_error
from aht.learning.objective import Batch, Objective, diagnose
from aht.learning.records import Rollout
from aht.learning.samples import Samples, join, values
from aht.learning.schedules import elapsed
from aht.learning.steps import Steps
from aht_envs import Game, UserError
from aht_envs.arrays import Array, indices, namespace
from aht_envs.settings import at_most, rules, setting

MAX_ROLLOUT = 2**24
MAX_WEIGHTS = 2**28


@dataclass(frozen=True)
class Learning:
    """A network, and how proximal policy optimisation trains it on a rollout."""

    own_statistics: ClassVar[tuple[str, ...]] = ()
    """Names for the statistics of `own_loss`."""

    num_minibatches: int = setting(4, "Gradient steps per epoch.", low=1)
    update_epochs: int = setting(2, "Passes over each rollout.", low=1, high=1000)
    lr: float = setting(1e-3, "Adam's step size.")
    anneal_lr: bool = setting(True, "Whether the step size falls linearly to zero.")
    gamma: float = setting(0.99, "The discount.", high=1)
    gae_lambda: float = setting(0.95, "How far advantages look ahead.", high=1)
    clip_eps: float = setting(0.2, "How far a probability ratio or a value may move.")
    ent_coef: float = setting(0.01, "The weight of the entropy bonus.")
    vf_coef: float = setting(0.5, "The weight of the value loss.")
    max_grad_norm: float = setting(1.0, "Longer gradients are scaled to this norm.", low=1e-9)
    bootstrap_on_timeout: bool = setting(
        True, "False treats a time limit as the end, as JaxAHT does."
    )
    network: str = setting("mlp", "The architecture.", choices=NETWORKS)
    hidden_size: int = setting(64, "The width of every hidden layer.", low=1, high=4096)
    activation: str = setting("tanh", "The activation, except in S5.", choices=ACTIVATIONS)
    s5_size: int = setting(32, "The width of S5's blocks; even.", low=2, high=1024)
    s5_head_layers: int = setting(1, "Hidden layers in each of S5's heads.", high=16)

    @property
    def critic_heads(self) -> int:
        return 1

    def check_learner(
        self, game: Game[Any], sequences: int, members: int = 1, group: str = ""
    ) -> None:
        """Refuse sizes that cannot work. `group` is what stands before these settings' names."""
        if sequences % self.num_minibatches:
            raise UserError(
                f"{group}num_minibatches={self.num_minibatches} does not divide the "
                f"{sequences} sequences (envs × trained seats) of a rollout."
            )
        if self.s5_size % 2:
            raise UserError(f"{group}s5_size must be even, not {self.s5_size}.")
        size = sum(math.prod(weight.shape) for weight in self.make_network(game).layout.values())
        at_most(
            MAX_WEIGHTS, f"population_size × the {size:,} weights of {group}network", members * size
        )

    def make_network(self, game: Game[Any], kind: type[Network] | None = None) -> Network:
        """Each of the network's fields takes the setting of the same name."""
        kind = kind or NETWORKS[self.network]
        given = {f.name: getattr(self, f.name) for f in fields(kind) if f.name in rules(self)}
        return kind.for_game(game, critic_heads=self.critic_heads, **given)

    def make_learner(self, context: Context, name: str) -> Learner:
        random = context.noise.named(f"weights/{name}").generator()
        return Learner.fresh(self.make_network(context.game).initial_weights(random, context.dtype))

    def make_learners(self, context: Context, name: str, count: int) -> Learner:
        """Stacked along a leading axis."""
        return tree_stack([self.make_learner(context.of_member(m), name) for m in range(count)])

    def players(self, game: Game[Any], weights: Array, name: str = "agent") -> Population:
        """One member from flat weights [P], or numbered members from [n, P]."""
        network = self.make_network(game)
        if weights.ndim == 1:
            return Population.of(network, network.unflatten(weights), name)
        names = tuple(f"{name}{member}" for member in range(len(weights)))
        return Population((Bank(network, network.unflatten(weights), names),))

    def samples(
        self, stream: Stream, rollout: Rollout, side: int = 0, *, head: Array = 0, bonus: Array = 0
    ) -> Samples:
        """A trained side's steps with their advantages.

        `head` picks the critic's value and `bonus` adds to the reward: scalars, or arrays [T, B].
        """
        (bank,) = stream.sides[side].population.banks
        return self.estimate(bank, Steps.of(stream, rollout, side), head=head, bonus=bonus)

    def estimate(
        self,
        bank: Bank,
        steps: Steps,
        *,
        head: Array = 0,
        bonus: Array = 0,
        importance: Array = None,
    ) -> Samples:
        """`samples` of steps, with `importance` [T, B] if another policy chose their actions."""
        xp, track = namespace(steps.term), steps.track
        head = xp.zeros_like(track.action) + head

        def worth(memory: Any, inputs: Any) -> Array:
            flat = tree_reshape((steps.member, head, memory, inputs), 2, (-1,))
            return xp.reshape(values(bank, *flat), head.shape)

        value = worth(track.memory, track.inputs)
        backup = {
            "reward": xp.astype(steps.next_inputs.previous_reward, value.dtype) + bonus,
            "value": value,
            "next_value": worth(track.next_memory, steps.next_inputs),
            "terminated": self.ends(steps),
            "gamma": self.gamma,
        }
        advantage = change = gae(
            **backup, truncated=steps.truncated, gae_lambda=self.gae_lambda, importance=importance
        )
        if importance is not None:
            error = td_error(**backup)
            change = correction(advantage=advantage, error=error, importance=importance)
        return steps.samples(head=head, value=value, target=change + value, signal=advantage)

    def ends(self, steps: Steps) -> Array:
        """The steps after which nothing is bootstrapped."""
        return steps.terminated if self.bootstrap_on_timeout else steps.terminated | steps.truncated

    def objective(self, game: Game[Any], groups: Sequence[Samples], **options: Any) -> Objective:
        """The loss in which each seat of each group of samples is one term."""
        seats, coefficients = game.spec.num_seats, (self.clip_eps, self.vf_coef, self.ent_coef)
        samples, terms = join(groups, seats), seats * len(groups)
        return Objective(
            self.make_network(game), samples, terms, *coefficients, self.own_loss, **options
        )

    def own_loss(
        self, network: Network, params: Params, features: Any, samples: Samples, batch: Batch
    ) -> tuple[Array, list[Array]]:
        """A method's addition to the loss, and its statistics: each [B, T]."""
        return 0, []

    def own_noise(self, context: Context, shape: tuple[int, ...]) -> Any:
        """Fresh noise [*shape, ...] for each sequence of each step of `learn`: `batch.noise`."""
        return None

    def learn(
        self, context: Context, learner: Learner, *groups: Samples, shared_scale: bool = False
    ) -> tuple[Learner, dict[str, Array]]:
        """Run the epochs of minibatch steps, and give the diagnostics. Consumes `learner`."""
        objective = self.objective(context.game, groups, shared_scale=shared_scale)

        def step(learner: Learner, batch: tuple[Array, Any]) -> tuple[Learner, Array]:
            gradient, statistics = objective.gradient(learner.weights, *batch)
            return self.descend(context, learner, gradient, statistics[-1] > 0), statistics

        batches = self.minibatches(context.noise, len(objective.samples.term))
        noise = self.own_noise(context, batches.shape)
        learner, statistics = backend_of(batches).scan(step, learner, (batches, noise))
        return learner, diagnose(statistics, objective.samples, self.own_statistics)

    def learn_each(
        self, context: Context, learners: Learner, *groups: Samples
    ) -> tuple[Learner, dict[str, Array]]:
        """`learn` for stacked members, each from its own samples and with its own clipping."""
        objective, count = self.objective(context.game, groups), len(learners.weights)
        batches = self.minibatches(context.noise, len(objective.samples.term))

        def train(job: tuple[Array, Learner]) -> tuple[Learner, Array]:
            def step(learner: Learner, rows: Array) -> tuple[Learner, Array]:
                gradient, statistics = objective.member_gradient(
                    learner.weights, rows, job[0], count
                )
                return self.descend(context, learner, gradient, statistics[-1] > 0), statistics

            return backend_of(batches).scan(step, job[1], batches)

        learners, statistics = backend_of(batches).map(train, (indices(count, batches), learners))
        return learners, diagnose(statistics, objective.samples, self.own_statistics)

    def descend(
        self, context: Context, learner: Learner, gradient: Array, active: Array
    ) -> Learner:
        """One step of Adam. A learner with no sample in the minibatch is not `active`."""
        settings = Adam(self.annealed(context, self.lr), self.max_grad_norm)
        return backend_of(gradient).adam(learner, gradient, settings, active)

    def annealed(self, context: Context, rate: Array) -> Array:
        return rate * (1 - elapsed(context)) if self.anneal_lr else rate

    def minibatches(self, noise: Noise, sequences: int) -> Array:
        """The sequences of every gradient step, [epochs · minibatches, size]."""
        xp, lots = (
            namespace(noise.seed),
            noise.named("shuffle").uniform(self.update_epochs, sequences),
        )
        order = xp.astype(xp.argsort(lots, axis=1, stable=True), xp.int32)
        return xp.reshape(order, (-1, sequences // self.num_minibatches))


@dataclass(frozen=True)
class PPO(Learning):
    """`Learning`, with the size of its rollouts."""

    num_envs: int = setting(32, "Envs that play side by side, in each stream.", low=1)
    num_steps: int = setting(128, "Steps that each env plays per update.", low=1)
    population_size: int = 1

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.num_steps

    @property
    def gradient_batch(self) -> int:
        return self.num_envs * self.num_steps // self.num_minibatches

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self.check_rollout(game)

    def check_rollout(self, game: Game[Any], seats: int = 1, group: str = "") -> None:
        """Refuse sizes that cannot work for a learner that plays this many seats of each env."""
        at_most(MAX_ROLLOUT, f"{group}num_envs × {group}num_steps", self.num_envs * self.num_steps)
        self.check_learner(game, self.num_envs * seats, self.population_size, group)
