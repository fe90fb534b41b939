"""Teaching a greedy learner on a k-armed bandit (Stone and Kraus, 2010).

A state s holds the sum and the number of pulls of each of the learner's arms. With r rounds left,

    L_r(s) = Σ_i ℓ(i | s) · [μ_i + E V_r−1(s after a pull of i)]
    Q_r(s, 0) = μ_0 + L_r(s),   Q_r(s, i) = μ_i + E L_r(s after a pull of i),   V_r = max Q_r.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from aht.theory.exact import meant
from aht_envs import UserError
from aht_envs.arrays import Array, namespace
from aht_envs.settings import Rule, checked, override
from aht_envs.theory import Teaching

MAX_TABLE, MAX_EXACT_TABLE = 2**26, 2**20
"""States, over all rounds, times the outcomes of a pull."""
ROUNDING = 1e-13
"""In floating point, values this close, relatively, are tied."""


def teaching(
    arms: Sequence[Any] = (0.6, 0.5, 0.1),
    *,
    rounds: int = 10,
    seen: Sequence[Any] | None = None,
    tie_break: str = "uniform",
    exact: bool = False,
) -> "Lesson":
    """The teacher's optimal policy. Only the teacher may pull arm 0.

    An arm is its chance of paying 1, or a list of its chances of paying 0, 1, 2, … `seen` has the
    record of each later arm, as "1/4" or (1, 4) for a sum of 1 in 4 pulls. With `exact`, values
    are fractions.
    """
    listed = arms.tolist() if isinstance(arms, np.ndarray) else arms
    options = {"arms": listed, "rounds": rounds, "seen": seen, "tie_break": tie_break}
    return Lesson(override(Teaching(), options, "teaching"), checked("exact", exact, bool, Rule()))


def favourites(sums: Array, pulls: Array, preference: Array) -> Array:
    """The arms [B, z] that the learner picks among: unsampled, or else with the best average.

    Averages are compared exactly. Of tied arms, only those of the highest `preference` [z] stay.
    """
    xp, unsampled = namespace(sums), pulls == 0
    top = unsampled | ~xp.any(unsampled, axis=1, keepdims=True)
    for rival in range(sums.shape[1]):
        top = top & (sums * pulls[:, rival, None] >= sums[:, rival, None] * pulls)
    rank = xp.where(top, preference, -1)
    return rank == xp.max(rank, axis=1, keepdims=True)


def preference(game: Teaching) -> np.ndarray:
    sign = {"uniform": 0, "best": 1, "worst": -1}[game.tie_break]
    return np.unique(sign * game.means[1:].round(12), return_inverse=True)[1].astype(np.int32)


class Lesson:
    """The solved bandit. `values`, `arm` and `value` are for the start."""

    def __init__(self, game: Teaching, exact: bool = False) -> None:
        _check_size(game, MAX_EXACT_TABLE if exact else MAX_TABLE)
        self.game, self.exact = game, exact
        self._chances = _exact_chances(game).astype(object if exact else float)
        self.means = self._chances @ np.arange(self._chances.shape[1])
        self._records, self.successors, self._within = _states(game)
        picked = favourites(self._records[:, 0], self._records[:, 1], preference(game))
        self._odds = picked / (picked.sum(axis=1, keepdims=True) * (Fraction(1) if exact else 1))

        self._learner: list[np.ndarray] = []
        """L, by the number of rounds played."""
        self.choices: list[np.ndarray] = []
        """The teacher's arm in each state, likewise."""
        best = aloof = None
        for played in reversed(range(game.rounds)):
            self._learner.insert(0, self._learner_moves(best, self._within[2 * played + 1]))
            options = self._options(self._learner[0], slice(self._within[2 * played]))
            self.choices.insert(0, self._choose(options))
            best = options.max(axis=1)
            aloof = self.means[0] + self._learner_moves(aloof, self._within[played])
        assert aloof is not None
        self.never_teach = aloof.tolist()[0]
        """What a teacher who always pulls arm 0 can expect."""
        self.values = self.values_at(game.seen, game.rounds)
        self.arm, self.value = self.arm_at(game.seen, game.rounds), max(self.values)

    def __repr__(self) -> str:
        return f"Lesson(arm={self.arm}, values={self.values}, never_teach={self.never_teach!r})"

    def values_at(self, seen: Sequence[Any] | None, rounds: int) -> tuple[Any, ...]:
        """Q: the expected total of each arm, with `rounds` left and the best play afterwards."""
        played, state = self._find(seen, rounds)
        return tuple(self._options(self._learner[played], slice(state, state + 1))[0].tolist())

    def arm_at(self, seen: Sequence[Any] | None, rounds: int) -> int:
        """The best arm in any state that play can reach. Ties go to the lowest arm."""
        played, state = self._find(seen, rounds)
        return int(self.choices[played][state])

    def _learner_moves(self, later: np.ndarray | None, states: int) -> np.ndarray:
        """L for the first `states` states, from the next round's values, if there is one."""
        worth = self.means[1:] if later is None else self._pull(later, slice(states))
        return (self._odds[:states] * worth).sum(axis=1)

    def _options(self, learner: np.ndarray, states: slice) -> np.ndarray:
        return np.column_stack([self.means[0] + learner[states], self._pull(learner, states)])

    def _pull(self, later: np.ndarray, states: slice) -> np.ndarray:
        """[state, z]: the mean of each of the learner's arms, and what follows its pull."""
        outcomes = later[self.successors[states]]
        return self.means[1:] + np.einsum("sax,ax->sa", outcomes, self._chances[1:])

    def _choose(self, options: np.ndarray) -> np.ndarray:
        bar = options.max(axis=1, keepdims=True) * (1 if self.exact else 1 - ROUNDING)
        return (options >= bar).argmax(axis=1).astype(np.int8)

    def _find(self, seen: Sequence[Any] | None, rounds: int) -> tuple[int, int]:
        played = self.game.rounds - checked("rounds", rounds, int, Rule("", 1, self.game.rounds))
        record = self.game.record(tuple(seen or ()))
        added = int(record[1].sum() - self._records[0, 1].sum())
        if 0 <= added <= 2 * played:
            first = self._within[added - 1] if added else 0
            same = (self._records[first : self._within[added]] == record).all(axis=(1, 2))
            if same.any():
                return played, first + int(same.argmax())
        raise UserError(f"{seen} cannot be reached from the start in {played} rounds.")


