"""The Python functions, and the folders that they write."""

import base64
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import yaml
from PIL import Image

import aht
from aht.evaluation.report import FILMS
from aht.runs.config import RunConfig
from aht.runs.suites.files import open_suite
from support import LBF, TEAM_TASKS

QUICK = {"preset": "smoke", "progress": False, "backend": "torch"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return aht.run(LBF, steps=3000, episodes=4, out=tmp_path_factory.mktemp("run"), **QUICK)


def test_the_result_follows_from_the_raw_returns_and_counted_steps(run):
    result = json.loads((run.path / "result.json").read_text())
    returns, entries = run.returns(), open_suite(None, run.config.task).only("test").entries
    assert returns.shape == (2, 17, 4)
    by_name = {entry.name: returns[:, k].mean() / entry.bound for k, entry in enumerate(entries)}
    assert result["heldout"]["score"] == pytest.approx(np.mean(list(by_name.values())))
    assert result["heldout"]["teammates"] == pytest.approx(by_name)
    assert result["env_steps"] == 1500 // 512 * 512 + 1500 // 256 * 256
    assert set(result["seconds"]) == {"compile", "train", "evaluate"}
    assert len(result["final_return"]) == 2


def test_each_seed_has_its_own_teammates_and_its_own_start(run):
    kernels = [p.policy(0).params["actor.out.kernel"].numpy() for p in run.populations]
    assert run.populations[0].names == tuple(
        f"run{r}_checkpoint{c}" for r in (0, 1) for c in (0, 1)
    )
    assert not np.allclose(*kernels)
    assert not np.allclose(*(agent.params["embed.kernel"] for agent in run.agents), atol=0.1)


def test_the_config_holds_every_setting(run):
    stored = yaml.safe_load((run.path / "config.yaml").read_text())
    assert RunConfig.from_dict(stored) == run.config
    assert stored["generator"]["algo"]["gae_lambda"] == 0.95
    assert {"aht", "game", "torch"} <= set(stored["versions"])


def test_the_report_works_offline_and_moves(run):
    page = (run.path / "report.html").read_text()
    assert all(name in page for name in run.result["heldout"]["teammates"])
    assert f"{run.result['heldout']['score']:.3f}" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert [source.split(";")[0] for source in sources] == ["data:image/svg+xml"] + [
        "data:image/gif"
    ] * FILMS
    assert Image.open(io.BytesIO(base64.b64decode(sources[1].split(",")[1]))).n_frames > 3


def test_validation_does_not_replace_the_test_score(run):
    after = aht.eval(run.path, split="validation", episodes=2)
    assert after.result["heldout"] == run.result["heldout"]
    assert len(after.result["validation"]["teammates"]) == 8


def test_any_mix_of_outputs_serves_as_teammates_and_is_copied_in(run, tmp_path):
    source = aht.train("ippo", LBF, steps=256, out=tmp_path / "<b>ippo", **QUICK)
    mix = [run.path / "teammates", "Greedy-Closest-Self", source.path, run.populations[0]]
    ego = aht.train("ppo_ego", LBF, teammates=mix, steps=256, out=tmp_path / "ego", **QUICK)
    source.path.rename(tmp_path / "elsewhere")
    names = aht.resume(ego.path, steps=512, progress=False).populations[0].names
    assert len(names) == 8 + 1 + 1 + 4
    assert names[7:10] == (
        f"{run.path}/teammates/seed1/run1_checkpoint1",
        "greedy_closest_self",
        f"{source.path}/seed0/final",
    )
    with pytest.raises(aht.UserError, match="trains with greedy_closest_self"):
        aht.eval(ego.path, split="validation")
    aht.eval(ego.path, episodes=2)
    assert "<b>" not in (ego.path / "report.html").read_text()


def test_teammates_for_another_task_are_refused(run, tmp_path):
    with pytest.raises(aht.UserError, match=f"saved for {LBF}"):
        aht.train("ppo_ego", "lbf_7x7_levels", teammates=run.path, out=tmp_path, **QUICK)


def test_an_agent_in_memory_must_fit_the_game(run):
    with pytest.raises(aht.UserError, match="made for another game"):
        aht.score(run.agents[0], "lbf_12x12")


def test_score_and_eval_agree_on_what_a_run_is(run):
    scored = aht.score(run, LBF, episodes=4, backend="torch")
    assert scored | {"seat": None} == run.result["heldout"]
    with pytest.raises(aht.UserError, match="makes teammates"):
        aht.score(run.path / "teammates", LBF)


def test_teammates_for_another_variant_or_version_are_refused(tmp_path, monkeypatch):
    layout = tmp_path / "my kitchen.txt"
    layout.write_bytes(b"\xef\xbb\xbfXPXXX\r\nO...O\r\nX...X\r\nXDXSX\r\n")
    mine = {"name": "overcooked", "layout": str(layout)}
    run = aht.train("ippo", mine, steps=256, out=tmp_path / "run", **QUICK)
    layout.unlink()
    assert aht.load(run.path).config.game == run.config.game
    with pytest.raises(aht.UserError, match="such as another layout"):
        aht.score(run, "overcooked")
    monkeypatch.setattr(type(run.config.game), "version", 2)
    with pytest.raises(
        aht.UserError, match="saved for overcooked version 1, not overcooked version 2"
    ):
        aht.score(run.path / "agent.safetensors", "overcooked")
    with pytest.raises(aht.UserError, match="installed game is version 2"):
        aht.load(run.path)


def test_a_short_run_reports_no_return_from_quick_episodes_alone(tmp_path):
    """With rollouts of 8 steps, the last twentieth would hold only episodes that ended early."""
    run = aht.train("ippo", LBF, steps=8 * 8 * 20, num_steps=8, out=tmp_path, **QUICK)
    ended = [row for row in run.metrics if row["episodes"]]
    expected = np.average(
        [row["return"] for row in ended], weights=[row["episodes"] for row in ended]
    )
    assert run.result["final_return"] == [pytest.approx(expected)]


@pytest.mark.slow
@pytest.mark.parametrize("task", [*TEAM_TASKS, {"name": "hanabi", "players": 3}], ids=str)
def test_the_lifecycle_runs_on_every_task(task, tmp_path):
    run = aht.run(task, preset="smoke", out=tmp_path, progress=False)
    assert np.isfinite(run.returns()).all()
    assert (tmp_path / "report.html").exists()


def test_the_final_return_is_over_the_last_twentieth(tmp_path):
    run = aht.train("ippo", "levers", steps=40 * 32, num_steps=4, out=tmp_path, **QUICK)
    assert run.result["final_return"] == [
        pytest.approx(np.mean([r["return"] for r in run.metrics[-2:]]))
    ]


@pytest.mark.parametrize(("backend", "absent"), [("jax", "torch"), ("torch", "jax")])
def test_a_run_never_imports_the_other_backend(backend, absent, tmp_path):
    words = ["run", f"task={LBF}", "preset=smoke", "steps=2000", f"backend={backend}", "episodes=2"]
    script = "import sys; from aht.cli.main import main\n"
    script += f"print(main({words}), {absent!r} in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.endswith("0 False\n"), done.stderr
    assert "steps/s" in done.stderr
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 1


def test_tuned_ippo_learns_to_forage(tmp_path):
    run = aht.train("ippo", LBF, seeds=2, out=tmp_path, progress=False)
    assert min(run.result["final_return"]) >= 0.45


@pytest.mark.slow
def test_the_demo_scores_well_with_strangers(tmp_path):
    assert aht.run(LBF, out=tmp_path, progress=False).result["heldout"]["score"] >= 0.8
