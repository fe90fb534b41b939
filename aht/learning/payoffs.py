"""Whole episodes inside an update, for methods that choose partners by their returns."""

from dataclasses import replace

import numpy as np

from aht.core.algorithm import Context, Tally
from aht.core.backend import backend_of
from aht.core.population import Bank, Population
from aht.core.trees import first_leaf, tree_index, tree_map
from aht.learning.collector import Stream
from aht.learning.records import Rollout
from aht_envs.arrays import Array, argmax, constant, indices, namespace, pick, select


def returns_with_each(
    context: Context, player: Population, partners: Population, count: Array, episodes: int
) -> tuple[Array, Tally]:
    """The player's returns [partner, episode] with the first `count` partners; 0 with the rest.

    It takes seats 0 and 1 in turn. Each episode has an env of its own, which plays, and is charged,
    the game's `max_steps`.
    """
    game, xp, (bank,) = context.game, namespace(count), partners.banks
    like = first_leaf(player.params)

    def meet(index: Array, so_far: tuple[Array, Tally]) -> tuple[Array, Tally]:
        partner = Population(
            (Bank(bank.agent, tree_index(bank.params, index[None]), ("partner",)),)
        )
        stream = replace(Stream.between(game, player, partner, episodes), seat=np.arange(2))
        carry = tree_map(backend_of(count).asarray, stream.init(context.dtype))
        noise = context.noise.named("payoffs").of_member(index)
        _, rollout = stream.collect(carry, game.spec.max_steps, noise, _outcome, deals=1)
        ended = xp.astype(rollout.terminated | rollout.truncated, xp.int32)
        first = xp.astype(pick(rollout.after.score.T, argmax(ended.T)), like.dtype)
        returns = select(indices(len(partners), index) == index, first, so_far[0])
        return returns, so_far[1].plus(rollout.tally().steps_only())

    zero = xp.zeros_like(count)
    nothing = Tally(zero, zero, xp.astype(zero, xp.float32), zero, zero)
    blank = constant(np.zeros((len(partners), episodes)), like, like.dtype)
    return backend_of(count).repeat(count, meet, (blank, nothing))


def _outcome(step: Rollout) -> Rollout:
    after = step.after._replace(state=None)
    return step._replace(before=after, after=after, tracks=())
