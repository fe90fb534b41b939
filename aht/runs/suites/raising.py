"""Let any agents challenge a suite's bounds."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from aht.core.identity import identities
from aht.core.population import Population
from aht.evaluation.bounds import Referee
from aht.evaluation.suite import RAISED, Suite
from aht.runs.config import Choice, Task
from aht.runs.folder import RunFolder
from aht.runs.matches import agent_of
from aht.runs.suites.files import open_suite, save_suite
from aht.runs.teammates import as_list, gather

_SEEDS_PER_VERSION, _FIRST_SEED = 10, 10**6


class Raised(NamedTuple):
    before: Suite
    after: Suite
    path: Path | None
    """Where the new suite is. Nothing is written if no bound rose."""


def raise_bounds(
    ego: Any,
    task: Choice,
    *,
    out: str | Path,
    suite: str | PathLike[str] | None = None,
    backend: str = "jax",
) -> Raised:
    """Raise the bounds that an ego beats again on fresh episodes, in a new version of a suite."""
    chosen, folder = Task.choose(task), RunFolder(out)
    before = open_suite(suite, chosen)
    folder.check_unused()
    egos = gather([agent_of(source) for source in as_list(ego)], chosen)
    labels = (
        f"{RAISED}{name} ({mark})" for name, mark in zip(egos.names, identities(egos), strict=True)
    )
    labelled = [Population.of(*egos.policy(k), label) for k, label in enumerate(labels)]
    referee = Referee(backend, _FIRST_SEED + _SEEDS_PER_VERSION * before.bounds_version)
    after = referee.contest(before, Population.join(labelled))
    if all(old.bound == new.bound for old, new in zip(before.entries, after.entries, strict=True)):
        return Raised(before, before, None)
    after = replace(after, bounds_version=before.bounds_version + 1)
    with folder.locked():
        save_suite(folder.path, after, chosen)
    return Raised(before, after, folder.path)