lesson = lru_cache(maxsize=2)(Lesson)


def _exact_chances(game: Teaching) -> np.ndarray:
    chances = np.array([[meant(chance) for chance in row] for row in game.chances.tolist()])
    chances[:, 0] = 1 - chances[:, 1:].sum(axis=1)
    return chances


def _check_size(game: Teaching, limit: int) -> None:
    """Count the states, without making them, as the coefficients of a product of series."""
    (arms, outcomes), pulls = game.chances[1:].shape, np.arange(2.0 * game.rounds)
    by_pulls = np.ones(1)
    for _ in range(arms):
        by_pulls = np.convolve(by_pulls, (outcomes - 1) * pulls + 1)[: len(pulls)]
    sizes = by_pulls.cumsum()[1::2].cumsum() * arms * outcomes
    if sizes[-1] > limit:
        raise UserError(
            f"The table for {game.rounds} rounds has {sizes[-1]:.3g} entries and the limit is "
            f"{limit:,}, which allows {(sizes <= limit).sum()} rounds with these arms."
        )


def _states(game: Teaching) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Every record [state, 2, z] before the last pull, in order of pulls; the state that follows
    each [state, arm, payoff]; and how many states are within each number of pulls."""
    (arms, outcomes), steps = game.chances[1:].shape, 2 * game.rounds
    change = np.zeros((arms, outcomes, 2, arms), np.int32)
    for arm in range(arms):
        change[arm, :, 0, arm], change[arm, :, 1, arm] = np.arange(outcomes), 1
    # A state's key is one number with a digit per arm, so that equal states are found by sorting.
    base = steps * steps * outcomes
    dtype = np.int64 if base**arms < 2**63 else object
    moves = np.array([(x * steps + 1) * base**arm for arm, x in np.ndindex(arms, outcomes)], dtype)
    keys, records = np.zeros(1, dtype), [game.record(game.seen)[None]]
    successors, within = [], [1]
    for _ in range(steps - 1):
        keys, first, places = np.unique(keys[:, None] + moves, True, True)
        parent, pulled, paid = np.unravel_index(first, (len(records[-1]), arms, outcomes))
        records.append(records[-1][parent] + change[pulled, paid])
        successors.append((within[-1] + places).reshape(-1, arms, outcomes).astype(np.int32))
        within.append(within[-1] + len(keys))
    return np.concatenate(records), np.concatenate(successors), within
