"""Named agents of any mix of kinds, and how they act as one."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Agent, Decision, Inputs
from aht.core.backend import Params, backend_of
from aht.core.trees import tree_concat, tree_index, tree_map, tree_reshape, tree_take
from aht_envs.arrays import Array, constant, count, draw_below, indices, namespace
from aht_envs.errors import UserError

FEW_MEMBERS = 8
"""Up to here, it is faster that every network acts for all players than to gather its weights."""


class Policy(NamedTuple):
    """An agent together with its parameters."""

    agent: Agent
    params: Params

    def act(self, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        return self.agent.act(self.params, memory, inputs, noise)


class Bank(NamedTuple):
    """Members that share an agent, with their parameters stacked along a leading axis."""

    agent: Agent
    params: Params
    names: tuple[str, ...]

    def act_in_blocks(self, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        """Member i plays the i-th of equal blocks of players: one dense product per layer."""
        if len(self.names) == 1:
            return self.agent.act(tree_index(self.params, 0), memory, inputs, noise)
        return _act_stacked(self.agent, self.params, len(self.names), (memory, inputs, noise))

    def act_as(self, members: Array, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        """Each player has its own member. An index outside this bank plays the nearest end."""
        if len(self.names) == 1:
            return self.act_in_blocks(memory, inputs, noise)
        members = namespace(members).clip(members, 0, len(self.names) - 1)
        if len(self.names) <= FEW_MEMBERS and self.agent.is_network:
            everyone = backend_of(noise).vmap(lambda p: self.agent.act(p, memory, inputs, noise))
            return tree_index(everyone(self.params), (members, indices(len(members), members)))
        params = tree_take(self.params, members)
        return _act_stacked(self.agent, params, members.shape[0], (memory, inputs, noise))


def _act_stacked(agent: Agent, params: Params, groups: int, arguments: Any) -> Decision:
    players = arguments[-1].shape[0]
    grouped = tree_reshape(arguments, 1, (groups, players // groups))
    decisions = backend_of(arguments[-1]).vmap(agent.act)(params, *grouped)
    return tree_reshape(decisions, 2, (players,))


@dataclass(frozen=True)
class Population:
    """Members in banks, with the odds of meeting each and a note of where they came from."""

    banks: tuple[Bank, ...]
    weights: tuple[float, ...] | None = None
    """Relative odds, one per member; uniform if absent."""
    provenance: str = ""

    def __post_init__(self) -> None:
        if not self.names:
            raise UserError("The set of teammates is empty: give at least one.")
        if self.weights is not None and (len(self.weights) != len(self) or not sum(self.weights)):
            raise UserError(
                f"{len(self)} teammates need {len(self)} weights that are not all zero, "
                f"not {list(self.weights)}."
            )

    @classmethod
    def of(cls, agent: Agent, params: Params, name: str = "agent") -> "Population":
        """A population of one."""
        return cls((Bank(agent, tree_index(params, None), (name,)),))

    @classmethod
    def join(cls, parts: Sequence["Population"], provenance: str = "") -> "Population":
        """All members in order, with uniform odds. Neighbours with one agent share a bank."""
        banks: list[Bank] = []
        for agent, group in groupby((b for part in parts for b in part.banks), lambda b: b.agent):
            if agent.on_host:
                banks += group
                continue
            _, params, names = zip(*group, strict=True)
            banks.append(Bank(agent, tree_concat(params), tuple(chain(*names))))
        return cls(tuple(banks), provenance=provenance)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for bank in self.banks for name in bank.names)

    @property
    def params(self) -> tuple[Params, ...]:
        return tuple(bank.params for bank in self.banks)

    @property
    def offsets(self) -> list[int]:
        """The index of each bank's first member, then the number of members."""
        return [0, *accumulate(len(bank.names) for bank in self.banks)]

    def __len__(self) -> int:
        return len(self.names)

    def policy(self, member: int | str) -> Policy:
        """One member, by its index or its name."""
        index = self.names.index(member) if isinstance(member, str) else range(len(self))[member]
        bank = bisect_right(self.offsets, index) - 1
        params = tree_index(self.banks[bank].params, index - self.offsets[bank])
        return Policy(self.banks[bank].agent, params)

    def take(self, members: Iterable[int]) -> "Population":
        """Some of the members, with uniform odds."""
        parts = [Population.of(*self.policy(member), self.names[member]) for member in members]
        return Population.join(parts, self.provenance)

    def with_params(self, params: Sequence[Params]) -> "Population":
        """The same members with other arrays: another seed's, or another backend's."""
        pairs = zip(self.banks, params, strict=True)
        return replace(self, banks=tuple(bank._replace(params=new) for bank, new in pairs))

    def prefixed(self, prefix: str) -> "Population":
        banks = (b._replace(names=tuple(prefix + name for name in b.names)) for b in self.banks)
        return replace(self, banks=tuple(banks))

    def to_numpy(self) -> "Population":
        def convert(array: Array) -> np.ndarray:
            return array if isinstance(array, np.ndarray) else backend_of(array).to_numpy(array)

        return self.with_params(tree_map(convert, self.params))

    def cast(self, dtype: Any) -> "Population":
        """NumPy parameters at another floating-point precision."""
        return self.with_params(
            tree_map(
                lambda x: x.astype(dtype, copy=False) if x.dtype.kind == "f" else x, self.params
            )
        )

    def draw(self, noise: Array) -> Array:
        """A member for each uniform number."""
        if self.weights is None:
            return draw_below(len(self), noise)
        edges = np.cumsum(self.weights)[:-1] / sum(self.weights)
        return count(constant(edges, noise, noise.dtype) <= noise[..., None])
