"""Methods that train teammates and an ego together, on games whose answers are known."""

import math
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import aht_envs
from aht.algorithms import COLE, E3T, PAIRED, ROTATE, Minimax, TrajeDi, cole_solver
from aht.algorithms.trajedi import diversity, smooth
from aht.core.trees import tree_index, tree_map
from aht.learning import PPO, Learning, Samples
from aht.runs.trainer import Trainer
from support import (
    LEVERS,
    Diary,
    all_odds,
    assert_same,
    call,
    final_returns,
    lean,
    make_job,
    restarts,
    train,
)

HEADS, TAILS, SABOTAGE = range(3)
SMALL = {"num_envs": 8, "num_steps": 9, "hidden_size": 8}


def on_torch(job, progress, phase=0):
    """The first seed's context and state."""
    state, constants = tree_map(
        torch.tensor, (tree_index(progress.state, 0), job._constants(0, phase))
    )
    return job._context(constants, constants.first_update), state


@pytest.mark.parametrize("kernel", [0, 0.5, 1])
def test_diversity_is_zero_for_copies_and_ln_n_for_strangers_even_in_long_episodes(backend, kernel):
    member, start = np.tile(np.arange(3, dtype=np.int32), (400, 1)), np.zeros((400, 3), bool)
    copies, strangers = (
        np.full((400, 3, 3), -3.6, "f4"),
        np.float32(np.where(np.eye(3), 0, -60) + np.zeros((400, 1, 1))),
    )
    for scores, expected in ((copies, 0), (strangers, math.log(3))):
        found = call(backend, diversity, scores, member, start, np.float32(kernel))
        np.testing.assert_allclose(found, expected, atol=1e-6)


@given(
    st.lists(st.tuples(st.floats(-5, 5), st.booleans()), min_size=1, max_size=9), st.floats(0, 1)
)
def test_the_two_scans_equal_the_kernel_matrix(steps, kernel):
    x, start = map(np.array, zip(*steps, strict=True))
    time, episode = np.arange(len(x)), start.cumsum()
    matrix = kernel ** abs(time[:, None] - time) * (episode[:, None] == episode)
    found = call("torch", smooth, x[:, None], start[:, None], np.array(kernel))
    np.testing.assert_allclose(found[:, 0], matrix @ x, atol=1e-9)


def test_trajedi_gives_its_members_different_levers():
    def divergence(trajedi):
        job = make_job(trajedi, "levers", 150, range(8))
        odds = all_odds(job, train(job)[0]).astype(float)
        joint = (odds[..., None] * odds[..., None, :]).reshape(8, 3, 9)
        return (joint * np.log(joint / joint.mean(axis=1, keepdims=True))).sum(axis=2).mean(axis=1)

    trajedi = TrajeDi(
        **LEVERS | {"num_envs": 192}, population_size=3, ego_envs=0, diversity_weight=16.0
    )
    assert divergence(trajedi).mean() >= 0.8
    assert divergence(replace(trajedi, diversity_weight=0.0)).max() <= 0.1


def test_coles_priorities_match_the_worked_example():
    payoffs = np.array([[1, 1, 0.2], [1, 1, 0.2], [0.2, 0.2, 1]])
    values = cole_solver.cooperation(payoffs)
    np.testing.assert_allclose(values, [0.02984, 0.02984, 0.00206], atol=1e-5)
    assert values.sum() == pytest.approx(5 / 81)
    np.testing.assert_allclose(cole_solver.by_shapley(payoffs), [0.25, 0.25, 0.5])
    np.testing.assert_allclose(cole_solver.by_returns(payoffs), [0.5, 0.5, 0])
    for solver in (cole_solver.by_shapley, cole_solver.by_returns):
        np.testing.assert_allclose(solver(np.ones((3, 3))), 1 / 3)
        assert solver(np.ones((1, 1))) == 1


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_shapley_values_equal_the_mean_over_all_orderings(size):
    pairs, total = np.random.default_rng(size).random((size, size)), np.zeros(size)
    for order in permutations(range(size)):
        worth = [pairs[np.ix_(order[:k], order[:k])].mean() for k in range(1, size + 1)]
        total[list(order)] += np.diff(worth, prepend=0)
    np.testing.assert_allclose(cole_solver.shapley(pairs), total / math.factorial(size))


def test_coles_ego_is_the_last_member_unless_one_beats_it_in_both_seats():
    assert cole_solver.best_member(np.array([[2, 1], [1, 1]])) == 0
    assert cole_solver.best_member(np.array([[1, 3], [0, 1]])) == 1
    assert cole_solver.best_member(np.ones((3, 3))) == 2


