"""People: their recorded play, agents that model them, and planners."""

from aht.human import bc, pbt, planning, ppo_bc

__all__ = ["bc", "pbt", "planning", "ppo_bc"]
