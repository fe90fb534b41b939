"""Each method solves a game whose answer is known, and fails with its mechanism off."""

from dataclasses import replace

import numpy as np
import pytest

from aht.algorithms import FCP, IPPO, PPOEgo
from aht.core.trees import tree_index
from support import final_returns, make_job, play, train

LEVERS = {"num_envs": 64, "num_steps": 4, "lr": 3e-3, "hidden_size": 16}
ALWAYS = ["always_0", "always_1", "always_2"]


def lever_odds(game, policy):
    """An MLP's action probabilities in a one-round game, computed apart from the library."""
    x = game.observe(game.reset(np.zeros((1, 0))))[0, 0]
    for layer in ("0", "1", "out"):
        x = x @ policy.params[f"actor.{layer}.kernel"] + policy.params[f"actor.{layer}.bias"]
        x = np.exp(x) if layer == "out" else np.tanh(x)
    return x / x.sum()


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


@pytest.mark.parametrize(("network", "low", "high"), [("gru", 0.9, 1), ("mlp", 0, 0.6)])
def test_recall_needs_memory(network, low, high):
    # With little entropy, both seats settle on one constant answer before memory is of use.
    ippo = IPPO(network=network, num_envs=64, num_steps=7, lr=3e-3, ent_coef=0.1)
    returns = final_returns(train(make_job(ippo, "recall", 200, range(4)))[1], last=10)
    assert ((low <= returns) & (returns <= high)).all(), returns


@pytest.mark.parametrize("num_envs", [64, 48], ids=["drawn", "in blocks"])
def test_only_a_recurrent_ego_follows_the_cue(num_envs):
    def by_partner(network):
        ego = PPOEgo(network=network, num_envs=num_envs, num_steps=12, lr=3e-3)
        job = make_job(ego, "cue", 200, range(2), ALWAYS)
        egos = [agent.policy(0) for agent in job.outputs(train(job)[0])["agent"]]
        return play(job.game, egos, job.teammates[0], 256).mean(axis=2)

    assert by_partner("gru").min() >= 6.5
    assert by_partner("mlp").mean(axis=1).max() <= 3.6


def test_an_ego_answers_its_teammate_instead_of_playing_the_best_lever():
    job = make_job(PPOEgo(**LEVERS, network="mlp"), "levers", 60, range(2), ["always_2"])
    assert final_returns(train(job)[1]).min() >= 0.57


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
        patch.setattr("aht.algorithms.fcp._of_member", lambda context, member: context)
        assert len(last_levers(make_job(fcp, "levers", 100, payoffs=[1, 1, 1]))) == 1


def test_fcp_by_return_keeps_the_checkpoint_nearest_half_the_final_return():
    job = make_job(FCP(population_size=1, num_checkpoints=5, by_return=True), "levers", 4)
    state = job.init()
    state.state.checkpoints.returns[:] = [0, 0.1, 0.3, 0.45, 0.8]
    state.state.checkpoints.weights[:] = np.arange(5)[:, None, None]
    (bank,) = job.outputs(state)["population"][0].banks
    assert bank.params["critic.out.bias"].ravel().tolist() == [0, 3, 4]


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
