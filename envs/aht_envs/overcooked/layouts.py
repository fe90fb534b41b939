"""Kitchens: what their tiles mean, and how one is read from text and checked."""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import permutations, product

import numpy as np

from aht_envs.errors import UserError

LAYOUTS = {
    "cramped_room": "XXPXX/O1.2O/X...X/XDXSX",
    "asymm_advantages": "XXXXXXXXX/O.XSXOX.S/X...P...X/X.1.P2..X/XXXDXDXXX",
    "coord_ring": "XXXPX/X.1.P/D2X.X/O...X/XOSXX",
    "forced_coord": "XXXPX/O.X2P/O1X.X/D.X.X/XXXSX",
    "counter_circuit": "XXXPPXXX/X.1....X/D.XXXX.S/X.....2X/XXXOOXXX",
}
MAX_SIDE = 16  # So that a cell's number fits in a byte.

DIRECTIONS = ("up", "down", "right", "left")
NOTHING, ONION, PLATE, SOUP = ITEMS = range(4)

# A tile is one number: COUNTER plus the item on it, POT plus its status, or one of the rest.
FLOOR, ONION_PILE, PLATE_PILE, SERVING, COUNTER = range(5)
POT = COUNTER + len(ITEMS)
# A pot's status falls by one with each onion, then by one with each step.
READY_POT, FULL_POT, EMPTY_POT = POT, POT + 20, POT + 23
NUM_TILES = EMPTY_POT + 1

TILES = {"X": COUNTER, "P": EMPTY_POT, "O": ONION_PILE, "D": PLATE_PILE, "S": SERVING}
_STATIONS = {"P": "pot", "O": "onion pile", "D": "plate pile", "S": "serving cell"}
_FLOOR_SIGNS = ".12"

Room = frozenset[int]


