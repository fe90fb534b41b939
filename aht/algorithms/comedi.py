"""CoMeDi (Sarkar et al., 2023): conventions built in turn, each unlike all before it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.population import Population
from aht.learning import (
    PPO,
    Algorithm,
    Carry,
    Context,
    Learner,
    Lineup,
    Metrics,
    Phase,
    Stream,
    register_algorithm,
    report,
    setting,
)
from aht.learning.mixture import mixed
from aht.learning.payoffs import returns_with_each
from aht.learning.schedules import ramp, warmup_setting
from aht_envs import Game, UserError
from aht_envs.arrays import Array, argmax, indices, namespace, one_hot


class CoMeDiState(NamedTuple):
    learner: Learner
    members: Array
    """[n, P]: the finished members, then zeros."""
    carries: dict[str, Carry]


@register_algorithm
@dataclass(frozen=True)
class CoMeDi(PPO, Algorithm[CoMeDiState]):
    """Each new member plays well with itself and badly with the earlier member most like it.

    It maximises J_SP − α J(π, π*) + β J_MP. Mixed play (MP) is self-play from states that π
    reaches beside a partner that is π* half the time, so that sabotage does not pay.
    """

    name = "comedi"
    trains_ego = False

    population_size: int = setting(3, "Members, which share the budget equally.", low=2, high=100)
    cross_play_weight: float = setting(0.2, "α: how much the return with π* is penalised.")
    warmup: float = warmup_setting("α")
    mixed_play_weight: float = setting(0.5, "β: the weight of mixed play.")
    selection_episodes: int = setting(
        4, "Episodes per update with each earlier member, to find π*.", low=1, high=1000
    )

    @property
    def critic_heads(self) -> int:
        """One for self-play, and one for each member that can be π*."""
        return self.population_size

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        if game.on_host:
            raise UserError("comedi restarts from stored states, which a PettingZoo env cannot do.")
        super().check(game, teammates)

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        each, rollout = steps // self.population_size, self.steps_per_update
        selection = self.selection_episodes * game.spec.max_steps
        later = (
            Phase.within(each, 4 * rollout + member * selection, round=member)
            for member in range(1, self.population_size)
        )
        return [Phase.within(each, rollout, "first_update"), *later]

    def init(self, context: Context) -> CoMeDiState:
        learner = self.make_learner(context, "member")
        members = np.zeros((self.population_size, len(learner.weights)), context.dtype)
        state = CoMeDiState(learner, members, {})
        return state._replace(
            carries=self.lineup(context, state, context.round).init(context.dtype)
        )

    def after_phase(self, context: Context, state: CoMeDiState, phase: Phase) -> CoMeDiState:
        state.members[phase.round] = state.learner.weights
        return self.init(context.of_member(phase.round + 1))._replace(members=state.members)

    def lineup(self, context: Context, state: CoMeDiState, rival: Array) -> Lineup:
        game, envs = context.game, self.num_envs
        new, earlier = (self.players(game, w) for w in (state.learner.weights, state.members))
        odds = namespace(state.members).astype(one_hot(rival, len(earlier)), state.members.dtype)
        streams = {
            "self_play": Stream.self_play(game, new, envs),
            "cross_play": Stream.between(game, new, earlier, envs, odds=odds),
            "mix": Stream.between(game, new, mixed(earlier, new.policy(0), 0.5), envs, odds=odds),
            "mixed_play": Stream.self_play(game, new, envs),
        }
        return Lineup(streams, restarts={"mixed_play": "mix"})

    def first_update(self, context: Context, state: CoMeDiState) -> tuple[CoMeDiState, Metrics]:
        """The first member has nobody to differ from."""
        alone = Lineup(
            {"self_play": self.lineup(context, state, context.round).streams["self_play"]}
        )
        carries, played = alone.collect(state.carries, self.num_steps, context.noise)
        learner, diagnostics = self.learn(
            context, state.learner, self.samples(*played["self_play"])
        )
        tally = played["self_play"].rollout.tally()
        unplayed = dict.fromkeys(("cross_play", "mix"), tally.steps_only())
        return CoMeDiState(learner, state.members, carries), Metrics(tally, diagnostics, unplayed)

    def update(self, context: Context, state: CoMeDiState) -> tuple[CoMeDiState, Metrics]:
        xp, game = namespace(state.members), context.game
        new, earlier = (self.players(game, w) for w in (state.learner.weights, state.members))
        returns, selection = returns_with_each(
            context, new, earlier, context.round, self.selection_episodes
        )
        exists = indices(len(earlier), returns) < context.round
        rival = argmax(xp.where(exists, xp.sum(returns, axis=1), -xp.inf))

        lineup = self.lineup(context, state, rival)
        carries, played = lineup.collect(state.carries, self.num_steps, context.noise)
        met = played["cross_play"].rollout.before.members[..., 1]
        penalty = self.cross_play_weight * ramp(context, self.warmup)
        learner, diagnostics = self.learn(
            context,
            state.learner,
            self.samples(*played["self_play"]),
            self.samples(*played["cross_play"], head=1 + met).weighted(-penalty),
            self.samples(*played["mixed_play"]).weighted(self.mixed_play_weight),
        )
        metrics = report(played, "self_play", diagnostics)
        return CoMeDiState(learner, state.members, carries), metrics._replace(
            tally=metrics.tally.plus(selection)
        )

    def outputs(self, context: Context, state: CoMeDiState) -> dict[str, Population]:
        return {"population": self.players(context.game, state.members, "member")}

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        return {"cross_play": (outputs["population"], outputs["population"])}
