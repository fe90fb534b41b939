"""The clones' features, the unstuck rule, and the models that ship."""

from collections import Counter, deque
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import aht
import aht_envs
from aht.core.agent import Inputs
from aht.core.population import Population
from aht.core.trees import tree_index
from aht.human.recordings import random_play
from aht.runs.config import Task
from aht.runs.files import read_arrays
from aht.runs.teammates import gather
from aht.teammates import clones
from aht.teammates.catalogue import on_request, scripted, scripted_population
from aht.teammates.clones import lbf
from aht.teammates.clones.hanabi import facts
from aht.teammates.clones.overcooked import History, features
from aht_envs.overcooked import STUDY_OPTIONS
from aht_envs.overcooked.layouts import COUNTER, EMPTY_POT, ONION, PLATE, READY_POT, SOUP
from support import LBF, LBF_TASKS, assert_same, call, play

KITCHEN = aht_envs.make("cramped_room", **STUDY_OPTIONS["cramped_room"])
MODELS = list(clones.SPLIT_OF)


def visited(task, steps=150):
    limit = {} if task == "hanabi" else {"max_steps": steps}
    return random_play(task, aht_envs.make(task, **limit), 6).replay().states


def searched_block(kitchen, state, seat):
    """One chef's 29 features, by a search from scratch."""
    cell, facing, held = (int(array[seat]) for array in state[:3])
    moves, queue = {}, deque([(cell, facing, 0)])
    while queue:
        at, looking, cost = queue.popleft()
        if (at, looking) not in moves:
            moves[at, looking] = cost
            for way, stride in enumerate(kitchen.strides):
                queue.append((at + stride if at + stride in kitchen.floor else at, way, cost + 1))
    costs = {}
    for (at, looking), cost in moves.items():
        costs.setdefault(at + kitchen.strides[looking], cost)

    def way_to(sign, tiles, item=None):
        fixed = [c for c in kitchen.cells(sign) if sign != "P" or state.tiles[c] in tiles]
        lying = np.flatnonzero(state.tiles == COUNTER + item).tolist() if item else []
        near = [c for c in fixed + lying if c in costs]
        goal = min(near, key=costs.get) if near and held != item else cell
        return np.subtract(divmod(goal, kitchen.width), divmod(cell, kitchen.width))[::-1]

    pots = [[EMPTY_POT - n] for n in range(3)] + [range(READY_POT + 1, EMPTY_POT - 2), [READY_POT]]
    ways = [way_to("O", (), ONION), *(way_to("P", tiles) for tiles in pots)]
    ways += [way_to("D", (), PLATE), way_to("", (), SOUP), way_to("S", ())]
    walls = [cell + stride not in kitchen.floor for stride in kitchen.strides]
    return [*np.eye(4)[facing], *np.equal(held, [ONION, SOUP, PLATE]), *np.ravel(ways), *walls]


@pytest.mark.parametrize("task", STUDY_OPTIONS)
def test_the_62_features_equal_a_search_from_scratch(task):
    kitchen, states = aht_envs.make(task).kitchen, tree_index(visited(task), slice(None, None, 11))
    seen = features(aht_envs.make(task).layout, states)
    for row in range(len(seen)):
        state = tree_index(states, row)
        blocks = [searched_block(kitchen, state, seat) for seat in (0, 1)]
        places = [np.array(divmod(cell, kitchen.width))[::-1] for cell in state.cell]
        for own, other in ((0, 1), (1, 0)):
            expected = [*blocks[own], *blocks[other], *places[other] - places[own], *places[own]]
            assert seen[row, own].tolist() == expected


def test_the_three_defects_of_the_original_features_are_gone():
    state = KITCHEN.reset(np.zeros((1, KITCHEN.spec.reset_noise), np.float32))
    state.tiles[0, [2, 10, 17]] = EMPTY_POT - 2, COUNTER + ONION, COUNTER + SOUP
    first, second = features(KITCHEN.layout, state)[0].tolist()
    assert (first[60:], second[60:]) == ([1, 2], [3, 1])
    assert first[11:15] == [0, 0, 1, -2]
    assert (first[7:9], first[21:23]) == ([-1, 0], [1, 1])


