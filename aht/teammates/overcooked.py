"""The scripted cooks of the JaxAHT benchmark, quirks included.

A role is a table from situation to errand, so all cooks of a kitchen act as one bank.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, register_agent, sample
from aht.core.backend import Params
from aht.core.population import Policy
from aht_envs import Game
from aht_envs.arrays import Array, constant, count, indices, lookup, namespace, one_hot, select
from aht_envs.overcooked import TASKS, Overcooked, OvercookedState
from aht_envs.overcooked.layouts import (
    COUNTER,
    FLOOR,
    FULL_POT,
    ITEMS,
    NOTHING,
    ONION,
    ONION_PILE,
    PLATE,
    PLATE_PILE,
    POT,
    READY_POT,
    SERVING,
    SOUP,
    read_layout,
)
from aht_envs.overcooked.rules import DOWN, INTERACT, LEFT, RIGHT, STAY, UP

WAIT, FETCH_ONION, FETCH_PLATE, FILL_POT, TAKE_SOUP, SERVE = range(6)
COUNTER_CHANCES = {"independent": (0, 0.4, 0.6), "onion": (0, 0.1, 0.9), "plate": (0, 0.1, 0.9)}

BOUND_SOURCE = "JaxAHT's estimate"
BOUNDS: dict[str, dict[str, float]] = {
    "cramped_room": {
        "independent_agent_0.4": 158.75,
        "independent_agent_0": 132.5,
        "onion_agent_0.1": 83.13,
        "plate_agent_0.1": 137.5,
    },
    "asymm_advantages": {
        "independent_agent_0": 257.5,
        "onion_agent_0": 199.69,
        "plate_agent_0": 191.25,
    },
    "coord_ring": {"independent_agent_0": 136.25, "onion_agent_0": 38.13, "plate_agent_0": 67.5},
    "forced_coord": {"independent_agent_0.6": 61.88},
    "counter_circuit": {
        "independent_agent_0": 65.0,
        "onion_agent_0": 62.5,
        "plate_agent_0": 56.25,
        "onion_agent_0.9": 46.25,
        "plate_agent_0.9": 55.31,
    },
}
_FAR, _UNLISTED = 100, 101


class Scene(NamedTuple):
    """What an observation shows, without its one-hot coding."""

    tiles: Array  # [B, C]
    cell: Array  # [B], as are the rest
    facing: Array
    held: Array
    partner_cell: Array
    partner_held: Array


@register_agent
@dataclass(frozen=True)
class Cook(Agent):
    """Runs the situation's `errand` or, with its `counter_chance`, goes to an empty counter.

    It tosses every coin afresh on every step and never searches for a path.
    """

    kind = "overcooked_cook"

    layout: str

    @staticmethod
    def view(game: Game[Any], state: OvercookedState) -> Scene:
        xp = namespace(state.time)
        partner = (xp.flip(array, axis=1) for array in (state.cell, state.held))
        tiles = xp.stack([state.tiles] * 2, axis=1)
        return Scene(tiles, state.cell, state.facing, state.held, *partner)

    @property
    def noise_size(self) -> int:
        return 6

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, scene = namespace(noise), inputs.observation
        soup_lies = xp.any((scene.tiles == READY_POT) | (scene.tiles == COUNTER + SOUP), axis=1)
        soup_exists = soup_lies | (scene.held == SOUP) | (scene.partner_held == SOUP)
        pot_open = xp.any(scene.tiles > FULL_POT, axis=1)
        situation = 4 * scene.held + 2 * xp.astype(soup_exists, xp.int32)
        situation = situation + xp.astype(pot_open, xp.int32)
        errand = params["errand"][situation]
        chance = xp.astype(params["counter_chance"][situation], xp.float32)[:, None]

        targets = xp.stack([*self._targets(scene, errand), *self._counters(scene)], axis=1)
        plans = self._use(scene, xp.reshape(targets, (-1, 2, 2)))
        stay = xp.astype(indices(6, errand) == STAY, xp.float32)
        policy = (1 - chance) * select(errand == WAIT, stay[None], plans[:, 0])
        policy = policy + chance * plans[:, 1]
        return Decision(sample(policy, noise), policy, memory)

    @cached_property
    def _size(self) -> int:
        """The number of cells. It also names a phantom cell, which lies below the grid."""
        return len(read_layout(self.layout).tiles)

    @cached_property
    def _neighbours(self) -> np.ndarray:
        """[C + 1, 4]. The corner cell 0, which is always blocked, stands for off the grid."""
        kitchen = read_layout(self.layout)
        grid = np.pad(np.arange(self._size).reshape(kitchen.height, kitchen.width), 1)
        around = np.stack([grid[:-2, 1:-1], grid[2:, 1:-1], grid[1:-1, 2:], grid[1:-1, :-2]], -1)
        return np.pad(around.reshape(-1, 4), [(0, 1), (0, 0)]).astype(np.int32)

    @cached_property
    def _routes(self) -> tuple[np.ndarray, np.ndarray]:
        """[C + 1, C + 1] each: the distance between cells, and the first move, rows first."""
        row, column = np.divmod(np.arange(self._size + 1), read_layout(self.layout).width)
        down, right = row - row[:, None], column - column[:, None]
        move = np.select([down < 0, down > 0, right > 0, right < 0], [UP, DOWN, RIGHT, LEFT], STAY)
        return (abs(down) + abs(right)).astype(np.int32), move.astype(np.int32)

    def _targets(self, scene: Scene, errand: Array) -> tuple[Array, Array]:
        """The two cells between which a coin chooses for each errand."""
        xp, tiles = namespace(errand), scene.tiles
        sources, padding = self._sources(scene, errand == FETCH_ONION)
        at_pot = (errand == FILL_POT) | (errand == TAKE_SOUP)
        listed = select(at_pot, tiles >= POT, select(errand == SERVE, tiles == SERVING, sources))
        unfit = select(errand == FILL_POT, tiles <= FULL_POT, tiles != READY_POT) & at_pot[:, None]
        distance = xp.where(unfit, _FAR, lookup(self._routes[0], scene.cell)[:, :-1])
        nearest, second, tied = self._nearest_two(distance, listed)
        # A nearest cell with no equal competes with the list's first entry, whatever that is.
        first = xp.min(xp.where(listed, indices(self._size, errand), self._size), axis=1)
        repeated = ~at_pot & (errand != SERVE) & (nearest == padding)
        return nearest, xp.where(tied, second, xp.where(repeated, nearest, first))

    def _sources(self, scene: Scene, onions: Array) -> tuple[Array, Array]:
        """The first n + 2 cells with one of the n piles or with the item, even in the partner's
        hands; and the first pile where its copies pad that list, else −1."""
        xp, kitchen = namespace(onions), read_layout(self.layout)
        facts = [
            (ONION, ONION_PILE, len(kitchen.cells("O")) + 2, kitchen.cells("O")[0]),
            (PLATE, PLATE_PILE, len(kitchen.cells("D")) + 2, kitchen.cells("D")[0]),
        ]
        item, pile, length, first_pile = (
            xp.where(onions, constant(of_onions, onions), constant(of_plates, onions))
            for of_onions, of_plates in zip(*facts, strict=True)
        )
        tiles = xp.astype(scene.tiles, xp.int32)
        carried = one_hot(xp.where(scene.partner_held == item, scene.partner_cell, -1), self._size)
        found = (tiles == pile[:, None]) | (tiles == COUNTER + item[:, None]) | carried
        place = xp.cumulative_sum(xp.astype(found, xp.int32), axis=1, dtype=xp.int32)
        return found & (place <= length[:, None]), xp.where(place[:, -1] < length, first_pile, -1)

    def _counters(self, scene: Scene) -> tuple[Array, Array]:
        """Likewise for empty counters, whose list starts with the phantom, not the corner."""
        xp = namespace(scene.cell)
        listed = (scene.tiles == COUNTER) & (indices(self._size, scene.cell) > 0)
        distance = lookup(self._routes[0], scene.cell)[:, :-1]
        nearest, second, tied = self._nearest_two(distance, listed)
        return nearest, xp.where(tied, second, self._size)

    def _nearest_two(self, distance: Array, listed: Array) -> tuple[Array, Array, Array]:
        """The two nearest listed cells, or the phantom for each one lacking, and if they tie."""
        xp, span = namespace(distance), self._size + 1
        lacking = _UNLISTED * span + self._size
        rank = xp.where(listed, distance * span + indices(self._size, distance), lacking)
        best = xp.min(rank, axis=1)
        second = xp.min(xp.where(rank > best[:, None], rank, lacking), axis=1)
        return best % span, second % span, best // span == second // span

    def _use(self, scene: Scene, targets: Array) -> Array:
        """Action probabilities [B, K, 6] for K pairs of targets [B, K, 2].

        A cook faces or uses the target that it draws if that is beside it. Otherwise it draws
        again, and walks toward the result.
        """
        xp, route = namespace(targets), scene.cell[:, None, None] * (self._size + 1) + targets
        distance, toward = (lookup(table.ravel(), route) for table in self._routes)
        toward = xp.where(toward == scene.facing[:, None, None], INTERACT, toward)
        beside = (distance == 1)[..., None]
        at_once, away = (xp.astype(x, xp.float32) for x in (beside & one_hot(toward, 6), ~beside))

        def mean(pair: Array) -> Array:
            return (pair[:, :, 0] + pair[:, :, 1]) / 2

        return mean(at_once) + mean(away) * mean(self._walk(scene, targets))

    def _walk(self, scene: Scene, targets: Array) -> Array:
        """Head for each target's first free neighbour; when blocked, take any free move or stay."""
        xp, goal = namespace(targets), targets
        around = lookup(self._neighbours, targets)
        free = xp.reshape(_is_free(scene, xp.reshape(around, (len(goal), -1))), around.shape)
        for side in (LEFT, RIGHT, DOWN, UP):
            goal = xp.where(free[..., side], around[..., side], goal)
        route = scene.cell[:, None, None] * (self._size + 1) + goal
        wanted = one_hot(lookup(self._routes[1].ravel(), route), 6)

        moves = _is_free(scene, lookup(self._neighbours, scene.cell))
        always = xp.ones_like(moves[:, :1])
        allowed = xp.concat([moves, always, ~always], axis=1)[:, None, None]
        options = select(xp.any(wanted & allowed, axis=-1), wanted, allowed)
        return xp.astype(options, xp.float32) / xp.astype(count(options), xp.float32)[..., None]


