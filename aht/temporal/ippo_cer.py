"""PPO that also learns from each rollout as it would have gone from other monitor states."""

import math
from dataclasses import dataclass
from typing import Any

from aht.algorithms.ippo import Lesson
from aht.core.networks import Network
from aht.core.population import Bank, Population
from aht.core.trees import tree_concat, tree_index, tree_map
from aht.learning import Context, Rollout, Stream, register_algorithm, setting
from aht.learning.ppo import MAX_ROLLOUT
from aht.learning.steps import Steps
from aht.temporal.counterfactual import Copies, counterfactuals
from aht.temporal.ippo import SeatedIPPO
from aht_envs import Game, UserError
from aht_envs.arrays import Array, namespace, pick
from aht_envs.objectives import Monitored
from aht_envs.settings import at_most

_LEAST_LOG_ODDS = -60.0


@register_algorithm
@dataclass(frozen=True)
class IPPOCER(SeatedIPPO):
    """IPPO with counterfactual experience replay, corrected by importance weights.

    An action was drawn at the factual input x, so at a relabelled x̃ it is off-policy. With
    w = π_old(a | x̃) / π_old(a | x), the targets are V-trace's and the actor's loss is
    −w · min(ρ Â, clip(ρ) Â), where ρ = π(a | x̃) / π_old(a | x̃) starts at 1.
    """

    name = "ippo_cer"
    counterfactual = True

    cer_correction: str = setting(
        "importance",
        "Weigh the copies, take them as on-policy (none), or train only the critic on them.",
        choices=("importance", "none", "critic"),
    )
    cer_weight_clip: float | None = setting(None, "A cap on the copies' weights.", low=1e-9)

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        super().check(game, teammates)
        if self.make_network(game).recurrent:
            raise UserError(
                f"{self.name} cannot use network={self.network}: a copy has no memory of its own."
            )
        if self.cer_correction == "none" and self.cer_weight_clip is not None:
            raise UserError("cer_weight_clip caps weights that cer_correction=none does not use.")
        rows = self.steps_per_update * self.copies(game)
        at_most(MAX_ROLLOUT, "num_envs × num_steps × the monitor's states", rows)
        if self.share_parameters:  # One learner takes the copies of unlike monitors.
            windows = self.num_envs * sum(self._states(game))
            self.check_learner(game, windows * (self.num_steps if self.shuffle_steps else 1))

    def copies(self, game: Game[Any]) -> int:
        return max(self._states(game))

    def _states(self, game: Game[Any]) -> list[int]:
        assert isinstance(game, Monitored)
        return [monitor.num_states for monitor in game.monitors]

    def lesson(self, context: Context, stream: Stream, rollout: Rollout, side: int) -> Lesson:
        assert isinstance(context.game, Monitored)
        (bank,), steps = stream.sides[side].population.banks, Steps.of(stream, rollout, side)
        if context.game.monitors[side].num_states == 1:
            nothing = namespace(steps.term).zeros_like(steps.track.probability[0, 0])
            return Lesson((self.assess(context, bank, steps),), _sample_size(nothing[None]))
        copies = relabelled(steps, counterfactuals(context.game, rollout, side))
        return self.replay(context, bank, steps, copies)

    def replay(self, context: Context, bank: Bank, steps: Steps, copies: Steps) -> Lesson:
        """The lesson of factual steps and of their copies, which still have the factual odds."""
        xp, probability = namespace(steps.term), _probability(bank, copies)
        weight = probability / copies.track.probability
        if self.cer_weight_clip is not None:
            weight = xp.where(weight < self.cer_weight_clip, weight, self.cer_weight_clip)
        copies = copies._replace(track=copies.track._replace(probability=probability))
        importance = None if self.cer_correction == "none" else weight
        factual = self.assess(context, bank, steps)
        replayed = self.assess(context, bank, copies, importance)
        if self.cer_correction == "critic":
            # As a term of their own, the copies leave the actor's standardisation alone.
            return Lesson((factual, replayed.weighted(0, exploration=0)), _sample_size(weight))
        if importance is not None:
            replayed = replayed.weighted(importance.T)
        return Lesson((tree_concat([factual, replayed]),), _sample_size(weight))


def relabelled(steps: Steps, copies: Copies) -> Steps:
    """The |Q| − 1 copies of each env that are not its factual window, [T, (|Q| − 1) · E]."""
    xp, count = namespace(steps.term), len(copies.reward) - 1

    def side_by_side(array: Array) -> Array:
        kept = xp.moveaxis(array[1:], 0, 1)
        return xp.reshape(kept, (len(kept), -1, *array.shape[3:]))

    tiled = tree_map(lambda leaf: xp.concat([leaf] * count, axis=1), steps)
    inputs = tiled.track.inputs._replace(observation=side_by_side(copies.observation))
    return tiled._replace(
        track=tiled.track._replace(inputs=inputs),
        next_inputs=tiled.next_inputs._replace(
            observation=side_by_side(copies.next_observation),
            previous_reward=side_by_side(copies.reward),
        ),
    )


def _probability(bank: Bank, steps: Steps) -> Array:
    """π(a | input) of each step, kept off 0 so that its logarithm is finite."""
    network, params, track = bank.agent, tree_index(bank.params, 0), steps.track
    assert isinstance(network, Network)
    features = network.encode(params, (), track.inputs)[1]
    log_odds = pick(network.log_policy(params, features, track.inputs.legal), track.action)
    xp = namespace(log_odds)
    return xp.exp(xp.where(log_odds > _LEAST_LOG_ODDS, log_odds, _LEAST_LOG_ODDS))


def _sample_size(weight: Array) -> dict[str, Array]:
    """(Σw)² / Σw²: how many on-policy steps the copies are worth, and that per step."""
    xp = namespace(weight)
    share = xp.mean(weight) ** 2 / (xp.mean(weight**2) + 1e-30)
    size = xp.round(share * math.prod(weight.shape))
    return {"effective_sample_size": size, "effective_sample_share": share}
