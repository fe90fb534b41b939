"""The scripted Hanabi players play as JaxAHT's do."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from aht.core.agent import Inputs
from aht.core.population import Population
from aht.core.trees import named_leaves, tree_index, tree_map, tree_reshape
from aht.learning.collector import Stream
from aht.learning.episodes import play_episodes
from aht.learning.side import Side
from aht.teammates.hanabi import held_out, scripted
from aht.teammates.hanabi.view import Bot
from aht.teammates.simple import uniform
from aht_envs.hanabi import TASKS
from support import assert_same, call

each_task = pytest.mark.parametrize("task", list(TASKS))

# Measured in JaxAHT over 512 games: score, its standard error and the share of games lost.
SELF_PLAY = {
    "internal": {"hanabi": (9.82, 0.09, 0), "mini-hanabi": (3.44, 0.05, 0)},
    "outer": {"hanabi": (13.65, 0.10, 0), "mini-hanabi": (4.89, 0.05, 0)},
    "cautious": {"hanabi": (11.24, 0.10, 0), "mini-hanabi": (3.52, 0.05, 0)},
    "iggi": {"hanabi": (13.46, 0.08, 0), "mini-hanabi": (3.83, 0.05, 0)},
    "piers": {"hanabi": (13.38, 0.09, 0), "mini-hanabi": (4.79, 0.05, 0)},
    "flawed": {"hanabi": (5.95, 0.14, 0.088), "mini-hanabi": (3.77, 0.09, 0.143)},
    "van_den_bergh": {"hanabi": (9.47, 0.12, 0), "mini-hanabi": (3.85, 0.06, 0)},
    "smartbot": {"hanabi": (18.14, 0.14, 0.002), "mini-hanabi": (7.21, 0.04, 0)},
    # mini-hanabi from 40,000 games in JaxMARL 0.0.7; a sample of 512 gave 1.12 and 60% lost.
    "random": {"hanabi": (0, 0.005, 1), "mini-hanabi": (0.983, 0.009, 0.689)},
}
BOTS = list(SELF_PLAY)[:-1]


def population(game, names):
    team = scripted(game) | {"random": uniform(game.spec.num_actions)}
    return Population.join([Population.of(*team[name], name) for name in names])


def inputs_of(game, state):
    seen, legal = tree_reshape((Bot.view(game, state), game.legal(state)), 2, (-1,))
    return Inputs(seen, legal, *[legal[:, 0]] * 4)


def midgame(game, envs, turns):
    """Tables after some random hints and discards."""
    random = np.random.default_rng(0)
    state = game.reset(random.random((envs, game.spec.reset_noise), np.float32))
    for _ in range(turns):
        odds = game.legal(state) * random.random((envs, 2, game.spec.num_actions))
        odds[..., game.hand_size : 2 * game.hand_size] = 0
        state, _ = game.step(state, odds.argmax(axis=-1).astype(np.int32), None)
    return state


@each_task
def test_self_play_matches_the_benchmark(task):
    game, episodes = TASKS[task], 1024
    team = population(game, SELF_PLAY)
    stream = Stream(game, (Side(team, 2, in_blocks=True),), len(team) * episodes, seat=0)
    returns, _, films = play_episodes([stream], "jax", filmed=slice(None))
    lost = np.reshape([film.lives[-1] == 0 for film in films], (-1, episodes)).mean(axis=1)
    for name, scores, ours in zip(SELF_PLAY, returns.reshape(-1, episodes), lost, strict=True):
        mean, error, theirs = SELF_PLAY[name][task]
        assert abs(scores.mean() - mean) <= 3 * np.hypot(error, scores.std() / episodes**0.5), name
        pooled = (ours * episodes + theirs * 512) / (episodes + 512)
        variance = pooled * (1 - pooled) * (1 / episodes + 1 / 512)
        assert abs(ours - theirs) <= 3 * variance**0.5, name


def chances(game, policy, trace):
    """[episode, step, seat]: the probability of each recorded choice; 1 where there was none."""
    state, length = game.start_from({"deck": trace["init_deck"]}), trace["length"]
    memory, found = policy.agent.initial_memory(2 * len(length)), []
    noise = np.full((2 * len(length), policy.agent.noise_size), 0.5, np.float32)
    for t in range(length.max()):
        actions, inputs = trace["actions"][:, t].astype(np.int32), inputs_of(game, state)
        _, probabilities, memory = policy.act(memory, inputs, noise)
        assert not probabilities[~inputs.legal].any()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
        chance = probabilities[np.arange(len(noise)), actions.ravel()].reshape(-1, 2)
        chose = ~game.is_over(state)[:, None] & (np.arange(2) == t % 2)
        found.append(np.where(chose, chance, 1))
        state, _ = game.step(state, actions, None)
    return np.stack(found, axis=1)


@each_task
@pytest.mark.parametrize("name", BOTS)
def test_every_recorded_choice_is_allowed(task, name, traces):
    game, trace = TASKS[task], traces(task)
    allowed = (chances(game, scripted(game)[name], trace) > 0).all(axis=1)
    own = trace["policy"] == name
    assert own.any()
    assert allowed[own].all()
    assert allowed[~own].mean() < 0.5


def bank_decisions(game, library):
    """Every player is its own member of a bank, which takes `vmap`."""
    team = population(game, [*BOTS, "smartbot"])

    def act(params, memories, state, members, noise):
        banks = zip(team.with_params(params).banks, memories, strict=True)
        return tuple(b.act_as(members, m, inputs_of(game, state), noise) for b, m in banks)

    noise = np.random.default_rng(0).random((70, game.spec.num_actions), np.float32)
    memories = tuple(bank.agent.initial_memory(70) for bank in team.banks)
    arguments = (memories, midgame(game, 35, 11), np.arange(70, dtype=np.int32) % 7, noise)
    return team, arguments, call(library, act, team.params, *arguments)


def test_banks_agree_with_their_members_on_numpy(backend):
    game = TASKS["hanabi"]
    team, (memories, state, members, noise), (lists, smart) = bank_decisions(game, backend)
    assert [len(bank.names) for bank in team.banks] == [7, 2]
    for index, name in enumerate(BOTS):
        together, rows = (smart, members >= 0) if name == "smartbot" else (lists, members == index)
        alone = team.policy(name).act(memories[name == "smartbot"], inputs_of(game, state), noise)
        ours, theirs = tree_index((together, alone), rows)
        assert_same((ours.action, ours.memory), (theirs.action, theirs.memory))
        np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=1e-7, strict=True)


@pytest.mark.parametrize("name", ["piers", "smartbot"])
def test_arrays_stay_on_their_device(name):
    game = TASKS["hanabi"]
    agent, params = scripted(game)[name]
    arrays = (params, agent.initial_memory(4), midgame(game, 2, 0), np.zeros((4, 21), np.float32))
    params, memory, state, noise = tree_map(lambda x: torch.tensor(x, device="meta"), arrays)
    decision = agent.act(params, memory, inputs_of(game, state), noise)
    assert all(leaf.is_meta for _, leaf in named_leaves(decision))


@pytest.mark.parametrize("seat", [0, 1])
def test_a_bot_sees_neither_its_cards_nor_the_deck(seat):
    game = TASKS["hanabi"]
    state = midgame(game, 8, 9)
    hands = state.hands.copy()
    hands[:, seat] = state.deck[:, -5:]
    before = Bot.view(game, state)
    after = Bot.view(game, state._replace(hands=hands, deck=state.deck[:, ::-1]))
    assert_same(*tree_index((before, after), (slice(None), seat)))
    assert_same(after.partner_cards[:, 1 - seat], hands[:, seat])


def decide_alone(game, name, state):
    """Seat 0's probabilities at one table."""
    policy, noise = scripted(game)[name], np.full((2, game.spec.num_actions), 0.5, np.float32)
    decision = policy.act(policy.agent.initial_memory(2), inputs_of(game, state), noise)
    assert decision.action[1] == game.spec.num_actions - 1
    return decision.probabilities[0]


