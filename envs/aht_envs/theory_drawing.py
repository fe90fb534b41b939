"""The leader's matrix and the teacher's bandit, as pictures and as text."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from aht_envs.palette import SEAT_COLOURS

if TYPE_CHECKING:
    from aht_envs.theory import Leading, LeadingState, Teaching, TeachingState

PIXELS, MARGIN, BOTTOM = 336, 36, 288
INK, LINE, FLOOR, IDLE = "#1c1917", "#d6d3d1", "#fafaf9", "#a8a29e"
SMALLEST_LABEL = 7


def matrix_text(game: "Leading", state: "LeadingState") -> str:
    """The latest joint action stands in brackets."""
    cells = [["", *(f"b{column} " for column in range(len(game.matrix[0])))]]
    cells += [[f"a{i}", *(f"{x:g} " for x in row)] for i, row in enumerate(game.matrix)]
    if state.time:
        row = cells[state.history[-1] + 1]
        row[state.column + 1] = f"[{row[state.column + 1].strip()}]"
    width = 2 + max(len(f"{x:g}") for row in game.matrix for x in row)
    lines = (" ".join(cell.rjust(width) for cell in row).rstrip() for row in cells)
    return "\n".join([*lines, _matrix_caption(game, state)])


def matrix_picture(game: "Leading", state: "LeadingState") -> Image.Image:
    """The latest row and column are outlined in their players' colours."""
    image, pen = _canvas(_matrix_caption(game, state))
    rows, columns = game.payoffs.shape
    xs = np.linspace(MARGIN, PIXELS - 12, columns + 1).tolist()
    ys = np.linspace(MARGIN, BOTTOM, rows + 1).tolist()
    if (size := min(20, (xs[1] - xs[0]) / 4, (ys[1] - ys[0]) / 2)) >= SMALLEST_LABEL:
        font = ImageFont.load_default(size)
        for row, column in np.ndindex(rows, columns):
            pen.rectangle((xs[column], ys[row], xs[column + 1], ys[row + 1]), "white", LINE)
            x, y = sum(xs[column : column + 2]) / 2, sum(ys[row : row + 2]) / 2
            pen.text((x, y), f"{game.matrix[row][column]:.4g}", INK, font, anchor="mm")
            if not column:
                pen.text((MARGIN / 2, y), f"a{row}", SEAT_COLOURS[0], font, anchor="mm")
            if not row:
                pen.text((x, MARGIN / 2), f"b{column}", SEAT_COLOURS[1], font, anchor="mm")
    if state.time:
        row, column = state.history[-1], state.column
        pen.rectangle((xs[0], ys[row], xs[-1], ys[row + 1]), None, SEAT_COLOURS[0], 3)
        pen.rectangle((xs[column], ys[0], xs[column + 1], ys[-1]), None, SEAT_COLOURS[1], 3)
    return image


def bandit_text(game: "Teaching", state: "TeachingState") -> str:
    records = ["teacher only", *(f"paid {record}" for record in _records(state))]
    arms = enumerate(zip(game.means, records, strict=True))
    lines = (f"arm {arm}: mean {mean:.3g}, {record}" for arm, (mean, record) in arms)
    return "\n".join([*lines, _bandit_caption(game, state)])


def bandit_picture(game: "Teaching", state: "TeachingState") -> Image.Image:
    """Bars are observed averages and lines true means. The latest pull has its player's colour."""
    image, pen = _canvas(_bandit_caption(game, state))
    xs, floor = np.linspace(12, PIXELS - 12, len(game.arms) + 1), BOTTOM - 24
    scale = (floor - MARGIN) / (game.chances.shape[1] - 1)
    font = ImageFont.load_default(np.clip((xs[1] - xs[0]) / 4, SMALLEST_LABEL, 16))
    averages, records = [0, *state.sums / np.maximum(state.pulls, 1)], ["teacher", *_records(state)]
    for arm, (mean, average, record) in enumerate(zip(game.means, averages, records, strict=True)):
        left, right = np.interp([0.12, 0.88], [0, 1], xs[arm : arm + 2])
        colour = SEAT_COLOURS[(state.time - 1) % 2] if arm == state.arm else IDLE
        pen.rectangle((left, MARGIN, right, floor), "white", colour, 3 if arm == state.arm else 1)
        pen.rectangle((left, floor - scale * average, right, floor), colour)
        pen.line((left, floor - scale * mean, right, floor - scale * mean), INK, 2)
        pen.text(((left + right) / 2, MARGIN / 2), f"arm {arm}", INK, font, anchor="mm")
        pen.text(((left + right) / 2, floor + 14), record, INK, font, anchor="mm")
    return image


def _records(state: "TeachingState") -> list[str]:
    return [f"{paid}/{pulls}" for paid, pulls in zip(state.sums, state.pulls, strict=True)]


def _matrix_caption(game: "Leading", state: "LeadingState") -> str:
    remembered = " ".join(f"a{row}" for row in state.history if row >= 0)
    return f"round {state.time} of {game.rounds}, total {state.total:g}\nremembered: {remembered}"


def _bandit_caption(game: "Teaching", state: "TeachingState") -> str:
    player = "teacher" if state.time % 2 else "learner"
    latest = f"\nthe {player} pulled arm {state.arm} for {state.payoff}" if state.time else ""
    return f"round {(state.time + 1) // 2} of {game.rounds}, total {state.total}{latest}"


def _canvas(caption: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (PIXELS, PIXELS), FLOOR)
    pen = ImageDraw.Draw(image)
    pen.text((12, BOTTOM + 6), caption, INK, ImageFont.load_default(14))
    return image, pen
