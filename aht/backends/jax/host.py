"""Calls from a compiled program back into Python."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from aht.core.trees import tree_map

_lock = threading.Lock()  # Devices call from their own threads; users' code expects one.
_errors: list[BaseException] = []


def on_host(function: Callable[..., Any], like: Any, *arguments: Any) -> Any:
    def answer(*arguments: Any) -> Any:
        result = function(*tree_map(np.asarray, arguments))
        return tree_map(lambda x, model: np.asarray(x, model.dtype), result, like)

    if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(arguments)):
        return answer(*arguments)  # Plain NumPy play, which may run in many threads.

    def call(*arguments: Any) -> Any:
        with _lock:
            try:
                if not _errors:
                    return answer(*arguments)
            except BaseException as error:
                _errors.append(error)  # Raised through XLA, it would lose its type and traceback.
            return tree_map(np.zeros_like, like)

    shapes = tree_map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), like)
    return io_callback(call, shapes, *arguments)


def raise_host_error(results: Any) -> None:
    """Wait for `results`, and raise what Python code raised while they were computed."""
    jax.block_until_ready(results)
    if _errors:
        raise _errors.pop()


def host_failed() -> bool:
    return bool(_errors)
