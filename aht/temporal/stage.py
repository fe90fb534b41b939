"""An equilibrium of a game in normal form: what Nash-Q solves at every state."""

import importlib
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aht_envs import UserError

SOLVERS = ("builtin", "pygambit")
SELECTIONS = ("payoff_dominant", "first")
MAX_REGRET = 1e-8
"""What a seat may gain by deviating, as a share of the range of its payoffs."""
MAX_SUPPORTS = 250_000
"""Pairs of supports of one size that the built-in solver tries: enough for any 11 × 11 game."""

Strategies: TypeAlias = Sequence[Sequence[float]]
"""Each seat's odds of each action."""


class Equilibrium(NamedTuple):
    values: Sequence[float]
    """Each seat's expected payoff."""
    strategies: Strategies


class StageSolver:
    """Solves games in which each seat has these `choices` among `num_actions` actions.

    Payoffs are one flat list: seat i's for the joint action a is at N · Σ_j a_j A^j + i. Nash-Q
    solves millions of tiny games, on which plain Python is several times faster than NumPy.
    """

    def __init__(
        self,
        choices: Sequence[Sequence[int]],
        num_actions: int,
        selection: str = "payoff_dominant",
        solver: str = "builtin",
    ) -> None:
        self._choices, self._actions = choices, num_actions
        self._first_wins, self._solver = selection == "first", solver
        # Seat 0's action varies fastest, which is pygambit's order.
        self._cells = [self._cell(joint[::-1]) for joint in product(*reversed(choices))]

    def _cell(self, joint: tuple[int, ...]) -> tuple[slice, list[tuple[int, int]], Strategies]:
        """Where a joint action's payoffs are, what each must be compared with, and its odds."""
        seats = len(joint)
        strides = [seats * self._actions**seat for seat in range(seats)]
        at = sum(action * stride for action, stride in zip(joint, strides, strict=True))
        deviations = [
            (at + seat, at + seat + (other - joint[seat]) * strides[seat])
            for seat in range(seats)
            for other in self._choices[seat]
            if other != joint[seat]
        ]
        return slice(at, at + seats), deviations, np.eye(self._actions)[list(joint)].tolist()

    def solve(self, payoffs: list[float]) -> Equilibrium:
        """The selected pure equilibrium, or else the first mixed one found. Raises if neither."""
        best: list[float] | None = None
        played: Strategies = ()
        most = -math.inf
        for place, deviations, strategies in self._cells:
            for own, other in deviations:
                if payoffs[other] > payoffs[own]:
                    break
            else:
                values = payoffs[place]
                if self._first_wins:
                    return Equilibrium(values, strategies)
                total = sum(values)
                if best is None or total > most or (total == most and min(values) > min(best)):
                    best, played, most = values, strategies, total
        return self._mixed(payoffs) if best is None else Equilibrium(best, played)

    def _mixed(self, flat: list[float]) -> Equilibrium:
        seats = len(self._choices)
        payoffs = as_tensor(flat, seats, self._actions)[np.ix_(range(seats), *self._choices)]
        # Early in training, payoffs may differ by 1e-20. A seat's scale changes no equilibrium.
        scaled = np.array([(own - own.min()) / (np.ptp(own) or 1) for own in payoffs])
        search = _by_pygambit if self._solver == "pygambit" else _by_supports
        for found in search(scaled):
            if regret(scaled, found) <= MAX_REGRET:
                strategies = np.zeros((seats, self._actions))
                for strategy, choices, odds in zip(strategies, self._choices, found, strict=True):
                    strategy[list(choices)] = odds
                return Equilibrium(expected(payoffs, found).ravel().tolist(), strategies.tolist())
        shape = " × ".join(str(size) for size in payoffs.shape[1:])
        raise UserError(f"solver={self._solver} found no equilibrium of a {shape} stage game.")


def as_tensor(flat: Sequence[float], seats: int, actions: int) -> np.ndarray:
    """Flat payoffs as [seat, a_0, …, a_{N−1}]. Its transpose, ravelled, is the flat list again."""
    return np.reshape(flat, (*(actions,) * seats, seats)).T


def expected(payoffs: np.ndarray, strategies: Sequence[Any]) -> np.ndarray:
    """Payoffs [seat, a_0, …] averaged over each seat whose strategy is not None. Axes stay."""
    for axis, odds in enumerate(strategies, start=1):
        if odds is not None:
            payoffs = np.expand_dims(np.moveaxis(payoffs, axis, -1) @ odds, axis)
    return payoffs


