"""A suite for a user's game: built, resumed, guarded and damaged."""

import json
import shutil

import numpy as np
import pytest

import aht
from aht.cli.main import main
from aht.core.identity import identities
from aht.runs import lifecycle
from aht.runs.config import Task
from aht.runs.suites import files
from support import Diary

QUICK = {"preset": "smoke", "backend": "torch", "progress": False}
SHORT = {"steps": 384, "num_steps": 6, "hidden_size": 8}
RECIPE = {
    "generators": {"ippo": {**SHORT, "seeds": 2}, "brdiv": SHORT},
    "generalist": SHORT,
    "scratch": {**SHORT, "seeds": 2},
    "warm": {"steps": 384},
}
TASK = "diary"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    aht.register_task(TASK, Diary())
    out = tmp_path_factory.mktemp("my suites")
    (folder,) = aht.suite(TASK, out=out, **RECIPE, **QUICK)
    return folder


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built, tmp_path / "copy", ignore=shutil.ignore_patterns("work"))


def opened(folder):
    return files.open_suite(folder, Task.choose(TASK))


def first(folder, split):
    return opened(folder).only(split).entries[0].name


def test_every_generator_is_tested_and_every_bound_has_its_policy(built):
    suite = opened(built.parent)
    assert sorted(e.kind for e in suite.only("test").entries) == ["brdiv", "ippo"]
    assert len(suite.only("validation").entries) == 1
    assert len(set(identities(suite.teammates))) == 3
    for k, entry in enumerate(suite.entries):
        assert "generalist" not in entry.responder
        assert entry.bound == entry.reached >= entry.self_play
        pair = {"teammates": suite.teammates.take([k]), "episodes": 1024, "backend": "torch"}
        again = aht.score(suite.champions.policy(k), TASK, **pair)["score"]
        assert again == pytest.approx(entry.bound, abs=0.8)


def test_best_responses_start_from_nothing_and_from_the_generalist(built):
    generalist, scratch, warm = (
        aht.load(built / "work" / name) for name in ("generalist", "scratch0", "warm0")
    )
    assert (len(generalist.populations[0]), len(scratch.agents)) == (3, 6)
    trained_with = [identities(team.to_numpy())[0] for team in warm.populations]
    assert trained_with == identities(opened(built).teammates)

    def distance(run):
        kernels = (r.agents[0].params["actor.0.kernel"].numpy() for r in (run, generalist))
        return np.abs(np.subtract(*kernels)).max()

    assert 0 < distance(warm) < 0.1 < distance(scratch)


