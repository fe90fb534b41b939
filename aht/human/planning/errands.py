"""The high-level actions of Carroll et al. (2019), each named by the pose that it goes to."""

from functools import lru_cache

from aht.human.planning.world import REMEMBERED, World
from aht.teammates.motion import UNREACHABLE
from aht_envs.overcooked.layouts import FULL_POT, NOTHING, ONION, PLATE, SOUP

_WANTED = {NOTHING: "OD", ONION: "P", PLATE: "P", SOUP: "S"}
"""By held item, the kinds of station to go to, as a layout spells them."""


class Errands:
    def __init__(self, world: World) -> None:
        moves = world.motion
        self.kitchen, self.ahead = moves.kitchen, world.ahead
        self.steps: list[list[int]] = moves.steps.tolist()
        self.stations = {
            sign: [goal for cell in self.kitchen.cells(sign) for goal in moves.goals(cell)]
            for sign in "ODPS"
        }
        self.goals = lru_cache(REMEMBERED)(self._goals)

    def within_reach(self, start: int, signs: str) -> list[int]:
        """The poses that face these kinds of station, nearest first."""
        steps = self.steps[start]
        goals = (goal for sign in signs for goal in self.stations[sign])
        return sorted((goal for goal in goals if steps[goal] < UNREACHABLE), key=steps.__getitem__)

    def _goals(self, start: int, held: int, tiles: bytes) -> list[int]:
        """Where a chef may go next. With nothing to do, it waits at the nearest pile or pot."""
        goals = self.within_reach(start, _WANTED[held])
        if held == ONION:
            goals = [goal for goal in goals if tiles[self.ahead[goal]] > FULL_POT]
        return goals or self.within_reach(start, "ODP")[:1] or [start]
