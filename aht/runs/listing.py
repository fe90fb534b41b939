"""What there is to choose from."""

from aht.core.algorithm import ALGORITHMS
from aht.runs.config import RunConfig
from aht.teammates.catalogue import held_out_splits, scripted
from aht_envs import TASKS
from aht_envs.names import resolve
from aht_envs.settings import rules, values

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
        }
    config = RunConfig.choose(name, task, preset=preset)
    budget = {f"steps={config.steps}": rules(config)["steps"].help}
    return {f"{config.preset} settings on {config.task.name}": budget | _settings(config.algorithm)}


def _summary(thing: object) -> str:
    return (thing.__doc__ or "").partition("\n")[0]


def _settings(owner: object) -> dict[str, str]:
    return {f"{key}={value}": rules(owner)[key].help for key, value in values(owner).items()}
