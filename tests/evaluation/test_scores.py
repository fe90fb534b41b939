from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import bootstrap, trim_mean

import aht_envs
from aht.cli.show_scores import show_scores
from aht.evaluation.bootstrap import OverSeeds, probability_of_improvement
from aht.evaluation.heldout import Evaluation, meet
from aht.evaluation.scores import Scores, interval, stored_measures, summarise
from aht.evaluation.scoresheet import Edition, Scoresheet
from aht.teammates.catalogue import scripted, scripted_population
from aht_envs import UserError
from aht_envs.toys import Cue, Levers
from support import LBF, play

FEW_VALUES = st.integers(-3, 6).map(lambda n: n / 4)  # So that ties are common.


def sheet_of(returns, bounds=1.0, **changes):
    """Teammates a, b, … of two alternating kinds, met in two alternating seats."""
    _, count, episodes = returns.shape
    bounds = np.full(count, bounds, float)
    names, kinds = tuple("abcdefgh"[:count]), (("odd", "even") * 4)[:count]
    seats, seat_bounds = np.arange(episodes) % 2, np.column_stack([bounds, bounds])
    return replace(Scoresheet(returns, seats, names, kinds, bounds, seat_bounds), **changes)


def test_scores_are_shares_of_the_best_response(backend):
    game = aht_envs.make("levers")
    egos = [scripted(game)["random"], scripted(game)["always_2"]]
    returns = play(game, egos, scripted_population(game, ["always_2"]), 4096, backend)
    uniform, best = summarise(sheet_of(returns, 0.6))["seeds"]
    assert uniform == pytest.approx(1 / 3, abs=0.025)
    assert best == pytest.approx(1)


def test_only_br_prox_is_clipped():
    summary = summarise(sheet_of(np.ones((2, 2, 4)), [0.5, 4]))
    assert (summary["teammates"], summary["score"]) == ({"a": 2, "b": 0.25}, 1.125)
    assert (summary["iqm"]["score"], summary["br_prox"]["score"]) == (1.125, 0.625)


@pytest.mark.parametrize("seeds", [1, 2])
def test_br_prox_is_trimmed_over_seats_against_each_seats_best_response(seeds):
    returns = np.array([[[1, 1], [3, 8], [-5, 0], [2, 3]]] * seeds, float)
    best = np.array([[10, 5], [10, 4], [0, -1], [5, 5]], float)
    # The ratios are .1 .2 | .3 1 (capped) | 1 1 (nothing to reach) | .4 .6.
    summary = summarise(sheet_of(returns, 10, seat_bounds=best))
    assert summary["br_prox"]["score"] == pytest.approx((0.3 + 0.4 + 0.6 + 1) / 4)
    assert summary["by_seat"]["0"]["br_prox"]["score"] == pytest.approx((0.3 + 0.4) / 2)
    pinned = summarise(sheet_of(returns[..., 1:], 10, seat_bounds=best, seats=np.array([1])))
    assert pinned["br_prox"]["score"] == pytest.approx((0.6 + 1) / 2)
    assert list(pinned["by_seat"]) == ["1"]


@pytest.mark.parametrize("seeds", [1, 4])
def test_a_group_scores_as_if_it_were_alone(seeds):
    returns = np.random.default_rng(2).random((seeds, 5, 12))
    whole = summarise(sheet_of(returns, [1, 2, 3, 4, 5]))
    for group, alone in [
        (whole["by_teammate"]["c"], sheet_of(returns[:, 2:3], 3)),
        (whole["by_kind"]["even"], sheet_of(returns[:, 1::2], [2, 4])),
        (whole["by_seat"]["1"], sheet_of(returns[..., 1::2], range(1, 6), seats=np.ones(6, int))),
    ]:
        found, expected = (list(stored_measures(s).values()) for s in (group, summarise(alone)))
        assert len(found) == 3
        np.testing.assert_allclose(found, expected, atol=1e-12 if seeds > 1 else 0.003)


@pytest.mark.parametrize("bound", [0, -1, np.nan, np.inf])
def test_a_useless_bound_is_an_error(bound):
    with pytest.raises(UserError, match="'b' has no positive"):
        summarise(sheet_of(np.ones((1, 2, 2)), [1, bound]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seat_bounds": np.array([[1, 1], [1, np.nan]])}, "'b' has no best-response bound"),
        ({"returns": np.array([[[1, 1], [np.nan, 1]]])}, "with 'b' is not finite"),
        ({"returns": np.ones((0, 2, 2))}, "are not .seed, teammate, episode"),
        ({"teammates": ("a",)}, "for 1 teammates"),
    ],
)
def test_a_broken_sheet_is_an_error(changes, message):
    with pytest.raises(UserError, match=message):
        summarise(replace(sheet_of(np.ones((1, 2, 2))), **changes))


