"""Teammate generators on games whose answers are known, each with a control."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from aht.algorithms import FCP, MEP, BRDiv, CoMeDi, LBRDiv
from aht.algorithms.lbrdiv import Multipliers, lagrangian
from aht.learning import Context
from support import LEVERS, Diary, all_odds, lean, lever_odds, make_job, restarts, terms_of, train

GENTLE = LEVERS | {"update_epochs": 1, "num_minibatches": 2}
"""With faster learners, both pairs can jump to the other lever at once and be stuck there."""


def test_fcp_keeps_untrained_and_trained_members_that_differ():
    def last_levers(job):
        population = job.outputs(train(job)[0])["population"][0]
        odds = np.array(
            [lever_odds(job.game, population.policy(m)) for m in range(len(population))]
        )
        assert len(set(population.names)) == 36
        self_play = (odds**2).sum(axis=1).reshape(12, 3)
        np.testing.assert_allclose(self_play[:, 0], 1 / 3, atol=0.01)
        assert self_play[:, 2].min() >= 0.95
        return set(odds[2::3].argmax(axis=1))

    fcp = FCP(**LEVERS, population_size=12, num_checkpoints=3)
    assert len(last_levers(make_job(fcp, "levers", 100, payoffs=[1, 1, 1]))) >= 2
    with pytest.MonkeyPatch.context() as patch:  # The control: all runs share their noise.
        patch.setattr(Context, "of_member", lambda context, member: context)
        assert len(last_levers(make_job(fcp, "levers", 100, payoffs=[1, 1, 1]))) == 1


def test_fcp_by_return_keeps_the_checkpoint_nearest_half_the_final_return():
    job = make_job(FCP(population_size=1, num_checkpoints=5, by_return=True), "levers", 4)
    state = job.init()
    state.state.checkpoints.returns[:] = [0, 0.1, 0.3, 0.45, 0.8]
    state.state.checkpoints.weights[:] = np.arange(5)[:, None, None]
    (bank,) = job.outputs(state)["population"][0].banks
    assert bank.params["critic.out.bias"].ravel().tolist() == [0, 3, 4]


def two_pairs(method, updates=150):
    """Both pairs start out preferring lever 0. Gives C [seed, i, j] and the metrics."""
    job = make_job(method, "levers", updates, range(8), payoffs=[1, 1])
    start = job.init()
    lean(method, job.game, start.state.learners, [[0.98, 0.02], [0.6, 0.4]])
    state, metrics = train(job, start=start)
    return all_odds(job, state) @ all_odds(job, state, "responders").mT, metrics


def separate(payoffs):
    return (payoffs[:, [0, 1], [0, 1]] >= 0.95).all() and (payoffs[:, [0, 1], [1, 0]] <= 0.1).all()


def test_brdiv_pushes_the_second_pair_off_the_first_ones_lever():
    brdiv = BRDiv(**LEVERS, population_size=2, cross_play_weight=1.0)
    assert separate(two_pairs(brdiv)[0])
    assert two_pairs(replace(brdiv, cross_play_weight=0.0))[0].min() >= 0.9


def test_lbrdivs_multipliers_rise_until_the_pairs_separate_and_then_fall():
    lbrdiv = LBRDiv(**GENTLE, population_size=2, margin=0.5, multiplier_lr=0.5)
    payoffs, metrics = two_pairs(lbrdiv, 300)
    multipliers = metrics.diagnostics["multipliers"]
    assert separate(payoffs)
    assert multipliers.max(axis=0).min() > 1
    assert not multipliers[-1].any()
    assert two_pairs(replace(lbrdiv, multiplier_lr=0.0))[0].min() >= 0.9
    infeasible = two_pairs(replace(lbrdiv, margin=1.5))[1].diagnostics["multipliers"]
    assert (np.diff(infeasible, axis=0) > 0).all()


def test_lbrdivs_weights_are_the_gradient_of_its_lagrangian():
    alpha, beta = torch.rand((2, 3, 3), generator=torch.Generator().manual_seed(0)) * (
        1 - torch.eye(3)
    )
    c = torch.zeros((3, 3), requires_grad=True)
    slack = (
        alpha[i, j] * (c[i, i] - c[j, i]) + beta[i, j] * (c[i, i] - c[i, j])
        for i, j in np.ndindex(3, 3)
    )
    (c.trace() + sum(slack)).backward()
    torch.testing.assert_close(lagrangian(Multipliers(alpha, beta, None, None)), c.grad)


def test_lbrdiv_moves_each_multiplier_by_its_own_constraint_if_that_has_an_estimate():
    estimate, known = np.array([[1, 0.9, 0], [0.7, 1, 0], [0, 0, 0]]), np.ones((3, 3), bool)
    known[2] = known[:, 2] = False
    zeros = np.zeros((3, 3))
    moved = LBRDiv(margin=0.5)._tightened(Multipliers(zeros, zeros, estimate, known), rate=1.0)
    np.testing.assert_allclose(moved.alpha, [[0, 0.2, 0], [0.4, 0, 0], [0, 0, 0]])
    np.testing.assert_allclose(moved.beta, [[0, 0.4, 0], [0.2, 0, 0], [0, 0, 0]])


def test_comedi_finds_a_new_lever_for_each_member():
    def distinct_levers(comedi):
        job = make_job(comedi, "levers", 150, range(8))
        return [len(set(levers)) for levers in all_odds(job, train(job)[0]).argmax(axis=2)]

    comedi = CoMeDi(**LEVERS, cross_play_weight=2.0, mixed_play_weight=0.5, selection_episodes=32)
    assert distinct_levers(comedi) == [3] * 8
    assert max(distinct_levers(replace(comedi, cross_play_weight=0.0))) < 3


def test_comedis_mixed_play_starts_from_states_of_its_mixed_stream(monkeypatch):
    job = make_job(CoMeDi(population_size=2, num_envs=8, num_steps=9), Diary(), 2)
    for starts, visited in restarts(monkeypatch, job, "mixed_play", "mix"):
        assert starts <= visited
        assert max(time for time, *_ in starts) > 0


def test_comedis_terms_have_their_own_heads_and_weights_and_its_rival_is_the_best_match(
    monkeypatch,
):
    """The new member pulls lever 1, and so does the second of three earlier ones."""
    comedi = CoMeDi(
        **LEVERS, population_size=4, cross_play_weight=0.8, mixed_play_weight=0.3, warmup=0.4
    )
    job = make_job(comedi, "levers", 2)
    job = replace(job, phases=job.phases[3:])
    start, network = job.init(), comedi.make_network(job.game)
    network.unflatten(start.state.members)["actor.out.bias"][0, :3] = 99 * np.eye(3)
    lean(comedi, job.game, start.state.learner, [1e-9, 1, 1e-9])
    _, (own, cross, mixed) = terms_of(monkeypatch, job, start)
    assert [term.head.unique().tolist() for term in (own, cross, mixed)] == [[0], [2], [0]]
    assert [term.weight.unique().item() for term in (own, cross, mixed)] == pytest.approx(
        [1, -0.2, 0.3]
    )


@pytest.mark.parametrize(
    ("method", "weights", "exploration"),
    [
        (BRDiv(**LEVERS, cross_play_weight=2.0), np.where(np.eye(3), 7.5, -1.5), [1, 1, 1]),
        (LBRDiv(**LEVERS), 1.5 * np.array([[3, 0, 0], [-2, 1, 0], [0, 0, 1]]), [1.5, 0.5, 0.5]),
    ],
)
def test_both_sides_of_a_pair_get_its_weight_and_know_whom_they_met(
    method, weights, exploration, monkeypatch
):
    job = make_job(method, "levers", 1)
    start = job.init()
    if start.state.multipliers:
        start.state.multipliers.alpha[0, 0, 1] = 2
    (teammates,), (responders,) = terms_of(monkeypatch, job, start)
    assert (teammates.head == responders.member).all()
    assert (responders.head == teammates.member).all()
    for side in (teammates, responders):
        np.testing.assert_allclose(side.weight, weights[teammates.member, responders.member])
        np.testing.assert_allclose(side.exploration, np.array(exploration)[side.member])


def test_mep_spreads_its_population_over_the_levers():
    def entropies(mep):
        job = make_job(mep, "levers", 200, range(8))
        mean = all_odds(job, train(job)[0])[:, 2::3].mean(axis=1)
        return -(mean * np.log(mean)).sum(axis=1)

    mep = MEP(**LEVERS, population_size=3, entropy_weight=0.5)
    assert entropies(mep).mean() >= 0.9
    assert entropies(replace(mep, entropy_weight=0.0)).max() <= 0.1


def test_meps_bonus_is_not_in_the_logged_return():
    job = make_job(MEP(**LEVERS, entropy_weight=0.5), "levers", 2, payoffs=[0, 0, 0])
    metrics = train(job, "torch")[1]
    assert not metrics.tally.returns.any()
    assert metrics.diagnostics["population_entropy"][0] == pytest.approx(np.log(3), abs=0.01)
