"""An algorithm on a game for a batch of seeds, ready for any backend."""

import dataclasses
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aht.core.algorithm import Algorithm, Context, Metrics, Phase
from aht.core.backend import Params, Program, load_backend
from aht.core.noise import Noise
from aht.core.numpy_program import NumPyProgram
from aht.core.population import Population
from aht.core.trees import tree_index, tree_stack
from aht_envs import Game
from aht_envs.arrays import Array
from aht_envs.settings import rules


class Progress(NamedTuple):
    """All that changes during training, and so all that a resume needs."""

    update: Array
    state: Any


class Constants(NamedTuple):
    """What a compiled update is handed, so that none of it is compiled in."""

    seed: Array
    first_update: Array
    total_updates: Array
    round: Array
    rates: dict[str, Any]
    teammates: tuple[Params, ...]
    data: Any


@dataclass(frozen=True)
class Job:
    algorithm: Algorithm[Any]
    game: Game[Any]
    seeds: Sequence[int]
    phases: Sequence[Phase]
    teammates: Sequence[Population] = ()
    """One population per seed, alike but for their parameters."""
    dtype: str = "float32"
    sweep: Sequence[Mapping[str, Any]] = ()
    """For each entry of `seeds`, which may repeat, other values for settings that are floats."""
    data: Any = None
    """What the algorithm made of the recorded episodes, if it learns from any."""
    starts: Sequence[Population] = ()
    """For each seed, a saved agent whose weights it starts from."""

    @property
    def total_updates(self) -> int:
        return sum(phase.updates for phase in self.phases)

    @property
    def total_steps(self) -> int:
        return sum(phase.updates * phase.steps_per_update for phase in self.phases)

    def shortened(self, updates: int) -> "Job":
        """The same, with at most this many updates in each phase."""
        phases = [phase._replace(updates=min(phase.updates, updates)) for phase in self.phases]
        return dataclasses.replace(self, phases=phases)

    def init(self) -> Progress:
        """The NumPy states of all seeds before the first update."""
        states = [self.algorithm.init(self.context(index)) for index in range(len(self.seeds))]
        for index, start in enumerate(self.starts):
            states[index] = self.algorithm.started_from(self.context(index), states[index], start)
        return Progress(np.zeros(len(states), np.int32), tree_stack(states))

    def compile(
        self, backend: str, progress: Progress, phase: int = 0, *, exact: bool = False
    ) -> Program:
        """A program whose step is one update of this phase's kind, and gives `Metrics`."""
        agents = [bank.agent for team in self.teammates[:1] for bank in team.banks]
        # Cores that share gradients each repeat the rollout, which Python code must not see.
        on_host = self.game.on_host or any(agent.on_host for agent in agents)
        batch = 0 if on_host else self.algorithm.gradient_batch
        step = partial(self._update, method=self.phases[phase].method)
        if self.algorithm.in_numpy:
            return NumPyProgram(step, progress, self.constants(phase))
        return load_backend(backend).compile(
            step, progress, self.constants(phase), exact=exact, batch=batch
        )

    def after_phase(self, progress: Progress, phase: int) -> Progress:
        states = [
            self.algorithm.after_phase(
                self.context(i, phase), tree_index(progress.state, i), self.phases[phase]
            )
            for i in range(len(self.seeds))
        ]
        return progress._replace(state=tree_stack(states))

    def outputs(self, progress: Progress) -> dict[str, list[Population]]:
        """Each of the algorithm's outputs, for every seed."""
        by_seed = [
            self.algorithm.outputs(self.context(index), tree_index(progress.state, index))
            for index in range(len(self.seeds))
        ]
        return {name: [outputs[name] for outputs in by_seed] for name in by_seed[0]}

    def context(self, index: int, phase: int = 0) -> Context:
        """One seed's context at the start of a phase, in NumPy."""
        constants = self._constants(index, phase)
        return self._context(constants, constants.first_update)

    def constants(self, phase: int) -> Constants:
        return tree_stack([self._constants(index, phase) for index in range(len(self.seeds))])

    def _constants(self, index: int, phase: int = 0) -> Constants:
        first, now = sum(earlier.updates for earlier in self.phases[:phase]), self.phases[phase]
        return Constants(
            seed=np.array(self.seeds[index], np.int32),
            first_update=np.array(first, np.int32),
            total_updates=np.array(now.updates, np.int32),
            round=np.array(now.round, np.int32),
            rates=_rates(
                _with_rates(self.algorithm, self.sweep[index] if self.sweep else {}), self.dtype
            ),
            teammates=self.teammates[index].cast(self.dtype).params if self.teammates else (),
            data=self.data,
        )

    def _context(self, constants: Constants, update: Array) -> Context:
        teammates = self.teammates[0].with_params(constants.teammates) if self.teammates else None
        # The name keeps a seed's ego from starting with the weights of that seed's teammates.
        noise = Noise(constants.seed, update).named(self.algorithm.name)
        clock = (update - constants.first_update, constants.total_updates, constants.round)
        return Context(self.game, teammates, noise, *clock, self.dtype, constants.data)

    def _update(
        self, progress: Progress, constants: Constants, method: str = "update"
    ) -> tuple[Progress, Metrics]:
        update = getattr(_with_rates(self.algorithm, constants.rates), method)
        state, metrics = update(self._context(constants, progress.update), progress.state)
        return Progress(progress.update + 1, state), metrics


def _rates(settings: Any, dtype: str) -> dict[str, Any]:
    """The settings that are floats, with those of each group of settings beneath its name."""
    types, rates = typing.get_type_hints(type(settings)), dict[str, Any]()
    for name in rules(settings):
        value = getattr(settings, name)
        if dataclasses.is_dataclass(value):
            rates[name] = _rates(value, dtype)
        elif types[name] in (float, float | None) and value is not None:
            rates[name] = np.array(value, dtype)
    return rates


def _with_rates(settings: Any, rates: Mapping[str, Any]) -> Any:
    changes = {
        name: _with_rates(getattr(settings, name), value) if isinstance(value, dict) else value
        for name, value in rates.items()
    }
    return dataclasses.replace(settings, **changes)
