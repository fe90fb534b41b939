"""The return of every member of one population with every member of another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aht.core.population import Population
from aht.evaluation.heldout import meetings
from aht.learning.episodes import play_episodes
from aht_envs import Game

EPISODES = 4096
"""Shared among all pairs, so that a larger population takes little longer."""
MAX_EPISODES = 256


def cross_play(
    game: Game[Any],
    pairs: Sequence[tuple[Population, Population]],
    backend: str,
    seat: int | None = None,
) -> dict[str, Any]:
    """Mean returns [seed, row, column] on fresh episodes, from each seed's rows and columns.

    A row takes `seat`, or else every seat equally often.
    """
    (rows, columns), seats = pairs[0], range(game.spec.num_seats) if seat is None else [seat]
    each = np.clip(EPISODES // (len(rows) * len(columns)), len(seats), MAX_EPISODES) // len(seats)
    order = np.tile(seats, each)
    streams = [
        stream
        for first, second in pairs
        for stream in meetings(game, [first.policy(row) for row in range(len(rows))], second, order)
    ]
    played = play_episodes(streams, backend, seed=1).returns
    returns = played.reshape(len(pairs), len(rows), len(columns), -1).mean(axis=-1, dtype=float)
    result = {
        "rows": rows.names,
        "columns": columns.names,
        "episodes": len(order),
        "returns": returns.tolist(),
    }
    if len(rows) == len(columns) > 1:
        matched = np.eye(len(rows), dtype=bool)
        result["matched"] = returns[:, matched].mean(axis=1).tolist()
        result["crossed"] = returns[:, ~matched].mean(axis=1).tolist()
    return result
