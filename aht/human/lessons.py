"""From recorded episodes to the decisions that a clone is fitted on."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aht.core.trees import named_leaves, tree_concat, tree_index
from aht.human.recordings import Episode, Recording
from aht_envs import Game, UserError
from aht_envs.arrays import Array
from aht_envs.settings import at_most

SPLITS = ("train", "test", "all")
MAX_STEPS = 2**24
NO_LABEL = -1


class Sequences(NamedTuple):
    """R runs of L consecutive steps in one person's seat."""

    step: Array
    """[R, L]: rows of `Lessons.states`."""
    seat: Array
    """[R]."""
    label: Array
    """[R, L]: the action to imitate, or `NO_LABEL` where there is none."""


class Lessons(NamedTuple):
    """States are far smaller than what a network sees of them, so only they are kept."""

    states: Any
    training: Sequences
    validation: Sequences
    counts: dict[str, Array]


def halves(episodes: Sequence[Episode]) -> list[str]:
    """`train` or `test` for each episode: its recorded split, or else its group's half.

    Groups are halved in order of appearance. An episode without one is a group by itself.
    """
    keys = [episode.group or number for number, episode in enumerate(episodes)]
    groups = list(dict.fromkeys(k for k, e in zip(keys, episodes, strict=True) if not e.split))
    first = set(groups[: (len(groups) + 1) // 2])
    pairs = zip(keys, episodes, strict=True)
    return [e.split or ("train" if key in first else "test") for key, e in pairs]


def make_lessons(
    recordings: Sequence[Recording],
    *,
    split: str,
    length: int,
    validation_share: float,
    whole_episodes: bool,
    substitute: bool,
) -> Lessons:
    """Sequences of at most `length` steps. Validation gets the same ones whatever the seed."""
    episodes = [episode for recording in recordings for episode in recording.episodes]
    lengths = np.array([len(episode) for episode in episodes])
    at_most(MAX_STEPS, "The steps in `data`", int(lengths.sum()))
    wanted = np.array([split in (half, "all") for half in halves(episodes)])
    if not wanted.any():
        raise UserError(
            f"None of the {len(episodes)} episodes is in the {split} half: "
            "set algo.split=all, or record more participants."
        )
    people = np.array([episode.people for episode in episodes], bool)[wanted]
    steps = tree_concat([_labelled(recording, substitute) for recording in recordings])
    states, labels, outside = tree_index(steps, np.repeat(wanted, lengths))
    sequences, episode = _cut(labels, lengths[wanted], people, length)
    if len(episode) < 2:
        raise UserError(
            f"The {split} episodes hold too few decisions by people to train and validate on."
        )

    by_episode = whole_episodes and len(np.unique(episode)) > 1
    held = _held_back(episode if by_episode else np.arange(len(episode)), validation_share)
    training, validation = tree_index(sequences, ~held), tree_index(sequences, held)
    counts = {
        "episodes": len(people),
        "training_decisions": (training.label != NO_LABEL).sum(),
        "validation_decisions": (validation.label != NO_LABEL).sum(),
        "outside_mask": (outside & np.repeat(people, lengths[wanted], axis=0)).sum(),
    }
    return Lessons(states, training, validation, {k: np.int32(n) for k, n in counts.items()})


def _labelled(recording: Recording, substitute: bool) -> tuple[Any, np.ndarray, np.ndarray]:
    """Each step's state, its labels [S, N], and which recorded actions are outside the mask."""
    game, states, actions = recording.game, recording.replay().states, recording.actions
    legal = game.legal(states)
    choosing = legal.sum(axis=-1) > 1
    allowed = np.take_along_axis(legal, actions[..., None], axis=-1)[..., 0]
    labels, outside = np.where(allowed & choosing, actions, NO_LABEL), choosing & ~allowed
    if substitute and outside.any():
        step, seat = np.nonzero(outside)
        taken = tree_index((states, actions, recording.noise), step)
        labels[step, seat] = _same_effect(game, taken, seat, legal[step, seat])
    return states, labels, outside


def _same_effect(game: Game[Any], taken: Any, seat: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """The first legal action with which each step would have led to the same state, if any."""
    (states, actions, noise), found = taken, np.full(len(seat), NO_LABEL)
    actual = dict(named_leaves(game.step(states, actions, noise)[0]))
    own = seat[:, None] == np.arange(actions.shape[1])
    for action in reversed(range(legal.shape[1])):
        after = named_leaves(game.step(states, np.where(own, action, actions), noise)[0])
        alike = [(leaf == actual[name]).reshape(len(seat), -1).all(axis=1) for name, leaf in after]
        found[np.all(alike, axis=0) & legal[:, action]] = action
    return found


def _cut(
    labels: np.ndarray, lengths: np.ndarray, people: np.ndarray, length: int
) -> tuple[Sequences, np.ndarray]:
    """Every person's sequences that have a label, and the episode of each."""
    length, ends = min(length, lengths.max()), np.cumsum(lengths)
    episode = np.repeat(np.arange(len(lengths)), lengths)
    first = (np.arange(len(labels)) - (ends - lengths)[episode]) % length == 0
    start, seat = np.nonzero(first[:, None] & people[episode])
    step, end = start[:, None] + np.arange(length), ends[episode[start], None]
    inside = np.minimum(step, end - 1)
    label = np.where(step < end, labels[inside, seat[:, None]], NO_LABEL)
    sequences = Sequences(*(array.astype(np.int32) for array in (inside, seat, label)))
    return tree_index((sequences, episode[start]), (label != NO_LABEL).any(axis=1))


def _held_back(unit: np.ndarray, share: float) -> np.ndarray:
    units = np.random.default_rng(0).permutation(np.unique(unit))
    return np.isin(unit, units[: min(math.ceil(share * len(units)), len(units) - 1)])
