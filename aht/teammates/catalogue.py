"""Which scripted teammates a game has, and which of them are held out."""

from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple, Protocol

from aht.core.population import Policy, Population
from aht.teammates import clones, hanabi, lbf, overcooked, simple, toys
from aht_envs import Game
from aht_envs.hanabi import Hanabi
from aht_envs.lbf import Foraging
from aht_envs.names import resolve
from aht_envs.objectives import Monitored
from aht_envs.overcooked import Overcooked
from aht_envs.settings import values
from aht_envs.toys import Toy

SPLITS = ("test", "validation")


class Roster(Protocol):
    """A module with the scripted teammates of one kind of game."""

    BOUND_SOURCE: str

    def scripted(self, game: Any) -> dict[str, Policy]: ...

    def held_out(self, game: Any) -> dict[str, dict[str, float]]:
        """By split, the best known return with each held-out teammate."""


ROSTERS: dict[type, Roster] = {Foraging: lbf, Overcooked: overcooked, Hanabi: hanabi, Toy: toys}

ON_REQUEST: dict[type, dict[str, Callable[[Any], Policy]]] = {}
"""By kind of game, teammates that are made only when they are named. Making one may be refused."""


class Declared(NamedTuple):
    """A named teammate's place in a suite."""

    name: str
    kind: str
    split: str
    bound: float
    source: str


class Registered(NamedTuple):
    """A user's teammate for one game, and perhaps its place in a held-out set."""

    game: Game[Any]
    name: str
    policy: Policy
    split: str | None
    bound: float | None


REGISTERED: list[Registered] = []


def _rosters(game: Game[Any]) -> list[Roster]:
    return [roster for kind, roster in ROSTERS.items() if isinstance(game, kind)]


def scripted(game: Game[Any]) -> dict[str, Policy]:
    """Every scripted teammate of a game, by name."""
    team = {"random": simple.uniform(game.spec.num_actions)}
    for roster in _rosters(game):
        team |= roster.scripted(game)
    return team | {mate.name: mate.policy for mate in REGISTERED if _same_task(mate.game, game)}


def on_request(game: Game[Any]) -> dict[str, Callable[[Any], Policy]]:
    """The makers of the teammates that no held-out set takes by default: clones and planners."""
    makers = clones.makers(game)
    for kind, more in ON_REQUEST.items():
        makers |= more if isinstance(game, kind) else {}
    return makers


def ready_made(game: Game[Any]) -> dict[str, Policy]:
    """The scripted teammates and the shipped models of people."""
    return scripted(game) | {name: make(game) for name, make in clones.makers(game).items()}


def teammate_names(game: Game[Any]) -> list[str]:
    return [*scripted(game), *on_request(game)]


def _same_task(registered: Any, game: Any) -> bool:
    """Whether the two differ in their options at most."""
    return type(registered) is type(game) and replace(game, **values(registered)) == registered


def scripted_population(game: Game[Any], names: Iterable[str]) -> Population:
    team, makers = scripted(game), on_request(game)
    known = [resolve("teammate", name, [*team, *makers]) for name in names]
    team |= {name: makers[name](game) for name in known if name not in team}
    return Population.join([Population.of(*team[name], name) for name in known], "scripted")


def declared(game: Game[Any]) -> list[Declared]:
    """The named teammates that a suite for this game starts from, with their known bounds."""
    shipped = [
        Declared(name, "scripted", split, bound, roster.BOUND_SOURCE)
        for roster in _rosters(game)
        for split, bounds in roster.held_out(game).items()
        for name, bound in bounds.items()
    ]
    return shipped + [
        Declared(mate.name, "registered", mate.split, mate.bound, "given by the user")
        for mate in REGISTERED
        if mate.game == game and mate.split and mate.bound
    ]


def is_exercise(game: Game[Any]) -> bool:
    """Whether its bounds are exact answers, for teammates that an ego is meant to train with."""
    return any(getattr(roster, "EXERCISE", False) for roster in _rosters(game))


def ego_seat(game: Game[Any]) -> int | None:
    """The seat that the ego must take, in a game whose scripted teammates have a fixed role."""
    return next((getattr(roster, "EGO_SEAT", None) for roster in _rosters(game)), None)


def dynamics(game: Any) -> dict[str, Any]:
    """Everything that unshaped returns depend on, as plain values."""
    if isinstance(game, Overcooked):
        return overcooked.dynamics(game)
    if isinstance(game, Monitored):
        return dynamics(game.game) | {"formulas": [own.formula for own in game.objectives]}
    given = {field.name: getattr(game, field.name) for field in fields(game) if field.compare}
    return {"game": type(game).__name__} | {key: _plain(value) for key, value in given.items()}


def _plain(value: Any) -> Any:
    """A function, such as the lambda that makes a PettingZoo env, by what is written in it."""
    if isinstance(value, partial):
        keywords = {key: _plain(argument) for key, argument in value.keywords.items()}
        return [*map(_plain, (value.func, *value.args)), keywords]
    if isinstance(value, Game):
        return dynamics(value)
    if isinstance(value, FunctionType):
        code, enclosed = value.__code__, (cell.cell_contents for cell in value.__closure__ or ())
        literals = (x for x in (*code.co_consts, *enclosed) if isinstance(x, int | float | str))
        return [value.__name__, *code.co_names, *(x for x in literals if x != value.__doc__)]
    return getattr(value, "__name__", type(value).__name__) if callable(value) else value
