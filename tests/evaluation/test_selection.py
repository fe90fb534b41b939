from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aht import UserError
from aht.evaluation import selection
from aht.evaluation.selection import select

AXES = np.array([(1, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0.5, 0)])


@pytest.fixture(params=["enumerated", "greedy"])
def _either_search(request, monkeypatch):
    monkeypatch.setattr(selection, "MAX_SUBSETS", 10**5 * (request.param == "enumerated"))


def volume(features, subset):
    chosen = (features / (features.max(axis=0) + 1e-3))[list(subset)]
    return np.linalg.det(chosen @ chosen.T)


@pytest.mark.usefixtures("_either_search")
def test_it_picks_the_three_axes_and_never_both_copies():
    assert select(AXES, 3) in ([0, 2, 3], [1, 2, 3])


@pytest.mark.usefixtures("_either_search")
def test_with_more_picks_than_features_copies_still_come_last():
    assert select(AXES, 4) in ([0, 2, 3, 4], [1, 2, 3, 4])
    assert select(AXES, 5) == [0, 1, 2, 3, 4]
    on_a_line = np.array([[9.0], [9.0], [9.0], [5.0], [1.0]])
    assert select(on_a_line, 3)[1:] == [3, 4]
    assert len(select(np.zeros((6, 2)), 4)) == 4


@pytest.mark.usefixtures("_either_search")
def test_a_group_gets_a_member_even_at_a_cost():
    assert select(AXES, 3, ["a", "a", "a", "a", "b"])[-2:] == [3, 4]
    assert select(AXES, 3, ["a", "b", "c", "c", "c"])[:2] == [0, 1]


def test_frequent_events_count_no_more_than_rare_ones():
    features = np.random.default_rng(0).uniform(size=(12, 5))
    assert select(features * [1000, 10, 10, 10, 10], 3) == select(features * 10, 3)


@given(st.integers(0, 999), st.integers(2, 4))
def test_enumeration_finds_the_largest_determinant_that_covers_the_groups(seed, count):
    features, groups = np.random.default_rng(seed).uniform(size=(8, 5)), "aaaaaabb"
    allowed = [s for s in combinations(range(8), count) if len({groups[i] for i in s}) == 2]
    chosen = tuple(select(features, count, groups))
    assert chosen in allowed
    assert volume(features, chosen) > 0.999 * max(volume(features, subset) for subset in allowed)


@pytest.mark.parametrize("seed", range(3))
def test_among_many_candidates_no_single_swap_gains(seed):
    features, groups = np.random.default_rng(seed).uniform(size=(40, 12)), np.arange(40) // 13
    chosen = set(select(features, 8, groups))
    assert (len(chosen), set(groups[list(chosen)])) == (8, {0, 1, 2, 3})
    swaps = [chosen - {old} | {new} for old in chosen for new in set(range(40)) - chosen]
    rivals = [volume(features, s) for s in swaps if len(set(groups[list(s)])) == 4]
    assert max(rivals) < 1.001 * volume(features, chosen)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((AXES, 0), "from 1 to 5"),
        ((AXES, 6), "from 1 to 5"),
        ((AXES, 2, "abcaa"), "cannot cover 3 groups"),
        ((AXES, 2, "ab"), "need 5 group labels"),
        ((AXES[0], 1), "a row for each"),
        ((AXES * np.nan, 1), "finite"),
        ((np.ones((5000, 1)), 1), "limit of 4,096"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(UserError, match=cause):
        select(*arguments)
