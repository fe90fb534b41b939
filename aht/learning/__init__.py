"""The one collector, GAE and PPO loss, and what else a method is built from."""

from aht.core.algorithm import Algorithm, Context, Metrics, Phase, register_algorithm
from aht.core.backend import Learner
from aht.learning.collector import Stream
from aht.learning.lineup import Lineup, report
from aht.learning.ppo import PPO, Learning
from aht.learning.records import Carry, Rollout
from aht.learning.samples import Samples
from aht.learning.side import Side
from aht_envs.settings import setting

__all__ = [
    "PPO",
    "Algorithm",
    "Carry",
    "Context",
    "Learner",
    "Learning",
    "Lineup",
    "Metrics",
    "Phase",
    "Rollout",
    "Samples",
    "Side",
    "Stream",
    "register_algorithm",
    "report",
    "setting",
]
