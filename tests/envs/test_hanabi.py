"""Hanabi follows its rules, JaxAHT's recorded episodes and people's recorded games."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scipy.stats import chisquare

from aht.core.trees import tree_index
from aht_envs import UserError
from aht_envs.hanabi import TASKS
from aht_envs.settings import override
from support import assert_same, call

each_task = pytest.mark.parametrize("task", list(TASKS))
each_table = pytest.mark.parametrize("players", [2, 3, 4, 5])


def deal(game, envs, random):
    return game.reset(random.random((envs, game.spec.reset_noise), np.float32))


def choose(odds, random):
    return np.argmax(odds * (1 + random.random(odds.shape)), axis=-1).astype(np.int32)


def identities(cards):
    return [int(card).bit_length() - 1 for card in np.ravel(cards) if card]


@each_task
def test_traces_replay(task, library, traces):
    game, trace = TASKS[task], traces(task)
    state = game.start_from({"deck": trace["init_deck"]})
    # The benchmark takes one step too many after the last life.
    length = trace["length"] - trace["extra_step"]
    for t in range(length.max() + 1):
        seen, live = t <= length, t < length
        observed, legal = call(library, game.observe, state), call(library, game.legal, state)
        np.testing.assert_allclose(observed[seen], trace["obs"][seen, t], rtol=0, atol=1e-7)
        np.testing.assert_array_equal(legal[seen], trace["mask"][seen, t], strict=True)
        assert_same(observed, game.observe(state))
        if live.any():
            actions = trace["actions"][:, t].astype(np.int32)
            state, outcome = call(library, game.step, state, actions, None)
            for name in ("reward", "base_reward", "truncated"):
                assert_same(getattr(outcome, name)[live], trace[name][live, t])
            assert_same(outcome.terminated, t + 1 >= length)


def test_human_games_replay(library):
    if "AHT_TEST_DATA" not in os.environ:
        pytest.skip("AHT_TEST_DATA is not set")
    games = load_file(Path(os.environ["AHT_TEST_DATA"]) / "human/hanabi_ah2ac2_3p_val.safetensors")
    game, length = replace(TASKS["hanabi"], players=3), games["num_actions"]
    state, score, finished = game.start_from({"deck": games["decks"]}), np.zeros(221), 0
    for t in range(length.max()):
        actions, live = games["actions"][:, t], t < length
        legal = call(library, game.legal, state)
        assert np.take_along_axis(legal, actions[..., None], axis=-1)[live].all()
        state, outcome = call(library, game.step, state, actions, None)
        score += live * outcome.reward[:, 0]
        finished += outcome.terminated[t + 1 == length].sum()
        assert not outcome.terminated[t + 1 < length].any()
    np.testing.assert_array_equal(score, games["scores"])
    assert finished == 187  # The other records stop early.


@each_task
def test_the_shuffle_is_uniform(task):
    game, envs = TASKS[task], 10_000
    state = deal(game, envs, np.random.default_rng(0))
    cards = np.log2(np.concatenate([state.hands.reshape(envs, -1), state.deck], 1)).astype(int)
    copies, total = np.bincount(game.pack), len(game.pack)
    for place in cards.T:
        assert chisquare(np.bincount(place), envs * copies / total).pvalue > 1e-3 / total
    pairs = np.bincount(cards[:, 0] * len(copies) + cards[:, 1], minlength=len(copies) ** 2)
    odds = (np.outer(copies, copies) - np.diag(copies)).ravel()
    assert chisquare(pairs[odds > 0], envs * odds[odds > 0] / odds.sum()).pvalue > 1e-3


def test_equal_noise_still_deals_every_card():
    game = TASKS["hanabi"]
    for value in (0, 1 - 2**-24):
        state = game.reset(np.full((1, 50), value, np.float32))
        assert sorted(identities(state.hands) + identities(state.deck)) == list(game.pack)


def plain_mask(game, state, seat):
    if seat != state.turn % game.players:
        return [False] * (game.spec.num_actions - 1) + [True]
    filled = [card != 0 for card in state.hands[seat]]
    others = [identities(state.hands[(seat + k) % game.players]) for k in range(1, game.players)]
    colours = [c in {x // game.ranks for x in hand} for hand in others for c in range(game.colours)]
    ranks = [r in {x % game.ranks for x in hand} for hand in others for r in range(game.ranks)]
    discards = [card and state.tokens < game.max_tokens for card in filled]
    return [*discards, *filled, *(held and state.tokens > 0 for held in colours + ranks), False]


def assert_valid(game, state):
    stacked = [x for x in range(game.identities) if state.played >> x & 1]
    undrawn = state.deck[game.deck_size - state.cards_left :]
    cards = Counter(identities(state.hands) + identities(undrawn) + stacked)
    assert cards + Counter(dict(enumerate(state.discards))) == Counter(game.pack)
    assert state.score == len(stacked)
    assert all(x % game.ranks == 0 or x - 1 in stacked for x in stacked)
    assert (state.hands & state.possible == state.hands).all()
    assert 0 <= state.tokens <= game.max_tokens
    assert 0 <= state.lives <= game.max_lives


@each_task
@each_table
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32), recklessness=st.sampled_from([0, 0.05, 1]))
def test_any_play_keeps_the_rules(task, players, seed, recklessness):
    game, random = replace(TASKS[task], players=players), np.random.default_rng(seed)
    state, spec, total = deal(game, 1, random), game.spec, 0
    careful = np.ones(spec.num_actions)
    careful[game.hand_size : 2 * game.hand_size] = 0.51
    for _ in range(spec.max_steps):
        one, seen, legal = tree_index(state, 0), game.observe(state), game.legal(state)
        assert_valid(game, one)
        assert legal[0].tolist() == [plain_mask(game, one, seat) for seat in range(players)]
        assert legal.any(axis=-1).all()
        assert ((spec.observation_low <= seen) & (seen <= spec.observation_high)).all()
        odds = np.ones(legal.shape) if random.random() < recklessness else legal * careful
        state, outcome = game.step(state, choose(odds, random), None)
        total += outcome.reward[0]
    assert outcome.terminated.all()
    assert (total == (state.score if state.lives else 0)).all()
    again, outcome = game.step(state, choose(odds, random), None)
    assert_same(again, state)
    assert outcome.terminated.all()
    assert not outcome.reward.any()


@each_task
@each_table
def test_the_declared_lengths_are_right(task, players):
    game, random = replace(TASKS[task], players=players), np.random.default_rng(0)
    stalling = np.full(game.spec.num_actions, 9)
    stalling[: 2 * game.hand_size] = np.repeat([3, 1], game.hand_size)

    def lengths(odds, envs):
        state = deal(game, envs, random)
        while not game.is_over(state).all():
            state, _ = game.step(state, choose(game.legal(state) * odds, random), None)
        return state.turn

    assert lengths(stalling, 1) == game.spec.max_steps
    assert lengths(1, 1000).mean() >= game.spec.short_episode


@pytest.mark.parametrize("masked", [0, 20, -1, 21])
def test_a_masked_action_plays_the_oldest_card(masked):
    game = TASKS["hanabi"]
    state = deal(game, 8, np.random.default_rng(0))
    assert_same(*(game.step(state, np.full((8, 2), a, np.int32), None) for a in (masked, 5)))


@each_table
def test_a_player_sees_the_next_hand_first_and_never_its_own(players):
    game = replace(TASKS["hanabi"], players=players)
    state = deal(game, 1, np.random.default_rng(0))
    seen = game.observe(state)[0]
    for seat in range(players):
        shown = seen[seat, : (players - 1) * game.hand_size * 25].reshape(-1, 25).argmax(axis=1)
        assert list(shown) == identities(np.roll(state.hands[0], -seat, axis=0)[1:])
        hands = state.hands.copy()
        hands[0, seat] = state.deck[0, : game.hand_size]
        other = state._replace(hands=hands, deck=state.deck[:, ::-1])
        assert_same(game.observe(other)[0, seat], seen[seat])


def test_bad_options_and_decks_are_named():
    game = TASKS["mini-hanabi"]
    with pytest.raises(UserError, match="players must be at most 5"):
        override(game, {"players": 6}, "mini-hanabi")
    deck = np.stack(divmod(game.pack, 3), axis=-1)[None]
    for arrays, cause in [
        ({"cards": deck}, "needs"),
        ({"deck": deck[:, 1:]}, "shape"),
        ({"deck": deck + 1}, "a colour from 0 to 2"),
        ({"deck": deck / 2}, "a colour from 0 to 2"),
        ({"deck": deck * 0}, "copies"),
    ]:
        with pytest.raises(UserError, match=cause):
            game.start_from(arrays)


def test_the_text_follows_the_game():
    game = TASKS["mini-hanabi"]
    state = game.start_from({"deck": np.stack(divmod(game.pack, 3), axis=-1)[None]})
    for action in (3, 4, 7):
        state, _ = game.step(state, np.full((1, 2), action, np.int32), None)
    assert game.text(tree_index(state, 0)).splitlines() == [
        "score 1, tokens 4, lives 2, deck 7",
        "stacks R1 Y0 G0",
        "discards R3",
        "  seat 0: R1 (RYG 123)  R2 (RYG 123)  Y1 (RYG 123)",
        "> seat 1: R2 (RG 123)  Y1 (Y 123)  Y2 (Y 123)",
        "Seat 0 tells seat 1 about yellow.",
        "Turn 4: seat 1 to move.",
    ]


@pytest.mark.parametrize(("task", "players"), [("hanabi", 2), ("mini-hanabi", 5)])
def test_every_move_changes_a_picture_of_one_size(task, players):
    game, random = replace(TASKS[task], players=players), np.random.default_rng(0)
    state = deal(game, 1, random)
    pictures = [game.draw(tree_index(state, 0))]
    while not game.is_over(state):
        state, _ = game.step(state, choose(game.legal(state), random), None)
        pictures.append(game.draw(tree_index(state, 0)))
    assert len({picture.size for picture in pictures}) == 1
    assert len({picture.tobytes() for picture in pictures}) == len(pictures)
