"""The AH2AC2 client, against a stand-in for the organisers' server on loopback."""

import importlib.util
import json
import logging
import threading
import traceback
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import parse_qs, quote, unquote, urlsplit

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

import aht
import aht_envs
from aht.cli.show_ah2ac2 import show_standing
from aht.core.networks import GRU
from aht.web.ah2ac2 import EVALUATION_KEY, TEST_KEY, ah2ac2, service
from aht.web.ah2ac2.player import last_actions

SECRET = "s3cr3t"
KEYS = {TEST_KEY: f"test/{SECRET}+{SECRET}", EVALUATION_KEY: f"official&{SECRET} {SECRET}"}
GAMES = {size: aht_envs.make("hanabi", players=size) for size in (2, 3)}


def cautious(observation, legal):
    """Any legal move, but seldom a play, so that games last."""
    return legal * np.where(np.arange(len(legal)) // 5 == 1, 0.2, 1)


class StandIn:
    """Hosts our own Hanabi. `fault(kind, message, path)` may replace any message."""

    def __init__(self):
        self.schedule = [self.entry(2, [1]), self.entry(3, [0, 2]), self.entry(3, [1])]
        self.paths, self.played, self.random = [], [], np.random.default_rng(0)
        self.fault = lambda kind, message, path: message
        self.announces_sizes = True

    @staticmethod
    def entry(size, seats):
        names = [f"agent_{seat}" for seat in seats]
        return {
            "status": "TODO",
            "score": None,
            "num_players": size,
            "candidate_controlling": names,
        }

    def answer_http(self, connection, request):
        self.paths.append(request.path)
        if not request.path.startswith("/evaluation-info/"):
            return self.fault("handshake", None, request.path)
        if unquote(request.path.split("/")[-1]) != KEYS[EVALUATION_KEY]:
            return connection.respond(404, f"Nothing is at {request.path}")
        hidden = {} if self.announces_sizes else {"num_players": None}
        info = {
            "current_env": None,
            "all_envs": [game | hidden for game in self.schedule],
            "human_ai_eval_done": all(game["status"] == "DONE" for game in self.schedule),
        }
        response = connection.respond(200, json.dumps(self.fault("info", info, request.path)))
        response.headers["Content-Location"] = request.path
        return response

    def answer_socket(self, socket):
        url = urlsplit(socket.request.path)
        query = parse_qs(url.query)
        socket.send("Welcome")
        if url.path == "/play-next" and query["submission_key"] == [KEYS[EVALUATION_KEY]]:
            entry = next(game for game in self.schedule if game["status"] == "TODO")
        elif url.path == "/play-random-agent" and query["test_submission_key"] == [KEYS[TEST_KEY]]:
            entry = self.entry(int(query["num_players"][0]), query["candidate_positions"])
        else:
            return socket.send(json.dumps({"error_details": f"Unknown key in {url.query}"}))
        entry["status"] = "ACTIVE"
        try:
            return self.host(socket, entry)
        except ConnectionClosed:
            return None

    def host(self, socket, entry):
        game, names = GAMES[entry["num_players"]], entry["candidate_controlling"]
        seats = {name: int(name[-1]) for name in names}
        state, score, steps = game.reset(self.random.random((1, len(game.pack)))), 0.0, []
        self.played.append(steps)
        info = {"num_players": game.players, "candidate_controlling": names}
        rest = {"info": info | {"is_debug": False, "game_id": len(self.played)}}
        while True:
            seen, legal = game.observe(state)[0], game.legal(state)[0]
            told = {
                name: {"obs": seen[seat].tolist(), "legal_moves": (legal[seat] * 1.0).tolist()}
                for name, seat in seats.items()
            }
            if rest.get("done"):
                entry |= {"status": "DONE", "score": int(score)}
            message = self.fault("step" if steps else "first", told | rest, socket.request.path)
            socket.send(message if isinstance(message, str) else json.dumps(message))
            if rest.get("done"):
                return
            chosen = json.loads(socket.recv())
            if chosen.keys() != seats.keys() or not all(legal[seats[n], chosen[n]] for n in names):
                socket.send(json.dumps({"error_details": f"Illegal: {chosen}"}))
                return
            odds = [cautious(None, mask) for mask in legal]
            actions = np.array([self.random.choice(len(p), p=p / p.sum()) for p in odds])
            actions[list(seats.values())] = [chosen[name] for name in names]
            state, outcome = game.step(state, actions[None], None)
            steps.append((seen, legal, actions, outcome.reward[0, 0]))
            score += float(outcome.reward[0, 0])
            rest = {"score": score, "done": bool(outcome.terminated[0])}


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every test has it, so that none can reach the real host."""
    stand_in, unheard = StandIn(), logging.Logger("stand-in", logging.CRITICAL + 1)
    options = {"process_request": stand_in.answer_http, "logger": unheard}
    with serve(stand_in.answer_socket, "127.0.0.1", 0, **options) as listener:
        address = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        for name, value in (KEYS | {service.HOST_VARIABLE: address}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(service, "HOST", address)
        thread = threading.Thread(target=listener.serve_forever, daemon=True)
        thread.start()
        yield stand_in
    thread.join()


def play(mode="practice", **options):
    return ah2ac2(mode, **{"agent_2p": cautious, "backend": "torch"} | options)


def recurrent(size):
    network = GRU.for_game(GAMES[size], hidden_size=8)
    return aht.Policy(network, network.initial_params(np.random.default_rng(0)))


def test_official_games_are_played_until_none_is_left(server, backend, capsys):
    before = ah2ac2("INFO")
    assert not before.done
    assert [game.status for game in before.games] == ["TODO"] * 3
    after = play("official", agent_2p=recurrent(2), agent_3p=cautious, backend=backend)
    assert after.done
    assert [game.score for game in after.games] == [sum(s[3] for s in g) for g in server.played]
    assert after.games[1][:3] == ("DONE", 3, ("agent_0", "agent_2"))
    assert play("official") == after
    assert len(server.played) == 3
    show_standing(after)
    assert "2 of 2" in capsys.readouterr().out


def test_practice_uses_the_test_key_and_spends_nothing(server):
    standing = play(agent_3p="random", seats=1)
    assert [game[:3] for game in standing.games] == [("DONE", n, ("agent_1",)) for n in (2, 3)]
    key = quote(KEYS[TEST_KEY], safe="")
    assert server.paths == [
        f"/play-random-agent?num_players={n}&candidate_positions=1&test_submission_key={key}"
        for n in (2, 3)
    ]


@aht.register_agent
@dataclass(frozen=True)
class Witness(aht.Agent):
    """Notes what it is told, and how many steps its memory has counted."""

    kind, noise_size, reads_teammate_actions = "ah2ac2_witness", 31, True
    notes: ClassVar[list] = []

    def initial_memory(self, players, dtype=np.float32):
        return np.zeros(players, np.int32)

    def act(self, params, memory, inputs, noise):
        self.notes.append((int(memory[0]), aht.Inputs(*(x[0].numpy() for x in inputs))))
        odds = inputs.legal * noise.new_tensor(cautious(None, np.ones(31)))
        return aht.Decision(aht.sample(odds, noise), odds, memory + 1)


def test_each_seat_is_told_what_the_collector_would_tell_it(server):
    play(agent_2p=None, agent_3p=aht.Policy(Witness(), {}), seats=[2, 0])
    (steps,), notes = server.played, Witness.notes[1:]  # The first is from the rehearsal.
    assert len(notes) == 2 * len(steps) > 20
    assert any(step[3] for step in steps[:-1])
    for index, (counted, inputs) in enumerate(notes):
        time, seat = index // 2, (2, 0)[index % 2]
        actions, reward = steps[time - 1][2:] if time else (np.zeros(3), 0)
        own, *others = np.roll(actions, -seat)
        expected = (steps[time][0][seat], steps[time][1][seat], time == 0, own, others, reward)
        assert counted == time
        for told, truth in zip(inputs, expected, strict=True):
            np.testing.assert_array_equal(told, truth)


@pytest.mark.parametrize("size", GAMES)
def test_every_action_can_be_read_from_the_next_observation(size):
    game, random, met = GAMES[size], np.random.default_rng(0), set()
    state = game.reset(random.random((40, len(game.pack))))
    for _ in range(12):
        live, legal = ~game.is_over(state), game.legal(state)
        actions = (legal * random.random(legal.shape)).argmax(axis=-1)
        state, _ = game.step(state, actions, None)
        for seen, joint in zip(game.observe(state)[live], actions[live], strict=True):
            met.update(joint)
            seat = random.integers(size)
            assert (last_actions(game, seen[seat]) == np.roll(joint, -seat)).all()
    assert len(met) == game.spec.num_actions


def test_a_greedy_agent_takes_its_likeliest_move(server):
    play(agent_2p=lambda seen, legal: legal * (100 + np.arange(21)), greedy=True)
    for _, legal, actions, _ in server.played[0]:
        assert actions[0] == np.flatnonzero(legal[0])[-1]


def test_a_run_plays_at_its_own_table_size_only(server, tmp_path):
    task = {"name": "hanabi", "players": 3}
    aht.train("ippo", task, preset="smoke", backend="torch", steps=256, out=tmp_path / "run")
    with pytest.raises(aht.UserError, match="agent_2p cannot play hanabi for 2"):
        play(agent_2p=tmp_path / "run")
    assert not server.paths
    assert play(agent_2p=None, agent_3p=tmp_path / "run").games[0].players == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "lost without `agent_3p`"),
        ({"agent_2p": None}, "Give `agent_2p`"),
        ({"agent_2p": "smartbot", "agent_3p": cautious}, "'smartbot' reads the game's state"),
        ({"agent_3p": recurrent(2)}, "agent_3p cannot play hanabi for 3"),
        ({"agent_3p": lambda seen, legal: 99}, "are legal"),
        ({"agent_3p": cautious, "seats": 1}, "is for practice"),
        ({"mode": "practice", "seats": [0, 1]}, "leave one"),
        ({"mode": "practice", "seats": 2}, "at most 1"),
        ({"mode": "oficial"}, "official"),
    ],
)
def test_mistakes_are_refused_before_any_game(server, options, cause):
    with pytest.raises(aht.UserError, match=cause):
        play(**{"mode": "official"} | options)
    assert not server.played


def test_one_agent_is_enough_only_if_every_game_left_is_known_to_fit(server):
    server.schedule, server.announces_sizes = server.schedule[:1], False
    with pytest.raises(aht.UserError, match="agent_3p"):
        play("official")
    server.announces_sizes = True
    assert play("official").done


def test_a_missing_key_or_library_is_named(monkeypatch):
    monkeypatch.setenv(TEST_KEY, " \n")
    with pytest.raises(aht.UserError, match=TEST_KEY):
        play()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(aht.UserError, match=r"needs httpx.*\[web\]"):
        play()


def test_a_key_travels_through_tls_except_on_loopback():
    """Only parses the addresses."""
    assert service._address("eval.example") == ("eval.example", True)
    assert service._address("https://eval.example:8443/v1/") == ("eval.example:8443/v1", True)
    assert service._address("http://[::1]:80") == ("[::1]:80", False)
    for base in ("http://eval.example", "ftp://localhost", "localhost:port", "https://"):
        with pytest.raises(aht.UserError, match=service.HOST_VARIABLE):
            service._address(base)


def interrupt(*arguments):
    raise KeyboardInterrupt


FAULTS = {
    "a refusal": ("first", lambda m, path: {"error_details": f"No {path}"}, r"No .*=<key>"),
    "a later one": ("step", lambda m, path: {"error_details": [unquote(path)]}, "=<key>"),
    "no JSON": ("step", lambda m, path: path, "does not follow the protocol"),
    "no score": ("step", lambda m, path: m | {"score": path}, "does not follow the protocol"),
    "a crash": ("step", lambda m, path: 1 / 0, "1011"),
    "no handshake": ("handshake", lambda m, path: 1 / 0, "HTTP 500"),
    "no standing": ("info", lambda m, path: {"detail": path}, "does not follow the protocol"),
    "other sizes": (
        "first",
        lambda m, path: m | {"agent_1": m["agent_1"] | {"obs": [0.0] * 783}},
        "sent 783 observations",
    ),
}


def assert_no_key(error, caplog, capsys):
    report = traceback.TracebackException.from_exception(error, capture_locals=True)
    assert error.__context__ is None
    assert SECRET not in "".join(report.format()) + caplog.text + "".join(capsys.readouterr())


@pytest.mark.parametrize("name", FAULTS)
def test_a_failing_server_gives_a_clear_error_without_the_key(server, name, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    when, change, cause = FAULTS[name]
    server.fault = lambda kind, message, path: change(message, path) if kind == when else message
    with pytest.raises(ConnectionError, match=cause) as caught:
        play("official", agent_3p=cautious)
    assert_no_key(caught.value, caplog, capsys)


@pytest.mark.parametrize(("mode", "variable"), [("info", EVALUATION_KEY), ("practice", TEST_KEY)])
def test_a_wrong_key_is_not_shown_either(monkeypatch, mode, variable, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(variable, f"wrong-{SECRET}")
    with pytest.raises(ConnectionError, match="<key>") as caught:
        play(mode)
    assert_no_key(caught.value, caplog, capsys)


def test_an_interrupt_shows_no_key(monkeypatch, caplog, capsys):
    monkeypatch.setattr(service, "_read", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        ah2ac2("info")
    assert_no_key(caught.value, caplog, capsys)


def test_no_logger_hears_the_key(server, caplog, capsys, monkeypatch):
    for name in ("", "httpx", "httpcore", "websockets", "websockets.client"):
        caplog.set_level(logging.DEBUG, name)
    server.schedule = server.schedule[:1]
    shown = [play(), play("official"), service.Service(TEST_KEY)]
    assert SECRET not in repr(shown) + caplog.text + "".join(capsys.readouterr())

    # The control: left alone, each of these loggers does tell it.
    monkeypatch.setattr(service, "_HTTP_LOGGERS", ())
    monkeypatch.setattr(service, "_SILENT", None)
    play()
    ah2ac2("info")
    leaks = {record.name for record in caplog.records if SECRET in record.getMessage()}
    assert leaks == {"httpx", "httpcore.http11", "websockets.client"}
