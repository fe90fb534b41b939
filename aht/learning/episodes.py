"""Play whole episodes, without learning."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import Program, load_backend
from aht.core.noise import Noise
from aht.core.trees import tree_concat, tree_index, tree_stack
from aht.learning.collector import Stream
from aht.learning.records import Rollout
from aht_envs import UserError

MAX_STRETCH = 50
"""Steps played between looks at whether all have finished. It also bounds the memory."""
MAX_WAVE = 8
"""Streams that are in memory at once."""

Watch = Callable[[Rollout], Any]
"""What to keep of one step of all envs."""


class Episodes(NamedTuple):
    returns: np.ndarray
    """[stream, env]: the first side's undiscounted, unshaped return."""
    lengths: np.ndarray
    films: list[Any]
    """The states [step, ...] of the first stream's filmed envs, from the reset to the end."""


class Watched(NamedTuple):
    """The first episode in each env of one stream."""

    returns: np.ndarray  # [env]
    lengths: np.ndarray  # [env]
    seen: Any
    """What was kept, [step, ...]. An env's steps from its length on belong to later episodes."""


def play_episodes(
    streams: Sequence[Stream], backend: str, *, seed: int = 0, filmed: slice = slice(0)
) -> Episodes:
    """Each env's first episode, so that short episodes weigh no more than long ones.

    The streams differ only in their NumPy parameters, and all get the same noise.
    """

    def frames(step: Rollout) -> Any:
        return tree_index((step.before.state, step.after.state), filmed)

    played = watch_episodes(streams, backend, frames, seed=seed)
    first = next(played)
    returns, lengths = tree_stack([first[:2], *(later[:2] for later in played)])
    before, after = first.seen
    reel = tree_concat([tree_index(before, slice(1)), after])
    films = [tree_index(reel, (slice(n + 1), env)) for env, n in enumerate(first.lengths[filmed])]
    return Episodes(returns, lengths, films)


def watch_episodes(
    streams: Sequence[Stream],
    backend: str,
    watch: Watch,
    *,
    seed: int = 0,
    own_noise: bool = False,
    cut: int | None = None,
) -> Iterator[Watched]:
    """Each stream in turn, played by one compiled program. An episode is stopped at `cut` steps."""
    game = streams[0].game
    limit = min(game.spec.max_steps, cut or game.spec.max_steps)
    stretch = min(limit, MAX_STRETCH)

    def keep(step: Rollout) -> Any:
        ended = step.terminated | step.truncated
        if cut is not None:
            ended = ended | (step.after.length >= cut)
        return ended, step.after.score, watch(step)

    def play(state: Any, constants: Any) -> tuple[Any, Any]:
        (carry, done), (params, seed, member) = state, constants
        noise = Noise(seed, done, member=member).named("episodes")
        carry, kept = streams[0].with_params(params).collect(carry, stretch, noise, keep)
        return (carry, done + 1), kept

    waves = -(-len(streams) // MAX_WAVE)
    size = min(len(streams), MAX_WAVE, 2 * -(-len(streams) // (2 * waves)))  # Even, for two cores.
    start = tree_stack([(streams[0].init(np.float32), np.int32(0))] * size)

    def constants(first: int) -> Any:
        wave = ((first + offset) % len(streams) for offset in range(size))
        return tree_stack(
            [(streams[i].params, np.int32(seed), np.int32(i * own_noise)) for i in wave]
        )

    program = load_backend(backend).compile(play, start, constants(0))
    for first in range(0, len(streams), size):
        program.load(start, constants(first))
        wave = _finish(program, (size, streams[0].num_envs), limit, stretch)
        game.release()
        yield from (tree_index(wave, i) for i in range(min(size, len(streams) - first)))


def _finish(program: Program, shape: tuple[int, int], limit: int, stretch: int) -> Watched:
    returns, lengths, kept = np.zeros(shape, np.float32), np.zeros(shape, int), []
    for played in range(0, limit, stretch):
        ended, score, seen = tree_index(program.run(1), 0)
        kept.append(seen)
        new, last = (lengths == 0) & ended.any(axis=1), ended.argmax(axis=1)
        returns[new] = np.take_along_axis(score, last[:, None], axis=1)[:, 0][new]
        lengths[new] = played + 1 + last[new]
        if lengths.all():
            return Watched(returns, lengths, tree_concat(kept, axis=1))
    raise UserError(f"An episode did not end within the game's {limit} steps.")
