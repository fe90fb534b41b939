"""Teammates that can play any game."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, register_agent
from aht.core.backend import Params
from aht.core.networks import MLP
from aht.core.population import Bank, Policy, Population
from aht_envs import Game
from aht_envs.arrays import Array, draw_allowed, namespace


@register_agent
@dataclass(frozen=True)
class Habit(Agent):
    """Draws each legal action with fixed `odds`, whatever it sees."""

    kind = "habit"

    num_actions: int

    @property
    def noise_size(self) -> int:
        return 1

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp = namespace(noise)
        odds = xp.where(inputs.legal, params["odds"], 0.0)
        policy = odds / xp.sum(odds, axis=1, keepdims=True)
        return Decision(draw_allowed(odds, noise[:, 0]), policy, memory)


def uniform(num_actions: int) -> Policy:
    return Policy(Habit(num_actions), {"odds": np.ones(num_actions, np.float32)})


def always(action: int, num_actions: int) -> Policy:
    """For games in which every action is always legal."""
    return Policy(Habit(num_actions), {"odds": np.eye(num_actions, dtype=np.float32)[action]})


def untrained(game: Game[Any], count: int) -> Population:
    """MLPs with their initial weights, which cost as much to play with as trained ones."""
    network, random = MLP.for_game(game), np.random.default_rng(0)
    weights = np.stack([network.initial_weights(random, np.float32) for _ in range(count)])
    names = tuple(f"untrained{member}" for member in range(count))
    return Population((Bank(network, network.unflatten(weights), names),))
