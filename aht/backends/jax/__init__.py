"""The fast backend: Flax and Optax under jit. See `aht.core.backend.Backend`."""

from aht.backends.jax.control import (
    asarray,
    associative_scan,
    jit,
    map,
    put,
    random_words,
    repeat,
    scan,
    to_numpy,
    vmap,
)
from aht.backends.jax.host import on_host
from aht.backends.jax.layers import activation, dense, gru, layer_norm, log_softmax, lstm
from aht.backends.jax.optimiser import adam, gradient, sparse_gradient, stop_gradient
from aht.backends.jax.program import ShardedProgram, configure, describe

compile = ShardedProgram

__all__ = [
    "activation",
    "adam",
    "asarray",
    "associative_scan",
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
