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
    def call(*arguments: Any) -> Any:
        with _lock:
            try:
                if not _errors:
                    result = function(*tree_map(np.asarray, arguments))
                    return tree_map(lambda x, model: np.asarray(x, model.dtype), result, like)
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
