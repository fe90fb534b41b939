"""Shaping that the team shares, and that fades as training goes on (Carroll et al., 2019)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from aht_envs import Outcome
from aht_envs.arrays import Array, namespace
from aht_envs.settings import setting


@dataclass(frozen=True)
class Shaping:
    """Settings for the reward that a method learns from. By default, it is the game's."""

    shaping_horizon: float | None = setting(
        None, "H: the share of the budget over which shaping fades to 0.", low=1e-9, high=10
    )
    share_shaping: bool = setting(False, "Whether every seat earns the shaping of all.")

    def reward(self, progress: Array) -> Callable[[Outcome], Array] | None:
        """For `Stream.reward`, once this share of the budget is spent."""
        if self.shaping_horizon is None and not self.share_shaping:
            return None
        return partial(self._shaped, progress)

    def _shaped(self, progress: Array, outcome: Outcome) -> Array:
        """r + max(0, 1 − t / H) · shaping."""
        xp, shaping = namespace(outcome.reward), outcome.reward - outcome.base_reward
        if self.share_shaping:
            shaping = xp.sum(shaping, axis=1, keepdims=True)
        if self.shaping_horizon is not None:
            left = 1 - progress / self.shaping_horizon
            shaping = xp.astype(shaping, left.dtype) * xp.where(left > 0, left, 0.0)
        # Rounded once, at the end, so that in float64 the backends agree to the bit.
        return xp.astype(outcome.base_reward + shaping, xp.float32)
