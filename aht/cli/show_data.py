"""What `aht data` prints."""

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
