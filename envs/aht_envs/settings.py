"""Dataclass fields that users may set, each with a sentence of help and a valid range."""

import dataclasses
import math
import numbers
import typing
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from aht_envs.errors import UserError
from aht_envs.names import resolve

T = TypeVar("T")
LARGEST = 1e38
"""Still finite in float32."""


class Rule(NamedTuple):
    """What a setting means and which values it takes."""

    help: str = ""
    low: float = 0
    high: float = math.inf
    choices: Iterable[str] = ()


def setting(default: T, help: str, **limits: Any) -> T:
    """Declare a field as a setting. `limits` are those of `Rule`."""
    return dataclasses.field(default=default, metadata={"rule": Rule(help, **limits)})


def rules(owner: Any) -> dict[str, Rule]:
    """The settings that a dataclass declares."""
    return {f.name: f.metadata["rule"] for f in dataclasses.fields(owner) if "rule" in f.metadata}


def values(owner: Any) -> dict[str, Any]:
    """The current value of each setting. A group of settings gives a dict."""
    current = {name: getattr(owner, name) for name in rules(owner)}
    return {k: values(v) if dataclasses.is_dataclass(v) else v for k, v in current.items()}


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base | changes`, merging the groups that both have."""
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = overlay(base[key], value) if both else value
    return merged


def override(owner: T, changes: Mapping[str, Any], label: str, group: str = "") -> T:
    """A copy of `owner` with checked changes. `label` names the owner in messages."""
    declared, types = rules(owner), typing.get_type_hints(type(owner))
    fields = {}
    for key, value in changes.items():
        name = resolve(f"{label} setting", key, declared)
        if not dataclasses.is_dataclass(types[name]):
            fields[name] = checked(group + name, value, types[name], declared[name])
        elif isinstance(value, Mapping):
            fields[name] = override(getattr(owner, name), value, f"{label}.{name}", f"{name}.")
        else:
            raise UserError(f"{name} is a group of {label} settings, such as {name}.lr.")
    return dataclasses.replace(owner, **fields)  # type: ignore[type-var]


def checked(name: str, value: Any, kind: Any, rule: Rule) -> Any:
    """`value` as the type `kind`, or an error if it is not of that type or breaks the rule."""
    arguments = typing.get_args(kind)
    if type(None) in arguments:
        return None if value is None else checked(name, value, arguments[0], rule)
    if typing.get_origin(kind) is tuple:
        entries = value if isinstance(value, list | tuple) else [value]
        if not entries:
            raise UserError(f"{name} must have at least one entry.")
        return tuple(checked(name, entry, arguments[0], rule) for entry in entries)
    if kind is str:
        return resolve(name, value, rule.choices) if rule.choices else str(value)
    if kind is bool:
        if not isinstance(value, bool):
            raise UserError(f"{name} must be true or false, not {value!r}.")
        return value
    return _number(name, value, kind, rule)


def at_most(limit: int, what: str, size: int) -> None:
    """Refuse a size that several settings make together."""
    if size > limit:
        raise UserError(f"{what} must be at most {limit:,}, not {size:,}.")


def _number(name: str, value: Any, kind: type, rule: Rule) -> Any:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not math.isfinite(value) or (kind is int and value != int(value)):
        wanted = "a whole number" if kind is int else "a number"
        raise UserError(f"{name} must be {wanted}, not {value!r}.")
    if value < rule.low:
        raise UserError(f"{name} must be at least {rule.low:,}, not {kind(value):,}.")
    if value > (high := min(rule.high, LARGEST)):
        raise UserError(f"{name} must be at most {high:,}, not {kind(value):,}.")
    return kind(value)
