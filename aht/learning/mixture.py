"""An agent that acts as one of two others, by a coin toss at every step."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, sample
from aht.core.backend import Params
from aht.core.networks import Network
from aht.core.networks.layout import within
from aht.core.population import Bank, Policy, Population
from aht_envs.arrays import Array, constant, namespace


@dataclass(frozen=True)
class Mixture(Agent):
    """Both get a network's view of every step, and so keep their memories."""

    usual: Agent
    other: Agent

    is_network = True
    view = staticmethod(Network.view)

    @property
    def noise_size(self) -> int:
        return self.usual.noise_size

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Any:
        return self.usual.initial_memory(players, dtype), self.other.initial_memory(players, dtype)

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        usual = self.usual.act(within(params, "usual"), memory[0], inputs, noise)
        other = self.other.act(within(params, "other"), memory[1], inputs, noise)
        chance = params["chance"]
        policy = (1 - chance) * usual.probabilities + chance * other.probabilities
        return Decision(sample(policy, noise), policy, (usual.memory, other.memory))


def mixed(usual: Population, other: Policy, chance: Array) -> Population:
    """Each member of one bank, but with this chance per step of acting as `other`."""
    (bank,), like = usual.banks, usual.params[0]["actor.out.bias"]
    xp = namespace(like)
    shared = {"chance": chance, **{f"other.{name}": x for name, x in other.params.items()}}
    params = {f"usual.{name}": x for name, x in bank.params.items()}
    for name, value in shared.items():
        array = constant(value, like, like.dtype)
        params[name] = xp.broadcast_to(array, (len(usual), *array.shape))
    return Population((Bank(Mixture(bank.agent, other.agent), params, bank.names),))
