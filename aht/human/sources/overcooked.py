"""The human-human Overcooked trials of Carroll et al. (2019)."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.trees import tree_index
from aht.human.recordings import Episode, Recording
from aht.human.sources.frames import read_frame
from aht.human.sources.source import Pin, Source, require
from aht_envs import UserError
from aht_envs.overcooked import STUDY_OPTIONS, TASKS, OvercookedState
from aht_envs.overcooked.layouts import (
    COUNTER,
    EMPTY_POT,
    FULL_POT,
    NOTHING,
    ONION,
    PLATE,
    READY_POT,
    SOUP,
    Kitchen,
)

CREDIT = (
    'Carroll, Shah, Ho, Griffiths, Seshia, Abbeel and Dragan, "On the Utility of Learning about '
    'Humans for Human-AI Coordination", NeurIPS 2019. Copyright 2019 Center for Human-Compatible '
    "AI; MIT licence."
)
TASK_OF_LAYOUT = {
    "cramped_room": "cramped_room",
    "asymmetric_advantages": "asymm_advantages",
    "coordination_ring": "coord_ring",
    "random0": "forced_coord",
    "random3": "counter_circuit",
}
LONGEST_TRIAL = 1204

_COLUMNS = ("layout_name", "workerid_num", "cur_gameloop", "state", "joint_action", "reward_norm")
_ACTIONS = [[0, -1], [0, 1], [1, 0], [-1, 0], [0, 0], "INTERACT"]
_ITEMS = {"onion": ONION, "dish": PLATE, "soup": SOUP}


def read(path: Path, name: str) -> list[Recording]:
    table = read_frame(path)
    require(table, _COLUMNS, "Overcooked")
    split = next((half for half in ("train", "test") if f"_{half}_" in name), "")
    recordings = []
    for layout in dict.fromkeys(table["layout_name"]):
        if layout not in TASK_OF_LAYOUT:
            raise UserError(f"It has the layout {layout!r}, which is none of the study's five.")
        rows = np.flatnonzero(table["layout_name"] == layout)
        rows = rows[np.lexsort((table["cur_gameloop"][rows], table["workerid_num"][rows]))]
        recordings.append(_trials(TASK_OF_LAYOUT[layout], tree_index(table, rows), split))
    return recordings


def _trials(task: str, table: Mapping[str, np.ndarray], split: str) -> Recording:
    """One layout's trials, from rows in order of pair and step."""
    pairs, firsts, lengths = np.unique(table["workerid_num"], return_index=True, return_counts=True)
    game = replace(TASKS[task], **STUDY_OPTIONS[task])
    game = replace(game, max_steps=LONGEST_TRIAL, shaping=False)
    parsed = {text: _state(game.kitchen, text) for text in set(table["state"])}
    rows = np.array([parsed[text] for text in table["state"]], np.int32)
    cell, facing, held, tiles = np.split(rows, [2, 4, 6], axis=1)
    time = table["cur_gameloop"].astype(np.int32)
    states = OvercookedState(cell, facing, held, tiles.astype(np.int8), time)
    actions = np.array([_joint_action(text) for text in table["joint_action"]], np.int32)
    rewards = np.stack([table["reward_norm"].astype(np.float32)] * 2, axis=1)
    episodes = tuple(
        Episode(
            tree_index(states, first),
            actions[first:end],
            rewards[first:end],
            people=(True, True),
            group=f"pair{pair}",
            split=split,
        )
        for pair, first, end in zip(pairs, firsts, firsts + lengths, strict=True)
    )
    recording = Recording(task, game, episodes, CREDIT)
    recording.check_against(recording.replay().states, states, "state")
    return recording


def _literal(text: str) -> Any:
    """These Python literals are JSON but for two spellings, and JSON parses far faster."""
    return json.loads(text.replace("'", '"').replace("False", "false"))


@cache
def _joint_action(text: str) -> list[int]:
    return [_ACTIONS.index(action) for action in _literal(text)]


def _state(kitchen: Kitchen, text: str) -> tuple[int, ...]:
    """The cells, facings, held items and tiles, end to end."""
    state, tiles = _literal(text), kitchen.tiles.tolist()

    def cell(thing: Mapping[str, Any]) -> int:
        return thing["position"][1] * kitchen.width + thing["position"][0]

    for thing in state["objects"].values():
        if tiles[at := cell(thing)] == COUNTER:
            tiles[at] += _ITEMS[thing["name"]]
        else:  # The recorded time runs on after the soup is ready.
            _, onions, cooked = thing["state"]
            tiles[at] = EMPTY_POT - onions - min(cooked, FULL_POT - READY_POT)
    players = state["players"]
    return (
        *(cell(player) for player in players),
        *(_ACTIONS.index(player["orientation"]) for player in players),
        *(_ITEMS[p["held_object"]["name"]] if "held_object" in p else NOTHING for p in players),
        *tiles,
    )


SOURCE = Source(
    "https://raw.githubusercontent.com/HumanCompatibleAI/overcooked_ai/"
    "da5a2ad57c1a51b0543be5fa8ebb046be4470439/src/overcooked_ai_py/data/human_data",
    {
        "clean_train_trials.pickle": Pin(
            27_723_418, "28659cfd09ee033d82b56bed905b239f078877e1b09d1f1b916e4bc0480ca4fa"
        ),
        "clean_test_trials.pickle": Pin(
            27_549_202, "59979552a053f1efe762de976f37dd83e269d70d19b67613c61e856c86705666"
        ),
    },
    read,
)
