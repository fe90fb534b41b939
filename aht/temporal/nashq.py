"""Nash Q-learning (Hu and Wellman, 2003): a table of games, each backed up by an equilibrium."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from aht.core.agent import sample
from aht.core.population import Policy, Population
from aht.core.trees import tree_stack
from aht.learning import (
    Algorithm,
    Carry,
    Context,
    Metrics,
    Rollout,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.profile import objective_tallies
from aht.learning.records import Deal
from aht.temporal.nashq_agent import (
    MAX_COMBINATIONS,
    UNUSED,
    EquilibriumAgent,
    key_words,
    monitor_strides,
    pack,
)
from aht.temporal.nashq_table import Table, TableArrays, Variant
from aht.temporal.qlearning import QLearning, as_profile, seated
from aht.temporal.stage import SELECTIONS, SOLVERS, import_pygambit
from aht_envs import Game, UserError
from aht_envs.objectives import Monitored
from aht_envs.settings import at_most

MAX_JOINT_ACTIONS = 2**14
MAX_VALUES = 2**27
"""In the whole table: 1 GiB."""


class NashState(NamedTuple):
    table: TableArrays
    carry: Carry


class Sight(NamedTuple):
    """The states of E envs. A state's key is its `sight` plus its `combination`."""

    sight: list[int]
    combination: list[int]
    legal: np.ndarray

    @classmethod
    def of(cls, game: Game[Any], state: Any) -> "Sight":
        legal, strides = game.legal(state), monitor_strides(game)[:-1]
        combination = state.monitors @ strides if strides else np.zeros(len(legal), int)
        keys = pack(key_words(game, state, legal))
        return cls((keys - combination).tolist(), combination.tolist(), legal)


