"""Evaluate(a0, a1, A, D): known answers for the protocol, then real games."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction as F  # noqa: N817
from random import Random
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import stats

import aht
from aht.cli.main import main
from aht.core.backend import load_backend
from aht.core.population import Population
from aht.evaluation import seating
from aht.evaluation.compare import evaluate
from aht.evaluation.teams import Teams
from aht.teammates.catalogue import scripted_population
from aht.teammates.simple import always, untrained
from aht_envs import Game, Outcome, Spec, UserError, make, parallel_env
from aht_envs.arrays import constant, namespace
from support import LBF, play

POOL = [(1, "L"), (2, "L"), (3, "R"), (4, "R")]
LEFT, RIGHT = (2, "L"), (2, "R")
TABLE = [
    ({"s_min": 0}, [11, 11], F(235, 44), F(261, 44)),
    ({"s_min": 5}, [2, 10], F(331, 60), F(527, 80)),
    ({"s_min": 8}, [4], F(91, 12), F(251, 24)),
    ({"s_min": 0, "sizes": [2]}, [6, 6], F(75, 16), F(87, 16)),
]


def worth(team, task):
    return F(task * sum(skill for skill, _ in team), len({side for _, side in team}))


def noisy(team, task, seed):
    return float(worth(team, task)) + (seed % 101 - 50) / 250


def toy(score=None, a1=RIGHT, **options):
    return evaluate(LEFT, a1, POOL, [1, 2], score, **{"sizes": [2, 3, 4]} | options)


@pytest.mark.parametrize(("options", "competent", "first", "second"), TABLE)
def test_the_known_table_in_exact_fractions(options, competent, first, second):
    result = toy(expected=worth, **options)
    assert (result.means, result.difference) == ((first, second), first - second)
    assert [task.competent for task in result.tasks] == competent
    assert (result.verdict, result.dropped) == ("a1", (1,) * (len(competent) == 1))


@pytest.mark.parametrize("expected", [worth, None], ids=["supplied", "estimated"])
@pytest.mark.parametrize(("options", "competent", "first", "second"), TABLE)
def test_the_known_table_by_sampling(options, competent, first, second, expected):
    # Teams that score exactly s_min would pass by chance if their estimates had noise.
    score = noisy if expected else lambda team, task, seed: worth(team, task)
    result = toy(score, expected=expected, trials=8000, episodes=2, **options)
    scores = np.array([trial.scores for task in result.tasks for trial in task.trials])
    assert len(scores) == 8000
    assert (abs(np.array(result.means) - [first, second]) < 4 * stats.sem(scores)).all()
    assert result.interval == pytest.approx(stats.ttest_rel(*scores.T).confidence_interval())
    assert [task.competent for task in result.tasks] == competent
    assert (result.verdict, result.significant) == ("a1", True)
    assert result.dropped == (1,) * (len(competent) == 1)


@pytest.mark.parametrize("score", [None, noisy])
def test_without_a_competent_team_it_says_what_the_best_scores(score):
    with pytest.raises(UserError, match=r"No team reaches s_min.* 7, 14\."):
        toy(score, expected=worth, s_min=15)


def test_one_agent_as_both_ties_in_every_trial():
    result = toy(noisy, a1=LEFT)
    pairs = [trial.scores for task in result.tasks for trial in task.trials]
    assert all(a == b for a, b in pairs)
    assert len(set(pairs)) > 100
    assert (result.verdict, result.interval, result.significant) == ("tie", (0, 0), False)


def test_weights_are_the_odds_of_the_tasks():
    exact = toy(expected=worth, weights=[3, 1])
    assert exact.means[0] == F(235, 44) * F(5, 4) / F(3, 2)  # Scores are linear in the task.
    assert len(toy(noisy, weights=[3, 1]).tasks[0].trials) == pytest.approx(750, abs=50)
    assert [task.task for task in toy(noisy, weights=[0, 1]).tasks] == [2]


def test_a_candidate_takes_the_seat_that_was_freed():
    def leads(team, task):
        return team[0]

    # The competent teams are (5, 1) and (5, 2), so seat 0 is either the candidate's or the 5's.
    result = evaluate(9, 0, [1, 2, 5], ["d"], expected=leads, s_min=3, ordered=True)
    assert result.means == (7, F(5, 2))


def test_each_team_is_estimated_once_on_episodes_of_its_own():
    calls = []
    toy(lambda *call: calls.append(call) or noisy(*call), a1=(9, "R"), s_min=0, episodes=5)
    tests, trials = calls[:110], calls[110:]
    assert set(Counter(call[:2] for call in tests).values()) == {5}
    assert len(trials) == 2000
    assert not {seed for *_, seed in tests} & {seed for *_, seed in trials}


@pytest.mark.parametrize(
    ("teams", "total"),
    [(Teams(4, (2, 3)), 10), (Teams(4, (2, 3), True), 36), (Teams(3, (2, 3), copies=True), 36)],
)
def test_teams_are_drawn_uniformly(teams, total):
    counts = Counter(teams.draw(Random(0), 5000))
    assert counts.keys() == set(teams.every())
    assert len(counts) == teams.total == total
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_rejection_sampling_is_bounded():
    def crowd(s_min, **options):
        functions = {"score": lambda team, *_: sum(team), "expected": lambda team, _: min(team)}
        return evaluate(1, 0, range(100), ["d"], sizes=[5], s_min=s_min, **functions, **options)

    (played,) = crowd(20, trials=300).tasks
    members = [member for trial in played.trials for member in trial.team]
    assert (min(members), np.mean(members)) == (20, pytest.approx(59.5, abs=2))
    assert played.competent / played.tested == pytest.approx(0.32, abs=0.05)
    with pytest.raises(UserError, match="of 500 random teams reach s_min on d, too few for 300"):
        crowd(20, trials=300, tries=500)
    with pytest.raises(UserError, match="No team reaches"):
        crowd(99, tries=500)
    with pytest.raises(UserError, match="number of teams must be at most 1,000,000"):
        evaluate(1, 0, range(100), ["d"], sizes=[5], expected=min)


def test_a_score_that_is_no_number_is_refused():
    with pytest.raises(UserError, match="not a finite number"):
        toy(lambda *_: np.nan)


class Pot(NamedTuple):
    luck: Any


@dataclass(frozen=True)
class Digits(Game):
    """Three seats write a digit each and earn it by its place, plus the luck of start and step."""

    spec = Spec(3, 10, np.zeros(1, np.float32), np.ones(1, np.float32), 1, 1, 1)

    def reset(self, noise):
        return Pot(noise[:, 0])

    def step(self, state, actions, noise):
        xp = namespace(actions)
        digits = xp.astype(actions * constant([300, 30, 3], actions), xp.float32)
        reward, over = digits + (state.luck[:, None] + noise) / 4, state.luck >= 0
        return state, Outcome(reward, reward, over, ~over)

    def observe(self, state):
        return namespace(state.luck).stack([state.luck] * 3, axis=1)[..., None]


aht.register_task("digits", Digits())
WRITERS = Population.join([Population.of(*always(d, 10), str(d)) for d in (1, 2, 3, 4)])


def test_each_trial_seats_its_own_team_and_scores_all_of_it(backend, monkeypatch):
    compiled, library = [], load_backend(backend)
    build = library.compile
    monkeypatch.setattr(library, "compile", lambda *given: compiled.append(1) or build(*given))
    monkeypatch.setattr(seating, "MAX_ENVS", 32)
    options = {"teammates": WRITERS, "s_min": 300, "trials": 301, "episodes": 2, "backend": backend}
    (played,) = aht.compare(always(9, 10), lambda *_: 0, "digits", **options).tasks
    assert (played.competent, played.tested, len(played.trials), len(compiled)) == (12, 24, 301, 2)
    for team, seat, scores in played.trials:
        written = [int("".join([*team[:seat], digit, *team[seat + 1 :]])) for digit in "90"]
        assert np.floor(scores).tolist() == written
        assert scores[0] % 1 == pytest.approx(scores[1] % 1, abs=1e-3)
        assert (team[0] in "34", len(set(team))) == (True, 3)
    assert {trial.seat for trial in played.trials} == {0, 1, 2}
    assert len({trial.scores[1] % 1 for trial in played.trials}) > 280  # Trials share no luck.


def test_a_candidate_with_several_members_plays_as_each_in_turn():
    options = {"teammates": always(0, 10), "copies": True, "trials": 40, "backend": "torch"}
    result = aht.compare(WRITERS, always(0, 10), "digits", **options)
    digits = [int(t.scores[0]) // 10 ** (2 - t.seat) for t in result.tasks[0].trials]
    assert Counter(digits) == {1: 10, 2: 10, 3: 10, 4: 10}
    assert "a0 is 4 agents" in result.notes[0]


def test_several_tasks_with_their_own_pools_and_a_dropped_one(capsys):
    words = [
        *("a0=[always_0,always_0,always_0]", "a1=always_1", "copies=true", "backend=torch"),
        "task=[levers,cue,{name:levers,payoffs:[0.1,0.1]}]",
        "teammates=[[always_0,always_1],[always_0],[always_0]]",
        *("s_min=[0.8,8,0.5]", "weights=[3,1,1]", "trials=400", "episodes=2"),
    ]
    assert main(["compare", *words]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    levers, cue = (line for line in lines if line[:1] in (["levers"], ["cue"]))
    assert (levers[1:4], cue[1:4], cue[5:]) == (["2", "of", "4"], ["1", "of", "1"], ["8", "0"])
    assert [float(x) for x in levers[4:]] == pytest.approx([300, 0.5, 0.4], rel=0.2)
    assert " ".join(lines[-4]).startswith("Dropped levers payoffs=(0.1, 0.1)")
    assert " ".join(lines[-1]) == "Verdict: a0 is the better ad hoc team player."


def test_the_default_pool_is_the_held_out_one():
    result = aht.compare("always_0", "always_2", "levers", trials=600, backend="torch")
    assert result.means == pytest.approx((1 / 3, 0.2), abs=0.06)
    members = {name for trial in result.tasks[0].trials for name in trial.team}
    assert members == {"always_0", "always_1", "always_2"}


def test_one_agent_as_both_ties_in_three_player_hanabi():
    task = {"name": "mini-hanabi", "players": 3}
    pool = untrained(make("mini-hanabi", players=3), 3)
    result = aht.compare("random", "random", task, teammates=pool, trials=50, backend="torch")
    pairs = [trial.scores for trial in result.tasks[0].trials]
    assert all(a == b for a, b in pairs)
    assert len(set(pairs)) > 1


def test_a_pettingzoo_env_gets_the_same_seed_with_both():
    aht.register_task("hosted_recall", lambda: parallel_env("recall"))
    pool = [always(0, 2), always(1, 2)]
    result = aht.compare(
        pool[0], pool[0], "hosted_recall", teammates=pool, trials=80, backend="torch"
    )
    assert {trial.scores for trial in result.tasks[0].trials} == {(0, 0), (1, 1)}


def test_in_a_game_with_fixed_roles_only_the_egos_seat_is_taken():
    result = aht.compare(
        "optimal_leader", "jump", "leading", copies=True, trials=8, backend="torch"
    )
    assert result.means == (163, 160)


@pytest.mark.slow
def test_it_agrees_with_plain_evaluation_for_agents_with_memory():
    game, names = (
        make(LBF),
        ["seq_agent_lexi", "seq_agent_farthest", "greedy_closest_avg", "random"],
    )
    pool = scripted_population(game, names)
    result = aht.compare(names[0], names[1], LBF, teammates=pool, trials=4000)
    plain = play(game, [pool.policy(0), pool.policy(1)], pool, 1000).mean(axis=(1, 2))
    assert result.means == pytest.approx(plain, abs=0.015)
    same = aht.compare(names[0], names[0], LBF, teammates=untrained(game, 12), trials=2000)
    assert same.interval == (0, 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"teammates": "always_0"}, "needs 2 different teammates and the pool has 1"),
        ({"task": ["levers", "LEVERS"]}, "given twice"),
        ({"task": []}, "at least one task"),
        ({"weights": [1, 2]}, r"one per task \(1\), not 2"),
        ({"weights": [0]}, "weight above 0"),
        ({"weights": [-1]}, "at least 0"),
        ({"a0": ["always_0", "always_1"]}, "a0 takes one value"),
        ({"a1": "always_9"}, "Did you mean"),
        ({"s_min": "high"}, "s_min must be a number"),
        ({"trials": 1e9}, "at most 1,000,000"),
        ({"teammates": "random", "split": "validation"}, "cannot go with"),
        ({"teammates": ["random"] * 40, "s_min": 0, "episodes": 4096}, "1,560 teams to test"),
    ],
)
def test_mistakes_are_named_before_any_play(options, cause, monkeypatch):
    monkeypatch.delattr(seating, "watch_episodes")
    with pytest.raises(UserError, match=cause):
        aht.compare(**{"a0": "always_0", "a1": "always_1", "task": "levers"} | options)
