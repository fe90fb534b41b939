"""Counter-based random numbers, equal on every backend."""

import math
import zlib
from typing import NamedTuple

import numpy as np

from aht.core.backend import backend_of
from aht_envs.arrays import Array, count, indices, namespace

MAX_SEED = 2**31 - 1
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def threefry_rounds(key: tuple[Array, Array], left: Array, right: Array) -> tuple[Array, Array]:
    """Threefry-2x32 with 20 rounds (Salmon et al., 2011), on uint32 arrays."""
    keys = (*key, key[0] ^ key[1] ^ 0x1BD11BDA)
    left, right = left + keys[0], right + keys[1]
    for group in range(5):
        for bits in _ROTATIONS[group % 2]:
            left += right
            right = ((right << bits) | (right >> (32 - bits))) ^ left
        left += keys[(group + 1) % 3]
        right += keys[(group + 2) % 3]
        right += group + 1
    return left, right


def threefry(key: tuple[int, int], counter: int, blocks: int) -> np.ndarray:
    """The blocks (counter, 0…blocks−1) as int32: every first word, then every second."""
    left, right = np.full(blocks, counter, np.uint32), np.arange(blocks, dtype=np.uint32)
    words = threefry_rounds((np.uint32(key[0]), np.uint32(key[1])), left, right)
    return np.concatenate(words).view(np.int32)


class Noise(NamedTuple):
    """Random numbers named by (seed, purpose, update), and by nothing that ran before."""

    seed: Array
    update: Array
    purpose: str = ""
    member: Array = 0

    def named(self, purpose: str) -> "Noise":
        """An independent source for one part of the work."""
        return self._replace(purpose=f"{self.purpose}/{purpose}")

    def of_member(self, member: Array) -> "Noise":
        """An independent source for one member of a population; `member` may be traced."""
        return self._replace(member=member)

    def uniform(self, *shape: int) -> Array:
        """float32 numbers strictly between 0 and 1."""
        xp, size = namespace(self.seed), math.prod(shape)
        key = (self.seed, xp.full_like(self.seed, self._label) ^ self.member)
        words = backend_of(self.seed).random_words(key, self.update, (size + 1) // 2)[:size]
        top_bits = xp.astype((words >> 9) & (2**23 - 1), xp.float32)
        return xp.reshape((top_bits + 0.5) / 2**23, shape)

    def generator(self) -> np.random.Generator:
        """A NumPy generator, for initial weights."""
        return np.random.default_rng([int(self.seed), self._label, int(self.member)])

    @property
    def _label(self) -> int:
        return zlib.crc32(self.purpose.encode()) >> 1


def draw(odds: Array, noise: Array) -> Array:
    """An index with these relative odds [K] for each uniform number. Odds of 0 never win."""
    xp = namespace(odds)
    edges = xp.cumulative_sum(odds)
    drawn = count(edges <= noise[..., None] * edges[-1])
    # A parallel sum may round two edges apart that should be equal: take the next that can win.
    can_win = xp.where(odds > 0, indices(len(odds), odds), -1)
    later = xp.where(can_win >= drawn[..., None], can_win, xp.max(can_win))
    return xp.min(later, axis=-1)
