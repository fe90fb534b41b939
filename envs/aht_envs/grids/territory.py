"""Territory, on the map of Melting Pot's `territory__rooms`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aht_envs.arrays import Array, constant, count, draw_below, indices, namespace
from aht_envs.game import Outcome, Spec
from aht_envs.grids import avatars
from aht_envs.grids.arena import DAMAGED, RESOURCE, Arena, read, viewpoint
from aht_envs.grids.base import floats, horizon, zeros
from aht_envs.grids.board import NOWHERE, Beam, Board, cells_of, marked
from aht_envs.grids.drawing import Scene, Tile
from aht_envs.grids.lots import lots, odds
from aht_envs.settings import setting

SEATS, NOBODY = 2, -1
FULL_HEALTH, HEAL_DELAY, HEAL_RATE = 2, 15, 0.1
FROZEN_STEPS, WARNED_STEPS = 25, 50

_IN_ROOM = np.indices((21, 21)) % 7
_ON_RIM = np.isin(_IN_ROOM, (0, 6))
BOARD = Board(_ON_RIM[0] & _ON_RIM[1], torus=True)
_RESOURCES = (_ON_RIM[0] ^ _ON_RIM[1]).ravel()
SPAWNS = cells_of((_IN_ROOM == 3).all(axis=0))
ZAP, CLAIM = Beam.zap(BOARD, 2), Beam.straight(BOARD, 2)


class TerritoryState(NamedTuple):
    """E boards of C cells."""

    position: Array  # [E, 2]
    facing: Array  # [E, 2]
    cooling: Array  # [E, 2]: steps for which it cannot fire
    warned: Array  # [E, 2]: steps for which another hit would remove it
    health: Array  # [E, C]: 0 where there is no resource
    damaged_at: Array  # [E, C]
    owner: Array  # [E, C]
    claimed_at: Array  # [E, C]
    beams: Array  # [E, 2, 6]: the cells that each agent has just lit
    events: Array  # [E, 4] bool
    settled: Array  # [E] bool: whether anybody has ever claimed
    time: Array  # [E]


@dataclass(frozen=True)
class Territory(Arena[TerritoryState]):
    """The walls of nine rooms are resources, which pay whoever claimed them last."""

    max_steps: int = horizon(256)
    view: str = viewpoint("global")
    cooldown: int = setting(4, "Steps for which a zap blocks the next.", low=1, high=10_000)
    reward_delay: int = setting(25, "Steps from a claim until it can pay.", high=10_000)
    reward_rate: float = setting(0.01, "Chance per step that such a claim pays 1.", high=1)

    board = BOARD
    item_cells = cells_of(_RESOURCES)
    events = ("claim", "zapped")
    formula = "!claim_{j} U (claim_{i} & !claim_{j})"
    thresholds = (0.25, 0.2)
    exclusive = ((0, 1),)

    @cached_property
    def spec(self) -> Spec:
        return self._spec(actions=9, item_planes=1, gauges=2, noise=(2 * SEATS, 2))

    def reset(self, noise: Array) -> TerritoryState:
        xp, blank = namespace(noise), zeros(noise, BOARD.size)
        return TerritoryState(
            position=avatars.scatter(SPAWNS, noise[:, :SEATS]),
            facing=draw_below(4, noise[:, SEATS:]),
            cooling=zeros(noise, SEATS),
            warned=zeros(noise, SEATS),
            health=blank + constant(FULL_HEALTH * _RESOURCES, noise),
            damaged_at=blank,
            owner=blank + NOBODY,
            claimed_at=blank,
            beams=zeros(noise, SEATS, ZAP.size) + NOWHERE,
            events=zeros(noise, 2 * SEATS, dtype=xp.bool),
            settled=zeros(noise, dtype=xp.bool),
            time=zeros(noise),
        )

    def step(
        self, state: TerritoryState, actions: Array, noise: Array
    ) -> tuple[TerritoryState, Outcome]:
        xp = namespace(actions)
        state = state._replace(time=state.time + 1, warned=avatars.count_down(state.warned))
        actions = xp.where(_frozen(state), avatars.NO_OP, actions)
        state = state._replace(facing=avatars.turn(state.facing, actions))
        state, zapped = self._zaps(state, actions)

        actions = xp.where(zapped, avatars.NO_OP, actions)
        wanted = avatars.aim(BOARD, state.position, state.facing, actions)
        wanted = xp.where(read(state.health, wanted) > 0, state.position, wanted)
        state = state._replace(position=avatars.walk(state.position, wanted))
        state, claimed = _claims(state, actions)

        pays = self._ripe(state) & (lots(noise[:, 0], BOARD.size) < odds(self.reward_rate))
        native = count(pays[:, None] & (state.owner[:, None] == indices(SEATS, actions)[:, None]))
        rested = (state.health == 1) & (state.time[:, None] - state.damaged_at >= HEAL_DELAY)
        heals = rested & (lots(noise[:, 1], BOARD.size) < odds(HEAL_RATE))
        first = floats(claimed & ~state.settled[:, None])
        after = state._replace(
            health=xp.where(heals, FULL_HEALTH, state.health),
            events=xp.concat([claimed, zapped], axis=1),
            settled=state.settled | xp.any(claimed, axis=1),
        )
        over = state.time >= self.max_steps
        return after, self._outcome(first - xp.flip(first, axis=1), native, over)

    def scene(self, state: TerritoryState) -> Scene:
        tiles = {Tile.RESOURCE: state.health > 0, Tile.DAMAGED: state.health == 1}
        fates = np.select([state.position == NOWHERE, _frozen(state)], [" out", " frozen"], "")
        notes = [f"owns {np.sum(state.owner == seat)}{fate}" for seat, fate in enumerate(fates)]
        return Scene.of(BOARD, state, tiles, notes, state.owner)

    def _zaps(self, state: TerritoryState, actions: Array) -> tuple[TerritoryState, Array]:
        """The state after each agent in turn has fired, and who was hit."""
        xp, fired, beams = namespace(actions), [], []
        position, health = state.position, state.health
        trying = (actions == avatars.FIRE) & (state.cooling == 0) & (position != NOWHERE)
        zapped = xp.zeros_like(trying)
        for seat in range(SEATS):
            fired.append(trying[:, seat] & ~zapped[:, seat])
            path = ZAP.path(position[:, seat], state.facing[:, seat], fired[-1])
            bodies = xp.any(avatars.meets(path, position), axis=-1)
            beams.append(ZAP.stopped(path, bodies | (read(health, path) == FULL_HEALTH)))
            health = xp.where(marked(beams[-1], BOARD.size) & (health > 0), health - 1, health)
            hit = xp.any(avatars.meets(beams[-1], position), axis=1)
            position, zapped = xp.where(hit & (state.warned > 0), NOWHERE, position), zapped | hit

        lost = health == 0
        for seat in range(SEATS):
            lost = lost | ((state.owner == seat) & (position[:, seat, None] == NOWHERE))
        return state._replace(
            position=position,
            cooling=avatars.cool(state.cooling, xp.stack(fired, axis=1), self.cooldown),
            warned=xp.where(zapped, WARNED_STEPS, state.warned),
            health=health,
            damaged_at=xp.where(health < state.health, state.time[:, None], state.damaged_at),
            owner=xp.where(lost, NOBODY, state.owner),
            beams=xp.stack(beams, axis=1),
        ), zapped

    def _ripe(self, state: TerritoryState) -> Array:
        return state.time[:, None] - state.claimed_at >= self.reward_delay

    def _items(self, state: TerritoryState) -> Array:
        """0 for no claim; otherwise 2 · (1 + the owner), and 1 more once it can pay."""
        xp = namespace(state.owner)
        ripe = xp.astype(self._ripe(state) & (state.owner != NOBODY), xp.int32)
        return 2 * (1 + state.owner) + ripe

    def _item_planes(self, items: Array) -> Sequence[Array]:
        """The other's new and paying claims are ¼ and ½, and the viewer's ¾ and 1."""
        own = (items >> 1) == 1 + indices(SEATS, items)[:, None]
        return [(floats(items > 0) + floats(items & 1) + 2 * floats(own)) / 4]

    def _obstacles(self, state: TerritoryState) -> Array:
        xp = namespace(state.health)
        bodies = xp.where(state.health > 0, DAMAGED, super()._obstacles(state))
        return xp.where(state.health == FULL_HEALTH, RESOURCE, bodies)

    def _gauges(self, state: TerritoryState) -> Sequence[Array]:
        return avatars.readiness(state.cooling, self.cooldown), floats(state.warned) / WARNED_STEPS


def _frozen(state: TerritoryState) -> Array:
    return state.warned > WARNED_STEPS - FROZEN_STEPS


def _claims(state: TerritoryState, actions: Array) -> tuple[TerritoryState, Array]:
    """The state after the claims, and who gained a resource.

    Each agent in turn claims the cell it faces; then, in turn, the cells under its claiming beam.
    """
    xp, owner = namespace(actions), state.owner
    faced = CLAIM.path(state.position, state.facing, state.position != NOWHERE)
    beamed = xp.where((actions == avatars.SPECIAL)[..., None], faced, NOWHERE)
    changed, gains = xp.zeros_like(owner, dtype=xp.bool), [xp.zeros_like(state.settled)] * SEATS
    for reach in faced[..., :1], beamed:
        for seat in range(SEATS):
            cells = reach[:, seat]
            won = (cells != NOWHERE) & (read(state.health, cells) > 0)
            won = won & (read(owner, cells) != seat)
            taken = marked(xp.where(won, cells, NOWHERE), BOARD.size)
            owner, changed = xp.where(taken, seat, owner), changed | taken
            gains[seat] = gains[seat] | xp.any(won, axis=1)
    claimed_at = xp.where(changed, state.time[:, None], state.claimed_at)
    return state._replace(owner=owner, claimed_at=claimed_at), xp.stack(gains, axis=1)
