"""Train the temporal learners on one task, then print satisfaction, NashConv and what CER changes.

python benchmarks/temporal_results.py FOLDER [NAME ...] [--task stag_hunt] [--seeds 5] [--steps N]

Each method gets FOLDER/NAME. Finished runs are kept and unfinished ones resumed, so the work can
be split or interrupted. The tables cover all finished runs; `aht report FOLDER/*` draws them.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import stats

import aht
from aht.runs.folder import RunFolder
from aht.runs.run import Run
from aht.runs.temporal import satisfaction_curves

BASES = ("ippo", "pr2_ippo", "iql", "pr2_iql", "nashq")
NAMES = [name for base in BASES for name in (base, f"{base}_cer", f"hc_{base}")]
POINTS = 250


def finish(folder: Path, name: str, task: str, seeds: int, steps: float | None) -> None:
    if RunFolder(folder).config_file.exists():
        aht.resume(folder)
    else:
        aht.train(name, task, seeds=seeds, steps=steps, out=folder, verify={"calculate_conv": True})


def spread(values: Sequence[float] | None) -> str:
    """The mean over seeds, and their range if they differ."""
    if values is None:
        return "none"
    mean, low, high = (f"{x:.3f}" for x in (np.mean(values), np.min(values), np.max(values)))
    return mean if low == high else f"{mean} ({low} to {high})"


def final_row(run: Run) -> list[str]:
    found, nashconv = run.result["satisfaction"], run.result["nashconv"]
    return [
        f"{run.result['env_steps']:,}",
        spread(np.mean(found["probability"], axis=1)),
        f"{found['certified_runs']} of {run.config.seeds}",
        *(spread(nashconv.get(kind, {}).get("value")) for kind in ("exact", "learned")),
    ]


def while_training(run: Run) -> tuple[np.ndarray, float]:
    """Each seed's mean satisfaction over all of training; the median steps to reach one half."""
    curves = satisfaction_curves(RunFolder(run.path), run.config, POINTS)
    share = np.mean([curve.returns for curve in curves], axis=0)
    reached = np.where(share >= 0.5, curves[0].steps, np.inf).min(axis=1)
    return np.nanmean(share, axis=1), float(np.median(reached))


def replay_row(plain: Run, replaying: Run) -> list[str]:
    """The two methods share no noise, so the interval is Welch's."""
    areas, steps = zip(while_training(plain), while_training(replaying), strict=True)
    low, high = stats.ttest_ind(areas[1], areas[0], equal_var=False).confidence_interval()
    return [
        *(f"{area.mean():.3f}" for area in areas),
        f"{areas[1].mean() - areas[0].mean():+.3f} ({low:+.3f} to {high:+.3f})",
        *("never" if np.isinf(count) else f"{count:,.0f}" for count in steps),
    ]


def show(header: str, rows: dict[str, list[str]]) -> None:
    print(f"\n| {header} |\n{'|---' * (header.count('|') + 1)}|")
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells)} |")


def tabulate(folder: Path) -> None:
    done = (name for name in NAMES if RunFolder(folder / name).report_file.exists())
    runs = {name: aht.load(folder / name) for name in done}
    show(
        "Method | Steps | Satisfaction | Certified | NashConv, exact | NashConv, learned",
        {name: final_row(run) for name, run in runs.items()},
    )
    pairs = (base for base in BASES if {base, f"{base}_cer"} <= runs.keys())
    show(
        "Method | Mean while training | With CER | Gain, 95% interval | Steps to 0.5 | With CER",
        {base: replay_row(runs[base], runs[f"{base}_cer"]) for base in pairs},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME")
    parser.add_argument("--task", default="stag_hunt")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=float, help="by default, each method's tuned budget")
    given = parser.parse_args()
    aht.configure()
    for name in given.names:
        finish(given.folder / name, name, given.task, given.seeds, given.steps)
    tabulate(given.folder)
