"""`aht play`."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

from aht.core.noise import MAX_SEED
from aht.runs.config import Choice
from aht.web.common import require_libraries
from aht_envs import UserError
from aht_envs.settings import Rule, checked


class Site(NamedTuple):
    """A running server."""

    url: str
    id_parameter: str | None
    """Of a study."""
    database: Path
    thread: Thread


def play(
    task: Choice | None = None,
    teammate: Any = None,
    *,
    study: str | Path | Mapping[str, Any] | None = None,
    seat: int | None = None,
    step_ms: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    url: str | None = None,
    max_players: int = 100,
) -> str:
    """Serve a page on which people play with an agent, or take part in a study.

    It runs until it is interrupted, and stores every game in the SQLite file `out`.
    """
    with serve(**locals()) as site, suppress(KeyboardInterrupt):
        print(f"Open {site.url}" + (f", or {url} through your proxy" if url else ""))
        if site.id_parameter:
            print(f"A link that ends in ?{site.id_parameter}=ID fills in the participant's id.")
        print(f"Games are stored in {site.database}. Ctrl-C stops.", flush=True)
        while site.thread.is_alive():
            site.thread.join(0.5)  # On Windows, an endless wait cannot be interrupted.
    return f"Stopped. For the episodes: aht export {shlex.quote(str(site.database))}"


@contextmanager
def serve(
    task: Choice | None = None,
    teammate: Any = None,
    *,
    study: str | Path | Mapping[str, Any] | None = None,
    seat: int | None = None,
    step_ms: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    url: str | None = None,
    max_players: int = 100,
) -> Iterator[Site]:
    """`play` in the background, for as long as the `with` block lasts. Port 0 is any free one."""
    require_libraries("Playing in the browser", "starlette", "uvicorn", "websockets")
    from aht.web import server
    from aht.web.protocol import Protocol
    from aht.web.store import open_to_play
    from aht.web.study import Study, offers_of
    from aht.web.thinkers import Thinkers

    given = {"task": task, "teammate": teammate, "seat": seat, "step_ms": step_ms}
    given = {key: value for key, value in given.items() if value is not None}
    if study is not None and given:
        raise UserError(
            f"A study takes its settings from its protocol: drop `{next(iter(given))}`."
        )
    if study is None and not {"task", "teammate"} <= given.keys():
        raise UserError("Give `task` and `teammate`, or a protocol file as `study`.")
    if not str(host).strip():
        raise UserError("host is empty. Write 0.0.0.0 to listen on every interface.")
    seed = checked("seed", seed, int | None, Rule(high=MAX_SEED))
    port = checked("port", port, int, Rule(high=2**16 - 1))
    max_players = checked("max_players", max_players, int, Rule(low=1, high=1000))
    protocol = Protocol.free_play(**given) if study is None else Protocol.read(study)
    public = server.public_host(url)
    name = "play" if study is None else "study" if isinstance(study, Mapping) else Path(study).stem
    database = Path(out or f"runs/{name}.sqlite").expanduser()

    with ExitStack() as stack:
        offers = offers_of(protocol, stack.enter_context(closing(Thinkers())))
        listener = stack.enter_context(server.listen(str(host), port))
        session = Study(protocol, offers, stack.enter_context(open_to_play(database)), seed)
        session.rehearse()
        thread = stack.enter_context(server.running(session, listener, public, max_players))
        id_parameter = protocol.id_parameter if protocol.is_study else None
        yield Site(server.address(listener), id_parameter, database, thread)
