"""Grid games with temporal objectives.

Objectives, thresholds, handcrafted rewards and pursuit follow the code release of "Learning
Rational Strategies for Temporal Objectives in Multi-Agent Systems" (Apache-2.0). The other games'
rules and maps are those of DeepMind's Melting Pot (Apache-2.0).
"""

from typing import Any

from aht_envs.game import Game
from aht_envs.grids.coins import Coins
from aht_envs.grids.gifts import GiftRefinements
from aht_envs.grids.harvest import Harvest
from aht_envs.grids.pursuit import Capture, Classic
from aht_envs.grids.territory import Territory

__all__ = ["TASKS", "Capture", "Classic", "Coins", "GiftRefinements", "Harvest", "Territory"]

TASKS: dict[str, Game[Any]] = {
    "classic_2": Classic(thresholds=(0.1, 0.75)),
    "classic_3": Classic(thresholds=(0.5, 0.1, 0.1)),
    "capture_2": Capture(thresholds=(0.3, 0.5)),
    "capture_3": Capture(thresholds=(0.05, 0.8, 0.8)),
    "coins": Coins(),
    "harvest": Harvest(),
    "territory": Territory(),
    "gift_refinements": GiftRefinements(),
}
