"""Play whole episodes, without learning."""

from typing import Any, NamedTuple

from aht.core.noise import Noise
from aht.core.trees import tree_map
from aht.learning.collector import Carry, Stream
from aht_envs.arrays import Array, argmax, namespace, pick


class Episodes(NamedTuple):
    """One episode in each of E envs."""

    returns: Array
    """[E]: the first side's undiscounted, unshaped return."""
    lengths: Array
    finished: Array
    """[E]: false only if the game broke its promise to end within `max_steps`."""
    states: Any
    """[max_steps + 1, F, ...]: the states of the filmed envs; valid up to each one's length."""


def play_episodes(stream: Stream, carry: Carry, noise: Noise, filmed: slice) -> Episodes:
    """Each env's first episode, so that short episodes weigh no more than long ones."""
    _, rollout = stream.collect(carry, stream.game.spec.max_steps, noise)
    xp, ended = namespace(carry.ended), (rollout.terminated | rollout.truncated).T
    last = argmax(xp.astype(ended, xp.int32))
    states = tree_map(
        lambda before, after: xp.concat([before[:1, filmed], after[:, filmed]]),
        rollout.before.state,
        rollout.after.state,
    )
    return Episodes(pick(rollout.after.score.T, last), last + 1, xp.any(ended, axis=1), states)
