"""The known teammates of the two games, and the optimal play beside them, as agents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, register_agent
from aht.core.backend import Params
from aht.core.trees import tree_map
from aht.theory.teacher import favourites
from aht_envs import Game
from aht_envs.arrays import Array, constant, draw_allowed, indices, namespace, one_hot
from aht_envs.theory import Leading, Teaching


class _Informed(Agent):
    """It reads the state, which these games keep no secret."""

    @staticmethod
    def view(game: Game[Any], state: Any) -> Any:
        return tree_map(lambda field: namespace(field).stack([field] * 2, axis=1), state)

    @property
    def noise_size(self) -> int:
        return 1


@register_agent
@dataclass(frozen=True)
class BestResponder(_Informed):
    """Looks up the best column against the remembered rows; with odds `epsilon`, picks any."""

    kind = "best_responder"

    rows: int
    memory: int

    def fits(self, game: Game[Any]) -> bool:
        size = (self.rows, self.memory)
        return isinstance(game, Leading) and (len(game.matrix), game.memory) == size

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, history = namespace(noise), inputs.observation.history
        place_values = constant(self.rows ** np.arange(self.memory)[::-1], noise)
        number = xp.sum((history + 1) * place_values, axis=1, dtype=xp.int32)
        best = _odds(one_hot(params["responses"][number], inputs.legal.shape[1]), inputs)
        odds = (1 - params["epsilon"]) * best + params["epsilon"] * _odds(inputs.legal, inputs)
        return _draw(odds, noise, memory)


@register_agent
@dataclass(frozen=True)
class PlannedLeader(_Informed):
    """Plays a fixed list of rows."""

    kind = "planned_leader"

    rounds: int

    def fits(self, game: Game[Any]) -> bool:
        return isinstance(game, Leading) and game.rounds == self.rounds

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        row = params["rows"][inputs.observation.time]
        return _draw(_odds(one_hot(row, inputs.legal.shape[1]), inputs), noise, memory)


@register_agent
@dataclass(frozen=True)
class GreedyLearner(_Informed):
    """Pulls an unsampled arm, or else the one with the best observed average."""

    kind = "greedy_learner"

    arms: int

    def fits(self, game: Game[Any]) -> bool:
        return isinstance(game, Teaching) and len(game.arms) == self.arms

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, state = namespace(noise), inputs.observation
        picked = favourites(state.sums, state.pulls, params["preference"])
        never = xp.zeros_like(picked[:, :1])
        return _draw(_odds(xp.concat([never, picked, never], axis=1), inputs), noise, memory)


@register_agent
@dataclass(frozen=True)
class TabledTeacher(_Informed):
    """Follows the pulls through a `Lesson`'s numbered states, and looks its arm up."""

    kind = "tabled_teacher"

    arms: int
    rounds: int

    def fits(self, game: Game[Any]) -> bool:
        size = (self.arms, self.rounds)
        return isinstance(game, Teaching) and (len(game.arms), game.rounds) == size

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Any:
        return np.zeros(players, np.int32)

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, state = namespace(noise), inputs.observation
        moved = params["successors"][memory, xp.clip(state.arm - 1, 0, None), state.payoff]
        number = xp.where(state.arm > 0, moved, memory)
        entry = xp.where(state.time % 2 == 0, params["offsets"][state.time // 2] + number, 0)
        arm = params["choices"][entry][:, None] == indices(self.arms + 1, noise)
        return _draw(_odds(arm, inputs), noise, number)


@register_agent
@dataclass(frozen=True)
class AloofTeacher(_Informed):
    """Always pulls its own arm."""

    kind = "aloof_teacher"

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        return _draw(_odds(indices(inputs.legal.shape[1], noise) == 0, inputs), noise, memory)


def _odds(wanted: Array, inputs: Inputs) -> Array:
    """Even odds on the wanted actions or, out of turn or in the wrong seat, on the legal ones."""
    xp, possible = namespace(inputs.legal), wanted & inputs.legal
    chosen = xp.where(xp.any(possible, axis=1, keepdims=True), possible, inputs.legal)
    odds = xp.astype(chosen, xp.float32)
    return odds / xp.sum(odds, axis=1, keepdims=True)


def _draw(odds: Array, noise: Array, memory: Any) -> Decision:
    return Decision(draw_allowed(odds, noise[:, 0]), odds, memory)
