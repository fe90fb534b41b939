"""The fast backend: Flax and Optax under jit. See `aht.core.backend.Backend`."""

from aht.backends.jax.control import asarray, jit, map, random_words, scan, to_numpy, vmap
from aht.backends.jax.host import on_host
from aht.backends.jax.layers import activation, dense, gru, log_softmax
from aht.backends.jax.optimiser import adam, gradient
from aht.backends.jax.program import ShardedProgram, configure

compile = ShardedProgram

__all__ = [
    "activation",
    "adam",
    "asarray",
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
