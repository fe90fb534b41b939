"""NashConv: the satisfaction that the seats could gain by deviating, each alone, summed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Agent, Inputs
from aht.core.backend import load_backend
from aht.core.population import Policy, Population
from aht.core.trees import named_leaves, tree_concat, tree_index, tree_map
from aht.evaluation.satisfaction import half_width, seated
from aht_envs.objectives import Monitored

MAX_JOINT_ACTIONS = 256
MAX_BRANCHES = 2**21
"""Steps that one exact search may try: enough for 20 rounds of two actions with any partner that
is deterministic, whatever it remembers."""
CHUNK = 256
"""Decisions are made this many at a time, so that one program serves."""


class OutOfReachError(Exception):
    """Why NashConv has no exact value here."""


def learned_nashconv(kept: np.ndarray, deviated: np.ndarray, delta: float) -> dict[str, Any]:
    """From paired verdicts [seed, episode, seat]: under the profile, and as that seat deviates."""
    _, episodes, seats = kept.shape
    found = _summary(kept.mean(axis=1), deviated.mean(axis=1))
    gains, width = np.array(found["gains"]), 2 * half_width(seats, episodes, delta)
    ends = [np.clip(gains + side, 0, 1).sum(axis=1) for side in (-width, width)]
    interval = np.stack(ends, axis=1).tolist()
    return found | {"interval": interval, "half_width": width, "episodes": episodes, "delta": delta}


def exact_nashconv(
    game: Monitored, profiles: Sequence[Population], backend: str, limit: int = MAX_BRANCHES
) -> dict[str, Any]:
    """By backward induction, in a game without chance. A deviator knows all past actions."""
    spec = game.spec
    if spec.reset_noise or spec.step_noise or game.on_host:
        raise OutOfReachError("the game has chance moves")
    if spec.num_actions**spec.num_seats > MAX_JOINT_ACTIONS:
        raise OutOfReachError(f"the game has more than {MAX_JOINT_ACTIONS} joint actions")
    if any(bank.agent.noise_size > spec.num_actions for bank in profiles[0].banks):
        raise OutOfReachError("an agent's odds depend on its own random draws")
    search = _Search(game, backend, limit)
    kept = np.array([search.values(profile, None) for profile in profiles])
    best = kept.copy()
    for run, seat in np.argwhere(kept < 1):
        best[run, seat] = search.values(profiles[run], seat)[seat]
    return _summary(kept, best)


def _summary(kept: np.ndarray, deviated: np.ndarray) -> dict[str, Any]:
    gains = deviated - kept
    return {
        "value": np.maximum(gains, 0).sum(axis=1).tolist(),
        "gains": gains.tolist(),
        "satisfaction": kept.tolist(),
        "deviating": deviated.tolist(),
    }


class _Round(NamedTuple):
    """The branches that leave one round's distinct situations."""

    situations: int
    source: np.ndarray
    own_action: np.ndarray
    """The deviator's, or 0 without one."""
    chance: np.ndarray
    """Of the others' actions."""
    satisfied: np.ndarray  # [branch, seat]: false unless the episode ends there
    target: np.ndarray
    """The next round's situation, or −1 at an end."""


class _Search:
    """Histories merge where the game's state, the last step and all memories are equal."""

    def __init__(self, game: Monitored, backend: str, limit: int) -> None:
        self.game, self.backend, self.limit = game, load_backend(backend), limit
        shape = (game.spec.num_actions,) * game.spec.num_seats
        self.joint = np.array(list(np.ndindex(shape)), np.int32)
        self._programs: dict[Agent, Callable[..., Any]] = {}

    def values(self, profile: Population, deviator: int | None) -> np.ndarray:
        """Each seat's satisfaction. With a `deviator`, only its own entry has a meaning."""
        spec = self.game.spec
        value = np.zeros((0, spec.num_seats))
        for at in reversed(self._rounds(profile, deviator)):
            later = np.vstack([value, np.zeros(spec.num_seats)])[at.target]
            by_action = np.zeros((at.situations, spec.num_actions, spec.num_seats))
            gained = at.chance[:, None] * (at.satisfied + later)
            np.add.at(by_action, (at.source, at.own_action), gained)
            value = by_action.max(axis=1)
        return np.minimum(value[0], 1)

    def _rounds(self, profile: Population, deviator: int | None) -> list[_Round]:
        game, stream = self.game, seated(self.game, profile, 1)
        policies = {
            seat: side.population.policy(0)
            for seat, side in enumerate(stream.sides)
            if seat != deviator
        }
        table, tried = stream.init(np.float32).table, 0
        memories = {seat: policy.agent.initial_memory(1) for seat, policy in policies.items()}
        rounds: list[_Round] = []
        while count := len(table.seat):
            chances = np.ones((count, len(self.joint)))
            if deviator is not None:
                chances *= game.legal(table.state)[:, deviator, self.joint[:, deviator]]
            for seat, policy in policies.items():
                inputs = stream.inputs(table, np.full(count, not rounds), policy.agent.view)[seat]
                odds, memories[seat] = self._decide(policy, memories[seat], inputs)
                chances *= (odds / odds.sum(axis=1, keepdims=True))[:, self.joint[:, seat]]
            source, choice = np.nonzero(chances)
            if (tried := tried + len(source)) > self.limit:
                raise OutOfReachError(f"its search would pass the limit of {self.limit:,} steps")
            table, actions = tree_index(table, source), self.joint[choice]
            state, outcome = game.step(table.state, actions, np.zeros((len(source), 0), np.float32))
            table = table._replace(state=state, actions=actions, rewards=outcome.reward)
            live, target = np.flatnonzero(~outcome.terminated), np.full(len(source), -1)
            situations = (tree_index(table, live), tree_index(memories, source[live]))
            (table, memories), target[live] = _distinct(situations)
            own = np.zeros_like(source) if deviator is None else actions[:, deviator]
            satisfied = game.accepts(state.monitors) & outcome.terminated[:, None]
            rounds.append(_Round(count, source, own, chances[source, choice], satisfied, target))
        return rounds

    def _decide(self, policy: Policy, memory: Any, inputs: Inputs) -> tuple[np.ndarray, Any]:
        """The odds of each action in float64, and the next memory."""
        agent, backend, count = policy.agent, self.backend, len(inputs.start)
        if agent not in self._programs:
            self._programs[agent] = backend.jit(lambda *arguments: agent.act(*arguments)[1:])
        noise = np.full((CHUNK, agent.noise_size), 0.5, np.float32)
        params, noise = tree_map(backend.asarray, (policy.params, noise))
        parts = []
        for first in range(0, count, CHUNK):
            rows = np.arange(first, first + CHUNK) % count
            chunk = tree_map(backend.asarray, tree_index((memory, inputs), rows))
            parts.append(tree_map(backend.to_numpy, self._programs[agent](params, *chunk, noise)))
        odds, memory = tree_index(tree_concat(parts), slice(count))
        return odds.astype(float), memory


def _distinct(tree: Any) -> tuple[Any, np.ndarray]:
    """A tree's distinct rows, and the place of each row among them."""
    leaves = [np.ascontiguousarray(leaf) for _, leaf in named_leaves(tree) if leaf.size]
    if not leaves:
        return tree, np.zeros(0, int)
    rows = np.hstack([leaf.reshape(len(leaf), -1).view(np.uint8) for leaf in leaves])
    _, first, place = np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], True, True)
    return tree_index(tree, first), place
