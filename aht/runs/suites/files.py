"""A suite's folder: `suite.json`, and a file for each player that has no name in the library."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

import aht.teammates
from aht.core.backend import Params
from aht.core.identity import identity
from aht.core.networks import Network
from aht.core.population import Policy, Population
from aht.evaluation.suite import Entry, Suite
from aht.runs.agents import load_populations, save_agents
from aht.runs.config import Task
from aht.runs.files import FORMAT, check_format, write_atomically
from aht.teammates import catalogue
from aht_envs import UserError
from aht_envs.names import resolve

SHIPPED = Path(aht.teammates.__file__).with_name("suites")
MANIFEST = "suite.json"
REGISTERED: dict[str, Path] = {}
"""By task, the folders that users have put in place of the shipped ones."""
_ABOUT = ("name", "version", "bounds_version", "seat")
_ROLES = ("teammates", "responders", "champions")


def open_suite(source: str | PathLike[str] | None, task: Task) -> Suite:
    """The suite in a folder, or else the task's own."""
    if suite := find_suite(source, task):
        return suite
    raise UserError(f"This {task.name} has no held-out suite. `aht suite` builds one.")


def find_suite(source: str | PathLike[str] | None, task: Task) -> Suite | None:
    """`open_suite`, or None for a game that has no held-out teammates at all."""
    if source is not None:
        return load_suite(suite_folder(source, task.name), task)
    stored = _own_folder(task)
    suite = load_suite(stored, task) if stored else None
    known = suite.teammates.names if suite else ()
    declared = [mate for mate in catalogue.declared(task.game) if mate.name not in known]
    if suite:  # What a roster declares went into the build; only a user's teammates are new.
        declared = [mate for mate in declared if mate.kind == "registered"]
    if not declared:
        return suite
    entries = tuple(Entry(*mate) for mate in declared)
    players = catalogue.scripted_population(task.game, [mate.name for mate in declared])
    if suite is None:
        return Suite(
            task.name,
            task.game,
            entries,
            players,
            name="declared",
            seat=catalogue.ego_seat(task.game),
        )
    teams: dict[str, Any] = {  # Each newcomer stands in as its own responder.
        role: Population.join([team, players]) for role in _ROLES if (team := getattr(suite, role))
    }
    return replace(suite, entries=suite.entries + entries, **teams)


def holds_suite(root: Path, task: str) -> Path | None:
    """`root` if it is a suite, or else the task's suite beneath it, if there is one."""
    folders = (root, root / file_name(task))
    return next((folder for folder in folders if (folder / MANIFEST).is_file()), None)


def suite_folder(source: str | PathLike[str], task: str) -> Path:
    if folder := holds_suite(Path(source).expanduser(), task):
        return folder
    raise UserError(f"{source} holds no finished suite for {task}: it has no {MANIFEST}.")


def _own_folder(task: Task) -> Path | None:
    """The folder for this game's dynamics, whatever the task is called."""
    wanted = _plain(catalogue.dynamics(task.game))
    folders = [REGISTERED[task.name]] if task.name in REGISTERED else []
    folders += sorted(path.parent for path in SHIPPED.glob(f"*/{MANIFEST}"))
    return next((folder for folder in folders if read_manifest(folder)["game"] == wanted), None)


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        stored = json.loads(path.read_bytes())
        check_format(path, stored)
        return {key: stored[key] for key in (*_ABOUT, "task", "game", "game_version", "teammates")}
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or is not a suite's ({error!r}).") from None


