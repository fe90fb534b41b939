"""Play egos with teammates they have not met."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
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
    suite: str | None = setting(None, "A suite's folder; by default, the task's own suite.")

    @classmethod
    def choose(cls, **settings: Any) -> "Evaluation":
        if settings.get("suite") is not None:  # A run may be resumed from another directory.
            settings["suite"] = Path(str(settings["suite"])).expanduser().absolute()
        return override(cls(), settings, "eval")

    def seats(self, game: Game[Any], only: int | None = None) -> np.ndarray:
        """The ego's seat in each episode. A suite's bounds may hold for `only` one."""
        count, seat = game.spec.num_seats, only if self.seat is None else self.seat
        if seat is not None and seat >= count:
            raise UserError(f"seat must be below {count}, not {seat}.")
        if only is not None and seat != only:
            raise UserError(f"This suite's bounds hold for an ego in seat {only}, not {seat}.")
        seats = range(count) if seat is None else [seat]
        episodes = self.episodes or EPISODES + -EPISODES % len(seats)
        if episodes % len(seats):
            raise UserError(f"episodes={episodes} does not divide evenly among {count} seats.")
        return np.resize(seats, episodes)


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
