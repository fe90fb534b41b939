"""Counterfactual experience replay: a rollout as it would have gone from other monitor states."""

from typing import NamedTuple

from aht.core.backend import backend_of
from aht.core.trees import tree_reshape
from aht.learning import Rollout
from aht_envs.arrays import Array, indices, namespace
from aht_envs.objectives import Monitor, Monitored


class Copies(NamedTuple):
    """One seat's T steps of E envs, C = 1 + |Q| times: as they were, then from each state."""

    observation: Array  # [C, T, E, D]
    next_observation: Array  # [C, T, E, D]: before any reset
    reward: Array  # [C, T, E] float32
    wanted: Array  # [C, E] bool: false for the copy that starts where the factual window does
    state: Array  # [C, T, E]: the monitor's, before each step


def counterfactuals(game: Monitored, rollout: Rollout, seat: int) -> Copies:
    """Relabel a rollout in which side i sat in seat i. Actions and ends stay as they were."""
    xp, monitor, ended = namespace(rollout.terminated), game.monitors[seat], rollout.terminated
    after = tree_reshape(rollout.after.state, 2, (-1,))
    letters = xp.reshape(game.letters(after)[:, seat], ended.shape)
    factual = (table.state.monitors[None, :, :, seat] for table in (rollout.before, rollout.after))
    state, next_state = (
        xp.concat(both)
        for both in zip(factual, from_every_state(monitor, letters, ended), strict=True)
    )
    first = state[:, 0]
    seen_next = xp.reshape(game.observe_varying(after)[:, seat], (*ended.shape, -1))
    return Copies(
        observation=game.with_monitor(rollout.tracks[seat].inputs.observation, state),
        next_observation=game.with_monitor(seen_next, next_state),
        reward=xp.astype(monitor.accepts(next_state) & ended, xp.float32),
        wanted=(first != first[:1]) | (indices(len(first), first) == 0)[:, None],
        state=state,
    )


def from_every_state(monitor: Monitor, letters: Array, ended: Array) -> tuple[Array, Array]:
    """The states [Q, T, E] before and after letters [T, E]. Copy q starts each episode in q."""
    xp = namespace(letters)
    starts = indices(monitor.num_states, letters)[:, None] + xp.zeros_like(letters[0])

    def read(state: Array, step: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        after = monitor.step(state, step[0])
        return xp.where(step[1], starts, after), (state, after)

    _, (before, after) = backend_of(letters).scan(read, starts, (letters, ended))
    return xp.moveaxis(before, 0, 1), xp.moveaxis(after, 0, 1)
