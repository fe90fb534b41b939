"""Evaluate(a0, a1, A, D) of Stone, Kaminka, Kraus and Rosenschein (2010).

Draw a task from D and a competent team from A, and let each candidate replace the same member.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, islice, repeat
from random import Random
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aht.core.noise import MAX_SEED
from aht.evaluation.teams import Team, Teams
from aht_envs import UserError
from aht_envs.settings import Rule, at_most, checked, override, setting

MAX_EPISODES = 2**22
"""What finding one task's competent teams may take."""
MAX_EXACT_TEAMS = 10**6
ROUNDING = 1e-6
"""Games add up their rewards in float32: scores this close, relatively, count as equal."""

Play: TypeAlias = Callable[[Sequence[Sequence[Team]], int], np.ndarray]
"""Scores [row, column] for rows of teams and a seed. The teams of a column get the same luck."""


@dataclass(frozen=True)
class Sampling:
    """How much to sample."""

    trials: int = setting(1000, "Draws of a task, a team and a seat.", low=2, high=10**6)
    episodes: int = setting(32, "Episodes that estimate a team's score.", low=1, high=4096)
    tries: int | None = setting(
        None, "Teams that may be tested per task; 10 × trials, and at least 10,000.", low=1
    )
    seed: int = setting(0, "It fixes every draw.", high=MAX_SEED)

    @property
    def max_tries(self) -> int:
        return self.tries or 10 * max(self.trials, 1000)


class Arena(NamedTuple):
    """One task of D. In a team, a0 and a1 are the two positions that follow the pool's."""

    task: Any
    teams: Teams
    play: Play
    weight: Any = 1
    s_min: Any = None
    """Without it, every team is competent."""
    expected: Callable[[Team], Any] | None = None
    """A team's exact expected score. Without it, episodes estimate that."""
    seat: int | None = None
    """The only seat that a candidate can take, in a game with fixed roles."""

    def seats(self, team: Team) -> Sequence[int]:
        return range(len(team)) if self.seat is None else [self.seat]

    def substitute(self, team: Team, seat: int, candidate: int) -> Team:
        return (*team[:seat], self.teams.pool + candidate, *team[seat + 1 :])


class Trial(NamedTuple):
    team: tuple[Any, ...]
    """Before anyone is replaced: positions in the pool or, in a game, the teammates' names."""
    seat: int
    scores: tuple[float, float]


class TaskResult(NamedTuple):
    task: Any
    tested: int
    """How many teams were held against `s_min`; all of them, if it is not set."""
    competent: int
    means: tuple[Any, Any] | None
    """None if no trial drew this task."""
    trials: tuple[Trial, ...] = ()


