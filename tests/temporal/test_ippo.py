"""The six PPO learners for temporal objectives: known answers, starts, resumes and parity."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch

import aht
from aht.algorithms import IPPO
from aht.core.agent import Inputs
from aht.core.algorithm import ALGORITHMS
from aht.core.networks import MLP
from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_index, tree_map
from aht.learning import Context, loss
from aht.learning.records import Track
from aht.learning.samples import replay
from aht.learning.steps import Steps
from aht.runs import loop
from aht.runs.lifecycle import plan
from aht.teammates.catalogue import scripted_population
from aht.temporal import IPPOCER, PR2IPPO, PR2IPPOCER, HandcraftedIPPO, HandcraftedPR2IPPO
from aht.temporal import pr2_ippo as pr2_module
from aht_envs import Game, Outcome, Spec, grids
from aht_envs.arrays import indices, namespace, pick
from aht_envs.objectives import monitored
from aht_envs.stag_hunt import StagHunt
from support import assert_same, assert_same_run, lever_odds, make_job, terms_of, train

NAMES = ["ippo", "ippo_cer", "hc_ippo", "pr2_ippo", "pr2_ippo_cer", "hc_pr2_ippo"]
SMALL = {"num_envs": 4, "num_steps": 5, "num_minibatches": 2, "hidden_size": 8}
ONE_SHOT = {"num_envs": 128, "num_steps": 1, "num_minibatches": 1, "hidden_size": 8, "lr": 0.03}
QUICK = {"preset": "smoke", "backend": "torch", "progress": False}
HUNT = monitored(StagHunt(horizon=3))
UNLIKE = {"name": "coins", "formulas": "F took_own_0; !took_other_1 U took_own_1"}
NATIVE = monitored(StagHunt(horizon=1), reward_mode="handcrafted")


class Blank(NamedTuple):
    zero: Any


@dataclass(frozen=True)
class Roles(Game):
    """One step, with equal observations. Seat i is paid 1 for action i."""

    spec = Spec(2, 2, np.zeros(1, np.float32), np.ones(1, np.float32), 1)

    def reset(self, noise):
        return Blank(namespace(noise).sum(noise, axis=1))

    def step(self, state, actions, noise):
        xp, over = namespace(actions), state.zero == 0
        reward = xp.astype(actions == indices(2, actions), xp.float32)
        return state, Outcome(reward, reward, over, ~over)

    def observe(self, state):
        return namespace(state.zero).stack([state.zero + 1] * 2, axis=1)[..., None]


def trained(method, game, updates):
    """The members, and each one's action probabilities at the first step."""
    job = make_job(method, game, updates)
    (agent,) = job.outputs(train(job, "torch")[0])["agent"]
    return agent, np.array([lever_odds(game, agent.policy(m)) for m in range(len(agent))])


def test_a_learner_per_seat_takes_roles_that_a_shared_policy_cannot():
    apart = trained(IPPO(**ONE_SHOT, share_parameters=False), Roles(), 15)[1]
    assert np.diag(apart).min() > 0.97
    assert len(trained(IPPO(**ONE_SHOT), Roles(), 1)[0]) == 1  # So its two returns sum to 1.


def test_with_a_uniform_partner_ippo_hunts_the_hare():
    own, partner = trained(HandcraftedIPPO(**ONE_SHOT, train_seats=(0,)), NATIVE, 30)[1]
    np.testing.assert_allclose(partner, 0.5, atol=0.01)
    assert own[0] > 0.97


def test_with_a_uniform_partner_pr2_learns_the_payoffs_and_leans_to_the_stag():
    """A large entropy bonus keeps both actions in play, so that the critic meets all four cells."""
    method = HandcraftedPR2IPPO(**ONE_SHOT | {"lr": 0.06}, train_seats=(0,), ent_coef=4.0)
    agent, odds = trained(method, NATIVE, 100)
    network, params = agent.policy(0)
    seen = torch.tensor(NATIVE.observe(NATIVE.reset(np.zeros((4, 0))))[:, 0])
    cells = torch.tensor(list(product((0, 1), repeat=2)))
    table = network.value(tree_map(torch.tensor, params), seen, cells)
    np.testing.assert_allclose(table, [3, 3, 0, 4], atol=0.1)
    assert odds[0, 1] > 0.55


