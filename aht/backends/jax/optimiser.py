"""Gradients, and Adam on Optax."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from aht.backends.jax.program import HELPERS
from aht.core.backend import ADAM_DECAYS, Adam, Learner, Loss, Params
from aht.core.trees import first_leaf, tree_index, tree_reshape


def gradient(loss: Loss, params: Params, rows: Any) -> tuple[jax.Array, jax.Array]:
    helpers = jax.sharding.get_abstract_mesh().shape.get(HELPERS, 1)
    shared = helpers > 1 and first_leaf(rows).shape[0] % helpers == 0
    if shared:
        rows = tree_index(tree_reshape(rows, 1, (helpers, -1)), jax.lax.axis_index(HELPERS))
    by_name, statistics = jax.grad(loss, has_aux=True)(params, rows)
    # One vector, because cores wait for each other once per array that they add up.
    total = jnp.concatenate([*(by_name[name].ravel() for name in params), statistics])
    if shared:
        total = jax.lax.psum(total, HELPERS)
    size = sum(value.size for value in params.values())
    return total[:size], total[size:]


def adam(learner: Learner, gradient: jax.Array, settings: Adam, active: jax.Array) -> Learner:
    clipped, _ = optax.clip_by_global_norm(settings.max_norm).update(gradient, optax.EmptyState())
    state = optax.ScaleByAdamState(learner.steps, learner.first_moment, learner.second_moment)
    direction, state = optax.scale_by_adam(*ADAM_DECAYS, settings.eps).update(clipped, state)
    stepped = Learner(learner.weights - settings.rate * direction, state.mu, state.nu, state.count)
    return optax.tree.where(active, stepped, learner)
