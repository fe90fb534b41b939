"""What `aht human_aware` prints."""

from aht.cli.output import table
from aht.runs.experiment import Experiment


def show_experiment(experiment: Experiment) -> None:
    scores = [
        (
            row.pair,
            "" if row.seat is None else str(row.seat),
            _figure(row.mean, row.error),
            _figure(row.published, row.published_error),
            f"{row.samples} {row.over}" if row.samples > 1 else "1 game",
        )
        for row in experiment.scores
    ]
    table(("Pair", "Seat", "Return ± s.e.", "Published", "Over"), scores)
    claims = [
        (
            f"{row.hypothesis:3} {row.higher} > {row.lower}",
            str(row.seat),
            f"{row.difference:.1f}",
            "" if row.low is None else f"{row.low:.1f} to {row.high:.1f}",
            row.verdict,
        )
        for row in experiment.findings
    ]
    table(("Claim", "Seat", "Gap", "95% interval", ""), claims, width=100)
    print(f"Saved in {experiment.path}")


def _figure(mean: float | None, error: float | None) -> str:
    return "" if mean is None else f"{mean:.1f}" + ("" if error is None else f" ± {error:.1f}")