def test_an_interrupted_build_ends_as_the_same_suite(built, tmp_path, monkeypatch):
    train_stage, stages = lifecycle.train_stage, []

    def interrupted(folder, *arguments, **options):
        stages.append(folder.path.name)
        if len(stages) == 4:
            raise KeyboardInterrupt
        train_stage(folder, *arguments, **options)

    monkeypatch.setattr(lifecycle, "train_stage", interrupted)
    with pytest.raises(KeyboardInterrupt):
        aht.suite(TASK, out=tmp_path, **RECIPE, **QUICK)
    with pytest.raises(aht.UserError, match="no finished suite"):
        opened(tmp_path)
    for _ in range(2):
        aht.suite(TASK, out=tmp_path, **RECIPE, **QUICK)
    assert stages == ["ippo", "brdiv", "generalist", "scratch0", "scratch0", "warm0"]
    assert (tmp_path / TASK / "suite.json").read_text() == (built / "suite.json").read_text()
    with pytest.raises(aht.UserError, match="other settings"):
        aht.suite(TASK, out=tmp_path, validation=0, **RECIPE, **QUICK)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("test=9", "5 candidates, fewer than"),
        ("test=1000", "at most 100"),
        ("generators=[ppo_ego]", "needs `teammates`"),
        ("generators=[]", "need both"),
        ("warm={rl:1}", "'rl'"),
        ("warm={hidden_size:3}", "same network"),
        ("scratch=3", "takes settings"),
        ("task=stag_hunt", "by its objectives"),
    ],
)
def test_mistakes_are_refused_before_any_training(built, tmp_path, capsys, word, message):
    words = [f"task={TASK}", "preset=smoke", "backend=torch", f"out={tmp_path}/out", word]
    assert main(["suite", *words]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_only_its_validation_teammates_may_be_trained_with(built, tmp_path, monkeypatch):
    def train(teammates, name, algo="ppo_ego", **more):
        return aht.train(
            algo, TASK, teammates=teammates, out=tmp_path / name, **SHORT, **QUICK, **more
        )

    file = built / "teammates" / f"{first(built, 'test')}.safetensors"
    with pytest.raises(aht.UserError, match="is a test teammate of diary"):
        train(["random", file], "no")
    ego = train(built, "ego")
    assert ego.populations[0].names == (first(built, "validation"),)
    scores = aht.eval(ego, suite=built).result["heldout"]
    assert tuple(scores["teammates"]) == opened(built).only("test").teammates.names
    with pytest.raises(aht.UserError, match="not held out"):
        aht.eval(ego, suite=built, split="validation")

    with pytest.raises(aht.UserError, match="is a test teammate"):
        train(built / "work" / "ippo", "no")
    elsewhere = shutil.copytree(built / "work" / "ippo", tmp_path / "elsewhere")
    unrounded = train(elsewhere, "unrounded")
    with pytest.raises(aht.UserError, match="trains with ippo_"):
        aht.eval(unrounded, suite=built)
    monkeypatch.setattr(files, "REGISTERED", {})
    with pytest.raises(aht.UserError, match="is for diary"):
        aht.register_suite("levers", built)
    aht.register_suite(TASK, built)
    with pytest.raises(aht.UserError, match="is a test teammate"):
        train(elsewhere, "no")
    with pytest.raises(aht.UserError, match="is a test teammate"):
        train("random", "no", start=train(file, "br", "ppo_br"))
    assert aht.eval(ego).result["heldout"] == scores
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize("harm", ["truncated", "flipped", "deleted", "swapped"])
def test_a_damaged_teammate_is_named(copy, harm):
    name, other = first(copy, "test"), first(copy, "validation")
    file = copy / "teammates" / f"{name}.safetensors"
    content = file.read_bytes()
    file.unlink()
    harmed = {
        "truncated": content[:-9],
        "flipped": content[:-1] + bytes([content[-1] ^ 1]),
        "swapped": file.with_stem(other).read_bytes(),
    }
    if harm in harmed:
        file.write_bytes(harmed[harm])
    with pytest.raises(aht.UserError, match=f"teammate '{name}'"):
        aht.score("random", TASK, suite=copy)


@pytest.mark.parametrize("bound", ["absent", None, 0, -1, "high", float("nan")])
def test_a_missing_bound_is_named(copy, bound):
    stored = json.loads((copy / "suite.json").read_text())
    listed = stored["teammates"][1]
    listed["bound"] = bound
    if bound == "absent":
        del listed["bound"]
    (copy / "suite.json").write_text(json.dumps(stored))
    with pytest.raises(aht.UserError, match=f"'{listed['name']}' has no positive"):
        aht.score("random", TASK, suite=copy)


def test_a_suite_is_refused_for_another_game_version_or_format(copy, monkeypatch):
    with pytest.raises(aht.UserError, match="is for diary"):
        aht.score("random", "levers", suite=copy)
    monkeypatch.setattr(Diary, "version", 2)
    with pytest.raises(aht.UserError, match="built under version 1"):
        opened(copy)
    for content, message in [('{"format": 99}', "Upgrade"), ("{", "damaged"), ("[]", "damaged")]:
        (copy / "suite.json").write_text(content)
        with pytest.raises(aht.UserError, match=message):
            opened(copy)
