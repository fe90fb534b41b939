"""Leading a best-response teammate (Stone, Kaminka and Rosenschein, 2009).

The teammate's next column depends only on the leader's remembered rows h, so the leader faces a
deterministic problem. All arithmetic is in whole numbers, so that ties are real ties.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from aht.theory.exact import meant
from aht_envs.matrices import Matrix, read_matrix
from aht_envs.settings import Rule, at_most, checked, override
from aht_envs.theory import M1, Leading

MAX_TABLE = 2**23
"""Memories times actions."""
MAX_SEARCH = 2**28
"""The table times the rounds."""
MAX_ROUNDS = 100_000


class Plan(NamedTuple):
    """An optimal way to lead. Payoffs are expectations, as exact fractions."""

    path: tuple[tuple[int, int], ...]
    """Each round's row and intended column. With no last round: those before `target` repeats."""
    payoffs: tuple[Fraction, ...]
    target: tuple[int, int]
    best: Fraction
    """g: what `target` pays in each round, which nothing exceeds."""
    opening_cost: Fraction
    """What one more round of the play that led up to the start falls short of `best`."""
    jump_cost: Fraction
    """The cost of playing the target's row from the first round."""
    stay_cost: Fraction | None
    """The cost of repeating the last remembered row; None if it grows without bound."""
    rounds: int | None
    matrix: Matrix

    @property
    def total(self) -> Fraction:
        """The sum of `payoffs`."""
        return sum(self.payoffs, Fraction())

    @property
    def cost(self) -> Fraction:
        """The whole shortfall against `best`. It counts no opening round: add `opening_cost`."""
        return len(self.path) * self.best - self.total


def leading(
    matrix: Any = M1,
    *,
    memory: int = 1,
    epsilon: float = 0,
    rounds: int | None = None,
    history: Sequence[int] | None = None,
) -> Plan:
    """The best plan for `rounds` rounds or, by default, the cheapest way to the best joint action.

    `matrix` is rows of numbers, text such as "25 1; 10 30", or a CSV file. The teammate answers
    the last `memory` rows, at first `history`, except that it plays at random with odds `epsilon`.
    """
    given = read_matrix(matrix)
    options = {"matrix": given.values, "memory": memory, "epsilon": epsilon, "history": history}
    game = override(Leading(), options, "leading")
    rounds = checked("rounds", rounds, int | None, Rule(low=1, high=MAX_ROUNDS))
    return best_plan(game, rounds)._replace(matrix=given._replace(values=game.matrix))


def best_plan(game: Leading, rounds: int | None) -> Plan:
    if rounds:
        search = rounds * _table_size(game)
        at_most(MAX_SEARCH, "The search, rounds × memories × actions,", search)
    table = memories(game)
    rows, final = table.best_rows(rounds) if rounds else table.cheapest_path()
    path, costs = table.follow(rows)

    def repeating(row: int) -> list[Fraction]:
        return table.follow([row] * (rounds or game.memory + 1))[1]

    stay = repeating(game.first_history[-1])
    return Plan(
        path=path,
        payoffs=tuple(table.best - cost for cost in costs),
        target=(final, int(table.responses[table.number([final])])),
        best=table.best,
        opening_cost=stay[0],
        jump_cost=sum(repeating(final), Fraction()),
        stay_cost=sum(stay, Fraction()) if rounds or not stay[-1] else None,
        rounds=rounds,
        matrix=Matrix(game.matrix),
    )