@pytest.mark.parametrize("capacity", [4, 9])
def test_cole_measures_its_members_and_meets_them_by_priority_whatever_its_capacity(capacity):
    """Two members pull lever 0 and one lever 1, which gives the worked example's priorities."""
    cole = COLE(population_size=capacity, num_envs=512, num_steps=8, exploration=0.0, lr=0.0)
    job = make_job(cole, "levers", 1, payoffs=[1, 1])
    job = replace(
        job, phases=[*(p for p in job.phases[:5] if p.method == "measure"), job.phases[5]]
    )
    start = job.init()
    start.state.members[:] = start.state.members[:, :1]
    cole.make_network(job.game).unflatten(start.state.members)["actor.out.bias"][0, :3] = (
        99 * np.eye(2)[[0, 0, 1]]
    )
    trainer = Trainer(job, "torch", start)
    list(trainer.run(3))
    context, state = on_torch(job, trainer.state(), phase=3)
    np.testing.assert_array_equal(
        cole.findings(tree_map(np.array, tree_map(torch.Tensor.numpy, state)))["payoffs"][:3, :3],
        [[1, 1, 0], [1, 1, 0], [0, 0, 1]],
    )
    meetings = cole.update(context, state)[0].meetings.numpy()
    assert (meetings.sum(), meetings[3:].sum()) == (4096, 0)
    np.testing.assert_allclose(meetings[:3] / 4096, [0.25, 0.25, 0.5], atol=0.03)
    # The control: a large bonus evens out whom it meets.
    state = state._replace(meetings=torch.tensor([100] * capacity, dtype=torch.int32))
    evened = replace(cole, exploration=1e3).update(context, state)[0].meetings[:3] - 100
    np.testing.assert_allclose(evened / 4096, 1 / 3, atol=0.03)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_generation_of_cole_is_fresh_or_goes_on_from_the_last(warm_start):
    job = make_job(COLE(**SMALL, population_size=3, lr=0.0, warm_start=warm_start), "levers", 1)
    members = train(job, "torch")[0].state.members[0]
    assert len(np.unique(members, axis=0)) == (1 if warm_start else 3)


def test_coles_self_play_weight_scales_the_whole_self_play_loss():
    def gradient(weight):
        cole = COLE(
            **SMALL, self_play_weight=weight, update_epochs=1, num_minibatches=1, max_grad_norm=1e9
        )
        job = make_job(cole, "cue", 1)
        return train(replace(job, phases=job.phases[:1]), "torch")[0].state.learner.first_moment

    none, once, thrice = map(gradient, (0.0, 1.0, 3.0))
    np.testing.assert_allclose(thrice - none, 3 * (once - none), atol=1e-6)
    self_play_head = COLE(**SMALL).make_network(aht_envs.make("cue")).unflatten
    assert self_play_head(none)["critic.out.bias"][0, 0] == 0
    assert self_play_head(once)["critic.out.bias"][0, 0] != 0


def against_heads(method, updates=150):
    """The teammate's odds [seed, action] beside an ego that is frozen on heads."""
    job = make_job(method, "sabotage", updates, range(8))
    start = job.init()
    lean(method.ego, job.game, start.state.ego, [1, 1e-9, 1e-9])
    state = train(job, start=start)[0]
    assert_same(state.state.ego.weights, start.state.ego.weights)
    return all_odds(job, state)[:, 0]


FROZEN = PPO(num_envs=4, num_steps=1, hidden_size=4, lr=0.0)


@pytest.mark.parametrize(
    "regret",
    ["released", *(pytest.param(r, marks=pytest.mark.slow) for r in ("paper", "per_trajectory"))],
)
def test_rotates_teammate_plays_what_only_its_responder_can_answer(regret):
    odds = against_heads(ROTATE(**LEVERS, population_size=1, ego=FROZEN, regret=regret), 300)
    assert odds[:, TAILS].min() >= 0.9


def test_minimax_sabotages_and_without_its_sign_it_cooperates(monkeypatch):
    minimax = Minimax(**LEVERS, population_size=1, ego=FROZEN)
    assert against_heads(minimax)[:, SABOTAGE].min() >= 0.9
    monkeypatch.setattr(Samples, "weighted", lambda samples, weight: samples)
    assert against_heads(minimax)[:, HEADS].min() >= 0.9


def test_paired_finds_the_regret_only_with_a_shared_scale(monkeypatch):
    paired = PAIRED(**LEVERS, ego=Learning(hidden_size=4, lr=0.0))
    assert against_heads(paired, 300)[:, TAILS].min() >= 0.9
    objective = PAIRED.objective
    monkeypatch.setattr(PAIRED, "objective", lambda *arguments, **_: objective(*arguments))
    assert against_heads(paired, 300)[:, TAILS].mean() < 0.9


