"""One page's conversation with the server, over a WebSocket.

The page sends only its key, its consent and actions. The server sends whole screens.
"""

import json
import logging
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import anyio
from starlette.websockets import WebSocket, WebSocketDisconnect

from aht.web.faces import Json
from aht.web.match import Match
from aht.web.study import MAX_ID_LENGTH, Study
from aht_envs import UserError

T = TypeVar("T")

PATIENCE_SECONDS = 30
"""For what a page does by itself: to give its key, and to take what it is sent."""
IDLE_SECONDS = 30 * 60
MESSAGE_GAP_SECONDS = 0.002
"""A page that sends faster than this is read no faster."""
LISTENING_SECONDS = 3 * MESSAGE_GAP_SECONDS
"""In real time, even beside a partner who needs the whole step."""
QUEUED_ACTIONS = 2
"""In real time, a quick "turn, then use" within one step loses neither key."""


class Dismissal(Exception):  # noqa: N818
    """Ends a visit, with a reason that the page has words for."""


class Sitting(NamedTuple):
    scope: anyio.CancelScope
    left: anyio.Event


class Hall:
    """All visits. Each has a thread when it needs one, so none waits for another's partner."""

    def __init__(self, study: Study, max_players: int) -> None:
        self._study, self._max_players, self._present = study, max_players, 0
        self._threads = anyio.CapacityLimiter(max_players)
        self._sittings: dict[int, Sitting] = {}

    async def receive(self, socket: WebSocket) -> None:
        await socket.accept()
        visit = Visit(socket, self._study, self._threads)
        self._present += 1
        try:
            reason = await self._host(visit) if self._present <= self._max_players else "full"
        except WebSocketDisconnect:
            return
        except Dismissal as dismissal:
            reason = str(dismissal)
        except TimeoutError:
            reason = "idle"
        finally:
            self._present -= 1
        with suppress(WebSocketDisconnect, TimeoutError):
            await visit.send("closed", reason=reason)
            await socket.close()

    async def _host(self, visit: "Visit") -> str:
        """A participant's newest page takes over, once the step under way is stored."""
        participant = await visit.identify()
        earlier = self._sittings.get(participant)
        self._sittings[participant] = own = Sitting(anyio.CancelScope(), anyio.Event())
        try:
            if earlier:
                earlier.scope.cancel()
                await earlier.left.wait()
            with own.scope:
                await visit.play(participant)
            return "elsewhere" if own.scope.cancel_called else "finished"
        finally:
            own.left.set()
            if self._sittings.get(participant) is own:
                del self._sittings[participant]


class Visit:
    def __init__(self, socket: WebSocket, study: Study, threads: anyio.CapacityLimiter) -> None:
        self._socket, self._study, self._threads = socket, study, threads
        self._last_heard = -MESSAGE_GAP_SECONDS

    async def identify(self) -> int:
        """A participant is whoever holds the random key that the page made before joining."""
        study, protocol = self._study, self._study.protocol
        id_parameter = protocol.id_parameter if protocol.is_study else None
        await self.send("hello", title=protocol.title, id_parameter=id_parameter)
        with anyio.fail_after(PATIENCE_SECONDS):
            key = (await self._hear()).get("key")
        if not (isinstance(key, str) and re.fullmatch("[0-9a-f]{32,64}", key)):
            raise Dismissal("garbled")
        participant, refusal = await self._work(study.participant, key), ""
        while participant is None:
            name = await self._ask_consent(refusal) if protocol.is_study else None
            participant, refusal = await self._work(self._join, key, name)
            if refusal and not protocol.is_study:
                raise Dismissal("full")
        return participant

    async def play(self, participant: int) -> None:
        while match := await self._work(self._study.next_match, participant):
            await self.send("game", **match.frame(), running=False)
            await self._wait_for("start")
            await self._work(match.sit_down)
            await self.send("game", **match.frame(), running=True)
            await (self._by_the_clock(match) if match.face.real_time else self._by_turns(match))
            await self._wait_for("next")
        await self.send("done", **await self._work(self._study.farewell, participant))

    async def send(self, screen: str, **content: Any) -> None:
        with anyio.fail_after(PATIENCE_SECONDS):
            await self._socket.send_json({"screen": screen, **content})

    async def _ask_consent(self, refusal: str) -> str:
        protocol = self._study.protocol
        await self.send(
            "consent",
            text=protocol.consent,
            warmups=protocol.warmups,
            games=protocol.games,
            max_id_length=MAX_ID_LENGTH,
            refusal=refusal,
        )
        name = (await self._wait_for("consent")).get("id")
        return name if isinstance(name, str) else ""

    def _join(self, key: str, name: str | None) -> tuple[int | None, str]:
        try:
            return self._study.join(key, name), ""
        except UserError as refusal:
            return None, str(refusal)

    async def _by_turns(self, match: Match) -> None:
        while not match.is_over:
            action: int | None = match.face.idle_action
            if match.allowed:
                with anyio.fail_after(IDLE_SECONDS):
                    message = await self._hear()
                # An action names the step that it answers, so a double click counts once.
                action = _action(message, match) if message.get("step") == match.steps else None
            if action is not None:
                await self._step(match, action)
            await self.send("game", **match.frame(), running=True)

    async def _by_the_clock(self, match: Match) -> None:
        """Steps fall due at fixed times, whatever the page sends. Lost time is not made up."""
        period, queued = match.about["step_ms"] / 1000, deque[int]()
        due = anyio.current_time()
        while not match.is_over:
            due = max(due + period, anyio.current_time() + LISTENING_SECONDS)
            with anyio.CancelScope(deadline=due):
                while True:
                    action = _action(await self._hear(), match)
                    if action is not None and len(queued) < QUEUED_ACTIONS:
                        queued.append(action)
            await self._step(match, queued.popleft() if queued else match.face.idle_action)
            await self.send("game", **match.frame(), running=True)

    async def _wait_for(self, word: str) -> Json:
        """Anything else, such as a key pressed as the game ended, is passed over."""
        with anyio.fail_after(IDLE_SECONDS):
            while (message := await self._hear()).get(word) is not True:
                pass
        return message

    async def _hear(self) -> Json:
        await anyio.sleep_until(self._last_heard + MESSAGE_GAP_SECONDS)
        received = await self._socket.receive()
        self._last_heard = anyio.current_time()
        if received["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(received.get("text") or ""), dict):
                return message
        raise Dismissal("garbled")

    async def _step(self, match: Match, action: int) -> None:
        """Quick steps are taken in turn: as threads they would only fight for the interpreter."""
        if not match.is_quick:
            return await self._work(match.step, action)
        with _dismissing_on_failure():
            return match.step(action)

    async def _work(self, function: Callable[..., T], *arguments: Any) -> T:
        """In a thread, and to its end even if this visit is cancelled."""
        with _dismissing_on_failure():
            return await anyio.to_thread.run_sync(function, *arguments, limiter=self._threads)


@contextmanager
def _dismissing_on_failure() -> Iterator[None]:
    try:
        yield
    except Exception:  # A partner's own code, or the disk. The game stays where it was.
        logging.getLogger(__name__).exception("A game could not go on.")
        raise Dismissal("failed") from None


def _action(message: Json, match: Match) -> int | None:
    action = message.get("action")
    return action if type(action) is int and action in match.allowed else None
