"""The episode format: a recording as one safetensors file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.tensors import NOTES, read_tensors
from aht.core.trees import named_leaves, tree_index, tree_map, tree_stack
from aht.human.recordings import Episode, Recording, example_state
from aht.runs.files import read_arrays, write_arrays
from aht_envs import Game, UserError, make
from aht_envs.settings import override, values


def save_recording(path: str | PathLike[str], recording: Recording) -> None:
    """Write or replace a file, provided that its episodes replay."""
    recording.replay()
    episodes = recording.episodes
    arrays = {
        **dict(named_leaves(tree_stack([e.first_state for e in episodes]), "first_state")),
        "lengths": np.diff(recording.offsets).astype(np.int32),
        "people": np.array([episode.people for episode in episodes], bool),
        "actions": recording.actions,
        "rewards": recording.rewards,
    }
    if recording.game.spec.step_noise:
        arrays["noise"] = recording.noise
    notes = {
        "task": recording.task,
        "options": values(recording.game),
        "game_version": recording.game.version,
        "credit": recording.credit,
        "episodes": [
            {"group": e.group, "split": e.split, "notes": dict(e.notes)} for e in episodes
        ],
    }
    write_arrays(Path(path), arrays, notes)


def load_recording(path: str | PathLike[str]) -> Recording:
    """Read a file, provided that it was recorded under the installed rules."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise UserError(f"There is no episode file at {path}.")
    arrays, notes = read_arrays(path, " If it is an upstream file, `aht data` converts it.")
    if "episodes" not in notes:
        raise UserError(f"{path} holds no recorded episodes.")
    try:
        return _recording(arrays, notes)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is not in the episode format ({error!r}).") from None


def gather_recordings(sources: Sequence[Any], task: str, game: Game[Any]) -> tuple[Recording, ...]:
    """From recordings, episode files and folders, of which only the task's files count.

    Starts, shaping and time limits may differ from the game's. A file that is given twice counts
    once, or its episodes could be in both halves.
    """
    found: dict[Path | Recording, Recording] = {}
    for source in sources:
        name, offered = _offered(source)
        fitting = {
            k: r for k, r in offered.items() if _variant(r.task, r.game) == _variant(task, game)
        }
        if not fitting:
            held = ", ".join(dict.fromkeys(_variant(r.task, r.game) for r in offered.values()))
            raise UserError(
                f"{name} holds no episodes of {_variant(task, game)}"
                + (f", only of {held}." if held else ": `aht data` writes such files.")
            )
        found |= fitting
    return tuple(found.values())


def _offered(source: Any) -> tuple[str, dict[Path | Recording, Recording]]:
    """A name for the source, and its recordings, each under what identifies it."""
    if isinstance(source, Recording):
        return "The recording", {source: source}
    path = Path(source if isinstance(source, PathLike) else str(source)).expanduser()
    files = [path]
    if path.is_dir():  # It may hold upstream files too, but a damaged file is never passed over.
        files = [f for f in sorted(path.glob("*.safetensors")) if NOTES in read_tensors(f)[1]]
    return str(path), {file.resolve(): load_recording(file) for file in files}


def _variant(task: str, game: Game[Any]) -> str:
    """The task with those of its options that change what a state is."""
    options = [f" with {k}={v}" for k, v in values(game).items() if k in ("layout", "players")]
    return "".join([task, *options])


def _recording(arrays: dict[str, np.ndarray], notes: dict[str, Any]) -> Recording:
    task, game = notes["task"], make(notes["task"])
    if notes["game_version"] != game.version:
        raise UserError(
            f"It was recorded under version {notes['game_version']} of the rules of {task}, "
            f"but the installed game is version {game.version}."
        )
    game = override(game, notes["options"], task)  # Unlike `make`, this opens no layout file.
    example = example_state(game)
    stored = (arrays[name] for name, _ in named_leaves(example, "first_state"))
    first_states = tree_map(lambda _: next(stored), example)
    ends = np.cumsum(arrays["lengths"])
    if ends[-1] != len(arrays["actions"]):
        raise UserError("Its lengths do not add up to its steps.")
    episodes = []
    for number, (end, about) in enumerate(zip(ends, notes["episodes"], strict=True)):
        steps = slice(end - arrays["lengths"][number], end)
        episodes.append(
            Episode(
                first_state=tree_index(first_states, number),
                actions=arrays["actions"][steps],
                rewards=arrays["rewards"][steps],
                people=tuple(arrays["people"][number].tolist()),
                group=str(about["group"]),
                split=str(about["split"]),
                notes=dict(about["notes"]),
                noise=arrays["noise"][steps] if "noise" in arrays else None,
            )
        )
    return Recording(task, game, tuple(episodes), str(notes["credit"]))
