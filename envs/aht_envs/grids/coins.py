"""Coins, as Melting Pot plays it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aht_envs.arrays import Array, draw_below, indices, namespace, select
from aht_envs.game import Outcome, Spec
from aht_envs.grids import avatars
from aht_envs.grids.arena import WALL, Arena, read, viewpoint
from aht_envs.grids.base import floats, horizon, zeros
from aht_envs.grids.board import Board, marked, walled
from aht_envs.grids.drawing import Scene, Tile
from aht_envs.grids.lots import lots, odds
from aht_envs.settings import setting

EMPTY, BARE, STONE, COIN = range(4)
"""What a cell holds. Spawns are bare and grow nothing; seat i's coins are COIN + i."""
_SMALLEST, _LARGEST = 10, 15
BOARD = Board(walled(_LARGEST + 2, _LARGEST + 2))


class CoinsState(NamedTuple):
    """E rooms, each in the top left corner of a board of C cells."""

    position: Array  # [E, 2]
    facing: Array  # [E, 2]
    ground: Array  # [E, C]
    events: Array  # [E, 4] bool
    time: Array  # [E]


@dataclass(frozen=True)
class Coins(Arena[CoinsState]):
    """Any coin pays its taker 1, but taking one of the other's colour costs the other 2."""

    max_steps: int = horizon(256)
    view: str = viewpoint("local")
    regrow_rate: float = setting(0.005, "Chance per step that an empty cell grows a coin.", high=1)

    board = BOARD
    item_cells = BOARD.floor
    events = ("took_own", "took_other")
    formula = "!took_other_{i} U took_own_{i}"
    thresholds = (0.4, 0.4)

    @cached_property
    def spec(self) -> Spec:
        return self._spec(actions=7, item_planes=2, gauges=1, noise=(5, 1))

    def reset(self, noise: Array) -> CoinsState:
        xp, cells = namespace(noise), indices(BOARD.size, noise)
        sides = _SMALLEST + draw_below(_LARGEST - _SMALLEST + 1, noise[:, :2])
        height, width = sides[:, :1], sides[:, 1:]
        row, column = cells // BOARD.shape[1], cells % BOARD.shape[1]
        inside = (row > 0) & (row <= height) & (column > 0) & (column <= width)
        spawns = xp.concat([BOARD.cell(2, width - 1), BOARD.cell(height - 1, 2)], axis=1)
        ground = xp.where(inside, zeros(noise, BOARD.size), STONE)
        return CoinsState(
            position=select(noise[:, 2] < 0.5, spawns, xp.flip(spawns, axis=1)),
            facing=draw_below(4, noise[:, 3:]),
            ground=xp.where(marked(spawns, BOARD.size), BARE, ground),
            events=zeros(noise, 4, dtype=xp.bool),
            time=zeros(noise),
        )

    def step(self, state: CoinsState, actions: Array, noise: Array) -> tuple[CoinsState, Outcome]:
        xp, ground, time = namespace(actions), state.ground, state.time + 1
        facing = avatars.turn(state.facing, actions)
        wanted = avatars.aim(BOARD, state.position, facing, actions)
        wanted = xp.where(read(ground, wanted) == STONE, state.position, wanted)
        position = avatars.walk(state.position, wanted)

        found, mine = read(ground, position), COIN + indices(2, ground)
        own, other = found == mine, found == xp.flip(mine, axis=0)
        ground = xp.where(marked(position, BOARD.size) & (ground >= COIN), EMPTY, ground)
        drawn = lots(noise[:, 0], BOARD.size)
        grows = (ground == EMPTY) & (drawn < odds(self.regrow_rate))
        ground = xp.where(grows, COIN + (drawn & 1), ground)

        after = CoinsState(position, facing, ground, xp.concat([own, other], axis=1), time)
        native = floats(own | other) - 2 * floats(xp.flip(other, axis=1))
        return after, self._outcome(floats(own) - floats(other), native, time >= self.max_steps)

    def scene(self, state: CoinsState) -> Scene:
        tiles = {Tile.WALL: state.ground == STONE, Tile.COIN: state.ground >= COIN}
        owners = np.maximum(state.ground - COIN, -1)
        return Scene.of(BOARD, state, tiles, ["", ""], owners)

    def _items(self, state: CoinsState) -> Array:
        return state.ground

    def _item_planes(self, items: Array) -> Sequence[Array]:
        seat = indices(2, items)[:, None]
        return items == COIN + seat, items == COIN + 1 - seat

    def _obstacles(self, state: CoinsState) -> Array:
        xp = namespace(state.ground)
        return xp.where(state.ground == STONE, WALL, xp.zeros_like(state.ground))

    def _gauges(self, state: CoinsState) -> Sequence[Array]:
        """Whether the other has just taken one of the viewer's coins."""
        return [namespace(state.events).flip(state.events[:, 2:], axis=1)]
