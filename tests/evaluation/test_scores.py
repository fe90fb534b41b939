from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import bootstrap

import aht_envs
from aht.evaluation.heldout import Evaluation, meet
from aht.evaluation.scores import interval, summarise
from aht.teammates.catalogue import held_out, scripted, scripted_population
from aht_envs import UserError
from aht_envs.toys import Cue, Levers
from support import LBF, play


def test_scores_are_shares_of_the_best_response(backend):
    game = aht_envs.make("levers")
    egos = [scripted(game)["random"], scripted(game)["always_2"]]
    returns = play(game, egos, scripted_population(game, ["always_2"]), 4096, backend)
    uniform, best = summarise(returns, ["always_2"], {"always_2": 0.6})["seeds"]
    assert uniform == pytest.approx(1 / 3, abs=0.025)
    assert best == pytest.approx(1)


def test_scores_are_not_clipped():
    summary = summarise(np.ones((2, 2, 4)), ["a", "b"], {"a": 0.5, "b": 4})
    assert (summary["teammates"], summary["score"]) == ({"a": 2, "b": 0.25}, 1.125)


@pytest.mark.parametrize("bounds", [{}, {"a": 0}, {"a": float("nan")}])
def test_a_missing_or_useless_bound_is_an_error(bounds):
    with pytest.raises(UserError, match="'a' has no positive"):
        summarise(np.ones((1, 1, 2)), ["a"], bounds)


def test_more_episodes_do_not_narrow_an_interval_over_seeds():
    seeds = np.array([0.1, 0.3, 0.5, 0.7, 0.9])[:, None, None]
    few, many = (interval(seeds * np.ones((5, 3, episodes))) for episodes in (2, 512))
    assert few[1] - few[0] > 0.3
    assert few == pytest.approx(many)


@pytest.mark.parametrize("seeds", [1, 12])
def test_intervals_agree_with_scipy(seeds):
    scores = np.random.default_rng(1).random((seeds, 3, 40)) + np.arange(3)[:, None]
    groups = list(scores[0]) if seeds == 1 else [scores.mean(axis=(1, 2))]

    def mean(*groups, axis):
        return np.mean([group.mean(axis) for group in groups], axis=0)

    expected = bootstrap(groups, mean, method="percentile", rng=0).confidence_interval
    width = expected.high - expected.low
    assert interval(scores) == pytest.approx(expected, abs=0.03 * width)
    over = summarise(scores, "abc", dict.fromkeys("abc", 1))["interval_over"]
    assert over == ("episodes" if seeds == 1 else "seeds")


def test_all_egos_get_the_same_episodes_on_both_backends():
    game = aht_envs.make(LBF)
    ego, team = scripted(game)["greedy_closest_avg"], held_out(game, "test").population
    returns = play(game, [ego, ego], team, 8)
    assert returns.std(axis=2).max() > 0
    np.testing.assert_array_equal(returns[0], returns[1])
    np.testing.assert_array_equal(returns[:1], play(game, [ego], team, 8, "torch"))


@pytest.mark.parametrize(("seat", "expected"), [(None, [0, 1, 0, 1]), (0, [0] * 4), (1, [1] * 4)])
def test_the_ego_takes_each_seat_equally_often_unless_pinned(seat, expected):
    @dataclass(frozen=True)
    class PaysSeatOnesAction(Levers):
        def payoff(self, state, actions):
            return actions[:, 1]

    game = PaysSeatOnesAction()
    seats = Evaluation(episodes=4, seat=seat).seats(game)
    met = meet(
        game, [scripted(game)["always_1"]], scripted_population(game, ["always_0"]), seats, "torch"
    )
    assert met.returns.ravel().tolist() == expected


def test_an_unfinished_episode_is_an_error():
    @dataclass(frozen=True)
    class Endless(Cue):
        def step(self, state, actions, noise):
            state, outcome = super().step(state, actions, noise)
            return state, outcome._replace(terminated=outcome.truncated)

    game = Endless()
    with pytest.raises(UserError, match="did not end"):
        play(game, [scripted(game)["random"]], scripted_population(game, ["random"]), 2, "torch")
