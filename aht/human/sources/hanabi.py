"""The open Hanabi games of the Ad-Hoc Human-AI Coordination Challenge (AH2AC2)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aht.core.tensors import read_tensors
from aht.core.trees import tree_index
from aht.human.recordings import Episode, Recording
from aht.human.sources.source import Source, require
from aht_envs import make

CREDIT = (
    'Dizdarević, Hammond, Gessler, Calinescu, Cook, Gallici, Lupu and Foerster, "Ad-Hoc Human-AI '
    "Coordination Challenge\", ICML 2025; games played on hanab.live. See the data set's card for "
    "its licence."
)


def read(path: Path, name: str) -> list[Recording]:
    arrays, _ = read_tensors(path)
    require(arrays, ("decks", "actions", "num_actions", "scores", "num_players"), "Hanabi")
    players = arrays["num_players"].item()
    game = make("hanabi", players=players)
    dealt = game.start_from({"deck": arrays["decks"]})
    split = "train" if "_train" in name else "test" if "_val" in name else ""
    episodes = tuple(
        Episode(
            tree_index(dealt, number),
            actions[:length],
            np.zeros(actions[:length].shape, np.float32),
            people=(True,) * players,
            split=split,
            notes={"game_id": int(arrays["game_ids"][number])} if "game_ids" in arrays else {},
        )
        for number, (actions, length) in enumerate(
            zip(arrays["actions"], arrays["num_actions"], strict=True)
        )
    )

    # The files hold only final scores, so the rules supply the rewards.
    unscored = Recording("hanabi", game, episodes, CREDIT)
    played, last = unscored.simulate(), unscored.offsets[1:] - 1
    legal = np.take_along_axis(game.legal(played.states), unscored.actions[..., None], axis=-1)
    unscored.refuse(~np.all(legal, axis=(1, 2)), "the rules do not allow the recorded move")
    returns = np.add.reduceat(played.rewards[:, 0], unscored.offsets[:-1])
    wrong = np.zeros(len(legal), bool)
    wrong[last] = (arrays["scores"] != returns) & (arrays["scores"] != played.last_states.score)
    unscored.refuse(wrong, "the rules give another score than the recorded one")
    rewards = np.split(played.rewards, last[:-1] + 1)
    scored = (replace(e, rewards=own) for e, own in zip(episodes, rewards, strict=True))
    recording = replace(unscored, episodes=tuple(scored))
    recording.replay()
    return [recording]


SOURCE = Source(
    "https://huggingface.co/datasets/ah2ac2/datasets/resolve/main",
    dict.fromkeys(
        f"{players}_player_games_{part}.safetensors"
        for players in (2, 3)
        for part in ("train_1k", "val")
    ),
    read,
)