@dataclass(frozen=True)
class Kitchen:
    """A rectangle of signs. Cell number row · width + column names each place in it."""

    rows: tuple[str, ...]

    @property
    def height(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def strides(self) -> tuple[int, ...]:
        """The change of cell number in each direction."""
        return -self.width, self.width, 1, -1

    @cached_property
    def tiles(self) -> np.ndarray:
        """Each cell's tile, with empty pots and counters."""
        return np.array([TILES.get(sign, FLOOR) for sign in "".join(self.rows)], np.int32)

    def cells(self, signs: str) -> list[int]:
        return [cell for cell, sign in enumerate("".join(self.rows)) if sign in signs]

    @property
    def marked_starts(self) -> list[int]:
        return self.cells("1") + self.cells("2")

    @cached_property
    def rooms(self) -> list[Room]:
        """The connected floors that chefs stand on: those with a marked start, or else all."""
        floor, rooms = frozenset(self.cells(_FLOOR_SIGNS)), list[Room]()
        for cell in self.marked_starts or sorted(floor):
            if not any(cell in room for room in rooms):
                room = frozenset([cell])
                while (grown := room | self.beside(room) & floor) != room:
                    room = grown
                rooms.append(room)
        return rooms

    @cached_property
    def floor(self) -> Room:
        """Every cell that a chef can stand on."""
        return Room().union(*self.rooms)

    @cached_property
    def changing(self) -> list[int]:
        """The cells whose tile can change: pots, and counters within reach."""
        return sorted([*self.cells("P"), *self.beside(self.floor).intersection(self.cells("X"))])

    @cached_property
    def random_starts(self) -> np.ndarray:
        """[K, 2]: the equally likely pairs of cells. With two rooms, each has one chef."""
        ordered = [sorted(room) for room in self.rooms]
        if len(ordered) == 1:
            return np.array(list(permutations(ordered[0], 2)), np.int32)
        return np.array([*product(*ordered), *product(*reversed(ordered))], np.int32)

    def beside(self, cells: Room) -> Room:
        """The cells that share an edge with one of these floor cells."""
        return frozenset(cell + stride for cell in cells for stride in self.strides)


@lru_cache(maxsize=64)
def read_layout(layout: str) -> Kitchen:
    """The kitchen that a text describes, or an error that says what is wrong with it."""
    kitchen = Kitchen(_rows(layout))
    _check_grid(kitchen)
    _check_contents(kitchen)
    _check_solvable(kitchen)
    return kitchen


def _rows(layout: str) -> tuple[str, ...]:
    lines = [line for line in re.split(r"[\r\n/]", layout.replace("\ufeff", "")) if line.strip()]
    rows = [line.strip() for line in lines]
    padded = textwrap.dedent("\n".join(lines)).split("\n")
    if len(set(map(len, rows))) > 1 and len(set(map(len, padded))) == 1:
        rows = padded  # These spaces square the grid off, so they are meant as floor.
    for number, row in enumerate(rows):
        if unknown := re.search(r"[^XPODSxpods12. ]", row):
            raise UserError(
                f"The layout has the unknown character {unknown[0]!r} in row {number}, column "
                f"{unknown.start()}. Use X, P, O, D, S, 1, 2, and . or a space for floor."
            )
    return tuple(row.upper().replace(" ", ".") for row in rows)


def _check_grid(kitchen: Kitchen) -> None:
    if not kitchen.rows:
        raise UserError("The layout is empty.")
    height, width = kitchen.height, kitchen.width
    for number, signs in enumerate(kitchen.rows):
        if len(signs) != width:
            raise UserError(
                f"The layout is ragged: row {number} has {len(signs)} cells and row 0 has {width}."
            )
    if max(height, width) > MAX_SIDE:
        raise UserError(
            f"The layout is {height} × {width} cells, and the limit is {MAX_SIDE} × {MAX_SIDE}."
        )
    for row, column in (divmod(cell, width) for cell in kitchen.cells(_FLOOR_SIGNS)):
        if row in (0, height - 1) or column in (0, width - 1):
            raise UserError(f"The layout has floor on the border, in row {row}, column {column}.")


def _check_contents(kitchen: Kitchen) -> None:
    for sign, name in _STATIONS.items():
        if not kitchen.cells(sign):
            raise UserError(f"The layout has no {name} ({sign}).")
    if len(kitchen.cells(_FLOOR_SIGNS)) < 2:
        raise UserError("The layout has too few floor cells: two chefs need at least two.")
    if [len(kitchen.cells(mark)) for mark in "12"] not in ([0, 0], [1, 1]):
        raise UserError("The layout must mark the starts 1 and 2 once each, or not at all.")
    if len(kitchen.rooms) > 2:
        raise UserError(
            f"The layout has {len(kitchen.rooms)} separate rooms for two chefs. "
            "Mark the ones to use with the starts 1 and 2."
        )


def _check_solvable(kitchen: Kitchen) -> None:
    reaches = [kitchen.beside(cells) for cells in _walks(kitchen)]
    if reaches[0] & reaches[1] & set(kitchen.cells("X")):
        reaches = [reaches[0] | reaches[1]]  # One shared counter can pass anything.

    def pots_linked_to(*signs: str) -> set[int]:
        able = [r for r in reaches if all(r.intersection(kitchen.cells(s)) for s in signs)]
        return set(kitchen.cells("P")) & set().union(*able)

    for pots, cause in [
        (pots_linked_to("O"), "no onion can get to a pot"),
        (pots_linked_to("O") & pots_linked_to("D"), "no plate can get to a pot that onions reach"),
        (pots_linked_to("O") & pots_linked_to("D", "S"), "no soup can get to a serving cell"),
    ]:
        if not pots:
            raise UserError(f"The layout is unsolvable: {cause}.")


def _walks(kitchen: Kitchen) -> list[Room]:
    """The cells that each chef can get to. In a bare corridor, neither passes the other."""
    if len(kitchen.rooms) == 2:
        return kitchen.rooms
    floor = kitchen.floor
    exits = {cell: len(kitchen.beside(frozenset([cell])) & floor) for cell in floor}
    ends = [cell for cell, number in exits.items() if number == 1]
    return [floor - {end} for end in ends] if ends and max(exits.values()) <= 2 else [floor] * 2
