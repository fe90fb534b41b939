"""The organisers' server, as their own client addresses it. A key never leaves this file."""

import json
import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import httpx
import numpy as np
from websockets.sync.client import connect

from aht.web.common import is_loopback
from aht_envs import UserError

HOST, HOST_VARIABLE = "prod-proxy.ah2ac2.com", "AH2AC2_EVALUATION_BASE_URL"
STATUSES = ("TODO", "ACTIVE", "DONE")
OPEN_SECONDS, PING_SECONDS, PONG_SECONDS, REPLY_SECONDS = 60, 10, 60, 300

# Keys travel in URLs, which both libraries log. This logger is outside the hierarchy, so no
# configuration turns it on.
_SILENT = logging.Logger("ah2ac2", logging.CRITICAL + 1)
_HTTP_LOGGERS = ("httpx", "httpcore.connection", "httpcore.http11", "httpcore.proxy")

T = TypeVar("T")


class Entry(NamedTuple):
    """One game. The server may leave its size open until it is played."""

    status: str
    players: int | None
    seats: tuple[str, ...]
    score: float | None


class Standing(NamedTuple):
    """The official games of an evaluation key."""

    games: tuple[Entry, ...]
    done: bool


class Turn(NamedTuple):
    """What the server tells the seats that we control, in their order."""

    observations: list[np.ndarray]
    legal: list[np.ndarray]
    score: float
    done: bool


class Service:
    """The server, with the key that an environment variable holds."""

    def __init__(self, variable: str) -> None:
        self._key = os.environ.get(variable, "").strip()
        if not self._key:
            raise UserError(f"Put your AH2AC2 key in the environment variable {variable}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{variable} holds characters that no key has.")
        self._address, self._is_secure = _address(os.environ.get(HOST_VARIABLE, "").strip() or HOST)

    def standing(self) -> Standing:
        return self.guarded(self._standing)

    @contextmanager
    def practice(self, players: int, seats: Sequence[int]) -> Iterator["Table"]:
        query = urlencode({"num_players": players, "candidate_positions": seats}, doseq=True)
        with self._table(f"play-random-agent?{query}&test_submission_key=") as table:
            yield table

    @contextmanager
    def official(self) -> Iterator["Table"]:
        """Spends the key's next game."""
        with self._table("play-next?submission_key=") as table:
            yield table

    def guarded(self, exchange: Callable[[], T]) -> T:
        """Any failure becomes a new error, with neither the key nor the frames that held it."""
        try:
            return exchange()
        except KeyboardInterrupt:
            problem = ""
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            problem = f"its message does not follow the protocol ({type(error).__name__}: {error})"
        except Exception as error:
            problem = str(error) or type(error).__name__
        if not problem:
            raise KeyboardInterrupt
        problem = self._redacted(problem).rstrip(".")[:300]
        raise ConnectionError(f"The AH2AC2 server at {self._address} failed: {problem}.")

    def _redacted(self, text: str) -> str:
        for spelling in (quote(self._key, safe=""), repr(self._key)[1:-1], self._key):
            text = text.replace(spelling, "<key>")
        return "".join(sign if sign.isprintable() else " " for sign in text)

    def _url(self, scheme: str, path: str) -> str:
        return f"{scheme}{'s' * self._is_secure}://{self._address}/{path}{quote(self._key, '')}"

    def _standing(self) -> Standing:
        with _unlogged(_HTTP_LOGGERS):
            url = self._url("http", "evaluation-info/")
            response = httpx.get(url, timeout=OPEN_SECONDS, trust_env=self._is_secure)
        if not response.is_success:
            raise ConnectionError(f"HTTP {response.status_code} {response.text}")
        message = _read(response.content)
        games = tuple(self._entry(game) for game in message["all_envs"])
        return Standing(games, bool(message.get("human_ai_eval_done")))

    def _entry(self, game: dict[str, Any]) -> Entry:
        players, score = game.get("num_players"), game.get("score")
        if game["status"] not in STATUSES:
            raise ValueError(f"the status {game['status']} is unknown")
        return Entry(
            game["status"],
            None if players is None else int(players),
            tuple(map(self._redacted, game["candidate_controlling"])),
            None if score is None else float(score),
        )

    @contextmanager
    def _table(self, path: str) -> Iterator["Table"]:
        def sit_down() -> Table:
            opening = connect(
                self._url("ws", path),
                proxy=self._is_secure or None,
                open_timeout=OPEN_SECONDS,
                ping_interval=PING_SECONDS,
                ping_timeout=PONG_SECONDS,
                logger=_SILENT,
            )
            return Table(self, stack.enter_context(opening))

        with ExitStack() as stack:
            yield self.guarded(sit_down)


class Table:
    """One game, on one socket."""

    def __init__(self, service: Service, socket: Any) -> None:
        self._service, self._socket = service, socket
        greeting = socket.recv(REPLY_SECONDS)
        with suppress(ValueError):  # It need not be JSON, but it may be a refusal.
            _read(greeting)
        message = _read(socket.recv(REPLY_SECONDS))
        self.players = int(message["info"]["num_players"])
        self.seats = tuple(message["info"]["candidate_controlling"])
        if not self.seats or not all(isinstance(seat, str) for seat in self.seats):
            raise ValueError("it names no seats to play")
        self.turn = self._turn(message | {"score": 0, "done": False})

    def step(self, actions: Sequence[int]) -> None:
        """Send an action for each of our seats, and wait for the next `turn`."""

        def exchange() -> Turn:
            self._socket.send(json.dumps(dict(zip(self.seats, actions, strict=True))))
            return self._turn(_read(self._socket.recv(REPLY_SECONDS)))

        self.turn = self._service.guarded(exchange)

    def _turn(self, message: dict[str, Any]) -> Turn:
        told = [] if message["done"] else [message[seat] for seat in self.seats]
        observations = [np.array(seat["obs"], np.float32).ravel() for seat in told]
        legal = [np.array(seat["legal_moves"], np.float32).ravel() > 0 for seat in told]
        if not all(mask.any() for mask in legal) or not np.isfinite(observations).all():
            raise ValueError("a seat has no legal move, or sees something that is no number")
        return Turn(observations, legal, float(message["score"]), bool(message["done"]))


def _read(text: str | bytes) -> Any:
    message = json.loads(text)
    if isinstance(message, dict) and "error_details" in message:
        raise ConnectionError(str(message["error_details"]))
    return message


def _address(base: str) -> tuple[str, bool]:
    """The host with any port and path, and whether it is reached through TLS."""
    try:
        url = urlsplit(base if "://" in base else f"https://{base}")
        is_plain = (
            url.hostname and url.port != 0 and not (url.username or url.query or url.fragment)
        )
    except ValueError:
        is_plain = False
    if not is_plain or url.scheme not in ("http", "https"):
        raise UserError(f"{HOST_VARIABLE} must name a host, such as {HOST}.")
    if url.scheme == "http" and not is_loopback(url.hostname):
        raise UserError(
            f"{HOST_VARIABLE} may start with http:// on loopback only: the key would travel in "
            "the clear."
        )
    return url.netloc + url.path.rstrip("/"), url.scheme == "https"


@contextmanager
def _unlogged(names: Sequence[str]) -> Iterator[None]:
    """Drop what this thread tells these loggers. Other threads' requests are logged as ever."""
    thread = threading.get_ident()

    def is_another_thread(record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    with ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            logger.addFilter(is_another_thread)
            stack.callback(logger.removeFilter, is_another_thread)
        yield
