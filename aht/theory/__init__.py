"""Exact answers from the theory of ad hoc teamwork: leading, and teaching."""

from aht.theory import rosters  # noqa: F401  (registers the teammates)
from aht.theory.leader import Plan, leading
from aht.theory.teacher import Lesson, teaching

__all__ = ["Lesson", "Plan", "leading", "teaching"]