def _is_free(scene: Scene, cells: Array) -> Array:
    """For cells [B, K]. A cook takes a counter with soup for floor, and its own cell for blocked
    while it holds an onion or a plate."""
    tile = scene.tiles[indices(len(cells), cells)[:, None], cells]
    laden = ((scene.held == ONION) | (scene.held == PLATE))[:, None]
    taken = (cells == scene.partner_cell[:, None]) | (laden & (cells == scene.cell[:, None]))
    return ((tile == FLOOR) | (tile == COUNTER + SOUP)) & ~taken


def _plan(role: str, chance: float, held: int, soup: bool, pot_open: bool) -> tuple[int, float]:
    """A role's errand in one situation, and the chance that it seeks a counter instead."""
    if held == NOTHING:
        if role == "plate" or (role == "independent" and soup):
            return FETCH_PLATE, 0
        return FETCH_ONION if role == "onion" or pot_open else WAIT, 0
    if role != "independent" and (role == "onion") != (held == ONION):
        return WAIT, 0  # A specialist never puts down what is not its business.
    if held == ONION:
        return FILL_POT, chance if role == "onion" or pot_open else 1
    if held == PLATE:
        return TAKE_SOUP if soup else WAIT, chance
    return SERVE, 0


def cook(game: Overcooked, role: str, counter_chance: float) -> Policy:
    """An `onion`, `plate` or `independent` cook."""
    situations = product(ITEMS, (False, True), (False, True))
    errands, chances = zip(*(_plan(role, counter_chance, *s) for s in situations), strict=True)
    params = {
        "errand": np.array(errands, np.int32),
        "counter_chance": np.array(chances, np.float32),
    }
    return Policy(Cook(game.layout), params)


def scripted(game: Overcooked) -> dict[str, Policy]:
    """The nine cooks, under the benchmark's names."""
    return {
        f"{role}_agent_{chance}": cook(game, role, chance)
        for role, chances in COUNTER_CHANCES.items()
        for chance in chances
    }


def held_out(game: Overcooked) -> dict[str, dict[str, float]]:
    """Each test teammate's bound, which holds only for the benchmark's kitchens and dynamics."""
    for task, bounds in BOUNDS.items():
        if dynamics(TASKS[task]) == dynamics(game):
            return {"test": dict(bounds)}
    return {}


def dynamics(game: Overcooked) -> dict[str, Any]:
    """Everything that base returns depend on."""
    options = ("layout", "max_steps", "random_cells", "start_cells", "random_objects", "facing")
    return {"game": "Overcooked"} | {key: getattr(game, key) for key in options}
