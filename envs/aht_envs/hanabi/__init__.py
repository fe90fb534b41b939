"""Hanabi."""

from aht_envs.hanabi.rules import Hanabi, HanabiState

TASKS = {
    "hanabi": Hanabi(colours=5, copies=(3, 2, 2, 2, 1), full_hand=5, max_tokens=8),
    "mini-hanabi": Hanabi(colours=3, copies=(2, 2, 1), full_hand=3, max_tokens=5),
}

__all__ = ["TASKS", "Hanabi", "HanabiState"]
