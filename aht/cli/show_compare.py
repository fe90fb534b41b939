"""What `aht compare` prints."""

from aht.cli.output import table
from aht.evaluation.compare import Comparison


def show_comparison(comparison: Comparison) -> None:
    rows = [
        (
            str(played.task),
            f"{played.competent:,} of {played.tested:,}",
            f"{len(played.trials):,}",
            *([f"{mean:.4g}" for mean in played.means] if played.means else ["", ""]),
        )
        for played in comparison.tasks
    ]
    table(("Task", "Competent teams", "Trials", "a0", "a1"), rows)
    for task in comparison.dropped:
        print(f"Dropped {task}: no team that was tested reaches s_min.")
    for note in comparison.notes:
        print(note)
    (first, second), (low, high) = comparison.means, comparison.interval
    print(f"Mean score with a0 {first:.4g}, with a1 {second:.4g}")
    print(f"a0 - a1 = {comparison.difference:.4g}, 95% interval {low:.4g} to {high:.4g}")
    if comparison.verdict == "tie":
        print("Verdict: a tie.")
    elif comparison.significant:
        print(f"Verdict: {comparison.verdict} is the better ad hoc team player.")
    else:
        print(f"Verdict: {comparison.verdict} is ahead, but the interval includes 0.")
