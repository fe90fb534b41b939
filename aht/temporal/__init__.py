"""Learners for temporal objectives. Importing one registers it."""

from aht.temporal.ippo import HandcraftedIPPO
from aht.temporal.ippo_cer import IPPOCER
from aht.temporal.pr2_ippo import PR2IPPO, PR2IPPOCER, HandcraftedPR2IPPO

__all__ = ["IPPOCER", "PR2IPPO", "PR2IPPOCER", "HandcraftedIPPO", "HandcraftedPR2IPPO"]
