"""The scripted foragers play as JaxAHT's do."""

from itertools import product

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

import aht_envs
from aht.core.agent import Inputs
from aht.core.population import Population
from aht.learning.collector import Stream
from aht.learning.episodes import play_episodes
from aht.learning.side import Side
from aht.teammates.catalogue import scripted, scripted_population
from aht.teammates.lbf import _path_length, held_out
from support import LBF, LBF_TASKS, play

# Measured in JaxAHT: return, its standard error and mean length, on 7×7 and on 12×12.
SELF_PLAY = {
    "seq_agent_lexi": [(0.407, 0.008, 32), (0.407, 0.017, 55)],
    "seq_agent_rlexi": [(0.402, 0.009, 33), (0.400, 0.017, 56)],
    "seq_agent_col": [(0.410, 0.008, 32), (0.401, 0.017, 56)],
    "seq_agent_rcol": [(0.413, 0.008, 31), (0.389, 0.018, 58)],
    "seq_agent_nearest": [(0.155, 0.010, 76), (0.132, 0.016, 89)],
    "seq_agent_farthest": [(0.137, 0.009, 80), (0.104, 0.013, 95)],
    "greedy_closest_self": [(0.162, 0.010, 74), (0.133, 0.016, 88)],
    "greedy_closest_teammate": [(0.401, 0.008, 35), (0.416, 0.015, 54)],
    "greedy_closest_avg": [(0.483, 0.004, 17), (0.492, 0.006, 39)],
    "greedy_lowest_level": [(0.401, 0.008, 34), (0.453, 0.011, 56)],
    "greedy_highest_level": [(0.401, 0.008, 34), (0.382, 0.017, 67)],
    "entitled_agent": [(0.009, 0.002, 100), (0.004, 0.002, 100)],
}
RECORDED_NAMES = {
    "seq_lexicographic": "seq_agent_lexi",
    "seq_reverse_lexicographic": "seq_agent_rlexi",
    "seq_column_major": "seq_agent_col",
    "seq_reverse_column_major": "seq_agent_rcol",
    "seq_nearest_agent": "seq_agent_nearest",
    "seq_farthest_agent": "seq_agent_farthest",
    "entitled": "entitled_agent",
}


def assert_agrees(samples, mean, error):
    assert abs(samples.mean() - mean) <= 3 * np.hypot(error, samples.std() / len(samples) ** 0.5)


@pytest.mark.parametrize(("column", "task", "theirs"), [(0, LBF, 512), (1, "lbf_12x12", 128)])
def test_self_play_matches_the_benchmark(column, task, theirs):
    game, episodes = aht_envs.make(task), 2048
    team = scripted_population(game, SELF_PLAY)
    stream = Stream(game, (Side(team, 2, in_blocks=True),), len(team) * episodes, seat=0)
    played = play_episodes([stream], "jax")
    returns, lengths = played.returns.reshape(-1, episodes), played.lengths.reshape(-1, episodes)
    for index, figures in enumerate(SELF_PLAY.values()):
        mean, error, length = figures[column]
        assert_agrees(returns[index], mean, error)
        assert_agrees(lengths[index], length, np.hypot(lengths[index].std() / theirs**0.5, 0.3))


@pytest.mark.parametrize(
    ("task", "mean", "error"), [(LBF, 0.131, 0.007), ("lbf_12x12", 0.115, 0.012)]
)
def test_closest_self_with_entitled_matches_the_benchmark(task, mean, error):
    game = aht_envs.make(task)
    team = scripted(game)
    returns = play(
        game, [team["greedy_closest_self"]], Population.of(*team["entitled_agent"]), 2048
    )
    assert_agrees(returns.ravel(), mean, error)


def allows(policy, observations, actions):
    """Whether some draw of an agent's coins gives every action a positive probability."""
    coins = np.array(list(product((0.25, 0.75), repeat=policy.agent.noise_size - 6)), np.float32)
    noise = np.concatenate([np.full((len(coins), 6), 0.5, np.float32), coins], axis=1)
    memory, possible = policy.agent.initial_memory(len(coins)), np.ones(len(coins), bool)
    for t, (seen, action) in enumerate(zip(observations, actions, strict=False)):
        inputs = Inputs(
            np.tile(seen, (len(coins), 1)), None, np.full(len(coins), t == 0), *[None] * 3
        )
        _, probabilities, memory = policy.act(memory, inputs, noise)
        possible &= probabilities[:, action] > 0
    return possible.any()


@pytest.mark.parametrize("task", LBF_TASKS)
def test_every_recorded_choice_is_allowed(task, traces):
    trace, team, checked, fooled = traces(task), scripted(aht_envs.make(task)), set(), []
    for (episode, seat), recorded in np.ndenumerate(trace["policy"]):
        if recorded != "random":
            name, steps = RECORDED_NAMES.get(recorded, recorded), slice(trace["length"][episode])
            record = (
                trace["obs"][episode, steps, seat],
                trace["policy_actions"][episode, steps, seat],
            )
            assert allows(team[name], *record), (episode, seat, name)
            fooled.append(allows(team["seq_agent_lexi"], *record))
            checked.add(name)
    assert checked == set(SELF_PLAY)
    assert np.mean(fooled) < 0.5


def test_the_path_formula_equals_a_graph_search():
    cells = np.array(list(np.ndindex(5, 5)))
    for blocked, obstacle in enumerate(cells):
        edges = abs(cells[:, None] - cells).sum(-1) == 1
        edges[blocked] = edges[:, blocked] = False
        free = np.ix_(*[np.arange(25) != blocked] * 2)
        lengths = _path_length(cells[:, None], cells[None], obstacle)
        np.testing.assert_array_equal(lengths[free], shortest_path(edges)[free])


@pytest.mark.parametrize(("task", "tested"), [(LBF, 8), ("lbf_12x12", 10)])
def test_the_held_out_sets_split_the_twelve(task, tested):
    test, validation = map(held_out(aht_envs.make(task)).get, ("test", "validation"))
    assert len(test) == tested
    assert sorted([*test, *validation]) == sorted(SELF_PLAY)
