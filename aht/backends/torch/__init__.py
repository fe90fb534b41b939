"""The reference backend: `torch.nn` and `torch.optim`, eager. See `aht.core.backend.Backend`."""

from aht.backends.torch.control import (
    asarray,
    associative_scan,
    call_module,
    jit,
    map,
    on_host,
    put,
    random_words,
    repeat,
    scan,
    to_numpy,
    vmap,
)
from aht.backends.torch.layers import activation, dense, gru, layer_norm, log_softmax, lstm
from aht.backends.torch.optimiser import adam, gradient, sparse_gradient, stop_gradient
from aht.backends.torch.program import EagerProgram, configure, describe

compile = EagerProgram

__all__ = [
    "activation",
    "adam",
    "asarray",
    "associative_scan",
    "call_module",
    "compile",
    "configure",
    "dense",
    "describe",
    "gradient",
    "gru",
    "jit",
    "layer_norm",
    "log_softmax",
    "lstm",
    "map",
    "on_host",
    "put",
    "random_words",
    "repeat",
    "scan",
    "sparse_gradient",
    "stop_gradient",
    "to_numpy",
    "vmap",
]
