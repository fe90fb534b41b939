"""From a study's database to a table, episodes and a clone."""

import csv
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
import yaml

import aht
from aht.cli.main import main
from aht.web.play import serve
from web.visitors import SHORT_LBF, Visitor, forage, protocol, rows

FORMULA = '=1+2,"é"'


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Scripts play: one in earnest, one that waits and picks at nothing, and one that leaves."""
    variant = {"task": SHORT_LBF | {"max_steps": 20}, "partners": "seq_agent_lexi"}
    study = protocol(variants={"../A": variant}, filters={"min_games": 2, "max_wait_share": 0.15})
    out = tmp_path_factory.mktemp("study") / "what? #1.sqlite"
    with serve(study=study, out=out, port=0, seed=0) as site, ExitStack() as stack:
        keen, idle, gone = (stack.enter_context(Visitor(site.url)) for _ in range(3))
        keen.join(FORMULA), idle.join("'); DROP TABLE games;--"), gone.join("gone")
        keen.complete(forage)
        idle.complete(lambda frame: (0, 0, 1, 2)[frame["step"] % 4])
        gone.finish(forage), gone.say(next=True), gone.finish(forage), gone.say(next=True)
        gone.say(start=True), gone.act(1)
    return out


def test_filters_and_warmups(database, exported, tmp_path):
    def groups(**options):
        (recording,) = exported(database, **options).values()
        assert all((e.split == "test") == e.group.endswith("2") for e in recording.episodes)
        return [(e.group[-1], e.notes["number"]) for e in recording.episodes]

    assert groups() == [("1", 1), ("1", 2)]
    assert groups(filters=False) == [("1", 1), ("1", 2), ("2", 1), ("2", 2), ("3", 1)]
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(protocol(filters={"min_games": 2})))
    assert groups(study=tmp_path / "s.yaml") == [("1", 1), ("1", 2), ("2", 1), ("2", 2)]


def test_the_table_agrees_with_the_episodes_and_keeps_text_as_text(database, exported, tmp_path):
    recording = exported(database, filters=False)["lbf_7x7_levels-_a"]
    assert main(["export", str(database), f"out={tmp_path / 'out'}"]) == 0
    with (tmp_path / "out" / "participants.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert table[0]["id"] == f"'{FORMULA}"
    verdicts = [(row["completed"], row["failed_filters"], row["exported"]) for row in table]
    assert verdicts == [
        ("True", "", "True"),
        ("True", "max_wait_share", "False"),
        ("False", "min_games", "False"),
    ]
    assert float(table[0]["mean_score"]) > 0
    for row in table:
        own = [e for e in recording.episodes if e.group == row["group"]]
        actions = np.concatenate([e.actions[:, e.people.index(True)] for e in own])
        rewards = np.concatenate([e.rewards[:, 0] for e in own])
        idle = (actions == 0) | (actions == 5) & (rewards == 0)
        recount = [rewards.sum() / len(own), len(actions), np.mean(actions == 0), idle.mean()]
        told = [float(row[key]) for key in ("mean_score", "actions", "wait_share", "idle_share")]
        assert told == pytest.approx(recount, abs=1e-4)
    with pytest.raises(aht.UserError, match="already exists"):
        aht.export(database, out=tmp_path / "out")


def test_an_export_trains_a_clone_that_can_be_played_with(database, tmp_path, start, visit):
    aht.export(database, out=tmp_path / "data", filters=False)
    options = {"data": tmp_path / "data", "preset": "smoke", "out": tmp_path / "clone"}
    run = aht.train("bc", "lbf_7x7_levels", **options)
    assert visit(start("lbf_7x7_levels", run.path)).finish(forage)["over"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 2", "schema 2.*Upgrade"),
        ("PRAGMA application_id = 0", "not a database of `aht play`"),
        ("UPDATE variants SET task = json_set(task, '$.version', 0)", "version 0 of lbf"),
        ("UPDATE steps SET reward = 0.25 WHERE step = 0", "does not replay"),
        (None, "cannot be read"),
    ],
)
def test_a_damaged_or_foreign_database_is_refused(database, tmp_path, damage, message):
    copy = shutil.copy(database, tmp_path / "copy.sqlite")
    if damage:
        rows(copy, damage)
    else:
        copy.write_bytes(copy.read_bytes()[:9000])
    with pytest.raises(aht.UserError, match=message):
        aht.export(copy, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_server_leaves_another_file_alone(start, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Not a database. " * 20)
    with pytest.raises(aht.UserError, match="cannot be read"):
        start(SHORT_LBF, "random", out=notes)
    assert notes.read_text() == "Not a database. " * 20
