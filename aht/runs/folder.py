"""A run folder: where each thing is, and how it is saved and read."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import yaml

from aht.core.population import Population
from aht.core.trees import named_leaves, tree_map
from aht.evaluation.scoresheet import Edition, Scoresheet
from aht.human.recordings import Recording
from aht.runs.agents import load_populations, stored_identities
from aht.runs.config import RunConfig
from aht.runs.files import FORMAT, check_format, read_arrays, write_arrays, write_atomically
from aht.runs.job import Progress
from aht.runs.recordings import load_recording, save_recording
from aht.teammates.catalogue import SPLITS
from aht_envs import UserError


@dataclass
class Ledger:
    """The host's share of the resumable state."""

    updates: int = 0
    env_steps: int = 0
    metrics_bytes: int = 0
    compile_seconds: float = 0.0
    train_seconds: float = 0.0


class RunFolder:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.yaml"
        self.result_file = self.path / "result.json"
        self.metrics_file = self.path / "metrics.csv"
        self.report_file = self.path / "report.html"
        self.tensorboard = self.path / "tensorboard"

    def arrays(self, name: str) -> Path:
        return self.path / f"{name}.safetensors"

    @property
    def first_stage(self) -> "RunFolder":
        """The run that generates this one's teammates."""
        return RunFolder(self.path / "teammates")

    def is_first_stage(self) -> bool:
        outer = RunFolder(self.path.resolve().parent)
        return outer.first_stage.path == self.path.resolve() and outer.config_file.exists()

    def check_unused(self) -> None:
        if self.path.is_file() or any(p.name != ".lock" for p in self.path.glob("*")):
            raise UserError(
                f"{self.path} already exists, and a run never overwrites. "
                "Choose another `out`, or continue that run with `aht resume`."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from writing here. The system frees the lock if this one dies."""
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"Another process is working in {self.path}.") from None
        with lock:
            yield

    def write_config(self, config: RunConfig) -> None:
        stored = {"format": FORMAT, **config.to_dict()}
        write_atomically(self.config_file, yaml.safe_dump(stored, sort_keys=False))

    def read_config(self) -> RunConfig:
        if not self.config_file.is_file():
            raise UserError(f"{self.path} is not a run folder: it has no config.yaml.")
        try:
            stored = yaml.safe_load(self.config_file.read_bytes())
            check_format(self.config_file, stored)
            return RunConfig.from_dict(stored)
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise UserError(f"{self.config_file} is not a run's config ({error!r}).") from None

    def write_result(self, result: dict[str, Any]) -> None:
        write_atomically(
            self.result_file, json.dumps({"format": FORMAT, **result}, indent=2) + "\n"
        )

    def read_result(self) -> dict[str, Any]:
        if not self.result_file.exists():
            raise UserError(f"The run in {self.path} is unfinished. Continue it with `aht resume`.")
        return json.loads(self.result_file.read_bytes())

    def discard_results(self) -> None:
        """Remove what described the agents before more training, and nothing else."""
        for path in (
            self.result_file,
            self.report_file,
            *(self.arrays(f"{s}_returns") for s in SPLITS),
        ):
            path.unlink(missing_ok=True)

    def save_state(self, progress: Progress, ledger: Ledger) -> None:
        write_arrays(self.arrays("state"), dict(named_leaves(progress)), {"ledger": asdict(ledger)})

    def load_state(self, fresh: Progress) -> tuple[Progress, Ledger]:
        """The saved state, laid out like `fresh`; `fresh` itself if nothing is saved yet."""
        path = self.arrays("state")
        if not path.exists():
            return fresh, Ledger()
        arrays, notes = read_arrays(path)
        expected = dict(named_leaves(fresh))
        if tree_map(np.shape, arrays) != tree_map(np.shape, expected):
            raise UserError(f"{path} does not fit the settings in {self.config_file}.")
        saved = (arrays[name] for name in expected)
        return tree_map(lambda _: next(saved), fresh), Ledger(**notes["ledger"])

    def save_recordings(self, recordings: Sequence[Recording]) -> None:
        for number, recording in enumerate(recordings):
            self.path.mkdir(exist_ok=True)
            save_recording(self.arrays(f"data{number:04}"), recording)

    def recordings(self) -> tuple[Recording, ...]:
        """The run's own copy of the episodes that it learns from."""
        files = sorted(self.path.glob("data[0-9]*.safetensors")) or [self.arrays("data0000")]
        return tuple(map(load_recording, files))

    def teammates_file(self) -> Path:
        """What this run offers as teammates: its population, or else its agent."""
        self.read_result()
        population = self.arrays("population")
        return population if population.exists() else self.arrays("agent")

    def met(self) -> set[str]:
        """The identities of its training teammates, and of its start and that one's teammates."""
        generated = self.first_stage.result_file.exists()
        files = [self.arrays("teammates"), self.arrays("start")]
        files += [self.first_stage.teammates_file()] if generated else []
        return {mark for file in files if file.exists() for mark in stored_identities(file)}

    def training_teammates(self, config: RunConfig) -> list[Population]:
        """The teammates of each seed. Given ones may be stored once for all."""
        if not (config.generator or config.teammates):
            return []
        file = self.first_stage.teammates_file() if config.generator else self.arrays("teammates")
        by_seed = list(load_populations(file, config.task).values())
        return by_seed * (config.seeds // len(by_seed))

    def starts(self, config: RunConfig) -> list[Population]:
        """The run's own copy of each seed's first weights, if they were given."""
        by_seed = load_populations(self.arrays("start"), config.task) if config.start else {}
        return list(by_seed.values())

    def write_sheet(self, split: str, sheet: Scoresheet) -> None:
        stored = vars(sheet).items()
        arrays = {name: value for name, value in stored if isinstance(value, np.ndarray)}
        notes = {"teammates": sheet.teammates, "kinds": sheet.kinds}
        notes["edition"] = sheet.edition and sheet.edition._asdict()  # type: ignore[assignment]
        write_arrays(self.arrays(f"{split}_returns"), arrays, notes)

    def read_sheet(self, split: str) -> Scoresheet:
        path = self.arrays(f"{split}_returns")
        arrays, notes = read_arrays(path) if path.exists() else ({}, {})
        if "edition" not in notes:
            raise UserError(
                f"The run in {self.path} has no {split} scores: `aht eval` with split={split} "
                "makes them."
            )
        edition = notes["edition"] and Edition(**notes["edition"])
        names, kinds = tuple(notes["teammates"]), tuple(notes["kinds"])
        return Scoresheet(**arrays, teammates=names, kinds=kinds, edition=edition)
