"""The teams that a pool of agents can form."""

import math
from collections.abc import Iterator
from itertools import chain, combinations, permutations, product
from random import Random
from typing import NamedTuple, TypeAlias

Team: TypeAlias = tuple[int, ...]
"""Positions in the pool, seat by seat."""


class Teams(NamedTuple):
    """Every team of the allowed sizes. There may be far too many to list."""

    pool: int
    sizes: tuple[int, ...]
    ordered: bool = False
    """Whether seats differ, so that the same members make another team in another order."""
    copies: bool = False
    """Whether a member may fill several seats. Such teams are always ordered."""

    @property
    def total(self) -> int:
        return sum(self._by_size)

    def every(self) -> Iterator[Team]:
        members = range(self.pool)
        if self.copies:
            return chain.from_iterable(product(members, repeat=size) for size in self.sizes)
        arrange = permutations if self.ordered else combinations
        return chain.from_iterable(arrange(members, size) for size in self.sizes)

    def draw(self, random: Random, number: int) -> list[Team]:
        """Independent and uniform over all the teams."""
        members, total = range(self.pool), self.total
        sizes = random.choices(self.sizes, [count / total for count in self._by_size], k=number)
        if self.copies:
            return [tuple(random.choices(members, k=size)) for size in sizes]
        drawn = (random.sample(members, size) for size in sizes)
        return [tuple(team if self.ordered else sorted(team)) for team in drawn]

    @property
    def _by_size(self) -> list[int]:
        ways = pow if self.copies else math.perm if self.ordered else math.comb
        return [ways(self.pool, size) for size in self.sizes]
