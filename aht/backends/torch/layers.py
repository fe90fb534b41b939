"""Network layers on `torch.nn`."""

from collections.abc import Mapping
from functools import cache

import torch
from torch import nn
from torch.nn import functional

from aht.core.backend import LAYER_NORM_EPS


def dense(x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.linear(x, kernel.T, bias)


def activation(name: str, x: torch.Tensor) -> torch.Tensor:
    return (
        functional.gelu(x, approximate="tanh") if name == "gelu" else getattr(functional, name)(x)
    )


def log_softmax(logits: torch.Tensor) -> torch.Tensor:
    return functional.log_softmax(logits, dim=-1)


def layer_norm(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, scale.shape, scale, bias, LAYER_NORM_EPS)


class _BareGRUCell(nn.GRUCell):
    def reset_parameters(self) -> None:
        """Draw nothing: it may first be built inside `torch.vmap`, which forbids that."""


class EpisodicGRU(nn.Module):
    """`nn.GRUCell` over time, forgetting at each episode's start."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.cell = _BareGRUCell(inputs, size, device="meta")  # Every call brings its own weights.

    def forward(self, memory: torch.Tensor, x: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
        outputs = []
        for x_now, start_now in zip(x, start, strict=True):
            memory = self.cell(x_now, torch.where(start_now[:, None], 0, memory))
            outputs.append(memory)
        return torch.stack(outputs)


_episodic_gru = cache(EpisodicGRU)


def gru(
    params: Mapping[str, torch.Tensor], memory: torch.Tensor, x: torch.Tensor, start: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    size = memory.shape[-1]
    weights = {
        "cell.weight_ih": params["input_kernel"].T,
        "cell.weight_hh": params["hidden_kernel"].T,
        "cell.bias_ih": params["input_bias"],
        # PyTorch gives the two gates a second, redundant bias; it stays zero.
        "cell.bias_hh": functional.pad(params["candidate_bias"], (2 * size, 0)),
    }
    module = _episodic_gru(x.shape[-1], size)
    outputs = torch.func.functional_call(module, weights, (memory, x, start), tie_weights=False)
    return outputs[-1], outputs


def lstm(
    params: Mapping[str, torch.Tensor], memory: torch.Tensor, x: torch.Tensor, start: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Spelt out, because `torch.vmap` cannot batch `nn.LSTMCell` over a bank's members."""
    outputs = []
    projected = dense(x, params["input_kernel"], params["input_bias"])
    for from_input, start_now in zip(projected, start, strict=True):
        hidden, cell = torch.where(start_now[:, None], 0, memory).chunk(2, dim=-1)
        gates = from_input + hidden @ params["hidden_kernel"]
        write, keep, candidate, read = gates.chunk(4, dim=-1)
        cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        outputs.append(read.sigmoid() * cell.tanh())
        memory = torch.cat([outputs[-1], cell], dim=-1)
    return memory, torch.stack(outputs)
