"""PPO's settings, and the steps from a rollout to new weights that all methods share."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from aht.core.agent import Inputs
from aht.core.algorithm import Context
from aht.core.backend import Adam, Learner, Params, backend_of
from aht.core.networks import ACTIVATIONS, NETWORKS, Network
from aht.core.noise import Noise
from aht.core.trees import tree_index, tree_map, tree_reshape, tree_take
from aht.learning import loss
from aht.learning.collector import Rollout, Stream
from aht.learning.gae import gae
from aht_envs import Game, UserError
from aht_envs.arrays import Array, indices, namespace, pick
from aht_envs.settings import setting

STATISTICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
MAX_ROLLOUT = 2**24


class Samples(NamedTuple):
    """B sequences of T steps to learn from, [B, T, ...]."""

    inputs: Inputs
    memory: Any
    """[B, ...]: the memory at each sequence's first step."""
    action: Array
    log_probability: Array
    value: Array
    target: Array
    signal: Array
    """What the policy climbs; by default, the advantage."""
    weight: Array
    """A signed factor on the standardised signal."""
    term: Array
    """Which term of the loss each sample is in, or −1 for none."""


@dataclass(frozen=True)
class PPO:
    """The settings of proximal policy optimisation, and its shared steps."""

    num_envs: int = setting(32, "Envs that play side by side.", low=1)
    num_steps: int = setting(128, "Steps that each env plays per update.", low=1)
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
    activation: str = setting("tanh", "The hidden layers' activation.", choices=ACTIVATIONS)

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.num_steps

    @property
    def gradient_batch(self) -> int:
        return self.num_envs * self.num_steps // self.num_minibatches

    def check_sizes(self, seats: int) -> None:
        """Refuse sizes that cannot work for a learner that plays this many seats of each env."""
        if self.num_envs * self.num_steps > MAX_ROLLOUT:
            raise UserError(f"num_envs × num_steps must be at most {MAX_ROLLOUT:,}.")
        if self.num_envs * seats % self.num_minibatches:
            raise UserError(
                f"num_minibatches={self.num_minibatches} does not divide the "
                f"{self.num_envs * seats} sequences of a rollout "
                f"(num_envs={self.num_envs} × {seats} trained per env)."
            )

    def make_network(self, game: Game[Any]) -> Network:
        return NETWORKS[self.network].for_game(game, self.hidden_size, self.activation)

    def make_learner(self, context: Context, name: str) -> Learner:
        random = context.noise.named(f"weights/{name}").generator()
        return Learner.fresh(self.make_network(context.game).initial_weights(random, context.dtype))

    def samples(self, stream: Stream, rollout: Rollout, side: int) -> Samples:
        """A trained side's steps with their advantages; each seat that it fills is one term."""
        network, params = stream.sides[side].population.policy(0)
        assert isinstance(network, Network)
        track, seats = rollout.tracks[side], stream.sides[side].seats
        xp, (steps, players) = namespace(track.action), track.action.shape

        def values(memory: Any, inputs: Inputs) -> Array:
            _, features = network.encode(params, memory, tree_index(inputs, None))
            return xp.reshape(network.value(params, features), (steps, players))

        inputs, after = network.compact(track.inputs), tree_reshape(rollout.after, 2, (-1,))
        never = xp.zeros_like(after.seat, dtype=xp.bool)
        next_inputs = stream.inputs(after, never, network.view)[side]
        value = values(*tree_reshape((track.memory, inputs), 2, (-1,)))
        ends = (rollout.terminated, rollout.truncated)
        terminated, truncated = (xp.repeat(flags, seats, axis=1) for flags in ends)
        advantage = gae(
            reward=xp.astype(xp.reshape(next_inputs.previous_reward, value.shape), value.dtype),
            value=value,
            next_value=values(tree_reshape(track.next_memory, 2, (-1,)), next_inputs),
            terminated=terminated if self.bootstrap_on_timeout else terminated | truncated,
            truncated=truncated,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
        )
        by_time = Samples(
            inputs=inputs,
            memory=None,
            action=track.action,
            log_probability=xp.log(track.probability),
            value=value,
            target=advantage + value,
            signal=advantage,
            weight=xp.ones_like(value),
            term=xp.broadcast_to(indices(players, value) % seats, value.shape),
        )
        return _swap_axes(by_time)._replace(memory=tree_index(track.memory, 0))

    def learn(
        self, context: Context, learner: Learner, samples: Samples, num_terms: int
    ) -> tuple[Learner, dict[str, Array]]:
        """Run the epochs of minibatch steps. Consumes `learner`."""
        xp, backend = namespace(learner.weights), backend_of(learner.weights)
        network, sequences = self.make_network(context.game), samples.action.shape[0]
        rate = self._rate(context)

        def step(learner: Learner, rows: Array) -> tuple[Learner, Array]:
            signal, share = loss.standardise(samples.signal[rows], samples.term[rows], num_terms)
            gradient, statistics = backend.gradient(
                partial(self._loss, network, samples),
                network.unflatten(learner.weights),
                (rows, samples.weight[rows] * signal, share),
            )
            learner = backend.adam(
                learner, gradient, Adam(rate, self.max_grad_norm), xp.any(share > 0)
            )
            return learner, statistics

        learner, statistics = backend.scan(
            step, learner, self._minibatches(context.noise, sequences)
        )
        means = xp.mean(statistics, axis=0) / num_terms
        diagnostics = {name: means[index] for index, name in enumerate(STATISTICS)}
        unexplained = xp.var(samples.target - samples.value) / (xp.var(samples.target) + 1e-8)
        return learner, diagnostics | {"explained_variance": 1 - unexplained}

    def _rate(self, context: Context) -> Array:
        if not self.anneal_lr:
            return self.lr
        xp = namespace(context.total_updates)
        done = xp.astype(context.noise.update, getattr(xp, context.dtype))
        return self.lr * (1 - done / xp.astype(context.total_updates, done.dtype))

    def _minibatches(self, noise: Noise, sequences: int) -> Array:
        """The sequences of every gradient step, [epochs · minibatches, size]."""
        xp, lots = (
            namespace(noise.seed),
            noise.named("shuffle").uniform(self.update_epochs, sequences),
        )
        order = xp.argsort(lots, axis=1, stable=True)
        return xp.reshape(order, (-1, sequences // self.num_minibatches))

    def _loss(
        self, network: Network, samples: Samples, params: Params, batch: tuple[Array, Array, Array]
    ) -> tuple[Array, Array]:
        """L = Σ_terms (L_pg + c_v L_v − c_H · entropy), and the sums behind `STATISTICS`."""
        rows, signal, share = batch
        xp, chosen = namespace(signal), tree_take(samples, rows)
        log_policy, value = replay(network, params, chosen)
        log_ratio = pick(log_policy, chosen.action) - chosen.log_probability
        ratio, eps = xp.exp(log_ratio), self.clip_eps
        parts = [
            loss.policy_loss(ratio=ratio, signal=signal, clip_eps=eps),
            loss.value_loss(
                value=value, old_value=chosen.value, target=chosen.target, clip_eps=eps
            ),
            loss.entropy(log_policy),
        ]
        total = xp.sum(share * (parts[0] + self.vf_coef * parts[1] - self.ent_coef * parts[2]))
        parts += [ratio - 1 - log_ratio, xp.astype(abs(ratio - 1) > eps, ratio.dtype)]
        return total, xp.sum(share * xp.stack(parts), axis=(1, 2))


def replay(network: Network, params: Params, samples: Samples) -> tuple[Array, Array]:
    """Log-probabilities [B, T, A] and values [B, T], from the stored memory and inputs."""
    _, features = network.encode(params, samples.memory, _swap_axes(samples.inputs))
    features = _swap_axes(features)
    return network.log_policy(params, features, samples.inputs.legal), network.value(
        params, features
    )


def _swap_axes(tree: Any) -> Any:
    return tree_map(lambda leaf: namespace(leaf).moveaxis(leaf, 0, 1), tree)
