"""Steps made ready to learn from, and the networks' view of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from aht.core.agent import Inputs
from aht.core.backend import Params, backend_of
from aht.core.networks import Network
from aht.core.population import Bank
from aht.core.trees import tree_concat, tree_index, tree_map
from aht_envs.arrays import Array, indices, namespace, pick


class Samples(NamedTuple):
    """B sequences of T steps to learn from, [B, T, ...]. Each seat of a side is one term."""

    inputs: Inputs
    memory: Any
    """[B, ...]: the memory at each sequence's first step."""
    action: Array
    log_probability: Array
    member: Array
    """Who acted."""
    head: Array
    """Which of the critic's values this is."""
    value: Array
    target: Array
    signal: Array
    """What the policy climbs; by default, the advantage."""
    weight: Array
    """A signed factor on the standardised signal."""
    exploration: Array
    """A factor on the entropy bonus."""
    emphasis: Array
    """A factor on the whole loss."""
    term: Array
    """Which term of the loss each sample is in, or −1 for none."""
    extra: Any = None
    """Targets of a method's own loss."""

    def weighted(self, weight: Array = 1, exploration: Array = 1, emphasis: Array = 1) -> "Samples":
        """Multiply the factors by scalars or by arrays [B, T]."""
        return self._replace(
            weight=self.weight * weight,
            exploration=self.exploration * exploration,
            emphasis=self.emphasis * emphasis,
        )


def join(groups: Sequence[Samples], seats: int) -> Samples:
    """All the sequences, with each group's terms kept apart."""
    xp = namespace(groups[0].term)
    terms = (xp.where(g.term < 0, -1, g.term + index * seats) for index, g in enumerate(groups))
    return tree_concat([g._replace(term=term) for g, term in zip(groups, terms, strict=True)])


def swap_axes(tree: Any) -> Any:
    """Between [T, B, ...] and [B, T, ...]."""
    return tree_map(lambda leaf: namespace(leaf).moveaxis(leaf, 0, 1), tree)


def replay(network: Network, params: Params, samples: Samples) -> tuple[Array, Array, Any]:
    """Log-probabilities [B, T, A], values and features, from the stored memory and inputs."""
    features = swap_axes(network.encode(params, samples.memory, swap_axes(samples.inputs))[1])
    log_policy = network.log_policy(params, features, samples.inputs.legal)
    return log_policy, network.value(params, features, samples.head), features


def values(bank: Bank, member: Array, head: Array, memory: Any, inputs: Inputs) -> Array:
    """What each of K separate steps is worth to the member that took it, [K]."""
    network, xp = bank.agent, namespace(member)
    assert isinstance(network, Network)

    def of(params: Params) -> Array:
        _, features = network.encode(params, memory, tree_index(inputs, None))
        return network.value(params, tree_index(features, 0), head)

    if len(bank.names) == 1:
        return of(tree_index(bank.params, 0))

    def fill(found: Array, one: tuple[Array, Params]) -> tuple[Array, None]:
        return xp.where(member == one[0], of(one[1]), found), None

    blank = xp.zeros_like(member, dtype=bank.params["actor.out.bias"].dtype)
    return backend_of(member).scan(fill, blank, (indices(len(bank.names), member), bank.params))[0]


def score(
    network: Network, params: Params, memories: Any, inputs: Inputs, action: Array
) -> tuple[Any, Array]:
    """Let n members watch steps [T, B], each with memories [n, B, ...] of its own.

    Gives their next memories, and the log-probability [n, T, B] that each gives to each action.
    """

    def watch(_: None, member: tuple[Params, Any]) -> tuple[None, tuple[Any, Array]]:
        memory, features = network.encode(*member, inputs)
        return None, (memory, pick(network.log_policy(member[0], features, inputs.legal), action))

    return backend_of(action).scan(watch, None, (params, memories))[1]
