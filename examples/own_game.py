"""Your own pure game and scripted agent. They compile, so they train as fast as the shipped ones.

Run this file, or use it as a plugin:

    aht run --plugin examples/own_game.py task=meet
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import aht
from aht_envs import Game, Outcome, Spec
from aht_envs.arrays import Array, constant, draw_below, namespace, one_hot
from aht_envs.settings import setting

LEFT, STAY, RIGHT = range(3)


class Corridor(NamedTuple):
    cells: Array  # [E, 2]
    time: Array  # [E]


@dataclass(frozen=True)
class Meet(Game[Corridor]):
    """Two walkers in a corridor win by standing together at either end."""

    length: int = setting(7, "Cells in the corridor.", low=2)

    @property
    def spec(self) -> Spec:
        low = np.zeros(2 * self.length, np.float32)
        return Spec(2, 3, low, low + 1, max_steps=2 * self.length, reset_noise=2)

    def reset(self, noise: Array) -> Corridor:
        cells = draw_below(self.length, noise)
        return Corridor(cells, namespace(noise).zeros_like(cells[:, 0]))

    def step(self, state: Corridor, actions: Array, noise: Array) -> tuple[Corridor, Outcome]:
        xp, last = namespace(actions), self.length - 1
        after = Corridor(xp.clip(state.cells + actions - STAY, 0, last), state.time + 1)
        won = xp.all(after.cells == 0, axis=1) | xp.all(after.cells == last, axis=1)
        reward = xp.astype(xp.stack([won, won], axis=1), xp.float32)
        return after, Outcome(reward, reward, won, ~won & (after.time >= self.spec.max_steps))

    def observe(self, state: Corridor) -> Array:
        """Each walker's own cell, then the other's."""
        xp, own = namespace(state.time), one_hot(state.cells, self.length)
        return xp.astype(xp.concat([own, xp.flip(own, axis=1)], axis=-1), xp.float32)


@aht.register_agent
@dataclass(frozen=True)
class Stubborn(aht.Agent):
    """Walks one way, but dawdles a fifth of the time."""

    kind = "stubborn"

    @property
    def noise_size(self) -> int:
        return 3

    def act(self, params: Any, memory: Any, inputs: aht.Inputs, noise: Array) -> aht.Decision:
        xp = namespace(noise)
        odds = constant([0, 0.2, 0], noise, xp.float32)
        odds = xp.broadcast_to(xp.where(one_hot(params["way"], 3), 0.8, odds), noise.shape)
        return aht.Decision(aht.sample(odds, noise), odds, memory)


aht.register_task("meet", Meet())
for name, way in {"leftie": LEFT, "rightie": RIGHT}.items():
    policy = aht.Policy(Stubborn(), {"way": np.array(way, np.int32)})
    aht.register_teammate("meet", name, policy, split="test", bound=1.0)

if __name__ == "__main__":
    aht.configure()
    print(aht.check("meet"))
    print(aht.check("meet", agent="leftie"))
    run = aht.run("meet", teammates={"name": "fcp", "population_size": 8}, steps=600_000)
    print("Held-out score:", run.result["heldout"]["score"])
