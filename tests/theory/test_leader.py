"""Leading a best-response teammate: known answers, and enumeration as an oracle."""

from fractions import Fraction as F  # noqa: N817
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aht.cli.main import main
from aht.theory import leading
from aht_envs import UserError
from aht_envs.theory import M1

DETOUR, JUMP = ((1, 0), (2, 1)), ((2, 0),)


def total(matrix, rows, memory, epsilon=0, history=None):
    """A sequence's expected total, straight from the model's definition."""
    matrix = [[F(str(x)) for x in row] for row in matrix]
    past, epsilon, earned = list(history or [0] * memory), F(str(epsilon)), 0
    for row in rows:
        sums = [sum(column[a] for a in past[-memory:]) for column in zip(*matrix, strict=True)]
        earned += (1 - epsilon) * matrix[row][sums.index(max(sums))]
        earned += epsilon * sum(matrix[row]) / len(sums)
        past.append(row)
    return earned


@pytest.mark.parametrize(
    ("memory", "epsilon", "best", "path", "cost"),
    [
        (1, 0, 40, DETOUR, 37),
        (2, 0, 40, JUMP, 40),
        (3, 0, 40, JUMP * 2, 80),
        (4, 0, 40, JUMP * 2, 80),
        (1, 0.1, F(1153, 30), DETOUR, F(511, 15)),
        (1, 0.3, F(353, 10), JUMP, 28),
        (3, 0.1, F(1153, 30), JUMP * 2, 72),
    ],
)
def test_the_known_paths_on_m1(memory, epsilon, best, path, cost):
    plan = leading(memory=memory, epsilon=epsilon)
    assert (plan.best, plan.path, plan.cost, plan.target) == (best, path, cost, (2, 2))


def test_an_opening_round_is_counted_only_on_request():
    plan = leading()
    assert (plan.cost + plan.opening_cost, plan.jump_cost + plan.opening_cost) == (52, 55)
    assert (plan.payoffs, plan.stay_cost) == ((10, 33), None)


@pytest.mark.parametrize("memory", [2, 3, 4])
def test_a_memory_that_starts_with_one_action(memory):
    assert leading(memory=memory, history=[0]).cost == 40


def test_the_known_totals_for_a_few_rounds():
    plans = [leading(rounds=rounds) for rounds in range(1, 6)]
    assert [plan.total for plan in plans] == [25, 50, 83, 123, 163]
    assert plans[1].path == ((0, 0), (0, 0))
    assert (200 - plans[4].stay_cost, 200 - plans[4].jump_cost) == (125, 160)
    assert leading(rounds=10_000, memory=3).cost == 80


def test_the_plan_switches_at_nine_thirty_seconds_where_the_shorter_wins_the_tie():
    below, at = leading(epsilon=0.28), leading(epsilon=F(9, 32))
    assert (below.path, below.cost) == (DETOUR, 37 * F(18, 25) + 23 * F(7, 25) / 3)
    assert (at.path, at.cost) == (JUMP, 40 * F(23, 32))


def test_noise_moves_the_target():
    assert [leading("10 0; 9 9", epsilon=e).target[0] for e in (0.19, 0.2, 0.21)] == [0, 0, 1]


def test_decimal_ties_are_real_ties():
    # In floating point 0.1 + 0.2 exceeds 0.3, which would pick column 1.
    assert leading([[0.3, 0.1], [0, 0.2]], memory=2, history=[0, 1], rounds=1).path == ((0, 0),)


@st.composite
def problems(draw):
    rows, columns, memory = (draw(st.integers(1, 3)) for _ in range(3))
    entry = st.integers(-3, 9) | st.sampled_from([0.1, 0.2, 0.3, 1e30, 0.12345678901234566])
    matrix = [[draw(entry) for _ in range(columns)] for _ in range(rows)]
    history = draw(st.lists(st.integers(0, rows - 1), min_size=1, max_size=memory))
    epsilon = draw(st.sampled_from([0, 0.1, 0.5, 1]))
    return matrix, {"memory": memory, "epsilon": epsilon, "history": history}


@settings(max_examples=60)
@given(problems(), st.integers(1, 4))
def test_no_sequence_beats_the_plan(problem, rounds):
    matrix, options = problem
    plan, everything = leading(matrix, rounds=rounds, **options), range(len(matrix))
    best = max(total(matrix, rows, **options) for rows in product(everything, repeat=rounds))
    assert plan.total == best == total(matrix, [row for row, _ in plan.path], **options)

    endless = leading(matrix, **options)
    rows = [row for row, _ in endless.path] + [endless.target[0]] * 5
    assert len(rows) * endless.best - total(matrix, rows, **options) == endless.cost
    assert leading(matrix, rounds=40, **options).cost <= endless.cost <= endless.jump_cost
    for way in product(everything, repeat=3):
        rows = [*way, *[endless.target[0]] * 3]
        assert 6 * endless.best - total(matrix, rows, **options) >= endless.cost


def test_with_a_memory_of_one_no_column_repeats():
    lengths = set()
    for matrix in np.random.default_rng(0).integers(0, 30, (60, 6, 4)):
        columns = [column for _, column in leading(matrix).path]
        assert len(set(columns)) == len(columns)
        lengths.add(len(columns))
    assert {0, 1, 2} <= lengths


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"memory": 14}, "table, memories × actions, must be at most 8,388,608"),
        ({"memory": 1e9}, "at most 64"),
        ({"memory": 12, "rounds": 1000}, "search, rounds × memories × actions, must be at most"),
        ({"rounds": 0}, "at least 1"),
        ({"epsilon": 1.5}, "at most 1"),
        ({"history": [0, 1]}, "length of history must be at most 1"),
        ({"history": [3]}, "row in history must be at most 2"),
        ({"matrix": [[1, 2], [3]]}, "differ in length"),
        ({"matrix": [[1, np.nan]]}, "must be a number"),
        ({"matrix": []}, "at least one entry"),
    ],
)
def test_mistakes_and_absurd_sizes_are_named(options, cause):
    with pytest.raises(UserError, match=cause):
        leading(**options)


def test_the_command(capsys, tmp_path):
    file = tmp_path / "a, b=é.csv"
    file.write_text(",left,mid,right\n[up],25,1,0\nmid,10,30,10\ndown,0,33,40\n")
    assert main(["theory", "leading", f"matrix={file}", "rounds=5"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "[up] 25 1 0" in shown
    assert "1 mid left 10 2 down mid 33 3-5 down right 40 Optimal: total 163, cost 37" in shown
    for typed in ("25 1 0; 10 30 10; 0 33 40", str([list(row) for row in M1])):
        assert main(["theory", "LEADING", f"matrix={typed}"]) == 0
        assert "Optimal: cost 37\nJumping straight to a2: cost 40" in capsys.readouterr().out
    assert main(["theory", "leading", "arms=[1,1,1]"]) == 2
    assert "leading has no `arms`" in capsys.readouterr().err
