"""What `aht behaviours` prints."""

from aht.cli.output import table
from aht.evaluation.behaviours import POOLED, Behaviours


def show_behaviours(found: Behaviours) -> None:
    rows = []
    for pair, shares in enumerate(found.confusion):
        right, shares[pair] = shares[pair], 0
        mistaken = (
            (found.names[shares.argmax()], f"{shares.max():.2f}") if shares.any() else ("", "")
        )
        rows.append((found.names[pair], f"{right:.2f}", *mistaken))
    width = 2 * max(20, *map(len, found.names)) + 32
    table(("Pair", "Named right", "Most often taken for", "Share"), rows, width=width)
    training = found.training
    print(
        f"Accuracy {found.accuracy:.3f} on {training.held_out:,} held-out episodes per pair, from "
        f"the responder's first {training.steps:,} steps"
    )
    if found.pooled_accuracy is not None:
        print(f"From {POOLED} episodes at a time {found.pooled_accuracy:.3f}")
    print(f"With shuffled labels {found.shuffled_accuracy:.3f}; chance is {found.chance:.3f}")
