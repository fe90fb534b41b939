"""Network layers on Flax."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn

from aht.backends.jax.control import on_cpu
from aht.core.backend import LAYER_NORM_EPS

Cell = Callable[[jax.Array, jax.Array, Any], jax.Array]


def dense(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    layer = nn.Dense(bias.shape[0], dot_general=lambda x, kernel, *_, **__: _product(x, kernel))
    y: Any = layer.apply({"params": {"kernel": kernel, "bias": bias}}, x.reshape(-1, x.shape[-1]))
    return y.reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def _product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return x @ kernel


def _kernel_gradient(x: jax.Array, d_y: jax.Array) -> jax.Array:
    """xᵀ d_y. XLA's fast CPU product cannot read a transposed left side, so copy a narrow one."""
    if not on_cpu():
        return x.T @ d_y
    if x.shape[1] > 3 * d_y.shape[1]:
        return jax.lax.optimization_barrier(_kernel_gradient(d_y, x)).T
    return jax.lax.optimization_barrier(x.T) @ d_y


_product.defvjp(
    lambda x, kernel: (x @ kernel, (x, kernel)),
    lambda saved, d_y: (d_y @ saved[1].T, _kernel_gradient(saved[0], d_y)),
)


def activation(name: str, x: jax.Array) -> jax.Array:
    return getattr(nn, name)(x)


def log_softmax(logits: jax.Array) -> jax.Array:
    return nn.log_softmax(logits)


def layer_norm(x: jax.Array, scale: jax.Array, bias: jax.Array) -> jax.Array:
    layer = nn.LayerNorm(LAYER_NORM_EPS, use_fast_variance=False)
    y: Any = layer.apply({"params": {"scale": scale, "bias": bias}}, x)
    return y


def gru(
    params: Mapping[str, jax.Array], memory: jax.Array, x: jax.Array, start: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Flax's `GRUCell`, with all that does not depend on the memory moved out of the loop."""
    projected = dense(x, params["input_kernel"], params["input_bias"])
    bias = jnp.pad(params["candidate_bias"], (2 * memory.shape[-1], 0))
    outputs = _recur(_gru_cell, params["hidden_kernel"], bias, memory, projected, start)
    return outputs[-1], outputs


def _gru_cell(memory: jax.Array, from_memory: jax.Array, from_input: jax.Array) -> jax.Array:
    (x_r, x_z, x_c), (h_r, h_z, h_c) = jnp.split(from_input, 3, -1), jnp.split(from_memory, 3, -1)
    reset, update = nn.sigmoid(x_r + h_r), nn.sigmoid(x_z + h_z)
    return (1 - update) * nn.tanh(x_c + reset * h_c) + update * memory


def lstm(
    params: Mapping[str, jax.Array], memory: jax.Array, x: jax.Array, start: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Flax's `LSTMCell`, arranged like `gru`."""
    kernel, bias = params["hidden_kernel"], params["input_bias"]
    projected = dense(x, params["input_kernel"], bias)
    memories = _recur(_lstm_cell, kernel, jnp.zeros_like(bias), memory, projected, start)
    return memories[-1], memories[..., : len(kernel)]


def _lstm_cell(memory: jax.Array, from_memory: jax.Array, from_input: jax.Array) -> jax.Array:
    write, keep, candidate, read = jnp.split(from_input + from_memory, 4, -1)
    cell = nn.sigmoid(keep) * jnp.split(memory, 2, -1)[1] + nn.sigmoid(write) * nn.tanh(candidate)
    return jnp.concatenate([nn.sigmoid(read) * nn.tanh(cell), cell], -1)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(
    cell: Cell, kernel: jax.Array, bias: jax.Array, memory: jax.Array, inputs: Any, start: jax.Array
) -> jax.Array:
    """Loop `cell(memory, h @ kernel + bias, input)` over time, where h leads the memory."""
    return _recur_forward(cell, kernel, bias, memory, inputs, start)[0]


def _recur_forward(
    cell: Cell, kernel: jax.Array, bias: jax.Array, memory: jax.Array, inputs: Any, start: jax.Array
) -> tuple[jax.Array, Any]:
    def step(memory: jax.Array, now: Any) -> tuple[jax.Array, Any]:
        before = jnp.where(now[1][:, None], 0, memory)
        product = before[:, : len(kernel)] @ kernel + bias
        after = cell(before, product, now[0])
        return after, (before, product, after)

    _, (before, product, after) = jax.lax.scan(step, memory, (inputs, start))
    return after, (kernel, before, product, inputs, start)


def _recur_backward(cell: Cell, saved: Any, d_outputs: jax.Array) -> tuple[Any, ...]:
    """Autodiff would add up the kernel's gradient step by step; one product is much faster."""
    kernel, before, product, inputs, start = saved
    transposed, unread = kernel.T, before.shape[-1] - len(kernel)

    def step(d_memory: jax.Array, now: Any) -> tuple[jax.Array, Any]:
        d_output, is_start, *arguments = now
        d_before, d_product, d_input = jax.vjp(cell, *arguments)[1](d_memory + d_output)
        d_before += jnp.pad(d_product @ transposed, ((0, 0), (0, unread)))
        return jnp.where(is_start[:, None], 0, d_before), (d_product, d_input)

    d_memory, (d_product, d_inputs) = jax.lax.scan(
        step, jnp.zeros_like(before[0]), (d_outputs, start, before, product, inputs), reverse=True
    )
    d_product = d_product.reshape(-1, kernel.shape[1])
    d_kernel = _kernel_gradient(before[..., : len(kernel)].reshape(-1, len(kernel)), d_product)
    return d_kernel, d_product.sum(axis=0), d_memory, d_inputs, None


_recur.defvjp(_recur_forward, _recur_backward)
