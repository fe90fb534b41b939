"""The one collector: sides play a game in parallel envs, and everything is recorded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from aht.core.agent import Inputs, View
from aht.core.backend import backend_of
from aht.core.noise import Noise, draw
from aht.core.population import Population
from aht.core.trees import tree_map, tree_reshape, tree_take
from aht.learning.records import Carry, Deal, Luck, Rollout, Table, Track
from aht.learning.relabel import Relabelling
from aht.learning.side import Side
from aht_envs import Game, Outcome
from aht_envs.arrays import Array, constant, draw_below, indices, namespace, pick, select
from aht_envs.symmetry import Symmetry


@dataclass(frozen=True)
class Stream:
    """Who plays whom. Members, seats and memories change only when an episode ends."""

    game: Game[Any]
    sides: tuple[Side, ...]
    num_envs: int
    seat: int | np.ndarray | None = None
    """The first side's seat, for all envs or for each. By default it is drawn per episode."""
    odds: Array = None
    """Odds that may change between rollouts: [M] for the last side's members, or [M, N] for each
    together with the first side's seat."""
    starts: Table | None = None
    """Tables [K, ...] to restart from, with their seats and step counters, instead of resetting."""
    relabel: bool = False
    """Whether the last side, a network, plays each episode through a random symmetry."""
    reward: Callable[[Outcome], Array] | None = None
    """What the seats earn, [E, N], in place of the game's shaped reward."""

    @classmethod
    def self_play(cls, game: Game[Any], team: Population, envs: int, **options: Any) -> "Stream":
        """Copies of one member fill all the seats."""
        return cls(game, (Side.evenly(team, envs, game.spec.num_seats),), envs, **options)

    @classmethod
    def between(
        cls, game: Game[Any], first: Population, others: Population, envs: int, **options: Any
    ) -> "Stream":
        """A member of `first` takes one seat, and copies of one of the `others` take the rest."""
        rest = Side(others, game.spec.num_seats - 1)
        if options.get("odds") is None:
            rest = Side.evenly(others, envs, rest.seats)
        return cls(game, (Side(first), rest), envs, **options)

    @property
    def params(self) -> tuple[Any, ...]:
        return tuple(side.population.params for side in self.sides)

    def with_params(self, params: tuple[Any, ...]) -> "Stream":
        """The same line-up with other arrays: another seed's, or another backend's."""
        pairs = zip(self.sides, params, strict=True)
        sides = (side._replace(population=side.population.with_params(new)) for side, new in pairs)
        return replace(self, sides=tuple(sides))

    def scored(self, rewards: Array) -> Array:
        """What a step adds to the score, from the players' unshaped rewards [E, N]."""
        return rewards[:, 0]

    def init(self, dtype: Any) -> Carry:
        """A NumPy carry in which every env is about to be dealt its first episode."""
        spec, envs = self.game.spec, self.num_envs
        state = self.game.reset(np.full((envs, spec.reset_noise), 0.5, np.float32))
        labels = (
            self._symmetry.draw(np.zeros((envs, len(self._symmetry.kinds))))
            if self.relabel
            else None
        )
        seat, members = np.zeros(envs, np.int32), np.zeros((envs, spec.num_seats), np.int32)
        table = Deal(state, seat, members, labels).table()
        memories = tuple(side.initial_memory(envs * side.seats, dtype) for side in self.sides)
        return Carry(table, memories, np.ones(envs, bool))

    def collect(
        self,
        carry: Carry,
        steps: int,
        noise: Noise,
        keep: Callable[[Rollout], Any] = lambda whole: whole,
        deals: int | None = None,
    ) -> tuple[Carry, Any]:
        """Play `steps` steps in every env. Gives a `Rollout`, or what `keep` makes of each step.

        Each env gets `deals` fresh starts, by default as many as it is likely to need.
        """
        envs, xp = self.num_envs, namespace(carry.ended)
        shortest = self.game.spec.short_episode if self.starts is None else 1
        deals = deals or -(-steps // shortest)
        fresh = self.deal(deals, noise)

        def step(now: tuple[Carry, Array], luck: Luck) -> tuple[tuple[Carry, Array], Any]:
            carry, dealt = now
            upcoming = tree_take(fresh, dealt % deals * envs + indices(envs, dealt))
            after, record = self.step(self.restart(carry, upcoming), luck)
            return (after, dealt + xp.astype(carry.ended, xp.int32)), keep(record)

        first = (carry, xp.zeros_like(carry.table.length))
        (carry, _), rollout = backend_of(carry.ended).scan(step, first, self.luck(steps, noise))
        return carry, rollout

    def luck(self, steps: int, noise: Noise) -> Luck:
        """The noise of several steps, [steps, ...]."""
        actions = tuple(
            noise.named(f"actions{i}").uniform(steps, self.num_envs * side.seats, side.noise_size)
            for i, side in enumerate(self.sides)
        )
        game = noise.named("game").uniform(steps, self.num_envs, self.game.spec.step_noise)
        return Luck(game, actions)

    def restart(self, carry: Carry, upcoming: Deal) -> Carry:
        """Seat a new episode in each env that has ended. `ended` now marks the starts."""
        table = tree_map(partial(select, carry.ended), upcoming.table(), carry.table)
        return carry._replace(table=table._replace(state=self.game.begin(table.state, carry.ended)))

    def inputs(self, table: Table, start: Array, view: View) -> list[Inputs]:
        """What each side's players are told at a table, if they see it through `view`."""
        xp, seats = namespace(start), self.game.spec.num_seats
        others = [xp.roll(table.actions, -k, axis=1) for k in range(1, seats)]
        everyone = Inputs(
            observation=self._rotated(view(self.game, table.state), table.seat),
            legal=self._rotated(self.game.legal(table.state), table.seat),
            start=xp.stack([start] * seats, axis=1),
            previous_action=table.actions,
            others_previous_actions=xp.stack(others, axis=-1),
            previous_reward=table.rewards,
        )
        *first, last = self.by_side(everyone)
        return [*first, self._relabelling(table).inputs(last) if self.relabel else last]

    def by_side(self, tree: Any) -> list[Any]:
        """Split arrays [E, N, ...] into each side's players, [B, ...]."""
        bounds = pairwise([0, *accumulate(side.seats for side in self.sides)])
        return [_players(tree, first, end) for first, end in bounds]

    def deal(self, deals: int, noise: Noise) -> Deal:
        """`deals` new episodes for each env, [deals · E, ...]."""
        spec, xp, total = self.game.spec, namespace(noise.seed), deals * self.num_envs
        seat = draw_below(spec.num_seats, noise.named("seat").uniform(total))
        members = [
            side.members(deals, self.num_envs * side.seats, noise.named(f"members{index}"))
            for index, side in enumerate(self.sides)
        ]
        if self.odds is not None:
            drawn = draw(xp.reshape(self.odds, (-1,)), noise.named("odds").uniform(total))
            if self.odds.ndim == 2:
                drawn, seat = drawn // self.odds.shape[1], drawn % self.odds.shape[1]
            members[-1] = xp.repeat(drawn, self.sides[-1].seats)
        if self.seat is not None:
            seat = constant(np.resize(self.seat, total), noise.seed)
        if self.starts is None:
            state = self.game.reset(noise.named("reset").uniform(total, spec.reset_noise))
        else:
            rows = draw_below(len(self.starts.seat), noise.named("restart").uniform(total))
            state, seat = tree_take((self.starts.state, self.starts.seat), rows)
        labels = None
        if self.relabel:
            lots = noise.named("labels").uniform(total, len(self._symmetry.kinds))
            labels = self._symmetry.draw(lots)
        dealt = xp.concat([xp.reshape(m, (total, -1)) for m in members], axis=1)
        return Deal(state, seat, dealt, labels)

    def step(self, carry: Carry, luck: Luck) -> tuple[Carry, Rollout]:
        """One step of every env, after `restart`."""
        xp, table, seats = namespace(carry.ended), carry.table, self.game.spec.num_seats
        views = dict.fromkeys(view for side in self.sides for view in side.views)
        told = {view: self.inputs(table, carry.ended, view) for view in views}
        tracks, memories = [], []
        for index, members in enumerate(self.by_side(table.members)):
            side, inputs = self.sides[index], {view: told[view][index] for view in views}
            recorded = inputs[side.views[0]]
            memory = side.forget(carry.memories[index], recorded.start)
            action, policy, next_memory = side.act(members, memory, inputs, luck.actions[index])
            tracks.append(Track(recorded, memory[0], action, pick(policy, action), next_memory[0]))
            memories.append(next_memory)

        chosen = [track.action for track in tracks]
        if self.relabel:
            chosen[-1] = self._relabelling(table).true_action(chosen[-1])
        actions = xp.concat([xp.reshape(a, (self.num_envs, -1)) for a in chosen], axis=1)
        seated = self._rotated(actions, (seats - table.seat) % seats)
        state, outcome = self.game.step(table.state, seated, luck.game)
        earned = self.reward(outcome) if self.reward else outcome.reward
        rewards, base = self._rotated((earned, outcome.base_reward), table.seat)
        after = table._replace(
            state=state,
            actions=actions,
            rewards=rewards,
            score=table.score + self.scored(base),
            length=table.length + 1,
        )
        record = Rollout(table, after, outcome.terminated, outcome.truncated, tuple(tracks))
        return Carry(after, tuple(memories), outcome.terminated | outcome.truncated), record

    def _rotated(self, tree: Any, by: Array) -> Any:
        in_seat_order = isinstance(self.seat, int) and self.seat == 0 and self.starts is None
        return tree if in_seat_order else tree_map(partial(_rotate, by=by), tree)

    @property
    def _symmetry(self) -> Symmetry:
        assert self.game.symmetry is not None
        return self.game.symmetry

    def _relabelling(self, table: Table) -> Relabelling:
        labels = namespace(table.labels).repeat(table.labels, self.sides[-1].seats, axis=0)
        return Relabelling.of(self._symmetry, labels, self.game.spec)


def _rotate(array: Array, by: Array) -> Array:
    """Entry i of each row [E, N, ...] becomes what was entry (i + by) mod N."""
    if array.shape[1] == 2:  # XLA vectorises a flip, but not a roll.
        return select(by == 1, namespace(array).flip(array, axis=1), array)
    rotated = array
    for shift in range(1, array.shape[1]):
        rotated = select(by == shift, namespace(array).roll(array, -shift, axis=1), rotated)
    return rotated


def _players(tree: Any, first: int, end: int) -> Any:
    columns = tree_map(lambda leaf: leaf[:, first:end], tree)
    return tree_reshape(columns, 2, (-1,))
