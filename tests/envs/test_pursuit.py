"""Pursuit: its map, moves, labels, ending and handcrafted rewards."""

from dataclasses import replace

import numpy as np
import pytest

from aht_envs.grids import TASKS
from aht_envs.grids.pursuit import DOWN, LEFT, RIGHT, STAY, UP


def play(task, plans, starts=None, **options):
    """Each step's (cells, labels, handcrafted rewards, end), without slips."""
    game = replace(TASKS[task], slip=0, **options)
    state, steps = game.reset(np.zeros((1, 0), np.float32)), []
    assert not game.labels(state).any()
    if starts:
        state = state._replace(position=np.int32([[9 * row + column for row, column in starts]]))
    for actions in zip(*plans, strict=True):
        noise = np.zeros((1, game.spec.step_noise), np.float32)
        state, outcome = game.step(state, np.int32([actions]), noise)
        assert not outcome.base_reward.any()
        assert not outcome.truncated.any()
        cells = [divmod(int(cell), 9) for cell in state.position[0]]
        labels = set(np.array(game.propositions)[game.labels(state)[0]])
        steps.append((cells, labels, outcome.reward[0].tolist(), bool(outcome.terminated[0])))
    return [list(column) for column in zip(*steps, strict=True)]


def test_the_goal_is_reached_at_step_4_and_the_episode_ends_at_step_5():
    _, labels, rewards, ends = play("classic_2", [[STAY] * 5, [DOWN] * 5])
    assert labels == [set(), set(), {"intruder_in_gap"}, {"goal_reached"}, {"goal_reached"}]
    assert rewards == [[0, 0]] * 3 + [[-1, 1]] * 2
    assert ends == [False] * 4 + [True]


def test_a_blocked_move_stays_and_swapping_is_no_collision():
    plans = [[RIGHT, DOWN], [LEFT, UP]]
    cells, labels, _, ends = play("classic_2", plans, [(3, 3), (3, 4)])
    assert cells == [[(3, 4), (3, 3)], [(3, 4), (2, 3)]]
    assert (labels, ends) == ([set(), set()], [False, False])


@pytest.mark.parametrize(
    ("task", "expected"), [("classic_2", [[0, -1], [1, 0]]), ("capture_2", [[1, -1], [-0.5, -1]])]
)
def test_a_capture_is_remembered_in_the_last_step(task, expected):
    _, labels, rewards, ends = play(task, [[RIGHT, STAY], [LEFT, UP]], [(3, 3), (3, 5)])
    caught = {"collision", "collision_ever", "guard_intruder_collision"}
    assert (labels, rewards, ends) == ([caught, {"collision_ever"}], expected, [False, True])


def test_intruders_can_collide_with_each_other():
    _, labels, rewards, ends = play("capture_3", [[STAY] * 3, [RIGHT] * 3, [LEFT] * 3])
    assert labels[1] == {"collision", "collision_ever", "intruder_intruder_collision"}
    assert rewards == [[0, 0, 0], [0, -1, -1], [-0.5, -1, -1]]
    assert ends == [False, False, True]


def test_either_intruder_can_score_or_be_caught():
    _, labels, rewards, _ = play("classic_3", [[RIGHT], [STAY], [DOWN]], [(5, 5), (1, 1), (4, 6)])
    assert labels == [{"goal_reached", "collision", "collision_ever", "guard_intruder_collision"}]
    assert rewards == [[-1, 0, 0]]


@pytest.mark.parametrize(("task", "last"), [("classic_2", [1, 0]), ("capture_2", [-0.5, 1])])
def test_the_horizon_is_terminal_and_pays(task, last):
    _, _, rewards, ends = play(task, [[STAY] * 3] * 2, max_steps=3)
    assert (rewards, ends) == ([[0, 0], [0, 0], last], [False, False, True])


def test_a_slip_is_a_uniform_open_move():
    game, envs = TASKS["classic_3"], 40_000
    state = game.reset(np.zeros((envs, 0), np.float32))
    state = state._replace(position=np.tile(np.int32([20, 11, 38]), (envs, 1)))
    noise = np.random.default_rng(0).random((envs, 6), np.float32)
    moved = game.step(state, np.full((envs, 3), STAY, np.int32), noise)[0].position - state.position
    for seat, opened in enumerate([(-9, -1, 1, 9), (-1, 1, 9), (-9, 9)]):
        changes, counts = np.unique(moved[:, seat], return_counts=True)
        expected = {0: 0.9} | dict.fromkeys(opened, 0.1 / len(opened))
        assert dict(zip(changes, counts / envs, strict=True)) == pytest.approx(expected, abs=0.004)
    assert np.mean((moved[:, 0] != 0) & (moved[:, 1] != 0)) == pytest.approx(0.01, abs=0.002)


def test_all_see_planes_of_walls_goal_and_agents():
    game = TASKS["classic_3"]
    seen = game.observe(game.reset(np.zeros((1, 0), np.float32)))[0]
    assert (seen == seen[0]).all()
    walls, goal, *agents = seen[0].reshape(5, 9, 9)
    assert walls.sum() == 32 + 5
    assert np.flatnonzero(walls[4] == 0).tolist() == [2, 6]
    assert goal.sum() == goal[5:8, 1:8].sum() == 21
    assert [np.argwhere(plane).tolist() for plane in agents] == [[[5, 4]], [[1, 2]], [[1, 6]]]
