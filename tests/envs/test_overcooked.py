"""Overcooked replays recorded play, keeps its invariants and checks what users give it."""

import csv
import gzip
import json
import os
from collections import Counter, defaultdict
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from aht.core.trees import tree_index
from aht_envs import UserError
from aht_envs.overcooked import STUDY_OPTIONS, TASKS
from aht_envs.overcooked.layouts import COUNTER, EMPTY_POT, LAYOUTS, ONION, PLATE, POT, SOUP
from aht_envs.overcooked.rules import DOWN, INTERACT, LEFT, STAY, UP
from aht_envs.settings import override, values
from support import assert_same, call

CRAMPED = "XXPXX/O1.2O/X...X/XDXSX"
LARGEST = "/".join(["XPOXDSXXXXXXXXXP", *["X" + "." * 14 + "X"] * 14, "X" * 16])
OWN_LAYOUTS = ["XODX/P..S/X.XX/XXXX", "XXXXXXX/O1P2S.X/XXXDXXX", "XDXPX/O.X.S/XXXXX", LARGEST]
HEADINGS = [[0, -1], [0, 1], [1, 0], [-1, 0], [0, 0], "INTERACT"]
each_layout = pytest.mark.parametrize("task", LAYOUTS)


def make(task="overcooked", **options):
    return override(TASKS[task], options, task)


def resets(game, count, seed=0):
    noise = np.random.default_rng(seed).random((count, game.spec.reset_noise), np.float32)
    return game.reset(noise)


def trace_start(game, trace):
    return game.start_from({k[5:]: v for k, v in trace.items() if k.startswith("init_")})


def no_noise(state):
    return np.zeros((len(state.time), 0), np.float32)


@each_layout
def test_traces_replay(task, library, traces):
    game, trace = TASKS[task], traces(task)
    state, actions = trace_start(game, trace), trace["actions"].astype(np.int32)
    assert_same(call(library, game.legal, state), trace["mask"][:, 0])
    assert_same(call(library, game.observe, state), trace["obs"][:, 0])
    for t in range(400):
        state, outcome = call(library, game.step, state, actions[:, t], no_noise(state))
        assert_same(outcome._asdict(), {name: trace[name][:, t] for name in outcome._fields})
        assert_same(call(library, game.observe, state), trace["obs"][:, t + 1])


@each_layout
def test_the_plate_bonus_follows_what_the_traces_show(task, traces):
    game, trace = make(task, shaping=True, plate_reward=[100]), traces(task)
    state, paid = trace_start(game, trace), []
    for actions in trace["actions"].astype(np.int32).swapaxes(0, 1):
        state, outcome = game.step(state, actions, None)
        paid.append(outcome.reward >= 100)
    seen = trace["obs"].reshape(*trace["obs"].shape[:3], -1, 26).astype(bool)
    plates, in_hand = seen[..., 22].sum(-1), (seen[..., 22] & seen[..., :2].any(-1)).sum(-1)
    in_use = (seen[..., 10] & (seen[..., 16] | seen[..., 18])).sum(-1)
    needed = (in_use > in_hand) & (plates == in_hand)
    due = needed[:, :-1] & (np.diff((seen[..., 22] & seen[..., 0]).sum(-1), axis=1) > 0)
    # No observation shows what seat 1 finds after seat 0 has interacted.
    shown = (trace["actions"][..., :1] != INTERACT) | [True, False]
    assert due[shown].any()
    assert_same(np.stack(paid, axis=1)[shown], due[shown])


def test_two_chefs_do_not_both_earn_the_bonus_for_one_pot():
    game = make("asymm_advantages", shaping=True, plate_reward=[3])
    start = {"agent_pos": [[3, 3], [3, 5]], "agent_dir": [DOWN, DOWN], "agent_item": [0, 0]}
    arrays = {name: np.array([value] * 2) for name, value in start.items()}
    state = game.start_from(arrays | {"pot_status": np.array([[23, 5], [22, 5]])})
    _, outcome = game.step(state, np.full((2, 2), INTERACT, np.int32), None)
    assert outcome.reward.tolist() == [[3, 0], [3, 3]]


def human_state(text, width):
    """Cells, facings, held items, and the tile of each cell with something on it."""
    state, items = json.loads(text), {None: 0, "onion": ONION, "dish": PLATE, "soup": SOUP}
    chefs = [
        (
            chef["position"][1] * width + chef["position"][0],
            HEADINGS.index(chef["orientation"]),
            items[chef.get("held_object", {}).get("name")],
        )
        for chef in state["players"]
    ]
    things = {}
    for thing in state["objects"].values():
        _, onions, cooked = thing.get("state") or (None, 0, 0)
        cell = thing["position"][1] * width + thing["position"][0]
        things[cell] = (COUNTER + items[thing["name"]], EMPTY_POT - onions - min(cooked, 20))
    return np.transpose(chefs), things


