"""One party at the table: a population, and how its members are dealt to the envs."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Decision, Inputs, View
from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_concat, tree_index, tree_map
from aht_envs.arrays import Array, constant, indices, namespace, select


class Side(NamedTuple):
    """A population that fills some seats of every env, with copies of one member in each.

    Its B = envs · seats players are laid out env by env.
    """

    population: Population
    seats: int = 1
    in_blocks: bool = False
    """Give each member an equal, fixed block of players instead of drawing one per episode."""

    @classmethod
    def evenly(cls, population: Population, envs: int, seats: int) -> "Side":
        """In blocks, which is faster, wherever that gives every member its due."""
        return cls(population, seats, population.weights is None and envs % len(population) == 0)

    @property
    def noise_size(self) -> int:
        return max(bank.agent.noise_size for bank in self.population.banks)

    @property
    def views(self) -> list[View]:
        return [bank.agent.view for bank in self.population.banks]

    def initial_memory(self, players: int, dtype: Any) -> tuple[Any, ...]:
        banks = zip(self.population.banks, self._rows(players), strict=True)
        return tuple(
            bank.agent.initial_memory(len(range(players)[rows]), dtype) for bank, rows in banks
        )

    def members(self, deals: int, players: int, noise: Noise) -> Array:
        """Each player's member in each of several episodes, [deals, players]."""
        if self.in_blocks or len(self.population) == 1:
            blocks = indices(players, noise.seed) // (players // len(self.population))
            return namespace(blocks).broadcast_to(blocks, (deals, players))
        drawn = self.population.draw(noise.uniform(deals, players // self.seats))
        return namespace(drawn).repeat(drawn, self.seats, axis=1)

    def forget(self, memory: tuple[Any, ...], start: Array) -> tuple[Any, ...]:
        """Restore the initial memory of the players whose episode starts."""
        banks = zip(self.population.banks, self._rows(start.shape[0]), memory, strict=True)
        return tuple(
            tree_map(partial(_restore, start[rows]), bank.agent.initial_memory(1, np.float64), old)
            for bank, rows, old in banks
        )

    def act(
        self, members: Array, memory: tuple[Any, ...], inputs: dict[View, Inputs], noise: Array
    ) -> Decision:
        """Every player's decision. The memory has one entry per bank."""
        population, decisions = self.population, []
        banks = zip(
            population.banks, population.offsets, self._rows(len(noise)), memory, strict=False
        )
        for bank, first, rows, remembered in banks:
            seen, luck = tree_index(
                (inputs[bank.agent.view], noise[:, : bank.agent.noise_size]), rows
            )
            if self.in_blocks:
                decisions.append(bank.act_in_blocks(remembered, seen, luck))
            else:
                decisions.append(bank.act_as(members - first, remembered, seen, luck))
        choices = [(decision.action, decision.probabilities) for decision in decisions]
        if self.in_blocks:
            chosen = tree_concat(choices)
        else:
            chosen = choices[0]
            for first, choice in zip(population.offsets[1:], choices[1:], strict=False):
                chosen = tree_map(partial(select, members >= first), choice, chosen)
        return Decision(*chosen, tuple(decision.memory for decision in decisions))

    def _rows(self, players: int) -> list[slice]:
        """The players for whom each bank acts."""
        if not self.in_blocks:
            return [slice(None)] * len(self.population.banks)
        block = players // len(self.population)
        return [slice(a * block, b * block) for a, b in pairwise(self.population.offsets)]


def _restore(start: Array, initial: np.ndarray, memory: Array) -> Array:
    return select(start, constant(initial, memory, memory.dtype), memory)