@pytest.mark.parametrize(
    ("name", "backend"),
    [*product(NAMES, ["torch"]), pytest.param("ippo", "jax", marks=pytest.mark.slow)],
)
def test_seats_that_do_not_learn_keep_every_bit(name, backend):
    job = make_job(ALGORITHMS[name](**SMALL, share_parameters=False, train_seats=(1,)), HUNT, 2)
    before, after = job.init().state.learners, train(job, backend)[0].state.learners
    assert_same(before[0], after[0])
    assert (before[1].weights != after[1].weights).mean() > 0.5


def steps_of(observation, next_observation, action, *, others=0, reward=0, ended=True, odds=0.5):
    """PyTorch steps [T, B] of a game with two seats and two actions."""
    action = np.array(action, np.int32)
    zero, never = action * 0, action < 0
    legal = np.ones((*action.shape, 2), bool)
    now = Inputs(observation, legal, never, zero, zero[..., None], zero + 0.0)
    after = Inputs(
        next_observation, legal, never, action, (zero + others)[..., None], zero + reward
    )
    track = Track(now, (), action, zero + odds, ())
    return tree_map(torch.tensor, Steps(track, after, never | ended, never, zero, zero))


def table_network(network, logits, critic):
    """A bank whose ReLU network looks its outputs up by one-hot observations."""
    params = {name: np.zeros(weight.shape) for name, weight in network.layout.items()}
    for head, layer in product(("actor", "critic"), (0, 1)):
        params[f"{head}.{layer}.kernel"] = np.eye(network.hidden_size)
    params |= {"actor.out.kernel": np.array(logits), "critic.out.kernel": np.array(critic)}
    return Population.of(network, tree_map(torch.tensor, params)).banks[0]


CONTEXT = Context(HUNT, None, Noise(*torch.zeros(2, dtype=torch.int32)), 0, 1, 0, "float64")


@pytest.mark.parametrize("form", ["joint", "factored"])
def test_pr2s_advantages_and_targets(form):
    network = pr2_module.PR2Network(1, 2, 1, "relu", critic_form=form)
    bank, seen = table_network(network, [[0.0, 0]], [[3.0, 3, 0, 4]]), np.ones((2, 2, 1))
    ended, reward = np.array([[False], [True]]), np.array([[1.0], [7.0]])
    steps = steps_of(seen, seen, [[0, 1]] * 2, others=[[0], [1]], reward=reward, ended=ended)
    samples = PR2IPPO(gamma=0.5).assess(CONTEXT, bank, steps)
    np.testing.assert_allclose(samples.signal, [[-0.464028] * 2, [0.464028] * 2], atol=1e-6)
    np.testing.assert_allclose(samples.target, [[1 + 0.5 * 3.464028, 7]] * 2, atol=1e-6)
    np.testing.assert_array_equal(samples.value, [[3, 3], [0, 4]])

    # However far the critic has moved since, its loss is half the squared error.
    objective = PR2IPPO().objective(HUNT, [samples._replace(value=samples.value - 5)])
    weights = torch.cat([bank.params[name].flatten() for name in network.layout])
    statistics = replace(objective, network=network).gradient(weights, torch.arange(2))[1]
    assert statistics[1] == pytest.approx(0.5 * ((samples.value - samples.target) ** 2).mean())


@pytest.mark.parametrize("form", ["joint", "sampled"])
def test_judging_a_rollout_in_pieces_changes_nothing(form, monkeypatch):
    job = make_job(PR2IPPO(**SMALL, pr2_critic=form), HUNT, 1)
    whole = terms_of(monkeypatch, job)[0][0]
    monkeypatch.setattr(pr2_module, "PIECE", 1)
    pieces = terms_of(monkeypatch, job)[0][0]
    np.testing.assert_allclose(pieces.signal, whole.signal, atol=1e-6)
    np.testing.assert_allclose(pieces.target, whole.target, atol=1e-6)


