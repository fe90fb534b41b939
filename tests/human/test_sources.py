"""`aht data`, on the real recordings in their upstream formats."""

import csv
import gzip
import hashlib
import json
import pickle
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import aht
from aht.cli.main import main
from aht.human.lessons import halves
from aht.human.sources import SOURCES, Pin, overcooked
from aht.human.sources.frames import read_frame
from aht.runs.recordings import load_recording
from support import assert_same
from upstream import lbf_parts, shared, trials_folder, write, write_lbf

HANABI = "hanabi_ah2ac2_3p_val.safetensors"
SMALL = "grid7_food3_levels"


def refused(source, local, message):
    out = Path(local).parent / "out"
    with pytest.raises(aht.UserError, match=message):
        aht.data(source, local=local, out=out)
    assert not out.exists()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a `folder` on loopback and lists what was `asked`. The download cache is empty."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            httpd.asked.append(self.path)

    monkeypatch.setattr("aht.runs.data.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as httpd:
        httpd.folder, httpd.asked = tmp_path / "site", []
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        httpd.folder.mkdir()
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield httpd
        httpd.shutdown()


def test_the_original_pickles_download_and_give_the_published_trials(server, tmp_path):
    for name in SOURCES["overcooked"].files:
        (server.folder / name).symlink_to(trials_folder() / name)
    made = aht.data("Overcooked", mirror=server.url, out=tmp_path / "out")
    assert [original.pinned for original in made.originals.values()] == [True, True]
    found = {}
    for path in made.files:
        recording = load_recording(path)
        sides = [[e for e in recording.episodes if e.split == s] for s in ("train", "test")]
        steps = [sum(map(len, side)) for side in sides]
        starts = recording.episodes[0].first_state.cell
        places = [divmod(cell, recording.game.kitchen.width)[::-1] for cell in starts]
        found[path.stem] = (*map(len, sides), *steps, recording.rewards[:, 0].sum(), *places)
    assert found == {
        "cramped_room": (8, 8, 9564, 9626, 5680, (1, 2), (3, 1)),
        "asymm_advantages": (9, 8, 10768, 9617, 8960, (6, 2), (1, 3)),
        "coord_ring": (8, 8, 9619, 9562, 4900, (2, 1), (1, 2)),
        "forced_coord": (6, 6, 7151, 7224, 4060, (3, 1), (1, 2)),
        "counter_circuit": (8, 7, 9627, 8344, 3660, (6, 3), (1, 3)),
    }

    # Somebody else's export of the same trials has the same actions.
    moves, trials = [[0, -1], [0, 1], [1, 0], [-1, 0], [0, 0], "INTERACT"], {}
    with gzip.open(shared("overcooked_2019_hh.csv.gz"), "rt") as file:
        for row in csv.DictReader(file):
            trial = trials.setdefault((row["split"], row["trial_id"]), [])
            trial.append([moves.index(move) for move in json.loads(row["joint_action"])])
    ours = [(e.split, e.actions.tolist()) for r in made.files.values() for e in r.episodes]
    assert sorted(ours) == sorted((split, actions) for (split, _), actions in trials.items())


def test_a_trial_that_the_rules_do_not_reproduce_is_refused(tmp_path, monkeypatch):
    table = read_frame(trials_folder() / "clean_test_trials.pickle")
    table = {name: column[:40].copy() for name, column in table.items()}
    monkeypatch.setattr(overcooked, "read_frame", lambda path: table)
    (tmp_path / "few.pickle").touch()
    assert aht.data("overcooked", local=tmp_path / "few.pickle", out=tmp_path / "good").files
    table["joint_action"][0] = "[[0, 1], [0, 0]]"
    refused("overcooked", tmp_path / "few.pickle", "at step 1, the rules give another state")


def test_a_pickle_that_names_a_foreign_global_is_refused_without_running_it(tmp_path):
    class Foreign:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "trials.pickle").write_bytes(pickle.dumps(Foreign()))
    refused("overcooked", tmp_path / "trials.pickle", "names 'pathlib.*nothing in it was run")
    assert not (tmp_path / "ran").exists()


def test_truncated_and_altered_pickles_are_refused(tmp_path):
    name = "clean_test_trials.pickle"
    whole = (trials_folder() / name).read_bytes()
    (tmp_path / name).write_bytes(whole[:1000])
    refused("overcooked", tmp_path / name, "truncated .* 1,000 bytes, not the published 27,549,202")
    refused("overcooked", (tmp_path / name).rename(tmp_path / "cut"), "truncated, or not a pickle")
    (tmp_path / name).write_bytes(whole.replace(b"cramped", b"cramper", 1))
    refused("overcooked", tmp_path / name, "checksum is .*, not the published 59979552")
    (tmp_path / "list").write_bytes(pickle.dumps([1]))
    refused("overcooked", tmp_path / "list", "not laid out like the overcooked data")


