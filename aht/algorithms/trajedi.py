"""TrajeDi (Lupu et al., 2021): a population with diverse trajectories, and one ego for it all."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from aht.core.backend import Params, backend_of
from aht.core.networks import Network
from aht.core.population import Population
from aht.core.trees import tree_reshape, tree_stack, tree_take
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Learning,
    Lineup,
    Metrics,
    Samples,
    Stream,
    loss,
    register_algorithm,
    report,
    setting,
)
from aht.learning.lineup import prefixed
from aht.learning.objective import Batch, diagnose
from aht.learning.ppo import MAX_ROLLOUT
from aht.learning.samples import score, swap_axes
from aht.learning.schedules import ramp, warmup_setting
from aht_envs import Game
from aht_envs.arrays import Array, indices, namespace, pick, select
from aht_envs.settings import at_most

SP, XP = range(2)
"""A member's critic heads: with itself, and with the ego."""


class TrajeDiState(NamedTuple):
    members: Learner
    ego: Learner
    carries: dict[str, Carry]
    memories: Any
    """[n, B, ...]: with which each member watches all of the population's self-play."""


@register_algorithm
@dataclass(frozen=True)
class TrajeDi(PPO, Algorithm[TrajeDiState]):
    """Members play well with themselves and with the ego, but each in its own way.

    Diversity is the Jensen–Shannon divergence of the members' self-play, the mean of
    d_t = ℓ_{i,t} − log mean_j exp ℓ_{j,t}, where ℓ_{j,t} = Σ_s κ^|t−s| log π_j(joint action s).
    """

    name = "trajedi"
    critic_heads = 2

    population_size: int = setting(4, "Members.", low=1, high=100)
    diversity_weight: float = setting(1.0, "α: the weight of diversity.")
    warmup: float = warmup_setting("α")
    kernel: float = setting(0.5, "κ: 0 compares single actions, 1 whole trajectories.", high=1)
    ego_envs: int = setting(16, "Envs of the ego's self-play; 0 trains no ego at all.")
    ego: Learning = setting(Learning(network="gru"), "The ego's network and optimiser.")

    @property
    def trains_ego(self) -> bool:
        return self.ego_envs > 0

    @property
    def steps_per_update(self) -> int:
        return ((1 + self.trains_ego) * self.num_envs + self.ego_envs) * self.num_steps

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        watched = (self.population_size * self.num_envs + self.ego_envs) * self.num_steps
        at_most(MAX_ROLLOUT, "(population_size × num_envs + ego_envs) × num_steps", watched)
        if self.trains_ego:
            for sequences in (self.num_envs, self.ego_envs * game.spec.num_seats):
                self.ego.check_learner(game, sequences, group="ego.")

    def init(self, context: Context) -> TrajeDiState:
        game, n = context.game, self.population_size
        memory = self.make_network(game).initial_memory(
            self.num_envs * game.spec.num_seats, context.dtype
        )
        members, ego = (
            self.make_learners(context, "member", n),
            self.ego.make_learner(context, "ego"),
        )
        state = TrajeDiState(members, ego, {}, tree_stack([memory] * n))
        return state._replace(carries=self.lineup(game, state).init(context.dtype))

    def lineup(self, game: Game[Any], state: TrajeDiState) -> Lineup:
        members = self.players(game, state.members.weights)
        streams = {"self_play": Stream.self_play(game, members, self.num_envs)}
        if self.trains_ego:
            ego = self.ego.players(game, state.ego.weights)
            streams["with_ego"] = Stream.between(game, ego, members, self.num_envs)
            streams["ego_self_play"] = Stream.self_play(game, ego, self.ego_envs)
        return Lineup(streams)

    def update(self, context: Context, state: TrajeDiState) -> tuple[TrajeDiState, Metrics]:
        lineup = self.lineup(context.game, state)
        carries, played = lineup.collect(state.carries, self.num_steps, context.noise)
        terms = [self.samples(*played["self_play"], head=SP)]
        if self.trains_ego:
            terms.append(self.samples(*played["with_ego"], side=1, head=XP))
        state, curves = self._train_members(
            context.named("members"), state._replace(carries=carries), terms
        )
        if not self.trains_ego:
            return state, report(played, "self_play", curves)
        own = (self.ego.samples(*played[name]) for name in ("with_ego", "ego_self_play"))
        ego, diagnostics = self.ego.learn(context, state.ego, *own)
        return state._replace(ego=ego), report(
            played, "with_ego", diagnostics | prefixed("member", curves)
        )

    def outputs(self, context: Context, state: TrajeDiState) -> dict[str, Population]:
        members = {"population": self.players(context.game, state.members.weights, "member")}
        ego = {"agent": self.ego.players(context.game, state.ego.weights, "ego")}
        return ego | members if self.trains_ego else members

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        return {"cross_play": (outputs["population"], outputs["population"])}

    def _train_members(
        self, context: Context, state: TrajeDiState, terms: list[Samples]
    ) -> tuple[TrajeDiState, dict[str, Array]]:
        """Diversity ties the members together, so all take each gradient step at once."""
        xp, backend, own = namespace(context.done), backend_of(context.done), terms[0]
        objective, n = self.objective(context.game, terms), self.population_size
        network, seats = objective.network, context.game.spec.num_seats
        memories, _, d = self._watch(network, state.members.weights, state.memories, own, seats)
        later = xp.repeat(smooth(d, own.inputs.start[::seats].T, self.kernel).T, seats, axis=0)
        weight = self.diversity_weight * ramp(context, self.warmup)
        diversity_loss = partial(self._diversity_loss, network, state.memories, own)

        def step(members: Learner, rows: tuple[Array, Array]) -> tuple[Learner, Array]:
            players = rows[1][:, None] * seats + indices(seats, d)
            flat = xp.reshape(players, (-1,))
            centred = loss.centre(later[flat], own.member[flat] * seats + own.term[flat], n * seats)
            by_env = tree_reshape(tuple(xp.sum(x, axis=0) for x in centred), 1, players.shape)
            shared, _ = backend.gradient(
                diversity_loss, {"all": members.weights}, Batch(players, *by_env)
            )

            def descend(job: tuple[Array, Learner, Array]) -> tuple[Learner, Array]:
                gradient, statistics = objective.member_gradient(job[1].weights, rows[0], job[0], n)
                active = (statistics[-1] > 0) | xp.any(job[2] != 0)
                return self.descend(context, job[1], gradient + job[2], active), statistics

            return backend.map(
                descend, (indices(n, d), members, xp.reshape(weight * shared, (n, -1)))
            )

        sequences = self.minibatches(context.noise, len(objective.samples.term))
        envs = self.minibatches(context.noise.named("diversity"), self.num_envs)
        members, statistics = backend.scan(step, state.members, (sequences, envs))
        curves = diagnose(statistics, objective.samples) | {"diversity": xp.mean(d)}
        return state._replace(members=members, memories=memories), curves

    def _watch(
        self, network: Network, weights: Array, memories: Any, own: Samples, seats: int
    ) -> tuple[Any, Array, Array]:
        """Score self-play by every member: next memories, log π_j [T, B, n], and d [T, E]."""
        xp, (inputs, action, member) = (
            namespace(weights),
            swap_axes((own.inputs, own.action, own.member)),
        )
        memories, scores = score(network, network.unflatten(weights), memories, inputs, action)
        scores = xp.moveaxis(scores, 0, -1)
        joint = xp.sum(tree_reshape(scores, 2, (len(scores), -1, seats)), axis=2)
        return (
            memories,
            scores,
            diversity(joint, member[:, ::seats], inputs.start[:, ::seats], self.kernel),
        )

    def _diversity_loss(
        self, network: Network, memories: Any, own: Samples, params: Params, batch: Batch
    ) -> tuple[Array, Array]:
        """−d through the policies, and a clipped surrogate for how actions move it."""
        xp, (rows, signal, share) = namespace(batch.share), tree_reshape(batch[:3], 2, (-1,))
        chosen, seats = tree_take(own, rows), batch.rows.shape[1]
        _, scores, d = self._watch(
            network, params["all"], tree_take(memories, rows, 1), chosen, seats
        )
        ratio = xp.exp(pick(scores, chosen.member.T).T - chosen.log_probability)
        surrogate = xp.sum(
            share * loss.policy_loss(ratio=ratio, signal=signal, clip_eps=self.clip_eps)
        )
        mean = xp.sum(d) * self.num_minibatches / (self.num_envs * self.num_steps)
        return surrogate - mean, mean[None]


def diversity(scores: Array, member: Array, start: Array, kernel: Array) -> Array:
    """d [T, E], from every member's log-probability [T, E, n] of the joint action."""
    likelihood = backend_of(scores).log_softmax(smooth(scores, start, kernel))
    return pick(likelihood, member) + math.log(scores.shape[-1])


def smooth(x: Array, start: Array, kernel: Array) -> Array:
    """Σ_s κ^|t−s| x_s over the steps [T, E, ...] of the same episode."""
    backend, zero = backend_of(x), namespace(x).zeros_like(x[0])

    def forwards(past: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        total = now[0] + kernel * select(now[1], 0.0, past)
        return total, total

    def backwards(future: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        return kernel * select(now[1], 0.0, now[0] + future), future

    ahead = backend.scan(backwards, zero, (x, start), reverse=True)[1]
    return backend.scan(forwards, zero, (x, start))[1] + ahead
