"""What methods share that train a profile: one agent for each seat."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from aht.core.algorithm import Tally
from aht.learning.records import Rollout
from aht_envs import Game, UserError
from aht_envs.arrays import namespace
from aht_envs.objectives import Monitored
from aht_envs.settings import setting


@dataclass(frozen=True)
class ProfileLearner:
    """Its "agent" output has one member per seat, in seat order."""

    handcrafted: ClassVar[bool] = False
    """Whether a game with objectives pays it the handcrafted reward instead of theirs."""
    counterfactual: ClassVar[bool] = False
    """Whether it replays experience from other monitor states."""

    train_seats: tuple[int, ...] | None = setting(
        None, "The seats that learn, by default all. The others stay as they start."
    )

    def trained(self, game: Game[Any]) -> tuple[int, ...]:
        return tuple(sorted(set(self.train_seats or range(game.spec.num_seats))))

    def check_profile(self, game: Game[Any], name: str) -> None:
        if (last := self.trained(game)[-1]) >= game.spec.num_seats:
            raise UserError(f"train_seats must be below {game.spec.num_seats}, not {last}.")
        if not isinstance(game, Monitored):
            if self.counterfactual or self.handcrafted:
                what = "counterfactual replay" if self.counterfactual else "its satisfaction report"
                raise UserError(
                    f"{name} needs a monitor for {what}, and this task has no temporal "
                    "objectives: choose one that has, such as stag_hunt, or give `task.formulas`."
                )
        elif self.counterfactual and not game.temporally_extended:
            raise UserError(
                f"{name} replays other monitor states, so the agents must see theirs: "
                "leave task.temporally_extended true."
            )
        elif self.counterfactual and game.reward_mode != "objective":
            raise UserError("Counterfactual replay cannot recompute handcrafted rewards.")

    def deviator(self, seat: int, batch_steps: int) -> Self:
        """The method that seeks this seat's best reply, in updates of about so many env steps.

        It is `started_from` the profile, which is also its `context.teammates`, and is always paid
        the objective reward. Only its member for `seat` is used.
        """
        settings: Any = self
        steps = max(1, batch_steps // settings.num_envs)
        # A handcrafted reward may come with a short-sighted discount, and this one comes last.
        gamma = max(settings.gamma, 0.99) if self.handcrafted else settings.gamma
        return replace(settings, train_seats=(seat,), num_steps=steps, gamma=gamma)


def objective_tallies(game: Game[Any], rollout: Rollout) -> dict[str, Tally] | None:
    """For `Metrics.streams`: `objective<seat>_return` is the share of episodes that satisfy it."""
    if not isinstance(game, Monitored):
        return None
    xp, tally = namespace(rollout.terminated), rollout.tally()
    holds = game.accepts(rollout.after.state.monitors) & rollout.terminated[..., None]
    counts = xp.sum(xp.astype(holds, xp.float32), axis=(0, 1))
    return {f"objective{i}": tally._replace(returns=counts[i]) for i in range(len(game.monitors))}
