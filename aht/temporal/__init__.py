"""Learners for temporal objectives. Importing one registers it."""

from aht.temporal.ippo import HandcraftedIPPO
from aht.temporal.ippo_cer import IPPOCER
from aht.temporal.iql import IQL, IQLCER, PR2IQL, PR2IQLCER, HandcraftedIQL, HandcraftedPR2IQL
from aht.temporal.nashq import HandcraftedNashQ, NashQ, NashQCER
from aht.temporal.pr2_ippo import PR2IPPO, PR2IPPOCER, HandcraftedPR2IPPO

__all__ = [
    "IPPOCER",
    "IQL",
    "IQLCER",
    "PR2IPPO",
    "PR2IPPOCER",
    "PR2IQL",
    "PR2IQLCER",
    "HandcraftedIPPO",
    "HandcraftedIQL",
    "HandcraftedNashQ",
    "HandcraftedPR2IPPO",
    "HandcraftedPR2IQL",
    "NashQ",
    "NashQCER",
]
