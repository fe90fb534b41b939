"""PR2's three critics, against enumeration and values that were computed exactly."""

from functools import reduce
from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import binom

from aht import UserError
from aht.temporal.pr2 import make_critic


def critic_of(kind, seats, actions, samples=64):
    sizes = {"num_actions": actions, "num_seats": seats, "samples": samples}
    return make_critic(kind, "q", activation="relu", **sizes)


def random_params(critic, features):
    random = np.random.default_rng(0)
    layout = critic.layout(features, 1.0)
    return {name: torch.tensor(random.normal(size=w.shape)) for name, w in layout.items()}


def enumerated(critic, params, features):
    """Q(x, a, b) of one x for every a and b, [A, A^(N−1)], through `played` alone."""
    replies = torch.tensor(list(product(range(critic.num_actions), repeat=critic.num_others)))
    rows, zeros = features.expand(len(replies), -1), replies[:, 0] * 0
    by_action = [critic.played(params, rows, zeros + a, replies) for a in range(critic.num_actions)]
    return torch.stack(by_action).numpy()


def constant_table(table):
    """The parameters of a joint or factored critic that ignores its one feature."""
    bias = torch.tensor(table, dtype=torch.float64).flatten()
    return {"q.out.kernel": 0 * bias[None], "q.out.bias": bias}, torch.ones(1, dtype=bias.dtype)


@pytest.mark.parametrize("kind", ["joint", "factored"])
def test_the_stag_is_worth_more_than_the_hare_to_an_optimist(kind):
    values = critic_of(kind, 2, 2).expected(*constant_table([[3, 3], [0, 4]]), None)
    np.testing.assert_allclose(values, [3, 3.928055], atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "seats", "actions", "outputs"),
    [("factored", 4, 3, 27), ("joint", 3, 5, 125), ("joint", 4, 8, 4096)],
)
def test_expected_values_equal_an_enumeration_of_all_replies(kind, seats, actions, outputs):
    critic, features = critic_of(kind, seats, actions), torch.tensor([0.7], dtype=torch.float64)
    params = random_params(critic, 1)
    assert len(params["q.out.bias"]) == outputs
    table = enumerated(critic, params, features)
    wanted = (softmax(table, axis=1) * table).sum(axis=1)
    np.testing.assert_allclose(critic.expected(params, features, None), wanted, rtol=0, atol=1e-10)


def test_the_factored_critic_is_exact_for_six_players_with_nine_actions():
    parts = np.random.default_rng(0).normal(size=(9, 5, 9))  # u_j(a, c) is [a, j, c]
    table = np.array([reduce(np.add.outer, own).ravel() for own in parts])
    critic = critic_of("auto", 6, 9)
    assert (critic.outputs, table.shape) == (405, (9, 9**5))
    wanted = (softmax(table, axis=1) * table).sum(axis=1)
    found = critic.expected(*constant_table(parts), None)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-10)


def needs_both():
    """A sampled critic's parameters for Q = 4 if both others play 1, and 0 otherwise."""
    arrays = {
        "mix.kernel": [[0]],
        "mix.bias": [-1],
        "mix.replies": [[0], [1], [0], [1]],
        "out.kernel": [[4, 4]],
        "out.bias": [0, 0],
    }
    return {f"q.{name}": torch.tensor(x, dtype=torch.float64) for name, x in arrays.items()}


@pytest.mark.parametrize(("samples", "mean"), [(16, 3.697430), (64, 3.778933), (256, 3.788720)])
def test_the_sampled_critics_bias_shrinks_with_its_draws(samples, mean):
    """Row n draws the paying reply n times, so binomial odds give the exact mean."""
    hits = np.arange(samples + 1)
    noise = np.where(np.arange(samples) < hits[:, None], 0.75, 0.25).repeat(2, axis=1)
    features = torch.ones((len(hits), 1), dtype=torch.float64)
    critic = critic_of("sampled", 3, 2, samples)
    values = critic.expected(needs_both(), features, torch.tensor(noise)).numpy()
    odds = binom.pmf(hits, samples, 0.25)
    np.testing.assert_allclose(odds @ values, mean, atol=1e-6)
    if samples == 64:
        assert np.sqrt(odds @ (values[:, 0] - mean) ** 2) == pytest.approx(0.0665, abs=1e-4)


def test_uniform_noise_draws_every_reply_alike():
    noise = torch.tensor(np.random.default_rng(0).random((4000, 128)))
    features = torch.ones((4000, 1), dtype=torch.float64)
    values = critic_of("sampled", 3, 2).expected(needs_both(), features, noise)
    assert values.mean() == pytest.approx(3.778933, abs=4 * 0.066 / 4000**0.5)


def test_the_factored_critic_cannot_express_a_payoff_that_needs_two_others():
    one = torch.ones(1, dtype=torch.float64)
    table = enumerated(critic_of("sampled", 3, 2), needs_both(), one)
    np.testing.assert_array_equal(table, [[0, 0, 0, 4]] * 2)
    exact = critic_of("joint", 3, 2).expected(*constant_table(table), None)
    np.testing.assert_allclose(exact, 3.791660, atol=1e-6)

    factored = critic_of("factored", 3, 2)
    basis = [enumerated(factored, *constant_table(unit)).ravel() for unit in np.eye(8)]
    fit = np.linalg.lstsq(np.transpose(basis), table.ravel())[0]
    np.testing.assert_allclose(factored.expected(*constant_table(fit), None), 2.523188, atol=1e-6)


def test_auto_is_joint_up_to_4096_outputs():
    assert critic_of("auto", 4, 8) == critic_of("joint", 4, 8)
    assert critic_of("auto", 4, 9) == critic_of("factored", 4, 9) != critic_of("joint", 4, 9)


def test_a_joint_critic_past_its_limit_names_the_other_forms():
    assert critic_of("joint", 4, 16).outputs == 65_536
    with pytest.raises(UserError, match=r"531,441 outputs.*65,536.*factored.*sampled"):
        critic_of("joint", 6, 9)
