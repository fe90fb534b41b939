"""Play egos with teammates they have not met."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import load_backend
from aht.core.noise import Noise
from aht.core.population import Policy, Population
from aht.core.trees import tree_index, tree_stack
from aht.learning.collector import Stream
from aht.learning.episodes import Episodes, play_episodes
from aht.learning.side import Side
from aht.teammates.catalogue import SPLITS, HeldOut, held_out
from aht_envs import Game, UserError
from aht_envs.settings import setting


@dataclass(frozen=True)
class Evaluation:
    """The settings of a held-out evaluation."""

    split: str = setting("test", "Which held-out teammates to meet.", choices=SPLITS)
    episodes: int = setting(64, "Episodes with each teammate.", low=1, high=4096)
    seat: int | None = setting(None, "The ego's seat; by default, every seat equally often.")

    def seats(self, game: Game[Any]) -> np.ndarray:
        """The ego's seat in each episode."""
        seats = game.spec.num_seats
        if self.seat is None and self.episodes % seats:
            raise UserError(f"episodes={self.episodes} does not divide evenly among {seats} seats.")
        if self.seat is not None and self.seat >= seats:
            raise UserError(f"seat must be below {seats}, not {self.seat}.")
        return np.resize(range(seats) if self.seat is None else self.seat, self.episodes)

    def strangers(self, game: Game[Any], trained_with: Iterable[str]) -> HeldOut:
        """The held-out teammates, once it is clear that the ego has met none of them."""
        strangers = held_out(game, self.split)
        met = {name.rpartition("/")[2] for name in trained_with} & set(strangers.bounds)
        if met:
            raise UserError(
                f"The ego trains with {', '.join(sorted(met))}, "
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
    episodes, seats = len(seats), np.tile(seats, len(teammates))
    players = [Population.of(*ego).cast(np.float32) for ego in egos]
    teammates = teammates.cast(np.float32)

    def stream(ego: Population, others: Population) -> Stream:
        sides = (Side(ego), Side(others, game.spec.num_seats - 1, in_blocks=True))
        return Stream(game, sides, len(seats), seats)

    def play(state: tuple[()], constants: Any) -> tuple[tuple[()], Episodes]:
        ego, others, carry, zero = constants
        pairing = stream(players[0].with_params(ego), teammates.with_params(others))
        noise = Noise(seed=zero, update=zero).named("evaluation")
        return state, play_episodes(pairing, carry, noise, filmed=slice(None, None, episodes))

    shared = (teammates.params, stream(players[0], teammates).init(np.float32), np.int32(0))
    constants = tree_stack([(ego.params, *shared) for ego in players])
    played: Episodes = tree_index(load_backend(backend).compile(play, (), constants).run(1), 0)
    if not played.finished.all():
        raise UserError(f"An episode did not end within the game's {game.spec.max_steps} steps.")
    films = [
        tree_index(played.states, (0, slice(length + 1), teammate))
        for teammate, length in enumerate(played.lengths[0, ::episodes])
    ]
    return Meetings(played.returns.reshape(len(egos), len(teammates), episodes), films)
