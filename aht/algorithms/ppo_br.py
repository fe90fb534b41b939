"""PPO best response: the most that an ego can earn with one teammate."""

from dataclasses import dataclass

from aht.algorithms.ppo_ego import PPOEgo
from aht.core.population import Population
from aht.learning import Context, register_algorithm, setting
from aht_envs import UserError


@register_algorithm
@dataclass(frozen=True)
class PPOBestResponse(PPOEgo):
    """An ego for a single frozen teammate, and its return with it on fresh episodes."""

    name = "ppo_br"
    sets_bounds = True

    member: int | None = setting(
        None, "Which of several teammates to answer, from 0; −1 is the last.", low=-1
    )

    def teammates(self, given: Population | None) -> Population:
        assert given is not None
        if self.member is None and len(given) > 1:
            raise UserError(
                f"ppo_br answers one teammate, not {len(given)}: give one, or set `member`."
            )
        if (self.member or 0) >= len(given):
            raise UserError(f"member must be below {len(given)}, not {self.member}.")
        return super().teammates(given.take([self.member or 0]))

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        return {"best_response": (outputs["agent"], self.teammates(context.teammates))}