@pytest.mark.parametrize(
    ("name", "height", "plays"),
    [("piers", 3, True), ("piers", 2, False), ("flawed", 3, True), ("flawed", 2, False)],
)
def test_thresholds_are_met_exactly(name, height, plays):
    """Slot 0 is a known 2, with a 1 on `height` of the five stacks."""
    game = TASKS["hanabi"]
    state = midgame(game, 1, 0)
    state.possible[0, 0, 0] = game.of_rank(1)
    ones = np.array([sum(1 << 5 * colour for colour in range(height))], np.int32)
    assert decide_alone(game, name, state._replace(played=ones))[5] == plays


def test_weighted_discards_follow_the_share_of_played_identities():
    game = TASKS["hanabi"]
    state, one = midgame(game, 1, 0), np.ones(1, np.int32)
    state.possible[0, 0, :2] = game.of_colour(0), game.of_colour(1)
    state = state._replace(played=one, tokens=one - 1)
    odds = np.array([1 / 5, 0, 1 / 25, 1 / 25, 1 / 25])
    np.testing.assert_allclose(decide_alone(game, "van_den_bergh", state)[:5], odds / odds.sum())


def test_a_list_with_no_rule_left_gives_a_hint():
    game = TASKS["hanabi"]
    state = midgame(game, 1, 0)
    state.hands[0, 1] = state.possible[0, 1] = [1 << 5 * colour + 4 for colour in range(5)]
    assert np.flatnonzero(decide_alone(game, "outer", state)).tolist() == [10, 11, 12, 13, 14, 19]


@each_task
def test_all_eight_are_held_out_and_need_two_players(task):
    game = TASKS[task]
    assert list(held_out(game)["test"]) == list(scripted(game)) == BOTS
    assert scripted(replace(game, players=3)) == held_out(replace(game, players=3)) == {}
