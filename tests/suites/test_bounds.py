"""Bounds rise only after a replay, and never fall."""

import json
from dataclasses import replace
from functools import partial

import pytest

import aht
from aht.cli.main import main
from aht.core.identity import identities, identity
from aht.core.population import Population
from aht.evaluation.bounds import Referee
from aht.evaluation.suite import Entry, Suite
from aht.hosted.agent import host_policy
from aht.hosted.game import HostGame
from aht.runs.config import Task
from aht.runs.suites.files import open_suite, save_suite
from aht.teammates.catalogue import dynamics, scripted_population

LEVERS = Task.choose("levers")


def team(*names):
    return scripted_population(LEVERS.game, names)


def suite(**bounds):
    entries = [Entry(name, "scripted", "test", bound, "a guess") for name, bound in bounds.items()]
    return Suite(*LEVERS, tuple(entries), team(*bounds))


def test_a_better_policy_raises_a_bound_and_is_named():
    after = Referee("torch", 2).contest(suite(always_1=0.3, always_2=0.3), team("always_2"))
    kept, raised = after.entries
    assert (kept.bound, kept.source) == (0.3, "a guess")
    assert (raised.bound, raised.source, raised.seat_bounds) == (0.6, "always_2", (0.6, 0.6))


def test_a_lucky_score_does_not_survive_its_replay():
    """A uniform ego earns 0.2 with lever 2, but over two episodes it often earns 0.3 or 0.6."""
    before, lucky = suite(always_2=0.28), []
    for seed in range(0, 24, 2):
        lucky += [Referee("torch", seed, 1, 1).contest(before, team("random")).entries]
        assert Referee("torch", seed, 1).contest(before, team("random")).entries == before.entries
    assert any(entries != before.entries for entries in lucky)


def test_self_play_lifts_a_low_bound_and_leaves_a_high_one():
    low, high = Referee("torch", 2).with_self_play(suite(always_1=0.1, always_2=0.9)).entries
    assert (low.bound, low.source, low.self_play) == (0.8, "self-play", 0.8)
    assert (high.bound, high.source, high.reached) == (0.9, "a guess", 0.6)


def test_each_teammate_gets_the_best_of_its_own_candidates():
    referee = Referee("torch", 2, screening=256)
    start = referee.with_self_play(suite(random=0.01, always_2=0.01))
    fields = [team("always_2", "always_0"), team("always_0", "always_1")]
    after = referee.contest_in_pairs(start, fields)
    assert [entry.source for entry in after.entries] == ["always_0", "self-play"]
    assert after.entries[0].bound == pytest.approx(1 / 3, abs=0.06)
    assert after.champions.names == ("random", "always_2")
    assert identities(after.champions) == identities(team("always_0", "always_2"))


def test_raised_bounds_are_a_new_version_that_scores_carry(tmp_path, capsys):
    save_suite(tmp_path / "old", suite(always_1=0.4, always_2=0.3), LEVERS)
    words = ["raise_bounds", "task=levers", f"suite={tmp_path}/old", "backend=torch"]
    assert main([*words, "ego=always_0", f"out={tmp_path}/same"]) == 0
    assert "No bound was beaten" in capsys.readouterr().out
    assert not (tmp_path / "same").exists()
    assert main([*words, "ego=[always_0,always_1]", f"out={tmp_path}/new"]) == 0
    assert main([*words, "ego=always_2", f"out={tmp_path}/new"]) == 2

    old, new = (open_suite(tmp_path / name, LEVERS) for name in ("old", "new"))
    assert [entry.bound for entry in new.entries] == [0.8, 0.3]
    assert (old.bounds_version, new.bounds_version) == (1, 2)
    assert old.edition._replace(bounds=new.edition.bounds) == new.edition != old.edition
    scores = [
        aht.score("always_1", "levers", suite=tmp_path / name, backend="torch")
        for name in ("old", "new")
    ]
    assert [score["teammates"]["always_1"] for score in scores] == pytest.approx([2, 1])
    assert new.edition.bounds in json.dumps(scores[1])


def test_editions_differ_with_the_teammates_and_the_game():
    base = suite(always_1=0.8)
    swapped = Suite(*LEVERS, base.entries, Population.of(*team("always_2").policy(0), "always_1"))
    other = Task.choose({"name": "levers", "payoffs": [1, 0.8, 0.5]})
    assert swapped.edition.suite != base.edition.suite
    assert Suite(*other, base.entries, base.teammates).edition.game != base.edition.game


def test_no_seats_bound_falls_when_the_mean_rises():
    before = suite(always_2=0.5)
    before = replace(before, entries=(before.entries[0]._replace(seat_bounds=(0.9, 0.1)),))
    (entry,) = Referee("torch", 2).contest(before, team("always_2")).entries
    assert (entry.bound, entry.seat_bounds) == (0.6, (0.9, 0.6))


def test_pettingzoo_envs_differ_by_their_arguments():
    makers = [lambda: dict(size=3), lambda: dict(size=4), *(partial(dict, n=n) for n in (3, 4))]  # noqa: C408
    assert len({json.dumps(dynamics(HostGame(make))) for make in makers}) == 4


def test_a_function_is_the_same_teammate_once_it_is_registered():
    def mate(observation, legal):
        return 0

    passed, named = host_policy(mate, "any", 3), host_policy(mate, "any", 3, "mate")
    assert passed.agent != named.agent
    assert identity(passed) == identity(named) != identity(host_policy(mate, "any", 3, "other"))
