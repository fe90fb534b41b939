"""Overcooked-v1."""

from aht_envs.overcooked.layouts import LAYOUTS
from aht_envs.overcooked.rules import CustomOvercooked, Overcooked, OvercookedState

TASKS: dict[str, Overcooked] = {
    **{name: Overcooked(layout) for name, layout in LAYOUTS.items()},
    "asymm_advantages": Overcooked(
        LAYOUTS["asymm_advantages"],
        shaping=False,
        pot_reward=(3.0,),
        soup_reward=(5.0,),
        pile_reward=(0.0,),
    ),
    "overcooked": CustomOvercooked(),
}

__all__ = ["TASKS", "Overcooked", "OvercookedState"]
