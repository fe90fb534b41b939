"""What all the grid games share."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from PIL.Image import Image

from aht_envs.arrays import Array, constant, namespace
from aht_envs.game import Game, Outcome, State
from aht_envs.grids import drawing
from aht_envs.grids.board import Board
from aht_envs.settings import setting


def horizon(default: int) -> int:
    return setting(default, "Steps after which an episode ends.", low=1, high=10_000)


def floats(values: Array) -> Array:
    xp = namespace(values)
    return xp.astype(values, xp.float32)


def zeros(like: Array, *shape: int, dtype: Any = None) -> Array:
    """Zeros [E, *shape] for the envs of `like`; int32 unless told otherwise."""
    xp = namespace(like)
    return xp.zeros_like(xp.broadcast_to(constant(0, like, dtype), (like.shape[0], *shape)))


class GridGame(Game[State]):
    """Every action is always legal, and a state has each agent's `position` [E, N] and a `time`."""

    board: ClassVar[Board]
    max_steps: int

    @abstractmethod
    def observe_varying(self, state: State) -> Array: ...

    @abstractmethod
    def scene(self, state: State) -> drawing.Scene:
        """What one env's NumPy state looks like."""

    def observe(self, state: State) -> Array:
        seen, spec = self.observe_varying(state), self.spec
        xp, varies = namespace(seen), spec.observation_low != spec.observation_high
        if varies.all():
            return seen
        spread = xp.take(seen, constant(np.maximum(varies.cumsum() - 1, 0), seen), axis=-1)
        fixed = constant(spec.observation_low, seen, xp.float32)
        return xp.where(constant(varies, seen, xp.bool), spread, fixed)

    def legal(self, state: Any) -> Array:
        xp, shape = namespace(state.position), (*state.position.shape, self.spec.num_actions)
        return xp.broadcast_to(constant(True, state.position, xp.bool), shape)

    def text(self, state: State) -> str:
        return drawing.text(self.scene(state))

    def draw(self, state: State) -> Image:
        return drawing.draw(self.scene(state))

    def _outcome(self, handcrafted: Array, native: Array, over: Array) -> Outcome:
        """Objectives are judged at the horizon, so it ends the game: nothing is cut off."""
        return Outcome(floats(handcrafted), floats(native), over, namespace(over).zeros_like(over))
