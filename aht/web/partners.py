"""The agents that people play with, stepped by the one collector."""

import timeit
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.agent import Agent
from aht.core.backend import Params, load_backend
from aht.core.population import Population
from aht.core.trees import tree_map
from aht.hosted.agent import HostAgent
from aht.learning.collector import Stream
from aht.learning.records import Carry, Deal, Luck
from aht.learning.side import Side
from aht.runs.config import Task
from aht.runs.gym import Puppet
from aht.runs.matches import agent_of
from aht.runs.teammates import gather
from aht.web.protocol import Variant
from aht.web.thinkers import Thinkers
from aht_envs import Game
from aht_envs.arrays import Array

QUICK_SECONDS = 0.002


class Partner:
    """One agent, whose copies fill every seat but the person's. Carries are NumPy, of one env."""

    def __init__(
        self, game: Game[Any], member: Population, weight: float, thinkers: Thinkers
    ) -> None:
        ((agent, params, _),) = member.cast(np.float32).banks
        self.game, self.weight, self._agent, self._copies = game, weight, agent, 1
        self.is_quick = False
        """Whether a step is compiled and was seen to be too short to be worth a thread."""
        self.checksum = zlib.crc32(agent.kind.encode())
        """Tells whether a name still stands for the same agent after a restart."""
        for name in sorted(params):
            self.checksum = zlib.crc32(params[name].tobytes(), self.checksum)

        # Host agents play on NumPy: compiled programs call Python one at a time, for all games.
        self._step: Callable[..., Carry] = partial(_step, game, agent, params)
        if not agent.on_host:
            on_device = tree_map(load_backend("jax").asarray, params)
            self._step = partial(_compiled_step(game, agent), on_device)
        elif type(agent).__module__.startswith("aht.") and not isinstance(agent, HostAgent):
            # The user's own code exists in this process only.
            self._step, self._copies = thinkers.remote(self._step), len(thinkers)

    def deal(self, seat: int, seed: int) -> Carry:
        """A new game with the person in `seat`."""
        spec = self.game.spec
        state = self.game.reset(_uniform([seed], 1, spec.reset_noise))
        deal = Deal(
            state, np.array([seat], np.int32), np.zeros((1, spec.num_seats), np.int32), None
        )
        return _stream(self.game, self._agent).init(np.float32)._replace(table=deal.table())

    def step(self, carry: Carry, action: int, seed: int) -> Carry:
        """The next carry, whose `score` is the unshaped reward of this step alone."""
        shape = (self.game.spec.num_seats - 1, self._agent.noise_size)
        noise = _uniform([seed, 1 + int(carry.table.length[0])], *shape)
        table = carry.table._replace(score=np.zeros(1, np.float32))
        chosen = np.array([[action]], np.int32)
        after = self._step(carry._replace(table=table), chosen, noise)
        # Uncompiled code may widen a dtype, and a carry must stay as it is stored.
        return tree_map(lambda new, old: np.asarray(new, old.dtype), after, carry)

    def rehearse(self) -> None:
        """Take a step, so that no person waits for a compiler or meets an agent that cannot run."""
        step = partial(self.step, self.deal(seat=1, seed=0), self.game.spec.num_actions - 1, seed=0)
        for _ in range(self._copies):
            step()
        if not self._agent.on_host:
            self.is_quick = min(timeit.repeat(step, number=1)) < QUICK_SECONDS


def gather_partners(variant: Variant, folder: Path, thinkers: Thinkers) -> dict[str, Partner]:
    """Every member of every source, by name. A source's members share its weight."""
    partners: dict[str, Partner] = {}
    for source, weight in variant.partners:
        for name, member, share in _members(source, variant.task, folder):
            while name in partners:
                name += "'"
            partners[name] = Partner(variant.task.game, member, weight * share, thinkers)
    return partners


def _members(source: Any, task: Task, folder: Path) -> Iterator[tuple[str, Population, float]]:
    """A path starts from `folder`, but names keep it as it was written: a study may move."""
    found, prefix = source, ""
    if (
        isinstance(source, str)
        and folder != Path()
        and ("/" in source or (folder / source).exists())
    ):
        found = folder / Path(source).expanduser()
        prefix = "" if Path(source).expanduser().is_absolute() else f"{folder.as_posix()}/"
    members = gather(agent_of(found), task)
    weights = members.weights or (1,) * len(members)
    for index, name in enumerate(members.names):
        yield name.removeprefix(prefix), members.take([index]), weights[index] / sum(weights)


def _stream(game: Game[Any], agent: Agent) -> Stream:
    others = Side(Population.of(agent, {}), game.spec.num_seats - 1)
    return Stream(game, (Side(Population.of(Puppet(), {})), others), 1)


def _step(
    game: Game[Any], agent: Agent, params: Params, carry: Carry, action: Array, noise: Array
) -> Carry:
    stream = _stream(game, agent).with_params((({"action": action},), (params,)))
    nothing = noise[:1, :0]
    return stream.step(carry, Luck(nothing, (nothing, noise)))[0]


@lru_cache(maxsize=256)
def _compiled_step(game: Game[Any], agent: Agent) -> Callable[..., Carry]:
    """One program serves every seat and all members that share an agent."""
    return load_backend("jax").jit(partial(_step, game, agent))


def _uniform(key: list[int], *shape: int) -> np.ndarray:
    """Like `Noise.uniform`, but from a seed too long to be found by trying the deals."""
    return ((np.random.default_rng(key).integers(2**23, size=shape) + 0.5) / 2**23).astype("f4")
