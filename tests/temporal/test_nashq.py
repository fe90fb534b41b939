"""Nash-Q: known answers, counterfactual updates, frozen seats, and its limits."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import aht
from aht.core.agent import Inputs
from aht.core.trees import tree_index
from aht.teammates.catalogue import scripted_population
from aht.temporal import NashQ, NashQCER, stage
from aht.temporal.nashq_agent import UNUSED, EquilibriumAgent, key_words, pack
from aht.temporal.nashq_steps import Counterfactuals
from aht.temporal.nashq_table import Table, TableArrays
from aht_envs import UserError, make
from aht_envs.arrays import namespace
from aht_envs.objectives import monitored
from aht_envs.stag_hunt import HARE, STAG, StagHunt
from aht_envs.toys import Levers
from support import assert_same, assert_same_run, call, make_job, train

ONE_SHOT = monitored(StagHunt(horizon=1), reward_mode="handcrafted")
HUNT = monitored(StagHunt())
ALL_LEGAL = np.ones((2, 2), bool)
BOTH = (ALL_LEGAL, ALL_LEGAL)
ZERO_SUM = np.array([[2, -2], [-1, 1], [-1, 1], [1, -1]])
"""By joint action, then by seat."""


def table_with(values, trained=(0, 1), solver="builtin"):
    """A table in which the state 7 has these values, in row 0."""
    arrays = TableArrays.empty(4, 2, 2)
    table = Table(arrays, trained, "payoff_dominant", solver)
    arrays.values[table.place(7, ALL_LEGAL)] = values
    return table, arrays


def learned(method, game, updates, start=None):
    job = replace(make_job(method, game, updates), starts=[start] if start else [])
    progress, metrics = train(job)
    return tree_index(progress.state.table, 0), job.outputs(progress)["agent"][0], metrics


@pytest.mark.parametrize("solver", stage.SOLVERS)
@pytest.mark.parametrize(("selection", "prey"), [("payoff_dominant", STAG), ("first", HARE)])
def test_selection_in_the_one_shot_hunt(solver, selection, prey):
    method = NashQ(equilibrium_selection=selection, solver=solver)
    table, profile, _ = learned(method, ONE_SHOT, 2)
    assert table.values[0].tolist() == [[3, 3], [0, 3], [3, 0], [4, 4]]
    assert profile.params[0]["strategy"][:, 0].tolist() == [np.eye(2)[prey].tolist()] * 2


@pytest.mark.parametrize("solver", stage.SOLVERS)
def test_the_backup_is_the_next_equilibriums_value(solver):
    table, arrays = table_with(ZERO_SUM, solver=solver)
    table.learn((100, 7), BOTH, 2, [(0, 0, [0, 0])], gamma=0.9, min_alpha=0.001)
    np.testing.assert_allclose(table.equilibrium(7, ALL_LEGAL).strategies, [[0.4, 0.6]] * 2)
    table.close()
    np.testing.assert_allclose(arrays.values[1], [[0, 0], [0, 0], [0.18, -0.18], [0, 0]])


def test_the_step_size_falls_to_its_floor():
    (table, arrays), values = table_with(0), []
    for reward in (1, 0, 0, 1):
        table.learn((7, None), BOTH, 0, [(0, 0, [reward, 0])], gamma=0.9, min_alpha=0.5)
        table.close()
        values.append(arrays.values[0, 0, 0])
    assert values == [1, 0.5, 0.25, 0.625]


def test_an_update_drops_the_cached_equilibrium():
    table, _ = table_with(0)
    assert table.equilibrium(7, ALL_LEGAL).values == [0, 0]
    table.learn((7, None), BOTH, 3, [(0, 0, [1, 2])], gamma=0.9, min_alpha=0)
    assert table.equilibrium(7, ALL_LEGAL) == ([1, 2], [[0, 1], [0, 1]])


def test_a_deviator_backs_up_its_best_reply_to_the_frozen_strategy():
    table, arrays = table_with(ZERO_SUM, trained=(0,))
    arrays.frozen[0, 1] = [0.25, 0.75]
    table.learn((100, 7), BOTH, 0, [(0, 0, [0, 5])], gamma=0.9, min_alpha=0)
    assert table.equilibrium(7, ALL_LEGAL).strategies == [[0, 1], [0.25, 0.75]]
    table.close()
    np.testing.assert_allclose(arrays.values[1, 0], [0.9 * 0.5, 0])


@pytest.mark.parametrize(("letter", "paid"), [(0b01, [0, 1, 1]), (0b00, [0, 0, 1])])
def test_counterfactual_rewards_follow_the_monitors_step(letter, paid):
    others = Counterfactuals(HUNT, None, np.random.default_rng(0))
    variants = others(4, [letter, letter], ended=True)
    assert [start for start, _, _ in variants] == [0, 1, 2, 3, 5, 6, 7, 8]
    assert all(rewards == [paid[start % 3], paid[start // 3]] for start, _, rewards in variants)
    assert not np.any([rewards for _, _, rewards in others(4, [letter, letter], ended=False)])


@pytest.mark.parametrize(("cap", "count"), [(1024, 9), (None, 9), (0, 9), (-1, 9), (4, 4), (1, 1)])
def test_each_step_updates_every_combination_up_to_the_cap(cap, count, monkeypatch):
    learn, steps = Table.learn, []
    monkeypatch.setattr(Table, "learn", lambda *a: steps.append(a[3:5]) or learn(*a))
    method = NashQCER(num_envs=1, num_steps=60, counterfactual_max_joint_variants=cap)
    assert learned(method, HUNT, 1)[0].visits.sum() == 60 * count
    state = 0
    for time, (joint, variants) in enumerate(steps):
        starts = [start for start, _, _ in variants]
        assert len(set(starts)) == len(starts) == count
        assert starts[0] == 4 * state
        state = {0: [0, 0, 2], 3: [1, 2, 2]}.get(joint, [0, 0, 0])[state] * (time % 20 < 19)
    assert count == 1 or {v[0] for _, variants in steps for v in variants} == set(range(9))


def test_a_frozen_seat_keeps_its_strategy_and_the_other_replies():
    hares = learned(NashQ(equilibrium_selection="first"), ONE_SHOT, 2)[1]
    table, after, metrics = learned(NashQ().deviator(0, 256), ONE_SHOT, 4, start=hares)
    assert after.params[0]["strategy"][:, 0].argmax(axis=-1).tolist() == [HARE, HARE]
    assert table.visits[0].sum() == 6 * 256
    assert_same(table.visits[0, 2:], hares.policy(0).params["visits"][0, 2:])
    assert metrics.tally.returns[0] < 0.7 * metrics.tally.returns[-1]
    continued = learned(NashQ(eps_start=0.0, eps_finish=0.0), ONE_SHOT, 1, start=hares)[2]
    assert continued.tally.returns == 4 * 256


@dataclass(frozen=True)
class BarredLevers(Levers):
    """Seat 1 may not pull the best lever."""

    def legal(self, state):
        return np.broadcast_to([[True] * 3, [False, True, True]], (len(state.time), 2, 3))


def test_only_legal_actions_are_played():
    table, profile, _ = learned(NashQ(), BarredLevers(), 2)
    assert not table.visits[0, :3].any()
    assert table.visits[0, 3:].all()
    assert profile.params[0]["strategy"][:, 0].tolist() == [[0, 1, 0]] * 2


def test_keys_tell_states_apart_and_agree_across_libraries(library):
    game, random = monitored(make("classic_2")), np.random.default_rng(0)
    state = game.reset(np.zeros((3000, game.spec.reset_noise), np.float32))
    for _ in range(12):
        actions = random.integers(5, size=(3000, 2), dtype=np.int32)
        state, _ = game.step(state, actions, random.random((3000, game.spec.step_noise), "float32"))
    words = call(library, lambda state: EquilibriumAgent.view(game, state), state)[:, 0]
    assert_same(words, key_words(game, state, game.legal(state)))
    seen = [row.tobytes() for row in game.observe(state)]
    assert len(set(pack(words))) == len(set(seen)) == len(set(zip(seen, pack(words), strict=True)))
    assert len(set(seen)) > 300


def test_the_agent_finds_its_rows_and_plays_the_first_legal_action_elsewhere(library):
    keys = np.array([[3, 9], [5, 1], [5, 2], [8, 0], [UNUSED] * 2], np.int32)
    strategy = np.array([[1, 0], [0.25, 0.75], [0.5, 0.5], [1, 0], [0, 0]], np.float32)
    asked = np.array([[5, 2], [3, 9], [5, 1], [8, 0], [5, 3], [9, 0]], np.int32)
    legal = np.array([[True, True]] * 5 + [[False, True]])

    def odds(keys, strategy, asked, legal):
        noise = namespace(strategy).full_like(legal, 0.5, dtype=strategy.dtype)
        params, inputs = {"keys": keys, "strategy": strategy}, Inputs(asked, legal, *[None] * 4)
        return EquilibriumAgent(2, 2, 5).act(params, (), inputs, noise).probabilities

    assert call(library, odds, keys, strategy, asked, legal)[:, 1].tolist() == [
        0.5,
        0,
        0.75,
        0,
        0,
        1,
    ]


def test_a_run_satisfies_the_objective_and_resumes_to_the_same_bits(tmp_path):
    def interrupt(rows):
        raise KeyboardInterrupt

    options = {"steps": 6000, "seeds": 2, "preset": "smoke", "backend": "torch", "progress": False}
    options["counterfactual_max_joint_variants"] = 4
    whole = aht.train("nashq_cer", "stag_hunt", out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        aht.train("nashq_cer", "stag_hunt", out=tmp_path / "cut", loggers=interrupt, **options)
    assert_same_run(whole, aht.resume(tmp_path / "cut", progress=False))
    assert whole.result["satisfaction"]["probability"] == [[1, 1], [1, 1]]


def test_a_failed_solver_stops_the_run(monkeypatch):
    @dataclass(frozen=True)
    class Pennies(Levers):
        def step(self, state, actions, noise):
            state, outcome = super().step(state, actions, noise)
            return state, outcome._replace(reward=outcome.reward * np.float32([1, -1]))

    game = Pennies((1.0, 1.0))
    np.testing.assert_allclose(learned(NashQ(), game, 1)[1].params[0]["strategy"][:, 0], 0.5)
    monkeypatch.setattr(stage, "_by_supports", lambda payoffs: [])
    with pytest.raises(UserError, match="found no equilibrium"):
        learned(NashQ(), game, 1)


def test_a_full_table_stops_the_run():
    assert learned(NashQ(max_states=7), HUNT, 2)[0].size == 7
    with pytest.raises(UserError, match="more than max_states=6 states"):
        learned(NashQ(max_states=6), HUNT, 2)


def test_it_starts_only_from_a_table():
    with pytest.raises(UserError, match="starts from a Nash-Q run"):
        learned(NashQ(), HUNT, 1, start=scripted_population(HUNT, ["random"]))


@pytest.mark.parametrize(
    ("name", "task", "settings", "message"),
    [
        ("nashq", "gift_refinements", {}, r"9\^6 joint actions must be at most 16,384"),
        ("nashq", "stag_hunt", {"max_states": 10**9}, "max_states × the 8 values.*at most"),
        ("nashq_cer", "stag_hunt", {"max_states": 8}, "One step updates 9 states"),
        ("nashq_cer", "levers", {}, "needs a monitor"),
        ("nashq", "stag_hunt", {"solver": "nashpy"}, "builtin"),
    ],
)
def test_bad_settings_are_refused_before_a_folder_is_made(name, task, settings, message, tmp_path):
    with pytest.raises(UserError, match=message):
        aht.train(name, task, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_it_is_outside_parity():
    with pytest.raises(UserError, match="NumPy"):
        aht.parity("nashq", "stag_hunt")
