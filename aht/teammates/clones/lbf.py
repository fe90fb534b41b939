"""A model of a person who forages: foods are seen from where the players stand, nearest first."""

from dataclasses import dataclass
from typing import Any

from aht.core.agent import register_agent
from aht.teammates.clones.base import FeatureClone
from aht_envs import Game
from aht_envs.arrays import Array, argmax, count, indices, namespace, one_hot
from aht_envs.lbf import Foraging, ForagingState
from aht_envs.lbf.rules import distance

NEAREST = 3
"""Foods that are described in order of distance. The partner's nearest follows them."""
_FAR = 1000


def features(game: Foraging, state: ForagingState) -> Array:
    """[E, 2, 55] float32: four foods (11 each), the way to the partner (5), and the mask (6).

    A food is the way to it (5), whether the player can lift it alone, whether the partner can,
    whether the partner is beside it, whether it is the partner's nearest, the partner's distance,
    and 1. All of that is 0 if too few foods are left.
    """
    xp, own, left = namespace(state.time), state.agent_pos, ~state.eaten[:, None]
    apart = xp.where(left, distance(own[:, :, None], state.food_pos[:, None]), _FAR)
    partner_apart = xp.flip(apart, axis=1)
    partners_nearest = one_hot(argmax(-partner_apart), game.num_foods)
    alone = state.agent_level[..., None] >= state.food_level[:, None]
    flags = [alone, xp.flip(alone, axis=1), partner_apart == 1, partners_nearest]
    scaled = xp.astype(partner_apart, xp.float32) / 4
    about = xp.stack([*(xp.astype(f, xp.float32) for f in flags), scaled, scaled * 0 + 1], axis=-1)
    foods = xp.concat([_way(state.food_pos[:, None] - own[:, :, None]), about], axis=-1)

    keys = apart * game.num_foods + indices(game.num_foods, apart)
    rank = count(keys[..., None, :] < keys[..., None])
    slots = xp.stack([*(rank == k for k in range(NEAREST)), partners_nearest], axis=2)
    shown = xp.sum(xp.where((slots & left[:, None])[..., None], foods[:, :, None], 0.0), axis=3)
    rest = [_way(xp.flip(own, axis=1) - own), xp.astype(game.legal(state), xp.float32)]
    return xp.concat([xp.reshape(shown, (*own.shape[:2], -1)), *rest], axis=-1)


def _way(offset: Array) -> Array:
    """[..., 5]: an offset's rows and columns in fours, their signs, and whether it is one step."""
    xp = namespace(offset)
    offset = xp.astype(offset, xp.float32)
    beside = xp.astype(xp.sum(abs(offset), axis=-1, keepdims=True) == 1, xp.float32)
    return xp.concat([offset / 4, xp.sign(offset), beside], axis=-1)


@register_agent
@dataclass(frozen=True)
class ForagerClone(FeatureClone):
    kind = "lbf_clone"

    @staticmethod
    def view(game: Any, state: ForagingState) -> Array:
        return features(game, state)

    def fits(self, game: Game[Any]) -> bool:
        return isinstance(game, Foraging)
