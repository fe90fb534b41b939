"""A turn-based game as a PettingZoo AEC env."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from aht_envs.parallel import ParallelGame
from aht_envs.surface import not_started


class TurnByTurn(AECEnv):  # type: ignore[misc]
    """Asks only the seat whose turn it is."""

    def __init__(self, table: ParallelGame) -> None:
        self._table = table
        self.metadata, self.render_mode = table.metadata, table.render_mode
        self.possible_agents = table.possible_agents
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._table.observation_space(agent)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._table.action_space(agent)

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._seen, self.infos = self._table.reset(seed, options)
        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.agent_selection = self._table.mover

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        return self._seen[agent]

    def step(self, action: Any) -> None:
        if not self.agents:
            raise not_started()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        results = self._table.step({agent: action})
        self._seen, self.rewards, self.terminations, self.truncations, self.infos = results
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        self.agent_selection = self._table.mover

    def render(self) -> Any:
        return self._table.render()

    def close(self) -> None:
        """There is nothing to release."""
