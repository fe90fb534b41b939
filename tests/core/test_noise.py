import jax
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from scipy.stats import chisquare, kstest

from aht.core.agent import sample
from aht.core.backend import load_backend
from aht.core.noise import Noise, threefry
from support import call


def test_threefry_gives_the_published_answer():
    # The all-zero vector of Random123's known-answer tests.
    assert threefry((0, 0), 0, 1).view(np.uint32).tolist() == [0x6B200159, 0x99BA4EFE]


def test_both_backends_give_the_same_words(backend):
    def words(first, second, counter):
        return load_backend(backend).random_words((first, second), counter, 100)

    drawn = call(backend, words, *np.int32([2**31 - 1, 12345, 77]))
    np.testing.assert_array_equal(drawn, threefry((2**31 - 1, 12345), 77, 100), strict=True)


def test_the_words_are_those_of_jaxs_own_threefry():
    counters = np.concatenate([np.full(100, 77), np.arange(100)]).astype(np.uint32)
    expected = threefry_2x32(np.uint32([2**31 - 1, 12345]), counters)
    np.testing.assert_array_equal(threefry((2**31 - 1, 12345), 77, 100).view(np.uint32), expected)


def draw(backend, seed=0, update=0, purpose="a", member=0):
    def uniform(seed, update):
        return Noise(seed, update).named(purpose).of_member(member).uniform(20_001)

    return call(backend, uniform, np.int32(seed), np.int32(update))


def test_numbers_are_uniform_and_never_0_or_1(backend):
    numbers = draw(backend)
    assert kstest(numbers, "uniform").pvalue > 1e-3
    assert (numbers.astype(float) * 2**23 % 1 == 0.5).all()


@pytest.mark.parametrize("change", [{"seed": 1}, {"update": 1}, {"purpose": "b"}, {"member": 1}])
def test_each_part_of_the_name_gives_independent_numbers(change):
    assert abs(np.corrcoef(draw("torch"), draw("torch", **change))[0, 1]) < 0.03


def test_jax_settings_change_nothing():
    with jax.enable_x64(True), jax.threefry_partitionable(False), jax.default_prng_impl("rbg"):
        np.testing.assert_array_equal(draw("jax"), draw("torch"), strict=True)


def test_sampling_follows_the_probabilities_and_never_picks_a_zero():
    odds = np.array([0, 0.1, 0.6, 0, 0.3])
    noise = draw("torch")[:20_000].reshape(-1, 5)
    noise[0] = [1 - 2**-24, 2**-24, 2**-24, 1 - 2**-24, 2**-24]
    counts = np.bincount(sample(np.tile(odds, (len(noise), 1)), noise), minlength=5)
    assert counts[odds == 0].sum() == 0
    assert chisquare(counts[odds > 0], odds[odds > 0] * len(noise)).pvalue > 1e-3
