"""One live PettingZoo env, seen as arrays with a row per seat."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aht_envs import Spec, UserError

MAX_ACTIONS = 2**15


def _observation_space(env: Any, agent: Any) -> Any:
    """Without the action mask, where the two come together."""
    space = env.observation_space(agent)
    masked = isinstance(space, Mapping) and set(space.keys()) == {"observation", "action_mask"}
    return space["observation"] if masked else space


def sizes(env: Any) -> tuple[int, int, int]:
    """The number of seats, and the most actions and observation entries that any has."""
    from gymnasium import spaces
    from pettingzoo import ParallelEnv

    if not isinstance(env, ParallelEnv):
        raise UserError(
            f"Expected a PettingZoo ParallelEnv, not {type(env).__name__}. "
            "pettingzoo.utils.turn_based_aec_to_parallel converts a turn-based env."
        )
    agents = env.possible_agents
    if len(agents) < 2:
        raise UserError(f"A game needs at least two agents, but this env has {len(agents)}.")
    for agent in agents:
        space = env.action_space(agent)
        if not isinstance(space, spaces.Discrete) or space.n > MAX_ACTIONS:
            kind = "continuous" if isinstance(space, spaces.Box) else "unsupported"
            raise UserError(
                f"{agent} has the {kind} action space {space}; "
                f"aht needs Discrete, with at most {MAX_ACTIONS:,} actions."
            )
    actions = max(int(env.action_space(agent).n) for agent in agents)
    return len(agents), actions, max(spaces.flatdim(_observation_space(env, a)) for a in agents)


def propositions(env: Any) -> tuple[str, ...]:
    """What the env may list in an agent's `info["labels"]`, for temporal objectives."""
    return tuple(getattr(env.unwrapped, "propositions", ()))


class Session:
    """Observations are flattened and padded with zeros. An absent agent has one legal action."""

    def __init__(self, env: Any, spec: Spec) -> None:
        self._env, self._spec, self._propositions = env, spec, propositions(env)
        self._seats = {agent: seat for seat, agent in enumerate(env.possible_agents)}
        self._spaces = {agent: _observation_space(env, agent) for agent in self._seats}

    def reset(self, seed: int) -> None:
        self._look(*self._env.reset(seed=seed))

    def step(self, joint: np.ndarray) -> tuple[np.ndarray, bool, bool]:
        """Rewards by seat, then whether the episode terminated and whether it was truncated."""
        env, rewards = self._env, np.zeros(len(self._seats), np.float32)
        if not env.agents:  # Only when an env that ignores its seed is replayed.
            return rewards, False, True
        actions = {a: int(joint[self._seats[a]] + env.action_space(a).start) for a in env.agents}
        observations, paid, terminated, truncated, infos = env.step(actions)
        for agent, seat in self._seats.items():
            rewards[seat] = paid.get(agent, 0)
        self._look(observations, infos)
        over = all(terminated.get(agent) or truncated.get(agent) for agent in env.agents)
        cut = any(flag and not terminated.get(agent) for agent, flag in truncated.items())
        return rewards, over and not cut, over and cut

    def labels(self) -> list[bool]:
        """Which propositions the last step made true, by any agent's info."""
        told = [info["labels"] for info in self._infos.values() if "labels" in info]
        true = {name for names in told for name in ([names] if isinstance(names, str) else names)}
        if not told or not true <= set(self._propositions):
            raise UserError(
                f"After each step, info['labels'] must list those of {list(self._propositions)} "
                f"that are true, not {told[0] if told else None!r}."
            )
        return [name in true for name in self._propositions]

    def _look(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        from gymnasium.spaces import flatten

        spec = self._spec
        rows = np.zeros((spec.num_seats, spec.observation_size), np.float32)
        legal = np.zeros((spec.num_seats, spec.num_actions), bool)
        for agent, seat in self._seats.items():
            if agent in observations:
                seen, mask = observations[agent], infos.get(agent, {}).get("action_mask", True)
                if isinstance(seen, Mapping) and "action_mask" in seen:
                    mask = seen["action_mask"]
                    seen = (
                        seen["observation"] if set(seen) == {"observation", "action_mask"} else seen
                    )
                flat: Any = flatten(self._spaces[agent], seen)
                rows[seat, : len(flat)] = flat
                legal[seat, : self._env.action_space(agent).n] = mask
        legal[~legal.any(axis=1), 0] = True
        self.seen, self._infos = (rows, legal), infos