@pytest.fixture(scope="module")
def human_trials():
    """By layout: the game, and the recorded arrays [step, trial, ...]."""
    if "AHT_TEST_DATA" not in os.environ:
        pytest.skip("AHT_TEST_DATA is not set")
    trials, kitchens = defaultdict(lambda: defaultdict(list)), []
    path = Path(os.environ["AHT_TEST_DATA"]) / "human" / "overcooked_2019_hh.csv.gz"
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file):
            trials[row["layout"]][row["trial_id"]].append(row)
    for layout, rows in trials.items():
        options = {"random_cells": False, "random_objects": False, "facing": "up"}
        game = make(layout="\n".join(json.loads(layout)), max_steps=1204, **options)
        shape, empty = (1204, len(rows)), game.kitchen.tiles
        live, reward = np.zeros(shape, bool), np.zeros(shape)
        actions, chefs = np.zeros((*shape, 2), np.int32), np.zeros((*shape, 3, 2), np.int32)
        tiles = np.tile(empty, (*shape, 1))
        for trial, steps in enumerate(rows.values()):
            for t, row in enumerate(steps):
                live[t, trial], reward[t, trial] = True, float(row["reward_norm"])
                actions[t, trial] = [HEADINGS.index(a) for a in json.loads(row["joint_action"])]
                chefs[t, trial], things = human_state(row["next_state"], game.kitchen.width)
                for cell, (on_counter, in_pot) in things.items():
                    tiles[t, trial, cell] = on_counter if empty[cell] == COUNTER else in_pot
        kitchens.append((game, (live, actions, chefs, tiles, reward)))
    return kitchens


def test_human_trials_replay(library, human_trials):
    assert sum(record[0][0].sum() for _, record in human_trials) == 76
    assert sum(record[0].sum() for _, record in human_trials) == 91_102
    for game, record in human_trials:
        state = resets(game, record[0].shape[1])
        for live, actions, chefs, tiles, reward in zip(*record, strict=True):
            state, outcome = call(library, game.step, state, actions, no_noise(state))
            assert (np.stack([state.cell, state.facing, state.held], 1) == chefs)[live].all()
            assert (state.tiles == tiles)[live].all()
            assert (outcome.base_reward == reward[:, None])[live].all()


def assert_uniform(samples, outcomes):
    counts = Counter(map(tuple, samples.tolist()))
    assert set(counts) == set(outcomes)
    assert chisquare(list(counts.values())).pvalue > 1e-3


@each_layout
def test_resets_are_uniform_and_independent(task):
    game = TASKS[task]
    state, kitchen = resets(game, 40_000), game.kitchen
    pairs, middle = list(permutations(kitchen.cells(".12"), 2)), kitchen.width // 2
    if task in ("asymm_advantages", "forced_coord"):
        pairs = [p for p in pairs if sum(cell % kitchen.width < middle for cell in p) == 1]
    assert_uniform(
        np.c_[state.cell, state.facing[:, 0]], [(*p, f) for p in pairs for f in range(4)]
    )
    assert_uniform(np.c_[state.facing, state.held], product(range(4), repeat=4))
    status = state.tiles[:, kitchen.cells("P")] - POT
    assert_uniform(np.c_[state.held[:, 1], status], product(range(4), *[range(24)] * len(status.T)))
    assert (state.tiles[:, kitchen.cells("X")] == COUNTER).all()


@pytest.mark.parametrize(
    ("task", "cells"),
    [
        ("cramped_room", [(1, 1), (1, 3)]),
        ("asymm_advantages", [(3, 2), (3, 5)]),
        ("coord_ring", [(1, 2), (2, 1)]),
        ("forced_coord", [(2, 1), (1, 3)]),
        ("counter_circuit", [(1, 2), (3, 6)]),
    ],
)
def test_each_random_part_of_a_start_can_be_fixed_alone(task, cells):
    def fixed(**options):
        state = resets(make(task, **options), 64)
        return {name for name, array in state._asdict().items() if (array == array[0]).all()}

    assert fixed(random_cells=False) == {"time", "cell"}
    assert fixed(random_objects=False) == {"time", "held", "tiles"}
    assert fixed(facing="left") == {"time", "facing"}
    game = make(task, random_cells=False, random_objects=False, facing="left")
    state = tree_index(resets(game, 1), 0)
    assert [divmod(cell, game.kitchen.width) for cell in state.cell] == cells
    assert (state.facing.tolist(), state.held.tolist()) == ([LEFT] * 2, [0, 0])
    assert (state.tiles[game.kitchen.cells("P")] == EMPTY_POT).all()


