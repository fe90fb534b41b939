"""Your own game with temporal objectives: it only has to say which propositions are true.

Run this file, or use it as a plugin:

    aht train --plugin examples/own_objectives.py algo=ippo_cer task=doors
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import aht
from aht_envs import Game, Objective, Outcome, Spec
from aht_envs.arrays import Array, constant, namespace, one_hot

CELLS, STEPS = 5, 12


class Hall(NamedTuple):
    cells: Array  # [E, 2]
    time: Array  # [E]


@dataclass(frozen=True)
class Doors(Game[Hall]):
    """Two walkers start mid-hall. A key lies at the left end, and the door is at the right."""

    propositions = ("key", "door")
    objectives = (
        Objective("F(key & F door)", threshold=0.9),
        Objective("door & O key", threshold=0.8),  # Pure past: judged at the last step.
    )

    @property
    def spec(self) -> Spec:
        low = np.zeros(2 * CELLS, np.float32)
        return Spec(2, 3, low, low + 1, max_steps=STEPS, short_episode=STEPS)

    def reset(self, noise: Array) -> Hall:
        cells = constant(np.full((noise.shape[0], 2), CELLS // 2), noise)
        return Hall(cells, cells[:, 0] * 0)

    def step(self, state: Hall, actions: Array, noise: Array) -> tuple[Hall, Outcome]:
        xp = namespace(actions)
        after = Hall(xp.clip(state.cells + actions - 1, 0, CELLS - 1), state.time + 1)
        nothing, over = xp.zeros_like(actions, dtype=xp.float32), after.time >= STEPS
        return after, Outcome(nothing, nothing, over, xp.zeros_like(over))

    def observe(self, state: Hall) -> Array:
        xp, own = namespace(state.time), one_hot(state.cells, CELLS)
        return xp.astype(xp.concat([own, xp.flip(own, axis=1)], axis=-1), xp.float32)

    def labels(self, state: Hall) -> Array:
        xp, first, second = namespace(state.time), state.cells[:, 0], state.cells[:, 1]
        return xp.stack([first == 0, second == CELLS - 1], axis=1)


aht.register_task("doors", Doors())

if __name__ == "__main__":
    aht.configure()
    result = aht.train("ippo_cer", "doors", steps=100_000).result
    print("Satisfaction by seat:", result["satisfaction"]["probability"][0])
