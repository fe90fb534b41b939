"""rliable as an oracle, with teammates in the place of its tasks.

It resamples each task's seeds separately, and we resample a seed's row whole. The two are the same
with one teammate, or when rliable is made to draw the numbers of rows.
"""

import numpy as np
import pytest
from rliable import library, metrics

from aht.evaluation.bootstrap import probability_of_improvement
from aht.evaluation.scores import Scores
from aht.evaluation.scoresheet import Scoresheet

LEVELS = np.linspace(-0.05, 1.45, 7)


def scored(seeds, teammates, shift=0.0):
    """Our statistics, and the matrix of scores for rliable. It has ties."""
    random = np.random.default_rng(seeds)
    scores = random.integers(8, size=(seeds, teammates, 2)) + random.integers(4, size=(seeds, 1, 1))
    scores, bounds = scores / 8 + shift, 2.0 ** np.arange(teammates)
    names = tuple(map(str, range(teammates)))
    sheet = Scoresheet(scores * bounds[:, None], np.arange(2), names, names, bounds)
    return Scores(sheet), scores.mean(axis=2)


def aggregates(matrix):
    profile = library.score_distributions(matrix, LEVELS)
    return np.array([metrics.aggregate_mean(matrix), metrics.aggregate_iqm(matrix), *profile])


def ours(scores):
    return np.array([*scores.measures().values(), *scores.profile(LEVELS)])


@pytest.fixture(autouse=True)
def _seeded():
    np.random.seed(0)  # rliable draws from the global generator.


@pytest.mark.parametrize(("seeds", "teammates"), [(1, 1), (1, 7), (3, 5), (5, 12), (30, 13)])
def test_estimates_agree(seeds, teammates):
    (first, x), (second, y) = scored(seeds, teammates), scored(4, teammates, 0.125)
    np.testing.assert_allclose(ours(first)[:, 0], aggregates(x), atol=1e-12)
    found = probability_of_improvement(first.matrix, second.matrix).value
    assert found == pytest.approx(metrics.probability_of_improvement(x, y), abs=1e-12)


@pytest.mark.parametrize("teammates", [1, 6])
def test_intervals_agree_where_the_resampling_is_the_same(teammates):
    scores, matrix = scored(40, teammates)
    given, statistic = matrix, aggregates
    if teammates > 1:
        given, statistic = np.arange(40)[:, None], lambda rows: aggregates(matrix[rows[:, 0]])
    expected = library.get_interval_estimates({"": given}, statistic, reps=2000)[1][""].T
    found = ours(scores)[:, 1:]
    np.testing.assert_allclose(found[:2], expected[:2], atol=0.06 * np.ptp(expected[0]))
    np.testing.assert_allclose(found[2:], expected[2:], atol=0.026)  # One seed in 40.


def test_the_interval_of_improvement_agrees_for_one_teammate():
    (first, x), (second, y) = scored(20, 1), scored(15, 1, 0.125)
    _, ends = library.get_interval_estimates(
        {"": (x, y)}, metrics.probability_of_improvement, reps=1500
    )
    expected, found = ends[""].ravel(), probability_of_improvement(first.matrix, second.matrix)
    assert found[1:] == pytest.approx(expected, abs=0.06 * np.ptp(expected))