def test_lbf_downloads_once_and_gives_the_published_games(server, tmp_path):
    write_lbf(server.folder)
    made = aht.data("lbf", mirror=server.url + "/", out=tmp_path / "out")
    found = {}
    for path in made.files:
        games = load_recording(path)
        legal = games.game.legal(games.replay().states)[:, 0]
        outside = (~legal[np.arange(len(legal)), games.actions[:, 0]]).sum()
        mean = round(float(games.rewards[:, 0].sum()) / len(games), 3)
        dropped = sum("first_step_dropped" in episode.notes for episode in games.episodes)
        found[games.task] = (len(games), len(legal) + dropped, dropped, mean, outside)
        assert {episode.people for episode in games.episodes} == {(True, False)}
    assert found == {
        "lbf_7x7_nolevels": (324, 8125, 0, 0.457, 1273),
        "lbf_7x7_levels": (325, 5262, 1, 0.490, 835),
        "lbf_12x12_nolevels": (326, 15548, 0, 0.323, 1464),
        "lbf_12x12": (324, 14875, 0, 0.369, 1488),
    }
    with pytest.raises(aht.UserError, match="already exists"):
        aht.data("lbf", mirror=server.url, out=tmp_path / "out")
    assert len(server.asked) == 4


def test_a_padded_lbf_file_equals_the_flat_one_and_sessions_stay_in_one_half(tmp_path):
    arrays, header = lbf_parts(SMALL)
    header["session_ids"] = json.dumps([f"s{number % 101}" for number in range(325)])
    mask = np.arange(50) < np.bincount(arrays["episode_ids"])[:, None]
    padded = {"mask": mask}
    for key in arrays.keys() - {"episode_ids"}:
        padded[key] = np.zeros((*mask.shape, *arrays[key].shape[1:]), arrays[key].dtype)
        padded[key][mask] = arrays[key]
    (flat,), (same,) = (
        aht.data("lbf", local=write(tmp_path / n, a, header), out=tmp_path / n[0]).files.values()
        for n, a in (("flat", arrays), ("padded", padded))
    )
    assert_same((flat.actions, flat.replay()), (same.actions, same.replay()))
    sides = set(zip((e.group for e in same.episodes), halves(same.episodes), strict=True))
    assert len(sides) == 101
    assert sum(half == "train" for _, half in sides) == 51


def test_hanabi_games_replay_to_their_scores(tmp_path, capsys):
    assert main(["data", "hanabi", f"local={shared(HANABI)}", f"out={tmp_path}"]) == 0
    assert "not pinned" in capsys.readouterr().out
    games = load_recording(tmp_path / "hanabi-3_players.safetensors")
    assert (len(games), len(games.actions), games.replay().ended.sum()) == (221, 12412, 187)
    scores = safetensors.numpy.load_file(shared(HANABI))["scores"]
    assert [episode.rewards[:, 0].sum() for episode in games.episodes] == scores.tolist()
    assert set(halves(games.episodes)) == {"test"}


@pytest.mark.parametrize(
    ("source", "key", "at", "value", "message"),
    [
        ("hanabi", "scores", 7, 3, "Episode 7 .* another score"),
        ("hanabi", "actions", (2, 0, 0), 0, "Episode 2 .* step 0, the rules do not allow"),
        ("hanabi", "decks", (0, slice(None), 1), 0, "deck must hold"),
        ("hanabi", "num_players", (), 2, r"shape \[steps, 2\]"),
        ("lbf", "obs", (3, 0), 6, "Episode 0 .* step 3, the rules give another observation"),
        ("lbf", "rewards", 0, 1, "another reward"),
    ],
)
def test_data_from_other_rules_is_refused(source, key, at, value, message, tmp_path):
    parts = lbf_parts(SMALL) if source == "lbf" else (safetensors.numpy.load_file(shared(HANABI)),)
    parts[0][key][at] = value
    refused(source, write(tmp_path / "file", *parts), message)


def test_another_games_file_and_a_truncated_one_are_refused(tmp_path):
    cards, board = tmp_path / "cards", write(tmp_path / "board", *lbf_parts(SMALL))
    cards.write_bytes(shared(HANABI).read_bytes())
    refused("lbf", cards, "not LBF data: it lacks obs")
    refused("hanabi", board, "not Hanabi data: it lacks decks")
    refused("overcooked", board, "not a pickle")
    cards.write_bytes(cards.read_bytes()[:-1])
    refused("hanabi", cards, "truncated")
    refused("hanabi", tmp_path / "nowhere", "none of the hanabi files")


def test_one_file_under_two_names_is_refused(tmp_path):
    (tmp_path / "in").mkdir()
    for part in ("train_1k", "val"):
        (tmp_path / "in" / f"3_player_games_{part}.safetensors").symlink_to(shared(HANABI))
    refused("hanabi", tmp_path / "in", "are the same file")


def test_a_bad_download_is_refused_and_never_cached(server, tmp_path, monkeypatch):
    def download():
        return aht.data("lbf", mirror=server.url, out=tmp_path / "out")

    with pytest.raises(OSError, match=r"Cannot download .*HTTP 404.*local=PATH"):
        download()
    name = next(iter(SOURCES["lbf"].files))
    file = write_lbf(server.folder) / name
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    with pytest.raises(aht.UserError, match=r"The downloaded .* truncated"):
        download()
    monkeypatch.setitem(
        SOURCES["lbf"].files, name, Pin(len(whole), hashlib.sha256(whole).hexdigest())
    )
    with pytest.raises(aht.UserError, match="does not have the published SHA-256"):
        download()
    assert len(list((tmp_path / "cache").rglob("*.safetensors"))) == 3
    file.write_bytes(whole)
    assert download().originals[name].pinned
