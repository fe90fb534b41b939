"""The steps that Nash-Q learns from: as they were played, and from other monitor states."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aht.learning import Carry, Rollout
from aht.temporal.nashq_agent import key_words, monitor_strides, pack
from aht.temporal.nashq_table import Variant
from aht_envs import Game
from aht_envs.objectives import Monitored


class Sight(NamedTuple):
    """The states of E envs. A state's key is its `sight` plus its `combination`."""

    sight: list[int]
    combination: list[int]
    legal: np.ndarray

    @classmethod
    def of(cls, game: Game[Any], state: Any) -> "Sight":
        legal, strides = game.legal(state), monitor_strides(game)[:-1]
        combination = state.monitors @ strides if strides else np.zeros(len(legal), int)
        keys = pack(key_words(game, state, legal))
        return cls((keys - combination).tolist(), combination.tolist(), legal)


class Counterfactuals:
    """A step as it would have gone from the other combinations of monitor states."""

    def __init__(self, game: Monitored, cap: int | None, random: np.random.Generator) -> None:
        *self._strides, self._count = monitor_strides(game)
        self._game, self._random = game, random
        self._cap = cap if cap and 0 < cap < self._count else None
        self._known: dict[tuple[int, ...], list[Variant]] = {}

    def letters(self, state: Any) -> list[list[int]]:
        """What each env's monitors read on the step into this state."""
        return self._game.letters(state).tolist()

    def __call__(self, factual: int, letters: Sequence[int], ended: bool) -> list[Variant]:
        if self._cap:
            drawn = self._random.choice(self._count - 1, self._cap - 1, replace=False)
            return self._variants(drawn + (drawn >= factual), letters, ended)
        if (step := (factual, ended, *letters)) not in self._known:
            others = np.delete(np.arange(self._count), factual)
            self._known[step] = self._variants(others, letters, ended)
        return self._known[step]

    def _variants(self, starts: np.ndarray, letters: Sequence[int], ended: bool) -> list[Variant]:
        sizes = [monitor.num_states for monitor in self._game.monitors]
        after = self._game.advance(starts[:, None] // self._strides % sizes, np.array(letters))
        rewards = (self._game.accepts(after) & ended).astype(float)
        return list(
            zip(starts.tolist(), (after @ self._strides).tolist(), rewards.tolist(), strict=True)
        )


def play_step(game: Game[Any], carry: Carry, actions: np.ndarray, noise: np.ndarray) -> Rollout:
    """One step of every env, recorded as far as tallies need it."""
    before = carry.table
    state, outcome = game.step(before.state, actions, noise)
    after = before._replace(
        state=state,
        actions=actions,
        rewards=outcome.reward,
        score=before.score + outcome.base_reward[:, 0],
        length=before.length + 1,
    )
    return Rollout(before, after, outcome.terminated, outcome.truncated, ())
