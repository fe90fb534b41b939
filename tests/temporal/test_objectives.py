"""The stag hunt, games with monitors, and the relabelling that counterfactual replay rests on."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest

import aht_envs
from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_index
from aht.evaluation.satisfaction import seated
from aht.learning.profile import objective_tallies
from aht.runs.config import RunConfig, Task
from aht.teammates.simple import always, uniform
from aht.temporal.counterfactual import counterfactuals
from aht_envs import Objective, UserError
from aht_envs.objectives import monitored, options_of
from aht_envs.stag_hunt import HARE, STAG, StagHunt
from support import call

HARES, STAGS, MIXED = (HARE, HARE), (STAG, STAG), (HARE, STAG)


def played(game, *joint_actions):
    """Every state, and the outcomes."""
    states, outcomes = [game.reset(np.zeros((1, 0), np.float32))], []
    for joint in joint_actions:
        state, outcome = game.step(states[-1], np.array([joint], np.int32), None)
        states.append(state)
        outcomes.append(tree_index(outcome, 0))
    return states, outcomes


def test_the_stag_hunts_payoffs_observations_and_labels():
    game = aht_envs.make("stag_hunt", horizon=4)
    states, outcomes = played(game, HARES, STAGS, MIXED, MIXED[::-1])
    assert [o.reward.tolist() for o in outcomes] == [[3, 3], [4, 4], [3, 0], [0, 3]]
    assert [bool(o.terminated) for o in outcomes] == [False, False, False, True]
    seen = [[0] * 5, [1, 0, 1, 0, 0], [0, 1, 0, 1, 0], [1, 0, 0, 1, 1], [0, 1, 1, 0, 1]]
    assert [game.observe(state)[0].tolist() for state in states] == [[row] * 2 for row in seen]
    true = [list(np.array(game.propositions)[game.labels(state)[0]]) for state in states]
    assert true == [[], ["both_hare"], ["both_stag"], ["unmirrored"], ["unmirrored"]]
    assert len({game.draw(tree_index(state, 0)).tobytes() for state in states}) == len(states)


@pytest.mark.parametrize(
    ("objective", "rounds", "holds"),
    [
        ("sustained_stag", (MIXED, STAGS, STAGS, HARES), 1),
        ("sustained_stag", (HARES, STAGS, STAGS, MIXED), 0),
        ("handshake", (STAGS, HARES, STAGS, HARES), 1),
        ("handshake", (STAGS, STAGS, HARES, HARES), 0),
        ("both_modes", (STAGS, STAGS, HARES, HARES), 1),
        ("both_modes", (STAGS, MIXED, HARES, HARES), 0),
    ],
)
def test_the_objective_pays_once_at_the_end(objective, rounds, holds):
    _, outcomes = played(monitored(StagHunt(4, objective)), *rounds)
    assert [o.reward.tolist() for o in outcomes] == [[0, 0]] * 3 + [[holds] * 2]


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ({}, [[0, 1, 0], [1, 0, 0]]),
        ({"monitor_encoding": "index"}, [[1], [0]]),
        ({"temporally_extended": False}, [[], []]),
    ],
)
def test_each_seat_sees_its_own_monitor(options, codes, library):
    game = monitored(StagHunt(), formulas="F(both_stag & X both_stag); O both_hare", **options)
    states, _ = played(game, STAGS)
    seen = call(library, game.observe_varying, states[-1])[0]
    assert seen.tolist() == [[0, 1, 0, 1, 0, *code] for code in codes]
    assert seen.shape[-1] == game.spec.observation_size


@dataclass(frozen=True)
class CutOff(StagHunt):
    """A user's game whose time limit truncates, and whose seats want opposite things."""

    objectives = (Objective("F unmirrored", 0.3), Objective("G !unmirrored", 0.2, "<"))
    exclusive = ((0, 1),)

    def step(self, state, actions, noise):
        state, outcome = super().step(state, actions, noise)
        return state, outcome._replace(terminated=outcome.truncated, truncated=outcome.terminated)


@pytest.mark.parametrize(("mode", "paid"), [("objective", [1, 0]), ("handcrafted", [3, 0])])
def test_a_time_limit_is_a_true_end(mode, paid):
    _, (outcome,) = played(monitored(CutOff(1), reward_mode=mode), MIXED)
    assert (outcome.terminated, outcome.truncated, outcome.reward.tolist()) == (True, False, paid)


def test_settings_replace_only_what_they_name():
    game = monitored(CutOff(), thresholds=0.7)
    assert game.objectives == (("F unmirrored", 0.7, ">="), ("G !unmirrored", 0.7, "<"))
    assert game.exclusive == ((0, 1),)
    other = monitored(game, formulas=["F unmirrored", "F both_hare"])
    assert (other.objectives[1], other.exclusive) == (("F both_hare", 0.7, "<"), ())
    assert monitored(other, exclusive_seats=[[1, 0]]).exclusive == ((1, 0),)


def test_a_tasks_options_make_it_again():
    game = aht_envs.make("Stag-Hunt", horizon=3, Formulas="O both_hare;", comparators=">;<=")
    assert options_of(game)["formulas"] == ("O both_hare",) * 2
    again = aht_envs.make("stag_hunt", **options_of(game))
    assert (again.objectives, again.game) == (game.objectives, StagHunt(3))


