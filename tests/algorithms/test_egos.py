"""Ego learners on games whose answers are known, each with a control."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import aht
from aht.algorithms import LIAM, MeLIBA, PPOEgo
from aht.algorithms.meliba import gaussian_kl
from aht.core.trees import tree_index, tree_map
from aht.learning.priority import Standings
from aht.learning.samples import replay
from support import LEVERS, assert_same, call, make_job, play, train

ALWAYS = ["always_0", "always_1", "always_2"]
CUE = {"num_envs": 48, "num_steps": 12, "lr": 3e-3}
MODEL = {"model_size": 32, "latent_size": 8, "model_lr": 3e-3}


def on_cue(ego, updates=200):
    """The job, its final state, and returns [seed, partner]."""
    job = make_job(ego, "cue", updates, range(2), ALWAYS)
    state = train(job)[0]
    egos = [agent.policy(0) for agent in job.outputs(state)["agent"]]
    return job, state, play(job.game, egos, job.teammates[0], 256).mean(axis=2)


def whole_episodes(job, state):
    """The first seed's network, parameters and samples of 8 rounds, on PyTorch."""
    state, constants = tree_map(torch.tensor, (tree_index(state.state, 0), job._constants(0)))
    context, ego = job._context(constants, constants.seed), job.algorithm
    stream = ego.stream(context, state.learner)
    carry = state.carry._replace(ended=torch.ones_like(state.carry.ended))
    samples = ego.samples(stream, stream.collect(carry, 8, context.noise)[1])
    return *stream.sides[0].population.policy(0), samples


@pytest.mark.parametrize(("network", "num_envs"), [("gru", 64), ("lstm", 48), ("s5", 48)])
def test_a_recurrent_ego_follows_the_cue(network, num_envs):
    assert on_cue(PPOEgo(**CUE | {"num_envs": num_envs}, network=network))[2].min() >= 6.5


def test_an_ego_without_memory_cannot():
    assert on_cue(PPOEgo(**CUE, network="mlp"))[2].mean(axis=1).max() <= 3.6


def test_a_best_response_answers_its_teammate_instead_of_playing_the_best_lever(tmp_path):
    def fresh_returns(name, **settings):
        settings = LEVERS | {"network": "mlp", "steps": 20_000, "progress": False} | settings
        run = aht.train(
            "ppo_br", "levers", teammates=ALWAYS, member=2, out=tmp_path / name, **settings
        )
        assert run.result["best_response"]["columns"] == ["always_2"]
        return np.ravel(run.result["best_response"]["returns"])

    assert 0.57 <= fresh_returns("trained") <= 0.6 + 1e-6
    assert fresh_returns("control", lr=0) < 0.3
    with pytest.raises(aht.UserError, match="answers one teammate, not 3"):
        aht.train("ppo_br", "levers", teammates=ALWAYS)


def test_liam_predicts_its_teammate_once_it_can_and_only_by_its_own_loss():
    def accuracy_by_round(job, state):
        network, params, samples = whole_episodes(job, state)
        log_policy = network.decode(params, replay(network, params, samples)[2].belief)[1]
        return (log_policy.argmax(-1) == samples.extra.action).float().mean(dim=(0, 2))

    def encoder(job, state):
        params = job.outputs(state)["agent"][0].params[0]
        return {name: x for name, x in params.items() if name.startswith("encoder")}

    liam = LIAM(**CUE, **MODEL)
    job, state, returns = on_cue(liam)
    accuracy = accuracy_by_round(job, state)
    assert accuracy[2:].min() >= 0.95
    assert accuracy[0] <= 0.45
    assert returns.min() >= 6.5

    job, state, _ = on_cue(replace(liam, reconstruction_coef=0.0))
    assert_same(encoder(job, state), encoder(job, job.init()))
    assert accuracy_by_round(job, state)[2:].min() < 0.95


@pytest.fixture(scope="module")
def meliba():
    return on_cue(MeLIBA(**CUE, **MODEL, anchors=4, horizon=4))