TRACES = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
FACTUAL_ODDS = np.where(TRACES, 0.9, 0.1)


def two_steps(**settings):
    """The lesson of all four traces of two steps, whose copy pays 1 only for actions (1, 1).

    Inputs are: 0 the factual one, 1 the copy's first, 2 and 3 its second after action 0 and 1.
    """
    logits = np.log([[0.1, 0.9], *[[0.8, 0.2]] * 3])
    bank = table_network(MLP(4, 2, 4, "relu"), logits, [[0], [0.04], [0], [0.2]])
    shared = {"action": TRACES, "ended": np.array([[False], [True]]), "odds": FACTUAL_ODDS}
    factual, copied = np.eye(4)[TRACES * 0], np.eye(4)[[[1] * 4, 2 + TRACES[0]]]
    reward = np.array([[0.0] * 4, TRACES.prod(axis=0)])
    steps = steps_of(factual, factual, **shared)
    copies = steps_of(copied, copied[[1, 1]], reward=reward, **shared)
    return bank, IPPOCER(gamma=1.0, **settings).replay(CONTEXT, bank, steps, copies)


@pytest.mark.parametrize(
    ("correction", "gae_lambda", "target", "gradient", "tolerance"),
    [
        *(("importance", gae_lambda, 0.04, 0.032, 1e-12) for gae_lambda in (0.0, 0.95, 1.0)),
        ("none", 0.95, 0.7785, 0.5948, 5e-5),
        ("critic", 0.95, 0.04, 0, 1e-12),
    ],
)
def test_importance_weights_remove_the_bias_of_counterfactual_replay(
    correction, gae_lambda, target, gradient, tolerance
):
    bank, lesson = two_steps(cer_correction=correction, gae_lambda=gae_lambda)
    copies, chances = tree_index(lesson.groups[-1], slice(-4, None)), FACTUAL_ODDS.prod(axis=0)
    assert chances @ copies.target[:, 0].numpy() == pytest.approx(target, abs=tolerance)

    params = tree_index(bank.params, 0)
    logits = params["actor.out.kernel"].requires_grad_()
    log_policy = replay(bank.agent, params, copies)[0]
    ratio = (pick(log_policy, copies.action) - copies.log_probability).exp()
    np.testing.assert_allclose(ratio.detach(), 1)
    each = loss.policy_loss(ratio=ratio, signal=copies.weight * copies.signal, clip_eps=0.2)
    (-each.sum(dim=1) @ torch.tensor(chances)).backward()
    assert logits.grad[1, 1] == pytest.approx(gradient, abs=tolerance)
    assert copies.exploration.unique().tolist() == [correction != "critic"]


@pytest.mark.parametrize(("clip", "high"), [(None, 8), (2.0, 2)])
def test_the_weights_their_cap_and_their_effective_sample_size(clip, high):
    lesson, wanted = two_steps(cer_weight_clip=clip)[1], np.where(TRACES.T, 2 / 9, high)
    np.testing.assert_allclose(lesson.groups[0].weight, np.concatenate([np.ones((4, 2)), wanted]))
    size = wanted.sum() ** 2 / (wanted**2).sum()
    assert lesson.curves["effective_sample_size"] == round(size)
    assert lesson.curves["effective_sample_share"] == pytest.approx(size / 8)


@pytest.mark.parametrize(("base", "method"), [(IPPO, IPPOCER), (PR2IPPO, PR2IPPOCER)])
def test_factual_rows_are_exactly_those_of_the_learner_without_replay(base, method, monkeypatch):
    monkeypatch.setattr(method, "name", base.name)  # The name seeds the noise.
    plain, replayed = (
        terms_of(monkeypatch, make_job(kind(**SMALL, share_parameters=False), HUNT, 1))[1][0]
        for kind in (base, method)
    )
    assert len(replayed.term) == 3 * len(plain.term)
    assert_same(*tree_map(np.asarray, (plain, tree_index(replayed, slice(4)))))


