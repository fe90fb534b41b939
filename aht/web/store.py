"""Participants, games and steps in SQLite, written as they happen."""

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
import safetensors.numpy

from aht.core.trees import named_leaves, tree_map
from aht_envs import UserError

FLUSH_SECONDS = 1
APPLICATION_ID = int.from_bytes(b"ahtp")
SCHEMA_VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE variants (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, task TEXT NOT NULL, UNIQUE (name, task)
);
CREATE TABLE participants (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, key_hash BLOB NOT NULL UNIQUE,
    consent TEXT NOT NULL, joined REAL NOT NULL
);
CREATE TABLE games (
    id INTEGER PRIMARY KEY, participant INTEGER NOT NULL REFERENCES participants,
    number INTEGER NOT NULL, warmup INTEGER NOT NULL, variant INTEGER NOT NULL REFERENCES variants,
    partner TEXT NOT NULL, partner_checksum INTEGER NOT NULL, seat INTEGER NOT NULL,
    seed INTEGER NOT NULL, score REAL NOT NULL DEFAULT 0, sittings INTEGER NOT NULL DEFAULT 0,
    started REAL, finished REAL, first_state BLOB, position BLOB, UNIQUE (participant, number)
);
CREATE TABLE steps (
    game INTEGER NOT NULL REFERENCES games, step INTEGER NOT NULL, actions TEXT NOT NULL,
    reward REAL NOT NULL, effort TEXT, event TEXT, time REAL NOT NULL, PRIMARY KEY (game, step)
) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class Booking(NamedTuple):
    """A game that a participant is to play."""

    number: int
    warmup: bool
    variant: int
    partner: str
    partner_checksum: int
    seat: int
    seed: int


class Step(NamedTuple):
    step: int
    actions: list[int]
    """By seat."""
    reward: float
    effort: str | None
    event: dict[str, Any] | None


class Store:
    """One connection that any thread may use. Each method is one transaction."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path, self._connection, self._lock = path, connection, threading.RLock()
        connection.row_factory = sqlite3.Row

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(query, values).fetchall()

    def setting(self, name: str) -> Any:
        found = self.rows("SELECT value FROM settings WHERE name = ?", name)
        return json.loads(found[0][0]) if found else None

    def set(self, settings: Mapping[str, Any]) -> None:
        with self._writing() as database:
            pairs = [(name, json.dumps(value)) for name, value in settings.items()]
            database.executemany("REPLACE INTO settings VALUES (?, ?)", pairs)

    def variant(self, name: str, task: Mapping[str, Any]) -> int:
        """The id of this variant, which is added if it is new."""
        values = (name, json.dumps(task))
        with self._writing() as database:
            database.execute("INSERT OR IGNORE INTO variants (name, task) VALUES (?, ?)", values)
            return self.rows("SELECT id FROM variants WHERE name = ? AND task = ?", *values)[0][0]

    def participant(self, key: str) -> int | None:
        """Whoever joined with this key."""
        found = self.rows("SELECT id FROM participants WHERE key_hash = ?", _hash(key))
        return found[0][0] if found else None

    def has_name(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM participants WHERE name = ?", name))

    def next_participant(self) -> int:
        return self.rows("SELECT coalesce(max(id), 0) + 1 FROM participants")[0][0]

    def join(self, id: int, name: str, key: str, consent: str, games: Sequence[Booking]) -> None:
        with self._writing() as database:
            values = (id, name, _hash(key), consent, time.time())
            database.execute("INSERT INTO participants VALUES (?, ?, ?, ?, ?)", values)
            _book(database, id, games)

    def book(self, participant: int, game: Booking) -> None:
        with self._writing() as database:
            _book(database, participant, [game])

    def games(self, participant: int) -> list[sqlite3.Row]:
        return self.rows("SELECT * FROM games WHERE participant = ? ORDER BY number", participant)

    def events(self, game: int) -> list[dict[str, Any]]:
        query = "SELECT event FROM steps WHERE game = ? AND event IS NOT NULL ORDER BY step"
        return [json.loads(event) for (event,) in self.rows(query, game)]

    def sit_down(self, game: int, state: Any) -> None:
        """Note that a game starts from `state`, or goes on after a break."""
        with self._writing() as database:
            database.execute(
                "UPDATE games SET sittings = sittings + 1, started = coalesce(started, ?), "
                "first_state = CASE WHEN position IS NULL THEN ? ELSE first_state END WHERE id = ?",
                (time.time(), pack(state), game),
            )

    def record(self, game: int, step: Step, position: Any) -> None:
        """Add a step, with all that is needed to go on from it. Without that, the game is over."""
        now, is_over = time.time(), position is None
        event = step.event and json.dumps(step.event)
        row = (game, step.step, json.dumps(step.actions), step.reward, step.effort, event, now)
        change = (step.reward, now if is_over else None, None if is_over else pack(position), game)
        with self._writing() as database:
            database.execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            database.execute(
                "UPDATE games SET score = score + ?, finished = ?, position = ? WHERE id = ?",
                change,
            )

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()


@contextmanager
def open_to_play(path: Path) -> Iterator[Store]:
    """Make the database or go on with it, as its only server."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. `out` names a database, such as games.sqlite.")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path.with_name(f".{path.name}.lock")).acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another server is using {path}. Stop it, or set `out`.") from None
    path.touch(0o600)  # It names participants.
    with lock, closing(Store(path, sqlite3.connect(path, check_same_thread=False))) as store:
        with _refusing_damage(path):
            if not store.rows("SELECT 1 FROM sqlite_master"):
                store._connection.executescript(SCHEMA)
            _check_version(store)
            # A commit outlives the process at once, but leaves waiting for the disk to `_flushing`.
            for pragma in (
                "journal_mode = WAL",
                "synchronous = NORMAL",
                "wal_autocheckpoint = 20000",
            ):
                store.rows(f"PRAGMA {pragma}")
        with _flushing(path):
            yield store


