"""Named settings for each method and task, read from the YAML files beside this one.

A file maps each preset to a `default` entry and to entries by task, which overlay it. An entry, or
a group of settings in it, that `borrows` a method starts from that method's values for the task,
with its budget multiplied by `times`. The entry of a `family` of tasks comes between the two.
"""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from importlib.resources import files
from typing import Any

import yaml

from aht_envs import UserError
from aht_envs.settings import overlay, rules

PRESETS = ("tuned", "paper", "smoke")
_STEPS = {"tuned": 1_000_000, "smoke": 50_000}
"""The budgets of a method that ships no presets."""


def preset_values(
    method: Any,
    task: str,
    preset: str,
    *,
    second_stage: bool = False,
    after: str | None = None,
    file: str | None = None,
    family: str = "",
) -> dict[str, Any]:
    """The settings and `steps` that a preset gives a method.

    The second stage of a run takes `<preset>_second_stage` instead, if there is one, and then the
    `second_stage` entry. The entry of `after` for the method that made the teammates comes last.
    `file` names presets other than the method's own.
    """
    presets = _read(file or method.name)
    by_task = (second_stage and presets.get(f"{preset}_second_stage")) or presets.get(preset, {})
    if preset == "paper" and task not in by_task:
        raise UserError(
            f"preset=paper gives no settings for {method.name} on {task}: none are published."
        )
    keys = ("default", family, task)
    entry = _merged(by_task, keys)
    lent = _merged(_read(entry["borrows"])[preset], keys) if "borrows" in entry else {}
    steps = round(lent["steps"] * entry.pop("times", 1)) if lent else _STEPS.get(preset)
    layers = [presets.get("second_stage", {})] * second_stage + [
        presets.get("after", {}).get(after, {})
    ]
    return reduce(overlay, [_borrowed(entry, method, keys, preset), *layers], {"steps": steps})


def _merged(by_task: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return reduce(overlay, (by_task.get(key, {}) for key in keys), {})


def _borrowed(
    entry: Mapping[str, Any], owner: Any, keys: Sequence[str], preset: str
) -> dict[str, Any]:
    lent = _merged(_read(entry["borrows"])[preset], keys) if "borrows" in entry else {}
    own = {
        key: _borrowed(value, getattr(owner, key), keys, preset)
        if isinstance(value, dict)
        else value
        for key, value in entry.items()
        if key != "borrows"
    }
    return {key: value for key, value in lent.items() if key in rules(owner)} | own


@cache
def _read(algorithm: str) -> dict[str, Any]:
    file = files(__name__) / f"{algorithm}.yaml"
    return yaml.safe_load(file.read_text("utf-8")) if file.is_file() else {}
