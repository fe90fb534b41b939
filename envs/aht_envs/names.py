"""Look things up by name, forgiving letter case and suggesting the nearest name."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from aht_envs.errors import UserError

T = TypeVar("T")


def canonical(name: object) -> str:
    """Names ignore letter case, and `-` equals `_`."""
    return str(name).strip().lower().replace("-", "_")


def resolve(kind: str, name: object, known: Iterable[str]) -> str:
    """The known name that `name` stands for, or an error suggesting the nearest."""
    spellings = {canonical(option): option for option in known}
    if canonical(name) in spellings:
        return spellings[canonical(name)]
    nearest = difflib.get_close_matches(canonical(name), spellings, n=1, cutoff=0.5)
    if nearest:
        raise UserError(f"Unknown {kind} '{name}'. Did you mean '{spellings[nearest[0]]}'?")
    options = ", ".join(spellings.values()) or "none"
    raise UserError(f"Unknown {kind} '{name}'. The choices are: {options}.")


class Registry(Generic[T]):
    """An open collection of named things of one kind."""

    def __init__(self, kind: str, entries: Mapping[str, T] | None = None) -> None:
        self.kind = kind
        self._entries = dict(entries or {})

    def register(self, name: str, entry: T) -> None:
        if name in self:
            raise UserError(f"The {self.kind} name '{name}' is taken.")
        self._entries[name] = entry

    def resolve(self, name: object) -> str:
        return resolve(self.kind, name, self._entries)

    def __getitem__(self, name: object) -> T:
        return self._entries[self.resolve(name)]

    def __contains__(self, name: object) -> bool:
        return canonical(name) in map(canonical, self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)
