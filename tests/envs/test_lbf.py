"""Resets follow the stated distribution, and play keeps the game's invariants."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import aht_envs
from aht_envs.lbf import Foraging
from aht_envs.lbf.rules import LOAD, distance
from support import LBF, LBF_TASKS


def resets(game, count=100_000, seed=0):
    noise = np.random.default_rng(seed).random((count, game.spec.reset_noise), np.float32)
    return game.reset(noise)


def assert_follows(samples, odds):
    counts = Counter(map(tuple, samples.reshape(len(samples), -1).tolist()))
    assert set(counts) <= set(odds)
    expected = np.array(list(odds.values())) * len(samples) / sum(odds.values())
    assert chisquare([counts[outcome] for outcome in odds], expected).pvalue > 1e-3


def test_foods_are_placed_in_turn_on_cells_that_share_no_edge():
    interior, odds = list(product(range(1, 5), repeat=2)), {(): 1.0}
    for _ in range(3):
        longer = {}
        for placed, chance in odds.items():
            foods = np.reshape(placed, (-1, 2))
            free = [cell for cell in interior if (abs(foods - cell).sum(1) > 1).all()]
            longer |= {(*placed, *cell): chance / len(free) for cell in free}
        odds = longer
    assert_follows(resets(Foraging(6, 3, False)).food_pos, odds)


def test_agents_are_uniform_over_rows_that_no_food_coordinate_names():
    game = aht_envs.make(LBF)
    noise = np.random.default_rng(0).random((50_000, game.spec.reset_noise), np.float32)
    noise[:, :3] = [0.0, 0.3, 0.1]
    state = game.reset(noise)
    rows = set(range(7)) - set(state.food_pos[0].ravel())
    assert 2 < len(rows) < 7 - len(set(state.food_pos[0, :, 0]))
    cells = list(product(rows, range(7)))
    assert_follows(state.agent_pos, {(*a, *b): 1 for a, b in product(cells, cells) if a != b})


@pytest.mark.parametrize(("task", "share"), [(LBF, 0.68), ("lbf_12x12", 0.46)])
def test_share_of_agents_in_the_outer_rows_matches_the_benchmark(task, share):
    game = aht_envs.make(task)
    rows = resets(game).agent_pos[..., 0]
    assert np.isin(rows, (0, game.side - 1)).mean() == pytest.approx(share, abs=0.012)


@pytest.mark.parametrize("task", LBF_TASKS)
def test_levels(task):
    game, odds = aht_envs.make(task), Counter()
    for pair in product((1, 2), repeat=2):
        for light in product(range(game.num_foods), repeat=2):
            foods = np.full(game.num_foods, sum(pair))
            if game.mixed_levels:
                foods[list(light)] = pair
            odds[(*pair, *foods.tolist())] += light[0] != light[1]
    state = resets(game)
    assert_follows(np.concatenate([state.agent_level, state.food_level], axis=1), +odds)


@given(task=st.sampled_from(LBF_TASKS), seed=st.integers(0, 2**32 - 1))
def test_random_play_keeps_things_apart_and_pays_for_what_is_eaten(task, seed):
    game, random = aht_envs.make(task), np.random.default_rng(seed)
    state, total = resets(game, 32, seed), 0
    for _ in range(40):
        actions, legal = random.integers(6, size=(32, 2), dtype=np.int32), game.legal(state)
        after, outcome = game.step(state, actions, None)
        allowed = np.take_along_axis(legal, actions[..., None], -1)[..., 0]
        moved = distance(after.agent_pos, state.agent_pos)
        assert (moved <= (allowed & (actions != LOAD))).all()
        state, total = after, total + outcome.reward[:, 0]
        assert (distance(state.agent_pos[:, 0], state.agent_pos[:, 1]) > 0).all()
        on_food = distance(state.agent_pos[:, :, None], state.food_pos[:, None]) == 0
        assert not (on_food & ~state.eaten[:, None]).any()
    eaten = (state.food_level * state.eaten).sum(1) / state.food_level.sum(1)
    np.testing.assert_allclose(total, eaten / 2, atol=1e-6)


def test_the_step_limit_is_an_option():
    env = aht_envs.parallel_env(LBF, max_steps=3)
    env.reset(seed=0)
    cut = [env.step({"agent_0": 0, "agent_1": 0})[3]["agent_0"] for _ in range(3)]
    assert cut == [False, False, True]