def stock(state):
    """The onions and plates in each kitchen, those in pots and soups included."""
    things = np.c_[state.held, state.tiles - COUNTER]
    onions, plates, soups = ((things == item).sum(1) for item in (ONION, PLATE, SOUP))
    in_pots = np.where(state.tiles >= POT, np.minimum(EMPTY_POT - state.tiles, 3), 0).sum(1)
    return np.c_[onions + in_pots + 3 * soups, plates + soups]


def busy_actions(random, envs):
    return np.minimum(random.integers(8, size=(envs, 2), dtype=np.int32), INTERACT)


@given(
    layout=st.sampled_from([*LAYOUTS.values(), *OWN_LAYOUTS]),
    max_steps=st.sampled_from([30, 40, 60]),
    seed=st.integers(0, 2**32 - 1),
)
def test_play_conserves_items_and_stays_in_bounds(layout, max_steps, seed):
    game = make(layout=layout, max_steps=max_steps, pile_reward=[-1])
    state, random, spec = resets(game, 24, seed), np.random.default_rng(seed), game.spec
    for _ in range(max_steps):
        seen = game.observe(state)
        assert ((spec.observation_low <= seen) & (seen <= spec.observation_high)).all()
        assert (seen.reshape(24, 2, -1, 26)[..., 0].argmax(-1) == state.cell).all()
        after, outcome = game.step(state, busy_actions(random, 24), None)
        drawn = np.where(outcome.reward < outcome.base_reward, after.held, 0)
        gained = np.c_[(drawn == ONION).sum(1), (drawn == PLATE).sum(1)]
        served = outcome.base_reward[:, :1] / 20
        assert (stock(after) == stock(state) + gained - served * [3, 1]).all()
        assert (after.cell[:, 0] != after.cell[:, 1]).all()
        assert np.isin(after.cell, game.kitchen.cells(".12")).all()
        state = after


@pytest.mark.parametrize("layout", [CRAMPED, LAYOUTS["forced_coord"], OWN_LAYOUTS[1]])
def test_play_reaches_every_bound(layout):
    game, random = make(layout=layout, max_steps=50), np.random.default_rng(0)
    state, extremes = resets(game, 512), []
    for _ in range(50):
        seen = game.observe(state)
        extremes += [seen.min((0, 1)), seen.max((0, 1))]
        state, _ = game.step(state, busy_actions(random, 512), None)
    assert_same(np.min(extremes, 0), game.spec.observation_low)
    assert_same(np.max(extremes, 0), game.spec.observation_high)


def test_urgency_and_truncation_follow_the_horizon():
    game, urgent, ends = make("coord_ring", max_steps=45), [], []
    state = resets(game, 1)
    for _ in range(45):
        urgent.append(game.observe(state)[0, 0, 25])
        state, outcome = game.step(state, np.full((1, 2), STAY, np.int32), None)
        ends.append(outcome.truncated[0])
    assert (urgent, ends) == ([0] * 6 + [1] * 39, [False] * 44 + [True])


@pytest.mark.parametrize("shaping", [True, False])
def test_each_seat_earns_its_own_weights(shaping, library):
    weights = {"drop_reward": [0.1, -2], "take_reward": [0.3], "plate_reward": [0.7, 9]}
    game = make(shaping=shaping, with_onion_reward=[4], with_plate_reward=[-1, 7], **weights)
    start = {"agent_pos": [[2, 1], [1, 3]], "agent_dir": [DOWN, UP], "agent_item": [0, ONION]}
    state = game.start_from({k: np.array([v]) for k, v in (start | {"pot_status": [22]}).items()})
    for actions, earned in [
        ([INTERACT, INTERACT], [np.float32(0.1) + np.float32(0.7), 2]),
        ([LEFT, INTERACT], [0, 0.3]),
        ([INTERACT, STAY], [np.float32(0.1) - 1, 0]),
    ]:
        state, outcome = call(library, game.step, state, np.int32([actions]), no_noise(state))
        assert_same(outcome.reward, np.float32([earned if shaping else [0, 0]]))


