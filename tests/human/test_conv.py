"""Carroll et al.'s network, against planes read off the state and against `torch.nn`."""

import numpy as np
import pytest
import torch
from torch import nn

import aht
import aht_envs
from aht.core.agent import Inputs
from aht.core.backend import backend_of
from aht.core.networks import Conv
from aht.core.trees import tree_index
from aht.runs.lifecycle import plan
from aht_envs.overcooked.layouts import COUNTER, EMPTY_POT, FULL_POT, ONION, PLATE, POT, SOUP
from support import LBF, call


def busy(task, envs):
    """Kitchens after random play, which leaves things in hands, in pots and on counters."""
    game, random = aht_envs.make(task), np.random.default_rng(0)
    state = game.reset(random.random((envs, game.spec.reset_noise), np.float32))
    for _ in range(12):
        actions = random.choice(6, (envs, 2), p=[0.15] * 4 + [0, 0.4]).astype(np.int32)
        state, _ = game.step(state, actions, None)
    return game, state


def planes_of(game, state, seat):
    kitchen, item_plane = game.kitchen, {SOUP: 17, PLATE: 18, ONION: 19}
    planes = np.zeros((len(kitchen.tiles), 20))
    for who, chef in enumerate((seat, 1 - seat)):
        planes[state.cell[chef], [who, 2 + 4 * who + state.facing[chef]]] = 1
        if state.held[chef]:
            planes[state.cell[chef], item_plane[state.held[chef]]] = 1
    for plane, sign in enumerate("PXODS", 10):
        planes[kitchen.cells(sign), plane] = 1
    for cell, tile in enumerate(state.tiles.tolist()):
        if tile >= POT:
            planes[cell, 15:17] = min(3, EMPTY_POT - tile), max(0, FULL_POT - tile)
        elif tile > COUNTER:
            planes[cell, item_plane[tile - COUNTER]] = 1
    return planes.reshape(kitchen.height, kitchen.width, 20)


def all_planes(game, state, seat):
    return np.stack([planes_of(game, tree_index(state, e), seat) for e in range(len(state.time))])


@pytest.mark.parametrize("task", ["cramped_room", "counter_circuit"])
@pytest.mark.parametrize("seat", [0, 1])
def test_the_planes_are_those_of_the_state(task, seat):
    game, state = busy(task, 200)
    expected = all_planes(game, state, seat)
    assert expected.any(axis=(0, 1, 2)).all()
    assert {0, 15, 20} <= set(expected[..., 16].ravel())
    seen = game.observe_varying(state)[:, seat].astype(np.float32)
    np.testing.assert_array_equal(Conv.for_game(game).planes(seen), expected)


def oracle(params, planes):
    """Logits and values from `torch.nn.Conv2d`, as functions of the tensors in `params`."""
    x = torch.tensor(planes, dtype=torch.float32).permute(0, 3, 1, 2)
    for layer, (size, padding) in enumerate([(5, "same"), (3, "same"), (3, "valid")]):
        module = nn.Conv2d(x.shape[1], 25, size, padding=padding)
        weight = params[f"conv.{layer}.kernel"].reshape(size, size, -1, 25).permute(3, 2, 0, 1)
        own = {"weight": weight, "bias": params[f"conv.{layer}.bias"]}
        x = nn.LeakyReLU(0.2)(torch.func.functional_call(module, own, x))
    x = x.permute(0, 2, 3, 1).flatten(1)
    for layer in range(3):
        x = nn.LeakyReLU(0.2)(x @ params[f"trunk.{layer}.kernel"] + params[f"trunk.{layer}.bias"])
    heads = (x @ params[f"{h}.out.kernel"] + params[f"{h}.out.bias"] for h in ("actor", "critic"))
    return torch.cat(tuple(heads), dim=1)


def test_outputs_and_gradients_are_those_of_conv2d(backend):
    game, state = busy("counter_circuit", 6)
    network, random = Conv.for_game(game), np.random.default_rng(1)
    weights = network.initial_weights(random, np.float32)
    params = network.unflatten(weights + random.normal(0, 0.02, len(weights)).astype(np.float32))

    def loss(params, seen):
        _, features = network.encode(params, (), Inputs(seen[None], *[None] * 5))
        logits, values = (network.head(params, head, features[0]) for head in ("actor", "critic"))
        return (logits**2).sum() + values.sum(), logits.reshape(-1)

    def both(params, seen):
        ordered = {name: params[name] for name in network.layout}
        return backend_of(seen).gradient(loss, ordered, seen)

    gradient, logits = call(backend, both, params, game.observe(state)[:, 0])
    leaves = {name: torch.tensor(array, requires_grad=True) for name, array in params.items()}
    expected = oracle(leaves, all_planes(game, state, 0))
    ((expected[:, :6] ** 2).sum() + expected[:, 6].sum()).backward()
    np.testing.assert_allclose(logits, expected[:, :6].detach().ravel(), atol=1e-5)
    flat = np.concatenate([leaf.grad.ravel() for leaf in leaves.values()])
    np.testing.assert_allclose(gradient, flat, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("task", [LBF, "mini-hanabi", "cue"])
def test_a_game_without_a_kitchen_is_refused(task):
    with pytest.raises(aht.UserError, match="network=conv reads the grid of an Overcooked kitchen"):
        plan({"name": "ippo", "network": "conv"}, task, None, steps=None)
    assert not Conv.for_game(aht_envs.make("cramped_room")).fits(aht_envs.make(task))


def test_it_trains_and_loads_again(tmp_path):
    options = {"preset": "smoke", "backend": "torch", "progress": False, "num_steps": 4}
    run = aht.train("ippo", "coord_ring", network="conv", steps=64, out=tmp_path, **options)
    agent, params = run.agents[0]
    assert agent == Conv.for_game(aht_envs.make("coord_ring"), activation=agent.activation)
    assert params["conv.0.bias"].any()
    assert not agent.fits(aht_envs.make("cramped_room"))


@pytest.mark.slow
def test_the_backends_agree():
    assert aht.parity({"name": "ippo", "network": "conv", "num_steps": 8}, "cramped_room").passed
