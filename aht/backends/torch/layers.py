"""Network layers on `torch.nn`."""

from collections.abc import Mapping
from functools import cache

import torch
from torch import nn
from torch.nn import functional


def dense(x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.linear(x, kernel.T, bias)


def activation(name: str, x: torch.Tensor) -> torch.Tensor:
    return getattr(functional, name)(x)


def log_softmax(logits: torch.Tensor) -> torch.Tensor:
    return functional.log_softmax(logits, dim=-1)


class EpisodicGRU(nn.Module):
    """`nn.GRUCell` over time, forgetting at each episode's start."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(inputs, size, device="meta")  # Every call brings its own weights.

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
