"""The games of JaxAHT's Level-Based Foraging study: a person in seat 0, beside a bot."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.tensors import read_tensors
from aht.core.trees import tree_index
from aht.human.recordings import Episode, Recording
from aht.human.sources.source import Source, require
from aht_envs import TASKS, UserError, make
from aht_envs.lbf import Foraging, ForagingState

CREDIT = (
    "The JaxAHT authors' human study. Copyright 2025 The University of Texas at Austin, Learning "
    "Agents Research Group; MIT licence."
)
VARIANTS = {
    "grid7_food3_nolevels": "lbf_7x7_nolevels",
    "grid7_food3_levels": "lbf_7x7_levels",
    "grid12_food6_nolevels": "lbf_12x12_nolevels",
    "grid12_food6_levels": "lbf_12x12",
}
STUDY_STEPS = 50

_TENSORS = ("obs", "actions", "ai_actions", "rewards")
_NOTES = {
    "agent_types": "partner",
    "step0_reconstructed": "first_state_rebuilt",
    "step0_uncertain": "first_state_uncertain",
}


def read(path: Path, name: str) -> list[Recording]:
    """A `flat` or a `padded` file. Its boards say which task it is."""
    arrays, header = read_tensors(path)
    require(arrays, (*_TENSORS, "mask" if "mask" in arrays else "episode_ids"), "LBF")
    steps = {key: arrays[key] for key in _TENSORS}
    if "mask" in arrays:
        steps, ids = tree_index(steps, arrays["mask"]), np.nonzero(arrays["mask"])[0]
    else:
        ids = arrays["episode_ids"]
    firsts = np.flatnonzero(np.diff(ids, prepend=-1))
    ends = np.append(firsts[1:], len(ids))
    about = {key: json.loads(header[key]) for key in (*_NOTES, "session_ids") if key in header}
    if any(len(entries) != len(firsts) for entries in about.values()):
        raise UserError(f"Its header does not describe its {len(firsts)} episodes.")

    seen = steps["obs"].astype(np.int32)
    states = _states(seen, np.arange(len(ids)) - np.repeat(firsts, ends - firsts))
    task = _task(tree_index(states, firsts))
    game = make(task, max_steps=STUDY_STEPS)
    actions = np.stack([steps["actions"], steps["ai_actions"]], axis=1)
    rewards = np.stack([steps["rewards"]] * 2, axis=1)

    # Upstream rebuilt most first states by undoing a move. Where that failed, start a step later.
    second = game.step(tree_index(states, firsts), actions[firsts], np.zeros((len(firsts), 0)))[0]
    wrong = (game.observe(second)[:, 0] != seen[np.minimum(firsts + 1, ends - 1)]).any(axis=1)
    late = wrong & (ends - firsts > 1) & np.array(about.get("step0_reconstructed", False), bool)
    episodes = tuple(
        Episode(
            tree_index(states, first),
            actions[first:end],
            rewards[first:end],
            people=(True, False),
            group=str(about["session_ids"][number]) if "session_ids" in about else "",
            notes=_notes(about, number) | ({"first_step_dropped": True} if late[number] else {}),
        )
        for number, (first, end) in enumerate(zip(firsts + late, ends, strict=True))
    )
    recording = Recording(task, game, episodes, CREDIT)
    replayed = game.observe(recording.replay().states)[:, 0]
    recording.check_against(replayed, np.delete(seen, firsts[late], axis=0), "observation")
    return [recording]


def _states(seen: np.ndarray, time: np.ndarray) -> ForagingState:
    """From seat 0's observations. They are whole only while no food is eaten."""
    things = seen.reshape(len(seen), -1, 3)
    foods, agents = things[:, :-2], things[:, -2:]
    return ForagingState(
        agent_pos=agents[..., :2],
        agent_level=agents[..., 2],
        food_pos=foods[..., :2],
        food_level=foods[..., 2],
        eaten=foods[..., 2] == 0,
        time=time.astype(np.int32),
    )


def _task(first: ForagingState) -> str:
    foods = first.food_level.shape[1]
    mixed = (first.food_level != first.agent_level.sum(axis=1, keepdims=True)).any()
    for task in VARIANTS.values():
        game = TASKS[task]
        assert isinstance(game, Foraging)
        if (game.num_foods, game.mixed_levels) == (foods, mixed):
            return task
    raise UserError(f"Its boards have {foods} foods, and the study's have 3 or 6.")


def _notes(about: Mapping[str, Any], episode: int) -> dict[str, Any]:
    return {name: about[key][episode] for key, name in _NOTES.items() if key in about}


SOURCE = Source(
    "https://huggingface.co/datasets/jaxaht/lbf-human-data/resolve/main",
    dict.fromkeys(f"{variant}/flat.safetensors" for variant in VARIANTS),
    read,
)
