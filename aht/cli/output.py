"""What each command prints."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from aht.evaluation.scores import TITLES
from aht.runs.bench import Timing
from aht.runs.listing import Listing
from aht.runs.parity import Parity
from aht.runs.run import Run


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], numbers: bool = True) -> None:
    rest = (Column(header, justify="right" if numbers else "left") for header in headers[1:])
    table = Table(Column(headers[0], no_wrap=True), *rest, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False).print(table)


def _by_seed(returns: Iterable[float | None]) -> str:
    return ", ".join("none" if r is None else f"{r:.4g}" for r in returns)


def _label(result: dict[str, Any]) -> None:
    if result.get("reads_teammate_actions"):
        print("This ego is told its teammates' past actions.")


def show_run(run: Run) -> None:
    result = run.result
    returns = _by_seed(result["final_return"])
    print(f"Final training return by seed: {returns} ({result['env_steps']:,} steps each)")
    if "matched" in result.get("cross_play", {}):
        matched, crossed = (_by_seed(result["cross_play"][key]) for key in ("matched", "crossed"))
        print(f"On fresh episodes, self-play: {matched}; cross-play: {crossed}")
    if answer := result.get("best_response"):
        returns = _by_seed(matrix[0][0] for matrix in answer["returns"])
        print(f"Return with {answer['columns'][0]} on fresh episodes: {returns}")
    _label(result)
    for key, title in TITLES.items():
        if key in result:
            show_scores(result[key], title)
    report = run.path / "report.html"
    print(f"Report: {report}" if report.exists() else f"Saved in {run.path}")


def show_scores(scores: dict[str, Any], title: str | None = None) -> None:
    _label(scores)
    rows = [(name, f"{score:.3f}") for name, score in scores["teammates"].items()]
    _table(("Teammate", "Score" if scores["bounds"] else "Return"), rows)
    title = title or ("Score" if scores["bounds"] else TITLES["unnormalised"])
    low, high = scores["interval"]
    spread = f"95% interval {low:.3f} to {high:.3f} over {scores['interval_over']}"
    print(f"{title} {scores['score']:.3f}, {spread}")


def show_parity(parity: Parity) -> None:
    rows = [
        (c.level, f"{c.difference:.2g}", f"{c.tolerance:g}", "ok" if c.passed else "DIFFERS")
        for c in parity.checks
    ]
    _table(("Level", "Difference", "Allowed", ""), rows)
    print("JAX and PyTorch agree." if parity.passed else "JAX and PyTorch DISAGREE.")


def show_listing(listing: Listing) -> None:
    for title, entries in listing.items():
        if entries:
            _table((title.capitalize(), ""), entries.items(), numbers=False)


def show_timings(timings: Sequence[Timing]) -> None:
    reference = {t[:2]: t.steps_per_second for t in timings if t.backend == "torch"}
    rows = [
        (
            t.workload,
            str(t.seeds),
            t.backend,
            f"{t.compile_seconds:.1f} s",
            f"{t.steps_per_second:,.0f}",
            f"{t.steps_per_second / reference[t[:2]]:.1f}×" if t[:2] in reference else "",
        )
        for t in timings
    ]
    _table(("Workload", "Seeds", "Backend", "Compile", "Steps/s", "vs torch"), rows)
