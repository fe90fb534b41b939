"""IQL and PR2-IQL: known answers, what they replay, frozen seats, and their guards."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import aht
from aht.core.agent import Inputs
from aht.core.population import Population
from aht.core.trees import tree_index, tree_map
from aht.runs.lifecycle import plan
from aht.teammates.catalogue import scripted_population
from aht.temporal import IQL, IQLCER, PR2IQL, PR2IQLCER
from aht.temporal.iql_windows import Steps
from aht_envs import UserError, make
from aht_envs.objectives import monitored
from aht_envs.stag_hunt import HARE, STAG, StagHunt
from support import assert_same, assert_same_run, make_job, play, train

NAMES = ["iql", "iql_cer", "hc_iql", "pr2_iql", "pr2_iql_cer", "hc_pr2_iql"]
ONE_SHOT = monitored(StagHunt(horizon=1), reward_mode="handcrafted")
HUNT = monitored(StagHunt(horizon=3))
TINY = {"num_envs": 4, "num_steps": 4, "hidden_size": 8, "buffer_size": 96, "buffer_batch_size": 4}
EAGER = TINY | {"learning_starts": 0, "num_epochs": 1}
UNVERIFIED = {"calculate_satisfaction": False}


def first_values(game, policy):
    """What a policy acts on at an episode's first step."""
    network, params = policy.agent, tree_map(torch.tensor, policy.params)
    seen = torch.tensor(game.observe(game.reset(np.zeros((1, 0)))))[:, :1]
    _, features = network.encode(params, (), Inputs(seen, *[None] * 5))
    noise = torch.linspace(0.01, 0.99, network.noise_size - network.num_actions)
    return network.action_values(params, features, noise).numpy().ravel()


@pytest.mark.parametrize(
    ("method", "values", "choice"),
    [
        (IQL(), [3, 2], HARE),
        (PR2IQL(pr2_critic="joint"), [3, 3.928055], STAG),
        pytest.param(PR2IQL(pr2_critic="factored"), [3, 3.928055], STAG, marks=pytest.mark.slow),
        (PR2IQL(pr2_critic="sampled", pr2_samples=8), [3, 3.928055], STAG),
    ],
    ids=["iql", "joint", "factored", "sampled"],
)
def test_values_against_a_frozen_uniform_partner(method, values, choice):
    sizes = {"num_envs": 1024, "num_steps": 1, "buffer_batch_size": 1024, "hidden_size": 16}
    method = replace(method, **sizes, network_kind="mlp", train_seats=(0,), lr=0.02, eps_finish=1.0)
    job = make_job(method, ONE_SHOT, 40, teammates=["random"])
    policy = job.outputs(train(job, "torch")[0])["agent"][0].policy(0)
    learned = first_values(ONE_SHOT, policy)
    np.testing.assert_allclose(learned, values, atol=0.15 if choice == HARE else 0.03)
    partner = scripted_population(ONE_SHOT, ["random"])
    returns = set(play(ONE_SHOT, [policy], partner, 32, "torch").ravel())
    assert returns == ({3} if choice == HARE else {0, 4})


def target_of(method, online, target, *, reward=0.0, done=False, legal=(True, True)):
    """The y of one step with action 0, for networks whose outputs are constant."""
    method = replace(method, network_kind="mlp", num_steps=1, buffer_batch_size=1, gamma=0.9)
    network = method.make_network(HUNT)
    zeros = {name: torch.zeros(weight.shape) for name, weight in network.layout.items()}
    both = (zeros | {"actor.out.bias": torch.tensor(x).float()} for x in (online, target))
    window = Steps.blank(HUNT, 2, 1)
    window.reward[0], window.start[1], window.legal[:] = reward, done, legal
    loss, (_, value) = method.loss(network, *both, tree_map(torch.tensor, window), torch.zeros(0))
    return float(value + loss.sqrt())


def test_the_target_is_double_q_and_stops_at_an_end():
    assert target_of(IQL(), [1, 2], [5, 3]) == pytest.approx(2.7)
    assert target_of(IQL(), [1, 2], [5, 3], legal=(True, False)) == pytest.approx(4.5)
    assert target_of(IQL(), [1, 2], [5, 3], reward=7, done=True) == pytest.approx(7)