def test_options_survive_a_config_file():
    game = make(layout="xodx\np..s\nx.xx\nxxxx", pot_reward=[1, -2], facing="UP", max_steps=9)
    assert make(**yaml.safe_load(yaml.safe_dump(values(game)))) == game != make()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffXXPXX\r\nO1.2O\r\nX...X\r\nXDXSX\r\n",
        "\n\n    XXPXX  \n\n    O1 2O\n    X   X \n    XDXSX\n  ",
        "xxpxx\n\to1.2o\n\tx...x\n\txdxsx",
        "XXPXX / O1.2O / X. .X / XDXSX /",
    ],
)
def test_messy_layouts_read_alike(text):
    assert make(layout=text).layout == CRAMPED


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (" \n", "empty"),
        ("XXPXX/O..O/XDXSX", "ragged: row 1 has 4 cells"),
        ("XXPXX/O.t.O/XDXSX", "unknown character 't' in row 1, column 2"),
        ("XXPX./O...O/XDXSX", "floor on the border, in row 0, column 4"),
        ("XXPXX/    O/XDXSX", "floor on the border, in row 1, column 0"),
        *[(CRAMPED.replace(sign, "X"), rf"has no .* \({sign}\)") for sign in "PODS"],
        ("XPX/O.S/XDX", "too few floor cells"),
        (CRAMPED.replace("2", "1"), "starts 1 and 2 once each"),
        ("XDXPXSX/O.X.X.X/XXXXXXX", "3 separate rooms"),
        ("XDXXPX/O.XX.S/XXXXXX", "no onion can get to a pot"),
        ("XXPXD/O...X/X...X/XXXSX", "no plate can get"),
        ("XXXXX/O.P.D/XSXXX", "no soup can get"),
        ("XDSX/O..P/XXXX", "no onion can get"),  # Neither chef can pass the other.
        (LARGEST + "/" + "X" * 16, "17 × 16 cells, and the limit is 16 × 16"),
    ],
)
def test_a_bad_layout_is_named(layout, cause):
    with pytest.raises(UserError, match=cause):
        make(layout=layout)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "cramped_room", "layout": CRAMPED}, "layout"),
        ({"layout": OWN_LAYOUTS[0], "random_cells": False}, "needs the starts 1 and 2"),
        ({"soup_reward": [1, 2, 3]}, "one per seat"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(UserError, match=cause):
        make(**options)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"agent_pos": [[1, 1], [0, 0]]}, "floor cells"),
        ({"agent_pos": [[1, 1], [1, 1]]}, "share a cell"),
        ({"agent_pos": [[1, 1], [0, 7]]}, "agent_pos must have"),
        ({"agent_dir": [0, 4]}, "agent_dir"),
        ({"agent_item": [0, 0.5]}, "agent_item"),
        ({"pot_status": [3, 3]}, "pot_status"),
        ({"pot_pos": [[0, 1]]}, "pot_pos"),
        ({"time": 0}, "needs"),
    ],
)
def test_a_bad_initial_state_is_named(change, cause):
    start = {"agent_pos": [[1, 1], [2, 2]], "agent_dir": [0, 3], "agent_item": [0, 3]}
    start |= {"pot_status": [23], **change}
    with pytest.raises(UserError, match=cause):
        make().start_from({name: np.array([value]) for name, value in start.items()})


def test_text_and_pictures_tell_states_apart():
    game = make()
    states = [tree_index(resets(game, 40), env) for env in range(40)]
    for state, item in zip(states, (ONION, PLATE, SOUP), strict=False):
        states.append(state._replace(tiles=state.tiles + item * (np.arange(20) == 1)))
    distinct = len({str(state) for state in states})
    assert len({game.text(state) for state in states}) == distinct
    assert len({game.draw(state).tobytes() for state in states}) == distinct
    assert len({game.draw(state).size for state in states}) == 1


@pytest.mark.parametrize("task", STUDY_OPTIONS)
def test_the_study_always_starts_on_its_own_cells(task):
    game = make(task, **STUDY_OPTIONS[task])
    state = game.reset(np.random.default_rng(0).random((9, game.spec.reset_noise), np.float32))
    places = np.stack(divmod(state.cell, game.kitchen.width), axis=-1).reshape(9, 4)
    assert (places == STUDY_OPTIONS[task]["start_cells"]).all()
    assert not state.facing.any()
    assert not state.held.any()


@pytest.mark.parametrize("cells", [(1, 1, 1, 1), (0, 0, 1, 1), (1, 1), (1, 1, 0, 7)])
def test_start_cells_must_be_two_floor_cells(cells):
    with pytest.raises(UserError, match="two floor cells"):
        make("cramped_room", random_cells=False, start_cells=cells)
