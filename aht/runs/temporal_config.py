"""How a game's temporal objectives enter a run's settings."""

import re
from collections.abc import Mapping
from typing import Any

from aht.core.algorithm import Algorithm
from aht.core.population import Population
from aht.evaluation.verification import Verification
from aht.learning.profile import ProfileLearner
from aht_envs import Game, UserError
from aht_envs.objectives import Monitored, monitored

_SEAT = re.compile(r"_seat(\d+)$")
_SEAT_NEEDED = "Each of these agents was trained for one seat: choose it with `seat`, 0 to {last}."


def with_objectives(game: Game[Any]) -> Game[Any]:
    """A game that has objectives is always played for them."""
    return monitored(game) if game.objectives else game


def paying(game: Game[Any], method: type[Algorithm[Any]], given: Mapping[str, Any]) -> Game[Any]:
    """The game with the reward that a method's name stands for. `given` are the task's options."""
    if not isinstance(game, Monitored):
        return game
    handcrafted = issubclass(method, ProfileLearner) and method.handcrafted
    mode = "handcrafted" if handcrafted else "objective"
    if "reward_mode" in given and game.reward_mode != mode:
        raise UserError(
            f"{method.name} learns from the {mode} reward, whatever task.reward_mode says: "
            "the methods named hc_… learn from the handcrafted one, and no others do."
        )
    return monitored(game, reward_mode=mode)


def preset_family(game: Game[Any], method: type[Algorithm[Any]]) -> str:
    """The presets' entry for any game with objectives, a user's included."""
    return "temporal" if isinstance(game, Monitored) and issubclass(method, ProfileLearner) else ""


def in_our_words(settings: dict[str, Any], options: dict[str, Any]) -> None:
    """Move the run's own settings, under the names that papers give them, out of a method's."""
    if "num_env_steps" in settings:
        settings["steps"] = settings.pop("num_env_steps")
    if "num_runs" in settings:
        runs = settings.pop("num_runs")
        if options.get("seeds", 1) not in (1, runs):
            raise UserError("num_runs is another name for seeds: give only one of them.")
        options["seeds"] = runs


def verification_of(
    algorithm: Algorithm[Any], game: Game[Any], usual: Verification | None, given: Any
) -> Verification | None:
    """The `usual` settings with the user's changes, if this is a run that can be verified."""
    if not isinstance(given, Mapping | None):
        raise UserError(
            f"`verify` takes settings, such as verify.calculate_conv=true, not {given!r}."
        )
    changes = {key: value for key, value in (given or {}).items() if (key, value) != ("name", None)}
    is_profile = isinstance(algorithm, ProfileLearner) and algorithm.trains_ego
    if usual and is_profile and isinstance(game, Monitored):
        chosen = usual.changed(changes)
        if chosen.calculate_conv is False and chosen.trains_deviators:
            raise UserError(
                "calculate_conv_quick and nashconv_auto_resume need NashConv, "
                "which verify.calculate_conv=false turns off."
            )
        return chosen
    if changes:
        raise UserError(
            f"verify.{min(changes)} needs a task with temporal objectives, such as stag_hunt, "
            "and a method that trains every seat, such as ippo."
        )
    return None


def deviator_of(
    algorithm: Algorithm[Any], game: Game[Any], seat: int, settings: Verification
) -> Algorithm[Any]:
    assert isinstance(algorithm, ProfileLearner)
    return algorithm.deviator(seat, settings.batch_steps(game.spec.max_steps))


def check_deviators(algorithm: Algorithm[Any], game: Game[Any], settings: Verification) -> None:
    """Refuse before training what would fail after it."""
    if settings.trains_deviators:
        try:
            deviator_of(algorithm, game, 0, settings).check(
                monitored(game, reward_mode="objective"), None
            )
        except UserError as error:
            raise UserError(
                f"With verify.br_batch_steps={settings.batch_steps(game.spec.max_steps)}: {error}"
            ) from None


def for_seat(
    members: Population, game: Game[Any], seat: int | None, *, beside: bool = False
) -> Population:
    """Of agents that each learned one seat's objective, those for `seat`, or to sit `beside` it."""
    own = [_SEAT.search(name) for name in members.names]
    if not (isinstance(game, Monitored) and any(own)):
        return members
    if beside and game.spec.num_seats > 2:
        raise UserError("Agents that were each trained for one seat cannot fill several others.")
    kept = [i for i, found in enumerate(own) if not found or (int(found[1]) == seat) != beside]
    if seat is None or not kept:
        raise UserError(_SEAT_NEEDED.format(last=game.spec.num_seats - 1))
    return members.take(kept)


def check_seat_given(game: Game[Any], seat: int | None) -> None:
    if seat is None:
        raise UserError(_SEAT_NEEDED.format(last=game.spec.num_seats - 1))


def monitor_notes(game: Game[Any]) -> dict[str, Any]:
    """What saved agents must remember: their networks read these tables' state numbers."""
    if not isinstance(game, Monitored):
        return {}
    return {"monitors": [monitor.to_dict() for monitor in game.monitors]}


def check_monitors(source: object, notes: Mapping[str, Any], game: Game[Any]) -> None:
    """Refuse agents that would misread this game's monitor states. Wording may differ."""
    if not (isinstance(game, Monitored) and game.temporally_extended):
        return
    for saved, monitor in zip(notes.get("monitors", ()), game.monitors, strict=False):
        if saved | {"formula": monitor.formula} != monitor.to_dict():
            raise UserError(
                f"{source} holds agents for the objective {saved['formula']!r}, not "
                f"{monitor.formula!r}: give the task the options in their run's config.yaml."
            )
