"""What is printed about a run with temporal objectives."""

from aht.cli.show_scores import show_table
from aht.evaluation.temporal_page import by_seed, conclusions, requirements
from aht.runs.run import Run


def show_verified(run: Run) -> None:
    seeds = by_seed(run.result, run.config.seed)
    print(*requirements(run.result["satisfaction"]), seeds.caption, sep="\n")
    show_table(seeds)
    print(*conclusions(run.result), sep="\n")
