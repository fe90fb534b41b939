"""Updates that are plain NumPy code, whatever the run's backend."""

from typing import Any

import numpy as np

from aht.core.backend import Step
from aht.core.trees import first_leaf, tree_index, tree_map, tree_stack


class NumPyProgram:
    """A `Program` that takes the seeds one after another. A step may write to its state."""

    def __init__(self, step: Step, state: Any, constants: Any) -> None:
        self._step = step
        self.load(state, constants)

    def load(self, state: Any, constants: Any) -> None:
        seeds = range(first_leaf((state, constants)).shape[0])
        self._states = [tree_map(np.array, tree_index(state, seed)) for seed in seeds]
        self._constants = [tree_index(constants, seed) for seed in seeds]

    def run(self, count: int) -> Any:
        outputs = []
        for _ in range(count):
            results = map(self._step, self._states, self._constants)
            self._states[:], by_seed = zip(*results, strict=True)
            outputs.append(tree_stack(tree_map(np.asarray, by_seed)))
        return tree_stack(outputs)

    def state(self) -> Any:
        return tree_stack(tree_map(np.asarray, tuple(self._states)))
