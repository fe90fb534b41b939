"""Whether pairs of teammates and responders can be told apart by how they play."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from aht.core.population import Population
from aht.core.trees import tree_index, tree_reshape
from aht.evaluation.behaviour_classifier import Clips, Training, fit
from aht.evaluation.behaviour_map import scatter
from aht.evaluation.matrices import draw_matrix
from aht.evaluation.pairings import play_matched_pairs
from aht.evaluation.tables import Table
from aht.learning.episodes import Watched
from aht.learning.records import Rollout
from aht_envs import Game, UserError
from aht_envs.arrays import Array, pick
from aht_envs.settings import at_most

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EPISODES, ENTRIES = 2048, 2**27
"""By default each pair plays this many episodes, or fewer if their observations would be more."""
MAX_ENTRIES = 2**29
POOLED = 8
"""Episodes of one pair that are judged together, for the pooled accuracy."""


@dataclass(frozen=True)
class Behaviours:
    names: tuple[str, ...]
    training: Training
    embeddings: np.ndarray
    """[pair, episode, 16], of the held-out episodes, like all that follows."""
    log_odds: np.ndarray
    """[pair, episode, pair]: the log-probability that the classifier gives each pair."""
    shuffled_accuracy: float
    """Of a classifier trained alike on shuffled labels. Well above chance, it would show a leak."""
    seed: int

    @property
    def confusion(self) -> np.ndarray:
        """[pair, named]: the share of a pair's episodes that got each name."""
        return np.eye(len(self.names))[self.log_odds.argmax(axis=-1)].mean(axis=1)

    @property
    def accuracy(self) -> float:
        return _accuracy(self.log_odds)

    @property
    def pooled_accuracy(self) -> float | None:
        """When the log-probabilities of `POOLED` episodes are added up."""
        pairs, groups = len(self.names), self.log_odds.shape[1] // POOLED
        if not groups:
            return None
        return _accuracy(
            self.log_odds[:, : groups * POOLED].reshape(pairs, groups, POOLED, -1).sum(2)
        )

    @property
    def chance(self) -> float:
        return 1 / len(self.names)

    def summary(self) -> dict[str, Any]:
        measures = ("accuracy", "pooled_accuracy", "shuffled_accuracy", "chance", "seed")
        return {
            "pairs": self.names,
            **{name: getattr(self, name) for name in measures},
            "training": asdict(self.training),
            "confusion": self.confusion.tolist(),
        }

    def table(self) -> Table:
        lines = [
            [name, *row] for name, row in zip(self.names, self.confusion.tolist(), strict=True)
        ]
        return Table("confusion", "How each pair was named", ["pair", *self.names], lines)

    def draw_confusion(self) -> "Figure":
        names, labels = (self.names, self.names), ("pair", "taken for", "share of episodes")
        return draw_matrix(
            self.confusion, names, labels, limits=(0, 1), diagonal=True, colours="Blues"
        )

    def draw_map(self) -> "Figure":
        title = (
            f"Held-out accuracy {self.accuracy:.2f}; with shuffled labels "
            f"{self.shuffled_accuracy:.2f}; chance {self.chance:.2f}"
        )
        return scatter(self.embeddings, self.names, title, self.seed)


def tell_apart(
    game: Game[Any],
    teammates: Population,
    responders: Population,
    names: Sequence[str],
    seats: Sequence[int],
    training: Training,
    backend: str,
    seed: int,
) -> Behaviours:
    """Train on some episodes of each pair and test on others. Responders take `seats` in turn."""
    pairs, training = len(teammates), _sized(game, len(teammates), training)
    episodes = training.episodes or 0
    order = np.resize(seats, episodes + training.held_out)
    clips = _record(game, teammates, responders, order, training.steps, backend, seed)
    lessons, exams = (
        tree_reshape(tree_index(clips, (slice(None), part)), 2, (-1,))
        for part in (slice(episodes), slice(episodes, None))
    )
    del clips
    random, labels = np.random.default_rng(seed), np.repeat(np.arange(pairs), episodes)
    fitted = fit(lessons, np.stack([labels, random.permutation(labels)]), training, backend, random)
    embeddings, log_odds = tree_reshape(fitted.judge(exams, backend), 2, (2, pairs, -1))
    if not np.isfinite(log_odds).all():
        raise UserError(
            "The classifier diverged: lower `lr`, and check that observations are finite."
        )
    return Behaviours(
        tuple(names), training, embeddings[0], log_odds[0], _accuracy(log_odds[1]), seed
    )


def _sized(game: Game[Any], pairs: int, training: Training) -> Training:
    """With the steps that the game has, and by default fewer episodes if observations are large."""
    if pairs < 2:
        raise UserError("Give at least two pairs to tell apart.")
    steps = min(training.steps, game.spec.max_steps)
    per_episode = pairs * steps * len(game.spec.varying)
    episodes = training.episodes or int(np.clip(ENTRIES // per_episode // 16 * 16, 16, EPISODES))
    size = per_episode * (episodes + training.held_out)
    at_most(MAX_ENTRIES, "pairs × episodes × steps × the observation's size", size)
    return replace(training, steps=steps, episodes=episodes)


def _record(
    game: Game[Any],
    teammates: Population,
    responders: Population,
    seats: np.ndarray,
    steps: int,
    backend: str,
    seed: int,
) -> Clips:
    """What the responder observes after each of the first steps, [pair, episode, ...]."""

    def watch(step: Rollout) -> Array:
        return pick(game.observe_varying(step.after.state), step.after.seat)

    def digest(played: Watched) -> Clips:
        seen = _compact(played.seen[:steps]).swapaxes(0, 1)
        clips = np.zeros((len(seen), steps, seen.shape[-1]), seen.dtype)
        own = np.arange(seen.shape[1]) < played.lengths[:, None]
        clips[:, : seen.shape[1]] = np.where(own[..., None], seen, 0)
        return Clips(clips, played.lengths.astype(np.int32))

    seen, length = play_matched_pairs(
        game,
        responders,
        teammates,
        seats,
        backend,
        seed=seed,
        watch=watch,
        digest=digest,
        cut=steps,
    )
    return Clips(seen[:, :, : length.max()], length)


def _compact(seen: np.ndarray) -> np.ndarray:
    """Small whole numbers as bytes, and fractions at half precision."""
    largest = max(float(seen.max()), -float(seen.min()))
    if largest < 128 and (seen == seen.astype(np.int8)).all():
        return seen.astype(np.int8)
    return seen.astype(np.float16 if largest <= 1 else np.float32)


def _accuracy(log_odds: np.ndarray) -> float:
    return float((log_odds.argmax(axis=-1) == np.arange(len(log_odds))[:, None]).mean())
