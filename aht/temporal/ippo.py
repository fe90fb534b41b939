"""What IPPO's relatives for temporal objectives share, and its handcrafted baseline."""

from dataclasses import dataclass
from typing import Any

from aht.algorithms.ippo import IPPO
from aht.learning import register_algorithm, setting
from aht_envs import Game


@dataclass(frozen=True)
class SeatedIPPO(IPPO):
    """IPPO with a learner for each seat on any task."""

    share_parameters: bool = setting(False, "One network for all seats, or one per seat.")

    def copies(self, game: Game[Any]) -> int:
        """How many samples a step makes at most."""
        return 1


@register_algorithm
@dataclass(frozen=True)
class HandcraftedIPPO(SeatedIPPO):
    """IPPO on a handcrafted reward, still judged by the temporal objectives."""

    name = "hc_ippo"
    handcrafted = True