@pytest.mark.parametrize(
    ("options", "paid"), [({}, [4, 4]), ({"reward_mode": "objective"}, [0, 1])]
)
def test_pettingzoo_pays_either_reward(options, paid):
    env = aht_envs.parallel_env("stag_hunt", "ansi", horizon=2, **options)
    env.reset(seed=0)
    steps = [env.step(dict.fromkeys(env.possible_agents, STAG)) for _ in range(2)]
    assert [step[1]["agent_1"] for step in steps] == paid
    assert env.observation_space("agent_0").contains(steps[-1][0]["agent_0"])
    assert "round 2 of 2" in env.render()


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("stag_hunt", {"formulas": "F both_stags"}, "position 3: Unknown proposition 'both_stags'"),
        ("stag_hunt", {"formulas": ""}, "malformed at position 1"),
        ("stag_hunt", {"formulas": "true; true; true"}, "2 formulas or one for all, not 3"),
        ("stag_hunt", {"formula": "true"}, "Did you mean 'formulas'"),
        ("stag_hunt", {"thresholds": [0.5, 90]}, "thresholds must be at most 1"),
        ("stag_hunt", {"comparators": "=="}, "Unknown comparator"),
        ("stag_hunt", {"exclusive_seats": [[0, 2]]}, "pairs of seats below 2"),
        ("levers", {"formulas": "F a"}, "emits no propositions"),
    ],
)
def test_bad_objectives_are_refused(task, options, message):
    with pytest.raises(UserError, match=message):
        Task.choose({"name": task, **options})


def test_labels_that_do_not_fit_the_propositions_are_refused():
    class Short(StagHunt):
        propositions = ("both_stag", "unmirrored")

    with pytest.raises(UserError, match="one bool for each of its 2 propositions"):
        monitored(Short())


def test_the_methods_name_alone_sets_the_reward():
    modes = [RunConfig.choose(name, "stag_hunt").game.reward_mode for name in ("ippo", "hc_ippo")]
    assert modes == ["objective", "handcrafted"]
    with pytest.raises(UserError, match="ippo learns from the objective reward"):
        RunConfig.choose("ippo", {"name": "stag_hunt", "reward_mode": "handcrafted"})


def relabelled(game, policy, warm_up, steps, envs, backend="torch"):
    """A rollout that starts in mid-episode, each seat's copies of it, and its tallies."""
    stream = seated(game, Population.of(*policy), envs)

    def collect(params, carry, zero):
        own = stream.with_params(params)
        carry, _ = own.collect(carry, warm_up, Noise(zero, zero))
        _, rollout = own.collect(carry, steps, Noise(zero, zero + 1))
        copies = tuple(counterfactuals(game, rollout, seat) for seat in range(2))
        return rollout, copies, objective_tallies(game, rollout)

    return call(backend, collect, stream.params, stream.init(np.float32), np.int32(0))


@pytest.mark.parametrize(
    ("action", "starts", "rewards"), [(STAG, [1, 0, 2], [0, 1, 1]), (HARE, [0, 1, 2], [0, 0, 1])]
)
def test_copies_of_the_last_step_are_paid_after_their_monitor_moves(action, starts, rewards):
    _, (copies, _), _ = relabelled(monitored(StagHunt(2)), always(action, 2), 1, 1, envs=1)
    assert copies.observation[:, 0, 0, 5:].argmax(axis=1).tolist() == starts  # The factual first.
    assert copies.reward.ravel().tolist() == [rewards[start] for start in starts]


def test_copies_follow_the_monitor_from_each_state_and_restart_there(backend):
    formulas = (
        "F(both_stag & X(both_stag & G !unmirrored)); O both_hare & !unmirrored & Y both_stag"
    )
    game = monitored(StagHunt(5), formulas=formulas)
    rollout, by_seat, tallies = relabelled(game, uniform(2), 3, 9, envs=12, backend=backend)
    names = {HARES: "both_hare", STAGS: "both_stag"}
    for seat, (copies, monitor) in enumerate(zip(by_seat, game.monitors, strict=True)):
        np.testing.assert_array_equal(copies.reward[0], rollout.after.rewards[..., seat])
        np.testing.assert_array_equal(
            copies.observation[0], rollout.tracks[seat].inputs.observation
        )
        assert tallies[f"objective{seat}"].returns == copies.reward[0].sum()
        assert len(copies.reward) == monitor.num_states
        for copy, env in product(range(1, monitor.num_states), range(12)):
            factual = rollout.before.state.monitors[0, env, seat]
            state = start = np.delete(np.arange(monitor.num_states), factual)[copy - 1]
            for time in range(9):
                at, ended = (copy, time, env), rollout.terminated[time, env]
                true = names.get(tuple(rollout.after.actions[time, env]), "unmirrored")
                letter = sum(1 << k for k, name in enumerate(monitor.propositions) if name == true)
                after = monitor.table[state, letter]
                for seen, code in ((copies.observation, state), (copies.next_observation, after)):
                    assert np.flatnonzero(seen[at][5:]).tolist() == [code]
                    assert (seen[at][:5] == seen[0, time, env, :5]).all()
                assert copies.next_observation[at][4] == (true == "unmirrored")
                assert copies.reward[at] == (ended and monitor.accepting[after])
                state = start if ended else after
