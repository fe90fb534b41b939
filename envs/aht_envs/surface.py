"""What the PettingZoo and Gymnasium adapters share."""

from typing import Any

import numpy as np
from gymnasium import spaces

from aht_envs.errors import UserError
from aht_envs.game import Game, Spec

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}


def observation_box(spec: Spec) -> spaces.Box:
    """Constant entries are given some room, since libraries divide by `high − low`."""
    low, high = spec.observation_low, spec.observation_high
    return spaces.Box(low, high + (low == high), dtype=low.dtype.type)


def rendered(game: Game[Any], state: Any, mode: str | None) -> Any:
    """One env's state as text or as pixels [height, width, 3]."""
    if mode is None:
        raise UserError('To render, make the env with render_mode="ansi" or "rgb_array".')
    return game.text(state) if mode == "ansi" else np.array(game.draw(state))


def not_started() -> UserError:
    return UserError("No episode is under way: call reset() first.")


def illegal_move(player: str, action: Any, legal: np.ndarray) -> UserError:
    allowed = np.flatnonzero(legal).tolist()
    return UserError(f"{player} made the illegal move {action}; its legal actions are {allowed}.")
