"""The folder of an experiment: runs, returns and tables, each made only if it is still missing."""

import csv
import io
import json
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aht.core.population import Policy, Population
from aht.evaluation.heldout import meetings
from aht.learning.episodes import play_episodes
from aht.runs import lifecycle
from aht.runs.agents import load_populations
from aht.runs.config import RunConfig
from aht.runs.files import FORMAT, read_arrays, write_arrays, write_atomically
from aht.runs.folder import RunFolder
from aht_envs import Game, UserError

_DEFINING = ("task", "algo", "preset", "steps", "seeds", "seed")


class Pair(NamedTuple):
    """Who plays whom, for each seed, and the first player's seats, [seat, episode]."""

    players: Sequence[Policy]
    partners: Sequence[Policy]
    seats: np.ndarray


class ExperimentFolder:
    def __init__(self, path: str | Path, *, progress: bool) -> None:
        self._home, self._progress = RunFolder(path), progress
        self.path = self._home.path
        self._returns = RunFolder(self.path / "returns")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock a folder that is new, or an experiment's already."""
        if not self._returns.path.is_dir():
            try:
                self._home.check_unused()
            except UserError:
                raise UserError(
                    f"{self.path} holds something other than this experiment. Choose another `out`."
                ) from None
        with self._home.locked():
            self._returns.path.mkdir(exist_ok=True)
            yield

    def check_run(self, name: str, config: RunConfig, teammates: Population | None) -> None:
        """A run that was begun goes on only if it is the one that is asked for now."""
        folder = self._run(name)
        if not folder.config_file.exists():
            return
        stored = folder.read_config()
        old, new = stored.to_dict(), config.to_dict()
        changed = [key for key in _DEFINING if old[key] != new[key]]
        if teammates and not changed:
            partner = folder.training_teammates(stored)[0].policy(0)
            changed += ["teammates"] * (fingerprint(partner) != fingerprint(teammates.policy(0)))
        if changed:
            raise UserError(
                f"The run in {folder.path} differs from this experiment in its `{changed[0]}`. "
                "Choose another `out`, or remove that folder."
            )

    def agents(self, name: str, config: RunConfig, teammates: Population | None) -> list[Policy]:
        """Each seed's agent, from a run that is started or resumed if need be."""
        folder = self._run(name)
        if not folder.config_file.exists():
            lifecycle.start(config, teammates, folder.path, (), progress=self._progress)
        elif not folder.result_file.exists():
            with folder.locked():
                config = lifecycle.amend(folder, config.backend, None)
                lifecycle.complete(folder, config, (), progress=self._progress)
        by_seed = load_populations(folder.arrays("agent"), config.task)
        return [agent.policy(0) for agent in by_seed.values()]

    def returns(self, name: str, game: Game[Any], pair: Pair, backend: str) -> np.ndarray:
        """[seed, seat, episode]: as stored, if they are of the same game, players and episodes."""
        path = self._returns.arrays(name.lower())
        players = [fingerprint(policy) for policy in (*pair.players, *pair.partners)]
        notes = {"game": repr(game), "players": players, "episodes": list(pair.seats.shape)}
        if path.exists():
            arrays, stored = read_arrays(path)
            if notes.items() <= stored.items():
                return arrays["returns"]
        if self._progress:
            print(f"Playing {name}", file=sys.stderr)
        streams = [
            meetings(game, [player], Population.of(*partner), pair.seats.ravel())[0]
            for player, partner in zip(pair.players, pair.partners, strict=True)
        ]
        returns = play_episodes(streams, backend).returns.reshape(-1, *pair.seats.shape)
        write_arrays(path, {"returns": returns}, notes)
        return returns

    def write_tables(self, about: Mapping[str, Any], **tables: Sequence[NamedTuple]) -> None:
        """Each table as CSV, and all of them in `experiment.json`."""
        rows = {name: [row._asdict() for row in table] for name, table in tables.items()}
        for name, table in rows.items():
            text = io.StringIO()
            writer = csv.DictWriter(text, list(table[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(table)
            write_atomically(self.path / f"{name}.csv", text.getvalue())
        whole = json.dumps({"format": FORMAT, **about, **rows}, indent=2)
        write_atomically(self.path / "experiment.json", whole + "\n")

    def _run(self, name: str) -> RunFolder:
        return RunFolder(self.path / name.lower())


def fingerprint(policy: Policy) -> int:
    """A checksum of an agent and its parameters."""
    arrays = (np.asarray(policy.params[name], float).tobytes() for name in sorted(policy.params))
    return zlib.crc32(b"".join([repr(policy.agent).encode(), *arrays]))
