import numpy as np
import pytest

import aht_envs
from aht import Population, UserError
from aht.evaluation.events import Turn, event_counts, event_names, events
from aht.hosted.game import host_game
from aht.teammates.catalogue import scripted_population
from aht.teammates.simple import always
from aht_envs.lbf import rules as lbf
from aht_envs.overcooked import rules as overcooked
from support import LBF


def counted(game, teammates, responders, backend="torch", **options):
    """By event, the counts [pair, seat]; and the returns."""
    pair = (scripted_population(game, names) for names in (teammates, responders))
    features, returns = event_counts(game, *pair, backend, **options)
    names = event_names(game)
    by_event = features.reshape(len(teammates), -1, len(names)).transpose(2, 0, 1)
    return dict(zip(names, by_event, strict=True)), returns


def story(game, state, moves):
    """The events of seat 0 at each step."""
    told = []
    for joint in np.array(moves, np.int32)[:, None]:
        after, _ = game.step(state, joint, np.zeros((1, 0), np.float32))
        found = events(game, Turn(state, after, np.zeros(1, np.int32), joint[:, 0]))
        told.append({name for name, happened in found.items() if happened[0]})
        state = after
    return told


def test_by_default_the_responders_actions_are_counted(backend):
    game, levers = aht_envs.make("cue"), ["always_0", "always_1", "always_2"]
    counts, returns = counted(game, levers, ["always_2", "always_1", "always_0"], backend)
    for action in range(3):
        np.testing.assert_array_equal(counts[f"action_{action}"].T, [8 * np.eye(3)[2 - action]] * 2)
    np.testing.assert_array_equal(returns, [0, 8, 0])


def test_a_host_game_has_events_too():
    game = host_game(lambda: aht_envs.parallel_env("cue"))
    players = Population.of(*always(1, 3))
    features, returns = event_counts(game, players, players, "torch", episodes=2)
    assert (features.tolist(), returns.tolist()) == ([[0, 8, 0, 0, 8, 0]], [8])


def test_a_cooks_round_is_told_step_by_step():
    game, (up, down, right, left, stay, use) = aht_envs.make("cramped_room"), range(6)
    start = {"agent_pos": [(1, 1), (1, 3)], "agent_dir": [left, up], "agent_item": [0, 0]}
    start["pot_status"] = [0]  # The soup is ready.
    state = game.start_from({name: np.array([value]) for name, value in start.items()})
    assert (left, use) == (overcooked.LEFT, overcooked.INTERACT)
    plot = [
        (use, {"take_onion_from_pile"}),
        (use, {"interact_in_vain"}),
        (up, {"bump"}),
        (use, {"put_onion"}),
        (down, {"move"}),
        (use, {"take_plate_from_pile"}),
        (right, {"move", "turn_left"}),
        (up, {"move", "turn_left"}),
        (use, {"take_soup_from_pot"}),
        (down, {"move"}),
        (right, {"move", "turn_left"}),
        (down, {"bump"}),
        (use, {"deliver"}),
        (left, {"move", "turn_right"}),
        (left, {"move"}),
        (up, {"move", "turn_right"}),
        (use, {"take_onion"}),
        (right, {"move", "turn_right"}),
        (up, {"bump"}),
        (use, {"fill_pot_0"}),
        (stay, {"stay"}),
    ]
    assert story(game, state, [(action, stay) for action, _ in plot]) == [told for _, told in plot]


def test_a_foragers_meal_is_told_by_its_side_and_its_place():
    game = aht_envs.make(LBF)
    start = {"agent_pos": [(0, 0), (2, 1)], "food_pos": [(1, 1), (3, 3), (5, 2)]}
    start |= {"agent_level": [1, 1], "food_level": [2, 2, 2]}
    state = game.start_from({name: np.array([value]) for name, value in start.items()})
    moves = [(lbf.NO_OP, 0), (lbf.RIGHT, 0), (lbf.LOAD, 0), (lbf.LOAD, lbf.LOAD), (lbf.UP, 0)]
    meal = {"eat_from_top", "eat_topmost", "eat_leftmost"}
    assert story(game, state, moves) == [{"wait"}, {"move"}, {"load_in_vain"}, meal, {"bump"}]


def test_only_an_envs_first_episode_is_counted():
    """Every food needs both, and is a sixth of the return."""
    names = ["seq_agent_lexi", "seq_agent_col"]
    counts, returns = counted(aht_envs.make(LBF, max_steps=30), names, names, episodes=8)
    meals = sum(counts[f"eat_from_{side}"] for side in ("top", "bottom", "left", "right"))
    assert returns.min() > 0.3
    np.testing.assert_allclose(meals.mean(axis=1), 6 * returns, rtol=1e-5)


def test_hanabis_plays_add_up_to_the_score():
    """A player that never misplays, beside its copy: each seat's plays are half the story."""
    game, names = aht_envs.make("mini-hanabi"), ["iggi"]
    counts, returns = counted(game, names, names, episodes=128)
    plays = sum(counts[f"play_slot_{slot}"] for slot in range(3))
    assert not counts["misplay"].any()
    assert returns[0] > 3
    assert plays.sum() == pytest.approx(returns[0], abs=0.4)
    assert counts["hint_rank_0"].min() > 0


def test_teammates_and_responders_come_in_pairs():
    with pytest.raises(UserError, match="2 teammates need as many responders, not 1"):
        counted(aht_envs.make("cue"), ["always_0", "always_1"], ["always_0"])
