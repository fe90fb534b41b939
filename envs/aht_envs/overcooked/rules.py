"""The rules of Overcooked (Carroll et al., 2019), as JaxAHT plays it.

A step looks its interactions up in small tables.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from aht_envs.arrays import (
    Array,
    constant,
    count,
    draw_below,
    indices,
    lookup,
    namespace,
    one_hot,
    select,
)
from aht_envs.errors import UserError
from aht_envs.game import Game, Outcome, Spec
from aht_envs.overcooked import drawing
from aht_envs.overcooked.layouts import (
    COUNTER,
    DIRECTIONS,
    EMPTY_POT,
    FLOOR,
    FULL_POT,
    ITEMS,
    LAYOUTS,
    NOTHING,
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
    read_layout,
)
from aht_envs.overcooked.observation import Observer
from aht_envs.settings import rules, setting

UP, DOWN, RIGHT, LEFT, STAY, INTERACT = range(6)
DELIVERY_REWARD = 20.0


class OvercookedState(NamedTuple):
    """E kitchens of C cells. `layouts` defines the numbers of cells, items and tiles."""

    cell: Array  # [E, 2]
    facing: Array  # [E, 2]
    held: Array  # [E, 2]
    tiles: Array  # [E, C] int8
    time: Array  # [E]


def interact(tile: int, held: int) -> tuple[int, int, str | None]:
    """The tile and the held item after an interaction, and the weight that it earns."""
    if held == NOTHING and tile in (ONION_PILE, PLATE_PILE):
        return tile, ONION if tile == ONION_PILE else PLATE, "pile_reward"
    if held == NOTHING and COUNTER < tile < POT:
        return COUNTER, tile - COUNTER, "take_reward"
    if held != NOTHING and tile == COUNTER:
        return COUNTER + held, NOTHING, "drop_reward"
    if held == ONION and tile > FULL_POT:
        return tile - 1, NOTHING, "pot_reward"
    if held == PLATE and tile == READY_POT:
        return EMPTY_POT, SOUP, "soup_reward"
    return tile, NOTHING if (held, tile) == (SOUP, SERVING) else held, None


def _use(tile: Array, held: Array) -> Array:
    """The row of the interaction tables."""
    return tile * len(ITEMS) + held


_INTERACTIONS = [interact(tile, held) for tile, held in product(range(NUM_TILES), ITEMS)]
_TILE_AFTER, _HELD_AFTER = np.array([result[:2] for result in _INTERACTIONS], np.int32).T.copy()


def _weight(default: float, event: str) -> tuple[float, ...]:
    help = f"Shaping for {event}: one number for both seats, or one each."
    return setting((default,), help, low=-1000, high=1000)


@dataclass(frozen=True)
class Overcooked(Game[OvercookedState]):
    """Two chefs put three onions in a pot, wait, plate the soup and serve it."""

    layout: str
    max_steps: int = setting(400, "Steps after which an episode is cut off.", low=1, high=10_000)
    random_cells: bool = setting(True, "Start on random cells, not on the layout's 1 and 2.")
    start_cells: tuple[int, ...] | None = setting(
        None, "In place of 1 and 2: the row and column of seat 0, then of seat 1."
    )
    random_objects: bool = setting(True, "Start with random pots and hands, not empty ones.")
    facing: str = setting("random", "Where chefs face at first.", choices=("random", *DIRECTIONS))
    shaping: bool = setting(True, "Add a chef's own shaping to its reward.")
    pot_reward: tuple[float, ...] = _weight(0.5, "putting an onion in a pot")
    soup_reward: tuple[float, ...] = _weight(1.0, "taking a soup from a pot")
    pile_reward: tuple[float, ...] = _weight(0.1, "taking an onion or a plate from a pile")
    plate_reward: tuple[float, ...] = _weight(0.0, "taking a needed plate from a pile")
    take_reward: tuple[float, ...] = _weight(0.0, "taking an item from a counter")
    drop_reward: tuple[float, ...] = _weight(0.0, "putting an item on a counter")
    with_onion_reward: tuple[float, ...] = _weight(0.0, "any interact while holding an onion")
    with_plate_reward: tuple[float, ...] = _weight(0.0, "any interact while holding a plate")

    def __post_init__(self) -> None:
        object.__setattr__(self, "layout", "/".join(self.kitchen.rows))
        if self.start_cells is not None and self.random_cells:
            raise UserError("start_cells needs random_cells=false.")
        if not self.random_cells and not self._fixed_starts:
            raise UserError("random_cells=false needs the starts 1 and 2 in the layout.")
        for name in rules(self):
            if name.endswith("_reward") and len(weights := getattr(self, name)) > 2:
                raise UserError(f"{name} takes one number, or one per seat, not {len(weights)}.")

    @property
    def kitchen(self) -> Kitchen:
        return read_layout(self.layout)

    @cached_property
    def spec(self) -> Spec:
        low, high = self._observer.bounds()
        return Spec(
            num_seats=2,
            num_actions=6,
            observation_low=low,
            observation_high=high,
            max_steps=self.max_steps,
            reset_noise=5 + len(self.kitchen.cells("P")),
            short_episode=self.max_steps,
        )

    def reset(self, noise: Array) -> OvercookedState:
        xp, kitchen = namespace(noise), self.kitchen
        marked = np.array([self._fixed_starts], np.int32)
        starts = kitchen.random_starts if self.random_cells else marked
        cell = lookup(starts, draw_below(len(starts), noise[:, 0]))
        facing = draw_below(len(DIRECTIONS), noise[:, 1:3])
        if self.facing != "random":
            facing = xp.full_like(facing, DIRECTIONS.index(self.facing))
        held = draw_below(len(ITEMS) if self.random_objects else 1, noise[:, 3:5])
        progress = draw_below(NUM_TILES - POT if self.random_objects else 1, noise[:, 5:])
        empty, pots = constant(kitchen.tiles, noise), kitchen.tiles == EMPTY_POT
        latest_pot = constant(np.maximum(np.cumsum(pots) - 1, 0), noise)
        tiles = xp.where(empty == EMPTY_POT, empty - progress[:, latest_pot], empty)
        time = xp.zeros_like(cell[:, 0])
        return OvercookedState(cell, facing, held, xp.astype(tiles, xp.int8), time)

    def step(
        self, state: OvercookedState, actions: Array, noise: Array
    ) -> tuple[OvercookedState, Outcome]:
        xp = namespace(actions)
        facing = xp.where(actions < STAY, actions, state.facing)
        ahead = state.cell + lookup(np.array(self.kitchen.strides, np.int32), facing)
        faced = xp.astype(state.tiles[indices(len(ahead), ahead)[:, None], ahead], xp.int32)

        # Not interacting is the same as interacting with floor. Seat 1 finds what seat 0 leaves.
        used = xp.where(actions == INTERACT, faced, FLOOR)
        shared = (ahead[:, :1] == ahead[:, 1:]) & (used[:, :1] == used[:, 1:])
        left = lookup(_TILE_AFTER, _use(used[:, :1], state.held[:, :1]))
        used = xp.where(shared & (indices(2, used) == 1), left, used)
        use = _use(used, state.held)
        target, result = xp.where(used == FLOOR, -1, ahead), lookup(_TILE_AFTER, use)
        halfway = _put(state.tiles, target[:, 0], result[:, 0])
        tiles = _put(halfway, target[:, 1], result[:, 1])

        after = OvercookedState(
            cell=_move(
                state.cell, xp.where((actions < STAY) & (faced == FLOOR), ahead, state.cell)
            ),
            facing=facing,
            held=lookup(_HELD_AFTER, use),
            tiles=xp.where((tiles > READY_POT) & (tiles <= FULL_POT), tiles - 1, tiles),
            time=state.time + 1,
        )
        served = xp.astype(use == _use(SERVING, SOUP), xp.float32)
        reward = base = DELIVERY_REWARD * (served + xp.flip(served, axis=1))
        if self.shaping:
            reward = base + self._shaping(actions, use, state, after._replace(tiles=halfway))
        truncated = after.time >= self.max_steps
        return after, Outcome(reward, base, xp.zeros_like(truncated), truncated)

    def observe(self, state: OvercookedState) -> Array:
        return self._observer.read(state, np.arange(self.spec.observation_size))

    def observe_varying(self, state: OvercookedState) -> Array:
        return self._observer.read(state, self.spec.varying)

    def legal(self, state: OvercookedState) -> Array:
        xp = namespace(state.time)
        return xp.broadcast_to(constant(True, state.time, xp.bool), (len(state.time), 2, 6))

    def start_from(self, arrays: Mapping[str, np.ndarray]) -> OvercookedState:
        kitchen, given = self.kitchen, _checked_start(self.kitchen, arrays)
        cell, pots = given["agent_pos"] @ np.array([kitchen.width, 1], np.int32), kitchen.cells("P")
        if not np.isin(cell, list(kitchen.floor)).all():
            raise UserError("agent_pos must be floor cells, in the rooms that the chefs use.")
        if (cell[:, 0] == cell[:, 1]).any():
            raise UserError("In the initial state, the two chefs share a cell.")
        places = [divmod(pot, kitchen.width) for pot in pots]
        if (given.get("pot_pos", np.array(places)) != places).any():
            raise UserError(f"pot_pos must list this layout's pots in order: {places}.")
        tiles = np.tile(kitchen.tiles.astype(np.int8), (len(cell), 1))
        tiles[:, pots] = POT + given["pot_status"]
        time = np.zeros(len(cell), np.int32)
        return OvercookedState(cell, given["agent_dir"], given["agent_item"], tiles, time)

    def text(self, state: OvercookedState) -> str:
        return drawing.text(self, state)

    def draw(self, state: OvercookedState) -> Image:
        return drawing.draw(self, state)

    @property
    def _fixed_starts(self) -> list[int]:
        kitchen, given = self.kitchen, self.start_cells
        if given is None:
            return kitchen.marked_starts
        cells = {divmod(cell, kitchen.width): cell for cell in kitchen.floor}
        if given[:2] == given[2:] or not {given[:2], given[2:]} <= cells.keys():
            raise UserError(
                f"start_cells must be the rows and columns of two floor cells, not {list(given)}."
            )
        return [cells[given[0], given[1]], cells[given[2], given[3]]]

    @cached_property
    def _observer(self) -> Observer:
        return Observer(self.kitchen, self.max_steps)

    @cached_property
    def _weights(self) -> np.ndarray:
        """[2, uses]: each seat's shaping for each interaction."""
        earned = [getattr(self, name) if name else (0.0,) for *_, name in _INTERACTIONS]
        return np.array([(weights[0], weights[-1]) for weights in earned], np.float32).T.copy()

    def _shaping(
        self, actions: Array, use: Array, before: OvercookedState, halfway: OvercookedState
    ) -> Array:
        """Each seat's own shaping. `halfway` is what seat 0's interaction left."""
        xp, (_, uses) = namespace(use), self._weights.shape
        shaping = lookup(self._weights.ravel(), use + uses * indices(2, use))
        extras = [
            (weights, (actions == INTERACT) & (before.held == item))
            for item, weights in ((ONION, self.with_onion_reward), (PLATE, self.with_plate_reward))
            if any(weights)
        ]
        if any(self.plate_reward):
            needed = xp.stack([_plate_needed(before, 1), _plate_needed(halfway, 0)], axis=1)
            extras.append((self.plate_reward, needed & (use == _use(PLATE_PILE, NOTHING))))
        for weights, earned in extras:
            bonus = constant(np.resize(weights, 2), use, xp.float32)
            shaping = xp.where(earned, shaping + bonus, shaping)
        return shaping


