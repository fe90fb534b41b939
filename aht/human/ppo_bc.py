"""PPO_BC (Carroll et al., 2019): train with a clone of people, phased in from self-play."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aht.algorithms.ppo_ego import EgoState, PPOEgo
from aht.core.networks import NETWORKS
from aht.core.population import Population
from aht.learning import Context, Learner, Metrics, Stream, register_algorithm, setting
from aht.learning.priority import Standings
from aht.learning.schedules import elapsed
from aht.learning.shaping import Shaping
from aht_envs import Game, UserError
from aht_envs.arrays import Array, constant, namespace


class Best(NamedTuple):
    """The weights at which the latest episodes with the teammates had their highest mean."""

    weights: Array
    mean: Array
    update: Array
    """After which they were taken; 0 while none are."""
    returns: Array
    """[K]: of the latest episodes, oldest first."""
    played: Array
    """[K]: false until that many have ended."""

    @classmethod
    def fresh(cls, weights: np.ndarray, episodes: int) -> "Best":
        returns, played = np.zeros(episodes, np.float32), np.zeros(episodes, bool)
        return cls(
            weights.copy(), np.zeros((), np.float32), np.zeros((), np.int32), returns, played
        )

    def after(self, scores: Array, ended: Array) -> "Best":
        """Add the `scores` [T, E] of the episodes that `ended`."""
        xp = namespace(scores)
        returns = xp.concat([self.returns, xp.reshape(scores, (-1,))])
        played = xp.concat([self.played, xp.reshape(ended, (-1,))])
        latest = xp.argsort(xp.astype(played, xp.int8), stable=True)[-len(self.played) :]
        return self._replace(returns=returns[latest], played=played[latest])

    def offer(self, weights: Array, update: Array, allowed: Array) -> "Best":
        xp = namespace(weights)
        # Whole numbers add up exactly in any order, so that both backends see the same ties.
        mean = xp.sum(xp.round(self.returns * 1024)) / (1024 * len(self.returns))
        better = allowed & xp.all(self.played) & ((self.update == 0) | (mean > self.mean))
        return self._replace(
            weights=xp.where(better, weights, self.weights),
            mean=xp.where(better, mean, self.mean),
            update=xp.where(better, update, self.update),
        )


class PPOBCState(NamedTuple):
    ego: EgoState
    best: Best | None


@register_algorithm
@dataclass(frozen=True)
class PPOBC(Shaping, PPOEgo):
    """An ego that plays itself at first, and then more and more with a clone of people.

    An episode is self-play with chance p(t) = clip((b − t) / (b − a), 0, 1).
    """

    name = "ppo_bc"
    default_teammates = "human_clone"

    network: str = setting("mlp", "The architecture.", choices=NETWORKS)
    self_play_until: float = setting(
        0.1, "a: the share of the budget that is all self-play.", high=1
    )
    self_play_gone: float = setting(0.4, "b: the share after which there is none.", high=1)
    final_lr: float = setting(0.0, "1 / k: the share of lr that annealing ends at.", high=1)
    best_over: int = setting(
        100,
        "Keep the weights with the best mean over this many episodes; 0 keeps the last.",
        high=10**5,
    )

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        if self.self_play_until > self.self_play_gone:
            raise UserError(
                f"self_play_until={self.self_play_until} lies after "
                f"self_play_gone={self.self_play_gone}."
            )

    def self_play_chance(self, context: Context) -> Array:
        xp, (a, b) = namespace(context.done), (self.self_play_until, self.self_play_gone)
        now = elapsed(context)
        falling = (b - now) / (b - a + (a == b))
        return xp.where(now < a, 1.0, xp.where(now < b, falling, 0.0))

    def annealed(self, context: Context, rate: Array) -> Array:
        return self.final_lr * rate + (1 - self.final_lr) * super().annealed(context, rate)

    def init(self, context: Context) -> Any:
        ego = super().init(context)
        best = Best.fresh(ego.learner.weights, self.best_over) if self.best_over else None
        return PPOBCState(ego, best)

    def stream(
        self, context: Context, learner: Learner, standings: Standings | None = None
    ) -> Stream:
        """The ego's own weights join the teammates, as their last member."""
        game, others, chance = (
            context.game,
            self.teammates(context.teammates),
            self.self_play_chance(context),
        )
        xp, ego = namespace(chance), self.players(game, learner.weights)
        if standings:
            odds = standings.odds(self.priority)
        else:
            odds = constant(others.weights or [1] * len(others), chance, chance.dtype)[:, None]
        own = chance * xp.ones_like(odds[:1]) / odds.shape[1]
        odds = xp.concat([(1 - chance) * odds / xp.sum(odds), own])
        partners = Population((*others.banks, *ego.banks))
        odds = odds if odds.shape[1] > 1 else odds[:, 0]
        stream = Stream.between(game, ego, partners, self.num_envs, seat=self.seat, odds=odds)
        return replace(stream, reward=self.reward(elapsed(context)))

    def update(self, context: Context, state: Any) -> tuple[Any, Metrics]:
        (learner, carry, standings), best = state
        stream, chance = self.stream(context, learner, standings), self.self_play_chance(context)
        carry, rollout = stream.collect(carry, self.num_steps, context.noise)
        learner, diagnostics = self.learn(context, learner, self.samples(stream, rollout))
        alone = rollout.after.members[..., -1] == len(self.teammates(context.teammates))
        if best:
            best = best.after(
                rollout.after.score, (rollout.terminated | rollout.truncated) & ~alone
            )
            best = best.offer(learner.weights, context.done + 1, allowed=chance == 0)
        ego = EgoState(learner, carry, standings and standings.after(rollout))
        diagnostics["self_play_chance"] = chance
        metrics = Metrics(rollout.tally(~alone), diagnostics, {"self_play": rollout.tally(alone)})
        return PPOBCState(ego, best), metrics

    def outputs(self, context: Context, state: Any) -> dict[str, Population]:
        ego, best = state
        weights = best.weights if best and best.update else ego.learner.weights
        return {"agent": self.players(context.game, weights, "ego")}

    def findings(self, state: Any) -> dict[str, Any]:
        return {"best_update": state.best.update} if state.best else {}
