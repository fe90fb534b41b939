"""Raw held-out returns, with all that is needed to score and compare them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Edition(NamedTuple):
    """What two scores must share to be compared."""

    task: str
    game: str
    """The version of the rules, and a checksum of the options that returns depend on."""
    suite: str
    """The suite's name and version, and a checksum of the teammates that were met."""
    bounds: str
    """The version of the bounds, and a checksum of their values."""
    split: str


@dataclass(frozen=True)
class Scoresheet:
    returns: np.ndarray
    """[seed, teammate, episode]: the ego's unshaped returns."""
    seats: np.ndarray
    """[episode]: the ego's seat."""
    teammates: tuple[str, ...]
    kinds: tuple[str, ...]
    """What made each teammate: "scripted", "human_proxy", or a method's name."""
    bounds: np.ndarray | None = None
    """[teammate]: the best known return. Without bounds, scores are plain returns."""
    seat_bounds: np.ndarray | None = None
    """[teammate, seat]: the same for each seat of the ego. Present whenever `bounds` is."""
    edition: Edition | None = None
    """Absent if the teammates are not a suite's."""
