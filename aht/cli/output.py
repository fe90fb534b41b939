"""What each command prints."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from aht.cli.show_scores import show_labels, show_scores
from aht.cli.show_temporal import show_verified
from aht.evaluation.scores import TITLES
from aht.runs.benchmark.measure import Timing
from aht.runs.benchmark.results import Benchmark
from aht.runs.listing import Listing
from aht.runs.parity import Parity
from aht.runs.run import Run


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    numbers: bool = True,
    width: int | None = None,
) -> None:
    rest = (Column(header, justify="right" if numbers else "left") for header in headers[1:])
    shown = Table(Column(headers[0], no_wrap=True), *rest, box=box.SIMPLE_HEAD)
    for row in rows:
        shown.add_row(*row)
    Console(markup=False, highlight=False, width=width).print(shown)


def _by_seed(returns: Iterable[float | None]) -> str:
    return ", ".join("none" if r is None else f"{r:.4g}" for r in returns)


def _show_cloning(result: dict[str, Any]) -> None:
    fit = result["cloning"]
    print(
        f"Fitted {fit['training_decisions'][0]:,} decisions of {fit['episodes'][0]:,} episodes and "
        f"validated on {fit['validation_decisions'][0]:,}, with no env steps. "
        f"{fit['outside_mask'][0]:,} actions were outside the mask."
    )
    columns = (fit["epoch"], fit["validation_loss"], fit["validation_accuracy"])
    rows = [
        (str(epoch), f"{loss:.3f}", f"{accuracy:.1%}", f"{returns[0][0]:.4g}")
        for epoch, loss, accuracy, returns in zip(
            *columns, result["self_play"]["returns"], strict=True
        )
    ]
    table(("Epoch kept, by seed", "Validation loss", "Accuracy", "Self-play"), rows)


def show_run(run: Run) -> None:
    result = run.result
    returns = _by_seed(result["final_return"])
    if "cloning" in result:
        _show_cloning(result)
    else:
        print(f"Final training return by seed: {returns} ({result['env_steps']:,} steps each)")
    if "matched" in result.get("cross_play", {}):
        matched, crossed = (_by_seed(result["cross_play"][key]) for key in ("matched", "crossed"))
        print(f"On fresh episodes, self-play: {matched}; cross-play: {crossed}")
    if answer := result.get("best_response"):
        returns = _by_seed(matrix[0][0] for matrix in answer["returns"])
        print(f"Return with {answer['columns'][0]} on fresh episodes: {returns}")
    if "satisfaction" in result:
        show_verified(run)
    show_labels(result)
    for key, title in TITLES.items():
        if key in result:
            show_scores(result[key], title)
    report = run.path / "report.html"
    print(f"Report: {report}" if report.exists() else f"Saved in {run.path}")


def show_parity(parity: Parity) -> None:
    rows = [
        (c.level, f"{c.difference:.2g}", f"{c.tolerance:g}", "ok" if c.passed else "DIFFERS")
        for c in parity.checks
    ]
    table(("Level", "Difference", "Allowed", ""), rows)
    print("JAX and PyTorch agree." if parity.passed else "JAX and PyTorch DISAGREE.")


def show_listing(listing: Listing) -> None:
    for title, entries in listing.items():
        if entries:
            table((title.capitalize(), ""), entries.items(), numbers=False)


def show_benchmark(benchmark: Benchmark) -> None:
    rows = [_cells(benchmark, timing) for timing in benchmark.timings]
    used = [column for column in rows[0] if any(row[column] for row in rows)]
    table(used, ([row[column] for column in used] for row in rows), width=140)
    for basis in dict.fromkeys(timing.estimated_from for timing in benchmark.timings):
        if basis:
            print(f"{_mark(basis)} Estimated from {basis}.")
    machines = {timing.backend: timing.machine for timing in benchmark.timings}
    for backend, machine in machines.items():
        print(f"{backend} {machine[backend]} on {machine['devices']}, {machine['platform']}")
    if not benchmark.passed:
        print(f"SLOWER than the baseline by more than {benchmark.tolerance:.0%}.")


def _mark(basis: str) -> str:
    return "" if not basis else "**" if "seed" in basis else "*"


def _cells(benchmark: Benchmark, timing: Timing) -> dict[str, str]:
    mark, ratios = _mark(timing.estimated_from), benchmark.ratios(timing)._asdict()
    return {
        "Workload": timing.workload,
        "Seeds": str(timing.seeds),
        "Backend": timing.backend,
        "Compile": f"{timing.compile_seconds:.1f} s",
        "Train": f"{timing.train_seconds:,.1f} s{mark}",
        "Evaluate": f"{timing.evaluate_seconds:,.1f} s{mark * (mark == '**')}"
        if timing.evaluate_seconds
        else "",
        "Peak MB": f"{timing.peak_mb:,}",
        "Steps/s": f"{timing.steps_per_second:,.0f}",
        **{f"vs {name}": f"{ratio:.2f}×" if ratio else "" for name, ratio in ratios.items()},
        "": "SLOWER" * benchmark.regressed(timing),
    }