def surprise(job, state):
    """MeLIBA's −log p as [k − t, episode, t]."""
    network, params, samples = whole_episodes(job, state)
    normal = torch.randn((48, 8, 16), generator=torch.Generator().manual_seed(0))
    features, anchors = replay(network, params, samples)[2], torch.arange(8).expand(48, 8)
    return job.algorithm.surprise(network, params, features, samples, anchors, normal)


def test_meliba_predicts_its_teammate_once_it_can(meliba):
    job, state, returns = meliba
    by_round = surprise(job, state)[0].mean(dim=0)
    assert by_round[0] >= 1.0
    assert by_round[2:].max() <= 0.3
    assert returns.min() >= 6.5
    control = on_cue(replace(job.algorithm, reconstruction_coef=0.0))
    assert surprise(*control[:2])[0].mean(dim=0)[2:].min() > 1.0


def test_meliba_decodes_up_to_the_end_of_the_episode_or_rollout(meliba):
    job = meliba[0]
    network, params, samples = whole_episodes(job, job.init())
    samples.inputs.start[:, 5] = True
    features, anchors = replay(network, params, samples)[2], torch.arange(8).expand(48, 8)
    found = job.algorithm.surprise(
        network, params, features, samples, anchors, torch.zeros(48, 8, 16)
    )
    assert (found[:, 0] > 0).sum(dim=0).tolist() == [4, 4, 3, 2, 1, 3, 2, 1]


@pytest.mark.parametrize("field", ["others_previous_actions", "previous_reward"])
def test_what_happens_at_a_step_reaches_the_belief_only_at_the_next(meliba, field):
    network, params, samples = whole_episodes(*meliba[:2])
    told = samples.inputs
    assert (told.others_previous_actions[:, 4] == samples.extra.action[:, 3]).all()
    changed = getattr(told, field).clone()
    changed[:, 4] = (changed[:, 4] + 1) % 2
    other = samples._replace(inputs=told._replace(**{field: changed}))
    gaps = (
        replay(network, params, samples)[2].belief - replay(network, params, other)[2].belief
    ).abs()
    assert not gaps[:, :4].any()
    assert gaps[:, 4].max() > 1e-3


def test_the_divergence_of_beliefs_equals_pytorchs():
    belief, prior = torch.randn((2, 5, 6), generator=torch.Generator().manual_seed(0))
    q, p = (torch.distributions.Normal(x[:, :3], (x[:, 3:] / 2).exp()) for x in (belief, prior))
    torch.testing.assert_close(
        gaussian_kl(belief, prior), torch.distributions.kl_divergence(q, p).sum(1)
    )


@pytest.mark.parametrize(
    ("returns", "seen", "power", "odds"),
    [
        ([3, 1, 2], [1, 1, 1], 1, [1, 3, 2]),
        ([3, 1, 2], [1, 1, 1], 0, [1, 1, 1]),
        ([3, 1, 0], [1, 1, 0], 2, [1, 9, 4]),
        ([0, 0, 0], [0, 0, 0], 1, [1, 1, 1]),
    ],
)
def test_priority_goes_by_rank_and_an_unseen_pair_has_the_mean(backend, returns, seen, power, odds):
    standings = Standings(np.float32(returns)[:, None], np.bool_(seen)[:, None])
    found = call(backend, Standings.odds, standings, np.float32(power))[:, 0]
    np.testing.assert_allclose(found / found.sum(), np.divide(odds, sum(odds)), atol=1e-6)


def test_an_ego_with_priority_meets_most_the_teammate_that_it_does_worst_with():
    def share_of_saboteur(priority):
        ego = PPOEgo(**LEVERS | {"lr": 0.0, "num_envs": 1024}, network="mlp", priority=priority)
        state = train(make_job(ego, "sabotage", 3, teammates=["always_0", "always_2"]), "torch")[0]
        return state.state.carry.table.members[..., 1].mean()

    assert share_of_saboteur(1.0) == pytest.approx(0.7, abs=0.04)
    assert share_of_saboteur(0.0) == pytest.approx(0.5, abs=0.04)
