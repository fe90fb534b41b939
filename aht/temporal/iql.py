"""Independent Q-learning (Tan, 1993): each seat replays its own steps to its own deep network."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aht.core.algorithm import Tally
from aht.core.backend import backend_of
from aht.core.population import Policy, Population
from aht.core.trees import tree_concat, tree_index, tree_map, tree_stack
from aht.learning import (
    Algorithm,
    Carry,
    Context,
    Learner,
    Metrics,
    Rollout,
    Side,
    Stream,
    register_algorithm,
    setting,
)
from aht.learning.ppo import MAX_ROLLOUT
from aht.learning.profile import objective_tallies
from aht.learning.replay import Replay
from aht.learning.samples import swap_axes
from aht.temporal.iql_learning import ReplayLearning
from aht.temporal.iql_network import HEAD, PR2QNetwork, QNetwork
from aht.temporal.iql_windows import Steps, factual_steps, with_copies
from aht.temporal.pr2 import PR2
from aht.temporal.qlearning import as_profile, seated
from aht_envs import Game, UserError
from aht_envs.arrays import Array, constant, namespace
from aht_envs.objectives import Monitored
from aht_envs.settings import at_most, rules


class IQLState(NamedTuple):
    learners: Learner
    """Stacked, for the seats that learn; so are `targets`, `replay` and `recent`."""
    targets: Array
    frozen: Array
    """The weights of the other seats."""
    carry: Carry
    replay: Replay
    recent: Steps
    """[seat, E, burn-in]: the steps that lead up to the next rollout."""


@register_algorithm
@dataclass(frozen=True)
class IQL(ReplayLearning, Algorithm[IQLState]):
    """Independent double Q-learning from replayed windows, for temporal objectives."""

    name = "iql"

    test_during_training: bool = setting(False, "Whether greedy play is logged now and then.")
    test_num_envs: int = setting(32, "Envs in such a test.", low=1)
    test_num_steps: int | None = setting(None, "Their steps: by default the horizon.", low=1)
    test_interval: float = setting(0.25, "The share of all updates between two tests.", high=1)

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        self.check_profile(game, self.name)
        self.check_learner(game)
        if self.test_during_training:
            if game.on_host:
                raise UserError("test_during_training needs a pure game, not a PettingZoo env.")
            steps = self.test_num_envs * (self.test_num_steps or game.spec.max_steps)
            at_most(MAX_ROLLOUT, "test_num_envs × test_num_steps", steps)

    def init(self, context: Context) -> IQLState:
        game, network = context.game, self.make_network(context.game)
        trained, seats = list(self.trained(game)), range(game.spec.num_seats)
        randoms = (context.noise.named(f"weights/seat{seat}").generator() for seat in seats)
        weights = np.stack([network.initial_weights(random, context.dtype) for random in randoms])
        window = Steps.blank(game, self.burn_in + self.num_steps + 1)
        state = IQLState(
            learners=tree_stack([Learner.fresh(own) for own in weights[trained]]),
            targets=weights[trained],
            frozen=np.delete(weights, trained, axis=0),
            carry=None,  # type: ignore[arg-type]
            replay=Replay.empty(window, len(trained), self.buffer_size // self.num_steps),
            recent=Steps.blank(game, len(trained), self.num_envs, self.burn_in),
        )
        stream = self._stream(game, self._policies(context, state), self.num_envs)
        return state._replace(carry=stream.init(context.dtype))

    def started_from(self, context: Context, state: IQLState, start: Population) -> IQLState:
        """A seat that learns keeps its fresh head if the saved one has another form."""
        trained = self.trained(context.game)
        pairs = zip(self._policies(context, state), seated(start, context.game), strict=True)
        for seat, (own, saved) in enumerate(pairs):
            if seat in trained or context.teammates is None:
                self._copy_weights(saved, own, whole=seat not in trained)
        return state._replace(targets=state.learners.weights.copy())

    def _copy_weights(self, saved: Policy, own: Policy, *, whole: bool) -> None:
        if not isinstance(saved.agent, QNetwork):
            raise UserError(f"{self.name} starts from Q networks, not from '{saved.agent.kind}'.")
        for name, value in self.network_fields().items():
            if (theirs := getattr(saved.agent, name)) != value:
                raise UserError(f"`start` has {name}={theirs}, and this run has {value}.")
        assert isinstance(own.agent, QNetwork)
        same_head = saved.agent.form == own.agent.form
        if whole and not same_head:
            raise UserError(
                f"A frozen seat must play as it did, but `start` has a {saved.agent.form} head "
                f"and {self.name} has a {own.agent.form} one."
            )
        for name, weights in own.params.items():  # They are views of the state.
            if whole or (same_head and self.keep_values) or not name.startswith(HEAD):
                weights[...] = saved.params[name]

    def update(self, context: Context, state: IQLState) -> tuple[IQLState, Metrics]:
        game, xp, epsilon = context.game, namespace(context.done), self.epsilon(context)
        stream = self._stream(game, self._policies(context, state, epsilon), self.num_envs)
        carry, rollout = stream.collect(state.carry, self.num_steps, context.noise)
        state = self._remember(game, state._replace(carry=carry), rollout)
        learners, diagnostics = self.learn(context, state.learners, state.targets, state.replay)
        due = (context.done + 1) % self.target_update_interval == 0
        moved = self.tau * learners.weights + (1 - self.tau) * state.targets
        state = state._replace(learners=learners, targets=xp.where(due, moved, state.targets))
        streams = objective_tallies(game, rollout) or {}
        if self.test_during_training:
            streams |= self._test(context, state, {"": rollout.tally()} | streams)
        return state, Metrics(rollout.tally(), diagnostics | {"epsilon": epsilon}, streams)

    def _remember(self, game: Game[Any], state: IQLState, rollout: Rollout) -> IQLState:
        replay, recent = state.replay, []
        for owner, seat in enumerate(self.trained(game)):
            steps = swap_axes(factual_steps(game, rollout, seat))
            windows = tree_concat([tree_index(state.recent, owner), steps], axis=1)
            recent.append(tree_index(windows, (slice(None), slice(self.num_steps, -1))))
            if self.counterfactual:
                assert isinstance(game, Monitored)
                windows = with_copies(game, rollout, seat, windows)
            replay = replay.add(owner, windows)
        return state._replace(replay=replay, recent=tree_stack(recent))

    def _test(self, context: Context, state: IQLState, like: dict[str, Tally]) -> dict[str, Tally]:
        """Greedy episodes from fresh starts if a test is due, and otherwise none."""
        game, xp, done = context.game, namespace(context.done), context.done
        stream = self._stream(game, self._policies(context, state), self.test_num_envs)

        def play(_: Array, __: Any) -> dict[str, Tally]:
            fresh = tree_map(
                lambda x: constant(x, done, getattr(xp, x.dtype.name)), stream.init(context.dtype)
            )
            steps, noise = self.test_num_steps or game.spec.max_steps, context.noise.named("test")
            _, rollout = stream.collect(fresh, steps, noise, lambda step: step._replace(tracks=()))
            return {"": rollout.tally()} | (objective_tallies(game, rollout) or {})

        every = xp.astype(xp.round(self.test_interval * context.total_updates), xp.int32)
        due = ((done + 1) % xp.clip(every, min=1) == 0) | (done + 1 == context.total_updates)
        nothing = tree_map(xp.zeros_like, like)
        tallies = backend_of(done).repeat(xp.astype(due, xp.int32), play, nothing)
        return {f"test_{name}".rstrip("_"): tally for name, tally in tallies.items()}

    def outputs(self, context: Context, state: IQLState) -> dict[str, Population]:
        return {"agent": as_profile(self._policies(context, state))}

    def deviator(self, seat: int, batch_steps: int) -> "IQL":
        """Without PR2, and learning at once, since it has only a few updates."""
        method = IQLCER if self.counterfactual else IQL
        alone = super().deviator(seat, batch_steps)
        return replace(
            method(**{name: getattr(alone, name) for name in rules(IQL)}),
            replay_sequence_length=min(self.length, alone.num_steps),
            buffer_size=self.buffer_size * -(-alone.num_steps // self.num_steps),
            learning_starts=0,
            target_update_interval=min(self.target_update_interval, 5),
            test_during_training=False,
        )

    def _policies(self, context: Context, state: IQLState, epsilon: Array = None) -> list[Policy]:
        """Every seat's. The `teammates`, if there are any, play the seats that do not learn."""
        game, network = context.game, self.make_network(context.game)
        trained, exploring = self.trained(game), {} if epsilon is None else {"epsilon": epsilon}
        others = [seat for seat in range(game.spec.num_seats) if seat not in trained]
        policies = dict(enumerate(seated(context.teammates, game) if context.teammates else ()))
        for row, seat in enumerate(others):
            policies.setdefault(seat, Policy(network, network.unflatten(state.frozen[row])))
        for row, seat in enumerate(trained):
            params = network.unflatten(state.learners.weights[row])
            policies[seat] = Policy(network, params | exploring)
        return [policies[seat] for seat in sorted(policies)]

    def _stream(self, game: Game[Any], policies: list[Policy], envs: int) -> Stream:
        return Stream(game, tuple(Side(Population.of(*policy)) for policy in policies), envs, 0)


@register_algorithm
class IQLCER(IQL):
    """IQL that also replays each window from its monitor's other states."""

    name, counterfactual = "iql_cer", True


@register_algorithm
class HandcraftedIQL(IQL):
    """IQL on a game's handcrafted reward."""

    name, handcrafted = "hc_iql", True


@register_algorithm
@dataclass(frozen=True)
class PR2IQL(PR2, IQL):
    """IQL that values joint actions, and expects the others to reply in its favour."""

    name = "pr2_iql"

    def make_network(self, game: Game[Any]) -> QNetwork:
        own = {name: getattr(self, name) for name in rules(PR2)}
        seats = game.spec.num_seats
        return PR2QNetwork.for_game(game, **self.network_fields(), **own, num_seats=seats)


@register_algorithm
class PR2IQLCER(PR2IQL):
    """PR2-IQL that also replays each window from its monitor's other states."""

    name, counterfactual = "pr2_iql_cer", True


@register_algorithm
class HandcraftedPR2IQL(PR2IQL):
    """PR2-IQL on a game's handcrafted reward."""

    name, handcrafted = "hc_pr2_iql", True
