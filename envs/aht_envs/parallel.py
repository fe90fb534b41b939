"""Any game as a PettingZoo parallel env."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from aht_envs.errors import UserError
from aht_envs.game import Game

Observations = dict[str, dict[str, np.ndarray]]
ByAgent = dict[str, Any]


class ParallelGame(ParallelEnv):  # type: ignore[misc]
    """One env of a pure game, stepped on NumPy."""

    def __init__(self, game: Game[Any], name: str) -> None:
        spec = game.spec
        self.game = game
        self.metadata = {"name": f"{name}_v{game.version}", "render_modes": []}
        self.render_mode = None
        self.possible_agents = [f"agent_{seat}" for seat in range(spec.num_seats)]
        self.agents: list[str] = []
        low, high = spec.observation_low, spec.observation_high
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(low, high, dtype=low.dtype.type),
                action_mask=spaces.MultiBinary(spec.num_actions),
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {a: spaces.Discrete(spec.num_actions) for a in self.possible_agents}
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, ByAgent]:
        """Start an episode: a random one, or the arrays in `options["initial_state"]`."""
        if seed is not None:
            self._random = np.random.default_rng(seed)
        if options and "initial_state" in options:
            given = options["initial_state"]
            self._state = self.game.start_from({k: np.asarray(v)[None] for k, v in given.items()})
        else:
            self._state = self.game.reset(self._noise(self.game.spec.reset_noise))
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[Observations, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise UserError("No episode is under way: call reset() first.")
        for agent in self.agents:
            if actions.get(agent) not in self.action_spaces[agent]:
                last = self.game.spec.num_actions - 1
                raise UserError(
                    f"{agent} needs an action from 0 to {last}, not {actions.get(agent)}."
                )
        joint = np.array([[actions[agent] for agent in self.agents]], np.int32)
        noise = self._noise(self.game.spec.step_noise)
        self._state, outcome = self.game.step(self._state, joint, noise)
        terminated, truncated = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        if terminated or truncated:
            self.agents = []
        return (
            self._observations(),
            self._by_agent(outcome.reward[0].tolist()),
            dict.fromkeys(self.possible_agents, terminated),
            dict.fromkeys(self.possible_agents, truncated),
            self._by_agent([{"base_reward": r} for r in outcome.base_reward[0].tolist()]),
        )

    def _noise(self, size: int) -> np.ndarray:
        return self._random.random((1, size), np.float32)

    def _by_agent(self, values: list[Any]) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))

    def _observations(self) -> Observations:
        seats = zip(self.game.observe(self._state)[0], self.game.legal(self._state)[0], strict=True)
        return self._by_agent(
            [{"observation": seen, "action_mask": legal.astype(np.int8)} for seen, legal in seats]
        )
