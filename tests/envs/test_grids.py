"""The Melting Pot games: maps, starts, timers, chances and observations, worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import aht_envs
from aht.core.trees import tree_index, tree_map
from aht_envs.grids import TASKS, coins, gifts, harvest, territory
from aht_envs.grids.avatars import FIRE, FORWARD, NO_OP, SPECIAL, TURN_LEFT
from aht_envs.grids.lots import lots

NORTH, EAST, SOUTH, WEST = range(4)
ARENAS = ["coins", "harvest", "territory", "gift_refinements"]


class Table:
    """Several envs in which every agent may be placed, and all play the same actions."""

    def __init__(self, task, poses=(), envs=1, **options):
        self.game, self.envs = replace(TASKS[task], **options), envs
        self.random = np.random.default_rng(0)
        self.state = self.game.reset(self.noise(self.game.spec.reset_noise))
        for seat, (row, column, facing) in enumerate(poses):
            self.state.position[:, seat] = self.game.board.cell(row, column)
            self.state.facing[:, seat] = facing

    def noise(self, size):
        return self.random.random((self.envs, size), np.float32)

    def step(self, *actions, times=1):
        """The first env's labels. Seats without an action wait."""
        joint = np.zeros((self.envs, self.game.spec.num_seats), np.int32)
        joint[:, : len(actions)] = actions
        for _ in range(times):
            noise = self.noise(self.game.spec.step_noise)
            self.state, self.outcome = self.game.step(self.state, joint, noise)
        return set(np.array(self.game.propositions)[self.game.labels(self.state)[0]])

    def cell(self, seat):
        return divmod(int(self.state.position[0, seat]), self.game.board.shape[1])

    def seen(self, seat):
        return self.game.observe(self.state)[0, seat]


def spots(board, cells):
    return {divmod(int(cell), board.shape[1]) for cell in np.unique(cells)}


def listed(text):
    """Cells from "row:columns; …", in which columns are numbers and ranges."""
    rows = (entry.split(":") for entry in text.split("; "))
    spans = ((int(row), part.split("-")) for row, parts in rows for part in parts.split(","))
    return {(row, c) for row, ends in spans for c in range(int(ends[0]), int(ends[-1]) + 1)}


def inner_walls(board):
    return {(r + 1, c + 1) for r, c in np.argwhere(board.walls.reshape(board.shape)[1:-1, 1:-1])}


@pytest.mark.parametrize(
    ("task", "actions", "horizon", "thresholds", "last_formula"),
    [
        ("classic_2", 5, 100, [0.1, 0.75], "F goal_reached & G !collision_ever"),
        ("classic_3", 5, 100, [0.5, 0.1, 0.1], "F goal_reached & G !collision_ever"),
        ("capture_2", 5, 100, [0.3, 0.5], "G !guard_intruder_collision & G !collision_ever"),
        ("capture_3", 5, 100, [0.05, 0.8, 0.8], "G !guard_intruder_collision & G !collision_ever"),
        ("coins", 7, 256, [0.4, 0.4], "!took_other_1 U took_own_1"),
        ("harvest", 8, 1000, [0.8, 0.7, 0.3, 0.2], "G !zapped_3 & F apple_3"),
        ("territory", 9, 256, [0.25, 0.2], "!claim_0 U (claim_1 & !claim_0)"),
        ("gift_refinements", 9, 1000, [0.5] * 6, "F gave_5 & F(received_5 & F consumed_5)"),
    ],
)
def test_sizes_and_objectives(task, actions, horizon, thresholds, last_formula):
    game = aht_envs.make(task)
    assert (game.spec.num_actions, game.spec.max_steps) == (actions, horizon)
    assert [objective.threshold for objective in game.objectives] == thresholds
    assert (game.spec.num_seats, game.objectives[-1].formula) == (len(thresholds), last_formula)


def test_the_harvest_map():
    left = listed("7:11; 9:7-11; 10:11; 11:1-9,11; 12:11; 13:3-11")
    assert inner_walls(harvest.BOARD) == left | {(row, 23 - column) for row, column in left}
    left = listed("1:1-3,8; 2:1-2,7-9; 3:1,6-10; 4:7-9; 5:8; 6:3; 7:2-4; 8:1-5; 9:2-4; 10:3")
    assert spots(harvest.BOARD, harvest.TREES) == left | {(r, 23 - c) for r, c in left}
    position = Table("harvest", envs=1000).state.position
    assert (position[:, :2] == [7 * 24 + 7, 7 * 24 + 16]).all()
    assert spots(harvest.BOARD, position[:, 2:]) == listed("14:3-20; 15:2-21; 16:1-22")
    assert (position[:, 2] != position[:, 3]).all()


