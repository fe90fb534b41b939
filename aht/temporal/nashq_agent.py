"""How Nash-Q names a state, and the agent that plays one seat of its table."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, register_agent, sample
from aht.core.backend import Params
from aht.core.noise import threefry
from aht_envs import Game
from aht_envs.arrays import Array, argmax, constant, indices, namespace, one_hot, pick, select
from aht_envs.objectives import Monitored

MAX_COMBINATIONS = 2**30
"""Of monitor states. A key's first word holds one beside 30 bits of the hash."""
UNUSED = np.iinfo(np.int32).max
"""The words of a row without a state. No key has them, and they sort last."""
_LEVELS, _OFFSET = 4095, 0.382
"""Observations count in steps of 1 / 4095. The offset keeps simple fractions off the edges."""
_NEIGHBOURS = 4
"""Keys with one first word that are told apart. Among a million, more has odds below 1e-8."""


def monitor_strides(game: Game[Any]) -> list[int]:
    """What each seat's monitor state counts for in a combination, and last their number."""
    if not (isinstance(game, Monitored) and game.temporally_extended):
        return [1]
    sizes = [monitor.num_states for monitor in game.monitors]
    return [math.prod(sizes[:seat]) for seat in range(len(sizes) + 1)]


def key_words(game: Game[Any], state: Any, legal: Array) -> Array:
    """[E, 2] int32: a 60-bit hash of all that the seats see, plus their monitors' combination."""
    xp, strides = namespace(legal), monitor_strides(game)[:-1]
    if isinstance(game, Monitored):
        seen = game.game.observe_varying(state.game)
    else:
        seen = game.observe_varying(state)
    levels = xp.floor(xp.astype(seen, xp.float32) * _LEVELS + _OFFSET)
    parts = xp.concat([xp.astype(levels, xp.int32), xp.astype(legal, xp.int32)], axis=-1)
    flat = xp.reshape(parts, (len(parts), 1, -1))
    total = xp.sum(flat * constant(_multipliers(flat.shape[-1]), flat), axis=-1, dtype=xp.int32)
    words = (total >> 2) & (MAX_COMBINATIONS - 1)
    if not strides:
        return words
    counted = state.monitors[:, None] * constant([strides, [0] * len(strides)], words)
    return words + xp.sum(counted, axis=-1, dtype=xp.int32)


def pack(words: np.ndarray) -> np.ndarray:
    """Words [..., 2] as one int64, which rises by one with the combination."""
    return words[..., 0] + (words[..., 1].astype(np.int64) << 32)


@cache
def _multipliers(size: int) -> np.ndarray:
    return threefry((0, 0), 0, size).reshape(2, size)


@register_agent
@dataclass(frozen=True)
class EquilibriumAgent(Agent):
    """Samples its seat's strategy for the joint observation, monitor states included.

    Its parameters have one row per state, sorted by the first word of `keys`. It acts on
    `strategy`, and keeps `values`, `visits` and `legal` so that training can go on. In a state that
    it never met it plays its first legal action, which is the equilibrium of a table of zeros.
    """

    kind = "equilibrium_table"

    num_seats: int
    num_actions: int
    rows: int

    @staticmethod
    def view(game: Game[Any], state: Any) -> Array:
        words = key_words(game, state, game.legal(state))
        return namespace(words).stack([words] * game.spec.num_seats, axis=1)

    @property
    def noise_size(self) -> int:
        return self.num_actions

    def fits(self, game: Game[Any]) -> bool:
        return (self.num_seats, self.num_actions) == (game.spec.num_seats, game.spec.num_actions)

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, keys, wanted = namespace(noise), params["keys"], inputs.observation
        # Adding 0 makes a column contiguous, which PyTorch's search wants.
        first = xp.astype(xp.searchsorted(keys[:, 0] + 0, wanted[:, 0] + 0), xp.int32)
        near = xp.clip(first[:, None] + indices(_NEIGHBOURS, first), max=self.rows - 1)
        matches = xp.astype(xp.all(keys[near] == wanted[:, None], axis=-1), xp.int32)
        known = params["strategy"][pick(near, argmax(matches))]
        fallback = one_hot(argmax(xp.astype(inputs.legal, xp.int32)), self.num_actions)
        policy = select(xp.any(matches == 1, axis=-1), known, xp.astype(fallback, known.dtype))
        return Decision(sample(policy, noise), policy, memory)
