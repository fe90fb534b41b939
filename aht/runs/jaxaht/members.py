"""Choose networks along a checkpoint's leading axes, such as seed and member, as JaxAHT does."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import Params
from aht.core.population import Bank, Population
from aht.runs.config import Task
from aht.runs.jaxaht.checkpoint import Checkpoint
from aht.runs.jaxaht.networks import convert
from aht_envs import UserError
from aht_envs.settings import Rule, at_most, checked

MAX_MEMBERS = 10_000


class Stack(NamedTuple):
    """The networks under one key."""

    arrays: Params
    """[member, ...]"""
    shape: tuple[int, ...]
    """The leading axes that `member` runs over."""
    origin: str

    @classmethod
    def read(cls, checkpoint: Checkpoint, key: str) -> "Stack":
        key = checkpoint.key(key)
        arrays, origin = checkpoint.read(key), f"{key} of {checkpoint.folder}"
        shape = next((a.shape[:-1] for name, a in arrays.items() if name.endswith(".bias")), ())
        if any(not a.size or a.shape[: len(shape)] != shape for a in arrays.values()):
            raise UserError(f"{origin} is damaged: its arrays hold different numbers of networks.")
        flat = {name: a.reshape(-1, *a.shape[len(shape) :]) for name, a in arrays.items()}
        return cls(flat, shape, origin)

    def select(self, indices: Any) -> list[tuple[int, ...]]:
        """Whole indices, from a list of whole or partial ones. None means all."""
        wanted = [()] if indices is None else _indices(indices)
        for index in wanted:
            pairs = zip(index, self.shape, strict=False)
            if len(index) > len(self.shape) or any(not -n <= at < n for at, n in pairs):
                raise UserError(
                    f"{self.origin} has leading axes {list(self.shape)}, so no index {list(index)}."
                )
        total = sum(math.prod(self.shape[len(index) :]) for index in wanted)
        at_most(MAX_MEMBERS, f"The networks taken from {self.origin}", total)
        chosen = [(*i, *rest) for i in wanted for rest in np.ndindex(self.shape[len(i) :])]
        if len({self._row(index) for index in chosen}) < len(chosen):
            raise UserError(f"The indices {indices} name a network of {self.origin} twice.")
        return chosen

    def is_empty(self, index: tuple[int, ...]) -> bool:
        """Whether this is a slot of a buffer that training never filled."""
        row = self._row(index)
        return not any(array[row].any() for array in self.arrays.values())

    def population(
        self,
        chosen: Sequence[tuple[int, ...]],
        name: str,
        task: Task,
        activation: str,
        greedy: bool,
    ) -> Population:
        """The chosen networks, labelled as in JaxAHT's tables: `name (1, 0)`."""
        rows = [self._row(index) for index in chosen]
        names = tuple(f"{name} ({', '.join(map(str, i))})" if i else name for i in chosen)
        try:
            network, params = convert(
                {key: array[rows] for key, array in self.arrays.items()}, task, activation, greedy
            )
        except UserError as error:
            raise UserError(f"Cannot import {self.origin}: {error}.") from None
        for member, label in enumerate(names):
            if not all(np.isfinite(array[member]).all() for array in params.values()):
                raise UserError(f"{self.origin} has weights that are not finite, in {label}.")
        return Population((Bank(network, params, names),))

    def _row(self, index: tuple[int, ...]) -> int:
        return int(np.ravel_multi_index(index, self.shape, mode="wrap")) if index else 0


def _indices(given: Any) -> list[tuple[int, ...]]:
    entries = list(given) if isinstance(given, list | tuple | range) else [given]
    if not entries:
        raise UserError("The list of indices is empty: give at least one.")
    return [checked("An index", entry, tuple[int, ...], Rule(low=-math.inf)) for entry in entries]
