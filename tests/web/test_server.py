"""The server as a judge and as a keeper of games, through its socket."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
import yaml
from starlette.datastructures import Headers
from websockets.exceptions import ConnectionClosed, InvalidStatus

import aht
from aht.learning.collector import Stream
from aht.web import thinkers
from aht.web import visit as visits
from aht.web.play import serve
from aht.web.server import Guard
from aht_envs.overcooked import STUDY_OPTIONS
from web.visitors import PATIENCE, SHORT_LBF, Visitor, protocol, rows

GAMES = (
    "SELECT number, finished IS NOT NULL, (SELECT count(*) FROM steps WHERE game = id) FROM games"
)
AHT = (  # A shell's background jobs inherit a deaf ear to Ctrl-C.
    "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "runpy.run_module('aht', run_name='__main__')"
)


def test_other_sites_are_kept_out(start):
    site = start(SHORT_LBF, "random", url="https://Study.example.org:443/play/")
    assert urlsplit(site.url).hostname == "127.0.0.1"
    with httpx.Client(base_url=site.url, trust_env=False, timeout=PATIENCE) as client:
        assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
        hosts = {"localhost:1": 200, "[::1]": 200, "study.example.org": 200, "[": 403}
        for host, status in (hosts | {"a.example": 403, "localhost.a.example": 403}).items():
            assert client.get("/", headers={"host": host}).status_code == status, host
        assert client.get("/%2e%2e/server.py").status_code == 404
    for origin in ("https://a.example", "http://127.0.0.1:1", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            Visitor(site.url, origin=origin)
    for origin in (site.url.rstrip("/"), "https://study.example.org"):
        with Visitor(site.url, origin=origin) as visitor:
            assert visitor.last["screen"] == "game"

    admits = Guard(None, on_loopback=False, public=None).admits
    assert admits(Headers({"host": "lab:8000", "origin": "http://lab:8000"}))
    assert not admits(Headers({"host": "lab:8000", "origin": "http://a.example"}))


def test_an_id_opens_no_game_and_the_code_comes_last(start, visit):
    site = start(study=protocol(max_participants=2))
    ann, other = visit(site), visit(site)
    assert rows(site.database, "SELECT * FROM participants") == []
    other.send(id="eve")  # Without consent.
    ann.join("ann")
    ann.say(start=True)
    ann.act(1)
    assert "another browser" in other.join("ann")["refusal"]
    for name in ("", "x" * 65, "a\nb", "\ud800", 7):
        assert "1 to 64" in other.join(name)["refusal"]
    assert visit(site, "ann").last == {"screen": "closed", "reason": "garbled"}
    assert other.join("bob")["step"] == 0
    assert "No more" in visit(site).join("cat")["refusal"]
    assert rows(site.database, "SELECT name FROM participants") == [("ann",), ("bob",)]
    assert ann.key not in repr(rows(site.database, "SELECT * FROM participants"))

    for _ in range(3):
        other.send(next=True)
    assert other.say(start=True)["warmup"]
    assert ann.complete()["code"] == "C0DE"
    assert not re.search("C0DE|greedy|seed", json.dumps([ann.heard[:-1], other.heard]))
    assert visit(site, ann.key).last["code"] == "C0DE"


def test_the_server_alone_judges_moves_and_scores(start, visit):
    site = start("mini-hanabi", "random", seat=0)
    visitor = visit(site)
    first = visitor.say(start=True)
    for action in (0, 12, 13, -1, 3.0, True, "3", None, [3]):  # 0 discards with every token held.
        assert visitor.act(action) == first
    assert visitor.say(action=3, step=1) == first
    hint = first["board"]["moves"][-1]["action"]
    frame = visitor.say(action=hint, step=0, score=9, over=True)
    assert (frame["step"], frame["score"], frame["over"]) == (1, 0, False)
    assert visitor.hear()["step"] == 2
    assert visitor.say(action=hint, step=0)["step"] == 2  # A double click.
    assert rows(site.database, GAMES) == [(0, 0, 2)]


def test_the_clock_is_the_servers(start, visit, exported):
    site = start({"name": "cramped_room", "max_steps": 8}, "random", seat=1)
    visitor = visit(site)
    visitor.send(start=True)
    for _ in range(100):
        visitor.send(action=2)
    visitor.hear()
    assert visitor.finish()["step_ms"] == 150
    times = rows(site.database, "SELECT time - started FROM steps JOIN games ORDER BY step")
    assert (np.ravel(times) > 0.15 * np.arange(1, 9) - 0.01).all()
    (episode,) = exported(site.database)["cramped_room"].episodes
    assert {2} <= set(episode.actions[:, 1]) <= {2, 4}


def test_what_a_page_can_make_the_server_hold_is_bounded(start, visit, monkeypatch):
    site = start(SHORT_LBF, "random", max_players=2)
    wordy, garbled = visit(site), visit(site)
    assert visit(site).last == {"screen": "closed", "reason": "full"}
    garbled.socket.send("[" * 1000)
    assert garbled.hear() == {"screen": "closed", "reason": "garbled"}
    with pytest.raises(ConnectionClosed, match="1009"):
        wordy.say(start=True, padding="x" * 2000)
    monkeypatch.setattr(visits, "IDLE_SECONDS", 0.01)
    assert visit(site).hear() == {"screen": "closed", "reason": "idle"}


def test_a_slow_or_failing_partner_holds_up_no_other_game(start, visit, caplog):
    orders, entered, released = [], threading.Event(), threading.Event()

    def moody(observation, mask):
        if orders and orders.pop():
            entered.set()
            released.wait(2 * PATIENCE)
            raise RuntimeError("out of ideas")
        return 0

    site = start(SHORT_LBF, moody)
    unlucky = visit(site)
    unlucky.say(start=True)
    unlucky.act(1)
    orders.append(True)
    unlucky.send(action=2, step=1)
    assert entered.wait(PATIENCE)
    try:
        assert visit(site).finish()["step"] == 6
    finally:
        released.set()
    assert unlucky.hear() == {"screen": "closed", "reason": "failed"}
    assert "out of ideas" in caplog.text
    assert visit(site, unlucky.key).last["step"] == 1


def test_a_planner_cooks_in_another_process(start, visit, monkeypatch):
    monkeypatch.setattr(thinkers, "MAX_PROCESSES", 1)
    monkeypatch.setattr(Stream, "step", None)  # So it cannot have played in this one.
    task = {"name": "asymm_advantages", **STUDY_OPTIONS["asymm_advantages"], "max_steps": 12}
    visitor = visit(start(task, "coupled_planner", seat=0, step_ms=10))
    visitor.finish()
    assert any(frame["board"]["players"][1]["held"] for frame in visitor.heard[1:])


def test_a_thinker_that_fails_or_dies_costs_one_call(stack, monkeypatch):
    monkeypatch.setattr(thinkers, "MAX_PROCESSES", 1)
    pool = stack.enter_context(closing(thinkers.Thinkers()))
    first = pool.remote(os.getpid)()
    with pytest.raises(ValueError, match="literal"):
        pool.remote(int)("x")
    with pytest.raises(EOFError):
        pool.remote(os._exit)(1)
    assert pool.remote(os.getpid)() not in (first, os.getpid())


def test_a_recurrent_partner_remembers_across_reloads_and_restarts(tmp_path, exported):
    task = SHORT_LBF | {"max_steps": 12}
    run = aht.train(
        "ippo", task, preset="smoke", network="gru", backend="torch", out=tmp_path / "lab" / "run"
    )
    study = protocol(warmups=0, repeats=1, variants={"v": {"task": task, "partners": "run"}})
    (run.path.parent / "s.yaml").write_text(yaml.safe_dump(study))
    shutil.copytree(run.path.parent, tmp_path / "moved")

    def sit(database, folder, key, until):
        options = {"out": tmp_path / database, "port": 0, "seed": 0}
        with (
            serve(study=tmp_path / folder / "s.yaml", **options) as site,
            Visitor(site.url, key) as first,
        ):
            if first.last["screen"] == "consent":
                first.join("ann")
            with Visitor(site.url, key) as second:
                assert first.hear() == {"screen": "closed", "reason": "elsewhere"}
                second.say(start=True)
                while second.last["step"] < until:
                    second.act(second.last["step"] % 5)
        return rows(site.database, "SELECT position FROM games")

    sit("broken", "lab", "a" * 32, 4)
    position = sit("broken", "moved", "a" * 32, 11)
    assert position == sit("whole", "lab", "a" * 32, 11)
    assert b"memories/1/0" in position[0][0]
    sit("broken", "lab", "a" * 32, 12)
    (episode,) = exported(tmp_path / "broken")["lbf_7x7_levels-v"].episodes
    assert (episode.notes["sittings"], episode.notes["partner"][:4]) == (3, "run/")


def test_a_killed_server_loses_nothing_that_it_showed(tmp_path, stack, exported):
    (tmp_path / "my study.yaml").write_text(yaml.safe_dump(protocol()))

    def launch():
        words = [sys.executable, "-c", AHT, "play", "study=my study.yaml", "port=0"]
        server = stack.enter_context(
            subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(server.kill)
        return server, re.search(r"http://127.0.0.1:\d+/", server.stdout.readline())[0]

    server, url = launch()
    with Visitor(url) as ann, Visitor(url) as bob:
        ann.join("ann"), bob.join("bob"), bob.say(start=True), bob.act(1), bob.act(4)
        ann.finish(), ann.say(next=True), ann.finish()
        server.kill()
    assert server.wait() == -signal.SIGKILL
    database = tmp_path / "runs" / "my study.sqlite"
    (before,) = exported(database)["lbf_7x7_levels-short"].episodes

    server, url = launch()
    with Visitor(url, ann.key) as ann, Visitor(url, bob.key) as again:
        assert again.last == bob.last | {"running": False}
        assert (ann.last["number"], ann.last["step"]) == (2, 0)
        assert ann.complete()["code"] == again.complete()["code"] == "C0DE"
    server.send_signal(signal.SIGINT)
    assert "aht export 'runs/my study.sqlite'" in server.communicate(timeout=PATIENCE)[0]
    assert server.returncode == 0
    episodes = exported(database)["lbf_7x7_levels-short"].episodes
    assert len(episodes) == 4
    np.testing.assert_array_equal(episodes[0].actions, before.actions)


def test_a_database_serves_one_design_and_one_server(tmp_path, start, visit):
    options = {"out": tmp_path / "games.sqlite", "port": 0}
    with serve(study=protocol(repeats=5), **options):
        pass  # Until someone joins, anything may change.
    with serve(study=protocol(), **options) as site:
        visit(site).join("ann")
        with pytest.raises(aht.UserError, match="Another server"):
            start(study=protocol())
    other = {"short": {"task": SHORT_LBF, "partners": "random"}}
    for changes, cause in (({"repeats": 3}, "repeats"), ({"variants": other}, "partners of short")):
        with pytest.raises(aht.UserError, match=f"{cause} changed"):
            start(study=protocol(**changes))
    with pytest.raises(aht.UserError, match="mode changed"):
        start(SHORT_LBF, "random")
    assert visit(start(study=protocol(consent="Reworded."))).last["text"] == "Reworded."


def test_free_play_goes_on_with_whatever_is_served_now(tmp_path, exported):
    options, key = {"out": tmp_path / "games.sqlite", "port": 0}, "a" * 32
    for task, seat in ((SHORT_LBF, 0), (SHORT_LBF, 1), (SHORT_LBF | {"max_steps": 3}, 1)):
        with serve(task, "random", seat=seat, **options) as site, Visitor(site.url, key) as guest:
            assert guest.last["step"] == 0
            guest.finish(), guest.say(next=True), guest.say(start=True), guest.act(1)
    first, second = sorted(exported(site.database).items())
    assert [e.people for e in first[1].episodes] == [(True, False), (False, True)]
    assert (first[1].game.max_steps, second[1].game.max_steps) == (6, 3)