@contextmanager
def open_to_read(path: Path) -> Iterator[Store]:
    """The database as it is at this moment, though a server may be writing to it."""
    if not path.is_file():
        raise UserError(f"There is no database at {path}.")
    address = f"{path.resolve().as_uri()}?mode=ro"
    with _refusing_damage(path), closing(Store(path, sqlite3.connect(address, uri=True))) as store:
        store.rows("BEGIN")
        _check_version(store)
        yield store


def pack(tree: Any) -> bytes:
    return safetensors.numpy.save({k: np.array(v, order="C") for k, v in named_leaves(tree)})


def unpack(packed: bytes, like: Any) -> Any:
    """The inverse of `pack`, given a tree of the same structure."""
    arrays = safetensors.numpy.load(packed)
    leaves = (arrays[name] for name, _ in named_leaves(like))
    return tree_map(lambda _: next(leaves), like)


def _book(database: sqlite3.Connection, participant: int, games: Sequence[Booking]) -> None:
    database.executemany(
        f"INSERT INTO games (participant, {', '.join(Booking._fields)}) "
        f"VALUES (?{', ?' * len(Booking._fields)})",
        [(participant, *game) for game in games],
    )


@contextmanager
def _flushing(path: Path) -> Iterator[None]:
    stop = threading.Event()

    def flush() -> None:
        with closing(sqlite3.connect(path)) as connection:
            while not stop.wait(FLUSH_SECONDS):
                with suppress(sqlite3.OperationalError):  # A full disk fails the steps, too.
                    connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    thread = threading.Thread(target=flush, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _hash(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _check_version(store: Store) -> None:
    if store.rows("PRAGMA application_id")[0][0] != APPLICATION_ID:
        raise UserError(f"{store.path} is not a database of `aht play`.")
    if (version := store.rows("PRAGMA user_version")[0][0]) > SCHEMA_VERSION:
        raise UserError(
            f"{store.path} has schema {version}, but this aht reads up to {SCHEMA_VERSION}. "
            "Upgrade aht."
        )


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, safetensors.SafetensorError) as error:
        raise UserError(f"{path} cannot be read as a database of `aht play` ({error}).") from None
