"""Name the two games' teammates, their exact bounds, and the egos to compare a learner with."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aht.core.population import Policy
from aht.teammates.catalogue import ON_REQUEST, ROSTERS
from aht.theory import agents
from aht.theory.leader import Plan, best_plan, memories
from aht.theory.teacher import lesson, preference
from aht_envs.theory import Leading, Teaching


class KnownTeammate:
    """The roster of a game whose ego sits in seat 0 and may train with its one teammate."""

    BOUND_SOURCE = "exact"
    EXERCISE = True
    EGO_SEAT = 0

    def __init__(
        self, name: str, make: Callable[[Any], Policy], optimum: Callable[[Any], Any]
    ) -> None:
        self._name, self._make, self._optimum = name, make, optimum

    def scripted(self, game: Any) -> dict[str, Policy]:
        return {self._name: self._make(game)}

    def held_out(self, game: Any) -> dict[str, dict[str, float]]:
        """Returns cannot be shown as shares of an optimum that is not positive."""
        optimum = float(self._optimum(game))
        return {"test": {self._name: optimum} if optimum > 0 else {}}


def best_response(game: Leading) -> Policy:
    responses, epsilon = memories(game).responses, np.array(game.epsilon, np.float32)
    params = {"responses": responses.astype(np.int32), "epsilon": epsilon}
    return Policy(agents.BestResponder(len(game.matrix), game.memory), params)


def greedy_learner(game: Teaching) -> Policy:
    return Policy(agents.GreedyLearner(len(game.arms)), {"preference": preference(game)})


def optimal_teacher(game: Teaching) -> Policy:
    solved = lesson(game)
    params = {
        "successors": solved.successors,
        "choices": np.concatenate(solved.choices, dtype=np.int32),
        "offsets": np.cumsum([0, *map(len, solved.choices)], dtype=np.int32),
    }
    return Policy(agents.TabledTeacher(len(game.arms), game.rounds), params)


def _plan(game: Leading) -> Plan:
    return best_plan(game, game.rounds)


def _leader(rows: Sequence[int]) -> Policy:
    return Policy(agents.PlannedLeader(len(rows)), {"rows": np.array(rows, np.int32)})


ROSTERS[Leading] = KnownTeammate("best_response", best_response, lambda game: _plan(game).total)
ROSTERS[Teaching] = KnownTeammate("greedy_learner", greedy_learner, lambda game: lesson(game).value)
ON_REQUEST[Leading] = {
    "optimal_leader": lambda game: _leader([row for row, _ in _plan(game).path]),
    "never_lead": lambda game: _leader([game.first_history[-1]] * game.rounds),
    "jump": lambda game: _leader([_plan(game).target[0]] * game.rounds),
}
ON_REQUEST[Teaching] = {
    "optimal_teacher": optimal_teacher,
    "never_teach": lambda game: Policy(agents.AloofTeacher(), {}),
}
