"""One kitchen in plain Python values, which a search can step and hash in a microsecond or two."""

from functools import cache
from typing import NamedTuple

from aht.teammates.motion import FACINGS, motion
from aht_envs.overcooked.layouts import FULL_POT, NOTHING, READY_POT, SERVING
from aht_envs.overcooked.rules import INTERACT, STAY, interact

COOKING_STEPS = FULL_POT - READY_POT
REMEMBERED = 2**15
"""Entries in each cache that would otherwise grow with the length of play."""
_interact = cache(interact)


class Moment(NamedTuple):
    """A state of the game, without its clock."""

    poses: tuple[int, int]
    held: tuple[int, int]
    tiles: bytes
    orders: int
    """Soups that are yet to be served before the search is over."""


def is_served(moment: Moment) -> bool:
    return moment.orders <= 0


@cache
def cooking(steps: int) -> bytes:
    """What each tile becomes if it is left alone for some steps, for `bytes.translate`."""
    return bytes(max(t - steps, READY_POT) if READY_POT < t <= FULL_POT else t for t in range(256))


def collide(before: tuple[int, int], after: tuple[int, int]) -> bool:
    """Whether two chefs who go from these cells to those would meet or swap."""
    return after[0] == after[1] or (after[1], after[0]) == before


class World:
    """The game's step for one `Moment`. Interactions are the game's own."""

    def __init__(self, layout: str) -> None:
        self.motion = motion(layout)
        self.ahead: list[int] = self.motion.ahead.tolist()
        moved = self.motion.after.tolist()
        self.after = [[*row, pose, pose] for pose, row in enumerate(moved)]
        """By pose and action, the pose of a chef who is alone."""

    def move(self, poses: tuple[int, int], actions: tuple[int, int]) -> tuple[int, int]:
        (a, b), after = poses, self.after
        c, d = after[a][actions[0]], after[b][actions[1]]
        if collide((a // FACINGS, b // FACINGS), (c // FACINGS, d // FACINGS)):
            return a - a % FACINGS + c % FACINGS, b - b % FACINGS + d % FACINGS
        return c, d

    def step(self, moment: Moment, actions: tuple[int, int]) -> Moment:
        poses, held, tiles, orders = moment
        for seat in (0, 1):
            if actions[seat] == INTERACT:
                cell = self.ahead[poses[seat]]
                tile, item, _ = _interact(tiles[cell], held[seat])
                if item != held[seat]:
                    orders -= tile == SERVING and item == NOTHING
                    tiles = b"%b%c%b" % (tiles[:cell], tile, tiles[cell + 1 :])
                    held = (held[0], item) if seat else (item, held[1])
        if min(actions) < STAY:
            poses = self.move(poses, actions)
        return Moment(poses, held, tiles.translate(cooking(1)), orders)