class Comparison(NamedTuple):
    means: tuple[Any, Any]
    """The mean score per trial with a0, and with a1."""
    difference: Any
    """a0's mean minus a1's."""
    interval: tuple[Any, Any]
    """95%, for the difference: Student's t over the paired trials."""
    verdict: str
    """"a0", "a1" or "tie", by the means alone."""
    tasks: tuple[TaskResult, ...]
    dropped: tuple[Any, ...]
    """The tasks in which no competent team was found."""
    notes: tuple[str, ...] = ()

    @property
    def significant(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.verdict != "tie" and not self.interval[0] <= 0 <= self.interval[1]


def evaluate(
    a0: Any,
    a1: Any,
    pool: Sequence[Any],
    tasks: Sequence[Any],
    score: Callable[[tuple[Any, ...], Any, int], float] | None = None,
    *,
    expected: Callable[[tuple[Any, ...], Any], Any] | None = None,
    sizes: Sequence[int] = (2,),
    s_min: Any = None,
    weights: Sequence[Any] | None = None,
    ordered: bool = False,
    copies: bool = False,
    **sampling: Any,
) -> Comparison:
    """Compare agents of any type, under `score(team, task, seed)`.

    `expected(team, task)` gives exact expected scores. With it and no `score`, nothing is sampled
    and the result is exact. `sampling` holds settings of `Sampling`.
    """
    if score is None and expected is None:
        raise UserError("Give a `score` function, an `expected` one, or both.")
    agents, allowed = [*pool, a0, a1], checked("sizes", [*sizes], tuple[int, ...], Rule(low=2))
    teams = Teams(len(pool), tuple(sorted(set(allowed))), ordered, copies)

    def members(team: Team) -> tuple[Any, ...]:
        return tuple(agents[member] for member in team)

    def play(task: Any, rows: Sequence[Sequence[Team]], seed: int) -> np.ndarray:
        assert score is not None
        seeds = Random(seed).sample(range(MAX_SEED), len(rows[0]))
        return np.array([list(map(score, map(members, row), repeat(task), seeds)) for row in rows])

    def mean(task: Any, team: Team) -> Any:
        assert expected is not None
        return expected(members(team), task)

    arenas = [
        Arena(task, teams, partial(play, task), *terms, partial(mean, task) if expected else None)
        for task, terms in zip(tasks, weights_and_bars(weights, s_min, len(tasks)), strict=True)
    ]
    if score is None:
        return by_enumeration(arenas)
    return by_sampling(arenas, override(Sampling(), sampling, "compare"))


def weights_and_bars(weights: Any, s_min: Any, tasks: int) -> list[tuple[Any, Any]]:
    """Each task's weight and `s_min`, checked but not converted, so that fractions stay exact."""
    odds = per_task("weights", 1 if weights is None else weights, tasks)
    terms = list(zip(odds, per_task("s_min", s_min, tasks), strict=True))
    for weight, bar in terms:
        checked("a weight", weight, float, Rule())
        checked("s_min", bar, float | None, Rule(low=-math.inf))
    return terms


def per_task(name: str, given: Any, tasks: int) -> list[Any]:
    """One value for all the tasks, or a list with one for each."""
    if type(given) not in (
        list,
        tuple,
        np.ndarray,
    ):  # A `Policy` is a tuple too, but counts as one.
        return [given] * tasks
    if len(given) != tasks:
        raise UserError(f"{name} takes one value, or one per task ({tasks}), not {len(given)}.")
    return list(given)


def by_sampling(arenas: Sequence[Arena], sampling: Sampling) -> Comparison:
    """Run the protocol, with one call of `play` for all the trials of a task."""
    _check(arenas)
    random = Random(sampling.seed)
    scouts = [_Scout(arena, sampling, Random(random.random())) for arena in arenas if arena.weight]
    kept = [scout for scout in scouts if scout.finds_any()]
    _require_some(kept, [scout.best for scout in scouts])
    drawn = Counter(random.choices(kept, [s.arena.weight for s in kept], k=sampling.trials))
    tasks = tuple(_try_out(scout, drawn[scout], random) for scout in kept)
    scores = np.array([trial.scores for task in tasks for trial in task.trials])
    (first, second), differences = scores.mean(axis=0).tolist(), scores[:, 0] - scores[:, 1]
    difference, margin = float(differences.mean()), _margin(differences)
    return Comparison(
        means=(first, second),
        difference=difference,
        interval=(difference - margin, difference + margin),
        verdict=_verdict(0 if math.isclose(first, second, rel_tol=ROUNDING) else difference),
        tasks=tasks,
        dropped=tuple(scout.arena.task for scout in scouts if scout not in kept),
    )


def by_enumeration(arenas: Sequence[Arena]) -> Comparison:
    """The limit of endless trials, in exact fractions, from each arena's `expected`."""
    _check(arenas)
    at_most(MAX_EXACT_TEAMS, "The number of teams", sum(arena.teams.total for arena in arenas))
    arenas = [arena for arena in arenas if arena.weight]
    results, best = zip(*map(_enumerate, arenas), strict=True)
    kept = [(Fraction(a.weight), r) for a, r in zip(arenas, results, strict=True) if r.competent]
    _require_some(kept, best)
    whole = sum(weight for weight, _ in kept)
    first, second = (sum(w * result.means[c] for w, result in kept) / whole for c in (0, 1))
    return Comparison(
        means=(first, second),
        difference=first - second,
        interval=(first - second, first - second),
        verdict=_verdict(first - second),
        tasks=tuple(result for _, result in kept),
        dropped=tuple(result.task for result in results if not result.competent),
    )


class _Scout:
    """Finds one task's competent teams: by testing all, or by rejection if they are too many."""

    def __init__(self, arena: Arena, sampling: Sampling, random: Random) -> None:
        self.arena, self._sampling, self._random = arena, sampling, random
        self._passed: dict[Team, bool] = {}
        self.best = -math.inf
        self._supply = self._draws()
        if arena.s_min is not None and arena.expected is None:
            tests = min(arena.teams.total, sampling.max_tries)
            at_most(MAX_EPISODES, f"episodes × {tests:,} teams to test", tests * sampling.episodes)

    @property
    def counts(self) -> tuple[int, int]:
        """Teams tested, and those found competent."""
        if self.arena.s_min is None:
            return self.arena.teams.total, self.arena.teams.total
        return len(self._passed), sum(self._passed.values())

    def finds_any(self) -> bool:
        first = list(islice(self._supply, 1))
        self._supply = chain(first, self._supply)
        return bool(first)

    def take(self, number: int) -> list[Team]:
        teams = list(islice(self._supply, number))
        if len(teams) < number:
            raise UserError(
                f"Only {len(teams):,} of {self._sampling.max_tries:,} random teams reach s_min on "
                f"{self.arena.task}, too few for {number:,} trials: lower s_min or raise tries."
            )
        return teams

    def _draws(self) -> Iterator[Team]:
        """Competent teams, independent and uniform."""
        teams, random = self.arena.teams, self._random
        batch, left = self._sampling.trials, self._sampling.max_tries
        while self.arena.s_min is None:
            yield from teams.draw(random, batch)
        if teams.total <= left:
            competent = self._competent(list(teams.every()))
            while competent:
                yield random.choice(competent)
            return
        while left:
            batch = min(2 * batch, left)  # Growing, because each batch may cost a compilation.
            left -= batch
            yield from self._competent(teams.draw(random, batch))

    def _competent(self, teams: list[Team]) -> list[Team]:
        """Each team is judged once, on episodes that no trial reuses."""
        arena, new = self.arena, [t for t in dict.fromkeys(teams) if t not in self._passed]
        if not new:
            scores, bar = [], None
        elif arena.expected:
            scores, bar = [arena.expected(team) for team in new], arena.s_min
        else:
            played = _play(arena, [new * self._sampling.episodes], self._random)
            scores = played.reshape(-1, len(new)).mean(axis=0).tolist()
            bar = arena.s_min - ROUNDING * abs(arena.s_min)
        self._passed |= {team: score >= bar for team, score in zip(new, scores, strict=True)}
        self.best = max([self.best, *scores])
        return [team for team in teams if self._passed[team]]


def _try_out(scout: _Scout, trials: int, random: Random) -> TaskResult:
    arena = scout.arena
    if not trials:
        return TaskResult(arena.task, *scout.counts, None)
    places = [(team, random.choice(arena.seats(team))) for team in scout.take(trials)]
    rows = [[arena.substitute(*place, candidate) for place in places] for candidate in (0, 1)]
    scores = _play(arena, rows, random)
    pairs = zip(places, scores.T.tolist(), strict=True)
    played = (Trial(team, seat, (a, b)) for (team, seat), (a, b) in pairs)
    first, second = scores.mean(axis=1).tolist()
    return TaskResult(arena.task, *scout.counts, (first, second), tuple(played))


def _play(arena: Arena, rows: Sequence[Sequence[Team]], random: Random) -> np.ndarray:
    scores = np.asarray(arena.play(rows, random.randrange(MAX_SEED)), float)
    if not np.isfinite(scores).all():
        raise UserError(f"A team's score on {arena.task} is not a finite number.")
    return scores


def _enumerate(arena: Arena) -> tuple[TaskResult, Any]:
    """One task's exact result, and its best team's score."""
    expected = arena.expected
    assert expected is not None
    scores = {team: expected(team) for team in arena.teams.every()}
    teams = [team for team in scores if arena.s_min is None or scores[team] >= arena.s_min]

    def mean(candidate: int) -> Any:
        return sum(
            Fraction(expected(arena.substitute(team, seat, candidate))) / len(arena.seats(team))
            for team in teams
            for seat in arena.seats(team)
        ) / len(teams)

    means = (mean(0), mean(1)) if teams else None
    return TaskResult(arena.task, len(scores), len(teams), means), max(scores.values())


def _check(arenas: Sequence[Arena]) -> None:
    if not any(arena.weight for arena in arenas):
        raise UserError("Give at least one task with a weight above 0.")
    for task, teams, *_ in arenas:
        if min(teams.sizes) < 2:
            raise UserError(f"A team needs two seats or more, and {task} has {min(teams.sizes)}.")
        if not teams.total:
            raise UserError(
                f"A team for {task} needs {min(teams.sizes)} different teammates and the pool has "
                f"{teams.pool}: give more, or let one fill several seats with copies=true."
            )


def _require_some(kept: Sequence[Any], best: Sequence[Any]) -> None:
    if not kept:
        scores = ", ".join(f"{float(score):.4g}" for score in best)
        raise UserError(f"No team reaches s_min on any task: the best tested score {scores}.")


def _margin(differences: np.ndarray) -> float:
    from scipy.special import stdtrit  # Here, so that `import aht` does not wait for SciPy.

    trials = len(differences)
    return float(stdtrit(trials - 1, 0.975) * differences.std(ddof=1) / math.sqrt(trials))


def _verdict(difference: Any) -> str:
    return "a0" if difference > 0 else "a1" if difference < 0 else "tie"