@dataclass(frozen=True)
class CustomOvercooked(Overcooked):
    """Overcooked in a kitchen of the user's own."""

    layout: str = setting(
        LAYOUTS["cramped_room"],
        "Rows split by / or newlines: X counter, P pot, O onions, D plates, S serving, . floor.",
    )


def _put(tiles: Array, cell: Array, tile: Array) -> Array:
    """Set one tile in each kitchen; none where `cell` is negative."""
    xp = namespace(tiles)
    return xp.where(one_hot(cell, tiles.shape[1]), xp.astype(tile, xp.int8)[:, None], tiles)


def _move(cell: Array, wanted: Array) -> Array:
    """Neither chef moves if they would meet or swap."""
    swap = (wanted[:, 0] == cell[:, 1]) & (wanted[:, 1] == cell[:, 0])
    return select(swap | (wanted[:, 0] == wanted[:, 1]), cell, wanted)


def _plate_needed(state: OvercookedState, partner: int) -> Array:
    """Whether pots in use outnumber the partner's plates, with no plate on a counter."""
    in_use = count((state.tiles >= POT) & (state.tiles < EMPTY_POT))
    plates = count(state.held[:, partner, None] == PLATE)
    return (in_use > plates) & (count(state.tiles == COUNTER + PLATE) == 0)


def _checked_start(kitchen: Kitchen, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of an initial state as int32, once their shapes and ranges are right."""
    pots, corner = len(kitchen.cells("P")), (kitchen.height - 1, kitchen.width - 1)
    needed: dict[str, tuple[tuple[int, ...], int | tuple[int, int]]] = {
        "agent_pos": ((2, 2), corner),
        "agent_dir": ((2,), LEFT),
        "agent_item": ((2,), SOUP),
        "pot_status": ((pots,), EMPTY_POT - POT),
    }
    known = {**needed, "pot_pos": ((pots, 2), corner)}
    if not set(needed) <= set(arrays) <= set(known):
        raise UserError(f"An initial state needs {list(needed)}, not {list(arrays)}.")
    for name, array in arrays.items():
        shape, high = known[name]
        fits = array.shape == (*arrays["agent_pos"].shape[:1], *shape)
        if not fits or not np.isin(array, range(np.max(high) + 1)).all() or (array > high).any():
            raise UserError(f"{name} must have shape {shape} and integers from 0 to {high}.")
    return {name: array.astype(np.int32) for name, array in arrays.items()}
