"""Helpers shared by the tests."""

from functools import cache

import jax
import numpy as np
import torch

import aht_envs
from aht.core.backend import load_backend
from aht.core.population import Population
from aht.core.trees import named_leaves, tree_index, tree_map, tree_stack
from aht.evaluation.heldout import meet
from aht.runs.job import Job
from aht.teammates.catalogue import scripted_population

SHIPPED_TASKS = list(aht_envs.TASKS)  # Before any test registers its own.
LBF = "lbf_7x7_nolevels"
LBF_TASKS = [LBF, "lbf_7x7_levels", "lbf_12x12", "lbf_12x12_nolevels"]


@cache
def _jitted(function):
    return jax.jit(function)


def call(library, function, *arguments):
    """Call a pure function on one array library, under jit for JAX, from and to NumPy."""
    if library == "numpy":
        return function(*tree_map(_read_only, arguments))
    if library == "jax":
        return tree_map(np.array, _jitted(function)(*arguments))
    return tree_map(lambda x: x.detach().numpy(), function(*tree_map(torch.tensor, arguments)))


def _read_only(array):
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def call_compiled(backend, function, argument):
    """Call a function inside a backend's program, as training does."""
    program = load_backend(backend).compile(
        lambda s, c: (s, function(c)), (), tree_stack([argument])
    )
    return tree_index(program.run(1), (0, 0))


def make_job(algorithm, task, updates, seeds=(0,), teammates=(), **task_options):
    game = aht_envs.make(task, **task_options) if isinstance(task, str) else task
    if teammates and not isinstance(teammates, Population):
        teammates = scripted_population(game, teammates)
    return Job(algorithm, game, list(seeds), updates, [teammates] * len(seeds) if teammates else [])


def train(job, backend="jax"):
    """The final state and every update's metrics."""
    program = job.compile(backend, job.init())
    metrics = program.run(job.total_updates)
    return program.state(), metrics


def final_returns(metrics, last=5):
    return metrics.tally.returns[-last:].sum(0) / metrics.tally.episodes[-last:].sum(0)


def play(game, egos, teammates, episodes, backend="jax"):
    """Returns [ego, teammate, episode], in alternating seats."""
    return meet(game, egos, teammates, np.arange(episodes) % game.spec.num_seats, backend).returns


def assert_same(first, second):
    """Two trees have the same names, dtypes and bits."""
    first, second = dict(named_leaves(first)), dict(named_leaves(second))
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name, strict=True)
