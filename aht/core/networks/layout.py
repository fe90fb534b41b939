"""The names, shapes and starting values of layers' parameters."""

from typing import NamedTuple, TypeAlias

import numpy as np

from aht.core.backend import Params


class Weight(NamedTuple):
    """An array's shape and start: orthogonal with this gain in each block, or zero."""

    shape: tuple[int, ...]
    gain: float = 0.0
    blocks: int = 1

    def initial(self, random: np.random.Generator) -> np.ndarray:
        if not self.gain:
            return np.zeros(self.shape)
        rows, columns = self.shape[0], self.shape[1] // self.blocks
        blocks = [_orthogonal(random, rows, columns) for _ in range(self.blocks)]
        return self.gain * np.concatenate(blocks, axis=1)


Layout: TypeAlias = dict[str, Weight]


def _orthogonal(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    q, r = np.linalg.qr(random.normal(size=(max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T


def dense_layer(name: str, inputs: int, outputs: int, gain: float = 2**0.5) -> Layout:
    return {f"{name}.kernel": Weight((inputs, outputs), gain), f"{name}.bias": Weight((outputs,))}


def gru_layer(name: str, inputs: int, size: int) -> Layout:
    return _gates(name, inputs, size, 3) | {f"{name}.candidate_bias": Weight((size,))}


def lstm_layer(name: str, inputs: int, size: int) -> Layout:
    return _gates(name, inputs, size, 4)


def _gates(name: str, inputs: int, size: int, gates: int) -> Layout:
    return {
        f"{name}.input_kernel": Weight((inputs, gates * size), 1.0, gates),
        f"{name}.input_bias": Weight((gates * size,)),
        f"{name}.hidden_kernel": Weight((size, gates * size), 1.0, gates),
    }


def within(params: Params, layer: str) -> Params:
    """One layer's parameters, without its name."""
    prefix = f"{layer}."
    return {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
