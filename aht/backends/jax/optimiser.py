"""Gradients, and Adam on Optax."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from aht.backends.jax import helpers
from aht.core.backend import ADAM_DECAYS, Adam, Learner, Loss, Params
from aht.core.trees import first_leaf, tree_map


def stop_gradient(x: jax.Array) -> jax.Array:
    return jax.lax.stop_gradient(x)


def gradient(loss: Loss, params: Params, rows: Any) -> tuple[jax.Array, jax.Array]:
    with helpers.claim(wanted=first_leaf(rows).shape[0] % helpers.count() == 0) as cores:
        if cores == 1:
            return _split(_joined(loss, params, rows), params)
        own = _joined(loss, params, helpers.own_share(rows))
        return _split(jax.lax.psum(own, helpers.AXIS), params)


def sparse_gradient(
    loss: Loss, params: Params, rows: Any, wanted: jax.Array, tile: int
) -> tuple[jax.Array, jax.Array]:
    """Shapes are fixed, so the wanted rows fill tiles, and only the number of tiles varies."""
    size = len(wanted)
    place = jnp.cumsum(wanted)
    order = jnp.full(size + -size % tile, size)
    order = order.at[jnp.where(wanted, place - 1, len(order))].set(jnp.arange(size), mode="drop")

    def of_tile(index: Any) -> jax.Array:
        chosen = order.reshape(-1, tile)[index]
        filled = tree_map(lambda leaf: leaf.at[chosen].get(mode="fill", fill_value=0), rows)
        return _joined(loss, params, filled)

    of_tile = jax.jit(of_tile)  # Traced once, for its shape and for the loop.
    nothing = jnp.zeros_like(jax.eval_shape(of_tile, place[0]))
    tiles = -(-place[-1] // tile)
    total = jax.lax.fori_loop(tiles * 0, tiles, lambda i, so_far: so_far + of_tile(i), nothing)
    return _split(total, params)


def _joined(loss: Loss, params: Params, rows: Any) -> jax.Array:
    """Gradient and statistics as one vector, because cores wait once per array that they add."""
    by_name, statistics = jax.grad(loss, has_aux=True)(params, rows)
    return jnp.concatenate([*(by_name[name].ravel() for name in params), statistics])


def _split(joined: jax.Array, params: Params) -> tuple[jax.Array, jax.Array]:
    size = sum(value.size for value in params.values())
    return joined[:size], joined[size:]


def adam(learner: Learner, gradient: jax.Array, settings: Adam, active: jax.Array) -> Learner:
    """`optax.adam` after clipping, arranged so that each array is read as seldom as it can be."""
    (first_decay, second_decay), steps = ADAM_DECAYS, learner.steps + 1
    clipped = gradient * jnp.minimum(1, settings.max_norm / optax.tree.norm(gradient))
    moments = (
        optax.tree.update_moment(clipped, learner.first_moment, first_decay, 1),
        optax.tree.update_moment(clipped, learner.second_moment, second_decay, 2),
    )
    first, second = jax.lax.optimization_barrier(optax.tree.where(active, moments, learner[1:3]))
    one = jnp.ones((), gradient.dtype)
    first_gain, second_gain = (optax.tree.bias_correction(one, d, steps) for d in ADAM_DECAYS)
    change = settings.rate * first_gain * first / (jnp.sqrt(second_gain * second) + settings.eps)
    weights = jnp.where(active, learner.weights - change, learner.weights)
    return Learner(weights, first, second, jnp.where(active, steps, learner.steps))
