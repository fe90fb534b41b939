"""Keep test teammates out of training, and those that an ego has met out of its score."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aht.core.identity import identities, identity
from aht.core.population import Policy, Population
from aht.evaluation.heldout import Evaluation
from aht.evaluation.scoresheet import Scoresheet
from aht.evaluation.suite import RAISED, Suite
from aht.runs.config import Task
from aht.runs.suites.files import MANIFEST, find_suite
from aht.teammates import catalogue
from aht_envs import UserError

_ADVICE = "Train with others, and tune with `split=validation`."


class Strangers(NamedTuple):
    """Whom an ego is to be scored with, and in which seats."""

    teammates: Population
    seats: np.ndarray
    suite: Suite | None = None

    def sheet(self, returns: np.ndarray) -> Scoresheet:
        if self.suite:
            return self.suite.sheet(returns, self.seats)
        names = self.teammates.names
        kinds = [bank.agent.kind for bank in self.teammates.banks for _ in bank.names]
        return Scoresheet(returns, self.seats, names, tuple(kinds))

    def familiar(self, met: Collection[str]) -> list[str]:
        """The names of those among them whose identities an ego has met."""
        pairs = zip(self.teammates.names, identities(self.teammates), strict=True)
        return [name for name, mark in pairs if mark in met]


def strangers(
    task: Task, evaluation: Evaluation, met: Collection[str] = (), egos: Sequence[Policy] = ()
) -> Strangers:
    """The held-out teammates, once it is clear that the ego has met none of them.

    A game without a suite gives the scripted teammates that are left, with no bounds.
    """
    game, whole = task.game, find_suite(evaluation.suite, task)
    if whole is None:
        if evaluation.split != "test":
            raise UserError(f"This {task.name} has no held-out {evaluation.split} teammates.")
        everyone = catalogue.scripted_population(game, catalogue.scripted(game))
        left = [index for index, mark in enumerate(identities(everyone)) if mark not in met]
        if not left:
            raise UserError("The ego trains with every known teammate, so none is held out.")
        return Strangers(everyone.take(left), evaluation.seats(game))
    suite = whole.only(evaluation.split)
    found = Strangers(suite.teammates, evaluation.seats(game, suite.seat), suite)
    if not catalogue.is_exercise(game) and (known := found.familiar(met)):
        raise UserError(
            f"The ego trains with {', '.join(known)}, "
            f"so the {evaluation.split} teammates are not held out from it."
        )
    for reason in filter(None, map(_insiders(whole).get, map(identity, egos))):
        raise UserError(f"{reason}, so it gets no held-out score.")
    if evaluation.split == "test":
        _refuse(met, _sealed(whole))
    return found


def refuse_test_teammates(task: Task, met: Collection[str], sources: Collection[Any] = ()) -> None:
    """Refuse training that involves these identities, if the task's suite tests with any.

    The same goes for any other suite that one of `sources` lies within.
    """
    if not met:
        return
    if suite := find_suite(None, task):
        _refuse(met, _sealed(suite))
    paths = (Path(source).expanduser() for source in sources if isinstance(source, str | PathLike))
    for folder in (folder for path in paths if path.exists() for folder in path.resolve().parents):
        if (folder / MANIFEST).is_file():
            _refuse(met, _sealed(find_suite(folder, task)))


def _sealed(suite: Suite | None) -> dict[str, str]:
    """By identity: the test teammates, and the policies that the build trained with them."""
    if suite is None:
        return {}
    exercise = catalogue.is_exercise(suite.game)
    return _insiders(suite) | {
        mark: f"'{entry.name}' is a test teammate of {suite.task}"
        for entry, mark in zip(suite.entries, identities(suite.teammates), strict=True)
        if entry.split == "test" and not (exercise and entry.kind == "scripted")
    }


def _insiders(suite: Suite) -> dict[str, str]:
    found, members = {}, identities(suite.teammates)
    for role, players in (("responder", suite.responders), ("champion", suite.champions)):
        for entry, mark in zip(suite.entries, identities(players) if players else (), strict=False):
            if mark not in members and not (getattr(entry, role) or RAISED).startswith(RAISED):
                found[mark] = f"The {role} of '{entry.name}' was trained with held-out teammates"
    return found


def _refuse(met: Collection[str], sealed: dict[str, str]) -> None:
    for mark, reason in sealed.items():
        if mark in met:
            raise UserError(f"{reason}, so it may have no part in training. {_ADVICE}")
