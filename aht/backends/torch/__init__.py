"""The reference backend: `torch.nn` and `torch.optim`, eager. See `aht.core.backend.Backend`."""

from aht.backends.torch.control import (
    asarray,
    call_module,
    jit,
    map,
    on_host,
    random_words,
    scan,
    to_numpy,
    vmap,
)
from aht.backends.torch.layers import activation, dense, gru, log_softmax
from aht.backends.torch.optimiser import adam, gradient
from aht.backends.torch.program import EagerProgram, configure

compile = EagerProgram

__all__ = [
    "activation",
    "adam",
    "asarray",
    "call_module",
    "compile",
    "configure",
    "dense",
    "gradient",
    "gru",
    "jit",
    "log_softmax",
    "map",
    "on_host",
    "random_words",
    "scan",
    "to_numpy",
    "vmap",
]