@pytest.mark.parametrize("task", ["forced_coord", "lbf_12x12", "hanabi"])
def test_features_are_the_same_on_both_backends(task, backend):
    game, states = aht_envs.make(task), visited(task, 30)
    view = partial(clones.clone_type(game).view, game)
    assert_same(call(backend, view, states), view(states))


def test_a_forager_sees_the_nearest_food_first_in_whatever_order_they_are_listed():
    game = aht_envs.make("lbf_7x7_levels")
    start = {"agent_pos": [[1, 2], [6, 5]], "agent_level": [1, 2]}
    foods = {"food_pos": np.array([[5, 5], [1, 1], [3, 3]]), "food_level": np.array([3, 2, 1])}
    seen = []
    for order in ([0, 1, 2], [2, 0, 1]):
        arrays = start | {key: value[order] for key, value in foods.items()}
        state = game.start_from({key: np.array([value]) for key, value in arrays.items()})
        seen.append(lbf.features(game, state._replace(eaten=state.food_level == 1))[0, 0].tolist())
    nearest = [0, -0.25, 0, -1, 1, 0, 1, 0, 0, 2.25, 1]
    partners = [1, 0.75, 1, 1, 0, 0, 0, 1, 1, 0.25, 1]
    rest = [1.25, 0.75, 1, 1, 0, 1, 1, 1, 0, 1, 1]
    assert seen[0] == seen[1] == nearest + partners + [0] * 11 + partners + rest


@pytest.mark.parametrize(("task", "players"), [("hanabi", 2), ("hanabi", 5), ("mini-hanabi", 3)])
def test_hanabi_facts_tell_no_seat_of_its_own_cards_or_of_the_deck(task, players):
    game = aht_envs.make(task, players=players)
    states = random_play(task, game, 12).replay().states
    truth = facts(game, states)
    for seat in range(players):
        hands = states.hands.copy()
        hands[:, seat] = states.deck[:, : game.hand_size]
        swapped = facts(game, states._replace(hands=hands, deck=states.deck[:, ::-1]))
        assert_same(*(tree_index(x, (slice(None), seat)) for x in (truth, swapped)))
        assert (swapped.moves != truth.moves).any()


def test_hanabi_facts_describe_the_focus_of_a_hint_and_the_odds_of_a_play():
    game = aht_envs.make("hanabi")
    mine, theirs = [1, 6, 11, 16, 21], [4, 0, 5, 3, 12]  # Each is 5 · colour + rank.
    rest = Counter(game.pack.tolist()) - Counter(mine + theirs)
    deck = np.stack(np.divmod([[*mine, *theirs, *rest.elements()]], 5), axis=-1)
    moves = facts(game, game.start_from({"deck": deck})).moves[0, 0]
    card = moves[:, 11:17]  # Playable, playable next, useless, last copy, successor, twin.
    assert card[5] == pytest.approx(np.array([13, 10, 0, 4, 0, 0]) / 45)
    assert card[10].tolist() == [0, 0, 0, 1, 0, 0]  # Colour 0 touches the chop, a five.
    assert card[15].tolist() == [1, 0, 0, 0, 0, 0]
    slot = moves[:, 29:34].argmax(axis=1)
    assert slot[[0, 7, 10, 15, 17]].tolist() == [0, 2, 0, 2, 4]


def test_the_unstuck_rule_bans_three_actions_from_the_fifth_step_and_for_that_player_only():
    history, seen, banned = History.fresh(3), np.zeros((3, 62), np.int8), []
    for step, action in enumerate([2, 4, 5, 4, 0, 0]):
        seen[1, 60], seen[2, :4] = step == 2, np.eye(4)[step % 4]  # One moves once, one turns.
        banned.append([np.flatnonzero(~row).tolist() for row in history.allowed(seen)])
        history = history.after(seen, np.full(3, action, np.int32))
    assert banned == [[[], [], []]] * 4 + [[[4, 5], [], []], [[0, 4, 5], [], []]]