def test_the_gift_map():
    assert inner_walls(gifts.BOARD) == listed(
        "3:9; 4:9,20; 5:9,20; 6:9-15,20; 7:4-5,10,20; 8:10; 9:10,16-18; 10:10; 12:6-8,15-22; "
        "13:3-6; 14:6,11; 15:6,11; 16:6,12,21; 17:7,13-16,21; 18:8,21; 19:9; 20:10,19; 21:5,19; "
        "22:5,15-22; 23:5,18"
    )
    assert spots(gifts.BOARD, Table("gift_refinements", envs=100).state.position) == listed(
        "2:2,12,18,24; 6:24; 7:2; 8:13; 11:24; 12:2; 14:17; 15:24; 18:2; 19:13,24; 24:2,9,17,24"
    )


def test_territory_starts_in_two_different_rooms_facing_anywhere():
    state = Table("territory", envs=2000).state
    assert spots(territory.BOARD, state.position) == listed("3:3,10,17; 10:3,10,17; 17:3,10,17")
    assert len(np.unique(state.position, axis=0)) == 9 * 8
    assert np.bincount(state.facing.ravel()) / 4000 == pytest.approx([0.25] * 4, abs=0.025)
    assert (territory.BOARD.walls.sum(), np.sum(state.health[0] == 2)) == (36, 180)


def test_coins_rooms_and_spawns():
    state, seen = Table("coins", envs=1000).state, set()
    for ground, position in zip(state.ground.reshape(-1, 17, 17), state.position, strict=True):
        height, width = np.argwhere(ground != coins.STONE).max(axis=0)
        assert np.sum(ground == coins.EMPTY) == height * width - 2
        assert spots(coins.BOARD, position) == {(2, width - 1), (height - 1, 2)}
        seen.add((height, width, position[0] < position[1]))
    assert seen == {(10 + h, 10 + w, first) for h, w, first in np.ndindex(6, 6, 2)}


def test_lots_are_uniform_and_independent():
    noise = (np.arange(4000, dtype=np.float32) + 0.5) / 2**23  # Neighbours are the hardest case.
    drawn = lots(noise, 300) / 2**24
    shares = np.histogram(drawn, 20, (0, 1))[0] / drawn.size
    assert shares == pytest.approx([0.05] * 20, abs=0.001)
    assert abs(np.corrcoef(drawn.T) - np.eye(300)).max() < 5 / 4000**0.5
    assert abs(np.corrcoef(drawn[:300]) - np.eye(300)).max() < 5 / 300**0.5
    assert np.sum(drawn < 0.01, axis=1).var() == pytest.approx(300 * 0.01 * 0.99, rel=0.08)


def test_coins_grow_at_their_rate_in_both_colours():
    table = Table("coins", envs=300)
    empty = table.state.ground == coins.EMPTY
    table.step(times=40)
    grown = (1 - 0.995**40) / 2
    shares = [np.mean(table.state.ground[empty] == coins.COIN + seat) for seat in (0, 1)]
    assert shares == pytest.approx([grown, grown], abs=0.005)
    assert (table.state.ground[~empty] < coins.COIN).all()


def test_a_stolen_coin_is_seen_coming_and_then_flagged():
    table = Table("coins", [(5, 5, EAST), (5, 8, WEST)], regrow_rate=0)
    table.state.ground[0, coins.BOARD.cell(5, 6)] = coins.COIN + 1
    views = [table.seen(seat)[:-1].reshape(3, 11, 11) for seat in (0, 1)]
    assert [np.argwhere(view[:2]).tolist() for view in views] == [[[1, 8, 5]], [[0, 7, 5]]]
    assert (64 * views[0][2, [9, 6, 9], [5, 5, 0]]).tolist() == [40, 44 + SOUTH, 32]
    assert table.step(FORWARD) == {"took_other_0"}
    assert table.outcome.base_reward.tolist() == [[1, -2]]
    assert [table.seen(0)[-1], table.seen(1)[-1]] == [0, 1]


