"""A kitchen as a picture and as text."""

from functools import cache
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from aht_envs.overcooked.layouts import (
    COUNTER,
    EMPTY_POT,
    FLOOR,
    FULL_POT,
    ONION,
    ONION_PILE,
    PLATE,
    PLATE_PILE,
    POT,
    READY_POT,
    SERVING,
    SOUP,
)
from aht_envs.palette import SEAT_COLOURS

if TYPE_CHECKING:
    from aht_envs.overcooked.rules import Overcooked, OvercookedState

BOARD_PIXELS, MIN_CELL_PIXELS, CAPTION_PIXELS = 400, 36, 26
FLOOR_COLOUR, GRID_COLOUR, COUNTER_COLOUR, EDGE_COLOUR = "#fafaf9", "#e7e5e4", "#cdb896", "#b49d78"
ONION_COLOUR, SOUP_COLOUR, READY_COLOUR, INK = "#facc15", "#b91c1c", "#15803d", "#292524"
# Each cell is drawn large and then shrunk, which smooths its edges.
_SIDE, _MIDDLE = 200, 100
_HEADINGS = ((0, -1), (0, 1), (1, 0), (-1, 0))

Pen = ImageDraw.ImageDraw


def draw(game: "Overcooked", state: "OvercookedState") -> Image.Image:
    """One env's kitchen. A chef looks the way it faces and holds its item out in front."""
    height, width = game.kitchen.height, game.kitchen.width
    size = max(MIN_CELL_PIXELS, BOARD_PIXELS // max(height, width))
    image = Image.new("RGB", (width * size, height * size + CAPTION_PIXELS), "white")
    pictures = [_tile(int(tile), size) for tile in state.tiles]
    for seat, cell in enumerate(state.cell):
        pictures[cell] = _chef(seat, int(state.facing[seat]), int(state.held[seat]), size)
    for cell, picture in enumerate(pictures):
        image.paste(picture, (cell % width * size, cell // width * size))
    corner, caption = (6, height * size + 4), f"step {state.time} of {game.max_steps}"
    ImageDraw.Draw(image).text(corner, caption, INK, ImageFont.load_default(15))
    return image


@cache
def _tile(tile: int, size: int) -> Image.Image:
    image, pen = _canvas(tile == FLOOR)
    if tile in (ONION_PILE, PLATE_PILE):
        pen.rounded_rectangle((14, 14, 186, 186), 18, "#78624a")
        for x, y in ((66, 68), (134, 68), (100, 130)):
            _item(pen, ONION if tile == ONION_PILE else PLATE, x, y)
    elif tile == SERVING:
        pen.rounded_rectangle((14, 14, 186, 186), 18, READY_COLOUR)
        pen.pieslice((52, 42, 148, 138), 180, 360, "white")
        pen.rounded_rectangle((40, 94, 160, 104), 5, "white")
        _disc(pen, _MIDDLE, 38, 8, "white")
        _label(pen, "serve", 140, 52)
    elif tile >= POT:
        _pot(pen, tile)
    elif tile > COUNTER:
        _item(pen, tile - COUNTER, _MIDDLE, _MIDDLE)
    return image.resize((size, size), Image.Resampling.LANCZOS)


@cache
def _chef(seat: int, facing: int, held: int, size: int) -> Image.Image:
    image, pen = _canvas(is_floor=True)
    (dx, dy), colour = _HEADINGS[facing], SEAT_COLOURS[seat]

    def at(forward: int, sideways: int = 0) -> tuple[int, int]:
        return _MIDDLE + dx * forward + dy * sideways, _MIDDLE + dy * forward + dx * sideways

    pen.polygon([at(84), at(20, 42), at(20, -42)], colour)
    _disc(pen, *at(-22), 66, colour)
    for side in (-26, 26):
        _disc(pen, *at(-12, side), 18, "white")
        _disc(pen, *at(-5, side), 9, INK)
    _item(pen, held, *at(54))
    return image.resize((size, size), Image.Resampling.LANCZOS)


def _canvas(is_floor: bool) -> tuple[Image.Image, Pen]:
    image = Image.new("RGB", (_SIDE, _SIDE), FLOOR_COLOUR if is_floor else COUNTER_COLOUR)
    pen = ImageDraw.Draw(image)
    edge = GRID_COLOUR if is_floor else EDGE_COLOUR
    pen.rectangle((0, 0, _SIDE - 1, _SIDE - 1), outline=edge, width=2)
    return image, pen


def _pot(pen: Pen, tile: int) -> None:
    """Its onions while it fills, then the steps left, then soup in a green rim."""
    pen.rounded_rectangle((6, 84, 194, 116), 12, INK)
    _disc(pen, _MIDDLE, _MIDDLE, 80, READY_COLOUR if tile == READY_POT else INK)
    _disc(pen, _MIDDLE, _MIDDLE, 66, "#57534e" if tile > FULL_POT else SOUP_COLOUR)
    if tile > FULL_POT:
        for x in (70, 130)[: EMPTY_POT - tile]:
            _disc(pen, x, 82, 25, ONION_COLOUR)
        _label(pen, f"{EMPTY_POT - tile}/3", 132, 46)
    elif tile == READY_POT:
        _label(pen, "ready", _MIDDLE, 46)
    else:
        done = 360 * (FULL_POT - tile) / (FULL_POT - POT)
        pen.arc((20, 20, 180, 180), -90, done - 90, ONION_COLOUR, 14)
        _label(pen, str(tile - POT), _MIDDLE, 80)


def _item(pen: Pen, item: int, x: int, y: int) -> None:
    if item == ONION:
        pen.polygon([(x - 13, y - 24), (x + 13, y - 24), (x, y - 44)], "#4d7c0f")
        _disc(pen, x, y + 2, 33, ONION_COLOUR, "#a16207")
        pen.ellipse((x - 14, y - 31, x + 14, y + 35), outline="#ca8a04", width=3)
    elif item in (PLATE, SOUP):
        _disc(pen, x, y, 42, "white", "#57534e")
        _disc(pen, x, y, 28, SOUP_COLOUR if item == SOUP else "white", "#d6d3d1")


def _disc(pen: Pen, x: int, y: int, radius: int, colour: str, rim: str | None = None) -> None:
    pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour, rim, 4)


def _label(pen: Pen, words: str, y: int, size: int) -> None:
    pen.text((_MIDDLE, y), words, "white", ImageFont.load_default(size), "mm", stroke_width=1)


def text(game: "Overcooked", state: "OvercookedState") -> str:
    """Seats 0 and 1 are A and B, with an arrow. Onions, plates and soups are o, d and s."""
    signs, width = [_sign(int(tile)) for tile in state.tiles], game.kitchen.width
    for name, cell, facing, held in zip("AB", state.cell, state.facing, state.held, strict=True):
        signs[cell] = name + "^v><"[facing] + " ods"[held]
    rows = [signs[first : first + width] for first in range(0, len(signs), width)]
    lines = ["".join(sign.ljust(4) for sign in row).rstrip() for row in rows]
    return "\n".join([*lines, f"step {state.time}"])


def _sign(tile: int) -> str:
    """A pot shows its onions, then the steps left, then its soup."""
    if tile > FULL_POT:
        return "P" + "o" * (EMPTY_POT - tile)
    if tile > READY_POT:
        return f"P{tile - POT}"
    return (".", "O", "D", "S", "X", "Xo", "Xd", "Xs", "Ps")[tile]
