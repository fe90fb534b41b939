"""Which scripted teammates a game has, and which of them are held out."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from aht.core.population import Policy, Population
from aht.teammates import lbf, simple
from aht_envs import Game, UserError
from aht_envs.lbf import Foraging
from aht_envs.names import resolve
from aht_envs.toys import Toy

SPLITS = ("test", "validation")
LBF_BEST_RETURN = 0.5


class HeldOut(NamedTuple):
    """Teammates kept for scoring, with the best known return beside each."""

    population: Population
    bounds: dict[str, float]


def scripted(game: Game[Any]) -> dict[str, Policy]:
    """Every scripted teammate of a game, by name."""
    actions = game.spec.num_actions
    team = {"random": simple.uniform(actions)}
    if isinstance(game, Foraging):
        team |= lbf.scripted(game)
    if isinstance(game, Toy):
        team |= {f"always_{action}": simple.always(action, actions) for action in range(actions)}
    return team


def scripted_population(game: Game[Any], names: Iterable[str]) -> Population:
    team = scripted(game)
    known = [resolve("teammate", name, team) for name in names]
    return Population.join([Population.of(*team[name], name) for name in known], "scripted")


def held_out_splits(game: Game[Any]) -> dict[str, str]:
    """Whether each held-out teammate is for `test` scores or for `validation` while tuning."""
    if not isinstance(game, Foraging):
        return {}
    return dict.fromkeys(lbf.scripted(game), "test") | dict.fromkeys(
        lbf.validation_names(game), "validation"
    )


def held_out(game: Game[Any], split: str) -> HeldOut:
    names = [name for name, its_split in held_out_splits(game).items() if its_split == split]
    if not names:
        raise UserError(f"This task has no held-out {split} teammates.")
    return HeldOut(scripted_population(game, names), dict.fromkeys(names, LBF_BEST_RETURN))