def test_each_seats_copies_start_once_from_each_state_and_follow_its_monitor(monkeypatch):
    """The monitors have 2 and 3 states, and the second rollout starts within an episode."""
    game = monitored(StagHunt(horizon=3), formulas="F both_stag; F(both_hare & X both_hare)")
    method = IPPOCER(**SMALL | {"num_envs": 16, "num_steps": 8}, gae_lambda=1.0, gamma=1.0)
    found = terms_of(monkeypatch, make_job(replace(method, cer_correction="none"), game, 2))
    for monitor, letter, (samples,) in zip(game.monitors, (1, 0), found[2:], strict=True):
        actions = [groups[0].action[:16].numpy() for groups in found[2:]]
        letters = ((actions[0] == letter) & (actions[1] == letter)).astype(int)
        states = samples.inputs.observation[..., 5:].argmax(dim=-1).numpy().reshape(-1, 16, 8)
        assert np.sort(states[..., 0].T).tolist() == [list(range(monitor.num_states))] * 16
        assert len(set(states[0, :, 0])) > 1
        moved, ends = monitor.table[states, letters], np.array([0, 3, 6])
        restart = np.concatenate([0 * states[:1, :, :1], states[1:, :, :1]])
        wanted = np.where(np.isin(range(8), ends), restart, moved)
        np.testing.assert_array_equal(states[..., 1:], wanted[..., :-1])
        returns = samples.target.reshape(-1, 16, 8)[..., ends]
        np.testing.assert_allclose(returns, monitor.accepting[moved[..., ends]], atol=1e-6)


@pytest.mark.parametrize("correction", ["importance", "critic"])
def test_a_shared_network_learns_from_every_seats_copies(correction, monkeypatch):
    method = PR2IPPOCER(**SMALL, share_parameters=True, cer_correction=correction)
    (groups,) = terms_of(monkeypatch, make_job(method, HUNT, 1))
    wanted = [12] if correction == "importance" else [4, 8]
    assert [len(group.term) for group in groups] == wanted * 2


def test_a_monitor_with_one_state_has_nothing_to_replay():
    game = monitored(StagHunt(horizon=3), formulas="true")
    metrics = train(make_job(IPPOCER(**SMALL), game, 1), "torch")[1]
    assert metrics.diagnostics["effective_sample_size"] == 0
    assert metrics.tally.returns == metrics.tally.episodes > 0


def test_shuffled_steps_let_one_env_fill_several_minibatches(monkeypatch):
    method = IPPOCER(**SMALL | {"num_envs": 1, "num_steps": 6}, shuffle_steps=True)
    method.check(HUNT, None)
    assert terms_of(monkeypatch, make_job(method, HUNT, 1))[0][0].term.shape == (18, 1)


def profile_of(method, seed=5):
    job = make_job(method, HUNT, 1, seeds=[seed])
    return job.outputs(job.init())["agent"][0]


def started(method, start):
    job = replace(make_job(method, HUNT, 1), starts=[start])
    return {name: by_seed[0] for name, by_seed in job.outputs(job.init()).items()}


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [
        (PR2IPPO(), PR2IPPOCER(pr2_critic="joint"), [True, True]),
        (PR2IPPO(), PR2IPPO(pr2_critic="sampled"), [False, False]),
        (PR2IPPO(), PR2IPPO().deviator(0, 64), [False, False]),
        (IPPO(), IPPOCER(), [True, True]),
        (HandcraftedIPPO(), HandcraftedIPPO().deviator(1, 64), [True, False]),
    ],
)
def test_a_start_gives_the_actors_and_those_critics_that_still_apply(before, after, kept):
    start = profile_of(before)
    outputs = started(after, start)
    for output, seat in product(outputs.values(), (0, 1)):
        old, new = start.policy(seat % len(start)).params, output.policy(seat).params
        assert all(np.array_equal(old[name], new[name]) for name in old if "actor" in name)
        assert np.array_equal(old["critic.0.kernel"], new["critic.0.kernel"]) == kept[seat]


