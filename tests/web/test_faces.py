"""What a page is told."""

import numpy as np
import pytest

import aht_envs
from aht.core.trees import tree_index
from aht.web.faces import ForagingFace, HanabiFace, KitchenFace


def start_from(game, **arrays):
    return game.start_from({name: np.array([value]) for name, value in arrays.items()})


def after(game, state, *actions):
    return game.step(state, np.array([actions], np.int32), np.zeros((1, 0)))[0]


@pytest.mark.parametrize(("task", "players"), [("hanabi", 2), ("hanabi", 4), ("mini-hanabi", 2)])
def test_nothing_shown_in_hanabi_depends_on_ones_own_cards_or_the_deck(task, players):
    game, random = aht_envs.make(task, players=players), np.random.default_rng(0)
    state = game.reset(random.random((1, game.spec.reset_noise)))
    while not game.is_over(state)[0]:
        legal = game.legal(state)[0, game.mover(state)[0]]
        safe = [a for a in np.flatnonzero(legal) if not 0 <= a - game.hand_size < game.hand_size]
        state = after(game, state, *[random.choice(safe)] * players)
        true = tree_index(state, 0)
        for seat in range(players):

            def shown(hidden, face=HanabiFace(game, seat), true=true):  # noqa: B008
                hands = true.hands.copy()
                hands[hidden] = np.where(hands[hidden] == 1, 2, np.sign(hands[hidden]))
                other = true._replace(hands=hands, deck=random.permutation(true.deck))
                return face.board(other), face.event(other)

            assert shown(seat) == shown(slice(0))
            assert shown((seat + 1) % players) != shown(slice(0))  # The control.
    assert state.cards_left == 0


def test_a_hanabi_table_by_hand():
    game = aht_envs.make("mini-hanabi")
    cards = [(c, r) for c in range(3) for r in (0, 0, 1, 1, 2)]  # R1 R1 R2, then R2 R3 Y1.
    face, hinted = HanabiFace(game, 1), after(game, start_from(game, deck=cards), 6, 0)
    hint = {"by": 1, "kind": "hint", "to": 0, "colour": 0, "touched": [0, 1]}
    assert face.event(tree_index(hinted, 0)) == hint
    own, partners = face.board(tree_index(hinted, 0))["hands"]
    assert [card["colours"] for card in own] == [[0], [0], [1, 2]]
    assert [card["card"]["rank"] for card in partners] == [0, 0, 1]

    misplayed = tree_index(after(game, hinted, 0, 4), 0)
    card = {"colour": 0, "rank": 2}
    assert face.event(misplayed) == {"by": 0, "kind": "play", "slot": 1, "card": card, "scored": 0}
    board = face.board(misplayed)
    assert (board["lives"], board["tokens"], board["discards"][0]) == ([2, 3], [4, 5], [0, 0, 1])
    assert (board["mover"], board["moves"]) == (1, [])


def test_a_kitchen_by_hand():
    game = aht_envs.make("coord_ring")
    chefs = {"agent_pos": [[1, 2], [3, 1]], "agent_dir": [0, 1], "agent_item": [2, 0]}
    state, face = start_from(game, **chefs, pot_status=[21, 5]), KitchenFace(game, 1)
    now = tree_index(after(game, state, 5, 4), 0)  # Seat 0 puts its plate down.
    board = face.board(now)
    assert board["players"][0] == {"x": 1, "y": 3, "facing": 1, "held": 0}
    assert board["items"] == [{"x": 2, "y": 0, "item": 2}]
    assert board["pots"] == [
        {"x": 3, "y": 0, "onions": 2, "cooked": 0},
        {"x": 4, "y": 1, "onions": 3, "cooked": 0.8},
    ]
    before = tree_index(state, 0)
    assert [face.effort(before, action, now) for action in (0, 4, 5)] == [
        "acted",
        "waited",
        "futile",
    ]
    assert KitchenFace(game, 0).effort(before, 5, now) == "acted"


def test_an_orchard_by_hand():
    game = aht_envs.make("lbf_7x7_levels")
    foods = {"food_pos": [[1, 2], [3, 3], [5, 5]], "food_level": [2, 1, 3]}
    state = start_from(game, agent_pos=[[6, 0], [0, 2]], agent_level=[1, 2], **foods)
    face, before = ForagingFace(game, 1), tree_index(state, 0)
    now = tree_index(after(game, state, 0, 5), 0)
    assert face.board(now)["players"] == [
        {"x": 2, "y": 0, "level": 2},
        {"x": 0, "y": 6, "level": 1},
    ]
    assert face.board(now)["foods"][0] == {"x": 2, "y": 1, "level": 2, "eaten": True}
    assert (face.effort(before, 5, now), face.effort(now, 5, now)) == ("acted", "futile")
