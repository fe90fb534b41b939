"""The scripted cooks play as JaxAHT's do."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from aht.core.agent import AGENTS, Inputs
from aht.core.population import Population
from aht.core.trees import tree_index, tree_reshape, tree_stack
from aht.learning.collector import Stream
from aht.learning.episodes import play_episodes
from aht.learning.side import Side
from aht.teammates.overcooked import Cook, cook, held_out, scripted
from aht_envs.overcooked import TASKS
from aht_envs.overcooked.layouts import LAYOUTS
from aht_envs.settings import override
from support import call

# Measured in JaxAHT: mean base return and its standard error in self-play, then in seat 1
# beside independent_agent_0.
RETURNS = {
    "cramped_room": {
        "independent_agent_0.4": [(75.9, 3.0)],
        "independent_agent_0": [(19.2, 0.9)],
        "onion_agent_0.1": [(0, 0), (55.9, 3.1)],
        "plate_agent_0.1": [(17.8, 0.9), (29.9, 1.6)],
    },
    "asymm_advantages": {
        "independent_agent_0": [(161.6, 2.0)],
        "onion_agent_0": [(0, 0), (129.5, 6.0)],
        "plate_agent_0": [(42.6, 1.1), (83.3, 3.0)],
    },
    "coord_ring": {
        "independent_agent_0": [(22.1, 1.3)],
        "onion_agent_0": [(0, 0), (11.4, 1.2)],
        "plate_agent_0": [(18.2, 1.2), (20.4, 1.3)],
    },
    "forced_coord": {"independent_agent_0.6": [(21.0, 1.1)]},
    "counter_circuit": {
        "independent_agent_0": [(8.2, 0.6)],
        "onion_agent_0": [(0, 0), (5.2, 0.5)],
        "plate_agent_0": [(8.2, 0.6), (8.8, 0.6)],
        "onion_agent_0.9": [(0, 0), (5.4, 0.6)],
        "plate_agent_0.9": [(6.2, 0.6), (11.6, 1.0)],
    },
}


def population(game, names):
    team = scripted(game)
    return Population.join([Population.of(*team[name], name) for name in names])


def told(scene):
    return Inputs(scene, *[()] * 5)


@pytest.mark.parametrize(
    "task",
    [pytest.param(t, marks=() if t == "cramped_room" else pytest.mark.slow) for t in RETURNS],
)
def test_returns_match_the_benchmark(task):
    game, episodes = TASKS[task], 512
    pairs = [
        (partner, name, *figures)
        for name, row in RETURNS[task].items()
        for partner, figures in zip((name, "independent_agent_0"), row, strict=False)
    ]
    teams = [population(game, [pair[seat] for pair in pairs]) for seat in range(2)]
    sides = tuple(Side(team, in_blocks=True) for team in teams)
    returns = play_episodes([Stream(game, sides, len(pairs) * episodes, seat=0)], "jax").returns
    for (*names, mean, error), ours in zip(pairs, returns.reshape(-1, episodes), strict=True):
        assert abs(ours.mean() - mean) <= 3 * np.hypot(error, ours.std() / episodes**0.5), names


@pytest.mark.parametrize("task", LAYOUTS)
def test_recorded_choices_are_possible_and_as_frequent_as_predicted(task, traces):
    game, trace, scenes = TASKS[task], traces(task), []
    state = game.start_from({k[5:]: v for k, v in trace.items() if k.startswith("init_")})
    for actions in trace["actions"].astype(np.int32).swapaxes(0, 1):
        scenes.append(Cook.view(game, state))
        state, _ = game.step(state, actions, None)
    scenes, odds, fooled = tree_stack(scenes), [], []
    for (episode, seat), recorded in np.ndenumerate(trace["policy"]):
        if recorded != "random":
            role, chance = recorded.split("_")
            inputs = told(tree_index(scenes, (slice(None), episode, seat)))
            chosen = (np.arange(400), trace["policy_actions"][episode, :, seat])
            right, wrong = (
                cook(game, name, float(chance)).act((), inputs, np.full((400, 6), 0.5))
                for name in (role, "plate" if role == "onion" else "onion")
            )
            assert right.probabilities[chosen].all(), (episode, seat, recorded)
            fooled.append(wrong.probabilities[chosen].all())
            odds.append((right.probabilities, np.eye(6)[chosen[1]]))
    assert np.mean(fooled) < 0.2
    predicted, happened = np.concatenate(odds, axis=1)
    for chance in np.unique(predicted):
        cases = happened[predicted == chance]
        if (variance := len(cases) * chance * (1 - chance)) > 10:
            assert abs(cases.sum() - len(cases) * chance) < 4 * variance**0.5, chance


@pytest.mark.parametrize("layout", [LAYOUTS["counter_circuit"], "PODS/P..S/O.DD/PPPP"])
def test_a_bank_of_cooks_acts_as_its_members_do(layout, backend):
    game, random = override(TASKS["overcooked"], {"layout": layout}, ""), np.random.default_rng(0)
    state = game.reset(random.random((450, game.spec.reset_noise), np.float32))
    for actions in np.minimum(random.integers(8, size=(30, 450, 2), dtype=np.int32), 5):
        state, _ = game.step(state, actions, None)
    inputs = told(tree_reshape(Cook.view(game, state), 2, (-1,)))
    team, noise = population(game, scripted(game)), random.random((900, 6), np.float32)
    (bank,), members = team.banks, np.arange(900, dtype=np.int32) % 9

    def act(params, members, inputs, noise):
        return bank._replace(params=params).act_as(members, (), inputs, noise)

    together = call(backend, act, bank.params, members, inputs, noise)
    np.testing.assert_allclose(together.probabilities.sum(1), 1, atol=1e-6)
    for member in range(9):
        alone, rows = team.policy(member).act((), inputs, noise), members == member
        np.testing.assert_array_equal(together.action[rows], alone.action[rows], strict=True)
        np.testing.assert_allclose(together.probabilities[rows], alone.probabilities[rows], 1e-6)


def test_a_cook_is_saved_as_plain_values():
    agent = scripted(TASKS["coord_ring"])["onion_agent_0"].agent
    assert AGENTS[agent.kind](**json.loads(json.dumps(asdict(agent)))) == agent


@pytest.mark.parametrize("task", LAYOUTS)
def test_bounds_hold_only_for_the_benchmarks_dynamics(task):
    def changed(**options):
        return held_out(override(TASKS["overcooked"], {"layout": LAYOUTS[task], **options}, ""))

    known = held_out(TASKS[task])
    assert set(known["test"]) == set(RETURNS[task]) <= set(scripted(TASKS[task]))
    assert changed(shaping=False) == known
    assert changed(max_steps=200) == changed(random_cells=False) == changed(facing="up") == {}
    assert changed(random_objects=False) == changed(layout="XODX/P..S/X.XX/XXXX") == {}
