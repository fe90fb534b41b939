"""Which function draws which game."""

from collections.abc import Callable
from typing import Any

from PIL import Image

from aht_envs.lbf import Foraging
from aht_envs.lbf import drawing as lbf

DRAWINGS: dict[type, Callable[[Any, Any], Image.Image]] = {Foraging: lbf.draw}
"""By the game's type: a function of the game and one env's NumPy state, without the batch axis."""
