"""Lower bounds on the steps that two chefs need to serve their orders."""

from functools import lru_cache
from itertools import accumulate, product

from aht.human.planning.errands import Errands
from aht.human.planning.world import COOKING_STEPS, REMEMBERED, Moment
from aht.teammates.motion import FACINGS, UNREACHABLE
from aht_envs.overcooked.layouts import (
    COUNTER,
    EMPTY_POT,
    FULL_POT,
    NOTHING,
    ONION,
    PLATE,
    READY_POT,
    SOUP,
)

ONIONS_A_SOUP = EMPTY_POT - FULL_POT


class Estimates:
    """Carroll et al.'s heuristic counts walking. It leaves out cooking, which takes longer."""

    def __init__(self, errands: Errands) -> None:
        self.errands, self.pots = errands, errands.kitchen.cells("P")
        self.trips = {a + b: self._trip(a, b) for a, b in ("PS", "DP", "OP", "PO")}
        self._rounds = {NOTHING: "OP", ONION: "P", PLATE: "PSOP", SOUP: "SOP"}
        self._tour = lru_cache(REMEMBERED)(self._shortest_tour)
        self._walking = lru_cache(REMEMBERED)(self._count_walking)
        self._cooking = lru_cache(REMEMBERED)(self._count_cooking)

    def walking(self, moment: Moment) -> float:
        """The steps of the trips that nobody has begun, shared between the two chefs."""
        return self._walking(*moment[1:])

    def cooking(self, moment: Moment) -> int:
        """The steps until the last soup can have been cooked and served, if no counter is used."""
        (a, b), held, tiles, orders = moment
        onions = self._tour(a, self._rounds[held[0]]), self._tour(b, self._rounds[held[1]])
        return self._cooking(onions, tiles, orders - held.count(SOUP))

    def best(self, moment: Moment) -> float:
        return max(self.walking(moment), self.cooking(moment))

    def _count_walking(self, held: tuple[int, int], tiles: bytes, orders: int) -> float:
        full = sum(tiles[pot] <= FULL_POT for pot in self.pots)
        potted = sum(EMPTY_POT - tiles[pot] for pot in self.pots if tiles[pot] > FULL_POT)
        onions = held.count(ONION) + tiles.count(COUNTER + ONION) + potted
        to_serve = max(orders - held.count(SOUP), 0)
        to_plate = max(to_serve - held.count(PLATE) - tiles.count(COUNTER + PLATE), 0)
        to_fill = max(ONIONS_A_SOUP * (to_serve - full) - onions, 0)
        trips = self.trips
        return (to_serve * trips["PS"] + to_plate * trips["DP"] + to_fill * trips["OP"]) / 2

    def _count_cooking(self, first_onions: tuple[int, int], tiles: bytes, soups: int) -> int:
        """`first_onions` is the earliest step at which each chef can put an onion in a pot."""
        if soups <= 0:
            return 0
        pots = [*sorted(tiles[pot] for pot in self.pots), *[EMPTY_POT] * soups][:soups]
        lacking = list(accumulate(max(pot - FULL_POT, 0) for pot in pots))
        lap = self.trips["PO"] + self.trips["OP"]
        arrivals = sorted(first + n * lap for first in first_onions for n in range(lacking[-1]))
        taken: list[int] = []
        for pot, onions in zip(pots, lacking, strict=True):
            if not onions:
                taken.append(pot - READY_POT + 1)
                continue
            # Once every pot has had a soup, the next has to wait for one of them.
            free = taken[-len(self.pots)] + ONIONS_A_SOUP - 1 if len(taken) >= len(self.pots) else 0
            taken.append(max(arrivals[onions - 1], free) + COOKING_STEPS)
        return taken[-1] + self.trips["PS"]

    def _shortest_tour(self, start: int, signs: str) -> int:
        """The steps to use one station of each of these kinds in turn."""
        if not signs:
            return 0
        steps, goals = self.errands.steps[start], self.errands.stations[signs[0]]
        return min(steps[goal] + 1 + self._tour(goal, signs[1:]) for goal in goals)

    def _trip(self, source: str, target: str) -> int:
        """The cheapest plan from one kind of station to another; as the crow flies if none is."""
        errands = self.errands

        def cost(start: int, goal: int) -> int:
            if errands.steps[start][goal] < UNREACHABLE:
                return errands.steps[start][goal] + 1
            a, b = (divmod(end // FACINGS, errands.kitchen.width) for end in (start, goal))
            return abs(a[0] - b[0]) + abs(a[1] - b[1]) + 1

        pairs = product(errands.stations[source], errands.stations[target])
        return min(cost(*ends) for ends in pairs)
