"""Overcooked-v1."""

from typing import Any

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

STUDY_OPTIONS: dict[str, dict[str, Any]] = {
    name: {
        "random_cells": False,
        "start_cells": cells,
        "random_objects": False,
        "facing": "up",
        "shaping": True,
        "pot_reward": (3.0,),
        "soup_reward": (5.0,),
        "plate_reward": (3.0,),
        "pile_reward": (0.0,),
    }
    for name, cells in {
        "cramped_room": (2, 1, 1, 3),
        "asymm_advantages": (2, 6, 3, 1),
        "coord_ring": (1, 2, 2, 1),
        "forced_coord": (1, 3, 2, 1),
        "counter_circuit": (3, 3, 1, 3),
    }.items()
}
"""The starts and the shaping under which Carroll et al. (2019) trained and scored their agents."""

__all__ = ["STUDY_OPTIONS", "TASKS", "Overcooked", "OvercookedState"]
