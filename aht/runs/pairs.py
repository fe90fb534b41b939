"""From what a user names to teammates and their responders: a suite's, or any saved agents."""

import os
import re
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from aht.core.population import Population
from aht.evaluation.heldout import Evaluation
from aht.evaluation.suite import Suite
from aht.runs.config import Choice, Task
from aht.runs.folder import RunFolder
from aht.runs.suites.files import holds_suite, open_suite
from aht.runs.teammates import as_list, gather
from aht.runs.temporal_config import for_seat
from aht_envs import UserError
from aht_envs.settings import at_most

MAX_MEMBERS = 256
_OWN_FILE = re.compile(r"/(agent|population|responders)\.safetensors/")


class Pairs(NamedTuple):
    task: Task
    teammates: Population
    responders: Population
    names: tuple[str, ...]
    responder_names: tuple[str, ...]
    suite: Suite | None
    """If the teammates are a suite's."""


def choose_pairs(
    task: Choice | None,
    teammates: Any,
    responders: Any,
    evaluation: Evaluation,
    keys: tuple[str, str],
) -> Pairs:
    """Without teammates, the suite's. Without responders, each teammate's own, or else itself.

    `keys` are what the command calls the two.
    """
    chosen, suite = _task(task, [*as_list(teammates), *as_list(responders)]), None
    if teammates is not None and evaluation.suite is not None:
        raise UserError(f"Give `{keys[0]}` or `suite`, not both.")
    if teammates is None or _is_suite(teammates, chosen):
        suite = open_suite(teammates or evaluation.suite, chosen).only(evaluation.split)
        if responders is None and suite.responders is None:
            raise UserError(
                f"This suite of {chosen.name} holds no responders: name some with `{keys[1]}`."
            )
    first = suite.teammates if suite else _members(teammates, chosen)
    if responders is not None:
        second = _members(responders, chosen)
    elif suite and suite.responders:
        second = suite.responders
    else:
        second = _members([_responders_of(source) for source in as_list(teammates)], chosen)
    rows_sit = keys[0] == "rows"  # `seat` is the rows', or else the responders'.
    first = for_seat(first, chosen.game, evaluation.seat, beside=not rows_sit)
    second = for_seat(second, chosen.game, evaluation.seat, beside=rows_sit)
    for key, members in zip(keys, (first, second), strict=True):
        at_most(MAX_MEMBERS, f"The number of {key}", len(members))
    if suite:
        names = first.names + (first.names if responders is None else _shortened(second.names))
    else:
        names = _shortened(first.names + second.names)
    return Pairs(chosen, first, second, names[: len(first)], names[len(first) :], suite)


def _task(task: Choice | None, sources: list[Any]) -> Task:
    if task is not None:
        return Task.choose(task)
    for source in sources:
        if isinstance(source, str | PathLike):
            path = Path(source).expanduser()
            folder = RunFolder(path.parent if path.is_file() else path)
            if folder.config_file.is_file():
                return folder.read_config().task
            if not path.exists() and os.sep in str(source):
                raise UserError(f"There is no run folder or file at {source}.")
    raise UserError("`task` is missing, and no run folder is given to take it from.")


def _is_suite(source: Any, task: Task) -> bool:
    is_path = isinstance(source, str | PathLike)
    return is_path and holds_suite(Path(source).expanduser(), task.name) is not None


def _members(sources: Any, task: Task) -> Population:
    """Gathered one by one, because the odds of meeting them play no part here."""
    return Population.join([gather(source, task) for source in as_list(sources)])


def _responders_of(source: Any) -> Any:
    if isinstance(source, str | PathLike) and RunFolder(source).arrays("responders").is_file():
        return RunFolder(source).arrays("responders")
    return source


def _shortened(names: tuple[str, ...]) -> tuple[str, ...]:
    """Without the folders that all saved agents share, or the name of a run's own file."""
    names = tuple(_OWN_FILE.sub("/", name) for name in names)
    levels = zip(*(name.split("/")[:-1] for name in names if "/" in name), strict=False)
    shared = list(takewhile(lambda folders: len(set(folders)) == 1, levels))
    return tuple(name.split("/", len(shared))[-1] for name in names)
