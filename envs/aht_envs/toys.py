"""Tiny games with known answers, for testing learners."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aht_envs.arrays import Array, constant, draw_below, namespace, one_hot, pick
from aht_envs.game import Game, Outcome, Spec
from aht_envs.settings import setting
from aht_envs.symmetry import Symmetry


class ToyState(NamedTuple):
    time: Array  # [E]
    hint: Array  # [E, 2]: what each seat is shown in the one round that shows anything


class Toy(Game[ToyState]):
    """Two seats with a shared reward, who see the round and, in one round, a hint."""

    @abstractmethod
    def payoff(self, state: ToyState, actions: Array) -> Array:
        """The shared reward, [E]."""

    @property
    def action_kinds(self) -> tuple[float, ...]:
        """Equal for actions that the rules treat alike."""
        return (0,) * self.spec.num_actions

    @property
    def symmetry(self) -> Symmetry:
        actions = np.arange(self.spec.num_actions)[:, None]
        return Symmetry(np.array(self.action_kinds), self.spec.max_steps + actions, actions)

    def hints(self, state: ToyState, actions: Array) -> Array:
        """What the seats see after this round; −1 shows nothing."""
        return namespace(actions).full_like(actions, -1)

    def reset(self, noise: Array) -> ToyState:
        nothing = constant(np.full((noise.shape[0], 2), -1), noise)
        return ToyState(time=nothing[:, 0] + 1, hint=nothing)

    def step(self, state: ToyState, actions: Array, noise: Array) -> tuple[ToyState, Outcome]:
        xp = namespace(actions)
        reward = xp.stack([xp.astype(self.payoff(state, actions), xp.float32)] * 2, axis=1)
        over = state.time + 1 >= self.spec.max_steps
        after = ToyState(state.time + 1, self.hints(state, actions))
        return after, Outcome(reward, reward, over, xp.zeros_like(over))

    def observe(self, state: ToyState) -> Array:
        xp = namespace(state.time)
        clock = one_hot(xp.stack([state.time] * 2, axis=1), self.spec.max_steps)
        hint = one_hot(self.visible(state), self.spec.num_actions)
        return xp.astype(xp.concat([clock, hint], axis=-1), xp.float32)

    def visible(self, state: ToyState) -> Array:
        return state.hint


def _spec(num_actions: int, rounds: int, reset_noise: int = 0) -> Spec:
    low = np.zeros(rounds + num_actions, np.float32)
    return Spec(2, num_actions, low, low + 1, rounds, reset_noise, short_episode=rounds)


@dataclass(frozen=True)
class Levers(Toy):
    """One round: a lever pays only if both pull it."""

    payoffs: tuple[float, ...] = setting((1.0, 0.8, 0.6), "What each lever pays.", low=-math.inf)

    @property
    def spec(self) -> Spec:
        return _spec(len(self.payoffs), rounds=1)

    @property
    def action_kinds(self) -> tuple[float, ...]:
        return self.payoffs

    def payoff(self, state: ToyState, actions: Array) -> Array:
        xp = namespace(actions)
        payoffs = constant([self.payoffs], actions, xp.float32)
        return xp.where(actions[:, 0] == actions[:, 1], pick(payoffs, actions[:, 0]), 0.0)


@dataclass(frozen=True)
class Sabotage(Toy):
    """One round: matching heads or tails pays 1, and anyone's sabotage costs 1."""

    HEADS, TAILS, SABOTAGE = range(3)
    action_kinds = (0, 0, 1)

    @property
    def spec(self) -> Spec:
        return _spec(3, rounds=1)

    def payoff(self, state: ToyState, actions: Array) -> Array:
        xp = namespace(actions)
        matched = xp.astype(actions[:, 0] == actions[:, 1], xp.float32)
        return xp.where(xp.any(actions == self.SABOTAGE, axis=1), -1.0, matched)


@dataclass(frozen=True)
class Recall(Toy):
    """A bit is shown in round 1, and round 4 pays 1 if both repeat it."""

    @property
    def spec(self) -> Spec:
        return _spec(2, rounds=4, reset_noise=1)

    def reset(self, noise: Array) -> ToyState:
        bit = draw_below(2, noise)
        return super().reset(noise)._replace(hint=namespace(bit).concat([bit, bit], axis=1))

    def hints(self, state: ToyState, actions: Array) -> Array:
        return state.hint

    def visible(self, state: ToyState) -> Array:
        return namespace(state.time).where(state.time[:, None] == 0, state.hint, -1)

    def payoff(self, state: ToyState, actions: Array) -> Array:
        return (state.time == 3) & namespace(actions).all(actions == state.hint, axis=1)


@dataclass(frozen=True)
class Cue(Toy):
    """Eight rounds of three equal levers; only round 2 shows what the partner pulled first."""

    @property
    def spec(self) -> Spec:
        return _spec(3, rounds=8)

    def hints(self, state: ToyState, actions: Array) -> Array:
        xp = namespace(actions)
        return xp.where(state.time[:, None] == 0, xp.flip(actions, axis=1), -1)

    def payoff(self, state: ToyState, actions: Array) -> Array:
        return actions[:, 0] == actions[:, 1]
