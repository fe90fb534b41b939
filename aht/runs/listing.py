"""What there is to choose from."""

from dataclasses import is_dataclass

from aht.core.algorithm import ALGORITHMS
from aht.evaluation.verification import Verification
from aht.runs.config import RunConfig, Task
from aht.runs.suites.files import find_suite
from aht.teammates.catalogue import teammate_names
from aht_envs import TASKS
from aht_envs.names import resolve
from aht_envs.objectives import Monitored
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
        game = TASKS[name]
        suite = find_suite(None, Task(name, game))
        held_out = {
            entry.name: f"{entry.split}; {entry.kind}; bound {entry.bound:.4g} from {entry.source}"
            for entry in (suite.entries if suite else ())
        }
        return {
            "settings": _settings(game),
            **_objectives(name),
            "held-out teammates": held_out,
            "other teammates": {mate: "" for mate in teammate_names(game) if mate not in held_out},
        }
    config = RunConfig.choose(name, task, preset=preset)
    budget = {f"steps={config.steps}": rules(config)["steps"].help}
    return {f"{config.preset} settings on {config.task.name}": budget | _settings(config.algorithm)}


def _objectives(task: str) -> Listing:
    game = Task.choose(task).game
    wanted = enumerate(game.objectives)
    is_monitored = isinstance(game, Monitored)
    return {
        "propositions": dict.fromkeys(game.propositions, ""),
        "objectives": {f"seat {i}": f"Pr({f}) {sign} {least:g}" for i, (f, least, sign) in wanted},
        "objective settings": _settings(game) if is_monitored else {},
        "verify settings": _settings(Verification()) if is_monitored else {},
    }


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
