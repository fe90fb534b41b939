"""Add games and teammates from your own file or package."""

import dataclasses
import importlib
import importlib.util
import sys
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from typing import Any

from aht.core.population import Population
from aht.hosted.game import host_game
from aht.runs.config import Choice, Task
from aht.runs.suites import files
from aht.runs.teammates import as_policy
from aht.teammates import catalogue
from aht_envs import TASKS, Game, UserError
from aht_envs.names import canonical, resolve
from aht_envs.settings import Rule, checked

PLUGINS: list[str] = []
"""Those loaded so far, for a process that this one starts."""


def register_task(name: str, game: Any) -> None:
    """Name a pure `Game`, or a function that makes a PettingZoo parallel env."""
    is_game_class = isinstance(game, type) and issubclass(game, Game)
    if isinstance(game, Game) and dataclasses.is_dataclass(game):
        TASKS.register(name, game)
    elif callable(game) and not is_game_class:
        TASKS.register(name, host_game(game))
    else:
        raise UserError(
            "A task is an instance of a frozen dataclass that extends aht_envs.Game, or a function "
            f"that makes a PettingZoo parallel env, not {game!r}."
        )


def register_teammate(
    task: Choice, name: str, player: Any, *, split: str | None = None, bound: float | None = None
) -> None:
    """Name a `Policy`, a function or a `torch.nn.Module` for one task.

    With `split` ("test" or "validation") and `bound`, the best known return beside it, the
    teammate also joins that held-out set.
    """
    chosen = Task.choose(task)
    if canonical(name) in map(
        canonical, [*catalogue.teammate_names(chosen.game), *catalogue.SPLITS]
    ):
        raise UserError(f"The teammate name '{name}' is taken.")
    if split is not None or bound is not None:
        split = resolve("split", split, catalogue.SPLITS)
        bound = checked("bound", bound, float, Rule(low=1e-9))
    policy = Population.of(*as_policy(player, chosen, name)).to_numpy().policy(0)
    catalogue.REGISTERED.append(catalogue.Registered(chosen.game, name, policy, split, bound))


def register_suite(task: Choice, folder: str | PathLike[str]) -> None:
    """Make a built suite the task's own: scored with by default, and kept out of training."""
    chosen = Task.choose(task)
    files.open_suite(folder, chosen)  # Or refuse: a suite that does not fit would guard nothing.
    files.REGISTERED[chosen.name] = files.suite_folder(folder, chosen.name).absolute()


def load_plugin(source: str) -> None:
    """Import a .py file or a module for what it registers. Only the user ever names one."""
    path = Path(source)
    PLUGINS.append(source)
    if path.suffix != ".py":
        try:
            importlib.import_module(source)
        except ModuleNotFoundError as error:
            raise UserError(f"Cannot import the plugin '{source}': {error}.") from None
        return
    name = f"aht_plugin_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not (path.is_file() and spec and spec.loader):
        raise UserError(f"There is no plugin file at {source}.")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def load_installed_plugins() -> None:
    for plugin in entry_points(group="aht.plugins"):
        plugin.load()
