"""The code that only an accelerator takes, run on CPU devices and on PyTorch's `meta` device."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import aht
import aht.backends.torch as reference
import aht_envs
from aht.algorithms import IPPO, BRDiv
from aht.backends.jax import control, program
from aht.core.trees import named_leaves, tree_index, tree_map
from aht.runs.config import RunConfig
from aht.teammates.catalogue import scripted
from support import LBF, METHODS, make_job, train

SMALL = {"num_envs": 8, "num_steps": 16, "hidden_size": 8}


def weights(state):
    return np.concatenate(
        [x.ravel() for name, x in named_leaves(state) if name.endswith("weights")]
    )


def test_seeds_train_alike_in_a_loop_vectorised_and_in_waves(monkeypatch):
    job = make_job(BRDiv(**SMALL, population_size=2), "cue", 2, range(7))
    looped = weights(train(job)[0])
    monkeypatch.setattr(control, "on_cpu", lambda: False)

    def on_accelerator():
        compiled = job.compile("jax", job.init())
        donated = compiled._state.state.learners.weights
        compiled.run(2)
        assert donated.is_deleted()
        assert len(donated.sharding.device_set) == 2
        np.testing.assert_allclose(weights(compiled.state()), looped, atol=1e-5)
        return compiled.wave, compiled._step.memory_analysis().temp_size_in_bytes

    wave, need = on_accelerator()
    assert wave == 4
    monkeypatch.setattr(program, "_room", lambda device: 0.75 * need)
    assert on_accelerator()[0] < 4


def test_a_seed_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(program, "_room", lambda device: 0)
    job = make_job(IPPO(**SMALL), "levers", 1)
    with pytest.raises(aht.UserError, match="One seed needs"):
        job.compile("jax", job.init())


def test_a_sweep_is_one_batch_that_equals_separate_runs():
    job, rates = make_job(IPPO(**SMALL), "levers", 3, seeds=[5, 5]), [1e-3, 1e-2]
    swept = train(replace(job, sweep=[{"lr": rate} for rate in rates]))[0]
    for row, rate in enumerate(rates):
        alone = train(replace(job, algorithm=replace(job.algorithm, lr=rate)))[0]
        np.testing.assert_array_equal(*(weights(tree_index(s, row)) for s in (swept, alone)))
    assert abs(weights(tree_index(swept, 0)) - weights(tree_index(swept, 1))).max() > 1e-3


@pytest.fixture
def on_meta(monkeypatch):
    """Meta tensors hold no values, so the four operations that read some get stand-ins."""
    monkeypatch.setattr(reference.control, "device", lambda: "meta")
    stand_ins = {
        "random_words": lambda key, counter, blocks: counter.new_empty(2 * blocks),
        "repeat": lambda count, step, carry: step(count, carry),
        "sparse_gradient": lambda loss, params, rows, *_: reference.gradient(loss, params, rows),
        "adam": lambda learner, gradient, *_: learner._replace(weights=learner.weights - gradient),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(reference, name, stand_in)

    @torch.no_grad()
    def devices(job):
        found = set()
        for method in {phase.method for phase in job.phases}:
            arguments = tree_map(reference.asarray, (tree_index(job.init(), 0), job._constants(0)))
            found |= {x.device.type for _, x in named_leaves(job._update(*arguments, method))}
        return found

    return devices


def one_update(name, task, teammates, **settings):
    choice = {"name": name, "num_steps": 1, "update_epochs": 1, "num_minibatches": 1, **settings}
    if name in ("rotate", "minimax"):
        choice["ego"] = {"num_steps": 1, "update_epochs": 1}
    method = RunConfig.choose(choice, task, preset="smoke").algorithm
    return make_job(method, task, 1, teammates=teammates if method.needs_teammates else ())


@pytest.mark.parametrize("name", METHODS)
def test_a_method_keeps_every_array_on_its_device(name, on_meta):
    assert on_meta(one_update(name, "sabotage", ["random"])) == {"meta"}


@pytest.mark.parametrize(
    ("task", "network"), [(LBF, "s5"), ("cramped_room", "lstm"), ("mini-hanabi", "gru")]
)
def test_games_teammates_and_networks_keep_to_their_device(task, network, on_meta):
    teammates = list(scripted(aht_envs.make(task)))
    assert on_meta(one_update("ppo_ego", task, teammates, network=network, priority=1)) == {"meta"}


def test_an_array_left_on_the_cpu_would_be_noticed(on_meta, monkeypatch):
    monkeypatch.setattr("aht_envs.arrays._device", lambda like: "cpu")
    with pytest.raises(RuntimeError, match="device"):
        on_meta(one_update("ippo", "sabotage", ()))
