"""Any game as a PettingZoo parallel env."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from aht_envs.errors import UserError
from aht_envs.game import Game, TurnBasedGame
from aht_envs.names import resolve
from aht_envs.surface import RENDER_METADATA, illegal_move, not_started, observation_box, rendered

Observations = dict[str, dict[str, np.ndarray]]
ByAgent = dict[str, Any]


class Moves(spaces.Discrete):
    """Samples among the moves that are legal now, since a turn-based game refuses the others."""

    legal: np.ndarray | None = None

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return super().sample(
            self.legal if mask is None and probability is None else mask, probability
        )


class ParallelGame(ParallelEnv):  # type: ignore[misc]
    """One env of a pure game, stepped on NumPy."""

    def __init__(self, game: Game[Any], name: str, render_mode: str | None = None) -> None:
        spec = game.spec
        self.game, self.propositions = game, game.propositions
        self.metadata = {"name": f"{name}_v{game.version}", **RENDER_METADATA}
        self.render_mode = render_mode and resolve(
            "render mode", render_mode, RENDER_METADATA["render_modes"]
        )
        self.possible_agents = [f"agent_{seat}" for seat in range(spec.num_seats)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=observation_box(spec),
                action_mask=spaces.Box(0, 1, (spec.num_actions,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {a: Moves(spec.num_actions) for a in self.possible_agents}
        self._random = np.random.default_rng()
        self._state: Any = None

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
            raise not_started()
        joint = self._joint_action(actions)
        noise = self._noise(self.game.spec.step_noise)
        self._state, outcome = self.game.step(self._state, joint, noise)
        terminated, truncated = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        if terminated or truncated:
            self.agents = []
        told = {"labels": self._labels()} if self.game.propositions else {}
        return (
            self._observations(),
            self._by_agent(outcome.reward[0].tolist()),
            dict.fromkeys(self.possible_agents, terminated),
            dict.fromkeys(self.possible_agents, truncated),
            self._by_agent([{"base_reward": r, **told} for r in outcome.base_reward[0].tolist()]),
        )

    def render(self) -> Any:
        if self._state is None:
            raise not_started()
        return rendered(self.game, _only_env(self._state), self.render_mode)

    @property
    def mover(self) -> str:
        """In a turn-based game, the agent whose turn it is."""
        assert isinstance(self.game, TurnBasedGame)
        return self.possible_agents[self.game.mover(self._state)[0]]

    def _joint_action(self, actions: ByAgent) -> np.ndarray:
        """In a turn-based game only the mover's action counts, and it must be legal."""
        spec, in_turns = self.game.spec, isinstance(self.game, TurnBasedGame)
        joint = np.zeros((1, spec.num_seats), np.int32)
        for agent in [self.mover] if in_turns else self.agents:
            seat, action = self.possible_agents.index(agent), actions.get(agent)
            if action not in self.action_spaces[agent]:
                last = spec.num_actions - 1
                raise UserError(f"{agent} needs an action from 0 to {last}, not {action}.")
            if in_turns and not self._legal[seat, action]:
                raise illegal_move(agent, action, self._legal[seat])
            joint[0, seat] = actions[agent]
        return joint

    def _labels(self) -> tuple[str, ...]:
        """The propositions that the last step made true."""
        return tuple(compress(self.game.propositions, self.game.labels(self._state)[0]))

    def _noise(self, size: int) -> np.ndarray:
        return self._random.random((1, size), np.float32)

    def _by_agent(self, values: list[Any]) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))

    def _observations(self) -> Observations:
        self._legal = self.game.legal(self._state)[0]
        if isinstance(self.game, TurnBasedGame):
            for moves, legal in zip(self.action_spaces.values(), self._legal, strict=True):
                moves.legal = legal.astype(np.int8)
        seats = zip(self.game.observe(self._state)[0], self._legal, strict=True)
        return self._by_agent(
            [{"observation": seen, "action_mask": legal.astype(np.int8)} for seen, legal in seats]
        )


def _only_env(state: Any) -> Any:
    """A state, which may hold other states, without its batch axis."""
    return type(state)(*map(_only_env, state)) if isinstance(state, tuple) else state[0]
