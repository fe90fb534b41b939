"""Self-play solves games whose answers are known, and fails with its mechanism off."""

from dataclasses import replace

import numpy as np
import pytest

from aht.algorithms import IPPO, OtherPlay
from aht.core.trees import tree_index
from support import LEVERS, final_returns, lean, lever_odds, make_job, train


@pytest.mark.parametrize("share", [True, False])
def test_ippo_finds_the_best_lever(share):
    def odds_of_best(**settings):
        job = make_job(IPPO(**LEVERS | settings, share_parameters=share), "levers", 100, range(8))
        agents = job.outputs(train(job)[0])["agent"]
        assert len(agents[0]) == (1 if share else 2)
        return [lever_odds(job.game, seats.policy(-1))[0] for seats in agents]

    assert min(odds_of_best()) > 0.95
    assert max(odds_of_best(lr=0.0)) < 0.4


def test_ippo_finds_the_best_lever_on_torch():
    assert final_returns(train(make_job(IPPO(**LEVERS), "levers", 60), "torch")[1]) > 0.95


@pytest.mark.parametrize(
    ("network", "low", "high"), [("gru", 0.9, 1), ("lstm", 0.9, 1), ("s5", 0.9, 1), ("mlp", 0, 0.6)]
)
def test_recall_needs_memory(network, low, high):
    # With little entropy, both seats settle on one constant answer before memory is of use.
    ippo = IPPO(network=network, num_envs=64, num_steps=7, lr=3e-3, ent_coef=0.1)
    returns = final_returns(train(make_job(ippo, "recall", 200, range(4)))[1], last=10)
    assert ((low <= returns) & (returns <= high)).all(), returns


@pytest.mark.parametrize(("updates", "due"), [(7, [0, 2, 4, 5, 7]), (2, [0, 1, 1, 2, 2])])
def test_checkpoints_are_evenly_spaced_from_untrained_to_final(updates, due):
    job = make_job(IPPO(**LEVERS), "levers", updates)
    program = job.compile("torch", job.init())
    history = [program.state().state.learners[0].weights[0]]
    for _ in range(updates):
        program.run(1)
        history.append(program.state().state.learners[0].weights[0])
    kept = program.state().state.checkpoints.weights[0, :, 0]
    np.testing.assert_array_equal(kept, np.array(history)[due])


def test_the_rate_falls_linearly():
    """Update 3 of 4 with decay equals an update at a quarter of the rate."""

    def fourth_update(ippo):
        job = make_job(ippo, "levers", 4)
        program = job.compile("torch", job.init()._replace(update=np.int32([3])))
        program.run(1)
        return tree_index(program.state().state.learners[0], 0).weights

    ippo = IPPO(**LEVERS)
    steady = replace(ippo, anneal_lr=False)
    np.testing.assert_allclose(
        fourth_update(ippo), fourth_update(replace(steady, lr=ippo.lr / 4)), atol=1e-7
    )
    assert abs(fourth_update(ippo) - fourth_update(steady)).max() > 1e-3


@pytest.mark.parametrize(("method", "lever"), [(OtherPlay, 9), (IPPO, 0)])
def test_only_other_play_gives_up_the_levers_that_cannot_be_told_apart(method, lever):
    job = make_job(method(**LEVERS), "levers", 100, range(8), payoffs=[1] * 9 + [0.9])
    start = job.init()
    lean(job.algorithm, job.game, start.state.learners[0], [0.4, *[0.05] * 8, 0.2])
    agents = job.outputs(train(job, start=start)[0])["agent"]
    assert min(lever_odds(job.game, agent.policy(0))[lever] for agent in agents) > 0.95
