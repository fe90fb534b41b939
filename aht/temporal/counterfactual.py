"""Counterfactual experience replay: a rollout as it would have gone from other monitor states."""

from typing import NamedTuple

from aht.core.backend import backend_of
from aht.core.trees import tree_concat, tree_reshape
from aht.learning import Rollout
from aht_envs.arrays import Array, indices, namespace
from aht_envs.objectives import Monitor, Monitored


class Copies(NamedTuple):
    """One seat's T steps of E envs, |Q| times: as they were, then from each other monitor state.

    The copy that would start where the factual window does is left out, whatever its outcome.
    """

    observation: Array  # [Q, T, E, D]
    next_observation: Array  # [Q, T, E, D]: before any reset
    reward: Array  # [Q, T, E] float32


def counterfactuals(game: Monitored, rollout: Rollout, seat: int) -> Copies:
    """Relabel a rollout in which side i sat in seat i. Actions and ends stay as they were."""
    xp, monitor, ended = namespace(rollout.terminated), game.monitors[seat], rollout.terminated
    after = tree_reshape(rollout.after.state, 2, (-1,))
    letters = xp.reshape(game.letters(after)[:, seat], ended.shape)
    state, next_state = (t.state.monitors[None, ..., seat] for t in (rollout.before, rollout.after))
    others = indices(monitor.num_states - 1, letters)[:, None]
    starts = others + xp.astype(others >= state[:, 0], xp.int32)
    state, next_state = tree_concat([(state, next_state), _follow(monitor, starts, letters, ended)])
    seen_next = xp.reshape(game.observe_varying(after)[:, seat], (*ended.shape, -1))
    return Copies(
        observation=game.with_monitor(rollout.tracks[seat].inputs.observation, state),
        next_observation=game.with_monitor(seen_next, next_state),
        reward=xp.astype(monitor.accepts(next_state) & ended, xp.float32),
    )


def _follow(monitor: Monitor, starts: Array, letters: Array, ended: Array) -> tuple[Array, Array]:
    """The states [C, T, E] before and after letters [T, E]. Each episode begins at `starts`."""
    xp = namespace(letters)

    def read(state: Array, step: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        after = monitor.step(state, step[0])
        return xp.where(step[1], starts, after), (state, after)

    _, (before, after) = backend_of(letters).scan(read, starts, (letters, ended))
    return xp.moveaxis(before, 0, 1), xp.moveaxis(after, 0, 1)
