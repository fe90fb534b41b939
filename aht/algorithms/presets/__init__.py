"""Named settings for each method and task, read from the YAML files beside this one."""

from importlib.resources import files
from typing import Any

import yaml

from aht_envs import UserError

PRESETS = ("tuned", "paper", "smoke")
_STEPS = {"tuned": 1_000_000, "smoke": 50_000}
"""The budgets of a method that ships no presets."""


def preset_values(algorithm: str, task: str, preset: str, *, second_stage: bool) -> dict[str, Any]:
    """A preset's settings and `steps`: its `default` entry, overlaid with the task's own.

    An ego that follows a teammate generator takes `<preset>_second_stage`, if there is one.
    """
    file = files(__name__) / f"{algorithm}.yaml"
    presets = yaml.safe_load(file.read_text("utf-8")) if file.is_file() else {}
    by_task = (second_stage and presets.get(f"{preset}_second_stage")) or presets.get(preset, {})
    if preset == "paper" and task not in by_task:
        raise UserError(f"The JaxAHT paper gives no settings for {algorithm} on {task}.")
    return {"steps": _STEPS.get(preset), **by_task.get("default", {}), **by_task.get(task, {})}
