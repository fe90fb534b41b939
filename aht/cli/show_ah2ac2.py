"""What `aht ah2ac2` prints."""

from statistics import fmean, median
from typing import TYPE_CHECKING

from aht.cli.output import table

if TYPE_CHECKING:
    from aht.web.ah2ac2.service import Standing


def show_standing(standing: "Standing") -> None:
    rows = []
    for size in dict.fromkeys(game.players for game in standing.games):
        games = [game for game in standing.games if game.players == size]
        scores = [g.score for g in games if g.status == "DONE" and g.score is not None]
        averages = (f"{average(scores):.2f}" if scores else "" for average in (fmean, median))
        rows.append((str(size or "not yet set"), f"{len(scores)} of {len(games)}", *averages))
    table(("Players", "Games played", "Mean score", "Median"), rows)
    if not standing.done:
        print("The evaluation is not over.")
