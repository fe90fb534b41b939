"""PettingZoo envs as games, and Python code as agents."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

import aht
import aht_envs
from aht.algorithms import COLE, FCP, IPPO, ROTATE, CoMeDi, Minimax, OtherPlay, PPOEgo
from aht.hosted import agent as hosted
from aht.hosted.game import host_game
from aht.learning import PPO
from aht.runs.files import read_arrays
from aht.teammates import catalogue
from support import LBF, assert_same, final_returns, make_job, train

QUICK = {"preset": "smoke", "progress": False}


class Relay(ParallelEnv):
    """Unequal agents: `short` leaves after one step, and `long` earns 1 for its second action."""

    def __init__(self, actions=None):
        self.possible_agents, self.metadata = ["short", "long"], {}
        self.observation_spaces = {"short": spaces.Discrete(2), "long": spaces.Box(0, 9, (2, 2))}
        self.action_spaces = {
            "short": spaces.Discrete(2),
            "long": actions or spaces.Discrete(3, start=5),
        }

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self._seen()

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert actions["long"] in (5, 6)
        self.time += 1
        rewards = dict.fromkeys(self.agents, float(actions["long"] == 6))
        terminated = {agent: agent == "short" for agent in self.agents}
        truncated = {agent: agent == "long" and self.time == 3 for agent in self.agents}
        observations, infos = self._seen()
        self.agents = [a for a in self.agents if not (terminated[a] or truncated[a])]
        return observations, rewards, terminated, truncated, infos

    def _seen(self):
        seen = {"short": 1, "long": np.full((2, 2), self.time, np.float32)}
        infos = {"short": {}, "long": {"action_mask": np.int8([1, 1, 0])}}
        return {a: seen[a] for a in self.agents}, {a: infos[a] for a in self.agents}


aht.register_task("relay", Relay)
aht.register_task("hosted_lbf", lambda: aht_envs.parallel_env(LBF, max_steps=20))


def test_a_hosted_copy_of_a_game_trains_exactly_as_the_pure_one(backend):
    hosted_cue = host_game(lambda: aht_envs.parallel_env("cue"))
    fcp = FCP(population_size=2, num_envs=4, num_steps=5, network="gru")
    (pure, pure_metrics), (host, host_metrics) = (
        train(make_job(fcp, game, 4, seeds=[0, 1]), backend) for game in ("cue", hosted_cue)
    )
    assert_same(pure_metrics.tally, host_metrics.tally)
    np.testing.assert_allclose(
        pure.state.learners[0].weights, host.state.learners[0].weights, atol=1e-6
    )


def test_unequal_agents_masks_and_early_exits():
    ippo = IPPO(num_envs=16, num_steps=6, lr=0.01, share_parameters=False)
    metrics = train(make_job(ippo, "relay", 25))[1]
    assert (metrics.tally.lengths == 3 * metrics.tally.episodes).all()
    assert final_returns(metrics) > 0.9


def test_a_host_game_resumes_mid_episode_bit_identically_and_evaluates(tmp_path):
    settings = {"anneal_lr": False, "num_steps": 7, **QUICK}
    whole = aht.train("ippo", "hosted_lbf", steps=56 * 4, out=tmp_path / "whole", **settings)
    aht.train("ippo", "hosted_lbf", steps=56 * 2, out=tmp_path / "parts", **settings)
    parts = aht.resume(tmp_path / "parts", steps=56 * 4, progress=False)
    assert_same(*(read_arrays(run.path / "agent.safetensors")[0] for run in (whole, parts)))
    result = aht.eval(parts.path, episodes=4).result
    assert "heldout" not in result
    assert result["unnormalised"]["teammates"] == {"random": pytest.approx(parts.returns().mean())}


@pytest.mark.parametrize(
    ("factory", "cause"),
    [
        (lambda: Relay(spaces.Box(0, 1, (2,))), "long has the continuous action space"),
        (lambda: Relay(spaces.MultiDiscrete([2, 2])), "needs Discrete"),
        (dict, "Expected a PettingZoo ParallelEnv"),
        (Relay(), "or a function that makes"),
    ],
)
def test_an_env_that_cannot_be_hosted_is_refused(factory, cause):
    with pytest.raises(aht.UserError, match=cause):
        aht.register_task("refused", factory)


def pulls_two(observation, action_mask):
    return 2


def module_that_pulls(lever):
    module = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Dropout(0.9))
    module[0].bias.data[lever] = 99
    return module


def test_code_serves_as_an_ego(backend):
    def by_teammate(ego):
        return list(aht.score(ego, "levers", episodes=512, backend=backend)["teammates"].values())

    module = module_that_pulls(1)
    assert by_teammate(pulls_two) == pytest.approx([0, 0, 1])
    assert by_teammate(module) == pytest.approx([0, 1, 0])
    assert module.training
    assert by_teammate(lambda *_: [0.25, 0.75, 0]) == pytest.approx([0.25, 0.75, 0], abs=0.06)


def test_code_serves_as_teammates_and_must_be_handed_over_to_resume(tmp_path, monkeypatch):
    team = [pulls_two, module_that_pulls(2)]
    settings = {"steps": 10_000, "num_steps": 16, "network": "mlp", "lr": 0.01, **QUICK}
    run = aht.train("ppo_ego", "levers", teammates=team, out=tmp_path, **settings)
    assert run.result["final_return"][0] > 0.57
    monkeypatch.setattr(hosted, "_CODE", {})  # As in a new process, with a namesake at hand.
    namesake = functools.wraps(pulls_two)(lambda *_: 0)
    aht.score(namesake, "levers", episodes=2, backend="torch")
    with pytest.raises(aht.UserError, match=r"'pulls_two.*' is Python code"):
        aht.resume(tmp_path, steps=11_000)
    assert aht.load(tmp_path).result == run.result
    monkeypatch.setattr(catalogue, "REGISTERED", [])
    for bank, code in zip(
        read_arrays(tmp_path / "teammates.safetensors")[1]["banks"], team, strict=True
    ):
        aht.register_teammate("levers", *bank["names"], code)
    assert aht.resume(tmp_path, steps=11_000, progress=False).result["final_return"][0] > 0.57


def test_a_test_teammate_is_recognised_however_it_is_passed(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "REGISTERED", [])
    aht.register_teammate("sabotage", "stranger", pulls_two, split="test", bound=1)
    forager = catalogue.scripted(aht_envs.make(LBF))["seq_agent_col"]
    for task, mate in (("sabotage", pulls_two), (LBF, forager)):
        with pytest.raises(aht.UserError, match="is a test teammate"):
            aht.run(task, teammates=mate, out=tmp_path, **QUICK)


def test_python_code_is_called_once_per_step():
    calls = []
    counting = hosted.host_policy(lambda *_: calls.append(1) or 0, "levers", 3)
    ego = PPOEgo(num_envs=64, num_steps=16, num_minibatches=1, network="mlp")
    train(make_job(ego, "levers", 1, teammates=aht.Population.of(*counting)))
    assert len(calls) == 64 * 16


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        (lambda *_: 9, aht.UserError, "chose 9"),
        (lambda *_: [0.5, 0.5], aht.UserError, "an action or 3 probabilities"),
        (lambda *_: None, aht.UserError, "an action or 3 probabilities"),
        (torch.nn.Linear(4, 2), aht.UserError, "logits shaped"),
        (lambda *_: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_fault_in_code_reaches_the_user_as_itself(code, error, cause, backend):
    with pytest.raises(error, match=cause):
        aht.score(code, "levers", episodes=2, backend=backend)


@pytest.mark.parametrize("method", [COLE, Minimax])
def test_a_phased_method_reuses_its_envs(method):
    def envs_made(members):
        made, small = [], {"num_envs": 4, "num_steps": 2, "hidden_size": 4}
        own = {"payoff_episodes": 1} if method is COLE else {"ego": PPO(**small)}
        game = replace(host_game(lambda: made.append(1) or Relay()), max_steps=4)
        train(make_job(method(**small, **own, population_size=members), game, 1), "torch")
        return len(made)

    assert envs_made(4) == envs_made(2)


@pytest.mark.parametrize("method", [CoMeDi, ROTATE, OtherPlay])
def test_what_a_pettingzoo_env_cannot_do_is_refused(method):
    with pytest.raises(aht.UserError, match=r"cannot do|has none"):
        method().check(host_game(Relay), None)