def test_the_pr2_target_is_the_best_soft_value_of_the_target_network():
    prefers_hare = [1, 1, 0, 0]
    assert target_of(PR2IQL(), prefers_hare, [3, 3, 0, 4]) == pytest.approx(0.9 * 3.928055)


@pytest.mark.parametrize(("kind", "expected"), [("rnn", 1.0), ("mlp", 0.5)])
def test_only_the_recurrent_network_recalls_a_bit(kind, expected):
    sizes = {"num_envs": 32, "num_steps": 4, "hidden_size": 16, "burn_in_steps": 0}
    rates = {"lr": 0.01, "target_update_interval": 2, "learning_starts": 0, "num_epochs": 2}
    job = make_job(IQL(network_kind=kind, **sizes, **rates), "recall", 40)
    profile = job.outputs(train(job, "torch")[0])["agent"][0]
    returns = play(job.game, [profile.policy(0)], profile.take([1]), 400, "torch")
    assert returns.mean() == pytest.approx(expected, abs=0 if kind == "rnn" else 0.08)


def test_burn_in_warms_the_memory_without_a_gradient():
    method = IQL(num_steps=2, burn_in_steps=2, buffer_batch_size=1, hidden_size=8)
    network = method.make_network(HUNT)
    params = tree_map(torch.tensor, network.initial_params(np.random.default_rng(0)))
    kernel = params["embed.kernel"].requires_grad_()

    def loss(shown_in_burn_in, cut=False):
        window = Steps.blank(HUNT, 5, 1)
        window.observation[1, 0, 0], window.observation[2:, 0, 1] = shown_in_burn_in, 1
        window.legal[:], window.start[2] = True, cut
        target = tree_map(torch.Tensor.detach, params)
        return method.loss(network, params, target, tree_map(torch.tensor, window), torch.zeros(0))

    assert loss(1)[0] != loss(0)[0]
    assert loss(1, cut=True)[0] == loss(0, cut=True)[0]
    (gradient,) = torch.autograd.grad(loss(1)[0], kernel)
    assert not gradient[0].any()
    assert gradient[1].any()


def stored(method, updates, game=HUNT):
    replay = tree_index(train(make_job(method, game, updates), "torch")[0].state, 0).replay
    return [tree_index(replay.rows, (seat, slice(size))) for seat, size in enumerate(replay.size)]


def test_a_window_follows_its_envs_earlier_steps():
    first, second = stored(IQL(**TINY, burn_in_steps=6), updates=3)
    assert first.start.shape == (12, 6 + 4 + 1)
    for field in first:
        np.testing.assert_array_equal(field[4:, :6], field[:-4, 4:-1])
    for field in first[:3]:
        np.testing.assert_array_equal(field[4:, 6], field[:-4, -1])
    np.testing.assert_array_equal(first.actions[..., ::-1], second.actions)
    assert (first.start[-1] == (np.arange(2, 13) % 3 == 0)).all()


def test_counterfactual_copies_are_streams_of_their_own():
    windows = stored(IQLCER(**TINY | {"num_envs": 16, "buffer_size": 999}, burn_in_steps=2), 2)[0]
    by_copy = tree_map(lambda leaf: leaf[48:, 2:].reshape(3, 16, 5, *leaf.shape[2:]), windows)
    states = by_copy.observation[..., 5:].argmax(axis=-1)
    assert len(windows.start) == 2 * 3 * 16
    assert (np.sort(states[:, :, 0], axis=0).T == [0, 1, 2]).all()
    assert by_copy.start[1:, :, 0].all()
    assert not by_copy.start[0, :, 0].any()
    assert (by_copy.observation[..., :5] == by_copy.observation[0, ..., :5]).all()
    # The window's second step ends an episode. Each copy restarts where it began; the facts, in 0.
    np.testing.assert_array_equal(states[1:, :, 2], states[1:, :, 0])
    assert not states[0, :, 2].any()
    hunts = by_copy.actions[:, :, 1].sum(axis=-1)
    paid = np.array([[0, 0, 1], [0, 0, 0], [0, 1, 1]])  # Two hares, one of each, two stags.
    np.testing.assert_array_equal(by_copy.reward[..., 1], paid[hunts, states[..., 1]])
    assert set(hunts.ravel()) == {0, 1, 2}


