"""Motion plans, against hand-counted routes and against the game itself."""

import numpy as np
import pytest

from aht.teammates.motion import FACINGS, UNREACHABLE, motion, pose
from aht_envs.overcooked import TASKS
from aht_envs.overcooked.layouts import LAYOUTS
from aht_envs.overcooked.rules import DOWN, LEFT, RIGHT, UP


def test_costs_in_the_cramped_room():
    # XXPXX
    # O..^O   The chef is on cell 8.
    # X...X
    # XDXSX
    moves = motion(LAYOUTS["cramped_room"])
    costs = moves.costs()[pose(8, UP)]
    expected = {3: 1, 9: 2, 2: 3, 5: 3, 18: 2, 16: 4, 17: 3}
    assert {cell: costs[cell] for cell in expected} == expected
    assert costs[0] == costs[7] == UNREACHABLE  # A corner, and floor.
    assert moves.path(pose(8, UP), pose(7, UP)) == [LEFT, UP]
    assert moves.path(pose(6, LEFT), pose(13, DOWN)) == [RIGHT, RIGHT, DOWN]


def test_no_plan_crosses_between_rooms():
    moves = motion(LAYOUTS["forced_coord"])
    assert (moves.costs()[pose(6, UP), moves.kitchen.cells("PS")] == UNREACHABLE).all()
    with pytest.raises(ValueError, match="No path"):
        moves.path(pose(6, UP), pose(8, UP))


@pytest.mark.parametrize("task", LAYOUTS)
def test_a_move_ends_where_the_game_puts_the_chef(task):
    game, moves = TASKS[task], motion(LAYOUTS[task])
    start, move = (grid.ravel() for grid in np.meshgrid(moves.poses, np.arange(FACINGS)))
    state = game.reset(np.full((len(start), game.spec.reset_noise), 0.5))
    # The partner stands in the top wall, facing down, and so is in nobody's way.
    cell, facing = np.divmod(np.stack([start, np.full_like(start, pose(0, DOWN))], 1), FACINGS)
    actions = np.stack([move, np.full_like(move, DOWN)], 1)
    after, _ = game.step(state._replace(cell=cell, facing=facing), actions, np.empty(0))
    assert (pose(after.cell, after.facing)[:, 0] == moves.after[start, move]).all()
