"""Maximum entropy population-based training (Zhao et al., 2023), first stage.

The second stage is any ego learner with `priority`; see `aht.learning.priority`.
"""

import math
from dataclasses import dataclass
from typing import Any

from aht.algorithms.fcp import FCP, pooled
from aht.algorithms.ippo import SelfPlayState
from aht.core.backend import backend_of
from aht.core.population import Population
from aht.core.trees import tree_stack
from aht.learning import Context, Metrics, register_algorithm, setting
from aht.learning.ppo import MAX_ROLLOUT
from aht.learning.samples import score
from aht.learning.schedules import ramp, warmup_setting
from aht_envs import Game, UserError
from aht_envs.arrays import Array, indices, namespace
from aht_envs.settings import at_most

MAX_SURPRISE = -math.log(1e-5)


@register_algorithm
@dataclass(frozen=True)
class MEP(FCP):
    """Self-play runs that are paid for doing what the rest of the population would not.

    Each seat's reward gains −α log π̄(a | input), where π̄ is the mean of all members' policies.
    The state is FCP's, and the memory with which each member watches each run.
    """

    name = "mep"

    population_size: int = setting(4, "Self-play runs.", low=1, high=100)
    by_return: bool = setting(
        True, "Keep three checkpoints a run: untrained, nearest half the final return, and final."
    )
    entropy_weight: float = setting(0.01, "α: the reward per nat of surprise to the population.")
    warmup: float = warmup_setting("α")

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        if not self.share_parameters:
            raise UserError("mep needs share_parameters=true: each member is one policy.")
        super().check(game, teammates)
        watchers = self.population_size * self.num_envs
        at_most(MAX_ROLLOUT, "population_size × num_envs × num_steps", watchers * self.num_steps)
        if self.make_network(game).recurrent:
            memories = self.population_size * watchers * self.hidden_size
            at_most(MAX_ROLLOUT, "population_size² × num_envs × hidden_size", memories)

    def init(self, context: Context) -> Any:
        players, count = self.num_envs * context.game.spec.num_seats, self.population_size
        memory = self.make_network(context.game).initial_memory(players, context.dtype)
        return super().init(context), tree_stack([tree_stack([memory] * count)] * count)

    def update(self, context: Context, state: Any) -> tuple[Any, Metrics]:
        xp, network = namespace(context.done), self.make_network(context.game)
        # A copy, because a backend may update the first member in place before the last has played.
        everyone = network.unflatten(xp.asarray(state[0].learners[0].weights, copy=True))
        weight = self.entropy_weight * ramp(context, self.warmup)

        def train(job: tuple[Array, SelfPlayState, Any]) -> tuple[Any, Metrics]:
            member, run, memories = job
            own = context.of_member(member)
            stream = self.stream(own, run.learners)
            carry, rollout = stream.collect(run.carry, self.num_steps, own.noise)
            (track,) = rollout.tracks
            memories, scores = score(network, everyone, memories, track.inputs, track.action)
            surprise = -xp.log(xp.mean(xp.exp(scores), axis=0))
            surprise = xp.where(surprise < MAX_SURPRISE, surprise, MAX_SURPRISE)
            samples = self.samples(stream, rollout, bonus=weight * surprise)
            run, metrics = self.improve(own, run._replace(carry=carry), rollout, [samples])
            metrics.diagnostics["population_entropy"] = xp.mean(surprise)
            return (run, memories), metrics

        members = indices(self.population_size, context.done)
        state, metrics = backend_of(members).map(train, (members, *state))
        return state, pooled(metrics)

    def outputs(self, context: Context, state: Any) -> dict[str, Population]:
        return super().outputs(context, state[0])

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        everyone = outputs["population"]
        kept = len(everyone) // self.population_size
        finals = everyone.take(range(kept - 1, len(everyone), kept))
        return {"cross_play": (finals, finals)}