@pytest.mark.parametrize("greedy", [False, True])
def test_a_clone_acts_by_the_odds_that_numpy_gives(greedy):
    agent, params = clones.shipped(KITCHEN, "human_clone", greedy=greedy)
    seen, random = (
        features(KITCHEN.layout, visited("cramped_room", 5))[:, 1],
        np.random.default_rng(0),
    )
    inputs = Inputs(seen, np.ones((len(seen), 6), bool), None, None, None, None)
    memory = agent.initial_memory(len(seen))
    for step in range(6):
        noise, history = random.random((len(seen), 6), np.float32), memory[1]
        _, odds, memory = call("torch", agent.act, params, memory, inputs, noise)
        np.testing.assert_allclose(odds, agent.odds(params, seen, history), atol=1e-5)
        assert (odds[~history.allowed(seen)] == 0).all()
        assert history.allowed(seen).all() == (step < 4)
    assert ((odds == 1).sum() == len(seen)) == greedy


@pytest.mark.parametrize("task", clones.CLONED_TASKS)
def test_every_cloned_task_ships_a_credited_clone_and_proxy_of_different_halves(task):
    game = aht_envs.make(task, max_steps=7, **STUDY_OPTIONS.get(task, {}))
    for name, split in clones.SPLIT_OF.items():
        notes = read_arrays(clones.weights_file(task, name))[1]
        assert (notes["settings"]["split"], "MIT" in notes["credit"]) == (split, True)
        agent = scripted_population(game, [name.upper()]).policy(0).agent
        assert {agent} == {clones.clone_type(game).for_game(game, activation=agent.activation)}
        assert name not in scripted(game)


def test_clones_follow_the_kitchen_and_not_the_name_of_the_task():
    assert "human_proxy" in on_request(aht_envs.make("overcooked", layout=KITCHEN.layout))
    assert "human_proxy" not in on_request(
        aht_envs.make("overcooked", layout="XPXX/O..S/X.DX/XXXX")
    )
    for policy, task in [(KITCHEN, "coord_ring"), (KITCHEN, LBF), (aht_envs.make(LBF), "hanabi")]:
        with pytest.raises(aht.UserError, match="made for another game"):
            aht.score(clones.shipped(policy, "human_clone"), task, teammates="random")


def test_a_model_keeps_its_name_as_a_policy_and_is_refused_where_none_ships():
    policies = [make(KITCHEN) for make in clones.MAKERS.values()]
    assert gather(policies, Task("cramped_room", KITCHEN)).names == tuple(clones.MAKERS)
    with pytest.raises(aht.UserError, match=r"No human_clone ships .* `aht play`"):
        aht.train("ppo_bc", "hanabi")


def test_an_altered_shipped_model_is_refused(tmp_path, monkeypatch):
    whole = clones.weights_file("cramped_room", "human_clone").read_bytes()
    (tmp_path / "model").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    monkeypatch.setattr(clones, "weights_file", lambda *_: tmp_path / "model")
    with pytest.raises(aht.UserError, match="checksum"):
        clones.shipped(KITCHEN, "human_clone")


def returns(game, episodes, backend):
    """[clone or proxy, clone or proxy]."""
    team = scripted_population(game, MODELS)
    return play(game, [team.policy(0), team.policy(1)], team, episodes, backend).mean(axis=-1)


def test_a_greedy_pair_serves_soup_only_thanks_to_the_unstuck_rule():
    agent, params = clones.shipped(KITCHEN, "human_proxy", greedy=True)
    scores = []
    for unstuck in (True, False):
        team = Population.of(replace(agent, unstuck=unstuck), params)
        scores.append(play(KITCHEN, [team.policy(0)], team, 2, "torch").mean())
    assert scores[0] > scores[1] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "published"), list(zip(STUDY_OPTIONS, (106.8, 137, 64.5, 25.8, 41), strict=True))
)
def test_clone_and_proxy_play_together_about_as_well_as_the_published_pair(task, published):
    together = returns(aht_envs.make(task, **STUDY_OPTIONS[task]), 256, "jax")[0, 1]
    assert together == pytest.approx(published, abs=20)


@pytest.mark.parametrize(
    ("task", "people"), list(zip(LBF_TASKS, (0.457, 0.49, 0.369, 0.323), strict=True))
)
def test_shipped_foragers_gather_about_what_their_people_did(task, people):
    scores = returns(aht_envs.make(task, max_steps=50), 16, "torch")
    assert scores == pytest.approx(np.full((2, 2), people), abs=0.08)
