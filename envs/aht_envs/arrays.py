"""What the array API lacks, with one meaning on NumPy, JAX and PyTorch."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace

Array: TypeAlias = Any
"""A NumPy, JAX or PyTorch array. The three share no static type."""

_NAMESPACES: dict[type, Any] = {np.ndarray: np}
"""Remembered by type, because finding one costs more than an operation on a small array."""
_FUSED_SUM = 32
"""XLA writes out all the terms of a longer sum before it adds them."""


def namespace(array: Array) -> Any:
    """The array API functions that work on `array`."""
    if type(array) not in _NAMESPACES:
        _NAMESPACES[type(array)] = array_namespace(array)
    return _NAMESPACES[type(array)]


def _device(array: Array) -> Any:
    return getattr(array, "device", None)  # An array that JAX is tracing has none.


def constant(values: Any, like: Array, dtype: Any = None) -> Array:
    """`values` as an array beside `like`; int32 unless told otherwise."""
    xp = namespace(like)
    return xp.asarray(values, dtype=dtype or xp.int32, device=_device(like))


def indices(count: int, like: Array) -> Array:
    """0, 1, …, count − 1 as int32, beside `like`."""
    xp = namespace(like)
    return xp.arange(count, dtype=xp.int32, device=_device(like))


def lookup(table: np.ndarray, index: Array) -> Array:
    """Rows of a NumPy table, in the table's dtype and beside `index`."""
    return constant(table, index, getattr(namespace(index), table.dtype.name))[index]


def one_hot(index: Array, count: int) -> Array:
    """Booleans [..., count], true at `index`; all false where it is out of range."""
    return index[..., None] == indices(count, index)


def select(condition: Array, if_true: Array, if_false: Array) -> Array:
    """`where`, with the condition aligned to the leading axes."""
    trailing = (None,) * (if_false.ndim - condition.ndim)
    return namespace(condition).where(condition[(..., *trailing)], if_true, if_false)


def pick(array: Array, index: Array) -> Array:
    """One entry per row along a short axis: [*rows, K, ...] at [*rows] gives [*rows, ...].

    A masked sum fuses with its neighbours and has a dense gradient, unlike a gather.
    """
    xp, axis = namespace(array), index.ndim
    kept = select(one_hot(index, array.shape[axis]), array, xp.zeros_like(array))
    if array.dtype == xp.bool:
        return xp.any(kept, axis=axis)
    return xp.sum(kept, axis=axis, dtype=array.dtype)


def reorder(array: Array, order: Array) -> Array:
    """Entry k of each row [B, ·] becomes what was entry `order` [B, k]. The index may be int32."""
    return array[indices(len(order), order)[:, None], order]


def halves(array: Array) -> tuple[Array, Array]:
    """The first and the second half of the last axis."""
    return array[..., : array.shape[-1] // 2], array[..., array.shape[-1] // 2 :]


def argmax(array: Array) -> Array:
    """The first largest entry along the last axis, as int32."""
    xp = namespace(array)
    return xp.astype(xp.argmax(array, axis=-1), xp.int32)


def count(flags: Array) -> Array:
    """How many flags are set along the last axis, as int32."""
    xp = namespace(flags)
    if _FUSED_SUM < flags.shape[-1] <= 4 * _FUSED_SUM:
        return count(flags[..., :_FUSED_SUM]) + count(flags[..., _FUSED_SUM:])
    return xp.sum(xp.astype(flags, xp.int32), axis=-1, dtype=xp.int32)


def draw_below(limit: Array | int, noise: Array) -> Array:
    """A uniform integer in [0, limit) for each uniform number in [0, 1)."""
    xp = namespace(noise)
    return xp.astype(noise * limit, xp.int32)


def running_sum(array: Array) -> Array:
    """The cumulative sum along a short last axis, as float32. XLA's own is slow on a CPU."""
    xp, size = namespace(array), array.shape[-1]
    return xp.astype(array, xp.float32) @ constant(np.tri(size).T, array, xp.float32)


def draw_allowed(allowed: Array, noise: Array) -> Array:
    """An index into each row of flags or odds, in proportion: [..., K] and [...] give [...]."""
    running = running_sum(allowed)
    return count(running <= running[..., -1:] * noise[..., None])
