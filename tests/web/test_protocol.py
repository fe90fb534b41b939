"""Protocol files, their mistakes, and the filters."""

import importlib.util
import socket
from collections import Counter
from pathlib import Path

import pytest
import yaml

from aht import UserError
from aht.web.filters import Conduct
from aht.web.protocol import Protocol
from aht.web.store import open_to_play
from aht.web.study import Study, offers_of
from aht.web.thinkers import Thinkers
from web.visitors import SHORT_LBF, protocol

EXAMPLE = Path(__file__).parents[2] / "examples" / "lbf_study.yaml"


def test_the_example_books_games_as_the_jaxaht_study_did(tmp_path):
    design = Protocol.read(EXAMPLE)
    assert {task.game.max_steps for task, _ in design.variants.values()} == {50}
    with open_to_play(tmp_path / "study.sqlite") as store:
        study = Study(design, offers_of(design, Thinkers()), store, seed=0)
        booked = [store.games(study.join(f"key{n}", f"p{n}")) for n in range(400)]
    for games in booked:
        assert [game["warmup"] for game in games] == [1, 1] + [0] * 8
        assert Counter(game["variant"] for game in games[2:]) == dict.fromkeys([1, 2, 3, 4], 2)
    assert len({tuple(game["variant"] for game in games[2:]) for games in booked}) > 300
    assert len({(games[0]["variant"], games[1]["variant"]) for games in booked}) == 16
    games = [game for games in booked for game in games]
    assert {game["seat"] for game in games} == {0}
    assert len({game["seed"] for game in games}) == len(games)
    for variants, others in (((1, 3), 9), ((2, 4), 11)):
        met = Counter(game["partner"] for game in games if game["variant"] in variants)
        assert len(met) == others + 1
        assert met["entitled_agent"] / met.total() == pytest.approx(1.5 / (others + 1.5), abs=0.022)


@pytest.mark.parametrize(
    ("conduct", "broken"),
    [
        (Conduct([0.5] * 4 + [0] * 4, 100, 15, 20), []),
        (Conduct([0.5] * 7, 100, 0, 0), ["min_games"]),
        (Conduct([0.5] * 8, 100, 15, 21), ["max_idle_share"]),
        (Conduct([0.5] * 8, 100, 16, 0), ["max_wait_share"]),
        (Conduct([0.5] * 3 + [0] * 5, 100, 0, 0), ["max_zero_games"]),
        (Conduct([0] * 8, 100, 0, 0), ["must_score", "max_zero_games"]),
    ],
)
def test_the_filters_cut_where_the_study_cut(conduct, broken):
    assert Protocol.read(EXAMPLE).filters.broken_by(conduct) == broken


def test_a_file_survives_the_ways_that_people_save_it(tmp_path):
    text = EXAMPLE.read_text().replace("warmups:", "\nWarmUps:").replace("min_games", "Min-Games")
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "s.yaml").write_text(text, encoding, newline="\r\n")
        read = Protocol.read(tmp_path / "s.yaml")
        assert vars(read) | {"folder": 0} == vars(Protocol.read(EXAMPLE)) | {"folder": 0}


@pytest.mark.parametrize("code", ["0123", "1.50", "no", "2024-01-01"])
def test_a_completion_code_stays_as_it_was_typed(tmp_path, code):
    (tmp_path / "s.yaml").write_text(EXAMPLE.read_text().replace("CHANGE-ME", code))
    assert Protocol.read(tmp_path / "s.yaml").completion_code == code


def variant(**fields):
    return {"variants": {"v": {"task": SHORT_LBF, "partners": "random"} | fields}}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"warmup": 1}, "Did you mean 'warmups'"),
        ({"Warmups": 1}, "given twice"),
        ({"consent": " "}, "needs `consent`"),
        ({"title": ["a"]}, "title must be text"),
        ({"variants": ["lbf_12x12"]}, "needs `variants`"),
        ({"variants": {"v": "lbf_12x12"}}, "Variant 'v': Expected the variant as lines"),
        ({"repeats": 10**9}, "must be at most 200"),
        ({"repeats": "two"}, "repeats must be a whole number"),
        ({"seat": 2}, "seat must be at most 1"),
        ({"filters": {"max_wait_share": 15}}, "max_wait_share must be at most 1"),
        ({"filters": {"min_games": 3}}, "plays only 2"),
        (variant(task="lbf_12"), "Variant 'v': Unknown task 'lbf_12'"),
        (variant(task="levers"), "no page for levers"),
        (variant(partners=[]), "`partners` is missing"),
        (variant(partners=[{"random": 1}]), "must be a list of names"),
        (variant(partners={"random": -1}), "weight of random must be at least 0"),
        (variant(partners={"random": 0}), "all zero"),
        (variant(partners="entitled"), "Variant 'v': .* Did you mean 'entitled_agent'"),
        (variant(partners="runs/gone"), "no run folder or file at .*runs/gone"),
        ("a: [", "not YAML at line 1"),
        ("consent: a\nconsent: b", "Line 2 repeats 'consent'"),
        ("consent: !!python/name:os.getcwd []", "not YAML at line 1"),
        ("2024-13-01: a", "not YAML: month"),
        ("consent: null", "needs `consent`"),
        ("", "Expected the protocol as lines"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_made(start, tmp_path, mistake, message):
    text = mistake if isinstance(mistake, str) else yaml.safe_dump(protocol(**mistake))
    (file := tmp_path / "s.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        start(study=file)
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teammate": None}, "Give `task` and `teammate`"),
        ({"teammate": []}, "at least one"),
        ({"study": EXAMPLE}, "drop `task`"),
        ({"port": 70_000}, "port must be at most 65,535"),
        ({"host": ""}, "host is empty"),
        ({"url": "study.example.org"}, "url must be an address"),
    ],
)
def test_mistakes_in_the_command(start, options, message):
    with pytest.raises(UserError, match=message):
        start(**{"task": SHORT_LBF, "teammate": "random"} | options)


def test_a_port_in_use(start):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="listen"):
        start(SHORT_LBF, "random", port=taken.getsockname()[1])


def test_the_missing_extra_is_named(start, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "uvicorn" else find(n))
    with pytest.raises(UserError, match=r"needs uvicorn.*\[web\]"):
        start(SHORT_LBF, "random")
