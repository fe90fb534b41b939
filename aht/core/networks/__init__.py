"""Actor-critic networks, specified once; each backend supplies the layers."""

from aht.core.networks.base import ACTIVATIONS, Network
from aht.core.networks.classic import GRU, LSTM, MLP
from aht.core.networks.conv import Conv
from aht.core.networks.s5 import S5
from aht_envs.names import Registry

NETWORKS: Registry[type[Network]] = Registry(
    "network", {n.kind: n for n in (MLP, GRU, LSTM, S5, Conv)}
)

__all__ = ["ACTIVATIONS", "GRU", "LSTM", "MLP", "NETWORKS", "S5", "Conv", "Network"]
