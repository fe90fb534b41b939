"""The cross-play matrix of any agents, or of a held-out suite."""

from os import PathLike
from typing import Any

import numpy as np

from aht.core.noise import MAX_SEED
from aht.evaluation.crossplay import CrossPlay
from aht.evaluation.heldout import Evaluation
from aht.evaluation.pairings import cross_returns
from aht.runs.config import Choice
from aht.runs.exhibits import Exhibits
from aht.runs.pairs import choose_pairs
from aht_envs.settings import Rule, checked


def crossplay(
    rows: Any = None,
    *,
    columns: Any = None,
    task: Choice | None = None,
    suite: str | PathLike[str] | None = None,
    split: str = "test",
    episodes: int | None = None,
    seat: int | None = None,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    backend: str = "jax",
) -> CrossPlay:
    """Play every row with every column: any agents, or a suite's teammates and responders.

    Without `rows`, they are the suite's teammates, and returns are divided by their bounds. Without
    `columns`, each row brings its responder if it has one, and else itself. A column takes `seat`,
    or every seat equally often. The folder `out` gets the matrix as a table and a heat map.
    """
    evaluation = Evaluation.choose(split=split, episodes=episodes, seat=seat, suite=suite)
    seed = checked("seed", seed, int, Rule(high=MAX_SEED))
    pairs = choose_pairs(task, rows, columns, evaluation, ("rows", "columns"))
    game, held_out = pairs.task.game, pairs.suite
    seats = evaluation.seats(game, held_out.seat if held_out else None)
    exhibits = Exhibits.reserve(out, "crossplay", tables=["crossplay"], figures=["crossplay"])
    returns = cross_returns(game, pairs.responders, pairs.teammates, seats, backend, seed)
    result = CrossPlay(
        rows=pairs.names,
        columns=pairs.responder_names,
        returns=returns.swapaxes(0, 1),
        seats=seats,
        paired=len(pairs.teammates) == len(pairs.responders) and (columns is None or not held_out),
        bounds=np.array([entry.bound for entry in held_out.entries]) if held_out else None,
        edition=held_out.edition if held_out else None,
    )
    if exhibits:
        about = {"task": pairs.task.name, "seed": seed}
        exhibits.write(about | result.summary(), [result.table()], [result.draw])
    return result
