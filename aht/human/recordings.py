"""Recorded episodes of any game, and their exact replay."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aht.core.trees import named_leaves, tree_concat, tree_index, tree_map, tree_stack
from aht_envs import Game, UserError
from aht_envs.arrays import draw_allowed

REWARD_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Episode:
    """One game of T steps and N seats. The record may stop before the game is over."""

    first_state: Any
    """The game's NumPy state, without a batch axis."""
    actions: np.ndarray
    """[T, N] int32, as submitted: they may lie outside the mask."""
    rewards: np.ndarray
    """[T, N] float32, without shaping."""
    people: tuple[bool, ...]
    """Which seats were played by people."""
    group: str = ""
    """Who played: a participant or a team. Empty if that is unknown."""
    split: str = ""
    """`train` or `test`, or empty if the source has no split."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold."""
    noise: np.ndarray | None = None
    """[T, step_noise] float32, if the game's steps read noise."""

    def __len__(self) -> int:
        return len(self.actions)


class Replay(NamedTuple):
    """All S steps of E episodes, one episode after the other."""

    states: Any
    """[S, ...]: the state before each step."""
    rewards: np.ndarray
    """[S, N], without shaping."""
    ended: np.ndarray
    """[S]: whether the step ended the game."""
    last_states: Any
    """[E, ...]: the state after each episode's last step."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Episodes of one game. Making one checks their shapes, and `replay` their contents."""

    task: str
    game: Game[Any]
    """The task with the options that were played."""
    episodes: tuple[Episode, ...]
    credit: str = ""
    """Whose data it is, and under which licence."""

    def __post_init__(self) -> None:
        if self.game.on_host:
            raise UserError(f"{self.task} is a PettingZoo env, whose state cannot be recorded.")
        if not self.episodes:
            raise UserError(f"There are no episodes of {self.task}.")
        example = example_state(self.game)
        for number, episode in enumerate(self.episodes):
            if fault := _fault(self.game, example, episode):
                raise UserError(f"Episode {number} does not fit {self.task}: {fault}.")

    def __len__(self) -> int:
        return len(self.episodes)

    def take(self, numbers: Iterable[int]) -> "Recording":
        return replace(self, episodes=tuple(self.episodes[number] for number in numbers))

    @cached_property
    def offsets(self) -> np.ndarray:
        """[E + 1]: the index of each episode's first step, then the number of steps."""
        return np.cumsum([0, *map(len, self.episodes)])

    @cached_property
    def actions(self) -> np.ndarray:
        """[S, N]."""
        return np.concatenate([episode.actions for episode in self.episodes], dtype=np.int32)

    @cached_property
    def rewards(self) -> np.ndarray:
        """[S, N], as recorded."""
        return np.concatenate([episode.rewards for episode in self.episodes], dtype=np.float32)

    @cached_property
    def noise(self) -> np.ndarray:
        """[S, step_noise]."""
        if not self.game.spec.step_noise:
            return np.zeros((len(self.actions), 0), np.float32)
        return np.concatenate([np.asarray(e.noise, np.float32) for e in self.episodes])

    def replay(self) -> Replay:
        """Play the actions again, and refuse a record that the rules do not reproduce."""
        return self._replay

    @cached_property
    def _replay(self) -> Replay:
        try:
            played = self.simulate()
        except IndexError:
            raise UserError(f"A first state is not a state of {self.task}.") from None
        wrong = ~(np.abs(played.rewards - self.rewards) <= REWARD_TOLERANCE).all(axis=1)
        overrun = played.ended.copy()
        overrun[self.offsets[1:] - 1] = False
        self.refuse(wrong, "the rules give another reward than the recorded one")
        self.refuse(overrun, "the game is over but the record goes on")
        return played

    def simulate(self) -> Replay:
        """What the rules make of the actions, with no comparison. All episodes step together."""
        lengths = np.diff(self.offsets)
        order = np.argsort(-lengths, kind="stable")  # Those still under way come first.
        state = tree_stack([self.episodes[number].first_state for number in order])
        rows, steps = [], []
        for time in range(lengths.max()):
            row = self.offsets[order[: np.count_nonzero(lengths > time)]] + time
            before = tree_index(state, slice(len(row)))
            state, outcome = self.game.step(before, self.actions[row], self.noise[row])
            rows.append(row)
            steps.append(
                Replay(before, outcome.base_reward, outcome.terminated | outcome.truncated, state)
            )
        played = tree_index(tree_concat(steps), np.argsort(np.concatenate(rows)))
        return played._replace(last_states=tree_index(played.last_states, self.offsets[1:] - 1))

    def check_against(self, replayed: Any, recorded: Any, what: str) -> None:
        """Refuse the record unless two trees of arrays [S, ...] are equal."""
        for _, unequal in named_leaves(tree_map(np.not_equal, replayed, recorded)):
            wrong = unequal.reshape(len(unequal), -1).any(axis=1)
            self.refuse(wrong, f"the rules give another {what} than the recorded one")

    def refuse(self, wrong: np.ndarray, cause: str) -> None:
        """Raise an error that names the first of the steps [S] that are `wrong`, if any is."""
        if wrong.any():
            number = np.searchsorted(self.offsets, wrong.argmax(), side="right") - 1
            raise UserError(
                f"Episode {number} does not replay in {self.task} version {self.game.version}: "
                f"at step {wrong.argmax() - self.offsets[number]}, {cause}."
            )