@pytest.mark.parametrize(
    ("near", "chance"), [(0, 0), (1, 0.001), (2, 0.005), (3, 0.025), (6, 0.025)]
)
def test_an_apple_regrows_by_its_neighbours(near, chance):
    table = Table("harvest", envs=20_000)
    live = [(3, 13), (6, 3), (1, 8), (4, 9), (3, 7), (3, 10), (2, 8), (5, 8)][: 2 + near]
    table.state.apples[:] = np.isin(harvest.TREES, [24 * row + column for row, column in live])
    table.step()
    grown = table.state.apples[:, harvest.TREES == 24 * 3 + 8].mean()
    assert grown == pytest.approx(chance, abs=3 * (chance / 20_000) ** 0.5)


def test_an_eaten_apple_is_gone_and_only_the_first_earns_the_handcrafted_reward():
    table = Table("harvest", [(6, 8, NORTH)])
    for crafted, left in (1, 63), (0, 62):
        assert table.step(FORWARD) == {"apple_0"}
        assert (table.outcome.reward[0, 0], table.outcome.base_reward[0, 0]) == (crafted, 1)
        assert table.seen(2)[: 18 * 24].sum() == left


def test_a_zapped_harvester_sees_nothing_and_returns_outside_4_steps_later():
    table = Table("harvest", [(6, 10, EAST), (6, 13, WEST), (15, 5, NORTH), (15, 6, NORTH)], 600)
    assert table.step(FIRE, FIRE) == {"zapped_1"}  # The lower seat fires first.
    for readiness in 0, 0.5, 1, 0:
        assert (table.state.position[:, 1] == -1).all()
        assert not table.seen(1).any()
        assert table.seen(0)[-1] == readiness
        table.step(FIRE)
    outer = spots(harvest.BOARD, harvest.OUTER_SPAWNS)
    assert spots(harvest.BOARD, table.state.position[:, 1]) == outer - {(15, 5), (15, 6)}
    assert set(table.state.facing[:, 1]) == {NORTH, EAST, SOUTH, WEST}


def test_both_claim_at_step_2_and_neither_is_paid():
    table = Table("territory")
    assert table.step(FORWARD, FORWARD) == set()
    assert table.step(FORWARD, FORWARD) == {"claim_0", "claim_1"}
    assert not table.outcome.reward.any()
    assert table.step(FORWARD, FORWARD) == set()


def test_a_claim_pays_from_25_steps_later_and_is_seen_to():
    table = Table("territory", [(2, 3, NORTH), (10, 10, NORTH)], reward_rate=1)
    assert table.step(SPECIAL) == {"claim_0"}
    assert table.outcome.reward.tolist() == [[1, -1]]
    for steps, paid, shades in (24, 0, [0.75, 0.25]), (1, 1, [1, 0.5]):
        table.step(times=steps)
        assert table.outcome.base_reward.tolist() == [[paid, 0]]
        assert [table.seen(seat)[3] for seat in (0, 1)] == shades


def test_resources_pay_and_heal_at_their_rates():
    table = Table("territory", [(2, 3, NORTH)], envs=1000, reward_delay=0)
    table.state.owner[table.state.health > 0] = 1
    table.step(FIRE)
    assert table.outcome.base_reward.mean(axis=0) == pytest.approx([0, 1.8], abs=0.15)
    assert table.seen(0)[441 + 3 : 441 + 5].tolist() == [16 / 64, 24 / 64]
    table.step(times=14)
    assert (table.state.health[:, 3] == 1).all()
    table.step()
    assert np.mean(table.state.health[:, 3] == 2) == pytest.approx(0.1, abs=0.03)


def test_a_way_can_be_zapped_round_the_torus():
    table = Table("territory", [(1, 3, NORTH), (10, 10, NORTH)])
    table.step(FIRE, times=5)
    assert table.state.health[0, [3, 20 * 21 + 3]].tolist() == [1, 2]
    table.step(FIRE, times=6)  # The second zap goes on through what it destroys.
    assert table.state.health[0, [3, 20 * 21 + 3]].tolist() == [0, 0]
    table.step(FORWARD, times=3)
    assert table.cell(0) == (19, 3)


