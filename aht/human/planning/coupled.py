"""Coupled planning (Carroll et al., 2019): plan for both chefs, and trust the other to follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from aht.core.agent import Decision, Inputs, register_agent, sample
from aht.core.backend import Params, backend_of
from aht.core.population import Policy
from aht.core.trees import tree_index
from aht.human.planning.errands import Errands
from aht.human.planning.estimates import Estimates
from aht.human.planning.joint import JointMotion, Pair
from aht.human.planning.planner import MAX_EXPANSIONS, Planner, Sight, odds_of, undisturbed
from aht.human.planning.search import Route, a_star
from aht.human.planning.world import REMEMBERED, Moment, World, cooking, is_served
from aht.teammates.motion import FACINGS
from aht_envs import UserError
from aht_envs.arrays import Array
from aht_envs.overcooked import Overcooked
from aht_envs.overcooked.layouts import COUNTER, POT

MAX_FLOOR = 64
_CLEARED = bytes(COUNTER if COUNTER < tile < POT else tile for tile in range(256))


class CoupledSearch:
    """A* over the game's states. An edge gives each chef an errand, and ends when one is done."""

    def __init__(self, layout: str) -> None:
        self.world = World(layout)
        self.errands, self.joint = Errands(self.world), JointMotion(self.world)
        self.estimates = Estimates(self.errands)
        self._routes = lru_cache(REMEMBERED)(self._route)

    def route(self, moment: Moment) -> Route[Moment, Pair] | None:
        """No errand touches a counter, so moments that differ only in those share a search."""
        return self._routes(moment._replace(tiles=moment.tiles.translate(_CLEARED)))

    def edges(self, moment: Moment) -> Iterator[tuple[Moment, int, Pair]]:
        """Where each pair of errands ends, after how many steps, and the first joint action."""
        poses, held, tiles, orders = moment
        choices = (self.errands.goals(poses[seat], held[seat], tiles) for seat in (0, 1))
        for goals in product(*choices):
            if plan := self.joint.plan(poses, goals):
                steps = len(plan.actions)
                walked = Moment(plan.last_poses, held, tiles.translate(cooking(steps - 1)), orders)
                yield self.world.step(walked, plan.actions[-1]), steps, plan.actions[0]

    @undisturbed()
    def _route(self, moment: Moment) -> Route[Moment, Pair] | None:
        return a_star(moment, self.edges, self.estimates.best, is_served, MAX_EXPANSIONS)


@lru_cache(maxsize=8)
def coupled_search(layout: str) -> CoupledSearch:
    return CoupledSearch(layout)


@register_agent
@dataclass(frozen=True)
class CoupledPlanner(Planner):
    """Plays its own half of the pair's quickest plan. Without a plan, it moves at random."""

    kind = "coupled_planner"

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        like = np.empty(inputs.legal.shape, np.float32)
        odds = backend_of(noise).on_host(self._odds, like, inputs.observation)
        return Decision(sample(odds, noise), odds, memory)

    def _odds(self, sight: Sight) -> np.ndarray:
        search = coupled_search(self.layout)
        routes = ((seat, search.route(moment)) for seat, moment in self.moments(sight))
        actions = [route.first[seat] if route and route.first else None for seat, route in routes]
        return odds_of(actions, guesses=FACINGS)


def coupled_planner(game: Overcooked, orders: int = 2) -> Policy:
    """The coupled planner of a kitchen, which looks `orders` soups ahead."""
    check_plannable(game, orders)
    return Policy(CoupledPlanner(game.layout, orders), {})


def check_plannable(game: Overcooked, orders: int) -> None:
    """Refuse a kitchen in which even two chefs who plan together would only move at random."""
    if not isinstance(game, Overcooked):
        raise UserError(f"The planners play Overcooked, not {type(game).__name__}.")
    planner, floor = CoupledPlanner(game.layout, orders), len(game.kitchen.floor)
    if floor > MAX_FLOOR:
        raise UserError(
            f"This kitchen has {floor} floor cells, and the planners' limit is {MAX_FLOOR}."
        )
    start = game.reset(np.zeros((1, game.spec.reset_noise)))  # Noise of 0 leaves everything empty.
    _, moment = planner.moments(tree_index(planner.view(game, start), 0))[0]
    search = coupled_search(game.layout)
    if search.route(moment._replace(orders=1)) is None:
        raise UserError(
            "The planners never use counters, and find no way to serve a soup in this kitchen "
            "without them."
        )
    if search.route(moment) is None:
        raise UserError(
            f"This kitchen is too large to plan {orders} soups ahead within the limit of "
            f"{MAX_EXPANSIONS:,} expansions."
        )