def test_more_episodes_do_not_narrow_an_interval_over_seeds():
    seeds = np.array([0.1, 0.3, 0.5, 0.7, 0.9])[:, None, None]
    few, many = (Scores(sheet_of(seeds * np.ones((5, 3, n)))).measures() for n in (2, 512))
    for name in ("mean", "iqm", "br_prox"):
        assert few[name].high - few[name].low > 0.3
        assert few[name] == pytest.approx(many[name])


def test_a_seeds_teammates_are_resampled_together():
    """Each seed is good with one teammate only, so the seeds are all alike on the whole."""
    for estimate in Scores(sheet_of(np.eye(3)[..., None] * np.ones(2))).measures().values():
        assert estimate == pytest.approx([estimate.value] * 3)


def test_one_seeds_interval_is_not_widened_by_its_teammates_or_seats():
    steady = summarise(sheet_of(np.tile([[[0.0, 1.0], [0.2, 0.4]]], 8)))
    assert steady["interval"] == pytest.approx([0.4, 0.4])
    assert steady["interval_over"] == "episodes"


@pytest.mark.parametrize("seeds", [1, 12, 300])
def test_intervals_agree_with_scipy(seeds):
    scores = np.random.default_rng(1).random((seeds, 6, 40)) + np.arange(6)[:, None] / 10
    sheet = sheet_of(scores, seats=np.zeros(40, int))
    samples = list(scores[0]) if seeds == 1 else list(scores.mean(axis=2).T)

    def mean_and_iqm(*samples, axis):
        cells = np.stack([s.mean(axis) for s in samples], -1) if seeds == 1 else np.hstack(samples)
        return np.stack([cells.mean(-1), trim_mean(cells, 0.25, axis=-1)])

    keys = {"paired": seeds > 1, "method": "percentile", "rng": 0, "n_resamples": 4000}
    expected = np.transpose(bootstrap(samples, mean_and_iqm, **keys).confidence_interval)
    summary = summarise(sheet)
    found = [summary["interval"], summary["iqm"]["interval"]]
    np.testing.assert_allclose(found, expected, atol=0.05 * np.ptp(expected[0]))
    assert interval(scores) == pytest.approx(summary["interval"])
    assert summary["interval_over"] == ("episodes" if seeds == 1 else "seeds")


@pytest.mark.parametrize(
    ("seeds", "documented"), [(2, 0.5), (3, 0.75), (5, 0.84), (10, 0.9), (30, 0.94)]
)
def test_intervals_cover_the_true_mean_as_often_as_documented(seeds, documented):
    resamples = OverSeeds(seeds)
    resamples.counts = resamples.counts[:1001]
    found = resamples.means(np.random.default_rng(0).normal(size=(seeds, 4000)))
    assert np.mean([low < 0 < high for _, low, high in found]) == pytest.approx(
        documented, abs=0.02
    )


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=FEW_VALUES))
def test_the_quick_trimmed_mean_equals_sorting_every_resample(values):
    resamples = OverSeeds(len(values))
    resamples.counts = resamples.counts[:40]
    drawn = (np.repeat(values, counts.astype(int), axis=0) for counts in resamples.counts)
    observed, *rest = (trim_mean(sample, 0.25, axis=None) for sample in drawn)
    ends = np.percentile(rest, [2.5, 97.5]) if rest else [None, None]
    assert resamples.trimmed_mean(values) == pytest.approx((observed, *ends))


@given(arrays(float, (2, 3, 4), elements=FEW_VALUES), st.floats(0.1, 100))
def test_units_do_not_matter_and_improvement_is_symmetric(returns, scale):
    plain, scaled = (Scores(sheet_of(returns * k, k)).measures() for k in (1, scale))
    np.testing.assert_allclose(list(plain.values()), list(scaled.values()), atol=1e-9)
    x, y = returns[0], returns[1, :2]
    assert probability_of_improvement(x, y).value + probability_of_improvement(
        y, x
    ).value == pytest.approx(1)
    assert probability_of_improvement(x + 10, y) == pytest.approx((1, 1, 1))


def test_the_terminal_names_each_measure_and_cuts_nothing(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    names, edition = ("[bold]:smile:" + "x" * 60, "b"), Edition("t", "1", "s-1", "2-f", "test")
    returns = np.array([[[0.2, 0.4], [0.6, 0.8]]])
    summary = summarise(sheet_of(returns, teammates=names, edition=edition))
    assert summary["edition"] == edition._asdict()
    show_scores(summary)
    shown = capsys.readouterr().out
    for text in (names[0], "0.300 [0.300, 0.300]", "Ego's seat", "even", "BR-Prox 0.500", "2-f"):
        assert text in shown
    assert shown.endswith("0.500 to 0.500 over episodes (evaluation noise only)\n")


def test_all_egos_get_the_same_episodes_on_both_backends():
    game = aht_envs.make(LBF)
    ego = scripted(game)["greedy_closest_avg"]
    team = scripted_population(game, list(scripted(game))[:4])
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
