"""Play thousands of different line-ups in one compiled program."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from aht.core.agent import Decision, Inputs, View
from aht.core.noise import Noise
from aht.core.population import Bank, Population
from aht.core.trees import tree_concat, tree_index, tree_map, tree_take
from aht.learning.collector import Stream
from aht.learning.episodes import watch_episodes
from aht.learning.records import Deal, Luck
from aht.learning.side import Side
from aht_envs import Game
from aht_envs.arrays import Array, namespace

MAX_ENVS, MAX_HOST_ENVS = 1024, 64
"""In one stream. More only fall out of the cache, or keep more Python envs alive."""
BLOCK = 8
"""Blocks are multiples of this, so that vector instructions treat all their rows alike."""


class Seating(NamedTuple):
    """A `Side` whose players are any members, each acting only for the players that it is.

    Every member of a bank gets an equal block of slots, which makes a layer one dense product.
    Memories are kept by slot.
    """

    population: Population
    seats: int
    players: tuple[Array, ...]
    """By bank, the player in each slot. Spare slots repeat a player."""
    slots: Array
    """Each player's slot, counting through all the banks."""

    @property
    def noise_size(self) -> int:
        return Side(self.population).noise_size

    @property
    def views(self) -> list[View]:
        return Side(self.population).views

    def members(self, deals: int, players: int, noise: Noise) -> Array:
        return namespace(self.slots).broadcast_to(self.slots, (deals, players))

    def initial_memory(self, players: int, dtype: Any) -> tuple[Any, ...]:
        banks = zip(self.population.banks, self.players, strict=True)
        return tuple(bank.agent.initial_memory(len(rows), dtype) for bank, rows in banks)

    def forget(self, memory: tuple[Any, ...], start: Array) -> tuple[Any, ...]:
        return tuple(
            Side(Population((bank,))).forget((remembered,), start[rows])[0]
            for bank, rows, remembered in zip(
                self.population.banks, self.players, memory, strict=True
            )
        )

    def act(
        self, members: Array, memory: tuple[Any, ...], inputs: dict[View, Inputs], noise: Array
    ) -> Decision:
        decisions = []
        for bank, rows, remembered in zip(self.population.banks, self.players, memory, strict=True):
            told = (inputs[bank.agent.view], noise[:, : bank.agent.noise_size])
            decisions.append(bank.act_in_blocks(remembered, *tree_take(told, rows)))
        by_slot = tree_concat([(d.action, d.probabilities) for d in decisions])
        return Decision(*tree_take(by_slot, self.slots), tuple(d.memory for d in decisions))


@dataclass(frozen=True)
class Tryout(Stream):
    """Envs in equal rows that share their luck, column by column. It scores the whole team."""

    rows: int = 1

    @property
    def params(self) -> tuple[Any, ...]:
        seating = cast(Seating, self.sides[0])
        return seating.population.params, seating.players, seating.slots

    def with_params(self, params: tuple[Any, ...]) -> "Tryout":
        (weights, players, slots), (side,) = params, self.sides
        seating = Seating(side.population.with_params(weights), side.seats, players, slots)
        return replace(self, sides=(cast(Side, seating),))

    def deal(self, deals: int, noise: Noise) -> Deal:
        dealt = super().deal(deals, noise)

        def shared(array: Array) -> Array:
            by_deal = array.reshape((deals, self.num_envs, *array.shape[1:]))
            return self._first_row(by_deal).reshape(array.shape)

        return dealt._replace(state=tree_map(shared, dealt.state))

    def luck(self, steps: int, noise: Noise) -> Luck:
        return tree_map(self._first_row, super().luck(steps, noise))

    def scored(self, rewards: Array) -> Array:
        return namespace(rewards).mean(rewards, axis=1)

    def _first_row(self, array: Array) -> Array:
        """Every row along the second axis becomes the first."""
        first = array[:, : array.shape[1] // self.rows]
        return namespace(array).concat([first] * self.rows, axis=1)


def play_lineups(
    game: Game[Any], members: Population, lineups: np.ndarray, backend: str, seed: int
) -> np.ndarray:
    """The mean return of a team's seats, [row, column], for members [row, column, seat].

    The teams of a column meet the same start, the same chance events and, seat by seat, the same
    noise. All take one compilation.
    """
    rows, columns, seats = lineups.shape
    room = MAX_HOST_ENVS if game.on_host else MAX_ENVS
    count = 2 * -(-rows * columns // (2 * room))  # Even, for two cores.
    width = -(-columns // count)
    padded = lineups[:, np.arange(count * width) % columns].reshape(rows, count, width, seats)
    seatings = _seatings(members.cast(np.float32), padded.swapaxes(0, 1).reshape(count, -1), seats)
    streams = [Tryout(game, (cast(Side, side),), rows * width, 0, rows=rows) for side in seatings]
    played = watch_episodes(streams, backend, lambda step: (), seed=seed, own_noise=True)
    returns = np.stack([stream.returns for stream in played])
    return returns.reshape(count, rows, width).swapaxes(0, 1).reshape(rows, -1)[:, :columns]


def _seatings(members: Population, wanted: np.ndarray, seats: int) -> list[Seating]:
    """Seatings of one shape for the members [stream, player]. Unwanted members are left out."""
    most = np.max([np.bincount(row, minlength=len(members)) for row in wanted], axis=0)
    banks, blocks = [], []
    for bank, first in zip(members.banks, members.offsets, strict=False):
        used = np.flatnonzero(most[first : first + len(bank.names)])
        if len(used):
            names = tuple(bank.names[member] for member in used)
            banks.append(Bank(bank.agent, tree_index(bank.params, used), names))
            size = most[first + used].max()
            blocks.append((first + used, size + -size % BLOCK))
    playing = Population(tuple(banks))
    return [Seating(playing, seats, *_places(row, blocks)) for row in wanted]


def _places(
    wanted: np.ndarray, blocks: Sequence[tuple[np.ndarray, int]]
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """`players` and `slots`, given each bank's members and the size of their blocks."""
    players, slots, taken = [], np.zeros(len(wanted), np.int32), 0
    for members, size in blocks:
        own = [np.flatnonzero(wanted == member) for member in members]
        players.append(np.concatenate([np.resize(rows, size) for rows in own], dtype=np.int32))
        for rows in own:
            slots[rows] = taken + np.arange(len(rows))
            taken += size
    return tuple(players), slots