class Memories:
    """Every sequence of up to `memory` rows, numbered by length and then alphabetically."""

    def __init__(self, game: Leading) -> None:
        at_most(MAX_TABLE, "The table, memories × actions,", _table_size(game))
        (self.rows, columns), noise = game.payoffs.shape, meant(game.epsilon)
        matrix, scale = _whole_numbers(game.matrix, 4 * game.memory * columns * noise.denominator)
        self.start = self.number(game.first_history)

        sums = [np.zeros_like(matrix[:1])]
        for _ in range(game.memory):
            sums.append((sums[-1][:, None] + matrix).reshape(-1, columns))
        self.responses = np.concatenate([level.argmax(axis=1) for level in sums])
        """[h]: BR(h), with ties to the lowest column."""

        full = np.arange(len(sums[-1]))
        growing = np.arange(len(self.responses) - len(full))
        without_oldest = len(growing) - len(sums[-2]) + full % len(sums[-2])
        kept = np.concatenate([growing, without_oldest])
        self.after = kept[:, None] * self.rows + np.arange(1, self.rows + 1)
        """[h, a]: the next memory."""

        on_purpose = (noise.denominator - noise.numerator) * columns
        worth = on_purpose * matrix + noise.numerator * matrix.sum(axis=1, keepdims=True)
        self.unit = Fraction(1, scale * columns * noise.denominator)
        self.best = int(worth.max()) * self.unit
        self.targets = np.flatnonzero(worth.max(axis=1) == worth.max())
        self.costs = (worth.max() - worth).T[self.responses]
        """[h, a]: g − u(h, a), in `unit`s."""
        self._memory = game.memory

    def number(self, history: Iterable[int]) -> int:
        return reduce(lambda number, row: number * self.rows + row + 1, history, 0)

    def follow(self, rows: Iterable[int]) -> tuple[tuple[tuple[int, int], ...], list[Fraction]]:
        """The intended joint action and the cost of each round."""
        here, path, costs = self.start, [], []
        for row in rows:
            path.append((row, int(self.responses[here])))
            costs.append(int(self.costs[here, row]) * self.unit)
            here = self.after[here, row]
        return tuple(path), costs

    def cheapest_path(self) -> tuple[list[int], int]:
        """Dijkstra's search, by cost and then length, for a memory from which a row is free for
        ever. Gives the rows on the way, and that row."""
        free = self.costs[:, self.targets] == 0
        for _ in range(self._memory):
            free &= np.take_along_axis(free, self.after[:, self.targets], axis=0)
        arrived, labels = free.any(axis=1), {self.start: (0, 0)}
        queue, came_from = [((0, 0), self.start)], dict[int, tuple[int, int]]()
        while True:
            label, here = heapq.heappop(queue)
            if arrived[here]:
                break
            if label != labels[here]:
                continue
            edges = zip(self.after[here].tolist(), self.costs[here].tolist(), strict=True)
            for row, (there, cost) in enumerate(edges):
                offer = (label[0] + cost, label[1] + 1)
                if there not in labels or offer < labels[there]:
                    labels[there], came_from[there] = offer, (here, row)
                    heapq.heappush(queue, (offer, there))
        rows, final = [], int(self.targets[free[here].argmax()])
        while here != self.start:
            here, row = came_from[here]
            rows.append(row)
        return rows[::-1], final

    def best_rows(self, rounds: int) -> tuple[list[int], int]:
        """C_t(h) = min_a [g − u(h, a) + C_t−1(next h)], with ties to the lowest row.

        Gives the rows, and the target that the plan plays last, or else the first.
        """
        fits = int(self.costs.max()) * rounds < 2**63
        costs = self.costs.astype(np.int64 if fits else object)
        left, choices = np.zeros_like(costs[:, 0]), list[np.ndarray]()
        for _ in range(rounds):
            options = costs + left[self.after]
            chosen = options.argmin(axis=1)
            choices.append(chosen.astype(np.min_scalar_type(self.rows)))
            left, before = np.take_along_axis(options, chosen[:, None], axis=1)[:, 0], left
            if np.array_equal(left, before):  # More rounds to go would change nothing.
                break
        here, rows = self.start, []
        for to_go in reversed(range(rounds)):
            rows.append(int(choices[min(to_go, len(choices) - 1)][here]))
            here = self.after[here, rows[-1]]
        return rows, rows[-1] if rows[-1] in self.targets else int(self.targets[0])


memories = lru_cache(maxsize=2)(Memories)


def _table_size(game: Leading) -> int:
    rows, columns = game.payoffs.shape
    return sum(rows**length for length in range(game.memory + 1)) * max(rows, columns)


def _whole_numbers(matrix: Any, headroom: int) -> tuple[np.ndarray, int]:
    """The matrix times its common denominator, in Python's integers if int64 could overflow."""
    distinct, places = np.unique(matrix, return_inverse=True)
    exact = [meant(value) for value in distinct.tolist()]
    scale = math.lcm(*{value.denominator for value in exact})
    whole = [value.numerator * (scale // value.denominator) for value in exact]
    fits = max(1, -whole[0], whole[-1]) * headroom < 2**63
    return np.array(whole, np.int64 if fits else object)[places], scale
