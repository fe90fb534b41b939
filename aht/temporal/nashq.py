"""Nash Q-learning (Hu and Wellman, 2003): a table of games, each backed up by an equilibrium."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from aht.core.agent import sample
from aht.core.population import Policy, Population
from aht.core.trees import tree_stack
from aht.learning import Algorithm, Carry, Context, Metrics, Stream, register_algorithm, setting
from aht.learning.profile import objective_tallies
from aht.learning.records import Deal
from aht.temporal.nashq_agent import (
    MAX_COMBINATIONS,
    UNUSED,
    EquilibriumAgent,
    monitor_strides,
    pack,
)
from aht.temporal.nashq_steps import Counterfactuals, Sight, play_step
from aht.temporal.nashq_table import Table, TableArrays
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
            record = play_step(game, carry, actions, lots(spec.step_noise))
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
        letters = others.letters(played.state) if others else []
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


@register_algorithm
class NashQCER(NashQ):
    """Nash-Q that learns from each step in every combination of monitor states."""

    name, counterfactual = "nashq_cer", True


@register_algorithm
class HandcraftedNashQ(NashQ):
    """Nash-Q on a game's handcrafted reward."""

    name, handcrafted = "hc_nashq", True