def regret(payoffs: np.ndarray, strategies: Sequence[Any]) -> float:
    """The most that one seat gains by deviating."""
    gains = []
    for seat, odds in enumerate(strategies):
        others = [*strategies[:seat], None, *strategies[seat + 1 :]]
        by_action = expected(payoffs, others)[seat].ravel()
        gains.append(by_action.max() - by_action @ odds)
    return float(np.max(gains))


def _by_supports(payoffs: np.ndarray) -> Iterator[Sequence[np.ndarray]]:
    """Candidates for two seats, by support enumeration from the smallest supports up.

    Supports of equal size suffice even in a degenerate game, since odds of 0 are let through: the
    Lemke-Howson path always ends at such a pair.
    """
    if len(payoffs) != 2:
        raise UserError(
            f"A stage game of {len(payoffs)} seats has no pure equilibrium, and solver=builtin "
            "finds mixed ones for two seats only. Start again with solver=pygambit."
        )
    shape = payoffs.shape[1:]
    for size in range(2, min(shape) + 1):
        if math.comb(shape[0], size) * math.comb(shape[1], size) > MAX_SUPPORTS:
            raise UserError(
                f"A {shape[0]} × {shape[1]} stage game needs more than {MAX_SUPPORTS:,} pairs of "
                "supports, the limit of solver=builtin. Start again with solver=pygambit."
            )
        pairs = np.array(list(product(*(combinations(range(n), size) for n in shape))))
        rows, columns = pairs[:, 0], pairs[:, 1]
        first = _levelling(payoffs[1].T, columns, rows)
        second = _levelling(payoffs[0], rows, columns)
        for pair in np.flatnonzero(first.any(axis=1) & second.any(axis=1)):
            yield first[pair], second[pair]


def _levelling(payoffs: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each pair of supports, odds on the columns that make all the rows best replies, or 0."""
    count, size = rows.shape
    system = np.ones((count, size + 1, size + 1))
    system[:, :size, :size] = payoffs[rows[:, :, None], columns[:, None, :]]
    system[:, size, size] = 0
    regular = np.linalg.det(system) != 0
    solution = np.zeros((count, size + 1))
    solution[regular] = np.linalg.solve(system[regular], np.eye(size + 1)[size])
    odds = np.zeros((count, payoffs.shape[1]))
    np.put_along_axis(odds, columns, np.maximum(solution[:, :size], 0), axis=1)
    odds /= np.maximum(odds.sum(axis=1, keepdims=True), 1)
    earned = odds @ payoffs.T
    worst = np.take_along_axis(earned, rows, axis=1).min(axis=1)
    valid = (worst >= earned.max(axis=1) - MAX_REGRET) & (odds.sum(axis=1) > 1 - MAX_REGRET)
    return np.where(valid[:, None], odds, 0)


def _by_pygambit(payoffs: np.ndarray) -> Iterator[Sequence[np.ndarray]]:
    """`enumpoly` misses the equilibria of some games of three seats, which `logit` then finds."""
    gambit, accuracy = import_pygambit(), MAX_REGRET / 2

    def strategies(profiles: Iterable[Any]) -> Iterator[Sequence[np.ndarray]]:
        for profile in profiles:
            odds = [np.array([max(float(p), 0) for _, p in profile[s]]) for s in game.players]
            yield [own / own.sum() for own in odds]

    # Version 17 moved the constructor, and gives one `equilibrium` where there can be only one.
    try:
        game = (getattr(gambit, "StrategicGame", None) or gambit.Game).from_arrays(*payoffs)
        found = gambit.nash.enumpoly_solve(game, stop_after=1, maxregret=accuracy)
        yield from strategies(found.equilibria)
        traced = gambit.nash.logit_solve(game, maxregret=accuracy)
        ends = [traced.equilibrium] if hasattr(traced, "equilibrium") else traced.equilibria
        yield from strategies(end for end in ends if end is not None)
    except (RuntimeError, ValueError, ArithmeticError) as error:
        raise UserError(f"solver=pygambit failed on a stage game: {error}") from error


def import_pygambit() -> Any:
    try:
        return importlib.import_module("pygambit")
    except ImportError:
        raise UserError(
            "solver=pygambit needs pygambit, which is not installed. "
            'Run `pip install ".[gambit]"` in your clone of aht.'
        ) from None
