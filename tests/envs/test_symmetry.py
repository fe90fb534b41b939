"""A relabelled view of a game is the true view of the relabelled game."""

import numpy as np
import pytest

import aht_envs
from aht.core.agent import Inputs
from aht.learning.relabel import Relabelling
from aht_envs.arrays import draw_allowed
from aht_envs.hanabi.rules import COLOUR_HINT
from support import call

CYCLE = np.array([1, 2, 0])
"""Label l shows the true label CYCLE[l]. A swap would hide a forgotten inverse."""


def recoloured(game, state, order):
    def relabel(cards):
        blocks = (cards[..., None] >> order * game.ranks) & game.of_colour(0)
        return (blocks << np.arange(game.colours) * game.ranks).sum(-1).astype(np.int32)

    return state._replace(deck=relabel(state.deck), hands=relabel(state.hands))


def reordered(game, state, order):
    return state._replace(food_pos=state.food_pos[:, order], food_level=state.food_level[:, order])


@pytest.mark.parametrize(
    ("task", "options", "relabel"),
    [
        ("mini-hanabi", {}, recoloured),
        ("hanabi", {"players": 3}, recoloured),
        ("lbf_7x7_levels", {}, reordered),
    ],
)
def test_playing_through_a_cycle_equals_playing_the_relabelled_game(task, options, relabel):
    game, random, envs = aht_envs.make(task, **options), np.random.default_rng(0), 64
    spec, order = game.spec, np.r_[CYCLE, 3 : len(game.symmetry.kinds)]
    mapping = Relabelling.of(game.symmetry, np.tile(order, (envs, 1)), spec)
    true = game.reset(random.random((envs, spec.reset_noise), np.float32))
    shown = relabel(game, true, order)
    for _ in range(25):
        assert (game.observe(true) != game.observe(shown)).any()
        np.testing.assert_array_equal(
            game.observe(true)[..., mapping.entries[0]], game.observe(shown)
        )
        np.testing.assert_array_equal(game.legal(true)[..., mapping.actions[0]], game.legal(shown))
        chosen = draw_allowed(game.legal(shown), random.random((envs, spec.num_seats)))
        meant = np.stack([mapping.true_action(column) for column in chosen.T], axis=1)
        (true, paid), (shown, also_paid) = (
            game.step(true, meant, None),
            game.step(shown, chosen, None),
        )
        np.testing.assert_array_equal(paid.reward, also_paid.reward)


def test_hinting_the_colour_that_a_card_appears_to_have_touches_it():
    game, envs = aht_envs.make("mini-hanabi"), 64
    state = game.reset(np.random.default_rng(0).random((envs, game.spec.reset_noise), np.float32))
    mapping, none = (
        Relabelling.of(game.symmetry, np.tile(CYCLE, (envs, 1)), game.spec),
        np.zeros(envs, np.int32),
    )
    told = Inputs(
        game.observe(state)[:, 0], game.legal(state)[:, 0], none == 0, none, none[:, None], none
    )
    colour = mapping.inputs(told).observation[:, : game.identities].argmax(axis=1) // game.ranks
    hint = np.int32([move.kind for move in game.moves].index(COLOUR_HINT) + colour)

    def touches(action):
        return game.step(state, np.stack([action, none], axis=1), None)[0].last_touched & 1

    assert touches(mapping.true_action(hint)).all()
    assert not touches(mapping.true_action(mapping.true_action(hint))).any()  # The inverse.


def test_relabellings_are_uniform_within_each_kind(library):
    symmetry = aht_envs.make("levers", payoffs=[1, 2, 1, 0, 2, 1]).symmetry
    drawn = call(
        library,
        lambda noise: symmetry.draw(noise),
        np.random.default_rng(0).random((6000, 6), np.float32),
    )
    assert (symmetry.kinds[drawn] == symmetry.kinds).all()
    orders, counts = np.unique(drawn, axis=0, return_counts=True)
    assert (np.sort(orders) == np.arange(6)).all()
    np.testing.assert_allclose(counts, [500] * 12, rtol=0.15)
