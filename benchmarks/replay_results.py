"""Does counterfactual replay speed PPO up on a grid, and does its correction matter?

python benchmarks/replay_results.py FOLDER [--task classic_2] [--seat 1] [--seeds 5] [--steps 1e5]

One seat learns and the others stay untrained, because against a rival who learns too, a better
method need not score more. Each variant gets FOLDER/VARIANT. Finished runs are kept.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

import aht
from aht.runs.folder import RunFolder
from aht.runs.temporal import satisfaction_curves

VARIANTS = {
    "ippo": {"name": "ippo"},
    **{c: {"name": "ippo_cer", "cer_correction": c} for c in ("importance", "none", "critic")},
}


def finished(folder: Path, variant: str, given: argparse.Namespace) -> aht.Run:
    if RunFolder(folder).config_file.exists():
        return aht.resume(folder, progress=False)
    method = VARIANTS[variant] | {"train_seats": [given.seat]}
    options = {"seeds": given.seeds, "steps": given.steps, "verify": {"calculate_conv": False}}
    return aht.train(method, given.task, out=folder, progress=False, **options)


def spread(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ({values.min():.3f} to {values.max():.3f})"


def gain(values: np.ndarray, baseline: np.ndarray) -> str:
    low, high = stats.ttest_ind(values, baseline, equal_var=False).confidence_interval()
    return f"{values.mean() - baseline.mean():+.3f} ({low:+.3f} to {high:+.3f})"


def tabulate(given: argparse.Namespace) -> None:
    print("| Variant | Final | Mean while training | Gain, 95% interval | Effective sample share |")
    print("|---|---|---|---|---|")
    means = {}
    for variant in VARIANTS:
        run = finished(given.folder / variant, variant, given)
        curve = satisfaction_curves(RunFolder(run.path), run.config)[given.seat]
        means[variant] = np.nanmean(curve.returns, axis=1)
        final = np.array(run.result["satisfaction"]["probability"])[:, given.seat]
        cells = [spread(final), spread(means[variant]), "", ""]
        if variant != "ippo":
            share = np.mean([row["effective_sample_share"] for row in run.metrics])
            cells[2:] = gain(means[variant], means["ippo"]), f"{share:.2f}"
        print(f"| `{variant}` | {' | '.join(cells)} |", flush=True)
    print(f"\n`importance` less `none`: {gain(means['importance'], means['none'])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--task", default="classic_2")
    parser.add_argument("--seat", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=float, default=1e5)
    aht.configure()
    tabulate(parser.parse_args())
