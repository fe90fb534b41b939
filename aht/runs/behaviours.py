"""The behaviour classifier, for any pairs of agents or for a held-out suite."""

from os import PathLike
from typing import Any

from aht.core.noise import MAX_SEED
from aht.evaluation.behaviour_classifier import PRESETS, Training
from aht.evaluation.behaviours import Behaviours, tell_apart
from aht.evaluation.heldout import Evaluation
from aht.runs.config import Choice
from aht.runs.exhibits import Exhibits
from aht.runs.pairs import choose_pairs
from aht_envs.names import resolve
from aht_envs.settings import Rule, checked, override


def behaviours(
    teammates: Any = None,
    *,
    responders: Any = None,
    task: Choice | None = None,
    suite: str | PathLike[str] | None = None,
    split: str = "test",
    seat: int | None = None,
    preset: str = "tuned",
    episodes: int | None = None,
    held_out: int | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    backend: str = "jax",
) -> Behaviours:
    """Train a classifier to name the pair behind an episode, and test it on fresh ones.

    Without `teammates`, the pairs are the suite's. Without `responders`, each teammate brings its
    own if it has one, and else plays with itself. The classifier reads the observations of the
    responder, which takes `seat`, or every seat in turn. The folder `out` gets the confusion matrix
    and a t-SNE picture.
    """
    sizes = {"episodes": episodes, "held_out": held_out, "steps": steps}
    given = sizes | {"epochs": epochs, "batch_size": batch_size, "lr": lr}
    settings = PRESETS[resolve("preset", preset, PRESETS)]
    settings = settings | {key: value for key, value in given.items() if value is not None}
    training = override(Training(), settings, "behaviours")
    evaluation = Evaluation.choose(split=split, seat=seat, suite=suite)
    seed = checked("seed", seed, int, Rule(high=MAX_SEED))
    pairs = choose_pairs(task, teammates, responders, evaluation, ("teammates", "responders"))
    game = pairs.task.game
    seats = evaluation.seats(game, pairs.suite.seat if pairs.suite else None).tolist()
    exhibits = Exhibits.reserve(
        out, "behaviours", tables=["confusion"], figures=["confusion", "behaviours"]
    )
    names = [
        mate if responders is None else f"{mate} + {responder}"
        for mate, responder in zip(pairs.names, pairs.responder_names, strict=False)
    ]
    found = tell_apart(
        game, pairs.teammates, pairs.responders, names, seats, training, backend, seed
    )
    if exhibits:
        edition = pairs.suite.edition._asdict() if pairs.suite else None
        about = {"task": pairs.task.name, "seats": sorted(set(seats)), "edition": edition}
        exhibits.write(
            about | found.summary(), [found.table()], [found.draw_confusion, found.draw_map]
        )
    return found
