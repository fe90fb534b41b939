"""Known answers for fading shaping, `ppo_bc` and `pbt`, each with a control."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest

import aht
from aht.algorithms import IPPO, OtherPlay
from aht.core.algorithm import Phase
from aht.core.trees import tree_index
from aht.human.pbt import GENES, PBT, mutated
from aht.human.ppo_bc import PPOBC, Best
from aht.learning import Stream
from aht.runs.config import RunConfig
from aht.runs.lifecycle import plan
from aht.runs.trainer import Trainer
from aht_envs import Game, Outcome, Spec
from aht_envs.arrays import constant, namespace
from aht_envs.overcooked import STUDY_OPTIONS
from support import Page, all_odds, assert_same, call, lean, make_job, train

SMALL = {"num_envs": 64, "num_steps": 1, "hidden_size": 8, "num_minibatches": 1}


@dataclass(frozen=True)
class Tempting(Game):
    """One round. The team earns 1 if both pull lever 0, but lever 1 pays its seat 3 in shaping."""

    spec = Spec(2, 2, np.zeros(1, np.float32), np.ones(1, np.float32), 1, reset_noise=1)

    def reset(self, noise):
        time = namespace(noise).astype(noise.sum(axis=1) * 0, namespace(noise).int32)
        return Page(time, time)

    def step(self, state, actions, noise):
        xp, over = namespace(actions), state.time == 0
        pulled = xp.astype(actions, xp.float32)
        base = (1 - pulled) * xp.flip(1 - pulled, axis=1)
        return Page(state.time + 1, state.story), Outcome(base + 3 * pulled, base, over, ~over)

    def observe(self, state):
        xp = namespace(state.time)
        return xp.broadcast_to(constant(1, state.time, xp.float32), (len(state.time), 2, 1))


def rollouts(monkeypatch, job, start=None):
    """Train on PyTorch. Gives the last state, and each stream with what it collected."""
    collect, found = Stream.collect, []

    def spy(stream, *arguments):
        carry, rollout = collect(stream, *arguments)
        found.append((stream, rollout))
        return carry, rollout

    monkeypatch.setattr(Stream, "collect", spy)
    return train(job, "torch", start)[0], found


def shaping_weights(played):
    """What a pull of lever 1 earned the first player, as a share of 3, in each rollout."""
    tables = [rollout.after for _, rollout in played]
    own = [(t.actions[..., 0] == 1) & (t.actions[..., 1] == 0) for t in tables]
    return [float(t.rewards[..., 0][only].mean()) / 3 for t, only in zip(tables, own, strict=True)]


@pytest.mark.parametrize("method", [IPPO, PPOBC])
@pytest.mark.parametrize(
    ("horizon", "expected"), [(0.5, [1, 0.75, 0.5, 0.25, 0, 0, 0, 0]), (None, [1] * 8)]
)
def test_shaping_fades_over_its_horizon(method, horizon, expected, monkeypatch):
    algorithm = method(shaping_horizon=horizon, **SMALL)
    job = make_job(algorithm, Tempting(), 8, teammates=["random"] * method.needs_teammates)
    assert shaping_weights(rollouts(monkeypatch, job)[1]) == pytest.approx(expected)


def test_other_play_takes_the_same_shaping():
    job = make_job(OtherPlay(share_shaping=True), "levers", 1)
    learners = tree_index(job.init().state, 0).learners
    stream = job.algorithm.stream(job.context(0), learners)
    assert stream.relabel
    assert stream.reward is not None


@pytest.mark.parametrize(("share", "expected"), [(True, [[24, 24]]), (False, [[21.5, 22.5]])])
def test_shared_shaping_is_the_sum_over_the_team(share, expected, library):
    def earned(progress, reward, base):
        rule = IPPO(shaping_horizon=0.5, share_shaping=share).reward(progress)
        return rule(Outcome(reward, base, None, None))

    arrays = (np.array(x, np.float32) for x in (0.25, [[23, 25]], [[20, 20]]))
    assert call(library, earned, *arrays).tolist() == expected


def test_episodes_are_self_play_with_the_scheduled_chance(monkeypatch):
    method = PPOBC(
        self_play_until=0.2,
        self_play_gone=0.6,
        teammate_weights=(1, 3),
        **SMALL | {"num_envs": 2000},
    )
    job = make_job(method, Tempting(), 10, teammates=["random", "random"])
    met = [rollout.after.members[0, :, 1] for _, rollout in rollouts(monkeypatch, job)[1]]
    shares, p = (
        np.array([np.bincount(m, minlength=3) / 2000 for m in met]),
        np.array([1, 1, 1, 0.75, 0.5, 0.25, 0, 0, 0, 0]),
    )
    np.testing.assert_allclose(shares, np.stack([(1 - p) / 4, 3 * (1 - p) / 4, p], 1), atol=0.035)
    assert (shares[:2, 2] == 1).all()
    assert not shares[7:, 2].any()


@pytest.mark.parametrize(("until", "gone", "lever"), [(0.1, 0.3, 2), (1, 1, 0)])
def test_the_ego_takes_up_its_teammates_convention_unless_self_play_never_ends(until, gone, lever):
    method = PPOBC(self_play_until=until, self_play_gone=gone, lr=0.01, ent_coef=0.2, **SMALL)
    job = make_job(method, "levers", 80, teammates=["always_2"])
    start = job.init()
    odds = np.ones(job.game.spec.num_actions)
    odds[0] = 3
    lean(method, job.game, tree_index(start.state, 0).ego.learner, odds)
    assert all_odds(job, train(job, "torch", start)[0], "agent")[0, 0, lever] > 0.9


def test_the_step_size_falls_to_its_final_share():
    method = PPOBC(final_lr=1 / 3)
    context = make_job(method, Tempting(), 10, teammates=["random"]).context(0)
    rates = [method.annealed(context._replace(done=np.array(u)), 3.0) for u in (0, 5, 10)]
    assert rates == pytest.approx([3, 2, 1])


def test_the_best_weights_follow_the_latest_episodes(library):
    def after(best, scores, ended, update, allowed):
        return best.after(scores, ended).offer(best.weights * 0 + update, update, allowed)

    best, kept = Best.fresh(np.zeros(1, np.float32), 3), []
    script = [
        ([9, 9, 50, 50], [1, 1, 0, 0], True),  # Too few.
        ([9, 0, 0, 0], [1, 0, 0, 0], False),  # Self-play has not ended.
        ([7, -6, -3, -3], [1, 1, 1, 1], True),  # The first counts, however low.
        ([5, 99, 4, 99], [1, 0, 1, 0], True),
        ([0, 0, 0, 0], [0, 0, 0, 0], True),  # A tie.
        ([0, 0, 0, -4], [0, 0, 0, 1], True),
    ]
    for update, (scores, ended, allowed) in enumerate(script, 1):
        told = (np.reshape(scores, (2, 2)).astype(np.float32), np.reshape(ended, (2, 2)) > 0)
        best = call(library, after, best, *told, np.array(update, np.int32), np.array(allowed))
        kept.append((best.weights.item(), best.mean.item()))
    assert kept == [(0, 0), (0, 0), (3, -4), (4, 2), (4, 2), (4, 2)]


@pytest.mark.parametrize("best_over", [64, 0])
def test_the_agent_is_the_best_checkpoint_and_not_the_last(best_over):
    """Shaping that never fades lures the learner away from the only lever that scores."""
    method = PPOBC(self_play_until=0, self_play_gone=0, best_over=best_over, lr=0.03, **SMALL)
    job = make_job(method, Tempting(), 20, teammates=["random"])
    trainer, weights, returns = Trainer(job, "torch", job.init()), [], []
    for _ in range(20):  # Each update ends 64 episodes.
        returns += [metrics.tally.returns.item() for metrics in trainer.run(1)]
        weights.append(trainer.state().state.ego.learner.weights[0])
    assert returns[-1] < max(returns) / 4
    agent, params = job.outputs(trainer.state())["agent"][0].policy(0)
    assert_same(params, agent.unflatten(weights[np.argmax(returns) if best_over else -1]))


def pbt_job(iterations=1, visit=1, **settings):
    method = PBT(iterations=iterations, **SMALL | {"fitness_episodes": 500} | settings)
    job = make_job(method, Tempting(), 1)
    return replace(job, phases=method.phases(job.game, iterations * (9 * visit * 64 + 3000)))


def leaning(job, chances):
    """A first state in which each member pulls lever 0 with its own chance."""
    start = job.init()
    for member, chance in enumerate(chances):
        learner = tree_index(start.state.learners, (0, member))
        lean(job.algorithm, job.game, learner, [chance, 1 - chance])
    return start


def test_each_ordered_pair_trains_in_turn_and_shaping_follows_the_learners_own_count(monkeypatch):
    job = pbt_job(visit=2, lr=0.0, shaping_horizon=1.0)
    chances = [0.4, 0.5, 0.6]
    played = rollouts(monkeypatch, job, leaning(job, chances))[1][:-1]
    pairs = [
        tuple(
            chances.index(round(float(side["actor.out.bias"][0, 0].exp()), 1))
            for (side,) in stream.params
        )
        for stream, _ in played
    ]
    assert pairs[::2] == pairs[1::2]
    assert sorted(pairs[::2]) == list(product(range(3), repeat=2)) != pairs[::2]
    learners = [pair[0] for pair in pairs]
    expected = [1 - learners[:n].count(j) / 6 for n, j in enumerate(learners)]
    assert shaping_weights(played) == pytest.approx(expected)


def test_a_member_learns_with_its_own_settings():
    job = pbt_job(num_minibatches=2, anneal_lr=False)
    start = job.init()
    start.state.genes["update_epochs"][0], start.state.genes["lr"][0, 1] = [1, 2, 5], 0
    trainer = Trainer(job, "torch", start)
    list(trainer.run(9))
    learners = tree_index(trainer.state().state.learners, 0)
    assert learners.steps.tolist() == [3 * 2 * epochs for epochs in (1, 2, 5)]
    assert (learners.weights != start.state.learners.weights[0]).any(axis=1).tolist() == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("gene", GENES)
def test_a_gene_acts_as_the_setting_of_its_name(gene):
    def trained(as_gene=None, **settings):
        job = make_job(PBT(iterations=1, **SMALL | {"num_steps": 8} | settings), "cue", 1)
        start = job.init()
        if as_gene:
            start.state.genes[gene][:] = as_gene
        return train(replace(job, phases=job.phases[:1]), "torch", start)[0].state.learners

    value = 3 if gene == "update_epochs" else 1e-4
    assert_same(trained(value), trained(**{gene: value}))
    assert (trained(value).weights != trained().weights).any()


@pytest.mark.parametrize(("horizon", "weight", "copy"), [(0.5, 0, (1, 2)), (None, 1, (2, 1))])
def test_the_least_fit_becomes_the_fittest(horizon, weight, copy):
    job, chances = (
        pbt_job(lr=0.0, shaping_horizon=horizon, mutation_chance=0.0),
        np.array([0.5, 0.1, 0.9]),
    )
    start = leaning(job, chances)
    start.state.genes["ent_coef"][0] = [0.1, 0.2, 0.3]
    state, sources = train(job, "torch", start)[0].state, [0, 1, 2]
    expected = chances * chances.mean() + weight * 3 * (1 - chances)
    np.testing.assert_allclose(state.fitness[0], expected, atol=0.03 + 0.07 * weight)
    sources[copy[0]] = copy[1]
    assert_same(state.learners.weights, start.state.learners.weights[:, sources])
    assert_same(state.genes, tree_index(start.state.genes, (slice(None), sources)))


def test_mutations_have_the_published_sizes_and_odds():
    assert [mutated("gae_lambda", 0.98, up=up) for up in (True, False)] == pytest.approx(
        [0.99, 0.97]
    )
    assert [mutated("gae_lambda", 0.2, up=up) for up in (True, False)] == pytest.approx([0.3, 0.1])
    assert [mutated("update_epochs", n, up=up) for n in (5, 1) for up in (True, False)] == [
        6,
        3,
        1,
        1,
    ]
    job, seen = pbt_job(lr=1.0), Counter()
    state = tree_index(job.init().state, 0)._replace(fitness=np.array([2, 0, 1]))
    for round in range(1000):
        after = job.algorithm.after_phase(job.context(0), state, Phase(1, 1, "measure", round))
        seen[tuple(after.genes["lr"].tolist())] += 1 / 1000
    assert seen == pytest.approx(
        {(1, 1, 1): 0.67, (1, 0.75, 1): 0.165, (1, 1.25, 1): 0.165}, abs=0.04
    )


@pytest.mark.parametrize(("task", "millions"), [*zip(STUDY_OPTIONS, (8, 11, 5, 8, 6), strict=True)])
def test_the_papers_pbt_visits_each_pair_for_36000_steps(task, millions):
    phases = RunConfig.choose("pbt", task, preset="paper").phases
    assert len(phases) == 2 * (millions * 10**6 // 108_000)
    assert {phase[:3] for phase in phases} == {(27, 12_000, "update"), (1, 14_400, "measure")}
    assert plan("ppo_bc", task, "random", steps=None, preset="paper")[0].phases[0][1] == 12_000


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ppo_bc", {"self_play_until": 0.9}, "self_play_until=0.9 lies after"),
        ("ppo_bc", {"shaping_horizon": 2.5e6}, "shaping_horizon must be at most"),
        ("pbt", {"steps": 2000}, "each of pbt's 2 iterations takes at least 2,352"),
        ("pbt", {"population_size": 30, "hidden_size": 4096}, "population_size × the"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(name, settings, message):
    with pytest.raises(aht.UserError, match=message):
        plan(
            {"name": name, **settings},
            "cue",
            "random" if name == "ppo_bc" else None,
            steps=None,
            preset="smoke",
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo_bc", "pbt"])
def test_the_backends_agree_under_the_studys_shaping(name):
    task = {"name": "cramped_room", "plate_reward": 3, "max_steps": 50}
    teammates = "human_clone" if name == "ppo_bc" else None
    parity = aht.parity({"name": name, "share_shaping": True}, task, teammates=teammates)
    assert parity.passed, parity
