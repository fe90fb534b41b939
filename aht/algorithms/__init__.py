"""One file per method, holding only what its paper adds. Importing one registers it."""

from aht.algorithms.brdiv import BRDiv
from aht.algorithms.cole import COLE
from aht.algorithms.comedi import CoMeDi
from aht.algorithms.e3t import E3T
from aht.algorithms.fcp import FCP
from aht.algorithms.ippo import IPPO
from aht.algorithms.lbrdiv import LBRDiv
from aht.algorithms.liam import LIAM
from aht.algorithms.meliba import MeLIBA
from aht.algorithms.mep import MEP
from aht.algorithms.minimax import Minimax
from aht.algorithms.other_play import OtherPlay
from aht.algorithms.paired import PAIRED
from aht.algorithms.ppo_br import PPOBestResponse
from aht.algorithms.ppo_ego import PPOEgo
from aht.algorithms.rotate import ROTATE
from aht.algorithms.trajedi import TrajeDi

__all__ = [
    "COLE",
    "E3T",
    "FCP",
    "IPPO",
    "LIAM",
    "MEP",
    "PAIRED",
    "ROTATE",
    "BRDiv",
    "CoMeDi",
    "LBRDiv",
    "MeLIBA",
    "Minimax",
    "OtherPlay",
    "PPOBestResponse",
    "PPOEgo",
    "TrajeDi",
]