def test_paired_trains_all_three_in_its_first_update():
    job = make_job(PAIRED(**SMALL), "sabotage", 1)
    for before, after in zip(job.init().state[:3], train(job, "torch")[0].state[:3], strict=True):
        assert abs(before.weights - after.weights).max() > 1e-4


@pytest.mark.parametrize(
    ("method", "met"), [(ROTATE, [{0}, {0, 1}, {0, 1, 2}]), (Minimax, [{0}, {1}, {2}])]
)
def test_each_iteration_adds_one_teammate_and_each_side_learns_only_in_its_turn(method, met):
    job = make_job(
        method(**SMALL, population_size=3, ego=PPO(**SMALL | {"num_envs": 32})), "cue", 2
    )
    trainer = Trainer(job, "torch", job.init())
    for iteration in range(3):
        first = tree_index(trainer.state().state, 0)
        list(trainer.run(2))
        second = tree_index(trainer.state().state, 0)
        assert first.ego.steps == first.learners["teammate"].steps == 0
        assert_same(first.ego, second.ego)
        assert second.kept["teammate"].any(axis=1).sum() == iteration + 1
        assert_same(second.kept["teammate"][iteration], second.learners["teammate"].weights)
        assert (first.learners["teammate"].weights != second.learners["teammate"].weights).any()
        list(trainer.run(1))
        assert (
            set(trainer.state().state.carries["practice"].table.members[0, :, 1]) == met[iteration]
        )
        list(trainer.run(1))
        third = tree_index(trainer.state().state, 0)
        assert_same(second.kept["teammate"], third.kept["teammate"])
        assert_same(third.kept["ego"][iteration], third.ego.weights)
        assert (second.ego.weights != third.ego.weights).any()


def test_the_ego_trains_with_its_own_settings():
    job = make_job(Minimax(**SMALL, population_size=1, lr=0.0, ego=PPO(**SMALL, lr=0.1)), "cue", 1)
    before, after = job.init().state, train(job, "torch")[0].state
    assert abs(before.ego.weights - after.ego.weights).max() > 0.05
    assert_same(before.learners["teammate"].weights, after.kept["teammate"][:, 0])


def test_rotates_responder_takes_over_from_states_of_that_updates_cross_play(monkeypatch):
    job = make_job(ROTATE(**SMALL, population_size=1, ego=FROZEN), Diary(), 3)
    for starts, visited in restarts(monkeypatch, job, "takeover", "cross_play"):
        assert starts <= visited
        assert max(time for time, *_ in starts) > 0


@pytest.mark.parametrize("regret", ["released", "paper", "per_trajectory"])
def test_rotates_signals_follow_their_formulas_and_train_no_critic(regret):
    rotate = ROTATE(
        **SMALL, population_size=1, ego=FROZEN, regret=regret, vf_coef=0.0, self_play_weight=3.0
    )
    job = make_job(rotate, "sabotage", 1)
    start = job.init()
    critic = rotate.make_network(job.game).unflatten(start.state.learners["teammate"].weights)
    critic["critic.out.kernel"][:], critic["critic.out.bias"][:] = 0, [5, 7]
    context, state = on_torch(job, start)
    played = rotate.lineup(job.game, state).collect(state.carries, 9, context.noise)[1]
    formulas = {
        "released": [lambda r: 3 * 5 - r, lambda r: 3 * r - 7, lambda r: r - 5],
        "paper": [lambda r: 5 - r, lambda r: r - 5, lambda r: r - 5],
        "per_trajectory": [lambda r: 7 - r, lambda r: r - 5],
    }
    for term, (_, rollout), formula in zip(
        rotate.terms(played), played.values(), formulas[regret], strict=True
    ):
        torch.testing.assert_close(term.signal, formula(rollout.after.rewards[..., 1].T))
    trained = job.outputs(train(job, "torch", start)[0])["population"][0].params[0]
    for name, before in critic.items():
        assert (trained[name] == before).all() == name.startswith("critic")


def test_e3t_learns_a_convention_beside_a_partner_that_errs():
    def outcome(e3t):
        job = make_job(e3t, "levers", 200, range(4), payoffs=[1, 1, 1])
        state, metrics = train(job)
        assert (all_odds(job, state, "agent") ** 2).sum(axis=2).min() >= 0.95
        return final_returns(metrics, last=20)

    np.testing.assert_allclose(outcome(E3T(**LEVERS, epsilon=0.3)), 0.8, atol=0.03)
    assert outcome(E3T(**LEVERS, epsilon=0.0)).min() > 0.95


def test_e3ts_partner_moves_by_the_formula():
    job = make_job(E3T(**SMALL, copy_rate=0.25), "cue", 1)
    before, after = job.init().state, train(job, "torch")[0].state
    assert (before.partner != after.learner.weights).any()
    assert_same(after.partner, 0.75 * before.partner + 0.25 * after.learner.weights)
