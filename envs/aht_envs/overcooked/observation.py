"""What each chef sees: a row of range tests on the looks of the cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aht_envs.arrays import (
    Array,
    constant,
    namespace,
)
from aht_envs.overcooked.layouts import (
    COUNTER,
    DIRECTIONS,
    EMPTY_POT,
    FLOOR,
    FULL_POT,
    ITEMS,
    NUM_TILES,
    ONION,
    ONION_PILE,
    PLATE,
    PLATE_PILE,
    POT,
    READY_POT,
    SERVING,
    SOUP,
    Kitchen,
)

if TYPE_CHECKING:
    from aht_envs.overcooked.rules import OvercookedState

URGENT_STEPS = 40
CHANNELS, URGENCY_CHANNEL = 26, 25

# A cell's look is its tile or, past those, the pose of the viewer or of the partner on it.
_POSES = len(DIRECTIONS) * len(ITEMS)


class _Signal(NamedTuple):
    """An observation entry: value + slope · look where low ≤ look & mask ≤ high, and else 0."""

    low: Array = 0
    high: Array = 127
    value: Array = 1
    slope: Array = 0
    mask: Array = -1

    def read(self, look: Array) -> Array:
        xp, masked = namespace(look), look & self.mask
        shown = (masked >= self.low) & (masked <= self.high)
        return xp.astype(shown, xp.int8) * (self.value + self.slope * look)


def _signals(tile: int, changes: bool) -> dict[int, _Signal]:
    """By channel, what a cell shows that starts as `tile`."""
    if tile == EMPTY_POT:
        return {
            10: _Signal(),
            16: _Signal(FULL_POT, EMPTY_POT, value=EMPTY_POT, slope=-1),
            18: _Signal(READY_POT, FULL_POT - 1, value=3),
            20: _Signal(READY_POT, FULL_POT - 1, value=-READY_POT, slope=1),
            21: _Signal(READY_POT, READY_POT),
        }
    if tile != FLOOR and not changes:
        return {{COUNTER: 11, ONION_PILE: 12, PLATE_PILE: 14, SERVING: 15}[tile]: _Signal()}
    # NUM_TILES is a power of two, so its bit marks a pose; the two lowest are the held item.
    bare, mask = (COUNTER, -1) if tile == COUNTER else (NUM_TILES, NUM_TILES | SOUP)
    signals = {
        channel: _Signal(bare + item, bare + item, value, mask=mask)
        for channel, item, value in ((18, SOUP, 3), (21, SOUP, 1), (22, PLATE, 1), (23, ONION, 1))
    }
    if tile == COUNTER:
        return signals | {11: _Signal(COUNTER, COUNTER)}
    for who, first in enumerate((NUM_TILES, NUM_TILES + _POSES)):
        signals[who] = _Signal(first, first + _POSES - 1)
        for facing, pose in enumerate(range(first, first + _POSES, len(ITEMS))):
            signals[2 + 4 * who + facing] = _Signal(pose, pose + SOUP)
    return signals


def _cell_looks(kitchen: Kitchen) -> list[list[int]]:
    """Every look that each cell can have."""
    looks = [[int(tile)] for tile in kitchen.tiles]
    for cell in kitchen.floor:
        looks[cell] += range(NUM_TILES, NUM_TILES + 2 * _POSES)
    for cell in kitchen.changing:
        looks[cell] += range(COUNTER, POT) if looks[cell] == [COUNTER] else range(POT, NUM_TILES)
    return looks


@dataclass(frozen=True)
class Observer:
    kitchen: Kitchen
    max_steps: int

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each entry."""
        # Column by column, these are all the looks that a cell can have.
        looks = [np.resize(looks, 1 + 2 * _POSES) for looks in _cell_looks(self.kitchen)]
        seen = _Signal(*self._signals).read(np.stack(looks, 1).repeat(CHANNELS, 1).astype(np.int8))
        low, high = seen.min(axis=0).astype(np.uint8), seen.max(axis=0).astype(np.uint8)
        low[URGENCY_CHANNEL::CHANNELS] = self.max_steps < URGENT_STEPS
        high[URGENCY_CHANNEL::CHANNELS] = 1
        return low, high

    def read(self, state: "OvercookedState", entry: np.ndarray) -> Array:
        """These entries of both observations, [E, 2, len(entry)]."""
        # All of this runs along the flat observation, where XLA vectorises it. A gather or a
        # reshape from cells to channels is several times slower, so a product spreads the tiles.
        xp, tiles = namespace(state.time), state.tiles
        changing = tiles[:, constant(self.kitchen.changing, tiles)]
        spread = xp.astype(changing, xp.float32) @ constant(
            self._spreader[:, entry], tiles, xp.float32
        )
        owner = constant(entry // CHANNELS, tiles, xp.uint8)
        cell = xp.astype(state.cell, xp.uint8)[..., None]
        pose = xp.astype(NUM_TILES + state.facing * len(ITEMS) + state.held, xp.int8)[..., None]
        look = xp.where(owner == cell, pose, xp.astype(spread, xp.int8)[:, None])
        look = xp.where(owner == xp.flip(cell, axis=1), xp.flip(pose, axis=1) + _POSES, look)
        seen = _Signal(*(constant(row, tiles, xp.int8) for row in self._signals[:, entry])).read(
            look
        )
        urgent = xp.astype(self.max_steps - state.time < URGENT_STEPS, xp.int8)[:, None, None]
        clock = constant(entry % CHANNELS == URGENCY_CHANNEL, tiles, xp.int8)
        return xp.astype(seen + urgent * clock, xp.uint8)

    @cached_property
    def _signals(self) -> np.ndarray:
        """[5, D]: each field of `_Signal`, for each entry of the observation."""
        tiles, changing = self.kitchen.tiles.tolist(), self.kitchen.changing
        cells = [_signals(tile, cell in changing) for cell, tile in enumerate(tiles)]
        entries = [cell.get(k, _Signal(value=0)) for cell in cells for k in range(CHANNELS)]
        return np.array(entries, np.int8).T.copy()

    @cached_property
    def _spreader(self) -> np.ndarray:
        """[K, D]: which entries belong to each cell whose tile can change."""
        cells = np.eye(len(self.kitchen.tiles), dtype=np.float32)
        return cells[self.kitchen.changing].repeat(CHANNELS, axis=1)
