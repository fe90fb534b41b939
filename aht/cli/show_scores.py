"""How `aht eval`, `aht run` and `aht score` print scores."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from aht.evaluation.report import breakdowns
from aht.evaluation.scores import TITLES, stored_measures
from aht.evaluation.tables import Table, shown

UNLIMITED = 10_000
DETAILS = ("Return", "Best known", "IQM")
"""Left to the page, so that a teammate's row fits a terminal."""


def show_scores(scores: Mapping[str, Any], title: str | None = None) -> None:
    show_labels(scores)
    for table in breakdowns(scores):
        show_table(table, without=DETAILS if table.name == "by_teammate" else ())
    if edition := scores.get("edition"):
        print(f"Suite {edition['suite']}, bounds {edition['bounds']}")
    measures = stored_measures(scores)
    mean = measures.pop("Mean")
    for name, (value, low, high) in measures.items():
        print(f"{name} {value:.3f}, 95% interval {low:.3f} to {high:.3f}")
    title = title or ("Score" if scores["bounds"] else TITLES["unnormalised"])
    over = "seeds" if scores["interval_over"] == "seeds" else "episodes (evaluation noise only)"
    print(f"{title} {mean.value:.3f}, 95% interval {mean.low:.3f} to {mean.high:.3f} over {over}")


def show_labels(result: Mapping[str, Any]) -> None:
    if result.get("reads_teammate_actions"):
        print("This ego is told its teammates' past actions.")
    if met := result.get("trained_with"):
        print(f"Not held out: this ego trained with {', '.join(met)}.")


def show_table(table: Table, without: tuple[str, ...] = ()) -> None:
    """No figure is cut to fit the terminal."""
    kept = [column for column, name in enumerate(table.header) if name not in without]
    columns = (
        Column(table.header[c], justify="left" if table.textual[c] else "right") for c in kept
    )
    printed = RichTable(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in table.rows:
        printed.add_row(*(" ".join(shown(row[column])).strip() for column in kept))
    Console(markup=False, emoji=False, highlight=False, width=UNLIMITED).print(printed)
