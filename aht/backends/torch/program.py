"""Run a step for many seeds, one after another."""

from typing import Any

import torch

from aht.backends.torch.control import asarray, device, to_numpy
from aht.core.backend import Step
from aht.core.trees import first_leaf, tree_index, tree_map, tree_stack


def configure(*, cache: bool) -> None:
    """PyTorch's defaults need no change."""


def describe() -> dict[str, Any]:
    if device() == "cpu":
        return {"devices": f"{torch.get_num_threads()} × cpu"}
    peak = torch.cuda.max_memory_allocated() // 2**20
    return {"devices": f"1 × {torch.cuda.get_device_name()}", "device_peak_mb": peak}


class EagerProgram:
    """Nothing is compiled: a breakpoint in any algorithm or game shows real tensors.

    PyTorch multiplies matrices at full precision by default, and threads by itself, so the
    hints change nothing.
    """

    def __init__(
        self, step: Step, state: Any, constants: Any, *, exact: bool = False, batch: int = 0
    ) -> None:
        self._step = step
        self.load(state, constants)

    def load(self, state: Any, constants: Any) -> None:
        seeds = range(first_leaf((state, constants)).shape[0])
        self._states = [tree_map(asarray, tree_index(state, seed)) for seed in seeds]
        self._constants = [tree_map(asarray, tree_index(constants, seed)) for seed in seeds]

    @torch.no_grad()
    def run(self, count: int) -> Any:
        outputs = []
        for _ in range(count):
            results = map(self._step, self._states, self._constants)
            self._states[:], by_seed = zip(*results, strict=True)
            outputs.append(tree_map(to_numpy, tree_stack(by_seed)))
        return tree_stack(outputs)

    def state(self) -> Any:
        return tree_map(to_numpy, tree_stack(self._states))
