"""Episodes recorded from JaxAHT replay exactly."""

import numpy as np
import pytest

import aht_envs
from support import LBF_TASKS, call


def initial_arrays(trace):
    return {k.removeprefix("init_"): v for k, v in trace.items() if k.startswith("init_")}


@pytest.mark.parametrize("task", LBF_TASKS)
def test_traces_replay(task, library, traces):
    game, trace = aht_envs.make(task), traces(task)
    state, length = game.start_from(initial_arrays(trace)), trace["length"]
    no_noise = np.zeros((len(length), 0), np.float32)
    for t in range(length.max() + 1):
        seen, live = t <= length, t < length
        observed, legal = call(library, game.observe, state), call(library, game.legal, state)
        np.testing.assert_array_equal(observed[seen], trace["obs"][seen, t], strict=True)
        np.testing.assert_array_equal(legal[seen], trace["mask"][seen, t], strict=True)
        if live.any():
            actions = trace["actions"][:, t].astype(np.int32)
            state, outcome = call(library, game.step, state, actions, no_noise)
            for name, value in outcome._asdict().items():
                np.testing.assert_allclose(value[live], trace[name][live, t], rtol=0, atol=1e-6)


@pytest.mark.parametrize("task", LBF_TASKS)
def test_traces_replay_through_pettingzoo(task, traces):
    env, trace = aht_envs.parallel_env(task), traces(task)
    for episode in range(0, len(trace["length"]), 6):
        start = {name: array[episode] for name, array in initial_arrays(trace).items()}
        env.reset(options={"initial_state": start})
        for t in range(trace["length"][episode]):
            actions = dict(zip(env.agents, trace["actions"][episode, t], strict=True))
            seen, rewards, terminated, truncated, _ = env.step(actions)
            assert (seen["agent_1"]["observation"] == trace["obs"][episode, t + 1, 1]).all()
            assert (seen["agent_0"]["action_mask"] == trace["mask"][episode, t + 1, 0]).all()
            assert rewards["agent_0"] == pytest.approx(trace["reward"][episode, t, 0], abs=1e-6)
            assert terminated["agent_0"] == trace["terminated"][episode, t]
            assert truncated["agent_1"] == trace["truncated"][episode, t]
        assert not env.agents
