"""The two games, played by their agents, give what the solvers say."""

import numpy as np
import pytest

import aht
from aht.core.trees import tree_index
from aht.evaluation.heldout import meet
from aht.runs.config import Task
from aht.runs.teammates import gather
from aht.theory import leading, teaching
from aht_envs import UserError, make
from aht_envs.theory import Leading

NOISY = {"matrix": "9 0 3 1; 2 5 0 12", "memory": 3, "epsilon": 0.2, "history": [0], "rounds": 6}
RICH = {"arms": [[0, 0.5, 0.5], [0.3, 0.1, 0.6], 0.7, 0.2], "seen": None, "rounds": 4}


def mean_return(ego, task, episodes=4096):
    """With its standard error."""
    chosen = Task.choose(task)
    mate = gather("best_response" if isinstance(chosen.game, Leading) else "greedy_learner", chosen)
    egos, seats = [gather(ego, chosen).policy(0)], np.zeros(episodes, int)
    returns = meet(chosen.game, egos, mate, seats, "torch").returns
    return returns.mean(dtype=float), returns.std(dtype=float) / episodes**0.5


@pytest.mark.parametrize(
    ("ego", "total"), [("optimal_leader", 163), ("jump", 160), ("never_lead", 125)]
)
def test_a_leader_is_scored_against_the_optimum(ego, total):
    scores = aht.score(ego, "leading", episodes=2, backend="torch")
    assert scores["bounds"] == {"best_response": 163}
    assert scores["score"] == pytest.approx(total / 163)


def test_the_leader_earns_its_plan_with_a_noisy_teammate():
    mean, error = mean_return("optimal_leader", {"name": "leading", **NOISY})
    assert 0 < error < 0.2
    assert mean == pytest.approx(float(leading(**NOISY).total), abs=4 * error)


@pytest.mark.parametrize(
    "options",
    [
        {"seen": ["0/1", "1/4"], "rounds": 10},
        {"seen": ["0/1", "0/1"], "rounds": 4, "tie_break": "worst"},
        RICH | {"tie_break": "best"},
    ],
)
def test_teachers_earn_what_the_solver_expects(options):
    solved = teaching(**options)
    for ego, expected in [("optimal_teacher", solved.value), ("never_teach", solved.never_teach)]:
        mean, error = mean_return(ego, {"name": "teaching", **options})
        assert mean == pytest.approx(expected, abs=4 * error)


def test_the_bound_follows_the_options_and_holds_for_seat_zero_only():
    task = {"name": "teaching", "rounds": 2}
    scores = aht.score("never_teach", task, episodes=1, backend="torch")
    assert scores["bounds"] == {"greedy_learner": pytest.approx(1.745)}
    with pytest.raises(UserError, match="seat 0, not 1"):
        aht.score("never_teach", task, seat=1)
    with pytest.raises(UserError, match="allows 40 rounds"):
        aht.score("never_teach", task | {"rounds": 100})


def test_both_seats_see_and_share_each_pull():
    game = make("teaching", arms=[1, 1, 0], seen=None, rounds=1)
    state, noise = game.reset(np.zeros((1, 0))), np.full((1, 1), 0.5, np.float32)
    assert game.legal(state)[0].tolist() == [[1, 1, 1, 0], [0, 0, 0, 1]]
    state, first = game.step(state, np.array([[2, 3]], np.int32), noise)
    assert game.legal(state)[0].tolist() == [[0, 0, 0, 1], [0, 1, 1, 0]]
    state, second = game.step(state, np.array([[3, 1]], np.int32), noise)
    assert (first.reward.tolist(), second.reward.tolist()) == ([[0, 0]], [[1, 1]])
    assert (first.terminated[0], second.terminated[0]) == (False, True)
    assert game.observe(state)[0].tolist() == [[1, 0.5, 0, 0.5, 0.5, 1, 0]] * 2
    assert "the learner pulled arm 1 for 1" in game.text(tree_index(state, 0))


def test_a_round_of_leading_as_text():
    game = make("leading")
    state, _ = game.step(game.reset(np.zeros((1, 0))), np.array([[1, 0]], np.int32), None)
    lines = [line.split() for line in game.text(tree_index(state, 0)).splitlines()]
    assert (lines[2], lines[-1]) == (["a1", "[10]", "30", "10"], ["remembered:", "a1"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "agents"),
    [
        ({"name": "leading", **NOISY}, ["best_response", "optimal_leader"]),
        ({"name": "teaching", **RICH}, ["greedy_learner", "optimal_teacher", "never_teach"]),
    ],
)
def test_the_games_and_their_agents_keep_the_contract(task, agents):
    for agent in (None, *agents):
        assert "jax and torch" in aht.check(task, agent=agent)


def test_a_ppo_ego_comes_within_five_percent_of_the_optimal_leader(tmp_path):
    aht.train("ppo_ego", "leading", teammates="best_response", out=tmp_path, progress=False)
    assert aht.eval(tmp_path).result["heldout"]["score"] > 0.95


@pytest.mark.slow
def test_a_ppo_ego_learns_to_teach(tmp_path):
    aht.train("ppo_ego", "teaching", teammates="greedy_learner", out=tmp_path, progress=False)
    assert aht.eval(tmp_path, episodes=4096).result["heldout"]["score"] > 0.95
