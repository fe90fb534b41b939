"""What the collector records is what happened, and what learning replays."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pytest

import aht_envs
from aht.algorithms import IPPO, PPOEgo
from aht.core.noise import Noise
from aht.core.population import Bank, Population
from aht.core.trees import tree_concat, tree_index, tree_map
from aht.learning.collector import Stream
from aht.learning.samples import replay
from aht.learning.side import Side
from aht.teammates.catalogue import scripted_population
from aht_envs import Game, Outcome, Spec
from aht_envs.arrays import indices, namespace, pick
from support import LBF, assert_same, call_compiled, make_job, train

SHORT_LBF = aht_envs.make(LBF, max_steps=10)
MIXED = ["seq_agent_col", "seq_agent_lexi", "entitled_agent"]


def two_rollouts(backend, game, sides, envs=12, steps=25, seat=None):
    stream = Stream(game, sides, envs, seat)

    def collect(constants):
        params, carry, seed = constants
        placed = stream.with_params(params)
        carry, first = placed.collect(carry, steps, Noise(seed, seed * 0))
        return first, placed.collect(carry, steps, Noise(seed, seed * 0 + 1))[1]

    constants = (stream.params, stream.init(np.float32), np.int32(5))
    return tree_concat(call_compiled(backend, collect, constants))


def random_against(game, names, **options):
    return Side(scripted_population(game, ["random"])), Side(
        scripted_population(game, names), **options
    )


def test_members_and_seats_change_only_at_a_start(backend):
    rollout = two_rollouts(backend, SHORT_LBF, random_against(SHORT_LBF, MIXED))
    start, table = rollout.tracks[0].inputs.start, rollout.before
    assert (start[1:] == (rollout.terminated | rollout.truncated)[:-1]).all()
    assert start[0].all()
    assert not start[25].all()
    for dealt in (table.seat, table.members[..., 1]):
        changed = dealt[1:] != dealt[:-1]
        assert changed[start[1:]].mean() > 0.3
        assert not changed[~start[1:]].any()
    assert (table.state.time == table.length).all()
    assert len(np.unique(table.state.food_pos[start], axis=0)) > 0.9 * start.sum()


def test_each_side_is_told_its_own_seat_and_the_previous_step(backend):
    game = aht_envs.make("cue")
    rollout = two_rollouts(backend, game, random_against(game, ["random"]))
    for own, other in (rollout.tracks, rollout.tracks[::-1]):
        start, told = own.inputs.start, own.inputs
        for given, source in [
            (told.previous_action, own.action),
            (told.others_previous_actions[..., 0], other.action),
            (told.previous_reward, own.action == other.action),
        ]:
            assert (given[1:] == np.where(start[1:], 0, source[:-1])).all()
        assert (told.observation[1::8, :, -3:].argmax(-1) == other.action[:-1:8]).all()


@pytest.mark.parametrize("in_blocks", [False, True])
def test_the_recorded_member_is_the_one_that_acts(backend, in_blocks):
    game, network = aht_envs.make("cue"), IPPO().make_network(aht_envs.make("cue"))
    params = network.unflatten(
        np.stack([network.initial_weights(np.random.default_rng(0), "f4")] * 2)
    )
    params["actor.out.bias"] = np.float32([[0, 0, 99], [99, 0, 0]])
    learned = Population((Bank(network, params, ("pulls_2", "pulls_0")),))
    team = Population.join([learned, scripted_population(game, ["always_1", "always_2"])])
    rollout = two_rollouts(backend, game, (Side(team, 2, in_blocks),))
    members = rollout.before.members.reshape(50, -1)
    assert set(members.ravel()) == {0, 1, 2, 3}
    assert (rollout.tracks[0].action == np.array([2, 0, 1, 2])[members]).all()


def test_members_are_drawn_with_their_weights_and_a_seat_can_be_pinned():
    game = aht_envs.make("levers")
    ego, others = random_against(game, ["always_0", "always_1", "always_2"])
    others = Side(replace(others.population, weights=(1, 0, 3)))
    rollout = two_rollouts("jax", game, (ego, others), envs=200, seat=1)
    assert (rollout.before.seat == 1).all()
    shares = np.bincount(rollout.tracks[1].action.ravel()) / 10_000
    np.testing.assert_allclose(shares, [0.25, 0, 0.75], atol=0.02)


class Clock(NamedTuple):
    time: Any


@dataclass(frozen=True)
class RoundTable(Game):
    """Three seats, each of which sees its number and is paid 10 · number + its action."""

    spec = Spec(3, 3, np.zeros(1, np.int32), np.full(1, 2, np.int32), max_steps=2)

    def reset(self, noise):
        return Clock(indices(noise.shape[0], noise) * 0)

    def step(self, state, actions, noise):
        xp = namespace(actions)
        reward, over = xp.astype(10 * indices(3, actions) + actions, xp.float32), state.time == 1
        return Clock(state.time + 1), Outcome(reward, reward, over, over & ~over)

    def observe(self, state):
        return (state.time[:, None] * 0 + indices(3, state.time))[..., None]


def test_three_seats_each_get_their_own_view_and_reward(backend):
    game = RoundTable()
    rollout = two_rollouts(backend, game, random_against(game, ["random"], seats=2))
    seats = np.concatenate([t.inputs.observation.reshape(50, 12, -1) for t in rollout.tracks], -1)
    assert (seats == (rollout.before.seat[..., None] + np.arange(3)) % 3).all()
    assert set(rollout.before.seat.ravel()) == {0, 1, 2}
    assert (rollout.after.rewards == 10 * seats + rollout.after.actions).all()


def test_copies_of_one_teammate_fill_the_other_seats():
    game = RoundTable()
    rollout = two_rollouts("torch", game, random_against(game, ["random"] * 5, seats=2))
    members = rollout.before.members
    assert (members[..., 1] == members[..., 2]).all()
    assert set(members[..., 1].ravel()) == set(range(5))


def second_rollout(backend, algorithm, function):
    """`function(network, params, samples, rollout)` after one update. Episodes last 10 steps."""
    job = make_job(algorithm, SHORT_LBF, 1, teammates=MIXED if algorithm.needs_teammates else ())

    def inspect(constants):
        state, constants = constants
        context = job._context(constants, constants.seed * 0 + 1)
        stream = algorithm.stream(context, state[0])
        _, rollout = stream.collect(state.carry, algorithm.num_steps, context.noise)
        samples = algorithm.samples(stream, rollout, 0)
        return function(*stream.sides[0].population.policy(0), samples, rollout)

    state = tree_index(train(job, backend)[0].state, 0)
    return call_compiled(backend, inspect, (state, job._constants(0)))


@pytest.mark.parametrize("network", ["mlp", "gru", "lstm", "s5"])
def test_replay_reproduces_what_was_stored(backend, network):
    def gaps(network, params, samples, rollout):
        xp = namespace(samples.value)
        late = samples.inputs._replace(start=xp.roll(samples.inputs.start, -1, axis=1))
        variants = {
            "as stored": samples,
            "memory lost": samples._replace(memory=tree_map(xp.zeros_like, samples.memory)),
            "reset a step early": samples._replace(inputs=late),
        }
        found = {}
        for name, variant in variants.items():
            log_policy, value, _ = replay(network, params, variant)
            log_gap = abs(pick(log_policy, samples.action) - samples.log_probability).max()
            found[name] = xp.maximum(log_gap, abs(value - samples.value).max())
        return found

    found = second_rollout(backend, PPOEgo(network=network, num_envs=8, num_steps=13), gaps)
    assert found.pop("as stored") < 1e-5
    if network != "mlp":
        assert min(found.values()) > 1e-2


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_time_limit_bootstraps_from_the_true_last_observation(bootstrap):
    def ends(network, params, samples, rollout):
        last = tree_index(rollout.after, 6)
        seen = SHORT_LBF.observe(last.state)[:, 0].float()
        return (
            rollout.truncated[6],
            samples.target[:, 6],
            last.rewards[:, 0],
            network.value(params, seen),
        )

    ego = PPOEgo(network="mlp", num_envs=8, num_steps=13, seat=0, bootstrap_on_timeout=bootstrap)
    truncated, target, reward, last_value = second_rollout("torch", ego, ends)
    assert truncated.all()
    assert abs(last_value).max() > 0.01
    np.testing.assert_allclose(target, reward + bootstrap * ego.gamma * last_value, atol=1e-6)


def test_frozen_teammates_stay_bit_identical(backend):
    """The teammate starts as the ego's own weights, so any aliasing would show."""
    ego = PPOEgo(num_envs=8, num_steps=8)
    alone = make_job(ego, "cue", 3, teammates=["random"])
    twin = alone.outputs(alone.init())["agent"][0]
    job = make_job(ego, "cue", 3, teammates=twin)
    program = job.compile(backend, job.init())
    program.run(3)
    used = program._constants[0] if backend == "torch" else tree_index(program._constants, 0)
    assert_same(tree_map(np.asarray, used.teammates), twin.params)
    with pytest.raises(AssertionError):  # The control: the side that trains does change.
        assert_same(job.outputs(program.state())["agent"][0].params, twin.params)


def test_changing_odds_draw_members_with_seats_and_never_an_empty_slot():
    game = aht_envs.make("levers")
    sides = random_against(game, ["always_0", "always_1", "always_2", "random"])
    odds = np.float32([[0, 1], [0, 0], [5, 2], [0, 0]])

    def deal(constants):
        stream = Stream(game, sides, 200, odds=constants[0])
        return stream.deal(100, Noise(constants[1], constants[1]))

    dealt = call_compiled("jax", deal, (odds, np.int32(0)))
    shares = np.bincount(2 * dealt.members[:, 1] + dealt.seat, minlength=8) / 20_000
    np.testing.assert_allclose(shares, odds.ravel() / 8, atol=0.01)
    assert not shares[odds.ravel() == 0].any()
