"""The return of every member of one population with every member of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aht.core.population import Population
from aht.evaluation.heldout import meetings
from aht.evaluation.matrices import draw_matrix
from aht.evaluation.scoresheet import Edition
from aht.evaluation.tables import Table
from aht.learning.episodes import play_episodes
from aht_envs import Game

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EPISODES = 4096
"""Shared among all pairs, so that a larger population takes little longer."""
MAX_EPISODES = 256


class Upset(NamedTuple):
    """A row that does best with another column than its own."""

    row: str
    column: str
    gain: float
    error: float | None
    """The gain's standard error over episodes. The best of many noisy gains is biased upward."""


@dataclass(frozen=True)
class CrossPlay:
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    returns: np.ndarray
    """[row, column, episode]: the column's unshaped return, with the row in the other seats."""
    seats: np.ndarray
    """The column's seat in each episode."""
    paired: bool
    """Whether column k is row k's own partner, so that the diagonal means something."""
    bounds: np.ndarray | None = None
    """By row."""
    edition: Edition | None = None
    """The versions of the suite that gave the rows."""

    @property
    def scores(self) -> np.ndarray:
        """[row, column, episode]: the returns, over each row's bound if there are any."""
        bounds = np.ones(len(self.rows)) if self.bounds is None else self.bounds
        return self.returns / bounds[:, None, None]

    @property
    def matrix(self) -> np.ndarray:
        return self.scores.mean(axis=-1)

    @property
    def measure(self) -> str:
        return "return" if self.bounds is None else "return / bound"

    @property
    def diagonal(self) -> float | None:
        return float(self.matrix.diagonal().mean()) if self.paired else None

    @property
    def off_diagonal(self) -> float | None:
        if not self.paired or len(self.rows) == 1:
            return None
        return float(self.matrix[~np.eye(len(self.rows), dtype=bool)].mean())

    @property
    def upsets(self) -> list[Upset]:
        """The rows whose maximum is off the diagonal. A tie with the diagonal does not count."""
        found = []
        for row, scores in enumerate(self.scores if self.paired else ()):
            best = scores.mean(axis=-1).argmax()
            gains = scores[best] - scores[row]
            if gains.mean() > 1e-6 * np.abs(scores[row]).mean():
                error = float(gains.std(ddof=1) / len(gains) ** 0.5) if len(gains) > 1 else None
                found.append(Upset(self.rows[row], self.columns[best], float(gains.mean()), error))
        return found

    def summary(self) -> dict[str, Any]:
        """Plain data, with means in place of episodes."""
        return {
            "rows": self.rows,
            "columns": self.columns,
            "episodes": len(self.seats),
            "seats": np.unique(self.seats).tolist(),
            "returns": self.returns.mean(axis=-1, dtype=float).tolist(),
            "bounds": None if self.bounds is None else self.bounds.tolist(),
            "edition": self.edition and self.edition._asdict(),
            "diagonal": self.diagonal,
            "off_diagonal": self.off_diagonal,
            "upsets": [upset._asdict() for upset in self.upsets],
        }

    def table(self) -> Table:
        lines = [[name, *row] for name, row in zip(self.rows, self.matrix.tolist(), strict=True)]
        return Table("crossplay", f"Cross-play {self.measure}", ["row", *self.columns], lines)

    def draw(self) -> "Figure":
        matrix = self.matrix
        top = matrix.max() if self.bounds is None else max(matrix.max(), 1)
        names, labels = (self.rows, self.columns), ("teammate", "responder", self.measure)
        limits = (min(matrix.min(), 0), top or 1)
        return draw_matrix(matrix, names, labels, limits=limits, diagonal=self.paired)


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
