"""A grid game's state as text and as a picture."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cache
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from aht_envs.grids.board import NOWHERE, Board
from aht_envs.palette import SEAT_COLOURS

BOARD_PIXELS, FOOTER_PIXELS = 432, 44
FLOOR_COLOUR, GRID_COLOUR, WALL_COLOUR, INK = "#fafaf9", "#e7e5e4", "#44403c", "#292524"
_CANVAS = 120
"""Sprites are drawn this large and then shrunk, which smooths their edges."""


class Tile(StrEnum):
    """What a cell shows, and its sign in text."""

    FLOOR = "."
    WALL = "#"
    GOAL = ":"
    COIN = "$"
    GRASS = ","
    APPLE = "@"
    RESOURCE = "="
    DAMAGED = "%"
    TOKEN = "*"


class Scene(NamedTuple):
    """One env's board of C cells, and its N agents."""

    shape: tuple[int, ...]
    tiles: np.ndarray  # [C]
    owners: np.ndarray  # [C]: a seat, or −1
    position: np.ndarray  # [N]
    facing: Sequence[int | None]
    beams: Sequence[np.ndarray]
    notes: Sequence[str]
    time: int

    @classmethod
    def of(
        cls,
        board: Board,
        state: Any,
        places: Mapping[Tile, np.ndarray],
        notes: Sequence[str],
        owners: np.ndarray | None = None,
    ) -> "Scene":
        """`places` are masks or cells, and a later tile covers an earlier."""
        tiles = np.where(board.walls, Tile.WALL, Tile.FLOOR)
        for tile, cells in places.items():
            tiles[cells] = tile
        owners = np.full(board.size, -1) if owners is None else owners
        facing = getattr(state, "facing", [None] * len(state.position))
        beams = [cells[cells != NOWHERE] for cells in getattr(state, "beams", [])]
        return cls(board.shape, tiles, owners, state.position, facing, beams, notes, state.time)


def text(scene: Scene) -> str:
    """Seats are A, B, …, each with its facing. A small letter marks an owner, and ~ a beam."""
    signs = [
        tile + (ascii_lowercase[owner] if owner >= 0 else "#" if tile == Tile.WALL else " ")
        for tile, owner in zip(scene.tiles, scene.owners, strict=True)
    ]
    for cells in scene.beams:
        for cell in cells:
            signs[cell] = signs[cell].replace(" ", "~")
    for name, cell, facing in zip(ascii_uppercase, scene.position, scene.facing, strict=False):
        if cell != NOWHERE:
            mark = " " if facing is None else "^>v<"[facing]
            signs[cell] = name + (signs[cell][0] if signs[cell][0].isupper() else mark)
    rows = ("".join(row).rstrip() for row in np.reshape(signs, scene.shape))
    notes = (f"{ascii_uppercase[seat]}: {note}" for seat, note in enumerate(scene.notes) if note)
    return "\n".join([*rows, ", ".join([f"step {scene.time}", *notes])])


def draw(scene: Scene) -> Image.Image:
    """The board, above a line that gives the step and a key to the seats."""
    height, width = scene.shape
    size = BOARD_PIXELS // width
    image = Image.new("RGB", (width * size, height * size + FOOTER_PIXELS), "white")

    def stamp(sprite: Image.Image, cell: int, shift: int = 0) -> None:
        row, column = divmod(int(cell), width)
        image.paste(sprite, (column * size + shift, row * size + shift), sprite)

    for cell, (tile, owner) in enumerate(zip(scene.tiles, scene.owners, strict=True)):
        stamp(_tile(Tile(tile), int(owner), size), cell)
    for seat, cells in enumerate(scene.beams):
        for cell in cells:
            stamp(_glow(seat, size), cell)
    for seat, (cell, facing) in enumerate(zip(scene.position, scene.facing, strict=True)):
        if cell != NOWHERE:  # Agents that share a cell are fanned out.
            stamp(_agent(seat, facing, size), cell, size // 6 * sum(scene.position[:seat] == cell))
    _footer(image, scene)
    return image


def _footer(image: Image.Image, scene: Scene) -> None:
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(13)
    top, columns = image.height - FOOTER_PIXELS + 4, min(len(scene.notes), 4)
    pen.text((6, top + 8), f"step {scene.time}", INK, font, anchor="lm")
    for seat, note in enumerate(scene.notes):
        row, column = divmod(seat, columns)
        left, line = 84 + column * (image.width - 84) // columns, top + 20 * row
        badge = _agent(seat, None, 17)
        image.paste(badge, (left, line), badge)
        pen.text((left + 22, line + 8), note, INK, font, anchor="lm")


def _canvas(colour: Any = (0, 0, 0, 0)) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (_CANVAS, _CANVAS), colour)
    return image, ImageDraw.Draw(image)


def _inset(margin: int) -> tuple[int, int, int, int]:
    return margin, margin, _CANVAS - margin, _CANVAS - margin


def _shrunk(image: Image.Image, size: int) -> Image.Image:
    return image.resize((size, size), Image.Resampling.BOX)


def _tint(colour: str, share: float) -> tuple[int, ...]:
    """The colour, mixed with this share of white."""
    return tuple(round(level + share * (255 - level)) for level in ImageColor.getrgb(colour))


@cache
def _tile(tile: Tile, owner: int, size: int) -> Image.Image:
    grounds = {Tile.WALL: WALL_COLOUR, Tile.GOAL: "#fef3c7", Tile.GRASS: "#d9f0c4"}
    image, pen = _canvas(grounds.get(Tile.GRASS if tile == Tile.APPLE else tile, FLOOR_COLOUR))
    colour = SEAT_COLOURS[owner] if owner >= 0 else "#78716c"
    pen.rectangle(_inset(0), None, "#57534e" if tile == Tile.WALL else GRID_COLOUR, 3)
    if tile == Tile.COIN:
        pen.ellipse(_inset(30), _tint(colour, 0.55), colour, 8)
    elif tile == Tile.APPLE:
        pen.ellipse((22, 28, 98, 102), "#dc2626")
        pen.ellipse((58, 12, 90, 36), "#15803d")
    elif tile == Tile.TOKEN:
        pen.regular_polygon((60, 60, 46), 4, 45, "#facc15", "#a16207", 7)
    elif tile in (Tile.RESOURCE, Tile.DAMAGED):
        pen.rounded_rectangle(_inset(7), 18, _tint(colour, 0.55))
        if tile == Tile.DAMAGED:
            pen.line([(72, 7), (44, 48), (76, 68), (48, 113)], INK, 9)
    return _shrunk(image, size)


@cache
def _glow(seat: int, size: int) -> Image.Image:
    return _shrunk(_canvas((*ImageColor.getrgb(SEAT_COLOURS[seat]), 80))[0], size)


@cache
def _agent(seat: int, facing: int | None, size: int) -> Image.Image:
    """A rounded square with the seat's letter, or with an arrow if it faces somewhere."""
    image, pen = _canvas()
    pen.rounded_rectangle(_inset(6), 30, SEAT_COLOURS[seat])
    if facing is None:
        pen.text((60, 60), ascii_uppercase[seat], "white", ImageFont.load_default(76), anchor="mm")
        return _shrunk(image, size)
    pen.polygon([(60, 22), (92, 92), (60, 74), (28, 92)], "white")
    return _shrunk(image.rotate(-90 * facing), size)