def load_suite(folder: Path, task: Task) -> Suite:
    stored = read_manifest(folder)
    if stored["game"] != _plain(catalogue.dynamics(task.game)):
        raise UserError(
            f"The suite in {folder} is for {stored['task']}, and its bounds do not hold for this "
            f"{task.name} with its options."
        )
    if stored["game_version"] != task.game.version:
        raise UserError(
            f"The suite in {folder} was built under version {stored['game_version']} of the "
            f"rules, not {task.game.version}."
        )
    owner = task._replace(name=stored["task"])
    try:
        entries = tuple(_entry(listed) for listed in stored["teammates"])
        teams: dict[str, Any] = {
            role: Population.join(
                [_player(folder, role, one, owner) for one in stored["teammates"]]
            )
            for role in _ROLES
            if role == "teammates" or all(role in one["players"] for one in stored["teammates"])
        }
    except (KeyError, TypeError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged ({error!r}).") from None
    suite = Suite(task.name, task.game, entries, **teams, **{key: stored[key] for key in _ABOUT})
    suite.check_bounds()
    return suite


def _entry(listed: Mapping[str, Any]) -> Entry:
    given: dict[str, Any] = {key: listed[key] for key in Entry._fields if key in listed}
    entry = Entry(**given | {"bound": given.get("bound", math.nan)})  # `check_bounds` names it.
    if entry.split not in catalogue.SPLITS:
        raise UserError(f"Teammate '{entry.name}' has the unknown split {entry.split!r}.")
    return entry._replace(seat_bounds=entry.seat_bounds and tuple(entry.seat_bounds))


def _player(folder: Path, role: str, listed: Mapping[str, Any], task: Task) -> Population:
    name, place = listed["name"], listed["players"][role]
    try:
        if "known_as" in place:
            player = catalogue.scripted_population(task.game, [place["known_as"]])
        else:
            (player,) = load_populations(_file(folder, *place["file"]), task).values()
    except (UserError, OSError) as error:
        raise UserError(f"The {_title(role, name)} of {folder} cannot be loaded: {error}") from None
    policy = player.policy(0)
    if identity(policy) != place["identity"]:
        raise UserError(f"The {_title(role, name)} is not the one that {folder} was built with.")
    return Population.of(*policy, name)


def save_suite(folder: Path, suite: Suite, task: Task) -> None:
    """The manifest goes last, so a folder that has one is whole."""
    suite.check_bounds()
    known = catalogue.ready_made(task.game).items()
    places: dict[Any, dict[str, Any]] = {(identity(p), p.agent): {"known_as": n} for n, p in known}

    def store(role: str, index: int) -> dict[str, Any]:
        """A player is stored once, however many parts it plays."""
        policy, name = getattr(suite, role).policy(index), suite.entries[index].name
        if (key := (identity(policy), policy.agent)) not in places:
            places[key], path = {"file": [role, name]}, _file(folder, role, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            player = Population.of(policy.agent, _compact(policy), name)
            save_agents(path, {0: replace(player, provenance=_title(role, name))}, task)
        return {"identity": key[0], **places[key]}

    members = range(len(suite.entries))
    players = {r: [store(r, index) for index in members] for r in _ROLES if getattr(suite, r)}
    manifest = {
        "format": FORMAT,
        **{key: getattr(suite, key) for key in _ABOUT},
        "task": task.name,
        "game_version": task.game.version,
        "game": catalogue.dynamics(task.game),
        "teammates": [
            entry._asdict() | {"players": {role: players[role][index] for role in players}}
            for index, entry in enumerate(suite.entries)
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / MANIFEST, json.dumps(_plain(manifest), indent=1) + "\n")


def _compact(policy: Policy) -> Params:
    """Without loss: no blank critic, and half precision where that is exact."""
    if not isinstance(policy.agent, Network):
        return policy.params
    kept = {k: v for k, v in policy.params.items() if v.any() or not k.startswith("critic.")}
    halved = {name: array.astype(np.float16) for name, array in kept.items()}
    return halved if all(np.array_equal(halved[name], kept[name]) for name in kept) else kept


def file_name(name: str) -> str:
    """Any name as one part of a path."""
    return quote(name, safe="")


def _file(folder: Path, role: str, name: str) -> Path:
    return folder / resolve("role", role, _ROLES) / f"{file_name(name)}.safetensors"


def _title(role: str, name: str) -> str:
    return f"teammate '{name}'" if role == "teammates" else f"{role[:-1]} of '{name}'"


def _plain(data: Any) -> Any:
    """As it would come back from a file."""
    return json.loads(json.dumps(data, default=repr))
