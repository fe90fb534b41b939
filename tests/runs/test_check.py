"""The shipped contract test finds each kind of broken game or agent."""

from dataclasses import dataclass

import numpy as np
import pytest

import aht
from aht.teammates.simple import Habit
from aht_envs.toys import Cue


def mutates(state, after, outcome):
    state.time[:] += 0
    return after, outcome


FAULTS = {
    "read-only NumPy": mutates,
    "run on jax": lambda s, a, o: (a, o) if s.time[0] >= 0 else None,
    "envs are independent": lambda s, a, o: (a._replace(time=a.time + len(a.time)), o),
    "keeps the state's form": lambda s, a, o: (a._replace(hint=a.hint > 0), o),
    "ends within max_steps": lambda s, a, o: (a, o._replace(terminated=o.truncated)),
    "of one kind": lambda s, a, o: (a, o._replace(truncated=o.terminated)),
    "Outcome has the stated form": lambda s, a, o: (a, o._replace(reward=o.reward[:, 0])),
}


@dataclass(frozen=True)
class Faulty(Cue):
    fault: str

    def step(self, state, actions, noise):
        return FAULTS[self.fault](state, *super().step(state, actions, noise))


@dataclass(frozen=True)
class OutOfBounds(Cue):
    def observe(self, state):
        return 2 * super().observe(state)


@pytest.mark.parametrize(
    ("promise", "game"), [*((f, Faulty(f)) for f in FAULTS), ("within bounds", OutOfBounds())]
)
def test_a_broken_game_is_found(promise, game):
    aht.register_task(promise, game)
    with pytest.raises(aht.UserError, match=promise):
        aht.check(promise)


@aht.register_agent
@dataclass(frozen=True)
class Reckless(Habit):
    kind = "reckless"

    def act(self, params, memory, inputs, noise):
        return super().act(params, memory, inputs._replace(legal=inputs.legal | True), noise)


def test_a_broken_agent_is_found_and_a_sound_one_passes():
    with pytest.raises(aht.UserError, match="actions are legal"):
        aht.check("mini-hanabi", agent=aht.Policy(Reckless(13), {"odds": np.ones(13, np.float32)}))
    assert "jax and torch" in aht.check("lbf_12x12", agent="seq_agent_col")
