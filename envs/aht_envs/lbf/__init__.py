"""Level-Based Foraging."""

from aht_envs.lbf.rules import Foraging, ForagingState

__all__ = ["Foraging", "ForagingState"]
