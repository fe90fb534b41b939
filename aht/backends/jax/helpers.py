"""Spare CPU cores that all run one seed's program, and split its heaviest parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax

from aht.core.trees import tree_index, tree_reshape

AXIS = "helpers"
_claimed = ContextVar("claimed", default=False)


def count() -> int:
    """The cores that the code being traced may split its work among."""
    return 1 if _claimed.get() else jax.sharding.get_abstract_mesh().shape.get(AXIS, 1)


@contextmanager
def claim(*, wanted: bool) -> Iterator[int]:
    """Give the number of cores to split among. Nothing inside the block splits again."""
    cores = count() if wanted else 1
    token = _claimed.set(_claimed.get() or cores > 1)
    try:
        yield cores
    finally:
        _claimed.reset(token)


def own_share(rows: Any) -> Any:
    """This core's part of the leading axis."""
    parts = tree_reshape(rows, 1, (jax.lax.axis_size(AXIS), -1))
    return tree_index(parts, jax.lax.axis_index(AXIS))
