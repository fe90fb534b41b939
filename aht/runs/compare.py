"""Which of two agents is the better ad hoc team player, in real games."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import require_backend
from aht.core.identity import identities
from aht.core.population import Population
from aht.evaluation.compare import (
    Arena,
    Comparison,
    Sampling,
    TaskResult,
    by_sampling,
    per_task,
    weights_and_bars,
)
from aht.evaluation.heldout import Evaluation
from aht.evaluation.seating import play_lineups
from aht.evaluation.teams import Team, Teams
from aht.runs.config import Choice, Task, split_choice
from aht.runs.matches import agent_of
from aht.runs.suites.guard import strangers
from aht.runs.teammates import as_list, gather, met_by
from aht.teammates.catalogue import ego_seat
from aht_envs import TASKS, UserError
from aht_envs.settings import Rule, checked, override, values

CANDIDATES = ("a0", "a1")


def compare(
    a0: Any,
    a1: Any,
    task: Choice | Sequence[Choice],
    *,
    teammates: Any = None,
    weights: Sequence[float] | None = None,
    s_min: float | Sequence[float | None] | None = None,
    copies: bool = False,
    trials: int = 1000,
    episodes: int = 32,
    tries: int | None = None,
    suite: str | PathLike[str] | None = None,
    split: str = "test",
    seed: int = 0,
    backend: str = "jax",
) -> Comparison:
    """Find the better ad hoc team player of two, by Stone's Evaluate(a0, a1, A, D).

    In each trial, both replace the same member of a team whose own score reaches `s_min`. The
    pool is `teammates`, by default the task's held-out ones. With several tasks, `a0`, `a1` and
    `s_min` may each be a list with an entry per task, and `teammates` a list of lists.
    """
    numbers = {"trials": trials, "episodes": episodes, "tries": tries, "seed": seed}
    sampling, backend = override(Sampling(), numbers, "compare"), require_backend(backend)
    copies, tasks = checked("copies", copies, bool, Rule()), _tasks(task)
    evaluation = Evaluation.choose(split=split, suite=suite)
    if teammates is not None and evaluation != Evaluation():
        raise UserError("`suite` and `split` choose the pool, so they cannot go with `teammates`.")
    sources = zip(per_task("a0", a0, len(tasks)), per_task("a1", a1, len(tasks)), strict=True)
    casts = [
        _Cast.assemble(chosen, candidates, pool, evaluation, backend)
        for chosen, candidates, pool in zip(tasks, sources, _pools(teammates, tasks), strict=True)
    ]
    arenas = [
        cast.arena(copies, *terms)
        for cast, terms in zip(casts, weights_and_bars(weights, s_min, len(tasks)), strict=True)
    ]
    if len({arena.task for arena in arenas}) < len(arenas):
        raise UserError("A task is given twice: give it once, with a larger weight.")
    result, by_label = by_sampling(arenas, sampling), {cast.label: cast for cast in casts}
    return result._replace(
        tasks=tuple(by_label[played.task].named(played) for played in result.tasks),
        notes=tuple(dict.fromkeys(note for cast in casts for note in cast.notes)),
    )


class _Cast(NamedTuple):
    """Everyone who plays one task."""

    task: Task
    pool: Population
    candidates: tuple[Population, ...]
    """A candidate with several members, such as a run's seeds, plays as each in turn."""
    backend: str
    notes: list[str]

    @classmethod
    def assemble(
        cls, task: Task, sources: Sequence[Any], teammates: Any, held_out: Evaluation, backend: str
    ) -> "_Cast":
        candidates = tuple(gather(agent_of(source), task) for source in sources)
        met = [met_by(source) for source in sources]
        if teammates is None:
            pool = strangers(task, held_out, met[0] | met[1]).teammates
        else:
            pool = gather(teammates, task)
        marks, notes = identities(pool), []
        for label, members, known in zip(CANDIDATES, candidates, met, strict=True):
            if len(members) > 1:
                notes.append(
                    f"{label} is {len(members)} agents in turn; "
                    "the interval does not cover how other seeds would do."
                )
            if any(bank.agent.reads_teammate_actions for bank in members.banks):
                notes.append(f"{label} is told its teammates' past actions.")
            if seen := [
                name for name, mark in zip(pool.names, marks, strict=True) if mark in known
            ]:
                more = f" and {len(seen) - 3} more" * (len(seen) > 3)
                notes.append(f"Not held out: {label} trained with {', '.join(seen[:3])}{more}.")
        return cls(task, pool, candidates, backend, notes)

    @property
    def label(self) -> str:
        """The task's name, with the options that were changed."""
        usual, options = values(TASKS[self.task.name]), values(self.task.game)
        changed = (f"{key}={value}" for key, value in options.items() if value != usual[key])
        return " ".join([self.task.name, *changed])

    def arena(self, copies: bool, weight: float, s_min: float | None) -> Arena:
        game = self.task.game
        teams = Teams(len(self.pool), (game.spec.num_seats,), ordered=True, copies=copies)
        return Arena(self.label, teams, self.play, weight, s_min, seat=ego_seat(game))

    def play(self, rows: Sequence[Sequence[Team]], seed: int) -> np.ndarray:
        teams, first = np.array(rows), len(self.pool)
        lineups, column = teams, np.arange(teams.shape[1])[:, None]
        for position, members in enumerate(self.candidates, len(self.pool)):
            lineups = np.where(teams == position, first + column % len(members), lineups)
            first += len(members)
        # Not joined: in a bank with the pool, a candidate's large block would set everyone's size.
        banks = tuple(bank for part in (self.pool, *self.candidates) for bank in part.banks)
        return play_lineups(self.task.game, Population(banks), lineups, self.backend, seed)

    def named(self, played: TaskResult) -> TaskResult:
        names = self.pool.names
        trials = (t._replace(team=tuple(names[m] for m in t.team)) for t in played.trials)
        return played._replace(trials=tuple(trials))


def _tasks(task: Any) -> list[Task]:
    """Options beside a list of names apply to every task in it."""
    names, shared = split_choice(task) if isinstance(task, Mapping) else (task, {})
    chosen = map(split_choice, as_list(names))
    return [Task.choose({"name": name, **shared, **options}) for name, options in chosen]


def _pools(teammates: Any, tasks: Sequence[Task]) -> list[Any]:
    """A list of lists has a pool for each task. Anything else is one pool for all."""
    if any(type(entry) in (list, tuple) for entry in as_list(teammates)):
        return per_task("teammates", teammates, len(tasks))
    return [teammates] * len(tasks)
