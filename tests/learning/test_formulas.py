"""GAE and the PPO loss against answers worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aht.core.backend import load_backend
from aht.learning import loss
from aht.learning.gae import gae
from support import call


def advantages(backend, reward, value, next_value, terminated, truncated):
    def estimate(steps):
        return gae(**steps, gamma=0.9, gae_lambda=0.8)

    numbers = {"reward": reward, "value": value, "next_value": next_value}
    steps = {name: np.float32(values)[:, None] for name, values in numbers.items()}
    steps |= {
        "terminated": np.bool_(terminated)[:, None],
        "truncated": np.bool_(truncated)[:, None],
    }
    return call(backend, estimate, steps)[:, 0]


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [([0, 1, 0], [0, 0, 0], [0.572, -0.4, 2.33]), ([0, 0, 0], [0, 1, 0], [0.9608, 0.14, 2.33])],
)
def test_gae_tells_truncation_from_termination(backend, terminated, truncated, expected):
    found = advantages(backend, [1, 0, 2], [0.5, 0.4, 0.3], [0.4, 0.6, 0.7], terminated, truncated)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@given(st.lists(st.tuples(*[st.floats(-1, 1)] * 3, st.sampled_from("-dt")), min_size=1, max_size=9))
def test_gae_is_a_discounted_sum_of_errors_within_an_episode(steps):
    reward, value, next_value, end = map(np.array, zip(*steps, strict=True))
    error, expected = reward + 0.9 * next_value * (end != "d") - value, []
    for t in range(len(steps)):
        last = next((k for k in range(t, len(steps)) if end[k] != "-"), len(steps) - 1)
        expected.append(sum(0.72 ** (k - t) * error[k] for k in range(t, last + 1)))
    found = advantages("torch", reward, value, next_value, end == "d", end == "t")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def slopes(backend, outside, inside):
    """dL/dρ at ρ = 0.5, 1 and 1.5, with a sign outside or inside the minimum."""

    def gradient(ratio, signal, eps):
        def total(params, signal):
            each = outside * loss.policy_loss(ratio=params["ratio"], signal=signal, clip_eps=eps)
            return each.sum(), each

        return load_backend(backend).gradient(total, {"ratio": ratio}, signal)[0]

    arguments = np.float32([0.5, 1, 1.5]), np.full(3, inside, "f4"), np.float32(0.2)
    return call(backend, gradient, *arguments).tolist()


def test_a_negative_weight_keeps_the_clip_pessimistic(backend):
    assert slopes(backend, outside=1, inside=-1) == [0, 1, 1]
    assert slopes(backend, outside=-1, inside=1) == [1, 1, 0]  # The control: a negated loss.


def test_value_loss_takes_the_worse_of_clipped_and_unclipped():
    value, zero = np.array([0.1, 0.9, 3.0]), np.zeros(3)
    found = loss.value_loss(value=value, old_value=zero, target=zero + 1, clip_eps=0.2)
    np.testing.assert_allclose(found, [0.81, 0.64, 4])


def test_entropy_ignores_illegal_actions():
    assert loss.entropy(np.array([np.log(0.5), -1e9, np.log(0.5)])) == pytest.approx(np.log(2))


def test_each_term_is_standardised_alone_and_an_absent_one_adds_nothing(library):
    signal, term = np.float32([[1, 3, 99], [10, 30, 20]]), np.int32([[0, 0, -1], [2, 2, 2]])
    scaled, share = call(library, lambda s, t: loss.standardise(s, t, 3), signal, term)
    np.testing.assert_allclose(scaled, [[-1, 1, 0], [-(1.5**0.5), 1.5**0.5, 0]], atol=1e-6)
    np.testing.assert_allclose(share, [[1 / 2, 1 / 2, 0], [1 / 3] * 3], atol=1e-7)


def test_terms_that_share_a_scale_keep_their_own_means(library):
    signal, term = np.float32([[1, 3], [10, 24]]), np.int32([[0, 0], [2, 2]])
    scaled, _ = call(
        library, lambda s, t: loss.standardise(s, t, 3, shared_scale=True), signal, term
    )
    np.testing.assert_allclose(scaled, np.array([[-1, 1], [-7, 7]]) / 5, atol=1e-6)
