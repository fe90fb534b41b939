"""Commons Harvest, on the map of Melting Pot's `commons_harvest__partnership`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aht_envs.arrays import Array, constant, draw_below, lookup, namespace
from aht_envs.game import Outcome, Spec
from aht_envs.grids import avatars
from aht_envs.grids.arena import Arena, read, viewpoint
from aht_envs.grids.base import floats, horizon, zeros
from aht_envs.grids.board import NOWHERE, Beam, Board, cells_of, marked, numbered, walled
from aht_envs.grids.drawing import Scene, Tile
from aht_envs.grids.lots import lots, odds
from aht_envs.settings import setting

SEATS = 4
_REGROWTH = np.array([odds(chance) for chance in (0, 0.001, 0.005, *[0.025] * 11)], np.int32)
"""By the number of live apples within a distance of 2."""


def _map() -> tuple[Board, np.ndarray, np.ndarray]:
    """The board, its apples' cells and its outer spawns. The right half mirrors the left."""
    row, column = np.indices((18, 24))
    column = np.minimum(column, 23 - column)
    walls = walled(18, 24) | (np.isin(row, (7, 10, 12)) & (column == 11))
    walls |= (row == 9) & (column >= 7) | (row == 11) & (column != 10) | (row == 13) & (column >= 3)
    apples = row + column <= 4
    for centre_row, centre_column in (3, 8), (8, 3):
        apples |= abs(row - centre_row) + abs(column - centre_column) <= 2
    outer = (row >= 14) & (row + column >= 17)
    return Board(walls), cells_of(apples & ~walls), cells_of(outer & ~walls)


BOARD, TREES, OUTER_SPAWNS = _map()
_INNER_SPAWNS = [BOARD.cell(7, 7), BOARD.cell(7, 16)]
_TREE_AT = numbered(TREES, BOARD.size)
_ROWS, _COLUMNS = np.divmod(TREES, BOARD.shape[1])
_NEAR = np.hypot(_ROWS[:, None] - _ROWS, _COLUMNS[:, None] - _COLUMNS) <= 2
ZAP = Beam.zap(BOARD, 3)


class HarvestState(NamedTuple):
    """E orchards of 64 trees."""

    position: Array  # [E, 4]
    facing: Array  # [E, 4]
    cooling: Array  # [E, 4]: steps for which it cannot fire
    away: Array  # [E, 4]: steps until it returns
    apples: Array  # [E, 64] bool
    beams: Array  # [E, 4, 9]: the cells that each agent has just lit
    events: Array  # [E, 8] bool
    past: Array  # [E, 8] bool: the events of all steps so far
    time: Array  # [E]


@dataclass(frozen=True)
class Harvest(Arena[HarvestState]):
    """Apples regrow only near other apples, and a zap sends an agent far from them."""

    max_steps: int = horizon(1000)
    view: str = viewpoint("global")
    cooldown: int = setting(2, "Steps for which a zap blocks the next.", low=1, high=10_000)
    respawn_steps: int = setting(4, "Steps until a zapped agent returns.", low=1, high=10_000)

    board = BOARD
    item_cells = TREES
    events = ("apple", "zapped")
    formula = "G !zapped_{i} & F apple_{i}"
    thresholds = (0.8, 0.7, 0.3, 0.2)

    @cached_property
    def spec(self) -> Spec:
        return self._spec(actions=8, item_planes=1, gauges=1, noise=(SEATS + 2, 2 * SEATS + 1))

    def reset(self, noise: Array) -> HarvestState:
        xp = namespace(noise)
        inner = zeros(noise, 2) + constant(_INNER_SPAWNS, noise)
        return HarvestState(
            position=xp.concat([inner, avatars.scatter(OUTER_SPAWNS, noise[:, SEATS:])], axis=1),
            facing=draw_below(4, noise[:, :SEATS]),
            cooling=zeros(noise, SEATS),
            away=zeros(noise, SEATS),
            apples=~zeros(noise, len(TREES), dtype=xp.bool),
            beams=zeros(noise, SEATS, ZAP.size) + NOWHERE,
            events=zeros(noise, 2 * SEATS, dtype=xp.bool),
            past=zeros(noise, 2 * SEATS, dtype=xp.bool),
            time=zeros(noise),
        )

    def step(
        self, state: HarvestState, actions: Array, noise: Array
    ) -> tuple[HarvestState, Outcome]:
        xp, back = namespace(actions), state.away == 1
        standing = avatars.spawn(OUTER_SPAWNS, state.position, back, noise[:, :SEATS])
        facing = xp.where(back, draw_below(4, noise[:, SEATS:-1]), state.facing)
        facing = avatars.turn(facing, actions)
        position, fired, beams = _zaps(
            standing, facing, (actions == avatars.FIRE) & (state.cooling == 0)
        )
        zapped = position != standing
        position = avatars.walk(position, avatars.aim(BOARD, position, facing, actions))

        trees = lookup(_TREE_AT, position)
        ate = (trees >= 0) & read(state.apples, trees)
        apples = state.apples & ~marked(trees, len(TREES))
        near = xp.astype(floats(apples) @ constant(_NEAR, apples, xp.float32), xp.int32)
        events = xp.concat([ate, zapped], axis=1)
        after = HarvestState(
            position=position,
            facing=facing,
            cooling=avatars.cool(state.cooling, fired, self.cooldown),
            away=avatars.cool(state.away, zapped, self.respawn_steps),
            apples=apples | (lots(noise[:, -1], len(TREES)) < lookup(_REGROWTH, near)),
            beams=beams,
            events=events,
            past=state.past | events,
            time=state.time + 1,
        )
        fed, hit = state.past[:, :SEATS], state.past[:, SEATS:]
        handcrafted = floats(ate & ~fed & ~hit) - floats(zapped & ~hit)
        return after, self._outcome(handcrafted, ate, after.time >= self.max_steps)

    def scene(self, state: HarvestState) -> Scene:
        tiles = {Tile.GRASS: TREES, Tile.APPLE: TREES[state.apples]}
        return Scene.of(BOARD, state, tiles, [f"away {n}" if n else "" for n in state.away])

    def _items(self, state: HarvestState) -> Array:
        xp, trees = namespace(state.apples), constant(_TREE_AT[:-1], state.apples)
        return xp.astype(state.apples[:, trees] & (trees >= 0), xp.int32)

    def _item_planes(self, items: Array) -> Sequence[Array]:
        return [items]

    def _gauges(self, state: HarvestState) -> Sequence[Array]:
        return [avatars.readiness(state.cooling, self.cooldown)]


def _zaps(position: Array, facing: Array, trying: Array) -> tuple[Array, Array, Array]:
    """Where the agents are afterwards, who fired, and what each lit.

    They fire in seat order. One that is hit leaves at once, so it neither fires nor shields.
    """
    xp, fired, beams = namespace(position), [], []
    for seat in range(SEATS):
        fired.append(trying[:, seat] & (position[:, seat] != NOWHERE))
        path = ZAP.path(position[:, seat], facing[:, seat], fired[-1])
        lit, hit = avatars.shoot(ZAP, path, position)
        position = xp.where(hit, NOWHERE, position)
        beams.append(lit)
    return position, xp.stack(fired, axis=1), xp.stack(beams, axis=1)
