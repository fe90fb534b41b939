"""Joint motion plans: how two chefs go to their goals without being in each other's way."""

from functools import cache
from heapq import heappop, heappush
from itertools import product
from typing import NamedTuple, TypeAlias

from aht.human.planning.world import World, collide
from aht.teammates.motion import FACINGS, pose
from aht_envs.overcooked.rules import INTERACT, STAY

Pair: TypeAlias = tuple[int, int]


class JointPlan(NamedTuple):
    """It ends with the first interact."""

    actions: tuple[Pair, ...]
    last_poses: Pair
    """Where the chefs are before its last step."""


class JointMotion:
    """Makes each plan when it is first asked for, and keeps it."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.plan = cache(self._plan)
        self._solo, self._toward = cache(self._solo_plan), cache(self._moves_toward)

    def _plan(self, poses: Pair, goals: Pair) -> JointPlan | None:
        """From two poses to two goals, if the chefs can get past each other."""
        solos = [self._solo(*ends) for ends in zip(poses, goals, strict=True)]
        if plan := self._side_by_side(poses, solos):
            return plan
        if goals[0] // FACINGS != goals[1] // FACINGS:
            return self._around(poses, goals)
        turns = filter(None, (self._side_by_side(poses, solos, waiter) for waiter in (0, 1)))
        return min(turns, key=lambda plan: len(plan.actions), default=None)

    def _solo_plan(self, start: int, goal: int) -> list[int]:
        return [*self.world.motion.path(start, goal), INTERACT]

    def _side_by_side(
        self, poses: Pair, solos: list[list[int]], waiter: int | None = None
    ) -> JointPlan | None:
        """Run two plans together. A conflict holds up the `waiter`; without one, it is fatal."""
        done, actions = [0, 0], list[Pair]()
        while True:
            both = solos[0][done[0]], solos[1][done[1]]
            waits = waiter is not None and self._blocked(poses, both)
            if waits:
                both = (both[0], STAY) if waiter else (STAY, both[1])
            if self._blocked(poses, both):
                return None
            actions.append(both)
            if INTERACT in both:
                return JointPlan(tuple(actions), poses)
            poses = self.world.move(poses, both)
            done = [n + (not waits or seat != waiter) for seat, n in enumerate(done)]

    def _blocked(self, poses: Pair, actions: Pair) -> bool:
        wanted = self.world.after[poses[0]][actions[0]], self.world.after[poses[1]][actions[1]]
        return collide(_cells(poses), _cells(wanted))

    def _around(self, poses: Pair, goals: Pair) -> JointPlan | None:
        """Follow a shortest path over pairs of cells. The first to arrive turns and interacts."""
        toward, walk, at = self._toward(_cells(goals)), list[Pair](), poses
        if _cells(poses) not in toward:
            return None
        while _cells(at) != _cells(goals):
            walk.append(toward[_cells(at)])
            at = self.world.move(at, walk[-1])
        solos = []
        for seat, goal in enumerate(goals):
            moves = [both[seat] for both in walk]
            while moves and moves[-1] == STAY:
                moves.pop()
            solos.append([*moves, *self._solo(at[seat], goal)])
        return self._side_by_side(poses, solos)

    def _moves_toward(self, goals: Pair) -> dict[Pair, Pair]:
        """The first joint move from each pair of cells, by Dijkstra's search back from the goals.

        A step costs the number of chefs who move. Of equal paths, the quicker wins.
        """
        kitchen, after = self.world.motion.kitchen, self.world.after
        entries: dict[int, list[Pair]] = {cell: [(cell, STAY)] for cell in kitchen.floor}
        for cell, move in product(sorted(kitchen.floor), range(FACINGS)):
            if (end := after[pose(cell, move)][move] // FACINGS) != cell:
                entries[end].append((cell, move))
        found: dict[Pair, Pair] = {}
        frontier = [(0, 0, goals, (STAY, STAY))]
        while frontier:
            cost, steps, cells, moves = heappop(frontier)
            if cells in found:
                continue
            found[cells] = moves
            for (a, first), (b, second) in product(entries[cells[0]], entries[cells[1]]):
                if a != b and (a, b) not in found and not collide((a, b), cells):
                    movers = (first != STAY) + (second != STAY)
                    heappush(frontier, (cost + movers, steps + 1, (a, b), (first, second)))
        return found


def _cells(poses: Pair) -> Pair:
    return poses[0] // FACINGS, poses[1] // FACINGS
