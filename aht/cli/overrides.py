"""Turn `key=value` words into a function's arguments, through Hydra."""

import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

from aht.core.algorithm import ALGORITHMS
from aht.evaluation.verification import Verification
from aht_envs import UserError
from aht_envs.names import canonical, resolve
from aht_envs.settings import rules

GROUPS = ("task", "algo", "ego", "teammates", "verify")
"""Keys that take a name, and settings beneath it: `algo=ippo algo.lr=1e-3`."""
PATHS = (
    *("task.formulas", "task.comparators"),
    *("out", "path", "peer", "baseline", "data", "local", "study", "database", "url", "host"),
    *("source", "start", "suite", "mirror", "clone", "proxy"),
    *("rows", "columns", "responders", "a0", "a1", "matrix", "task.matrix"),
    *("teammates.name", "ego.name", "task.layout", "agents", "teammate", "agent_2p", "agent_3p"),
)
PYTHON_ONLY = ("loggers", "settings")
REQUIRED = inspect.Parameter.empty


def keys(function: Callable[..., Any]) -> dict[str, Any]:
    """A command's keys, with their defaults."""
    parameters = inspect.signature(function).parameters
    named = (p for p in parameters.values() if p.kind is not p.VAR_POSITIONAL)
    return {p.name: p.default for p in named if p.name not in PYTHON_ONLY}


def split_folders(function: Callable[..., Any], words: list[str]) -> tuple[list[str], list[str]]:
    """The words for a function's `*runs`, if it has such, and the rest. A name may hold `=`."""
    if inspect.getfullargspec(function).varargs is None:
        return [], words
    folders = [word for word in words if "=" not in word or os.path.isdir(word)]  # noqa: PTH112
    return folders, [word for word in words if word not in folders]


def arguments(function: Callable[..., Any], words: Sequence[str]) -> dict[str, Any]:
    """Every argument of `function`: its default, unless a word overrides it."""
    import hydra  # Here, so that `--help` does not wait for it.
    from hydra.core.config_store import ConfigStore
    from hydra.errors import HydraException
    from omegaconf import OmegaConf

    defaults = keys(function)
    node = {k: None if v is REQUIRED else v for k, v in defaults.items()}
    node |= {group: {"name": node[group]} for group in GROUPS if group in node}
    ConfigStore.instance().store("command", node)
    overrides = [_override(word, defaults) for word in words]
    try:
        with hydra.initialize(version_base="1.3"):
            given: Any = OmegaConf.to_container(hydra.compose("command", overrides))
    except HydraException as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise UserError(f"Cannot read the settings `{' '.join(words)}`: {cause}") from None
    for key, default in defaults.items():
        value = given[key]["name"] if key in GROUPS else given[key]
        if default is REQUIRED and value is None:
            raise UserError(
                f"`{key}` is missing. Add {'a run folder' if key == 'path' else key + '=…'}."
            )
        if key in GROUPS and len(given[key]) == 1:
            given[key] = value
    return given


def _override(word: str, defaults: dict[str, Any]) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    key, equals, value = word.partition("=")
    if not equals:
        raise UserError(f"Expected key=value, not '{word}'.")
    head, dot, rest = canonical(key.lstrip("+")).partition(".")
    group = "algo" if "algo" in defaults else "ego"
    is_setting = any(head in rules(ALGORITHMS[name]) for name in ALGORITHMS)
    if head in rules(Verification):
        group, is_setting = "verify", True
    if head not in defaults and group in defaults and is_setting:
        raise UserError(f"Unknown key '{key}'. Did you mean '{group}.{head}{dot}{rest}'?")
    key = resolve("key", head, defaults)
    if key in GROUPS:
        key = f"{key}.{rest or 'name'}"
    elif dot:
        raise UserError(f"'{key}' has no setting '{rest}': give it whole, as {key}=….")
    is_bare_list = value[:1] + value[-1:] == "[]" and not set(value) & set("'\"")
    if key in ("task.formulas", "task.comparators") and is_bare_list:
        value = value[1:-1].replace(",", ";")  # Hydra's lists cannot hold their symbols.
    is_syntax = value.startswith(("'", '"')) or value == "null" or value[:1] + value[-1:] == "[]"
    if key in PATHS and not is_syntax:
        value = QuotedString(value, Quote.single).with_quotes()  # Paths may hold any character.
    return f"++{key}={value}"
