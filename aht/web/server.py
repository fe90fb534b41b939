"""The ASGI application, and uvicorn serving it from a thread."""

import ipaddress
import mimetypes
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from aht.web.common import is_loopback
from aht.web.study import Study
from aht.web.visit import Hall
from aht_envs import UserError

MAX_MESSAGE_BYTES = 1024
SWITCH_SECONDS = 0.0001
HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),  # Links hold participants' ids.
    ("Cache-Control", "no-cache"),
]


@dataclass(frozen=True)
class Guard:
    """Keeps other sites out: their pages, and on loopback their names pointed at this machine."""

    app: ASGIApp
    on_loopback: bool
    public: str | None
    """The host and port under which a proxy offers this server."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if not self.admits(Headers(scope=scope)):
            refusal = PlainTextResponse("This address is not served here. Set `url`.", 403)
            app = refusal if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send)

    def admits(self, headers: Headers) -> bool:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname
            from_here = origin is None or urlsplit(origin.lower()).netloc in (host, self.public)
        except ValueError:
            return False
        return from_here and (not self.on_loopback or host == self.public or is_loopback(name))


def public_host(url: str | None) -> str | None:
    """The part of `url` that browsers send as Host."""
    if url is None:
        return None
    try:
        parts = urlsplit(str(url).lower())
        usual_port = {"http": ":80", "https": ":443"}[parts.scheme]
        if parts.hostname:
            return parts.netloc.removesuffix(usual_port)
    except (ValueError, KeyError):
        pass
    raise UserError(f"url must be an address such as https://study.example.org/, not '{url}'.")


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror or error).partition(" (while")[0]
        raise UserError(f"Cannot listen on {host}, port {port}: {cause}.") from None
    # Connections inherit this. Without it, the second of two quick screens waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


@contextmanager
def running(
    study: Study, listener: socket.socket, public: str | None, max_players: int
) -> Iterator[threading.Thread]:
    """Serve until the block is left. In a thread, it also runs beside a notebook's event loop."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise.
    pages = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    routes = [WebSocketRoute("/socket", Hall(study, max_players).receive), Mount("/", pages)]
    config = uvicorn.Config(
        Guard(Starlette(routes=routes), is_loopback(listener.getsockname()[0]), public),
        interface="asgi3",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        headers=HEADERS,
        server_header=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        limit_concurrency=8 * max_players + 32,  # A browser opens up to six to load the page.
        timeout_graceful_shutdown=2,
    )
    server, usual_switch = uvicorn.Server(config), sys.getswitchinterval()
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    # A partner that thinks in Python would keep every other thread waiting 5 ms at a time.
    sys.setswitchinterval(SWITCH_SECONDS)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join(10)
        sys.setswitchinterval(usual_switch)
