"""What the collector keeps between steps, and what it hands over."""

from typing import Any, NamedTuple

from aht.core.agent import Inputs
from aht.core.algorithm import Tally
from aht.core.trees import tree_reshape
from aht_envs.arrays import Array, constant, indices, namespace


class Table(NamedTuple):
    """E episodes under way. N players are listed side by side, not by seat."""

    state: Any
    seat: Array  # [E]: the first player's seat; the others follow round the table
    members: Array  # [E, N]
    actions: Array  # [E, N]: the latest; zero at a start
    rewards: Array  # [E, N]: likewise
    score: Array  # [E]: the first player's unshaped return so far
    length: Array  # [E]
    labels: Array  # [E, L]: the last side's relabelling, or None


class Carry(NamedTuple):
    """What lasts from one rollout to the next."""

    table: Table
    memories: tuple[Any, ...]
    ended: Array
    """[E]: these envs are dealt a new episode before their next step."""


class Deal(NamedTuple):
    """Episodes that have yet to start; see `Table`."""

    state: Any
    seat: Array
    members: Array
    labels: Array

    def table(self) -> Table:
        xp = namespace(self.seat)
        rewards, actions = (
            xp.zeros_like(self.members, dtype=xp.float32),
            xp.zeros_like(self.members),
        )
        return Table(*self[:3], actions, rewards, rewards[:, 0], actions[:, 0], self.labels)


class Luck(NamedTuple):
    game: Array
    actions: tuple[Array, ...]
    """By side."""


class Track(NamedTuple):
    """One side's steps, [T, B, ...], as its first bank saw them."""

    inputs: Inputs
    memory: Any
    """What each decision started from."""
    action: Array
    probability: Array
    next_memory: Any


class Rollout(NamedTuple):
    """T steps of E envs."""

    before: Table
    after: Table
    """The true result of each step, before any reset."""
    terminated: Array
    truncated: Array
    tracks: tuple[Track, ...]

    @property
    def visited(self) -> Table:
        """Every table at which a step was taken, [T · E, ...]."""
        return tree_reshape(self.before, 2, (-1,))

    def tally(self, counted: Array = True) -> Tally:
        """All steps, and the episodes that ended where `counted` [T, E] is true."""
        xp, ended = namespace(self.terminated), (self.terminated | self.truncated) & counted
        actions = xp.reshape(self.after.actions, (-1,))
        place = indices(actions.shape[0], actions) % 8191 + 1
        return Tally(
            steps=constant(ended.shape[0] * ended.shape[1], ended),
            episodes=xp.sum(xp.astype(ended, xp.int32), dtype=xp.int32),
            returns=xp.sum(xp.where(ended, self.after.score, 0.0)),
            lengths=xp.sum(xp.where(ended, self.after.length, 0), dtype=xp.int32),
            action_checksum=xp.sum(actions * place, dtype=xp.int32),
        )