def test_each_seat_keeps_as_many_copies_as_its_monitor_has_states():
    game = monitored(StagHunt(), formulas=["F both_stag", "F(both_stag & X both_hare)"])
    assert [len(own.start) for own in stored(IQLCER(**TINY), 1, game)] == [4 * 2, 4 * 3]


@pytest.mark.slow
def test_a_compiled_update_does_not_copy_the_buffer():
    job = make_job(IQL(network_kind="mlp", num_envs=1, buffer_size=500_000), HUNT, 1, range(3))
    memory = job.compile("jax", job.init())._step.memory_analysis()
    rewards = 2 * 500_000 * 4
    assert memory.temp_size_in_bytes < rewards < memory.alias_size_in_bytes / 10


def test_the_schedules():
    method = IQL(**TINY, learning_starts=40, target_update_interval=4, tau=0.25, eps_finish=0.2)
    job = make_job(method, HUNT, 8)
    program, first = job.compile("torch", job.init()), job.init().state.targets
    metrics = program.run(3)
    assert (program.state().state.learners.steps == 4).all()
    assert np.isnan(metrics.diagnostics["td_loss"]).ravel().tolist() == [True, True, False]
    assert_same(program.state().state.targets, first)
    program.run(1)
    state = program.state().state
    assert abs(state.learners.weights - first).max() > 1e-3
    np.testing.assert_allclose(state.targets, 0.25 * state.learners.weights + 0.75 * first, 1e-6)
    epsilon = [*metrics.diagnostics["epsilon"], *program.run(2).diagnostics["epsilon"]]
    np.testing.assert_allclose(np.ravel(epsilon), [1, 0.8, 0.6, 0.2, 0.2], 1e-6)


def test_greedy_tests_run_when_due_and_change_nothing():
    method = IQL(**EAGER, test_during_training=True, test_num_envs=5, test_interval=0.5)
    state, metrics = train(make_job(method, HUNT, 4), "torch")
    assert metrics.streams["test"].episodes.ravel().tolist() == [0, 5, 0, 5]
    assert set(metrics.streams["test_objective1"].returns.ravel()) <= {0, 5}
    assert_same(state, train(make_job(IQL(**EAGER), HUNT, 4), "torch")[0])


def test_only_legal_actions_are_played():
    windows = stored(IQL(**EAGER, eps_start=0.5), 3, make("mini-hanabi"))[0]
    assert not windows.legal[:, 4:-1].all()
    assert np.take_along_axis(windows.legal, windows.actions[..., :1], -1)[:, 4:-1].all()


def profile_of(method, game=HUNT, updates=1, start=None, seed=0):
    job = replace(make_job(method, game, updates, [seed]), starts=[start] if start else [])
    return job.outputs(train(job, "torch")[0])["agent"][0]


def test_a_frozen_seat_stays_as_it_started_and_plays_greedily():
    start, method = profile_of(IQL(**EAGER), seed=5), IQL(**EAGER, train_seats=(1,))
    after = profile_of(method, updates=2, start=start)
    assert_same(after.policy(0).params, start.policy(0).params)
    moved = abs(after.policy(1).params["embed.kernel"] - start.policy(1).params["embed.kernel"])
    assert 0 < moved.max() < 1e-3
    many = replace(method, num_envs=24)
    (windows,) = stored(many, 1)
    assert len(set(windows.actions[:, 4, 1])) == 1
    assert len(set(windows.actions[:, 4, 0])) == 2


