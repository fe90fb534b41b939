"""What there is to choose from."""

from dataclasses import is_dataclass

from aht.core.algorithm import ALGORITHMS
from aht.runs.config import RunConfig
from aht.teammates.catalogue import held_out_splits, on_request, scripted
from aht_envs import TASKS
from aht_envs.names import resolve
from aht_envs.settings import rules

Listing = dict[str, dict[str, str]]


def listing(
    name: str | None = None, *, task: str = "lbf_7x7_nolevels", preset: str = "tuned"
) -> Listing:
    """List the tasks and methods, or one task's teammates, or one method's settings."""
    if name is None:
        return {
            "tasks": {task: _summary(TASKS[task]) for task in TASKS},
            "algorithms": {algo: _summary(ALGORITHMS[algo]) for algo in ALGORITHMS},
        }
    name = resolve("task or algorithm", name, [*TASKS, *ALGORITHMS])
    if name in TASKS:
        splits = held_out_splits(TASKS[name])
        return {
            "settings": _settings(TASKS[name]),
            "scripted teammates": {mate: splits.get(mate, "") for mate in scripted(TASKS[name])},
            "clones and planners": dict.fromkeys(on_request(TASKS[name]), ""),
        }
    config = RunConfig.choose(name, task, preset=preset)
    budget = {f"steps={config.steps}": rules(config)["steps"].help}
    return {f"{config.preset} settings on {config.task.name}": budget | _settings(config.algorithm)}


def _summary(thing: object) -> str:
    return (thing.__doc__ or "").partition("\n")[0]


def _settings(owner: object) -> dict[str, str]:
    lines: dict[str, str] = {}
    for key, rule in rules(owner).items():
        value = getattr(owner, key)
        if is_dataclass(value):
            lines |= {f"{key}.{line}": help for line, help in _settings(value).items()}
        else:
            lines[f"{key}={value}"] = rule.help
    return lines
