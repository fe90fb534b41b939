"""Play egos with teammates they have not met."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import load_backend
from aht.core.noise import Noise
from aht.core.population import Policy, Population
from aht.core.trees import tree_index, tree_stack
from aht.learning.collector import Stream
from aht.learning.episodes import Episodes, play_episodes
from aht.learning.side import Side
from aht_envs import Game, UserError

MAX_EPISODES = 4096


class Meetings(NamedTuple):
    returns: np.ndarray
    """[seed, teammate, episode]: the ego's unshaped returns."""
    films: list[Any]
    """By teammate: the states [step, ...] of the first seed's first episode."""


def seats_by_episode(game: Game[Any], episodes: int, seat: int | None) -> np.ndarray:
    """The ego's seat in each episode: every seat equally often, unless one is pinned."""
    seats = game.spec.num_seats
    if seat is not None:
        if seat >= seats:
            raise UserError(f"seat must be below {seats}, not {seat}.")
        return np.full(episodes, seat)
    if episodes % seats:
        raise UserError(f"episodes={episodes} does not divide evenly among the {seats} seats.")
    return np.arange(episodes) % seats


def meet(
    game: Game[Any],
    egos: Sequence[Policy],
    teammates: Population,
    *,
    backend: str,
    episodes: int = 64,
    seat: int | None = None,
) -> Meetings:
    """Each ego plays whole episodes with each teammate. All egos get the same noise."""
    seats = np.tile(seats_by_episode(game, episodes, seat), len(teammates))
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
