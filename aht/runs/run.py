"""A finished run, opened for use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.backend import load_backend
from aht.core.population import Policy, Population
from aht.core.trees import tree_map
from aht.runs.agents import load_populations
from aht.runs.config import RunConfig
from aht.runs.files import read_arrays
from aht.runs.folder import RunFolder
from aht.runs.metrics import Row, read_rows
from aht_envs import UserError


@dataclass(frozen=True)
class Run:
    path: Path
    config: RunConfig
    result: dict[str, Any]
    """The content of `result.json`."""
    backend: str
    """Whose arrays the agents' parameters are."""

    def __fspath__(self) -> str:
        """A run serves wherever its folder does."""
        return str(self.path)

    @property
    def agents(self) -> list[Policy]:
        """Each seed's trained agent."""
        return [population.policy(0) for population in self.output("agent")]

    @property
    def profiles(self) -> list[list[Policy]]:
        """Each seed's agents, seat by seat."""
        seats = range(self.config.game.spec.num_seats)
        return [[own.policy(seat % len(own)) for seat in seats] for own in self.output("agent")]

    @property
    def populations(self) -> list[Population]:
        """Each seed's teammates: those that the run generated, or else those it trained with."""
        folder = RunFolder(self.path)
        if folder.arrays("population").exists():
            return self.output("population")
        return [self._on_backend(p) for p in folder.training_teammates(self.config)]

    @property
    def metrics(self) -> list[Row]:
        """The rows of `metrics.csv`."""
        return list(read_rows(RunFolder(self.path).metrics_file))

    def output(self, name: str) -> list[Population]:
        """One of the method's outputs, such as "checkpoints", for each seed."""
        by_seed = load_populations(self._file(name), self.config.task)
        return [self._on_backend(population) for population in by_seed.values()]

    def returns(self, split: str = "test") -> np.ndarray:
        """The raw held-out returns, [seed, teammate, episode]."""
        return read_arrays(self._file(f"{split}_returns"))[0]["returns"]

    def _file(self, name: str) -> Path:
        path = RunFolder(self.path).arrays(name)
        if not path.exists():
            raise UserError(f"This {self.config.algorithm.name} run has no {path.name}.")
        return path

    def _on_backend(self, population: Population) -> Population:
        convert = load_backend(self.backend).asarray
        return population.with_params(tree_map(convert, population.params))
