"""A foraging board as a picture and as text."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from aht_envs.palette import SEAT_COLOURS

if TYPE_CHECKING:
    from aht_envs.lbf.rules import Foraging, ForagingState

BOARD_PIXELS = 336
FOOD_COLOUR, GRID_COLOUR, FLOOR_COLOUR = "#15803d", "#d6d3d1", "#fafaf9"


def draw(game: "Foraging", state: "ForagingState") -> Image.Image:
    """One env's board: agents are squares, foods are discs, and each shows its level."""
    size = BOARD_PIXELS // game.side
    image = Image.new("RGB", (size * game.side + 1,) * 2, FLOOR_COLOUR)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size // 2)

    def box(cell: np.ndarray, margin: int) -> tuple[int, int, int, int]:
        top, left = (int(value) * size for value in cell)
        return left + margin, top + margin, left + size - margin, top + size - margin

    def label(cell: np.ndarray, level: int) -> None:
        pen.text(box(cell, size // 2)[:2], str(level), "white", font, anchor="mm")

    for corner in np.ndindex(game.side, game.side):
        pen.rectangle(box(np.array(corner), 0), outline=GRID_COLOUR)
    for cell, level in zip(
        state.food_pos[~state.eaten], state.food_level[~state.eaten], strict=True
    ):
        pen.ellipse(box(cell, size // 7), FOOD_COLOUR)
        label(cell, level)
    for cell, level, colour in zip(state.agent_pos, state.agent_level, SEAT_COLOURS, strict=False):
        pen.rounded_rectangle(box(cell, size // 10), size // 6, colour)
        label(cell, level)
    return image


def text(game: "Foraging", state: "ForagingState") -> str:
    """Seats 0 and 1 are A and B, foods are F, and each is followed by its level."""
    cells = np.full((game.side, game.side), " .")
    for (row, column), level, eaten in zip(
        state.food_pos, state.food_level, state.eaten, strict=True
    ):
        cells[row, column] = " ." if eaten else f"F{level}"
    for (row, column), level, name in zip(state.agent_pos, state.agent_level, "AB", strict=True):
        cells[row, column] = f"{name}{level}"
    return "\n".join([*(" ".join(row) for row in cells), f"step {state.time}"])