def test_a_deviator_drops_pr2_and_leaves_the_others_as_they_were():
    method = PR2IQLCER(**EAGER)
    profile, deviator = profile_of(method), method.deviator(1, batch_steps=32)
    assert (type(deviator), deviator.steps_per_update) == (IQLCER, 32)
    deviator.check(HUNT, None)
    job = replace(make_job(deviator, HUNT, 2, teammates=profile), starts=[profile])
    state = train(job, "torch")[0]
    after = job.outputs(state)["agent"][0]
    assert state.state.learners.steps.all()
    assert (after.policy(0).agent, after.policy(1).agent.form) == (profile.policy(0).agent, "plain")
    assert_same(after.policy(0).params, profile.policy(0).params)
    kernels = [members.policy(1).params["embed.kernel"] for members in (after, profile)]
    np.testing.assert_allclose(*kernels, atol=0.01)


def test_a_start_that_does_not_fit_is_refused():
    saved = profile_of(PR2IQL(**EAGER))
    for method, start, message in [
        (IQL(**EAGER, train_seats=(0,)), saved, "frozen seat must play as it did.*joint PR2"),
        (IQL(), saved, "hidden_size=8, and this run has 64"),
        (IQL(), scripted_population(HUNT, ["random"]), "starts from Q networks"),
        (IQL(), Population.join([saved, saved]), "2 agents or one for all, not 4"),
    ]:
        with pytest.raises(UserError, match=message):
            profile_of(method, start=start)


@pytest.mark.parametrize("backend", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_an_interrupted_run_resumes_to_the_same_bits(backend, tmp_path):
    def interrupt(rows):
        raise KeyboardInterrupt

    options = {"steps": 90, "backend": backend, "progress": False, "verify": UNVERIFIED, **EAGER}
    whole = aht.train("pr2_iql_cer", "stag_hunt", out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        aht.train("pr2_iql_cer", "stag_hunt", out=tmp_path / "cut", loggers=interrupt, **options)
    assert_same_run(whole, aht.resume(tmp_path / "cut", progress=False))
    assert whole.result["env_steps"] == 96


@pytest.mark.parametrize(
    "algo",
    [
        "iql",
        {"name": "pr2_iql_cer", "network_kind": "mlp"},
        *(pytest.param(name, marks=pytest.mark.slow) for name in NAMES[1:]),
        pytest.param(
            {"name": "pr2_iql", "pr2_critic": "sampled", "test_during_training": True},
            marks=pytest.mark.slow,
        ),
    ],
    ids=str,
)
@pytest.mark.parity
def test_backends_agree(algo):
    parity = aht.parity(algo, "stag_hunt")
    assert parity.passed, parity


@pytest.mark.parametrize("name", NAMES)
def test_the_paper_preset_has_the_published_sizes(name):
    config, _ = plan(name, "classic_3", None, steps=None, preset="paper")
    method = config.algorithm
    assert (config.total_updates, method.num_steps, method.buffer_batch_size) == (5860, 64, 16)
    assert (method.network_kind, method.length, method.burn_in) == ("rnn", 64, 16)
    assert config.game.reward_mode == ("handcrafted" if name.startswith("hc") else "objective")


@pytest.mark.parametrize(
    ("name", "task", "settings", "message"),
    [
        ("iql", "stag_hunt", {"replay_sequence_length": 99}, "at most num_steps"),
        ("iql_cer", "stag_hunt", TINY | {"buffer_size": 47}, "hold the 48 steps.*copies"),
        ("iql", "territory", {"buffer_size": 10**7}, "bytes that buffer_size takes.*at most"),
        ("iql", "stag_hunt", {"buffer_batch_size": 10**8}, "buffer_batch_size.*at most"),
        ("iql", "stag_hunt", {"train_seats": [2]}, "train_seats must be below 2"),
        ("iql", "stag_hunt", {"pr2_critic": "joint"}, "pr2_critic"),
        ("iql_cer", "levers", {}, "needs a monitor"),
        ("iql_cer", {"name": "stag_hunt", "temporally_extended": False}, {}, "must see theirs"),
        ("pr2_iql", "gift_refinements", {"pr2_critic": "joint"}, "531,441 outputs.*factored"),
    ],
)
def test_bad_settings_are_refused_before_a_folder_is_made(name, task, settings, message, tmp_path):
    with pytest.raises(UserError, match=message):
        aht.train(name, task, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
