"""What every task promises, on every array library."""

import numpy as np
import pytest
import torch
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import aht
import aht_envs
from aht.core.trees import named_leaves, tree_map
from aht_envs import UserError, grids
from support import LBF, SHIPPED_TASKS

each_task = pytest.mark.parametrize("task", SHIPPED_TASKS)
VARIANTS = ("classic_3", "capture_2")  # Their code all runs in classic_2 and capture_3.


def shortened(task):
    """Grid games last up to 1,000 steps, and have long tests of their own."""
    return {"max_steps": 12} if task in grids.TASKS else {}


@pytest.mark.parametrize(
    "task", [pytest.param(t, marks=pytest.mark.slow) if t in VARIANTS else t for t in SHIPPED_TASKS]
)
def test_it_keeps_the_contract(task):
    assert "jax and torch" in aht.check({"name": task, **shortened(task)})


@each_task
def test_arrays_stay_on_their_device(task):
    game = aht_envs.make(task)
    state = game.reset(torch.empty(4, game.spec.reset_noise, device="meta"))
    actions = torch.empty(4, game.spec.num_seats, dtype=torch.int32, device="meta")
    noise = torch.empty(4, game.spec.step_noise, device="meta")
    made = (game.step(state, actions, noise), game.observe(state), game.legal(state))
    assert all(on_meta for _, on_meta in named_leaves(tree_map(lambda x: x.is_meta, made)))


@each_task
def test_pettingzoo_accepts_it(task):
    parallel_api_test(aht_envs.parallel_env(task, **shortened(task)), num_cycles=150)
    parallel_seed_test(lambda: aht_envs.parallel_env(task, **shortened(task)), num_cycles=50)
    env = aht_envs.parallel_env(task)
    assert env.reset(seed=0)[0]["agent_0"] in env.observation_space("agent_0")


@pytest.mark.filterwarnings("ignore::UserWarning")  # It advises against dict observations.
@pytest.mark.parametrize(("task", "players"), [("hanabi", 2), ("hanabi", 5), ("mini-hanabi", 3)])
def test_pettingzoo_accepts_hanabi_turn_by_turn(task, players):
    api_test(aht_envs.aec_env(task, players=players), num_cycles=100)
    seed_test(lambda: aht_envs.aec_env(task, players=players), num_cycles=50)


def test_turn_by_turn_replays_a_recorded_game(traces):
    trace, env = traces("mini-hanabi"), aht_envs.aec_env("mini-hanabi")
    episode = np.argmax(trace["reward"].sum(axis=(1, 2)))
    env.reset(options={"initial_state": {"deck": trace["init_deck"][episode]}})
    earned = dict.fromkeys(env.agents, 0)
    for t, agent in enumerate(env.agent_iter()):
        _, reward, over, *_ = env.last()
        earned[agent] += reward
        env.step(None if over else trace["actions"][episode, t, t % 2])
    assert earned == {"agent_0": 9, "agent_1": 9}


def test_an_illegal_hanabi_move_is_named():
    parallel, in_turns = aht_envs.parallel_env("hanabi"), aht_envs.aec_env("hanabi")
    for env, action in [(parallel, {"agent_0": 0, "agent_1": 20}), (in_turns, 0)]:
        env.reset(seed=0)
        with pytest.raises(UserError, match=r"agent_0 made the illegal move 0; .* are \[5, 6"):
            env.step(action)


@each_task
def test_it_renders_as_text_and_as_pixels(task):
    def two_frames(mode):
        env = aht_envs.parallel_env(task, render_mode=mode)
        seen, _ = env.reset(seed=0)
        before = env.render()
        env.step(
            {
                agent: np.flatnonzero(seen[agent]["action_mask"])[
                    1 % seen[agent]["action_mask"].sum()
                ]
                for agent in seen
            }
        )
        return before, env.render()

    (text, later_text), (pixels, later_pixels) = two_frames("ansi"), two_frames("rgb_array")
    assert text != later_text
    assert (pixels.shape, pixels.shape[2], pixels.dtype) == (later_pixels.shape, 3, np.uint8)


def test_names_ignore_case_and_dashes():
    assert aht_envs.make("LBF-7x7-NoLevels") == aht_envs.make(LBF)


def test_the_adapter_names_what_is_wrong():
    env = aht_envs.parallel_env(LBF)
    with pytest.raises(UserError, match="reset"):
        env.step({"agent_0": 0, "agent_1": 0})
    env.reset(seed=0)
    with pytest.raises(UserError, match="agent_1 needs an action from 0 to 5, not 6"):
        env.step({"agent_0": 0, "agent_1": 6})
    start = {
        "agent_pos": [[0, 0], [0, 1]],
        "agent_level": [1, 1],
        "food_pos": [[1, 1], [3, 3], [5, 5]],
        "food_level": [2, 2, 2],
    }
    for change, cause in [
        ({"agent_pos": [[0, 0], [0, 7]]}, "agent_pos"),
        ({"food_level": [2, 2]}, "food_level"),
        ({"agent_pos": [[0, 0], [1, 1]]}, "share a cell"),
        ({"time": 0}, "needs"),
    ]:
        with pytest.raises(UserError, match=cause):
            env.reset(options={"initial_state": start | change})


@pytest.mark.parametrize(
    ("task", "payoffs"),
    [
        ("levers", [[1, 0, 0], [0, 0.8, 0], [0, 0, 0.6]]),
        ("sabotage", [[1, 0, -1], [0, 1, -1], [-1, -1, -1]]),
    ],
)
def test_one_round_payoffs(task, payoffs):
    game, actions = aht_envs.make(task), np.array(list(np.ndindex(3, 3)), np.int32)
    _, outcome = game.step(game.reset(np.zeros((9, 0))), actions, None)
    np.testing.assert_allclose(outcome.reward[:, 1].reshape(3, 3), payoffs, atol=1e-7)
    assert outcome.terminated.all()
