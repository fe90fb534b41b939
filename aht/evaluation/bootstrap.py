"""95% percentile bootstrap intervals, over training seeds or over one seed's episodes.

Every array of resamples here starts with the sample itself, so one computation gives both an
estimate and its interval.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from math import isqrt
from typing import NamedTuple

import numpy as np

REPLICATES, FEWEST_REPLICATES = 25_000, 2_000
SEED_DRAWS, EPISODE_DRAWS = 1_000_000, 40_000_000
"""Replicates fall to keep within these. A sample that large has a narrow interval anyway."""
TRIM = 0.25


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


class Bootstrap(ABC):
    over: str
    replicates: int

    @abstractmethod
    def means(self, values: np.ndarray) -> list[Estimate]:
        """The mean of each column of values [row, column]."""

    @abstractmethod
    def trimmed_mean(self, values: np.ndarray) -> Estimate:
        """The mean of the middle half of values [row, ...]: their interquartile mean."""

    def mean(self, values: np.ndarray) -> Estimate:
        """The mean of values [row, ...]."""
        return self.means(_flat(values).mean(axis=1, keepdims=True))[0]


class OverSeeds(Bootstrap):
    """A row is a training seed, and is drawn whole. One seed gives no interval."""

    over = "seeds"

    def __init__(self, seeds: int) -> None:
        self.replicates = _replicates(SEED_DRAWS // seeds) if seeds > 1 else 0
        self.counts = _counts(seeds, self.replicates, stream=0)

    def means(self, values: np.ndarray) -> list[Estimate]:
        return _estimates(self.counts @ values / len(values))

    def trimmed_mean(self, values: np.ndarray) -> Estimate:
        cut = int(TRIM * values.size)
        below, up_to = _sums_of_smallest(_flat(values), self.counts, (cut, values.size - cut))
        return _estimates((up_to - below) / (values.size - 2 * cut))[0]


class OverEpisodes(Bootstrap):
    """A row is a resample of one seed's episodes, as `resampled_means` gives them."""

    over = "episodes"

    def __init__(self, episodes: int) -> None:
        self.replicates = _replicates(EPISODE_DRAWS // episodes)
        self._random = np.random.default_rng(0)

    def resampled_means(self, returns: np.ndarray) -> np.ndarray:
        """[row, teammate], from returns [teammate, episode]."""
        size = (self.replicates, returns.shape[1])
        drawn = [own[self._random.integers(len(own), size=size)].mean(axis=1) for own in returns]
        return np.column_stack([returns.mean(axis=1), drawn]).T

    def means(self, values: np.ndarray) -> list[Estimate]:
        return _estimates(values)

    def trimmed_mean(self, values: np.ndarray) -> Estimate:
        ordered = np.sort(_flat(values))
        cut = int(TRIM * ordered.shape[1])
        return self.mean(ordered[:, cut : -cut or None])


def probability_of_improvement(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The chance that a seed of `first` beats a seed of `second` with a random teammate.

    Both are scores [seed, teammate], and a tie counts half (Agarwal et al., 2021). Their seeds are
    resampled independently; if either has only one, there is no interval.
    """
    sizes = len(first), len(second)
    wins = np.array([(np.sign(own - second).mean(axis=1) + 1) / 2 for own in first])
    replicates = _replicates(SEED_DRAWS // max(sizes)) if min(sizes) > 1 else 0
    ours, theirs = (_counts(size, replicates, stream) for stream, size in enumerate(sizes))
    return _estimates(np.einsum("rs,rs->r", ours @ wins, theirs) / wins.size)[0]


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def _replicates(affordable: int) -> int:
    return min(REPLICATES, max(FEWEST_REPLICATES, affordable))


@lru_cache(maxsize=8)
def _counts(seeds: int, replicates: int, stream: int) -> np.ndarray:
    """[resample, seed]: how often each seed is drawn. A statistic then costs a matrix product."""
    drawn = np.random.default_rng(stream).integers(seeds, size=(replicates, seeds))
    places = np.vstack([np.arange(seeds), drawn]) + seeds * np.arange(replicates + 1)[:, None]
    return np.bincount(places.ravel(), minlength=places.size).reshape(-1, seeds).astype(float)


def _estimates(resamples: np.ndarray) -> list[Estimate]:
    """One for each column of a statistic's values [resample, ...]."""
    observed, drawn = _flat(resamples)[:1], _flat(resamples)[1:]
    if len(drawn):
        observed = np.vstack([observed, np.percentile(drawn, [2.5, 97.5], axis=0)])
    return [Estimate(*column) for column in observed.T.tolist()]


def _sums_of_smallest(
    values: np.ndarray, counts: np.ndarray, amounts: tuple[int, ...]
) -> list[np.ndarray]:
    """For each amount, every resample's sum of that many of its smallest values [seed, cell].

    Sorting each resample would take seconds. The values are sorted once and cut into blocks, so
    that whole blocks are summed by a matrix product and only the last is walked through.
    """
    order = np.argsort(values, axis=None)
    width = isqrt(len(order))
    padding = -len(order) % width  # It comes last, so no sum reaches it.
    order = np.pad(order, (0, padding), mode="edge").reshape(-1, width)
    ordered, seeds = values.ravel()[order], order // values.shape[1]

    sizes, sums = np.zeros((2, len(values), len(order) + 1))
    after = seeds, np.arange(1, len(order) + 1)[:, None]
    np.add.at(sizes, after, 1)
    np.add.at(sums, after, ordered)
    sizes, sums = counts @ sizes.cumsum(axis=1), counts @ sums.cumsum(axis=1)

    rows, totals = np.arange(len(counts)), []
    for amount in amounts:
        block = (sizes[:, 1:] < amount).sum(axis=1)
        total, wanted = sums[rows, block], amount - sizes[rows, block]
        for seed, value in zip(seeds.T, ordered.T, strict=True):
            taken = np.minimum(counts[rows, seed[block]], wanted)
            total, wanted = total + taken * value[block], wanted - taken
        totals.append(total)
    return totals
