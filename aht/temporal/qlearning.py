"""What IQL and Nash-Q share: their rollouts, their budget and their exploration."""

from dataclasses import dataclass, replace
from typing import Any, Self

from aht.core.population import Policy, Population
from aht.learning import Context, Phase, setting
from aht.learning.ppo import MAX_ROLLOUT
from aht.learning.profile import ProfileLearner
from aht.learning.schedules import elapsed
from aht_envs import Game, UserError
from aht_envs.arrays import Array, namespace
from aht_envs.objectives import Monitored
from aht_envs.settings import at_most


@dataclass(frozen=True)
class QLearning(ProfileLearner):
    """Seats that learn action values, and now and then play a random legal action."""

    num_envs: int = setting(8, "Envs that play side by side.", low=1)
    num_steps: int = setting(32, "Steps that each env plays per update.", low=1)
    gamma: float = setting(0.99, "The discount.", high=1)
    eps_start: float = setting(1.0, "The odds of a random action at first.", high=1)
    eps_finish: float = setting(0.05, "The odds of a random action in the end.", high=1)
    eps_decay: float = setting(0.5, "The share of all updates over which they change.", high=1)
    keep_values: bool = setting(
        True, "Whether seats that learn take `start`'s values: false if its reward was another."
    )

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.num_steps

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        """The budget is rounded up to whole updates."""
        return [Phase(-(-steps // self.steps_per_update), self.steps_per_update)]

    def check_profile(self, game: Game[Any], name: str) -> None:
        super().check_profile(game, name)
        at_most(MAX_ROLLOUT, "num_envs × num_steps", self.steps_per_update)

    def epsilon(self, context: Context) -> Array:
        xp, now = namespace(context.done), elapsed(context)
        falling = now < self.eps_decay
        left = xp.where(falling, 1 - now / xp.where(falling, self.eps_decay, 1.0), 0.0)
        return self.eps_finish + left * (self.eps_start - self.eps_finish)

    def deviator(self, seat: int, batch_steps: int) -> Self:
        return replace(super().deviator(seat, batch_steps), keep_values=not self.handcrafted)

    def copies(self, game: Game[Any], seat: int) -> int:
        """From how many of its monitor's states a seat learns each step."""
        if self.counterfactual and isinstance(game, Monitored):
            return game.monitors[seat].num_states
        return 1


def seated(profile: Population, game: Game[Any]) -> list[Policy]:
    """Each seat's policy. A lone member fills them all."""
    seats = game.spec.num_seats
    if len(profile) not in (1, seats):
        raise UserError(f"`start` must hold {seats} agents or one for all, not {len(profile)}.")
    return [profile.policy(seat % len(profile)) for seat in range(seats)]


def as_profile(policies: list[Policy]) -> Population:
    return Population.join(
        [Population.of(*policy, f"final_seat{seat}") for seat, policy in enumerate(policies)]
    )
