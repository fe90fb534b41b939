"""ROTATE (Wang et al., 2025): teammates that expose the ego's regret without sabotaging it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from aht.algorithms.open_ended import OpenEnded, OpenEndedState
from aht.core.population import Population
from aht.core.trees import tree_concat
from aht.learning import (
    Context,
    Lineup,
    Metrics,
    Samples,
    Stream,
    register_algorithm,
    report,
    setting,
)
from aht.learning.lineup import Played
from aht_envs import Game, UserError
from aht_envs.arrays import Array

SP, XP = range(2)
"""The teammate's critic heads: with its responder, and with the ego."""


@register_algorithm
@dataclass(frozen=True)
class ROTATE(OpenEnded):
    """In turn, a fresh teammate maximises the ego's regret and the ego trains with all so far.

    Regret is V^SP(s) − V^XP(s): what a responder would earn beyond the ego. The teammate must also
    do well with its responder from the states that it reaches with the ego (SXP).
    """

    name = "rotate"
    roles = ("teammate", "responder")
    critic_heads = 2

    regret: str = setting(
        "released",
        "The teammate's signals: as in the authors' code, as in the paper, or whole returns only.",
        choices=("released", "paper", "per_trajectory"),
    )
    self_play_weight: float = setting(2.0, "κ: the weight of self-play in the released signals.")

    @property
    def per_state(self) -> bool:
        return self.regret != "per_trajectory"

    @property
    def steps_per_update(self) -> int:
        return (2 + self.per_state) * super().steps_per_update

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        if game.on_host and self.per_state:
            raise UserError(
                "rotate restarts from stored states, which a PettingZoo env cannot do: "
                "set regret=per_trajectory."
            )
        super().check(game, teammates)

    def lineup(self, game: Game[Any], state: OpenEndedState) -> Lineup:
        teammate, responder = (self.players(game, state.learners[r].weights) for r in self.roles)
        ego = self.ego.players(game, state.ego.weights)
        streams = {
            "cross_play": Stream.between(game, ego, teammate, self.num_envs),
            "self_play": Stream.between(game, responder, teammate, self.num_envs),
        }
        if self.per_state:
            streams["takeover"] = streams["self_play"]
        return Lineup(streams, restarts={"takeover": "cross_play"})

    def update(self, context: Context, state: OpenEndedState) -> tuple[OpenEndedState, Metrics]:
        lineup = self.lineup(context.game, state)
        carries, played = lineup.collect(state.carries, self.num_steps, context.noise)
        own = tree_concat([self.samples(*played[name]) for name in played if name != "cross_play"])
        teammate, diagnostics = self.learn(context, state.learners["teammate"], *self.terms(played))
        responder, _ = self.learn(context.named("responder"), state.learners["responder"], own)
        learners = {"teammate": teammate, "responder": responder}
        return state._replace(learners=learners, carries=carries), report(played, None, diagnostics)

    def terms(self, played: Mapping[str, Played]) -> list[Samples]:
        """The teammate's samples. All values in their signals are those of the rollout."""

        def seen(stream: str, head: int, method: "ROTATE" = self) -> Samples:
            return method.samples(*played[stream], side=1, head=head)

        cross, own, weight = seen("cross_play", XP), seen("self_play", SP), self.self_play_weight
        if not self.per_state:
            return [cross._replace(signal=-cross.signal), own]
        promise = seen("cross_play", SP).value
        if self.regret == "paper":
            regret = promise - seen("cross_play", XP, replace(self, gae_lambda=0)).target
        else:
            regret = weight * promise - cross.target
            own = own._replace(signal=weight * own.target - seen("self_play", XP).value)
        return [cross._replace(signal=regret), own, seen("takeover", SP)]

    def meets(self, teammate: Array, iteration: Array) -> Array:
        return teammate <= iteration

    def outputs(self, context: Context, state: OpenEndedState) -> dict[str, Population]:
        responders = self.players(context.game, state.kept["responder"], "responder")
        return super().outputs(context, state) | {"responders": responders}

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        return {"cross_play": (outputs["population"], outputs["responders"])}
