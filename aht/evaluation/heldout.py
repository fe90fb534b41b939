"""Play egos with teammates they have not met."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.population import Policy, Population
from aht.learning.collector import Stream
from aht.learning.episodes import play_episodes
from aht.learning.side import Side
from aht.teammates import catalogue
from aht_envs import Game, UserError
from aht_envs.settings import override, setting

EPISODES = 64


@dataclass(frozen=True)
class Evaluation:
    """The settings of a held-out evaluation."""

    split: str = setting("test", "Which held-out teammates to meet.", choices=catalogue.SPLITS)
    episodes: int | None = setting(
        None, "Episodes with each teammate; 64 by default.", low=1, high=4096
    )
    seat: int | None = setting(None, "The ego's seat; by default, every seat equally often.")

    @classmethod
    def choose(cls, **settings: Any) -> "Evaluation":
        return override(cls(), settings, "eval")

    def seats(self, game: Game[Any]) -> np.ndarray:
        """The ego's seat in each episode."""
        count = game.spec.num_seats
        if self.seat is not None and self.seat >= count:
            raise UserError(f"seat must be below {count}, not {self.seat}.")
        seats = range(count) if self.seat is None else [self.seat]
        episodes = self.episodes or EPISODES + -EPISODES % len(seats)
        if episodes % len(seats):
            raise UserError(f"episodes={episodes} does not divide evenly among {count} seats.")
        return np.resize(seats, episodes)

    def strangers(self, game: Game[Any], trained_with: Iterable[str]) -> catalogue.HeldOut:
        """The held-out teammates, once it is clear that the ego has met none of them.

        A game without a held-out set gives the scripted teammates that are left, with no bounds.
        """
        met = {name.rpartition("/")[2] for name in trained_with}
        if self.split == "test" and not catalogue.held_out_splits(game):
            left = [name for name in catalogue.scripted(game) if name not in met]
            if not left:
                raise UserError("The ego trains with every known teammate, so none is held out.")
            return catalogue.HeldOut(catalogue.scripted_population(game, left), None)
        strangers = catalogue.held_out(game, self.split)
        if known := met.intersection(strangers.population.names):
            raise UserError(
                f"The ego trains with {', '.join(sorted(known))}, "
                f"so the {self.split} teammates are not held out from it."
            )
        return strangers


class Meetings(NamedTuple):
    returns: np.ndarray
    """[seed, teammate, episode]: the ego's unshaped returns."""
    films: list[Any]
    """By teammate: the states [step, ...] of the first ego's first episode."""


def meet(
    game: Game[Any], egos: Sequence[Policy], teammates: Population, seats: np.ndarray, backend: str
) -> Meetings:
    """Each ego plays each teammate once per entry of `seats`. All egos get the same noise."""
    streams = meetings(game, egos, teammates, seats)
    played = play_episodes(streams, backend, filmed=slice(None, None, len(seats)))
    return Meetings(played.returns.reshape(len(egos), len(teammates), -1), played.films)


def meetings(
    game: Game[Any], egos: Sequence[Policy], teammates: Population, seats: np.ndarray
) -> list[Stream]:
    """For each ego, a stream with an env for every teammate and entry of `seats`."""
    others = Side(teammates.cast(np.float32), game.spec.num_seats - 1, in_blocks=True)
    by_env = np.tile(seats, len(teammates))
    return [
        Stream(game, (Side(Population.of(*ego).cast(np.float32)), others), len(by_env), by_env)
        for ego in egos
    ]
