"""Gift Refinements, with the rules and the map of Melting Pot's configuration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aht_envs.arrays import Array, constant, draw_below, indices, namespace, one_hot, select
from aht_envs.game import Outcome, Spec
from aht_envs.grids import avatars
from aht_envs.grids.arena import Arena, read, viewpoint
from aht_envs.grids.base import floats, horizon, zeros
from aht_envs.grids.board import NOWHERE, Beam, Board, cells_of, marked
from aht_envs.grids.drawing import Scene, Tile
from aht_envs.grids.lots import lots, odds
from aht_envs.settings import setting

SEATS, GRADES, CAPACITY = 6, 3, 15
_PLAN = """
###########################
#.........................#
#.S.........S.....S.....S.#
#........#................#
#........#..........#.....#
#........#..........#.....#
#........#######....#...S.#
#.S.##....#.........#.....#
#.........#..S............#
#.........#.....###.......#
#.........#...............#
#.......................S.#
#.S...###......########...#
#..####...................#
#.....#....#.....S........#
#.....#....#............S.#
#.....#.....#........#....#
#......#.....####....#....#
#.S.....#............#....#
#........#...S..........S.#
#.........#........#......#
#....#.............#......#
#....#.........########...#
#....#............#.......#
#.S......S.......S......S.#
#.........................#
###########################
"""
_MAP = np.array([list(row) for row in _PLAN.split()])
BOARD, SPAWNS = Board(_MAP == "#"), cells_of(_MAP == "S")
_FERTILE = (_MAP == ".").ravel()
GIFT = Beam.straight(BOARD, 5)


class GiftState(NamedTuple):
    """E boards of C cells."""

    position: Array  # [E, 6]
    facing: Array  # [E, 6]
    cooling: Array  # [E, 6]: steps for which it cannot fire
    inventory: Array  # [E, 6, 3]: tokens by grade, rawest first
    tokens: Array  # [E, C] bool
    beams: Array  # [E, 6, 5]: the cells that each agent has just lit
    events: Array  # [E, 18] bool
    time: Array  # [E]


@dataclass(frozen=True)
class GiftRefinements(Arena[GiftState]):
    """A token pays 1 when consumed, but multiplies each of the first two times it is given away."""

    max_steps: int = horizon(1000)
    view: str = viewpoint("local")
    cooldown: int = setting(3, "Steps for which a gift beam blocks the next.", low=1, high=10_000)
    regrow_rate: float = setting(0.0002, "Chance per step that a cell grows a token.", high=1)
    gift_multiplier: int = setting(5, "Finer tokens that a gift becomes.", low=1, high=CAPACITY)

    board = BOARD
    item_cells = cells_of(_FERTILE)
    events = ("gave", "received", "consumed")
    formula = "F gave_{i} & F(received_{i} & F consumed_{i})"
    thresholds = (0.5,) * SEATS

    @cached_property
    def spec(self) -> Spec:
        return self._spec(actions=9, item_planes=1, gauges=GRADES + 1, noise=(2 * SEATS, 1))

    def reset(self, noise: Array) -> GiftState:
        xp = namespace(noise)
        return GiftState(
            position=avatars.scatter(SPAWNS, noise[:, :SEATS]),
            facing=draw_below(4, noise[:, SEATS:]),
            cooling=zeros(noise, SEATS),
            inventory=zeros(noise, SEATS, GRADES),
            tokens=zeros(noise, BOARD.size, dtype=xp.bool),
            beams=zeros(noise, SEATS, GIFT.size) + NOWHERE,
            events=zeros(noise, 3 * SEATS, dtype=xp.bool),
            time=zeros(noise),
        )

    def step(self, state: GiftState, actions: Array, noise: Array) -> tuple[GiftState, Outcome]:
        xp, position = namespace(actions), state.position
        facing = avatars.turn(state.facing, actions)
        fired = (actions == avatars.FIRE) & (state.cooling == 0)
        beams, hits = avatars.shoot(GIFT, GIFT.path(position, facing, fired), position[:, None])
        inventory, gave = self._gifts(state.inventory, hits)
        received = xp.any(hits & gave[..., None], axis=1)

        position = avatars.walk(position, avatars.aim(BOARD, position, facing, actions))
        found = read(state.tokens, position)[..., None] & (indices(GRADES, actions) == 0)
        inventory = _capped(inventory + xp.astype(found, xp.int32))
        consuming = actions == avatars.SPECIAL
        eaten = xp.where(consuming, xp.sum(inventory, axis=-1, dtype=xp.int32), 0)
        grows = lots(noise[:, 0], BOARD.size) < odds(self.regrow_rate)
        grown = grows & constant(_FERTILE, grows, xp.bool)
        after = GiftState(
            position=position,
            facing=facing,
            cooling=avatars.cool(state.cooling, fired, self.cooldown),
            inventory=select(consuming, xp.zeros_like(inventory), inventory),
            tokens=(state.tokens & ~marked(position, BOARD.size)) | grown,
            beams=beams,
            events=xp.concat([gave, received, eaten > 0], axis=1),
            time=state.time + 1,
        )
        return after, self._outcome(eaten, eaten, after.time >= self.max_steps)

    def scene(self, state: GiftState) -> Scene:
        notes = ["/".join(map(str, held)) for held in state.inventory]
        return Scene.of(BOARD, state, {Tile.TOKEN: state.tokens}, notes)

    def _gifts(self, inventory: Array, hits: Array) -> tuple[Array, Array]:
        """The inventories after each agent in turn has given to the one it hit, and who gave."""
        xp, gave = namespace(inventory), []
        for seat in range(SEATS):
            held = inventory[:, seat] > 0
            gave.append(xp.any(hits[:, seat], axis=-1) & xp.any(held, axis=-1))
            raw = gave[-1] & held[:, 0]
            middle = gave[-1] & held[:, 1] & ~raw
            lost = xp.astype(xp.stack([raw, middle, gave[-1] & ~raw & ~middle], axis=1), xp.int32)
            finer = self.gift_multiplier * lost
            gained = xp.stack([0 * lost[:, 0], finer[:, 0], finer[:, 1] + lost[:, 2]], axis=1)
            giver = one_hot(constant(seat, hits), SEATS)[:, None]
            change = xp.where(hits[:, seat, :, None], gained[:, None], 0)
            inventory = _capped(inventory + xp.where(giver, -lost[:, None], change))
        return inventory, xp.stack(gave, axis=1)

    def _items(self, state: GiftState) -> Array:
        xp = namespace(state.tokens)
        return xp.astype(state.tokens, xp.int32)

    def _item_planes(self, items: Array) -> Sequence[Array]:
        return [items]

    def _gauges(self, state: GiftState) -> Sequence[Array]:
        held = [floats(state.inventory[..., grade]) / CAPACITY for grade in range(GRADES)]
        return [*held, avatars.readiness(state.cooling, self.cooldown)]


def _capped(inventory: Array) -> Array:
    return namespace(inventory).where(inventory > CAPACITY, CAPACITY, inventory)
