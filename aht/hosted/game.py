"""A PettingZoo parallel env as a game."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from aht.core.backend import backend_of
from aht.core.trees import tree_index, tree_map, tree_stack
from aht.hosted.session import Session, propositions, sizes
from aht_envs import Game, Outcome, Spec
from aht_envs.arrays import Array, constant, draw_below, namespace
from aht_envs.settings import setting

SEEDS = 2**23
"""As many as one uniform number can tell apart."""


class HostState(NamedTuple):
    """Enough to find an episode's live env or, after a resume, to play a new one up to here."""

    seed: Array  # [E]
    ticket: Array  # [E]
    time: Array  # [E]
    history: Array  # [E, max_steps, N]
    observation: Array  # [E, N, D]
    legal: Array  # [E, N, A]
    labels: Array  # [E, P], or None without propositions


@dataclass(frozen=True)
class HostGame(Game[HostState]):
    """A PettingZoo env, stepped in Python."""

    on_host = True

    factory: Callable[[], Any]
    max_steps: int = setting(1000, "Steps after which an episode is cut off.", low=1, high=10_000)
    _live: dict[tuple[int, ...], Session] = field(default_factory=dict, init=False, compare=False)
    _idle: list[Session] = field(default_factory=list, init=False, compare=False)
    _tickets: Iterator[int] = field(default_factory=count, init=False, compare=False)

    @cached_property
    def spec(self) -> Spec:
        seats, actions, width = sizes(self.factory())
        high = np.full(width, math.inf, np.float32)
        return Spec(seats, actions, -high, high, self.max_steps, reset_noise=1)

    @cached_property
    def propositions(self) -> tuple[str, ...]:
        return propositions(self.factory())

    def labels(self, state: HostState) -> Array:
        return state.labels

    def reset(self, noise: Array) -> HostState:
        """Only draws seeds. Most prepared starts go unused, so the env is reset in `begin`."""
        xp, spec, seed = namespace(noise), self.spec, draw_below(SEEDS, noise[:, 0])

        def blank(dtype: Any, *shape: int) -> Array:
            return xp.broadcast_to(constant(0, noise, dtype), (noise.shape[0], *shape))

        return HostState(
            seed=seed,
            ticket=blank(xp.int32),
            time=blank(xp.int32),
            history=blank(xp.int16, self.max_steps, spec.num_seats),
            observation=blank(xp.float32, spec.num_seats, spec.observation_size),
            legal=~blank(xp.bool, spec.num_seats, spec.num_actions),
            labels=blank(xp.bool, len(self.propositions)) if self.propositions else None,
        )

    def begin(self, state: HostState, starting: Array) -> HostState:
        return backend_of(starting).on_host(self._begin, self._like(starting), state, starting)

    def step(self, state: HostState, actions: Array, noise: Array) -> tuple[HostState, Outcome]:
        rewards, flags = np.empty(actions.shape, np.float32), np.empty(len(actions), bool)
        like = (self._like(actions), Outcome(rewards, rewards, flags, flags))
        return backend_of(actions).on_host(self._step, like, state, actions)

    def release(self) -> None:
        """Free every env for reuse. An episode that does go on is replayed."""
        self._idle.extend(self._live.values())
        self._live.clear()

    def observe(self, state: HostState) -> Array:
        return state.observation

    def legal(self, state: HostState) -> Array:
        return state.legal

    def text(self, state: HostState) -> str:
        seen = (np.array2string(row, 36, 2, threshold=12) for row in state.observation)
        last = f", after {state.history[state.time - 1]}" if state.time else ""
        return "\n".join([f"step {state.time}{last}", *seen])

    def _like(self, batch: Array) -> HostState:
        return self.reset(np.zeros((len(batch), 1), np.float32))

    def _begin(self, state: HostState, starting: np.ndarray) -> HostState:
        state = tree_map(np.array, state)
        for env in np.flatnonzero(starting).tolist():
            session = self._open(int(state.seed[env]))
            state.ticket[env] = next(self._tickets) % 2**31
            self._live[_key(state, env)] = session
            state.observation[env], state.legal[env] = session.seen
        return state

    def _step(self, state: HostState, actions: np.ndarray) -> tuple[HostState, Outcome]:
        state, outcomes = tree_map(np.array, state), []
        for env, joint in enumerate(actions):
            session = self._live.pop(_key(state, env), None) or self._replay(tree_index(state, env))
            reward, terminated, truncated = session.step(joint)
            state.history[env, min(state.time[env], self.max_steps - 1)] = joint
            state.time[env] += 1
            if self.propositions:
                state.labels[env] = session.labels()
            state.observation[env], state.legal[env] = session.seen
            truncated |= not terminated and state.time[env] >= self.max_steps
            if terminated or truncated:
                self._idle.append(session)
            else:
                self._live[_key(state, env)] = session
            outcomes.append(Outcome(reward, reward, np.bool_(terminated), np.bool_(truncated)))
        return state, tree_stack(outcomes)

    def _open(self, seed: int) -> Session:
        session = self._idle.pop() if self._idle else Session(self.factory(), self.spec)
        session.reset(seed)
        return session

    def _replay(self, episode: HostState) -> Session:
        session = self._open(int(episode.seed))
        for joint in episode.history[: episode.time]:
            session.step(joint)
        return session


def _key(state: HostState, env: int) -> tuple[int, ...]:
    return int(state.ticket[env]), int(state.seed[env]), int(state.time[env])


def host_game(factory: Callable[[], Any]) -> HostGame:
    """A game from a function that makes an env. Its `max_cycles`, if any, is the step limit."""
    env = factory()
    sizes(env)
    limit = getattr(env.unwrapped, "max_cycles", None)
    return HostGame(factory, min(limit, 10_000)) if isinstance(limit, int) else HostGame(factory)
