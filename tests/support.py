"""Helpers shared by the tests."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
import torch

import aht_envs
from aht.core.algorithm import ALGORITHMS, Metrics
from aht.core.backend import load_backend
from aht.core.population import Population
from aht.core.trees import named_leaves, tree_concat, tree_index, tree_map, tree_stack
from aht.evaluation.heldout import meet
from aht.learning import Learning, Lineup
from aht.runs.files import read_arrays
from aht.runs.job import Job
from aht.runs.trainer import Trainer
from aht.teammates.catalogue import scripted_population
from aht_envs import Game, Outcome, Spec
from aht_envs.arrays import draw_below, namespace

SHIPPED_TASKS = list(aht_envs.TASKS)  # Before any test registers its own.
TEAM_TASKS = [name for name in SHIPPED_TASKS if not aht_envs.TASKS[name].objectives]
METHODS = [
    name
    for name in ALGORITHMS
    if ALGORITHMS[name].__module__.startswith(("aht.algorithms", "aht.human"))
    and not ALGORITHMS[name].needs_data
]
LEVERS = {"num_envs": 64, "num_steps": 4, "lr": 3e-3, "hidden_size": 16}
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
    """`updates` is the length of each phase."""
    game = aht_envs.make(task, **task_options) if isinstance(task, str) else task
    if teammates and not isinstance(teammates, Population):
        teammates = scripted_population(game, teammates)
    phases, teams = algorithm.phases(game, 10**12), [teammates] * len(seeds) if teammates else []
    return Job(algorithm, game, list(seeds), phases, teams).shortened(updates)


def train(job, backend="jax", start=None):
    """The final state and every update's metrics; of several phases, only their tallies."""
    trainer = Trainer(job, backend, start or job.init())
    phases = list(trainer.run(job.total_updates))
    whole = phases[0] if len(phases) == 1 else Metrics(tree_concat([m.tally for m in phases]), {})
    return trainer.state(), whole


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


def assert_same_run(first, second):
    files = sorted(p.relative_to(first.path) for p in first.path.rglob("*.safetensors"))
    assert len(files) >= 2
    for file in files:
        assert_same(read_arrays(first.path / file)[0], read_arrays(second.path / file)[0])
        metrics = file.with_name("metrics.csv")
        assert (first.path / metrics).read_bytes() == (second.path / metrics).read_bytes()
    assert first.result | {"seconds": 0} == second.result | {"seconds": 0}


def lever_odds(game, policy):
    """An MLP's action probabilities in a one-round game, computed apart from the library."""
    x = game.observe(game.reset(np.zeros((1, 0))))[0, 0]
    for layer in ("0", "1", "out"):
        x = x @ policy.params[f"actor.{layer}.kernel"] + policy.params[f"actor.{layer}.bias"]
        x = np.exp(x) if layer == "out" else np.tanh(x)
    return x / x.sum()


def all_odds(job, state, output="population"):
    """`lever_odds` of one output, [seed, member, action]."""
    return np.array(
        [
            [lever_odds(job.game, members.policy(m)) for m in range(len(members))]
            for members in job.outputs(state)[output]
        ]
    )


def lean(method, game, learner, odds):
    """Make a fresh NumPy learner start with these action probabilities."""
    method.make_network(game).unflatten(learner.weights)["actor.out.bias"][...] = np.log(odds)


class Page(NamedTuple):
    time: Any
    story: Any


@dataclass(frozen=True)
class Diary(Game):
    """Six steps, and a state that tells one episode's history from every other's."""

    spec = Spec(
        2, 2, np.zeros(1, np.int32), np.full(1, 6, np.int32), 6, reset_noise=1, short_episode=6
    )

    def reset(self, noise):
        story = draw_below(2**16, noise[:, 0])
        return Page(story * 0, story)

    def step(self, state, actions, noise):
        xp, over = namespace(actions), state.time == 5
        reward = xp.astype(actions == xp.flip(actions, axis=1), xp.float32)
        story = 4 * state.story + 2 * actions[:, 0] + actions[:, 1]
        return Page(state.time + 1, story), Outcome(reward, reward, over, over & ~over)

    def observe(self, state):
        return namespace(state.time).stack([state.time] * 2, axis=1)[..., None]


def restarts(monkeypatch, job, restarted, source):
    """Train on a `Diary`. For each update, the (time, story, seat) at which one stream started, and
    those that another visited."""
    collect, found = Lineup.collect, []

    def places(table, rows):
        return set(zip(*(x[rows].tolist() for x in (*table.state, table.seat)), strict=True))

    def spy(*arguments):
        carries, played = collect(*arguments)
        if restarted in played:
            own, other = (played[name].rollout.visited for name in (restarted, source))
            found.append((places(own, own.length == 0), places(other, slice(None))))
        return carries, played

    monkeypatch.setattr(Lineup, "collect", spy)
    train(job, "torch")
    assert found
    return found


def terms_of(monkeypatch, job, start=None):
    """The groups of samples behind each loss that training on PyTorch sets up."""
    objective, found = Learning.objective, []

    def spy(method, game, groups, **options):
        found.append(groups)
        return objective(method, game, groups, **options)

    monkeypatch.setattr(Learning, "objective", spy)
    train(job, "torch", start)
    return found
