"""Nested tuples and dicts of arrays, without importing any backend."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from aht_envs.arrays import Array, namespace

Tree = TypeVar("Tree")


def tree_map(function: Callable[..., Any], tree: Tree, *others: Any) -> Tree:
    """Apply `function` to matching leaves of trees with one structure."""
    mapped: Any
    if isinstance(tree, dict):
        mapped = {k: tree_map(function, v, *(o[k] for o in others)) for k, v in tree.items()}
    elif isinstance(tree, tuple):
        parts = [tree_map(function, *group) for group in zip(tree, *others, strict=True)]
        mapped = type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)
    else:
        mapped = None if tree is None else function(tree, *others)
    return mapped


def named_leaves(tree: Any, prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Each leaf with its path, such as `learner/weights`, in the order of `tree_map`."""
    if isinstance(tree, dict | tuple):
        names = tree if isinstance(tree, dict) else getattr(tree, "_fields", range(len(tree)))
        for name, part in zip(
            names, tree.values() if isinstance(tree, dict) else tree, strict=True
        ):
            yield from named_leaves(part, f"{prefix}/{name}" if prefix else str(name))
    elif tree is not None:
        yield prefix, tree


def first_leaf(tree: Any) -> Array:
    return next(named_leaves(tree))[1]


def tree_index(tree: Tree, index: Any) -> Tree:
    """Index every leaf."""
    return tree_map(lambda leaf: leaf[index], tree)


def tree_take(tree: Tree, rows: Array, axis: int = 0) -> Tree:
    """Gather `rows` along one axis of every leaf."""
    return tree_index(tree, (*(slice(None),) * axis, rows))


def tree_stack(trees: Sequence[Tree], axis: int = 0) -> Tree:
    return tree_map(lambda *leaves: namespace(leaves[0]).stack(leaves, axis=axis), *trees)


def tree_concat(trees: Sequence[Tree], axis: int = 0) -> Tree:
    if len(trees) == 1:
        return trees[0]
    return tree_map(lambda *leaves: namespace(leaves[0]).concat(leaves, axis=axis), *trees)


def tree_reshape(tree: Tree, axes: int, shape: tuple[int, ...]) -> Tree:
    """Give the first `axes` axes of every leaf a new shape."""
    return tree_map(lambda leaf: leaf.reshape((*shape, *leaf.shape[axes:])), tree)
