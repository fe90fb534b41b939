"""The named games."""

import os
import re
from pathlib import Path
from typing import Any

from aht_envs import grids, hanabi, overcooked
from aht_envs.errors import UserError
from aht_envs.game import Game
from aht_envs.lbf import Foraging
from aht_envs.matrices import read_matrix
from aht_envs.names import Registry
from aht_envs.objectives import attach
from aht_envs.stag_hunt import StagHunt
from aht_envs.theory import Leading, Teaching
from aht_envs.toys import Cue, Levers, Recall, Sabotage

TASKS: Registry[Game[Any]] = Registry(
    "task",
    {
        "lbf_7x7_nolevels": Foraging(side=7, num_foods=3, mixed_levels=False),
        "lbf_7x7_levels": Foraging(side=7, num_foods=3, mixed_levels=True),
        "lbf_12x12": Foraging(side=12, num_foods=6, mixed_levels=True),
        "lbf_12x12_nolevels": Foraging(side=12, num_foods=6, mixed_levels=False),
        **overcooked.TASKS,
        **hanabi.TASKS,
        **grids.TASKS,
        "stag_hunt": StagHunt(),
        "leading": Leading(),
        "teaching": Teaching(),
        "levers": Levers(),
        "sabotage": Sabotage(),
        "recall": Recall(),
        "cue": Cue(),
    },
)


def make(task: str, **options: Any) -> Game[Any]:
    """The pure game of a task, such as `make("lbf_12x12", max_steps=50)`.

    A `layout` may be given as the path of a text file. An option of `Monitored`, such as
    `reward_mode="objective"` or `formulas`, attaches monitors.
    """
    if "matrix" in options and isinstance(TASKS[task], Leading):
        options["matrix"] = read_matrix(options["matrix"]).values
    layout = str(options.get("layout", ""))
    if os.path.isfile(layout):  # noqa: PTH113 (a grid may be no valid path)
        options["layout"] = Path(layout).read_text("utf-8-sig", errors="replace")
    elif re.search(r"\.(txt|layout)$", layout, re.IGNORECASE):
        raise UserError(f"There is no layout file at {layout}.")
    return attach(TASKS[task], options, TASKS.resolve(task))