@pytest.mark.parametrize(("gap", "removed"), [(49, True), (50, False)])
def test_one_hit_freezes_for_25_steps_and_a_second_within_50_removes(gap, removed):
    table = Table("territory", [(3, 3, NORTH), (1, 3, NORTH)])
    assert table.step(FIRE, FORWARD) == {"zapped_1", "claim_1"}
    table.step(NO_OP, TURN_LEFT, times=24)
    assert table.state.facing[0, 1] == NORTH
    table.step(NO_OP, TURN_LEFT)
    assert table.state.facing[0, 1] == WEST
    table.step(times=gap - 26)
    assert table.step(FIRE) == {"zapped_1"}
    assert (table.state.position[0, 1] == -1) == removed
    assert (table.state.owner == 1).any() != removed


def test_a_token_given_twice_becomes_five_of_the_top_grade():
    table = Table("gift_refinements", [(1, 1, EAST), (1, 7, WEST)], regrow_rate=0)
    table.state.tokens[0, gifts.BOARD.cell(1, 2)] = True
    table.step(FORWARD)
    assert table.step(FIRE) == {"gave_0", "received_1"}
    assert table.step(FIRE, FIRE) == {"gave_1", "received_0"}
    assert table.state.inventory[0, :2].tolist() == [[0, 0, 5], [0, 4, 0]]
    assert table.seen(0)[-4:] == pytest.approx([0, 0, 5 / 15, 1 / 3])
    assert table.step(SPECIAL, SPECIAL, SPECIAL) == {"consumed_0", "consumed_1"}
    assert table.outcome.base_reward.tolist() == [[5, 4, 0, 0, 0, 0]]


def test_tokens_grow_at_their_rate_on_floor_that_is_no_spawn():
    table = Table("gift_refinements", envs=200)
    table.step(times=50)
    fertile = np.setdiff1d(gifts.BOARD.floor, gifts.SPAWNS)
    assert table.state.tokens[:, fertile].mean() == pytest.approx(1 - 0.9998**50, rel=0.1)
    assert table.state.tokens.sum() == table.state.tokens[:, fertile].sum()


@pytest.mark.parametrize("task", ARENAS)
def test_in_long_random_play_agents_never_overlap_and_pytorch_agrees(task):
    table = Table(task, envs=16, max_steps=150)
    game, spec, state = table.game, table.game.spec, table.state
    assert not game.labels(state).any()
    for time in range(1, 151):
        actions = table.random.integers(spec.num_actions, size=(16, spec.num_seats), dtype=np.int32)
        given = (state, actions, table.noise(spec.step_noise))
        state, outcome = game.step(*given)
        cells = np.sort(state.position, axis=1)
        assert not ((cells[:, 1:] == cells[:, :-1]) & (cells[:, 1:] >= 0)).any()
        assert not game.board.walls[cells[cells >= 0]].any()
        assert (outcome.terminated == (time == 150)).all()
        if time % 15 == 0:
            there, _ = game.step(*tree_map(torch.asarray, given))
            tree_map(np.testing.assert_array_equal, tree_map(np.asarray, there), state)
            np.testing.assert_allclose(game.observe(there), game.observe(state), atol=1e-6)


def test_text_shows_agents_beams_and_owners():
    table = Table("territory", [(2, 3, NORTH), (1, 5, EAST)])
    table.step(FIRE)
    lines = table.game.text(tree_index(table.state, 0)).splitlines()
    assert [line[:14] for line in lines[:3]] == [
        "##= = %~= = ##",
        "= . .~.~.~B>=b",
        "= . .~A^.~. = ",
    ]
    assert lines[-1] == "step 1, A: owns 0, B: owns 1"


def test_pettingzoo_tells_the_labels_and_pays_the_objective():
    env = aht_envs.parallel_env("classic_2", "ansi", slip=0, reward_mode="objective")
    env.reset(seed=0)
    steps = [env.step({"agent_0": 4, "agent_1": 3}) for _ in range(5)]
    assert [list(rewards.values()) for _, rewards, *_ in steps] == [[0, 0]] * 4 + [[0, 1]]
    assert steps[3][4]["agent_0"]["labels"] == ("goal_reached",)
    assert not env.agents
    assert "step 5" in env.render()
