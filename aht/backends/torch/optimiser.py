"""Autograd, and Adam on `torch.optim`."""

from typing import Any

import torch
from torch.optim.adam import adam as adam_in_place

from aht.core.backend import ADAM_DECAYS, Adam, Learner, Loss, Params
from aht.core.trees import tree_index


def stop_gradient(x: torch.Tensor) -> torch.Tensor:
    return x.detach()


def gradient(loss: Loss, params: Params, rows: Any) -> tuple[torch.Tensor, torch.Tensor]:
    leaves = {name: value.detach().requires_grad_() for name, value in params.items()}
    with torch.enable_grad():
        total, statistics = loss(leaves, rows)
    parts = torch.autograd.grad(total, list(leaves.values()), materialize_grads=True)
    return torch.cat([part.flatten() for part in parts]), statistics.detach()


def sparse_gradient(
    loss: Loss, params: Params, rows: Any, wanted: torch.Tensor, tile: int
) -> tuple[torch.Tensor, torch.Tensor]:
    # With no row wanted, any one of them gives the zeros.
    return gradient(loss, params, tree_index(rows, wanted if wanted.any() else slice(1)))


def adam(learner: Learner, gradient: torch.Tensor, settings: Adam, active: torch.Tensor) -> Learner:
    if not active:
        return learner
    # clip_grad_norm_ adds 1e-6 to the norm, which is enough to part the backends.
    clipped = gradient * torch.clamp(
        settings.max_norm / torch.linalg.vector_norm(gradient), max=1.0
    )
    adam_in_place(
        [learner.weights],
        [clipped],
        [learner.first_moment],
        [learner.second_moment],
        [],
        [learner.steps.to("cpu", torch.float64)],
        foreach=False,
        amsgrad=False,
        beta1=ADAM_DECAYS[0],
        beta2=ADAM_DECAYS[1],
        lr=float(settings.rate),
        weight_decay=0.0,
        eps=settings.eps,
        maximize=False,
    )
    return learner._replace(steps=learner.steps + 1)
