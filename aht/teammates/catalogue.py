"""Which scripted teammates a game has, and which of them are held out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from aht.core.population import Policy, Population
from aht.teammates import clones, hanabi, lbf, overcooked, simple, toys
from aht_envs import Game, UserError
from aht_envs.hanabi import Hanabi
from aht_envs.lbf import Foraging
from aht_envs.names import resolve
from aht_envs.overcooked import Overcooked
from aht_envs.settings import values
from aht_envs.toys import Toy

SPLITS = ("test", "validation")


class Roster(Protocol):
    """A module with the scripted teammates of one kind of game."""

    def scripted(self, game: Any) -> dict[str, Policy]: ...

    def held_out(self, game: Any) -> dict[str, dict[str, float]]:
        """By split, the best known return with each held-out teammate."""


ROSTERS: dict[type, Roster] = {Foraging: lbf, Overcooked: overcooked, Hanabi: hanabi, Toy: toys}

ON_REQUEST: dict[type, dict[str, Callable[[Any], Policy]]] = {}
"""By kind of game, teammates that are made only when they are named. Making one may be refused."""


class HeldOut(NamedTuple):
    """Teammates kept for scoring, with the best known return beside each."""

    population: Population
    bounds: dict[str, float] | None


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


def bounds(game: Game[Any], split: str) -> dict[str, float]:
    """The teammates held out for `test` scores or for `validation`, with their bounds."""
    shipped = {k: v for r in _rosters(game) for k, v in r.held_out(game).get(split, {}).items()}
    users = [mate for mate in REGISTERED if mate.game == game and mate.split == split]
    return shipped | {mate.name: mate.bound for mate in users if mate.bound}


def held_out_splits(game: Game[Any]) -> dict[str, str]:
    return {name: split for split in SPLITS for name in bounds(game, split)}


def held_out(game: Game[Any], split: str) -> HeldOut:
    if not (known := bounds(game, split)):
        raise UserError(f"This task has no held-out {split} teammates.")
    return HeldOut(scripted_population(game, known), known)
