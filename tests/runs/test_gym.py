"""The Gymnasium adapters."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import aht
from support import LBF


@pytest.mark.filterwarnings("ignore:.*not having a spec")
@pytest.mark.parametrize(
    ("task", "teammates", "backend"),
    [
        (LBF, "validation", "jax"),
        (LBF, "random", "torch"),
        ("cramped_room", "onion_agent_0", "jax"),
        ("mini-hanabi", "validation", "jax"),
    ],
)
def test_gymnasiums_checker_passes(task, teammates, backend):
    check_env(
        aht.gym_env(task, teammates, illegal="random", render_mode="rgb_array", backend=backend)
    )


def test_a_vector_env_keeps_a_teammate_for_a_whole_episode_and_resets_on_the_next_step(backend):
    team = ["always_0", "always_1", "always_2"]
    envs = RecordEpisodeStatistics(aht.gym_vector_env("cue", team, 32, backend=backend))
    observations, info = envs.reset(seed=0)
    met = []
    for _ in range(2):
        assert observations[:, 0].all()
        met.append(info["teammate"])
        assert set(met[-1]) == {0, 1, 2}
        assert set(info["seat"]) == {0, 1}
        observations, first, *_ = envs.step(np.zeros(32, int))
        shown = observations[:, -3:].argmax(axis=1)
        for _ in range(7):
            observations, rewards, terminated, truncated, info = envs.step(shown)
            assert rewards.all()
        assert terminated.all()
        assert not truncated.any()
        assert (info["episode"]["r"] == 7 + first).all()
        assert (info["base_return"] == 7 + (met[-1] == 0)).all()
        observations, rewards, terminated, _, info = envs.step(shown)
        assert not rewards.any()
        assert not terminated.any()
    assert (met[0] != met[1]).any()


def test_seeds_decide_episodes_and_a_time_limit_truncates():
    env = aht.gym_env({"name": LBF, "max_steps": 2}, "random", seat=1)
    first, again, other = (env.reset(seed=seed)[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]
    with pytest.raises(aht.UserError, match="reset"):
        env.step(0)
    assert env.reset()[1]["seat"] == 1
    with pytest.raises(aht.UserError, match="from 0 to 5"):
        env.step(6)


def test_teammates_see_only_games_that_are_under_way():
    def teammate(observation, action_mask):
        assert observation[:8].any()  # The round is shown until the game ends.
        return 0

    envs = aht.gym_vector_env("cue", teammate, 2, backend="torch")
    envs.reset(seed=0)
    assert sum(envs.step([0, 0])[2].sum() for _ in range(18)) == 4


def test_an_illegal_hanabi_move_is_named_and_changes_nothing():
    env = aht.gym_env("mini-hanabi", "random", seat=0)
    env.reset(seed=0)
    with pytest.raises(aht.UserError, match="illegal move 0; its legal actions are"):
        env.step(0)  # A discard, with all hint tokens in hand.
    env.step(np.flatnonzero(env.action_masks())[-1])
    assert env.action_masks().sum() == 1
    env.step(0)  # Off turn, anything is ignored.
