"""The reference backend: `torch.nn` and `torch.optim`, eager. See `aht.core.backend.Backend`."""

from aht.backends.torch.control import asarray, map, random_words, scan, to_numpy, vmap
from aht.backends.torch.layers import activation, dense, gru, log_softmax
from aht.backends.torch.optimiser import adam, gradient
from aht.backends.torch.program import EagerProgram, configure

compile = EagerProgram

__all__ = [
    "activation",
    "adam",
    "asarray",
    "compile",
    "configure",
    "dense",
    "gradient",
    "gru",
    "log_softmax",
    "map",
    "random_words",
    "scan",
    "to_numpy",
    "vmap",
]