@pytest.mark.parametrize("name", NAMES)
def test_a_deviator_trains_one_seat_without_pr2(name):
    method = ALGORITHMS[name](num_envs=1, num_steps=8, shuffle_steps=True, lr=0.5)
    deviator = method.deviator(1, 510)
    deviator.check(HUNT, None)
    assert not isinstance(deviator, PR2IPPO)
    assert (deviator.train_seats, deviator.steps_per_update, deviator.lr) == ((1,), 510, 0.5)


@pytest.mark.parametrize(
    ("method", "start", "message"),
    [
        (IPPO(), HandcraftedIPPO(), "2 agents, but share_parameters=true takes one"),
        (IPPOCER(), IPPO(hidden_size=8), "hidden_size=8"),
        (PR2IPPO(), IPPO(activation="relu"), "activation=relu"),
        (IPPO(), IPPO(network="gru"), "kind 'gru'"),
        (IPPO(), None, "cannot continue"),
    ],
)
def test_a_start_that_would_play_otherwise_is_refused(method, start, message):
    with pytest.raises(aht.UserError, match=message):
        started(method, profile_of(start) if start else scripted_population(HUNT, ["random"]))


def choice(name, updates=3, **settings):
    return {"name": name, **SMALL, "steps": 20 * updates, **settings}


