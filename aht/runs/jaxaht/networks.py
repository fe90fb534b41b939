"""Rearrange the arrays of JaxAHT's actor-critics into our networks, which then act the same.

Observations, masks and action numbers are JaxAHT's in every shared game, so none is converted.
Every array here has one leading axis of members.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import Params
from aht.core.networks import GRU, MLP, S5, Network
from aht.core.networks.s5 import BLOCKS
from aht.core.population import Policy
from aht.runs.config import Task
from aht_envs import UserError


def convert(arrays: Params, task: Task, activation: str, greedy: bool) -> Policy:
    """Our network with stacked parameters. Its kind and sizes are read from the arrays."""
    family, unread = family_of(arrays), dict(arrays)
    foreign = UserError(f"its layers are not those of JaxAHT's {family.name} network")
    try:
        sizes, params = family.rearrange(unread)
        network = family.network.for_game(task.game, greedy=greedy, **sizes)
        first, last = next(iter(network.layout)), "actor.out.kernel"
        found = params[first].shape[1], params[last].shape[2]
    except UserError:
        raise
    except (LookupError, ValueError):
        raise foreign from None
    if found != (network.observation_size, network.num_actions):
        raise UserError(
            f"it reads {found[0]} numbers and has {found[1]} actions, but {task.name} has "
            f"{network.observation_size} and {network.num_actions}"
        )
    shapes = {name: weight.shape for name, weight in network.layout.items()}
    if unread or shapes != {name: array.shape[1:] for name, array in params.items()}:
        raise foreign
    if family.network is not S5:  # Which uses leaky ReLU whatever JaxAHT's settings say.
        network = replace(network, activation=activation)
    return Policy(network, {name: params[name] for name in shapes})


def _layers(arrays: Params, names: dict[str, str]) -> Params:
    """Take dense layers out of `arrays`, and rename them from their names to ours."""
    return {
        f"{ours}.{part}": arrays.pop(f"{theirs}.{part}")
        for theirs, ours in names.items()
        for part in ("kernel", "bias")
    }


def _numbered(arrays: Params, names: list[str]) -> Params:
    return _layers(arrays, {f"Dense_{number}": name for number, name in enumerate(names)})


def _mlp(arrays: Params) -> tuple[dict[str, Any], Params]:
    layers = [f"{head}.{layer}" for head in ("actor", "critic") for layer in (0, 1, "out")]
    params = _numbered(arrays, layers)
    if "Dense_6.kernel" in arrays:  # A second critic, which only its training needed.
        _layers(arrays, {f"Dense_{number}": "" for number in (6, 7, 8)})
    # A conditional critic also reads its partner's number, which JaxAHT zeroes during play.
    _, inputs, hidden = params["actor.0.kernel"].shape
    params["critic.0.kernel"] = params["critic.0.kernel"][:, :inputs]
    return {"hidden_size": hidden}, params


def _gru(arrays: Params) -> tuple[dict[str, Any], Params]:
    params = _numbered(arrays, ["embed", "actor.0", "actor.out", "critic.0", "critic.out"])
    cell = {".".join(n.split(".")[-2:]): arrays.pop(n) for n in list(arrays) if "GRUCell" in n}

    def gates(side: str, part: str) -> np.ndarray:
        return np.concatenate([cell[f"{side}{gate}.{part}"] for gate in "rzn"], axis=-1)

    params |= {
        "gru.input_kernel": gates("i", "kernel"),
        "gru.input_bias": gates("i", "bias"),
        "gru.hidden_kernel": gates("h", "kernel"),
        "gru.candidate_bias": cell["hn.bias"],
    }
    return {"hidden_size": params["embed.bias"].shape[1]}, params


def _s5(arrays: Params) -> tuple[dict[str, Any], Params]:
    if (blocks := sum(name.endswith(".seq.D") for name in arrays)) != len(BLOCKS):
        raise UserError(f"it has S5_N_LAYERS={blocks}, and only {len(BLOCKS)} can be imported")
    if "s5.layers_0.out1.bias" not in arrays:
        raise UserError("its S5_ACTIVATION is not full_glu, the only one that can be imported")
    body = "body" if "action_body_0.bias" in arrays else "body_layers"  # Older runs, and newer.
    depth = len(list(takewhile(lambda n: f"action_{body}_{n}.bias" in arrays, count())))
    names = {"encoder_0": "embed.0", "encoder_1": "embed.1"}
    for theirs, ours in (("action", "actor"), ("value", "critic")):
        names |= {f"{theirs}_{body}_{layer}": f"{ours}.{layer}" for layer in range(depth)}
        names[f"{theirs}_decoder"] = f"{ours}.out"
    params = _layers(arrays, names)
    for number, block in enumerate(BLOCKS):
        params |= {f"{block}.{k}": v for k, v in _s5_block(arrays, f"s5.layers_{number}").items()}
    _, hidden, size = params["embed.1.kernel"].shape
    sizes = {"hidden_size": hidden, "s5_size": size, "s5_head_layers": depth}
    return sizes | {"s5_clipped": False}, params


def _s5_block(arrays: Params, layer: str) -> Params:
    """JaxAHT ends a complex array with an axis of two parts; we put the halves side by side."""
    real, imaginary, write, read, skip, log_step = (
        arrays.pop(f"{layer}.seq.{name}")
        for name in ("Lambda_re", "Lambda_im", "B", "C", "D", "log_step")
    )
    params = _layers(arrays, {f"{layer}.out1": "value", f"{layer}.out2": "gate"})
    for part in ("scale", "bias"):  # One norm serves before and after.
        params[f"before.{part}"] = params[f"after.{part}"] = arrays.pop(f"{layer}.norm.{part}")
    return params | {
        "eigenvalues": np.concatenate([real, imaginary], axis=1),
        "write": np.concatenate([write[..., 0], write[..., 1]], axis=1).mT,
        "read": np.concatenate([read[..., 0], read[..., 1]], axis=2).mT,
        "skip": skip,
        "log_step": log_step[..., 0],
    }


class Family(NamedTuple):
    name: str
    network: type[Network]
    rearrange: Callable[[Params], tuple[dict[str, Any], Params]]
    """Takes the arrays that it knows, and gives the network's sizes and our parameters."""


def family_of(arrays: Params) -> Family:
    if any(name.startswith("s5.") for name in arrays):
        return Family("s5", S5, _s5)
    if any("GRUCell" in name for name in arrays):
        return Family("rnn", GRU, _gru)
    return Family("mlp", MLP, _mlp)
