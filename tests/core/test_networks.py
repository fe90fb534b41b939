"""S5 and the LSTM against their formulas and outside oracles."""

import numpy as np
import pytest
import torch

from aht.core.agent import Inputs
from aht.core.backend import load_backend
from aht.core.networks import LSTM, S5
from aht.core.networks.layout import within
from aht.core.networks.s5 import hippo
from support import call


def test_lstm_and_its_gradient_equal_pytorchs_cell(backend):
    random, size = np.random.default_rng(0), 5
    shapes = {k: w.shape for k, w in within(LSTM(3, 2, size).layout, "lstm").items()}
    shapes |= {"memory": (4, 2 * size), "x": (7, 4, size)}
    params = {name: random.normal(size=shape).astype("f4") / 2 for name, shape in shapes.items()}
    start = random.random((7, 4)) < 0.3

    p = {name: torch.tensor(x, requires_grad=True) for name, x in params.items()}
    cell = {
        "weight_ih": p["input_kernel"].T,
        "weight_hh": p["hidden_kernel"].T,
        "bias_ih": p["input_bias"],
        "bias_hh": torch.zeros(4 * size),
    }
    memory, expected = p["memory"].chunk(2, dim=1), 0
    for x, is_start in zip(p["x"], torch.tensor(start), strict=True):
        kept = tuple(part * ~is_start[:, None] for part in memory)
        memory = torch.func.functional_call(torch.nn.LSTMCell(size, size), cell, (x, kept))
        expected = expected + (memory[0] ** 3).sum()
    (expected + memory[1].sum()).backward()

    def our_gradient(p, start):
        def loss(p, start):
            last, outputs = load_backend(backend).lstm(p, p["memory"], p["x"], start)
            return (outputs**3).sum() + last[:, size:].sum(), (outputs**3).sum()[None]

        return load_backend(backend).gradient(loss, {k: p[k] for k in params}, start)

    gradient, (total,) = call(backend, our_gradient, params, start)
    assert total == pytest.approx(expected.item(), abs=1e-5)
    np.testing.assert_allclose(
        gradient, np.concatenate([x.grad.ravel() for x in p.values()]), atol=1e-5
    )


def s5_step_by_step(params, memory, observations, starts):
    """The published formulas in complex float64, one step at a time."""

    def dense(p, name, x):
        return x @ p[f"{name}.kernel"] + p[f"{name}.bias"]

    def norm(p, name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * p[f"{name}.scale"] + p[f"{name}.bias"]

    def as_complex(x):
        real, imaginary = np.split(x.astype(float), 2, axis=-1)
        return real + 1j * imaginary

    states, outputs = [as_complex(x) for x in memory], []
    for x, start in zip(observations.astype(float), starts, strict=True):
        for layer in ("embed.0", "embed.1"):
            x = np.maximum(dense(params, layer, x), 0.01 * dense(params, layer, x))
        for index in range(2):
            p = within(params, f"block{index}")
            eigenvalues, u = as_complex(p["eigenvalues"]), norm(p, "before", x)
            eigenvalues = np.minimum(eigenvalues.real, -1e-4) + 1j * eigenvalues.imag
            decay = np.exp(eigenvalues * np.exp(p["log_step"].astype(float)))
            drive = (decay - 1) / eigenvalues * (u @ as_complex(p["write"]))
            states[index] = ~start[:, None] * decay * states[index] + drive
            y = norm(
                p, "after", 2 * (states[index] @ as_complex(p["read"].T).T).real + p["skip"] * u
            )
            g = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
            x = x + dense(p, "value", g) / (1 + np.exp(-dense(p, "gate", g)))
        outputs.append(x)
    return states, np.array(outputs)


def test_s5s_parallel_scan_equals_its_formulas_step_by_step(backend):
    network, random = S5(3, 2, 6, s5_size=8), np.random.default_rng(0)
    params = network.unflatten(network.initial_weights(random, np.float32))
    params["block0.eigenvalues"][0] = 3  # It would grow without the clamp.
    memory = tuple(random.normal(size=(2, 4, 8)).astype("f4"))
    seen, start = random.normal(size=(37, 4, 3)).astype("f4"), random.random((37, 4)) < 0.1
    last, features = call(
        backend, network.encode, params, memory, Inputs(seen, None, start, *[None] * 3)
    )
    states, expected = s5_step_by_step(params, memory, seen, start)
    np.testing.assert_allclose(features, expected, atol=2e-5)
    np.testing.assert_allclose(
        last, np.concatenate([np.real(states), np.imag(states)], -1), atol=2e-5
    )


def test_s5_starts_from_one_of_each_pair_of_the_hippo_matrixs_eigenvectors():
    i, k = np.indices((8, 8))
    matrix = np.sign(k - i) * np.sqrt((i + 0.5) * (k + 0.5)) - np.eye(8) / 2
    values, vectors = hippo(8)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-12)
    np.testing.assert_allclose(2 * (vectors @ vectors.conj().T).real, np.eye(8), atol=1e-12)


def test_s5_at_jaxahts_size_has_as_many_parameters():
    layout = S5(15, 6, 1024, s5_size=128, s5_head_layers=3).layout
    assert round(sum(np.prod(weight.shape) for weight in layout.values()), -4) == 4_750_000