def test_a_saved_run_is_continued_in_one_seat(tmp_path):
    task = {"name": "stag_hunt", "horizon": 3}
    first = aht.train(choice("pr2_ippo", pr2_critic="sampled"), task, out=tmp_path / "a", **QUICK)
    method = choice("pr2_ippo_cer", pr2_critic="sampled", train_seats=[1])
    second = aht.train(method, task, start=first.path, out=tmp_path / "b", **QUICK)
    old, new = (aht.load(run.path).output("agent")[0] for run in (first, second))
    assert_same(old.policy(0).params, new.policy(0).params)
    assert (
        0
        < abs(old.policy(1).params["actor.1.kernel"] - new.policy(1).params["actor.1.kernel"]).max()
        < 0.1
    )
    assert {"effective_sample_size", "objective1_return"} <= set(second.metrics[0])


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("hc_ippo", "torch"),
        ("pr2_ippo_cer", "torch"),
        pytest.param("pr2_ippo_cer", "jax", marks=pytest.mark.slow),
    ],
)
def test_resuming_changes_no_bit(name, backend, tmp_path, monkeypatch):
    def interrupt(rows):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "MAX_BLOCK", 1)
    method = choice(name, **({"pr2_critic": "sampled"} if "pr2" in name else {}))
    arguments, options = (method, {"name": "stag_hunt", "horizon": 3}), QUICK | {"backend": backend}
    whole = aht.train(*arguments, out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        aht.train(*arguments, out=tmp_path / "cut", loggers=interrupt, **options)
    assert_same_run(whole, aht.resume(tmp_path / "cut", progress=False))


@pytest.mark.parametrize(
    ("algo", "task"),
    [
        ({"name": "ippo_cer"}, "stag_hunt"),
        ({"name": "hc_pr2_ippo"}, "stag_hunt"),
        *(
            pytest.param(algo, task, marks=pytest.mark.slow)
            for algo, task in [
                ({"name": "ippo", "shuffle_steps": True}, "stag_hunt"),
                ({"name": "hc_ippo"}, "stag_hunt"),
                ({"name": "pr2_ippo", "pr2_critic": "sampled"}, "stag_hunt"),
                ({"name": "pr2_ippo_cer", "cer_correction": "critic"}, "stag_hunt"),
                ({"name": "pr2_ippo_cer", "pr2_critic": "factored"}, "classic_3"),
            ]
        ),
    ],
    ids=str,
)
@pytest.mark.parity
def test_the_backends_agree_in_lock_step(algo, task):
    checks = aht.parity(algo | {"num_steps": 12, "hidden_size": 16}, task).checks
    assert [check for check in checks if not check.passed] == []


@pytest.mark.parametrize(
    ("algo", "task", "message"),
    [
        ("ippo_cer", "levers", "needs a monitor"),
        ("pr2_ippo_cer", {"name": "stag_hunt", "temporally_extended": False}, "must see theirs"),
        ("ippo_cer", {"name": "stag_hunt", "reward_mode": "handcrafted"}, "objective reward"),
        ({"name": "pr2_ippo", "pr2_critic": "joint"}, "gift_refinements", "factored or .*sampled"),
        (
            {"name": "pr2_ippo", "pr2_critic": "sampled", "pr2_samples": 4096, "num_envs": 2048},
            "stag_hunt",
            "pr2_critic weighs",
        ),
        ({"name": "pr2_ippo", "network": "gru"}, "stag_hunt", "network=mlp"),
        ({"name": "ippo_cer", "network": "gru"}, "stag_hunt", "no memory of its own"),
        (
            {"name": "ippo_cer", "cer_correction": "none", "cer_weight_clip": 2},
            "stag_hunt",
            "does not use",
        ),
        ({"name": "ippo_cer", "num_steps": 2**20}, "stag_hunt", "the monitor's states"),
        ({"name": "ippo", "cer_correction": "none"}, "stag_hunt", "setting 'cer_correction'"),
        ({"name": "ippo_cer", "share_parameters": True, "num_envs": 1}, UNLIKE, "the 5 seq"),
        ("fcp", "classic_2", "seats 0 and 1, which see the same"),
        (
            {"name": "hc_ippo", "share_parameters": True, "shuffle_steps": True},
            "capture_3",
            "see the same",
        ),
        ({"name": "ippo", "train_seats": [2]}, "stag_hunt", "below 2"),
        ({"name": "ippo", "train_seats": [0]}, "levers", "share_parameters=false"),
        ({"name": "ippo", "shuffle_steps": True, "network": "gru"}, "stag_hunt", "has memory"),
        ({"name": "ippo", "shuffle_steps": True, "num_minibatches": 3}, "stag_hunt", "256 steps"),
    ],
)
def test_settings_that_cannot_work_are_refused(algo, task, message):
    with pytest.raises(aht.UserError, match=message):
        plan(algo, task, None, steps=None, preset="smoke")


@pytest.mark.parametrize("name", NAMES)
def test_every_preset_gives_each_seat_a_learner_and_the_reward_of_its_name(name):
    for task, preset in product(["stag_hunt", *grids.TASKS], ("tuned", "smoke", "paper")):
        if (task, preset) == ("gift_refinements", "paper"):
            with pytest.raises(aht.UserError, match="none are published"):
                plan(name, task, None, steps=None, preset=preset)
            continue
        config = plan(name, task, None, steps=None, preset=preset)[0]
        assert not config.algorithm.share_parameters
        assert (config.game.reward_mode == "handcrafted") == name.startswith("hc_")


@pytest.mark.parametrize("task", ["stag_hunt", "coins", "territory"])
def test_seats_may_share_a_network_if_they_want_the_same_or_see_from_their_own_place(task):
    config = plan({"name": "ippo", "share_parameters": True}, task, None, steps=None)[0]
    assert config.algorithm.share_parameters


def test_the_paper_preset_has_the_published_sizes_and_rounds_updates_up():
    config = plan("pr2_ippo_cer", "harvest", None, steps=None, preset="paper")[0]
    wanted = {"num_envs": 1, "num_steps": 256, "num_minibatches": 4, "update_epochs": 4}
    wanted |= {"lr": 3e-4, "anneal_lr": True, "gamma": 1, "gae_lambda": 1, "clip_eps": 0.2}
    wanted |= {"ent_coef": 0.01, "vf_coef": 0.5, "max_grad_norm": 0.5, "activation": "tanh"}
    assert {key: getattr(config.algorithm, key) for key in wanted} == wanted
    assert (config.steps, config.total_updates) == (200_000, 782)
