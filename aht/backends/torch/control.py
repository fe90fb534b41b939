"""Arrays, loops and random words."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from aht.core.backend import Step
from aht.core.noise import threefry
from aht.core.trees import first_leaf, tree_concat, tree_index, tree_map, tree_stack


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def asarray(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(array, device=device())


def to_numpy(array: torch.Tensor) -> np.ndarray:
    return array.numpy(force=True).copy()


def put(array: torch.Tensor, index: tuple[Any, ...], values: torch.Tensor) -> torch.Tensor:
    array[index] = values
    return array


def scan(step: Step, carry: Any, inputs: Any, *, reverse: bool = False) -> tuple[Any, Any]:
    times, outputs = range(first_leaf(inputs).shape[0]), {}
    for time in reversed(times) if reverse else times:
        carry, outputs[time] = step(carry, tree_index(inputs, time))
    return carry, tree_stack([outputs[time] for time in times])


def associative_scan(combine: Callable[[Any, Any], Any], items: Any) -> Any:
    """Hillis and Steele's: each pass doubles how far back every entry reaches."""
    reach = 1
    while reach < first_leaf(items).shape[0]:
        joined = combine(tree_index(items, slice(-reach)), tree_index(items, slice(reach, None)))
        items, reach = tree_concat([tree_index(items, slice(reach)), joined]), 2 * reach
    return items


def repeat(count: torch.Tensor, step: Callable[[torch.Tensor, Any], Any], carry: Any) -> Any:
    for index in torch.arange(int(count)).to(count):
        carry = step(index, carry)
    return carry


def vmap(function: Callable[..., Any]) -> Callable[..., Any]:
    def mapped(*arguments: Any) -> Any:
        with warnings.catch_warnings():  # PyTorch loops over `nn.GRUCell`s, and says so each time.
            warnings.filterwarnings("ignore", "There is a performance drop")
            return torch.vmap(function)(*arguments)

    return mapped


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.no_grad()(function)


def on_host(function: Callable[..., Any], like: Any, *arguments: Any) -> Any:
    result = function(*tree_map(to_numpy, arguments))
    return tree_map(lambda x, model: asarray(np.asarray(x, model.dtype)), result, like)


@torch.no_grad()
def call_module(module: torch.nn.Module, observations: np.ndarray) -> np.ndarray:
    """A user's module's output, in evaluation mode, on the device and dtype of its parameters."""
    modes = {part: part.training for part in module.modules()}
    try:
        model = next(module.eval().parameters(), torch.empty(0))
        return to_numpy(module(torch.tensor(observations).to(model)).float())
    finally:
        for part, training in modes.items():
            part.training = training


def map(function: Callable[[Any], Any], jobs: Any) -> Any:
    count = first_leaf(jobs).shape[0]
    return tree_stack([function(tree_index(jobs, job)) for job in range(count)])


def random_words(
    key: tuple[torch.Tensor, torch.Tensor], counter: torch.Tensor, blocks: int
) -> torch.Tensor:
    # PyTorch has no unsigned 32-bit arithmetic, so NumPy does it.
    words = threefry((int(key[0]), int(key[1])), int(counter), blocks)
    return torch.from_numpy(words).to(counter.device)
