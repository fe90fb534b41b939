"""What `aht data` prints, and what a cloning run prints in place of its training return."""

from typing import Any

from aht.cli import output
from aht.human.lessons import halves
from aht.runs.data import Converted


def show_converted(converted: Converted) -> None:
    for name, original in converted.originals.items():
        pin = "as published" if original.pinned else "not pinned"
        print(f"Read {name}: SHA-256 {original.sha256} ({pin})")
    rows = []
    for path, recording in converted.files.items():
        split = halves(recording.episodes)
        sizes = f"{split.count('train')} / {split.count('test')}"
        mean = recording.rewards[:, 0].sum() / len(recording)
        rows.append((path.name, sizes, f"{len(recording.actions):,}", f"{mean:.4g}"))
    output.table(("File", "Train / test", "Steps", "Mean return"), rows)
    print(f"Every episode replays. Saved in {path.parent}\nCredit: {recording.credit}")


def show_cloning(result: dict[str, Any]) -> None:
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
    output.table(("Epoch kept, by seed", "Validation loss", "Accuracy", "Self-play"), rows)
