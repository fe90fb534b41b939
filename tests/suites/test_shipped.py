"""The suites in the package."""

import numpy as np
import pytest

import aht
from aht.core.identity import identities
from aht.evaluation.bounds import Referee
from aht.runs.config import Task
from aht.runs.suites.files import SHIPPED, open_suite
from aht.runs.suites.recipe import shipped_tasks
from aht.teammates import catalogue
from aht_envs import TASKS
from support import LBF

BENCHMARK = [LBF, "lbf_12x12", "cramped_room", "coord_ring", "mini-hanabi"]
QUICK = {"preset": "smoke", "backend": "torch", "steps": 256, "progress": False}


def shipped(task):
    return open_suite(None, Task.choose(task))


@pytest.mark.parametrize("task", BENCHMARK)
def test_a_benchmark_suite_has_every_kind_and_separate_validation_teammates(task):
    suite = shipped(task)
    test, validation = suite.only("test"), suite.only("validation")
    people = {"human_proxy"} if task != "mini-hanabi" else set()
    assert {e.kind for e in test.entries} == {
        "scripted",
        "ippo",
        "brdiv",
        "lbrdiv",
        "comedi",
    } | people
    assert len(test.entries) >= 12
    assert len(validation.entries) >= 4
    assert not set(identities(test.teammates)) & set(identities(validation.teammates))


@pytest.mark.parametrize("task", shipped_tasks())
def test_no_bound_is_below_self_play_or_a_published_one(task):
    suite = shipped(task)
    entries = {entry.name: entry for entry in suite.entries}
    assert (suite.name, len(suite.responders), len(suite.champions)) == ("aht", *[len(entries)] * 2)
    assert ("human_proxy" in entries) == ("hanabi" not in task)
    assert all(e.source and e.bound >= e.reached >= e.self_play for e in entries.values())
    for mate in catalogue.declared(TASKS[task]):
        assert (entries[mate.name].split, entries[mate.name].bound >= mate.bound) == (
            mate.split,
            True,
        )


def test_all_suites_fit_in_25_megabytes():
    assert 1e6 < sum(file.stat().st_size for file in SHIPPED.rglob("*")) < 25e6


@pytest.mark.slow
@pytest.mark.parametrize("task", shipped_tasks())
def test_teammates_still_earn_their_recorded_self_play(task):
    """A change to a game or a script that fails this needs a new version of the suite."""
    suite = shipped(task)
    again = Referee("jax", 5).with_self_play(suite)
    then, now = ([entry.self_play for entry in s.entries] for s in (suite, again))
    np.testing.assert_allclose(now, then, atol=0.07 * max(e.bound for e in suite.entries))


def test_a_test_teammate_is_refused_however_it_is_passed(tmp_path):
    suite = shipped(LBF)
    learned = next(e.name for e in suite.only("test").entries if e.kind == "brdiv")
    general = next(e.name for e in suite.only("validation").entries if "generalist" in e.champion)
    ways = [
        *("test", "Seq-Agent-Col", "human_proxy_greedy", learned, ["random", learned]),
        suite.teammates.policy(learned),
        suite.responders.policy(learned),
        suite.champions.policy(general),
        SHIPPED / LBF / "teammates" / f"{learned}.safetensors",
    ]
    for teammates in ways:
        with pytest.raises(aht.UserError, match="no part in training"):
            aht.train("liam", LBF, teammates=teammates, out=tmp_path / "no", **QUICK)
        with pytest.raises(aht.UserError, match="no part in training"):
            aht.gym_env(LBF, teammates)
    assert not (tmp_path / "no").exists()


def test_an_ego_that_met_a_test_teammate_gets_no_held_out_score(tmp_path):
    shorter = {"name": LBF, "max_steps": 99}
    egos = [
        aht.train("ppo_br", LBF, teammates="seq_agent_col", out=tmp_path / "a", **QUICK),
        aht.train("ppo_ego", shorter, teammates="seq_agent_col", out=tmp_path / "b", **QUICK),
    ]
    for ego in (*egos, str(tmp_path / "a"), [tmp_path / "a" / "agent.safetensors"]):
        with pytest.raises(aht.UserError, match="trains with seq_agent_col"):
            aht.score(ego, LBF)


def test_a_policy_of_the_suite_gets_no_held_out_score():
    suite = shipped(LBF)
    with pytest.raises(aht.UserError, match="responder of 'seq_agent_col' was trained"):
        aht.score(suite.responders.policy("seq_agent_col"), LBF)


def test_shaping_keeps_a_kitchens_suite_and_other_dynamics_lose_it():
    plain = shipped("cramped_room").edition
    assert shipped({"name": "cramped_room", "shaping": False}).edition == plain
    with pytest.raises(aht.UserError, match="no held-out suite"):
        shipped({"name": "cramped_room", "max_steps": 200})
