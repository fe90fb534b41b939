"""Other-Play (Hu et al., 2020): self-play that cannot lean on arbitrary labels."""

from dataclasses import dataclass, replace
from typing import Any

from aht.algorithms.ippo import SelfPlay
from aht.core.population import Population
from aht.learning import Context, Learner, Side, Stream, register_algorithm
from aht_envs import Game, UserError


@register_algorithm
@dataclass(frozen=True)
class OtherPlay(SelfPlay):
    """Self-play in which the partner sees each episode through a random symmetry of the game.

    It maximises E_φ J(π, φπ). Both sides learn from what they saw and chose.
    """

    name = "other_play"

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        if game.symmetry is None or game.symmetry.is_trivial:
            raise UserError("other_play needs a game with a symmetry, and this one has none.")
        if game.spec.num_seats != 2:
            raise UserError(f"other_play needs two seats, not {game.spec.num_seats}.")
        super().check(game, teammates)

    def stream(self, context: Context, learners: tuple[Learner, ...]) -> Stream:
        game = context.game
        sides = tuple(Side(self.players(game, learners[side].weights)) for side in (0, -1))
        return replace(super().stream(context, learners), sides=sides, relabel=True)
