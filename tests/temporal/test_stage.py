"""The stage solver, against known answers and against pygambit."""

import sys
from types import SimpleNamespace

import numpy as np
import pygambit
import pytest

from aht.temporal import stage
from aht.temporal.stage import SOLVERS, StageSolver
from aht_envs import UserError

STAG_HUNT = np.array([[[3, 3], [0, 4]], [[3, 0], [3, 4]]])
ZERO_SUM = np.array([[[2, -1], [-1, 1]], [[-2, 1], [1, -1]]])


def solve(payoffs, choices=None, **options):
    seats, actions = payoffs.shape[:2]
    solver = StageSolver(choices or [range(actions)] * seats, actions, **options)
    found = solver.solve(payoffs.T.ravel().astype(float).tolist())
    return np.array(found.values), np.array(found.strategies)


def three_way_pennies():
    """Seats 0 and 1 want to match the next seat, and seat 2 wants to differ from seat 0."""
    a, b, c = np.indices((2, 2, 2))
    return np.array([a == b, b == c, c != a], float)


def games(kind, seats, actions, count):
    random, shape = np.random.default_rng(actions), (count, seats, *(actions,) * seats)
    if kind == "random":
        return random.normal(size=shape)
    payoffs = random.integers(3, size=shape).astype(float)
    if kind == "zero_sum_with_twins":
        payoffs[:, 0, -1], payoffs[:, 0, :, -1] = payoffs[:, 0, 0], payoffs[:, 0, :, 0]
        payoffs[:, 1] = -payoffs[:, 0]
    return payoffs


def gambit_pure(game):
    found = pygambit.nash.enumpure_solve(game).equilibria
    return [tuple(np.argmax([p for _, p in own]) for own in profile) for profile in found]


@pytest.mark.parametrize("solver", SOLVERS)
def test_selection(solver):
    assert solve(STAG_HUNT, solver=solver)[1].tolist() == [[0, 1], [0, 1]]
    assert solve(STAG_HUNT, solver=solver, selection="first")[1].tolist() == [[1, 0], [1, 0]]
    equal_sums = np.array([np.diag([5, 3]), np.diag([1, 3])])
    assert solve(equal_sums, solver=solver)[0].tolist() == [3, 3]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scale", [1, 1e-30, 1e12])
def test_a_zero_sum_game_at_any_scale(solver, scale):
    values, strategies = solve(ZERO_SUM * scale, solver=solver)
    np.testing.assert_allclose(strategies, [[0.4, 0.6]] * 2, atol=1e-8)
    np.testing.assert_allclose(values / scale, [0.2, -0.2], atol=1e-8)


@pytest.mark.parametrize(
    ("kind", "seats", "actions"),
    [
        *((kind, 2, actions) for kind in ("random", "tied") for actions in (2, 3, 5)),
        *(("zero_sum_with_twins", 2, actions) for actions in (3, 5)),
        ("random", 3, 2),
        ("tied", 3, 2),
        ("tied", 3, 3),
    ],
)
def test_the_builtin_solver_agrees_with_pygambit(kind, seats, actions):
    seen = set()
    for payoffs in games(kind, seats, actions, 150 if seats * actions < 9 else 30):
        game = pygambit.StrategicGame.from_arrays(*payoffs)
        pure = gambit_pure(game)
        seen.add(bool(pure))
        if pure:
            best = max(pure, key=lambda at: (sum(payoffs[:, *at]), min(payoffs[:, *at])))
            for selection, wanted in (("first", pure[0]), ("payoff_dominant", best)):
                values, strategies = solve(payoffs, selection=selection)
                np.testing.assert_array_equal(strategies, np.eye(actions)[list(wanted)])
                np.testing.assert_array_equal(values, payoffs[:, *wanted])
            continue
        values, strategies = solve(payoffs, solver="builtin" if seats == 2 else "pygambit")
        profile = game.mixed_strategy_profile(strategies.tolist())
        assert profile.max_regret() <= 1e-7
        assert strategies.min() >= 0
        np.testing.assert_allclose(strategies.sum(axis=1), 1)
        np.testing.assert_allclose(values, [profile.payoffs[s] for s in game.players], atol=1e-12)
    assert seen == {True, False} or (kind == "tied" and seats * actions >= 9)


def test_only_legal_actions_are_played():
    payoffs = np.full((2, 3, 3), 9.0)
    payoffs[:, ::2, 1:] = ZERO_SUM
    values, strategies = solve(payoffs, [(0, 2), (1, 2)])
    np.testing.assert_allclose(strategies, [[0.4, 0, 0.6], [0, 0.4, 0.6]])
    np.testing.assert_allclose(values, [0.2, -0.2])


def test_three_seats_mix_only_with_pygambit():
    np.testing.assert_allclose(solve(three_way_pennies(), solver="pygambit")[1], 0.5, atol=1e-7)
    with pytest.raises(UserError, match=r"3 seats has no pure equilibrium.*solver=pygambit"):
        solve(three_way_pennies())


def test_a_failed_solver_raises(monkeypatch):
    def failing(*arguments, **options):
        raise RuntimeError("singular")

    monkeypatch.setattr(pygambit.nash, "enumpoly_solve", failing)
    with pytest.raises(UserError, match=r"pygambit failed.*singular"):
        solve(ZERO_SUM, solver="pygambit")
    nothing = SimpleNamespace(equilibria=[])
    monkeypatch.setattr(pygambit.nash, "enumpoly_solve", lambda *_, **__: nothing)
    monkeypatch.setattr(pygambit.nash, "logit_solve", lambda *_, **__: nothing)
    with pytest.raises(UserError, match="pygambit found no equilibrium of a 2 × 2"):
        solve(ZERO_SUM, solver="pygambit")


def test_a_wrong_answer_is_not_accepted(monkeypatch):
    monkeypatch.setattr(stage, "_by_supports", lambda payoffs: [np.full((2, 2), 0.5)])
    with pytest.raises(UserError, match="builtin found no equilibrium"):
        solve(ZERO_SUM)


def test_a_search_past_its_limit_is_refused():
    matching = np.eye(40)
    with pytest.raises(UserError, match="more than 250,000 pairs"):
        solve(np.array([matching, -matching]))


def test_a_missing_pygambit_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygambit", None)
    with pytest.raises(UserError, match=r"pip install .*gambit"):
        solve(ZERO_SUM, solver="pygambit")
