"""Planning against a model (Carroll et al., 2019): plan for one chef beside a predicted partner."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aht.core.agent import Decision, Inputs, register_agent, sample
from aht.core.backend import Params, backend_of
from aht.core.population import Policy
from aht.human.planning.coupled import check_plannable, coupled_search
from aht.human.planning.partner import Partner, Streak, lengthened
from aht.human.planning.planner import (
    MAX_EXPANSIONS,
    NUM_ACTIONS,
    Planner,
    Sight,
    odds_of,
    undisturbed,
)
from aht.human.planning.search import Route, a_star
from aht.human.planning.world import REMEMBERED, Moment, is_served
from aht.teammates.clones.overcooked import PATIENCE, CookClone
from aht_envs import UserError
from aht_envs.arrays import Array
from aht_envs.overcooked import Overcooked
from aht_envs.overcooked.rules import INTERACT

MAX_WALK_EXPANSIONS = 200
"""After these, a goal counts as blocked by the partner."""

Node: TypeAlias = tuple[Moment, Streak]


class ModelSearch:
    """An outer A* over one chef's errands. An inner A* over its six actions walks each of them."""

    def __init__(self, layout: str, partner: Partner) -> None:
        shared = coupled_search(layout)
        self.world, self.errands, self.estimates = shared.world, shared.errands, shared.estimates
        self.partner, self.seat = partner, 1 - partner.seat
        self.route = lru_cache(REMEMBERED)(self._route)
        self.edges = lru_cache(REMEMBERED)(self._edges)

    def step(self, node: Node, action: int) -> Node:
        """The game's step, with the model in the other seat."""
        return self._step(node, action, self.partner.action(*node))

    def _step(self, node: Node, action: int, theirs: int) -> Node:
        (moment, streak), other = node, self.partner.seat
        after = self.world.step(moment, (action, theirs) if other else (theirs, action))
        return after, lengthened(streak, theirs, after.poses[other] != moment.poses[other])

    def _steps(self, node: Node) -> Iterator[tuple[Node, int, int]]:
        theirs = self.partner.action(*node)
        return ((self._step(node, action, theirs), 1, action) for action in range(NUM_ACTIONS))

    def _walk(self, start: Node, goal: int) -> Route[Node, int] | None:
        seat, steps = self.seat, self.errands.steps
        return a_star(
            start,
            self._steps,
            lambda node: steps[node[0].poses[seat]][goal],
            lambda node: node[0].poses[seat] == goal,
            MAX_WALK_EXPANSIONS,
        )

    def _edges(self, node: Node) -> list[tuple[Node, int, int]]:
        """Where each errand ends, after how many steps, and the first action."""
        poses, held, tiles, _ = node[0]
        goals = self.errands.goals(poses[self.seat], held[self.seat], tiles)
        return [
            (self.step(end, INTERACT), steps + 1, INTERACT if first is None else first)
            for end, steps, first in filter(None, (self._walk(node, goal) for goal in goals))
        ]

    @undisturbed()
    def _route(self, start: Node) -> Route[Node, int] | None:
        estimate = self.estimates.best
        return a_star(
            start,
            self.edges,
            lambda node: estimate(node[0]),
            lambda node: is_served(node[0]),
            MAX_EXPANSIONS,
        )


Frozen: TypeAlias = tuple[tuple[str, tuple[int, ...], bytes], ...]
"""Parameters that can be hashed: each array's name, shape and float32 values."""


@lru_cache(maxsize=8)
def model_search(clone: CookClone, frozen: Frozen, seat: int) -> ModelSearch:
    params = {name: np.frombuffer(data, np.float32).reshape(shape) for name, shape, data in frozen}
    return ModelSearch(clone.kitchen, Partner(clone, params, 1 - seat))


class Watched(NamedTuple):
    """What a planner remembers of its partner, to know when the model would be stuck."""

    pose: Array
    """[B]: at the previous step; −1 if that was the first."""
    streak: Array
    """[B, PATIENCE]: a `Streak`, padded with −1."""


@register_agent
@dataclass(frozen=True)
class ModelPlanner(Planner):
    """Its parameters are the clone's. Without a plan, it takes any action but interact."""

    kind = "model_planner"
    reads_teammate_actions = True

    model: tuple[tuple[str, Any], ...] = ()
    """The fields of the `CookClone`."""

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Watched:
        return Watched(np.full(players, -1, np.int32), np.full((players, PATIENCE), -1, np.int32))

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        like = (np.empty(inputs.legal.shape, np.float32), self.initial_memory(len(noise)))
        odds, memory = backend_of(noise).on_host(self._decide, like, params, memory, inputs)
        return Decision(sample(odds, noise), odds, memory)

    def search(self, params: Params, seat: int) -> ModelSearch:
        """The search for the planner in `seat`, with all that it has cached."""
        frozen = ((k, v.shape, v.astype(np.float32).tobytes()) for k, v in sorted(params.items()))
        return model_search(CookClone(**dict(self.model)), tuple(frozen), seat)

    def _decide(
        self, params: Params, watched: Watched, inputs: Inputs
    ) -> tuple[np.ndarray, Watched]:
        sight: Sight = inputs.observation
        searches = {seat: self.search(params, seat) for seat in set(sight.seat.tolist())}
        actions, memory = [], self.initial_memory(len(sight.seat))
        for row, (seat, moment) in enumerate(self.moments(sight)):
            streak, pose = None, moment.poses[1 - seat]
            if not inputs.start[row]:
                before = tuple(action for action in watched.streak[row].tolist() if action >= 0)
                action = int(inputs.others_previous_actions[row, 0])
                streak = lengthened(before, action, pose != watched.pose[row])
                memory.pose[row], memory.streak[row, : len(streak)] = pose, streak
            route = searches[seat].route((moment, streak))
            actions.append(route.first if route else None)
        return odds_of(actions, guesses=INTERACT), memory


def model_planner(game: Overcooked, clone: Policy, orders: int = 2) -> Policy:
    """The planner against any feed-forward clone of this kitchen."""
    check_plannable(game, orders)
    model = getattr(clone, "agent", None)
    if not isinstance(model, CookClone) or model.body.recurrent or not model.fits(game):
        raise UserError("A planner's model must be a feed-forward clone made for its kitchen.")
    fields = tuple(asdict(model).items())
    return Policy(ModelPlanner(game.layout, orders, fields), clone.params)
