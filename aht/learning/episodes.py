"""Play whole episodes, without learning."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import Program, load_backend
from aht.core.noise import Noise
from aht.core.trees import tree_concat, tree_index, tree_stack
from aht.learning.collector import Stream
from aht_envs import UserError

MAX_STRETCH = 50
"""Steps played between looks at whether all have finished. It also bounds the memory."""
MAX_WAVE = 8
"""Streams that are in memory at once."""


class Episodes(NamedTuple):
    returns: np.ndarray
    """[stream, env]: the first side's undiscounted, unshaped return."""
    lengths: np.ndarray
    films: list[Any]
    """The states [step, ...] of the first stream's filmed envs, from the reset to the end."""


def play_episodes(
    streams: Sequence[Stream], backend: str, *, seed: int = 0, filmed: slice = slice(0)
) -> Episodes:
    """Each env's first episode, so that short episodes weigh no more than long ones.

    The streams differ only in their NumPy parameters, and all get the same noise.
    """
    limit = streams[0].game.spec.max_steps
    stretch = min(limit, MAX_STRETCH)

    def play(state: Any, constants: Any) -> tuple[Any, Any]:
        (carry, done), (params, seed) = state, constants
        noise = Noise(seed, done).named("episodes")
        stream = streams[0].with_params(params)
        carry, rollout = stream.collect(
            carry, stretch, noise, lambda step: step._replace(tracks=())
        )
        ends = (rollout.terminated | rollout.truncated, rollout.after.score)
        frames = (tree_index(rollout.before.state, slice(1)), rollout.after.state)
        return (carry, done + 1), (ends, tree_index(frames, (slice(None), filmed)))

    size = min(len(streams), MAX_WAVE)
    start = tree_stack([(streams[0].init(np.float32), np.int32(0))] * size)

    def constants(first: int) -> Any:
        wave = (streams[(first + offset) % len(streams)] for offset in range(size))
        return tree_stack([(stream.params, np.int32(seed)) for stream in wave])

    program, waves = load_backend(backend).compile(play, start, constants(0)), []
    for first in range(0, len(streams), size):
        program.load(start, constants(first))
        waves.append(_finish(program, (size, streams[0].num_envs), limit, stretch, filmed))
    returns, lengths = tree_index(tree_concat([wave[:2] for wave in waves]), slice(len(streams)))
    return Episodes(returns, lengths, waves[0].films)


def _finish(
    program: Program, shape: tuple[int, int], limit: int, stretch: int, filmed: slice
) -> Episodes:
    returns, lengths = np.zeros((2, *shape), np.float32)
    frames: list[Any] = []
    for played in range(0, limit, stretch):
        (ended, score), shots = tree_index(program.run(1), 0)
        before, after = tree_index(shots, 0)
        frames += [after] if frames else [before, after]
        new, last = (lengths == 0) & ended.any(axis=1), ended.argmax(axis=1)
        returns[new] = np.take_along_axis(score, last[:, None], axis=1)[:, 0][new]
        lengths[new] = played + 1 + last[new]
        if lengths.all():
            break
    else:
        raise UserError(f"An episode did not end within the game's {limit} steps.")
    reel, counts = tree_concat(frames), lengths.astype(int)
    films = [tree_index(reel, (slice(n + 1), env)) for env, n in enumerate(counts[0, filmed])]
    return Episodes(returns, counts, films)
