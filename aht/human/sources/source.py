"""What a public data set is, and what its readers share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aht.human.recordings import Recording
from aht_envs import UserError


class Pin(NamedTuple):
    """What a published file is known to be."""

    size: int
    sha256: str


class Source(NamedTuple):
    url: str
    """The folder that holds the files."""
    files: Mapping[str, Pin | None]
    read: Callable[[Path, str], list[Recording]]
    """From one file and its upstream name. It checks the episodes by replay."""


def require(arrays: Mapping[str, np.ndarray], names: tuple[str, ...], game: str) -> None:
    if missing := [name for name in names if name not in arrays]:
        raise UserError(f"It is not {game} data: it lacks {', '.join(missing)}.")