class Counterfactuals:
    """A step as it would have gone from the other combinations of monitor states."""

    def __init__(self, game: Monitored, cap: int | None, random: np.random.Generator) -> None:
        *self._strides, self._count = monitor_strides(game)
        self._game, self._random = game, random
        self._cap = cap if cap and 0 < cap < self._count else None
        self._known: dict[tuple[int, ...], list[Variant]] = {}

    def __call__(self, factual: int, letters: Sequence[int], ended: bool) -> list[Variant]:
        if self._cap:
            drawn = self._random.choice(self._count - 1, self._cap - 1, replace=False)
            return self._variants(drawn + (drawn >= factual), letters, ended)
        if (step := (factual, ended, *letters)) not in self._known:
            others = np.delete(np.arange(self._count), factual)
            self._known[step] = self._variants(others, letters, ended)
        return self._known[step]

    def _variants(self, starts: np.ndarray, letters: Sequence[int], ended: bool) -> list[Variant]:
        sizes = [monitor.num_states for monitor in self._game.monitors]
        after = self._game.advance(starts[:, None] // self._strides % sizes, np.array(letters))
        rewards = (self._game.accepts(after) & ended).astype(float)
        return list(
            zip(starts.tolist(), (after @ self._strides).tolist(), rewards.tolist(), strict=True)
        )


@register_algorithm
@dataclass(frozen=True)
class NashQ(QLearning, Algorithm[NashState]):
    """Tabular Nash Q-learning, for small games with temporal objectives."""

    name, in_numpy = "nashq", True

    min_alpha: float = setting(0.001, "The step size is 1 / visits, down to this.", high=1)
    equilibrium_selection: str = setting(
        "payoff_dominant", "Which of several pure equilibria is played.", choices=SELECTIONS
    )
    solver: str = setting("builtin", "What finds mixed equilibria.", choices=SOLVERS)
    counterfactual_max_joint_variants: int | None = setting(
        1024,
        "The most combinations of monitor states that one step updates; null or 0 for all.",
        low=-(2**31),
    )
    max_states: int = setting(4096, "The table's rows. Meeting more states is an error.", low=1)

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self.check_profile(game, self.name)
        seats, actions = game.spec.num_seats, game.spec.num_actions
        at_most(MAX_JOINT_ACTIONS, f"Nash-Q's {actions}^{seats} joint actions", actions**seats)
        each = seats * actions**seats
        at_most(MAX_VALUES, f"max_states × the {each:,} values of a state", self.max_states * each)
        combinations = monitor_strides(game)[-1]
        at_most(MAX_COMBINATIONS, "The combinations of monitor states", combinations)
        cap = max(0, self.counterfactual_max_joint_variants or 0) or combinations
        if self.counterfactual and self.max_states < (updated := min(cap, combinations)):
            raise UserError(
                f"One step updates {updated:,} states, and max_states is {self.max_states:,}."
            )
        if self.solver == "pygambit":
            import_pygambit()

    def init(self, context: Context) -> NashState:
        spec = context.game.spec
        table = TableArrays.empty(self.max_states, spec.num_seats, spec.num_actions)
        return NashState(table, Stream(context.game, (), self.num_envs).init(context.dtype))

    def started_from(self, context: Context, state: NashState, start: Population) -> NashState:
        arrays, table = state.table, self.table(context.game, state.table)
        for seat, (agent, saved) in enumerate(seated(start, context.game)):
            if not isinstance(agent, EquilibriumAgent):
                raise UserError(f"{self.name} starts from a Nash-Q run, not from '{agent.kind}'.")
            used = saved["keys"][:, 0] != UNUSED
            keys, legal = pack(saved["keys"][used]).tolist(), saved["legal"][used]
            rows = [table.place(*pair) for pair in zip(keys, legal, strict=True)]
            arrays.frozen[rows, seat] = saved["strategy"][used]
            if self.keep_values or seat not in self.trained(context.game):
                arrays.values[rows, :, seat] = saved["values"][used]
            if self.keep_values:
                arrays.visits[rows] = np.maximum(arrays.visits[rows], saved["visits"][used])
        return state

    def table(self, game: Game[Any], arrays: TableArrays) -> Table:
        return Table(arrays, self.trained(game), self.equilibrium_selection, self.solver)

    def update(self, context: Context, state: NashState) -> tuple[NashState, Metrics]:
        game, envs, spec = context.game, self.num_envs, context.game.spec
        random = context.noise.named("play").of_member(context.noise.update).generator()
        table, carry, epsilon = self.table(game, state.table), state.carry, self.epsilon(context)
        exploring = np.isin(range(spec.num_seats), self.trained(game))[:, None] * epsilon
        others = None
        if self.counterfactual:
            assert isinstance(game, Monitored)
            others = Counterfactuals(game, self.counterfactual_max_joint_variants, random)

        def lots(*shape: int) -> np.ndarray:
            return (random.integers(2**23, size=(envs, *shape)).astype(np.float32) + 0.5) / 2**23

        now, records = Sight.of(game, carry.table.state), []
        for _ in range(self.num_steps):
            if carry.ended.any():
                seating = (carry.table.seat, carry.table.members, None)
                deal = Deal(game.reset(lots(spec.reset_noise)), *seating)
                carry = Stream(game, (), envs).restart(carry, deal)
                now = Sight.of(game, carry.table.state)
            actions = sample(self._policy(table, now, exploring), lots(*now.legal.shape[1:]))
            record = _step(game, carry, actions, lots(spec.step_noise))
            carry = Carry(record.after, (), record.terminated | record.truncated)
            before, now = now, Sight.of(game, record.after.state)
            self._learn(table, (before, now), carry, game, others)
            records.append(record)
        table.close()
        rollout = tree_stack(records)
        diagnostics = {"epsilon": epsilon, "states": state.table.size.copy()}
        metrics = Metrics(rollout.tally(), diagnostics, objective_tallies(game, rollout))
        return state._replace(carry=carry), metrics

    def _policy(self, table: Table, now: Sight, exploring: np.ndarray) -> np.ndarray:
        """[E, N, A]: the equilibrium, or with the odds `exploring` [N, 1] any legal action."""
        found = [
            table.equilibrium(s + c, legal).strategies for s, c, legal in zip(*now, strict=True)
        ]
        uniform = now.legal / now.legal.sum(axis=-1, keepdims=True)
        return (1 - exploring) * np.array(found) + exploring * uniform

    def _learn(
        self,
        table: Table,
        sights: tuple[Sight, Sight],
        carry: Carry,
        game: Game[Any],
        others: Counterfactuals | None,
    ) -> None:
        """From one step of each env in turn: first as it was, then from other monitor states."""
        (before, after), played, spec = sights, carry.table, game.spec
        joint = (played.actions @ spec.num_actions ** np.arange(spec.num_seats)).tolist()
        letters = game.letters(played.state).tolist() if others else []  # type: ignore[attr-defined]
        rewards, rates = played.rewards.tolist(), (float(self.gamma), float(self.min_alpha))
        for env, ended in enumerate(carry.ended.tolist()):
            variants = [(before.combination[env], after.combination[env], rewards[env])]
            if others:
                variants += others(before.combination[env], letters[env], ended)
            pair = (before.sight[env], None if ended else after.sight[env])
            table.learn(pair, (before.legal[env], after.legal[env]), joint[env], variants, *rates)

    def outputs(self, context: Context, state: NashState) -> dict[str, Population]:
        arrays, spec = state.table, context.game.spec
        table, strategies = self.table(context.game, arrays), np.zeros_like(arrays.frozen)
        used = arrays.keys[: arrays.size]
        for row, key in enumerate(used.tolist()):
            strategies[row] = table.equilibrium(key, arrays.legal[row]).strategies
        words = np.full((self.max_states, 2), UNUSED, np.int32)
        words[: len(used)] = np.stack([used & UNUSED, used >> 32], axis=1)
        order = np.argsort(words[:, 0], kind="stable")
        shared = {
            "keys": words[order],
            "legal": arrays.legal[order],
            "visits": arrays.visits[order],
        }
        agent = EquilibriumAgent(spec.num_seats, spec.num_actions, self.max_states)
        own = (
            {"strategy": strategies[order, seat], "values": arrays.values[order, :, seat]}
            for seat in range(spec.num_seats)
        )
        return {"agent": as_profile([Policy(agent, shared | params) for params in own])}

    def deviator(self, seat: int, batch_steps: int) -> Self:
        """With room for the states that only a deviation reaches."""
        return replace(super().deviator(seat, batch_steps), max_states=2 * self.max_states)


def _step(game: Game[Any], carry: Carry, actions: np.ndarray, noise: np.ndarray) -> Rollout:
    before = carry.table
    state, outcome = game.step(before.state, actions, noise)
    after = before._replace(
        state=state,
        actions=actions,
        rewards=outcome.reward,
        score=before.score + outcome.base_reward[:, 0],
        length=before.length + 1,
    )
    return Rollout(None, after, outcome.terminated, outcome.truncated, ())  # type: ignore[arg-type]


@register_algorithm
class NashQCER(NashQ):
    """Nash-Q that learns from each step in every combination of monitor states."""

    name, counterfactual = "nashq_cer", True


@register_algorithm
class HandcraftedNashQ(NashQ):
    """Nash-Q on a game's handcrafted reward."""

    name, handcrafted = "hc_nashq", True
