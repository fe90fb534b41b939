"""Two games with one known teammate, whose best play can be computed exactly."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from aht_envs import theory_drawing
from aht_envs.arrays import Array, constant, draw_allowed, lookup, namespace, one_hot, pick
from aht_envs.errors import UserError
from aht_envs.game import Game, Outcome, Spec, TurnBasedGame
from aht_envs.settings import at_most, setting

M1 = ((25.0, 1.0, 0.0), (10.0, 30.0, 10.0), (0.0, 33.0, 40.0))
"""The example of Stone, Kaminka and Rosenschein."""
TIE_BREAKS = ("uniform", "best", "worst")
MAX_ROUNDS = 1000
MAX_ARMS, MAX_PAYOFF, MAX_PULLS = 16, 20, 5000
"""They keep a sum of payoffs times a count of pulls within int32."""


class LeadingState(NamedTuple):
    time: Array  # [E]
    history: Array  # [E, memory]: the leader's rows, oldest first; −1 before the first
    column: Array  # [E]: the teammate's latest; −1 at the start
    total: Array  # [E]


@dataclass(frozen=True)
class Leading(Game[LeadingState]):
    """A repeated matrix game: seat 0 picks rows, to lead a best responder who picks columns."""

    matrix: tuple[tuple[float, ...], ...] = setting(
        M1, "The shared payoffs: rows of numbers, or a CSV file.", low=-math.inf
    )
    rounds: int = setting(5, "Rounds in an episode.", low=1, high=MAX_ROUNDS)
    memory: int = setting(1, "How many of the leader's rows are remembered.", low=1, high=64)
    epsilon: float = setting(0.0, "How often `best_response` picks any column instead.", high=1)
    history: tuple[int, ...] | None = setting(
        None, "The rows remembered at the start, oldest first; by default, row 0 throughout."
    )

    def __post_init__(self) -> None:
        if len(lengths := {len(row) for row in self.matrix}) > 1:
            raise UserError(f"The rows of the matrix differ in length: {sorted(lengths)}.")
        at_most(self.memory, "With this memory, the length of history", len(self.first_history))
        at_most(len(self.matrix) - 1, "A row in history", max(self.first_history))

    @property
    def first_history(self) -> tuple[int, ...]:
        return self.history or (0,) * self.memory

    @cached_property
    def payoffs(self) -> np.ndarray:
        return np.array(self.matrix, np.float32)

    @cached_property
    def spec(self) -> Spec:
        rows, columns = self.payoffs.shape
        low = np.zeros(self.rounds + self.memory * rows + columns, np.float32)
        return Spec(2, max(rows, columns), low, low + 1, self.rounds, short_episode=self.rounds)

    def reset(self, noise: Array) -> LeadingState:
        xp, envs = namespace(noise), noise.shape[0]
        history = (-1,) * (self.memory - len(self.first_history)) + self.first_history
        zero = constant(np.zeros(envs), noise)
        remembered = constant(np.tile(history, (envs, 1)), noise)
        return LeadingState(zero, remembered, zero - 1, xp.astype(zero, xp.float32))

    def step(
        self, state: LeadingState, actions: Array, noise: Array
    ) -> tuple[LeadingState, Outcome]:
        xp, (rows, columns) = namespace(actions), self.payoffs.shape
        row, column = xp.clip(actions[:, 0], 0, rows - 1), xp.clip(actions[:, 1], 0, columns - 1)
        payoff = lookup(self.payoffs.ravel(), row * columns + column)
        history = xp.concat([state.history[:, 1:], row[:, None]], axis=1)
        after = LeadingState(state.time + 1, history, column, state.total + payoff)
        return after, _shared(payoff, after.time >= self.rounds)

    def observe(self, state: LeadingState) -> Array:
        """One-hot: the round, each remembered row, and the latest column."""
        xp, (rows, columns) = namespace(state.time), self.payoffs.shape
        history = xp.reshape(one_hot(state.history, rows), (-1, self.memory * rows))
        parts = [one_hot(state.time, self.rounds), history, one_hot(state.column, columns)]
        return xp.stack([xp.astype(xp.concat(parts, axis=1), xp.float32)] * 2, axis=1)

    def legal(self, state: LeadingState) -> Array:
        xp = namespace(state.time)
        allowed = np.arange(self.spec.num_actions) < np.array(self.payoffs.shape)[:, None]
        shape = (state.time.shape[0], *allowed.shape)
        return xp.broadcast_to(constant(allowed, state.time, xp.bool), shape)

    def text(self, state: LeadingState) -> str:
        return theory_drawing.matrix_text(self, state)

    def draw(self, state: LeadingState) -> Image.Image:
        return theory_drawing.matrix_picture(self, state)


class TeachingState(NamedTuple):
    time: Array  # [E]: pulls so far, two to a round
    sums: Array  # [E, z]: what each of the learner's arms has paid, whoever pulled it
    pulls: Array  # [E, z]
    arm: Array  # [E]: the latest pull; −1 at the start
    payoff: Array  # [E]: what it paid
    total: Array  # [E]


@dataclass(frozen=True)
class Teaching(TurnBasedGame[TeachingState]):
    """A shared bandit: seat 0 knows the arms, and can show them to a greedy learner."""

    arms: tuple[tuple[float, ...], ...] = setting(
        ((0.6,), (0.5,), (0.1,)),
        "Each arm's chance of paying 1, or its chances of paying 0, 1, 2, … Only the teacher may "
        "pull the first.",
        high=1,
    )
    rounds: int = setting(10, "Rounds, each a pull by both.", low=1, high=MAX_ROUNDS)
    seen: tuple[str, ...] | None = setting(
        ("0/1", "1/4"), "Each later arm's record at the start, as paid/pulls; null for none."
    )
    tie_break: str = setting("uniform", "How `greedy_learner` settles ties.", choices=TIE_BREAKS)

    def __post_init__(self) -> None:
        if not 3 <= len(self.arms) <= MAX_ARMS:
            raise UserError(
                f"Give 3 to {MAX_ARMS} arms, the teacher's own and then the learner's, "
                f"not {len(self.arms)}."
            )
        at_most(MAX_PAYOFF, "An arm's largest payoff", max(map(len, self.arms)) - 1)
        for chances in self.arms:
            if len(chances) > 1 and not math.isclose(sum(chances), 1):
                raise UserError(f"An arm's chances must add up to 1, and {list(chances)} do not.")
        self.record(self.seen)

    @cached_property
    def chances(self) -> np.ndarray:
        """[arm, payoff]."""
        rows = [(1 - arm[0], arm[0]) if len(arm) == 1 else arm for arm in self.arms]
        return np.array([[*row] + [0] * (max(map(len, rows)) - len(row)) for row in rows], float)

    @property
    def means(self) -> np.ndarray:
        return self.chances @ np.arange(self.chances.shape[1])

    def record(self, seen: tuple[object, ...] | None) -> np.ndarray:
        """The sums and the pulls, [2, z], from entries such as "1/4" or (1, 4)."""
        count, largest = len(self.arms) - 1, self.chances.shape[1] - 1
        entries = seen or ("0/0",) * count
        if len(entries) != count:
            raise UserError(f"seen needs an entry for each of the learner's {count} arms, or null.")
        pairs = []
        for entry in entries:
            match = re.fullmatch(r"[(\[ ]*(\d{1,9}) *[/,] *(\d{1,9})[)\] ]*", str(entry))
            if not match or int(match[1]) > largest * int(match[2]):
                raise UserError(f"'{entry}' in seen is not a possible record paid/pulls, like 1/4.")
            at_most(MAX_PULLS, "An arm's pulls in seen", int(match[2]))
            pairs.append((int(match[1]), int(match[2])))
        return np.array(pairs, np.int32).T

    @cached_property
    def spec(self) -> Spec:
        low, steps = np.zeros(3 * len(self.arms) - 2, np.float32), 2 * self.rounds
        return Spec(2, len(self.arms) + 1, low, low + 1, steps, step_noise=1, short_episode=steps)

    def reset(self, noise: Array) -> TeachingState:
        envs = noise.shape[0]
        zero = constant(np.zeros(envs), noise)
        sums, pulls = (constant(np.tile(row, (envs, 1)), noise) for row in self.record(self.seen))
        return TeachingState(zero, sums, pulls, zero - 1, zero, zero)

    def mover(self, state: TeachingState) -> Array:
        return state.time % 2

    def step(
        self, state: TeachingState, actions: Array, noise: Array
    ) -> tuple[TeachingState, Outcome]:
        xp, mover, arms = namespace(actions), self.mover(state), len(self.arms)
        arm = xp.maximum(xp.clip(pick(actions, mover), 0, arms - 1), mover)  # Arm 0 is seat 0's.
        payoff = draw_allowed(lookup(self.chances.astype(np.float32), arm), noise[:, 0])
        pulled = xp.astype(one_hot(arm - 1, arms - 1), xp.int32)
        sums, pulls = state.sums + pulled * payoff[:, None], state.pulls + pulled
        after = TeachingState(state.time + 1, sums, pulls, arm, payoff, state.total + payoff)
        return after, _shared(xp.astype(payoff, xp.float32), after.time >= 2 * self.rounds)

    def observe(self, state: TeachingState) -> Array:
        """Scaled to 0…1: the time, then the sums, pulls and averages of the learner's arms."""
        xp, steps = namespace(state.time), 2 * self.rounds
        time, sums, pulls = (xp.astype(x, xp.float32) for x in state[:3])
        sums, most = (
            sums / (self.chances.shape[1] - 1),
            int(self.record(self.seen)[1].max()) + steps,
        )
        averages = sums / xp.where(pulls > 0, pulls, 1.0)
        seen = xp.concat([time[:, None] / steps, sums / most, pulls / most, averages], axis=1)
        return xp.stack([seen] * 2, axis=1)

    def legal(self, state: TeachingState) -> Array:
        """The last action waits."""
        arm = np.arange(len(self.arms) + 1)
        wait = arm == len(self.arms)
        return lookup(np.array([[~wait, wait], [wait, ~wait & (arm > 0)]]), self.mover(state))

    def text(self, state: TeachingState) -> str:
        return theory_drawing.bandit_text(self, state)

    def draw(self, state: TeachingState) -> Image.Image:
        return theory_drawing.bandit_picture(self, state)


def _shared(payoff: Array, over: Array) -> Outcome:
    xp = namespace(payoff)
    reward = xp.stack([payoff] * 2, axis=1)
    return Outcome(reward, reward, over, xp.zeros_like(over))
