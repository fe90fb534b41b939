"""A* (Hart, Nilsson and Raphael, 1968), for every search that the planners make."""

from collections.abc import Callable, Hashable, Iterable
from heapq import heappop, heappush
from itertools import count
from typing import Generic, NamedTuple, TypeVar

Node = TypeVar("Node", bound=Hashable)
First = TypeVar("First")


class Route(NamedTuple, Generic[Node, First]):
    end: Node
    cost: int
    first: First | None
    """The label of its first edge, if it has any."""


def a_star(
    start: Node,
    edges: Callable[[Node], Iterable[tuple[Node, int, First]]],
    estimate: Callable[[Node], float],
    is_goal: Callable[[Node], bool],
    limit: int,
) -> Route[Node, First] | None:
    """A cheapest route to a goal, if `limit` expansions find one. `edges` gives (end, cost, label).

    The estimate must never be too high, but need not be consistent: a node that is reached more
    cheaply is expanded again. Ties go to the node that is further along, then to the older one.
    """
    age, best = count(), {start: 0}
    frontier: list[tuple[float, int, int, Node, First | None]] = [(0, 0, next(age), start, None)]
    while frontier:
        _, negated, _, node, first = heappop(frontier)
        if (spent := -negated) > best[node]:
            continue
        if is_goal(node):
            return Route(node, spent, first)
        if (limit := limit - 1) < 0:
            break
        for end, cost, label in edges(node):
            total = spent + cost
            if total < best.get(end, total + 1):
                best[end] = total
                origin = first if spent else label
                heappush(frontier, (total + estimate(end), -total, next(age), end, origin))
    return None
