"""Kills, failing loggers and changes of backend lose nothing."""

import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import aht
from aht.runs.files import read_arrays
from aht.runs.folder import RunFolder
from support import LBF, assert_same, assert_same_run

SMOKE = {"preset": "smoke", "progress": False}
KILLED_RUN = """
import os, signal, sys
import aht
from aht.runs import loop

out, backend, victim, count = sys.argv[1:]
loop.MAX_BLOCK, fsync, seen = 3, os.fsync, []

def die_halfway_through_writing(descriptor):
    if os.path.exists(victim) and os.path.samestat(os.fstat(descriptor), os.stat(victim)):
        seen.append(victim)
        if len(seen) == int(count):
            os.truncate(descriptor, os.fstat(descriptor).st_size - 40)
            os.kill(os.getpid(), signal.SIGKILL)
    fsync(descriptor)

os.fsync = die_halfway_through_writing
aht.run("lbf_7x7_nolevels", preset="smoke", backend=backend, out=out, episodes=2, progress=False)
"""


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    runs = {}

    def get(backend):
        if backend not in runs:
            out = tmp_path_factory.mktemp(backend)
            runs[backend] = aht.run(LBF, backend=backend, out=out, episodes=2, **SMOKE)
        return runs[backend]

    return get


def tensorboard_curve(folder, tag="entropy"):
    events = EventAccumulator(str(folder / "tensorboard" / "seed_0")).Reload()
    return [(event.step, event.value) for event in events.Scalars(tag)]


@pytest.mark.parametrize(
    ("backend", "victim", "count"),
    [
        ("jax", "teammates/.state.safetensors.partial", 1),
        ("jax", "teammates/.population.safetensors.partial", 1),
        ("jax", ".state.safetensors.partial", 3),
        ("jax", "metrics.csv", 4),
        ("jax", ".report.html.partial", 1),
        pytest.param("torch", ".state.safetensors.partial", 3, marks=pytest.mark.slow),
    ],
)
def test_a_kill_in_the_middle_of_a_save_resumes_bit_identically(
    backend, victim, count, whole_run, tmp_path
):
    expected, out = whole_run(backend), tmp_path / "run"
    command = [sys.executable, "-c", KILLED_RUN, out, backend, out / victim, str(count)]
    assert subprocess.run(command, timeout=300).returncode == -signal.SIGKILL
    resumed = aht.resume(shutil.move(out, tmp_path / "moved"), progress=False)
    assert_same_run(expected, resumed)
    assert (resumed.path / "report.html").exists()
    steps, values = zip(*tensorboard_curve(resumed.path), strict=True)
    rows = [row for row in expected.metrics if row["seed"] == 0]
    assert list(steps) == [row["env_steps"] for row in rows]
    np.testing.assert_allclose(values, [row["entropy"] for row in rows], rtol=1e-6)


def test_a_logger_that_raises_loses_nothing(whole_run, tmp_path):
    def broken(rows):
        raise ConnectionError("the dashboard is down")

    heard = []
    with pytest.warns(UserWarning, match="the dashboard is down"):
        run = aht.run(LBF, out=tmp_path, episodes=2, loggers=[broken, heard.extend], **SMOKE)
    assert_same_run(whole_run("jax"), run)
    assert len(heard) == len(run.metrics) + len(aht.load(tmp_path / "teammates").metrics)


def interrupted(out, backend, **settings):
    def interrupt(rows):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        aht.train("ippo", LBF, out=out, backend=backend, loggers=[interrupt], **SMOKE, **settings)


@pytest.mark.parametrize(("first", "second"), [("jax", "torch"), ("torch", "jax")])
def test_a_run_goes_on_and_is_evaluated_on_the_other_backend(first, second, tmp_path):
    settings = {"network": "gru", "steps": 1024}
    stayed = aht.train("ippo", LBF, out=tmp_path / "stayed", backend=first, **SMOKE, **settings)
    interrupted(tmp_path / "moved", first, **settings)
    with pytest.raises(aht.UserError, match="unfinished"):
        aht.eval(tmp_path / "moved")
    moved = aht.resume(tmp_path / "moved", backend=second, progress=False)
    assert moved.config.backend == second
    for name, weights in aht.load(stayed.path, backend=second).agents[0].params.items():
        assert type(weights) is type(moved.agents[0].params[name])
        np.testing.assert_allclose(weights, moved.agents[0].params[name], atol=1e-4)
    scores = [aht.eval(stayed.path, episodes=4, backend=name).returns() for name in (first, second)]
    np.testing.assert_array_equal(*scores)


def test_a_larger_budget_continues_a_finished_run_and_drops_its_old_score(tmp_path):
    settings = {"anneal_lr": False, "backend": "torch", **SMOKE}
    short = aht.train("ippo", LBF, steps=512, out=tmp_path / "short", **settings)
    aht.eval(short.path, episodes=2)
    longer = aht.resume(short.path, steps=1024, progress=False)
    direct = aht.train("ippo", LBF, steps=1024, out=tmp_path / "direct", **settings)
    assert longer.result["env_steps"] == 1024
    assert "heldout" not in longer.result
    assert not (short.path / "report.html").exists()
    assert_same(*(read_arrays(run.path / "agent.safetensors")[0] for run in (longer, direct)))
    with pytest.raises(aht.UserError, match="can only be raised"):
        aht.resume(short.path, steps=512)


def test_the_teammates_of_a_finished_run_cannot_be_trained_further(whole_run):
    with pytest.raises(aht.UserError, match="teammates of another run"):
        aht.resume(whole_run("jax").path / "teammates", steps=1e5)


def test_damaged_files_are_named_and_left_alone(tmp_path):
    interrupted(tmp_path, "torch")
    state = tmp_path / "state.safetensors"
    whole = state.read_bytes()
    for damaged in (whole[:-100], whole[:-100] + bytes(~b & 255 for b in whole[-100:])):
        state.write_bytes(damaged)
        with pytest.raises(aht.UserError, match=r"state\.safetensors is damaged"):
            aht.resume(tmp_path)
        assert state.read_bytes() == damaged
    config = tmp_path / "config.yaml"
    config.write_text(config.read_text().replace("format: 1", "format: 99"))
    with pytest.raises(aht.UserError, match="format 99"):
        aht.resume(tmp_path)


def test_two_writers_cannot_share_a_folder(tmp_path):
    interrupted(tmp_path, "torch")
    with RunFolder(tmp_path).locked(), pytest.raises(aht.UserError, match="Another process"):
        aht.resume(tmp_path)


def test_a_diverged_seed_is_named_and_never_reported(tmp_path):
    with pytest.raises(aht.UserError, match="Seed 4 diverged"):
        aht.train("ippo", LBF, seed=4, lr=1e37, activation="relu", out=tmp_path, **SMOKE)
    assert not (tmp_path / "result.json").exists()
