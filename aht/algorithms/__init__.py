"""One file per method, holding only what its paper adds. Importing one registers it."""

from aht.algorithms.fcp import FCP
from aht.algorithms.ippo import IPPO
from aht.algorithms.ppo_ego import PPOEgo

__all__ = ["FCP", "IPPO", "PPOEgo"]
