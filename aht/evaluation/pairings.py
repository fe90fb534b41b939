"""Seat many pairs of agents, of any kinds, in one compiled program."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, View
from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_map, tree_stack, tree_take
from aht.learning.collector import Stream
from aht.learning.episodes import Watch, Watched, watch_episodes
from aht.learning.records import Carry, Deal, Luck, Rollout
from aht.learning.side import Side
from aht_envs import Game, UserError
from aht_envs.arrays import Array, constant, namespace

ENVS = 2048
"""About how many are stepped together: enough for dense products, and few enough for the cache."""
MAX_EPISODES = 2**22
"""Of all pairs together."""


class Rounds(NamedTuple):
    """The episodes of every pair, split into equal rounds that cores can share."""

    total: int
    seats: np.ndarray
    """The first side's seat in each of a round's episodes."""
    places: np.ndarray
    """Where each wanted episode is found, if the rounds are laid end to end."""

    @classmethod
    def plan(cls, game: Game[Any], seats: Sequence[int] | np.ndarray, pairs: int) -> "Rounds":
        seats, limit = np.asarray(seats), game.spec.num_seats
        if seats.ndim != 1 or not len(seats) or not np.isin(seats, range(limit)).all():
            raise UserError(f"Give a seat from 0 to {limit - 1} for each of one or more episodes.")
        if pairs * len(seats) > MAX_EPISODES:
            raise UserError(
                f"{pairs:,} pairs with {len(seats):,} episodes each are more than "
                f"the limit of {MAX_EPISODES:,} episodes."
            )
        used, which, counts = np.unique(seats.astype(int), return_inverse=True, return_counts=True)
        most = int(counts.max())
        each = -(-most // (2 * -(-most * len(used) * pairs // (2 * ENVS))))
        turn = np.empty(len(seats), int)
        turn[np.argsort(which, kind="stable")] = np.concatenate([np.arange(n) for n in counts])
        return cls(-(-most // each), np.tile(used, each), turn * len(used) + which)

    def play(
        self,
        stream: Stream,
        backend: str,
        seed: int,
        watch: Watch = lambda _: (),
        cut: int | None = None,
    ) -> Iterable[Watched]:
        streams = [stream] * self.total
        return watch_episodes(streams, backend, watch, seed=seed, own_noise=True, cut=cut)


def cross_returns(
    game: Game[Any],
    rows: Population,
    columns: Population,
    seats: Sequence[int] | np.ndarray,
    backend: str,
    seed: int,
) -> np.ndarray:
    """The rows' returns [row, column, episode]. An episode's noise is the same for all pairs."""
    rounds = Rounds.plan(game, seats, len(rows) * len(columns))
    down, across = _grouped(_agents(rows)), _grouped(_agents(columns))
    sides = (
        Side(rows.take(down).cast(np.float32), in_blocks=True),
        _Interleaved(columns.take(across).cast(np.float32), game.spec.num_seats - 1, True),
    )
    by_env = np.tile(np.repeat(rounds.seats, len(columns)), len(rows))
    played = rounds.play(_Grid(game, sides, len(by_env), by_env), backend, seed)
    returns = np.concatenate([x.returns.reshape(len(rows), -1, len(columns)) for x in played], 1)
    return returns.swapaxes(1, 2)[np.ix_(np.argsort(down), np.argsort(across), rounds.places)]


def play_matched_pairs(
    game: Game[Any],
    firsts: Population,
    others: Population,
    seats: Sequence[int] | np.ndarray,
    backend: str,
    *,
    seed: int,
    watch: Watch,
    digest: Callable[[Watched], Any],
    cut: int | None = None,
) -> Any:
    """Member i of `firsts` plays with member i of `others`, each pair with noise of its own.

    `digest` makes arrays [env, ...] of what was watched. They come back as [pair, episode, ...].
    """
    if len(firsts) != len(others):
        raise UserError(f"{len(others)} teammates need as many responders, not {len(firsts)}.")
    rounds = Rounds.plan(game, seats, len(firsts))
    order = _grouped(zip(_agents(others), _agents(firsts), strict=True))
    sides = (
        Side(firsts.take(order).cast(np.float32), in_blocks=True),
        Side(others.take(order).cast(np.float32), game.spec.num_seats - 1, in_blocks=True),
    )
    by_env = np.tile(rounds.seats, len(firsts))
    played = rounds.play(Stream(game, sides, len(by_env), by_env), backend, seed, watch, cut)
    number, slot = np.divmod(rounds.places, len(rounds.seats))
    env = np.argsort(order)[:, None] * len(rounds.seats) + slot
    return tree_map(lambda x: x[number, env], tree_stack([digest(x) for x in played]))


def _agents(population: Population) -> list[Agent]:
    return [bank.agent for bank in population.banks for _ in bank.names]


def _grouped(kinds: Iterable[Hashable]) -> list[int]:
    """An order that puts equals side by side, so that each kind of agent is compiled once."""
    groups: dict[Hashable, list[int]] = {}
    for member, kind in enumerate(kinds):
        groups.setdefault(kind, []).append(member)
    return [member for group in groups.values() for member in group]


class _Interleaved(Side):
    """Env e has member e mod M. Its players are sorted into blocks to act, and back again."""

    def forget(self, memory: tuple[Any, ...], start: Array) -> tuple[Any, ...]:
        return super().forget(memory, self._swapped(start, (-1, len(self.population))))

    def act(
        self, members: Array, memory: tuple[Any, ...], inputs: dict[View, Inputs], noise: Array
    ) -> Decision:
        count = len(self.population)
        inputs, noise = self._swapped(({v: inputs[v] for v in self.views}, noise), (-1, count))
        decision = super().act(members, memory, inputs, noise)
        action, probabilities = self._swapped(decision[:2], (count, -1))
        return Decision(action, probabilities, decision.memory)

    def _swapped(self, tree: Any, table: tuple[int, int]) -> Any:
        """Lay the envs out as a table, and read it by columns."""

        def swap(x: Array) -> Array:
            xp, envs = namespace(x), x.shape[0] // self.seats
            shape = [envs // max(table) if size < 0 else size for size in table]
            laid_out = xp.reshape(x, (*shape, self.seats, *x.shape[1:]))
            return xp.reshape(xp.moveaxis(laid_out, 0, 1), x.shape)

        return tree_map(swap, tree)


@dataclass(frozen=True)
class _Grid(Stream):
    """Envs in the order [row, episode, column]. Noise is drawn per episode, and handed to all."""

    @property
    def _episode(self) -> np.ndarray:
        """Of each env."""
        rows, columns = (len(side.population) for side in self.sides)
        return np.arange(self.num_envs) % (self.num_envs // rows) // columns

    @property
    def _one_pair(self) -> Stream:
        first_envs = np.unique(self._episode, return_index=True)[1]
        sides = tuple(Side(*side)._replace(in_blocks=False) for side in self.sides)
        return Stream(self.game, sides, len(first_envs), np.asarray(self.seat)[first_envs])

    def collect(
        self,
        carry: Carry,
        steps: int,
        noise: Noise,
        keep: Watch = lambda whole: whole,
        deals: int | None = None,
    ) -> tuple[Carry, Any]:
        """Only an env's first episode counts, so one start is enough."""
        return super().collect(carry, steps, noise, keep, deals=1)

    def deal(self, deals: int, noise: Noise) -> Deal:
        return tree_take(self._one_pair.deal(deals, noise), constant(self._episode, noise.seed))

    def luck(self, steps: int, noise: Noise) -> Luck:
        return self._one_pair.luck(steps, noise)

    def step(self, carry: Carry, luck: Luck) -> tuple[Carry, Rollout]:
        def spread(numbers: Array, seats: int) -> Array:
            players = self._episode[:, None] * seats + np.arange(seats)
            return numbers[constant(players.ravel(), numbers)]

        actions = map(spread, luck.actions, (side.seats for side in self.sides))
        return super().step(carry, Luck(spread(luck.game, 1), tuple(actions)))
