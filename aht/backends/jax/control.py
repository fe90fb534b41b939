"""Arrays, loops and random words."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from aht.backends.jax import helpers
from aht.backends.jax.host import raise_host_error
from aht.core.backend import Step
from aht.core.noise import threefry_rounds
from aht.core.trees import first_leaf, tree_index


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def asarray(array: np.ndarray) -> jax.Array:
    return jnp.array(array)


def to_numpy(array: jax.Array) -> np.ndarray:
    return np.array(array)


def put(array: jax.Array, index: tuple[Any, ...], values: jax.Array) -> jax.Array:
    """A program donates its state, which lets XLA scatter into it."""
    places = jnp.broadcast_arrays(*index)
    if len(values) == 1:  # XLA would make this a slice update, fuse it twice, and copy the array.
        places, values = [jnp.repeat(at, 2) for at in places], jnp.repeat(values, 2, axis=0)
    return jnp.asarray(array).at[tuple(places)].set(values, mode="promise_in_bounds")


def scan(step: Step, carry: Any, inputs: Any, *, reverse: bool = False) -> tuple[Any, Any]:
    return jax.lax.scan(step, carry, inputs, reverse=reverse)


def associative_scan(combine: Callable[[Any, Any], Any], items: Any) -> Any:
    return jax.lax.associative_scan(combine, items)


def repeat(count: jax.Array, step: Callable[[jax.Array, Any], Any], carry: Any) -> Any:
    return jax.lax.fori_loop(jnp.zeros_like(count), count, step, carry)


def vmap(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.vmap(function)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = jax.jit(function)

    def call(*arguments: Any) -> Any:
        results = compiled(*arguments)
        raise_host_error(results)
        return results

    return call


def map(function: Callable[[Any], Any], jobs: Any) -> Any:
    """Helpers each take a share of the jobs, padded to fit, and then swap their results."""
    count = first_leaf(jobs).shape[0]
    with helpers.claim(wanted=count > 1) as cores:
        if cores == 1:
            return map_here(function, jobs)
        padded = tree_index(jobs, np.arange(count + -count % cores) % count)
        results = map_here(function, helpers.own_share(padded))
        return tree_index(jax.lax.all_gather(results, helpers.AXIS, tiled=True), slice(count))


def map_here(function: Callable[[Any], Any], jobs: Any, wave: int | None = None) -> Any:
    """On this device. An accelerator takes `wave` jobs at a time, by default all."""
    if first_leaf(jobs).shape[0] == 1:
        return tree_index(function(tree_index(jobs, 0)), None)
    if on_cpu():  # One job's matrices fit a core's cache.
        return jax.lax.map(function, jobs)
    return jax.lax.map(function, jobs, batch_size=wave) if wave else jax.vmap(function)(jobs)


def random_words(key: tuple[jax.Array, jax.Array], counter: jax.Array, blocks: int) -> jax.Array:
    # On a CPU, JAX's own Threefry loops over whole arrays, and takes three times as long.
    first, second, left = (jnp.asarray(word, jnp.uint32) for word in (*key, counter))
    words = threefry_rounds((first, second), left, jnp.arange(blocks, dtype=jnp.uint32))
    return jnp.concatenate(jax.lax.optimization_barrier(words)).view(jnp.int32)
