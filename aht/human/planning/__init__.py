"""The Overcooked planners of Carroll et al. (2019), as agents and as named teammates."""

from functools import partial

from aht.core.population import Policy
from aht.human.planning.against_model import ModelPlanner, model_planner
from aht.human.planning.coupled import CoupledPlanner, coupled_planner
from aht.teammates.catalogue import ON_REQUEST
from aht.teammates.clones import shipped
from aht_envs.overcooked import Overcooked

__all__ = ["CoupledPlanner", "ModelPlanner", "coupled_planner", "model_planner"]


def _against_shipped(name: str, game: Overcooked) -> Policy:
    return model_planner(game, shipped(game, name))


ON_REQUEST.setdefault(Overcooked, {}).update(
    coupled_planner=coupled_planner,
    model_planner=partial(_against_shipped, "human_clone"),
    proxy_planner=partial(_against_shipped, "human_proxy"),
)
