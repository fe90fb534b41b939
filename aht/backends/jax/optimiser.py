"""Gradients, and Adam on Optax."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from aht.backends.jax.control import on_cpu
from aht.backends.jax.program import HELPERS
from aht.core.backend import ADAM_DECAYS, Learner, Loss, Params
from aht.core.trees import first_leaf, tree_index, tree_reshape


def gradient(loss: Loss, params: Params, rows: Any, *, tile: int) -> tuple[jax.Array, jax.Array]:
    def packed(part: Any) -> jax.Array:
        # One vector, because cores pay for each array that they add up together.
        by_name, statistics = jax.grad(loss, has_aux=True)(params, part)
        return jnp.concatenate([*(by_name[name].ravel() for name in params), statistics])

    mesh, count = jax.sharding.get_abstract_mesh(), first_leaf(rows).shape[0]
    helpers = mesh.shape.get(HELPERS, 1)
    shared = helpers > 1 and count % helpers == 0
    if shared:
        count //= helpers
        rows = tree_index(tree_reshape(rows, 1, (helpers, count)), jax.lax.axis_index(HELPERS))
    # A lone CPU device spreads each product over XLA's threads, which small tiles would defeat.
    if on_cpu() and mesh.size > 1 and count > tile and count % tile == 0:
        total = jax.lax.map(packed, tree_reshape(rows, 1, (count // tile, tile))).sum(axis=0)
    else:
        total = packed(rows)
    if shared:
        total = jax.lax.psum(total, HELPERS)
    size = sum(value.size for value in params.values())
    return total[:size], total[size:]


def adam(
    learner: Learner, gradient: jax.Array, *, rate: jax.Array, max_norm: jax.Array, eps: float
) -> Learner:
    clipped, _ = optax.clip_by_global_norm(max_norm).update(gradient, optax.EmptyState())
    state = optax.ScaleByAdamState(learner.steps, learner.first_moment, learner.second_moment)
    direction, state = optax.scale_by_adam(*ADAM_DECAYS, eps).update(clipped, state)
    return Learner(learner.weights - rate * direction, state.mu, state.nu, state.count)