def random_play(task: str, game: Game[Any], episodes: int) -> Recording:
    """Uniform legal actions, with every seat marked as a person's: a stand-in for checks."""
    random, spec, steps = np.random.default_rng(0), game.spec, []
    first = state = game.reset(random.random((episodes, spec.reset_noise), np.float32))
    for _ in range(spec.max_steps):
        legal, noise = game.legal(state), random.random((episodes, spec.step_noise), np.float32)
        actions = draw_allowed(legal, random.random(legal.shape[:2]))
        state, outcome = game.step(state, actions, noise)
        steps.append((actions, outcome.base_reward, noise, outcome.terminated | outcome.truncated))
    *played, ended = tree_stack(steps, axis=1)
    made = []
    for number, last in enumerate(ended.argmax(axis=1)):
        actions, rewards, noise = (array[number, : last + 1] for array in played)
        people = (True,) * spec.num_seats
        made.append(Episode(tree_index(first, number), actions, rewards, people, noise=noise))
    return Recording(task, game, tuple(made))


def example_state(game: Game[Any]) -> Any:
    """A state without a batch axis, for its shapes and dtypes."""
    return tree_index(game.reset(np.full((1, game.spec.reset_noise), 0.5, np.float32)), 0)


def _fault(game: Game[Any], example: Any, episode: Episode) -> str | None:
    spec, actions = game.spec, episode.actions
    if _form(episode.first_state) != _form(example):
        return "its first state has other arrays than this game's"
    if not len(actions):
        return "it has no steps"
    if not actions.shape == episode.rewards.shape == (len(actions), spec.num_seats):
        return f"its actions and rewards must both have shape [steps, {spec.num_seats}]"
    if actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= spec.num_actions:
        return f"its actions must be integers from 0 to {spec.num_actions - 1}"
    if len(episode.people) != spec.num_seats:
        return f"`people` must have one flag for each of the {spec.num_seats} seats"
    if episode.split not in ("train", "test", ""):
        return f"its split must be 'train', 'test' or empty, not {episode.split!r}"
    if spec.step_noise and getattr(episode.noise, "shape", ()) != (len(actions), spec.step_noise):
        return f"its noise must have shape [steps, {spec.step_noise}]"
    return None


def _form(state: Any) -> Any:
    return [(name, np.shape(x), np.asarray(x).dtype) for name, x in named_leaves(state)]
