"""What `aht suite` and `aht raise_bounds` print."""

from pathlib import Path

from aht.cli.output import table
from aht.evaluation.suite import Suite
from aht.runs.suites.raising import Raised


def show_suites(built: dict[Path, Suite]) -> None:
    for path, suite in built.items():
        rows = [
            (e.name, e.split, f"{e.self_play:.4g}", f"{e.reached:.4g}", f"{e.bound:.4g}", e.source)
            for e in suite.entries
        ]
        headers = ("Teammate", "Split", "Self-play", "Champion", "Bound", "Set by")
        table(headers, rows, numbers=False, width=120)
        print(f"Saved in {path}")


def show_raised(raised: Raised) -> None:
    if raised.path is None:
        print("No bound was beaten on fresh episodes, so nothing is written.")
        return
    rows = [
        (new.name, f"{old.bound:.4g}", f"{new.bound:.4g}", new.source)
        for old, new in zip(raised.before.entries, raised.after.entries, strict=True)
        if new.bound > old.bound
    ]
    table(("Teammate", "Was", "Is", "Set by"), rows, numbers=False)
    print(f"Version {raised.after.bounds_version} of the bounds is in {raised.path}")
