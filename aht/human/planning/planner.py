"""What the planners share as agents: they see the whole kitchen, and search on the host."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Agent
from aht.human.planning.world import Moment
from aht.teammates.motion import pose
from aht_envs import Game
from aht_envs.arrays import Array, indices, namespace
from aht_envs.overcooked import Overcooked, OvercookedState
from aht_envs.overcooked.rules import INTERACT
from aht_envs.settings import Rule, checked

NUM_ACTIONS = INTERACT + 1
MAX_EXPANSIONS = 50_000
_ORDERS = Rule(low=2, high=3)  # With 1, a chef blocks the pot for good while the other serves.


class Sight(NamedTuple):
    """The state in seat order, so that both chefs break ties alike, and the viewer's seat."""

    seat: Array  # [B]
    poses: Array  # [B, 2]
    held: Array  # [B, 2]
    tiles: Array  # [B, C] int8


@dataclass(frozen=True)
class Planner(Agent):
    """Plans afresh at every step, so what it has cached never changes what it does."""

    on_host = True

    layout: str
    orders: int = 2
    """The soups that a plan must serve."""

    def __post_init__(self) -> None:
        checked("orders", self.orders, int, _ORDERS)

    @staticmethod
    def view(game: Game[Any], state: OvercookedState) -> Sight:
        xp = namespace(state.time)
        whole = (pose(state.cell, state.facing), state.held, state.tiles)
        seat = xp.zeros_like(state.cell) + indices(2, state.cell)
        return Sight(seat, *(xp.stack([array] * 2, axis=1) for array in whole))

    @property
    def noise_size(self) -> int:
        return NUM_ACTIONS

    def fits(self, game: Game[Any]) -> bool:
        return isinstance(game, Overcooked) and game.layout == self.layout

    def moments(self, sight: Sight) -> list[tuple[int, Moment]]:
        """Each player's seat, and where its search starts."""
        rows = zip(*(array.tolist() for array in sight), strict=True)
        return [
            (seat, Moment(tuple(poses), tuple(held), bytes(tiles), self.orders))
            for seat, poses, held, tiles in rows
        ]


@contextmanager
def undisturbed() -> Iterator[None]:
    """Hold back the garbage collector. A search's tuples form no cycles, but their number sets off
    sweeps of the whole heap, which take longer than the search."""
    if paused := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if paused:
            gc.enable()


def odds_of(actions: list[int | None], guesses: int) -> np.ndarray:
    """[B, A]: certain of each planned action; without one, even among the first `guesses`."""
    odds = np.zeros((len(actions), NUM_ACTIONS), np.float32)
    for row, action in zip(odds, actions, strict=True):
        row[slice(guesses) if action is None else action] = 1
    return odds / odds.sum(axis=1, keepdims=True)
