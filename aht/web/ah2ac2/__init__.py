"""A client for the Ad-Hoc Human-AI Coordination Challenge (Dizdarević et al., 2025)."""

import sys
from collections.abc import Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from aht.core.noise import MAX_SEED
from aht.web.ah2ac2.player import Player
from aht.web.common import require_libraries
from aht_envs import UserError
from aht_envs.names import resolve
from aht_envs.settings import Rule, checked

if TYPE_CHECKING:
    from aht.web.ah2ac2.service import Standing, Table

MODES = ("info", "practice", "official")
TEST_KEY, EVALUATION_KEY = "AH2AC2_TEST_KEY", "AH2AC2_EVALUATION_KEY"
TABLE_SIZES = (2, 3)


def ah2ac2(
    mode: str,
    *,
    agent_2p: Any = None,
    agent_3p: Any = None,
    seats: int | Sequence[int] | None = None,
    greedy: bool = False,
    seed: int = 0,
    backend: str = "jax",
) -> "Standing":
    """Play Hanabi on the AH2AC2 server: `practice`, `official`, or `info` for the standing.

    `practice` plays one game with each agent, in `seats`. `official` spends the evaluation key's
    games until none is left. Keys are read from AH2AC2_TEST_KEY and AH2AC2_EVALUATION_KEY.
    """
    mode, greedy = resolve("mode", mode, MODES), checked("greedy", greedy, bool, Rule())
    seed = checked("seed", seed, int, Rule(high=MAX_SEED))
    require_libraries("The AH2AC2 client", "httpx", "websockets")
    from aht.web.ah2ac2.service import Entry, Service, Standing

    sources = {
        n: s for n, s in zip(TABLE_SIZES, (agent_2p, agent_3p), strict=True) if s is not None
    }
    if seats is not None and mode != "practice":
        raise UserError("`seats` is for practice games: the server seats the official ones.")
    if not sources and mode != "info":
        raise UserError("Give `agent_2p`, `agent_3p` or both.")
    service = Service(TEST_KEY if mode == "practice" else EVALUATION_KEY)
    if mode == "info":
        return service.standing()
    chosen = _seats(0 if seats is None else seats, min(sources))
    players = {size: Player(source, size, backend, greedy) for size, source in sources.items()}
    random = np.random.default_rng(seed)

    if mode == "practice":
        games = []
        for size in players:
            with service.practice(size, chosen) as table:
                games.append(Entry("DONE", size, table.seats, _play(table, players, random)))
        return Standing(tuple(games), done=True)

    for number in count(1):
        if (standing := service.standing()).done:
            break
        _check_covered(standing, players)
        with service.official() as table:
            score = _play(table, players, random)
        print(f"Game {number}, for {table.players} players: {score:g}", file=sys.stderr)
    return standing


def _seats(seats: Any, players: int) -> tuple[int, ...]:
    chosen = checked("seats", seats, tuple[int, ...], Rule(high=players - 1))
    if len(set(chosen)) < len(chosen) or len(chosen) == players:
        raise UserError(f"seats must differ and leave one of the {players} to a partner.")
    return chosen


def _check_covered(standing: "Standing", players: Mapping[int, Player]) -> None:
    """The server picks the next game, so every game that it might pick needs an agent."""
    sizes = {game.players for game in standing.games if game.status != "DONE"}
    for size in TABLE_SIZES if None in sizes or not sizes else sorted(filter(None, sizes)):
        if size not in players:
            raise UserError(
                f"The server may deal an official game for {size} players next, and it would be "
                f"lost without `agent_{size}p`."
            )


def _play(table: "Table", players: Mapping[int, Player], random: np.random.Generator) -> float:
    """The final score."""
    if table.players not in players:
        raise ConnectionError(f"The AH2AC2 server dealt a game for {table.players} unannounced.")
    player = players[table.players]
    seats = [player.sit(int(random.integers(MAX_SEED))) for _ in table.seats]
    while not (turn := table.turn).done:
        told = zip(seats, turn.observations, turn.legal, strict=True)
        table.step([seat.act(observation, legal, turn.score) for seat, observation, legal in told])
    return turn.score
