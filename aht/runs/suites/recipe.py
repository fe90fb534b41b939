"""What is trained for a suite."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from aht.core.algorithm import ALGORITHMS
from aht.runs.config import Task
from aht_envs import TASKS, UserError
from aht_envs.names import resolve
from aht_envs.settings import Rule, checked, overlay

_RECIPES = Path(__file__).with_name("recipes.yaml")
MAX_MEMBERS = 100
Settings = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    generators: dict[str, Settings]
    """By method, the settings of the run that makes candidates."""
    test: int
    validation: int
    competence: float
    """Candidates are dropped that earn no more than this share of the best one's return."""
    generalist: Settings
    """For the ego that trains with all teammates."""
    envs_each: int
    """The generalist's envs for each teammate."""
    scratch: Settings
    """For the best responses that start from nothing."""
    warm: Settings
    """For those that start from the generalist, whose settings they share otherwise."""
    screening: int
    replay: int

    @classmethod
    def choose(cls, task: Task, preset: str, **given: Any) -> "Recipe":
        """The preset's recipe for a task. Given generators replace its own; the rest overlay."""
        by_task = _presets()[resolve("preset", preset, _presets())]
        own = by_task.get(task.name, {}) if TASKS[task.name] == task.game else {}
        chosen = overlay(by_task["default"], own)
        chosen["generators"] = own.get("generators", chosen["generators"])
        for key, value in given.items():
            if value is None:
                continue
            if key == "generators":
                chosen[key] = _generators(value)
            elif isinstance(chosen[key], dict):
                chosen[key] = overlay(chosen[key], _settings(key, value))
            else:
                chosen[key] = checked(key, value, int, Rule(high=MAX_MEMBERS))
        if task.game.spec.num_seats != 2 and given.get("generators") is None:
            seeds = 2 * (chosen["test"] + chosen["validation"])  # The other generators need two.
            chosen["generators"] = {"ippo": {"seeds": seeds}} if seeds else {}
        recipe = cls(**chosen)
        if bool(recipe.generators) != bool(recipe.test + recipe.validation):
            raise UserError("Learned teammates need both `generators` and a `test` count above 0.")
        return recipe


def shipped_tasks() -> list[str]:
    return [task for task in _presets()["tuned"] if task != "default"]


def _presets() -> dict[str, Any]:
    return yaml.safe_load(_RECIPES.read_bytes())


def _generators(given: Any) -> dict[str, Settings]:
    listed = [given] if isinstance(given, str) else given
    named = dict.fromkeys(listed) if isinstance(listed, list | tuple) else listed
    return {
        ALGORITHMS.resolve(name): _settings(f"generators.{name}", settings or {})
        for name, settings in _settings("generators", named).items()
    }


def _settings(key: str, given: Any) -> Settings:
    if not isinstance(given, Mapping):
        raise UserError(f"`{key}` takes settings, as in '{key}={{steps:2e6}}', not {given!r}.")
    return dict(given)
