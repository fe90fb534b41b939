"""Nash-Q's table: arrays between updates, and Python lists for the rows in use during one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from aht.temporal.stage import Equilibrium, StageSolver, as_tensor, expected
from aht_envs import UserError

Variant: TypeAlias = tuple[int, int, Sequence[float]]
"""A step from one combination of monitor states: it, the next one, and each seat's reward."""


class TableArrays(NamedTuple):
    """K rows, of which `size` are in use, for N seats and J = Aᴺ joint actions."""

    size: np.ndarray
    keys: np.ndarray  # [K] int64
    legal: np.ndarray  # [K, N, A]
    values: np.ndarray  # [K, J, N]: seat 0's action varies fastest
    visits: np.ndarray  # [K, J]
    frozen: np.ndarray  # [K, N, A]: the strategies of the seats that do not learn

    @classmethod
    def empty(cls, rows: int, seats: int, actions: int) -> "TableArrays":
        return cls(
            size=np.zeros((), np.int64),
            keys=np.zeros(rows, np.int64),
            legal=np.zeros((rows, seats, actions), bool),
            values=np.zeros((rows, actions**seats, seats)),
            visits=np.zeros((rows, actions**seats), np.int64),
            frozen=np.zeros((rows, seats, actions)),
        )


@dataclass(slots=True)
class Row:
    index: int
    values: list[float]
    visits: list[int]
    solver: StageSolver
    mixing: bool
    """Whether a frozen seat's strategy is mixed."""
    equilibrium: Equilibrium | None = None
    """Kept until the row changes."""


class Table:
    """Reads and learns in the arrays that it is given. They are up to date after `close`."""

    def __init__(
        self, arrays: TableArrays, trained: Sequence[int], selection: str, solver: str
    ) -> None:
        self._arrays, self._trained, self._rule = arrays, trained, (selection, solver)
        _, self._seats, self._actions = arrays.legal.shape
        self._frozen = [seat for seat in range(self._seats) if seat not in trained]
        self._places = dict(
            zip(arrays.keys[: arrays.size].tolist(), range(arrays.size), strict=True)
        )
        self._rows: dict[int, Row] = {}

    def place(self, key: int, legal: np.ndarray) -> int:
        """A state's row in the arrays. A new one is all zeros."""
        if key not in self._places:
            arrays, index = self._arrays, len(self._places)
            if index == len(arrays.keys):
                raise UserError(
                    f"Nash-Q has met more than max_states={index:,} states, the limit of its "
                    "table: start again with a larger one, or use a neural learner such as iql."
                )
            self._places[key] = arrays.size[...] = index
            arrays.size[...] += 1
            arrays.keys[index], arrays.legal[index] = key, legal
            arrays.frozen[index, np.arange(self._seats), legal.argmax(axis=1)] = 1
        return self._places[key]

    def equilibrium(self, key: int, legal: np.ndarray) -> Equilibrium:
        row = self._rows.get(key) or self._open(key, legal)
        return row.equilibrium or self._solve(row)

    def learn(
        self,
        sights: tuple[int, int | None],
        legal: tuple[np.ndarray, np.ndarray],
        joint: int,
        variants: Iterable[Variant],
        gamma: float,
        min_alpha: float,
    ) -> None:
        """Q += α (r + γ E_σ′[Q′] − Q) for each variant in turn, with α = max(1 / n, min_alpha).

        A key is a sight plus a combination. `sights` and `legal` are those before and after the
        step; the second sight is None at an episode's end.
        """
        rows, trained, at = self._rows, self._trained, joint * self._seats
        sight, next_sight = sights
        worth: Sequence[float] = [0.0] * self._seats
        for combination, following, rewards in variants:
            if next_sight is not None:
                key = next_sight + following
                row = rows.get(key) or self._open(key, legal[1])
                worth = (row.equilibrium or self._solve(row)).values
            row = rows.get(sight + combination) or self._open(sight + combination, legal[0])
            row.visits[joint] = visits = row.visits[joint] + 1
            alpha, values = min_alpha if visits * min_alpha > 1 else 1 / visits, row.values
            for seat in trained:
                values[at + seat] += alpha * (
                    rewards[seat] + gamma * worth[seat] - values[at + seat]
                )
            row.equilibrium = None

    def close(self) -> None:
        for row in self._rows.values():
            self._arrays.values[row.index].flat = row.values
            self._arrays.visits[row.index] = row.visits
        self._rows.clear()

    def _open(self, key: int, legal: np.ndarray) -> Row:
        arrays, index = self._arrays, self.place(key, legal)
        choices, mixing = arrays.legal[index].copy(), False
        for seat in self._frozen:  # It has one choice. If it mixes, `_reply` puts the mean there.
            odds = arrays.frozen[index, seat]
            choices[seat], mixing = (
                np.arange(self._actions) == odds.argmax(),
                mixing or max(odds) < 1,
            )
        solver = _solver(choices.tobytes(), self._actions, *self._rule)
        values, visits = arrays.values[index].ravel().tolist(), arrays.visits[index].tolist()
        self._rows[key] = Row(index, values, visits, solver, mixing)
        return self._rows[key]

    def _solve(self, row: Row) -> Equilibrium:
        row.equilibrium = self._reply(row) if row.mixing else row.solver.solve(row.values)
        return row.equilibrium

    def _reply(self, row: Row) -> Equilibrium:
        """The game that the frozen seats leave to the others. For one, that is its best reply."""
        kept = self._arrays.frozen[row.index].tolist()
        fixed = [odds if seat in self._frozen else None for seat, odds in enumerate(kept)]
        payoffs = as_tensor(row.values, self._seats, self._actions)
        left = np.broadcast_to(expected(payoffs, fixed), payoffs.shape)
        values, found = row.solver.solve(left.T.ravel().tolist())
        return Equilibrium(values, [old or new for old, new in zip(fixed, found, strict=True)])


@lru_cache(maxsize=256)
def _solver(legal: bytes, actions: int, selection: str, solver: str) -> StageSolver:
    choices = [
        np.flatnonzero(own).tolist() for own in np.frombuffer(legal, bool).reshape(-1, actions)
    ]
    return StageSolver(choices, actions, selection, solver)
