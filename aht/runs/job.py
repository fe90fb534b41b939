"""An algorithm on a game for a batch of seeds, ready for any backend."""

import dataclasses
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.algorithm import Algorithm, Context, Metrics
from aht.core.backend import Params, Program, load_backend
from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_index, tree_stack
from aht_envs import Game
from aht_envs.arrays import Array
from aht_envs.settings import values


class Progress(NamedTuple):
    """All that changes during training, and so all that a resume needs."""

    update: Array
    state: Any


class Constants(NamedTuple):
    """What the compiled update is handed, so that none of it is compiled in."""

    seed: Array
    total_updates: Array
    rates: dict[str, Array]
    teammates: tuple[Params, ...]


@dataclass(frozen=True)
class Job:
    algorithm: Algorithm[Any]
    game: Game[Any]
    seeds: Sequence[int]
    total_updates: int
    teammates: Sequence[Population] = ()
    """One population per seed, alike but for their parameters."""
    dtype: str = "float32"

    def init(self) -> Progress:
        """The NumPy states of all seeds before the first update."""
        states = [self.algorithm.init(self.context(index)) for index in range(len(self.seeds))]
        return Progress(np.zeros(len(states), np.int32), tree_stack(states))

    def compile(self, backend: str, progress: Progress, *, exact: bool = False) -> Program:
        """A program whose step is one update, and whose outputs are `Metrics`."""
        constants = tree_stack([self._constants(index) for index in range(len(self.seeds))])
        agents = [bank.agent for team in self.teammates[:1] for bank in team.banks]
        # Cores that share gradients each repeat the rollout, which Python code must not see.
        on_host = self.game.on_host or any(agent.on_host for agent in agents)
        batch = 0 if on_host else self.algorithm.gradient_batch
        return load_backend(backend).compile(
            self._update, progress, constants, exact=exact, batch=batch
        )

    def outputs(self, progress: Progress) -> dict[str, list[Population]]:
        """Each of the algorithm's outputs, for every seed."""
        by_seed = [
            self.algorithm.outputs(self.context(index), tree_index(progress.state, index))
            for index in range(len(self.seeds))
        ]
        return {name: [outputs[name] for outputs in by_seed] for name in by_seed[0]}

    def context(self, index: int) -> Context:
        """One seed's context before the first update, in NumPy."""
        return self._context(self._constants(index), np.zeros((), np.int32))

    def _constants(self, index: int) -> Constants:
        types = typing.get_type_hints(type(self.algorithm))
        rates = {k: v for k, v in values(self.algorithm).items() if types[k] is float}
        return Constants(
            seed=np.array(self.seeds[index], np.int32),
            total_updates=np.array(self.total_updates, np.int32),
            rates={name: np.array(value, self.dtype) for name, value in rates.items()},
            teammates=self.teammates[index].cast(self.dtype).params if self.teammates else (),
        )

    def _context(self, constants: Constants, update: Array) -> Context:
        teammates = self.teammates[0].with_params(constants.teammates) if self.teammates else None
        # The name keeps a seed's ego from starting with the weights of that seed's teammates.
        noise = Noise(constants.seed, update).named(self.algorithm.name)
        return Context(self.game, teammates, noise, constants.total_updates, self.dtype)

    def _update(self, progress: Progress, constants: Constants) -> tuple[Progress, Metrics]:
        algorithm = dataclasses.replace(self.algorithm, **constants.rates)  # type: ignore[type-var]
        state, metrics = algorithm.update(self._context(constants, progress.update), progress.state)
        return Progress(progress.update + 1, state), metrics
