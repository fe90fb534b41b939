"""`aht export`: from the database of `aht play` to episode files and a table of participants."""

import csv
import io
import json
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from aht.evaluation.tables import as_text
from aht.human.recordings import Episode, Recording, example_state
from aht.runs.files import write_atomically
from aht.runs.recordings import save_recording
from aht.web.faces import FUTILE, WAITED
from aht.web.filters import Conduct, Filters
from aht.web.protocol import Protocol
from aht.web.store import Store, open_to_read, unpack
from aht_envs import UserError, make
from aht_envs.settings import Rule, checked, override

COUNTED = "games.finished IS NOT NULL AND NOT games.warmup"


def export(
    database: str | Path,
    *,
    out: str | Path | None = None,
    filters: bool = True,
    study: str | Path | None = None,
) -> str:
    """Write the finished games of `aht play` as episode files, with a table of participants.

    Warm-ups are left out, and so are those whom the filters drop, unless `filters` is false.
    The filters are those last served, or those of the protocol file `study`.
    """
    database, filters = Path(database).expanduser(), checked("filters", filters, bool, Rule())
    folder = Path(out).expanduser() if out else database.with_name(f"{database.stem}_episodes")
    with open_to_read(database) as store:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise UserError(f"{folder} already exists. Choose another `out`.")
        limits = Filters(**store.setting("filters") or {})
        if study is not None:
            limits = Protocol.read(study).filters
        conduct = _conduct(store)
        broken = {id: limits.broken_by(own) for id, own in conduct.items()}
        kept = {id for id, own in conduct.items() if own.scores and not (filters and broken[id])}
        recordings, table = _recordings(store, kept), _table(store, conduct, broken, kept)
    if not conduct:
        raise UserError(f"Nobody has played in {database} yet.")

    for recording in recordings.values():
        recording.replay()  # Before anything is written.
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "participants.csv", table)
    lines = [f"Kept {len(kept)} of {len(conduct)} participants: {folder / 'participants.csv'}"]
    for name, recording in recordings.items():
        save_recording(folder / name, recording)
        lines.append(f"{len(recording)} games, {recording.offsets[-1]:,} steps: {folder / name}")
    if not recordings and filters and any(own.scores for own in conduct.values()):
        lines.append("The filters dropped every game. `filters=false` keeps them.")
    return "\n".join(lines)


def _conduct(store: Store) -> dict[int, Conduct]:
    scores, efforts = defaultdict(list), defaultdict[int, Counter[str]](Counter)
    for id, score in store.rows(f"SELECT participant, score FROM games WHERE {COUNTED}"):
        scores[id].append(score)
    for id, effort, count in store.rows(
        "SELECT participant, effort, count(*) FROM games JOIN steps ON steps.game = games.id "
        f"WHERE {COUNTED} AND effort IS NOT NULL GROUP BY participant, effort"
    ):
        efforts[id][effort] = count
    return {
        id: Conduct(scores[id], efforts[id].total(), efforts[id][WAITED], efforts[id][FUTILE])
        for (id,) in store.rows("SELECT id FROM participants")
    }


def _recordings(store: Store, kept: set[int]) -> dict[str, Recording]:
    """By file name, one for each variant."""
    recordings: dict[str, Recording] = {}
    for id, variant, stored in store.rows("SELECT id, name, task FROM variants"):
        query = f"SELECT * FROM games WHERE variant = ? AND {COUNTED} ORDER BY participant, number"
        if not (games := [row for row in store.rows(query, id) if row["participant"] in kept]):
            continue
        task = json.loads(stored)
        game = override(make(task["name"]), task["options"], task["name"])
        if task["version"] != game.version:
            raise UserError(
                f"{store.path} holds games of version {task['version']} of {task['name']}, "
                f"but the installed game is version {game.version}."
            )
        example = example_state(game)
        episodes = tuple(_episode(store, row, variant, example) for row in games)
        label = "" if variant == task["name"] else "-" + re.sub(r"\W+", "_", variant.lower())[:60]
        name = f"{task['name']}{label}.safetensors"
        if name in recordings:
            name = f"{task['name']}{label}-{id}.safetensors"
        recordings[name] = Recording(task["name"], game, episodes, "Recorded with `aht play`.")
    return recordings


def _episode(store: Store, row: sqlite3.Row, variant: str, example: Any) -> Episode:
    query = "SELECT actions, reward FROM steps WHERE game = ? ORDER BY step"
    joint, rewards = zip(*store.rows(query, row["id"]), strict=True)
    actions = np.array(json.loads(f"[{','.join(joint)}]"), np.int32)
    seats = actions.shape[1]
    return Episode(
        first_state=unpack(row["first_state"], example),
        actions=actions,
        rewards=np.array(rewards, np.float32)[:, None].repeat(seats, axis=1),
        people=tuple(seat == row["seat"] for seat in range(seats)),
        # A number, so that the files can be shared without the ids of a recruiting site.
        group=f"participant-{row['participant']}",
        split="train" if row["participant"] % 2 else "test",  # The same in every later export.
        notes={
            "variant": variant,
            "partner": row["partner"],
            "number": row["number"],
            "sittings": row["sittings"],
            "seconds": round(row["finished"] - row["started"], 3),
        },
    )


def _table(
    store: Store, conduct: Mapping[int, Conduct], broken: Mapping[int, list[str]], kept: set[int]
) -> str:
    rows = [
        {
            "group": f"participant-{id}",
            "id": as_text(name),
            "joined": datetime.fromtimestamp(joined, UTC).isoformat(timespec="seconds"),
            "completed": not unfinished,
            "games": len(conduct[id].scores),
            "mean_score": round(conduct[id].mean_score, 4),
            "zero_games": conduct[id].zero_games,
            "actions": conduct[id].actions,
            "wait_share": round(conduct[id].wait_share, 4),
            "idle_share": round(conduct[id].idle_share, 4),
            "failed_filters": " ".join(broken[id]),
            "exported": id in kept,
        }
        for id, name, joined, unfinished in store.rows(
            "SELECT id, name, joined, EXISTS (SELECT 1 FROM games "
            "WHERE participant = participants.id AND finished IS NULL) FROM participants"
        )
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0] if rows else (), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return "\ufeff" + text.getvalue()  # The mark tells spreadsheets that this is UTF-8.
