"""The folder of an experiment: runs, returns and tables, each made only if it is still missing."""

import csv
import io
import json
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aht.core.population import Policy, Population
from aht.evaluation.heldout import meetings
from aht.learning.episodes import play_episodes
from aht.runs.files import FORMAT, read_arrays, write_arrays, write_atomically
from aht.runs.folder import RunFolder
from aht.runs.workshop import Workshop
from aht_envs import Game


class Pair(NamedTuple):
    """Who plays whom, for each seed, and the first player's seats, [seat, episode]."""

    players: Sequence[Policy]
    partners: Sequence[Policy]
    seats: np.ndarray


class ExperimentFolder:
    def __init__(self, path: str | Path, *, progress: bool) -> None:
        self._home, self._progress = RunFolder(path), progress
        self.path = self._home.path
        self.runs = Workshop(self.path, "experiment", progress=progress)
        self._returns = RunFolder(self.path / "returns")

    def claimed(self) -> AbstractContextManager[None]:
        return self.runs.claimed(self._home, self._returns.path)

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


def fingerprint(policy: Policy) -> int:
    """A checksum of an agent and its parameters."""
    arrays = (np.asarray(policy.params[name], float).tobytes() for name in sorted(policy.params))
    return zlib.crc32(b"".join([repr(policy.agent).encode(), *arrays]))
