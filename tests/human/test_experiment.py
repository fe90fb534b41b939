"""`aht human_aware`: its statistics against SciPy's, and the command from start to table."""

import csv
import json
import shutil

import numpy as np
import pytest
from scipy import stats

import aht
import aht_envs
from aht.cli.main import main
from aht.human.hypotheses import findings, published, scores
from aht.runs import experiment_folder, lifecycle, loop
from aht.runs.config import RunConfig
from aht.runs.files import read_arrays
from aht.runs.folder import RunFolder
from aht.teammates.simple import always
from aht_envs.overcooked import STUDY_OPTIONS
from aht_envs.overcooked.rules import STAY
from support import LBF, assert_same_run

TINY = {"num_envs": 2, "num_steps": 4, "hidden_size": 8, "update_epochs": 1, "steps": 16}
QUICK = {
    "sp": TINY,
    "pbt": TINY | {"population_size": 2, "iterations": 1, "steps": 62},
    "ppo_bc": TINY,
    "preset": "smoke",
    "backend": "torch",
    "seeds": 2,
    "episodes": 2,
    "progress": False,
}
TASK = {"name": "cramped_room", "max_steps": 10}


def made_up(means, spread=1.0):
    random = np.random.default_rng(0)
    return {
        pair: random.normal(
            np.reshape(mean, (-1, 1)), spread, (1 if pair == "BC+proxy" else 4, 2, 30)
        )
        for pair, mean in means.items()
    }


def test_errors_and_intervals_are_scipys():
    returns = made_up(
        {"SP+SP": 200, "SP+proxy": [90, 110], "PPO_BC+proxy": 150, "BC+proxy": 100}, 30
    )
    rows = scores(returns, "cramped_room")
    samples = {
        "SP+SP": [returns["SP+SP"].mean(axis=(1, 2))] * 2,
        "SP+proxy": returns["SP+proxy"].mean(axis=2).T,
        "PPO_BC+proxy": returns["PPO_BC+proxy"].mean(axis=2).T,
        "BC+proxy": returns["BC+proxy"][0],
    }
    assert [row.seat for row in rows] == [None, 0, 1, 0, 1, 0, 1]
    assert [row.over for row in rows] == ["seeds"] * 5 + ["episodes"] * 2
    assert [row.published for row in rows] == [198.8, 96.8, 111.2, 156.4, 163.9, 103.5, 110.0]
    for row in rows:
        own = samples[row.pair][row.seat or 0]
        assert (row.mean, row.error) == pytest.approx((own.mean(), stats.sem(own)))
    assert [f.hypothesis for f in findings(rows)[::2]] == ["H1", "H2a", "H2b", "H3"]
    for f in findings(rows):
        test = stats.ttest_ind(samples[f.higher][f.seat], samples[f.lower][f.seat], equal_var=False)
        assert (f.low, f.high) == pytest.approx(tuple(test.confidence_interval()))


@pytest.mark.parametrize(
    ("with_proxy", "spread", "verdicts"),
    [
        ([100, 300], 1, ["holds", "fails"]),
        ([199.9, 200.1], 30, ["inconclusive"] * 2),
        ([199, 200], 0, ["holds", "fails"]),
    ],
)
def test_a_claim_holds_only_if_its_interval_is_above_zero(with_proxy, spread, verdicts):
    rows = scores(made_up({"SP+SP": 200, "SP+proxy": with_proxy}, spread), None)
    assert [finding.verdict for finding in findings(rows)] == verdicts


def test_single_games_get_no_interval_and_other_kitchens_no_published_figure():
    returns = {"CP+CP": np.full((1, 1, 1), 240), "CP+proxy": np.array([[[80], [240]]])}
    found = findings(scores(returns, None))
    assert [(f.difference, f.low, f.verdict) for f in found] == [
        (160, None, "one game: higher"),
        (0, None, "one game: not higher"),
    ]
    assert published("CP+proxy", 1, "asymm_advantages") == (160, None)
    assert published("CP+CP", None, "coord_ring") == published("SP+SP", None, None) == (None, None)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return aht.human_aware(TASK, ceiling=True, out=tmp_path_factory.mktemp("whole"), **QUICK)


def test_every_run_is_an_ordinary_one_under_the_studys_rules(finished):
    runs = [aht.load(finished.path / name) for name in ("sp", "pbt", "ppo_bc", "ppo_proxy")]
    assert [run.config.algorithm.name for run in runs] == ["ippo", "pbt", "ppo_bc", "ppo_bc"]
    assert [run.populations[0].names for run in runs[2:]] == [("human_clone",), ("human_proxy",)]
    game = aht_envs.make("cramped_room", max_steps=10, **STUDY_OPTIONS["cramped_room"])
    assert all(run.config.game == game and run.config.algorithm.share_shaping for run in runs)


def test_the_files_hold_the_tables(finished):
    stored = json.loads((finished.path / "experiment.json").read_text())
    for name, table in (("scores", finished.scores), ("hypotheses", finished.findings)):
        assert stored[name] == [row._asdict() for row in table]
        with (finished.path / f"{name}.csv").open(newline="") as file:
            assert list(csv.reader(file))[1:] == [
                ["" if cell is None else str(cell) for cell in row] for row in table
            ]
    assert (len(finished.scores), len(finished.findings)) == (14, 12)
    assert not any(row.published for row in finished.scores)  # These episodes are shorter.


def test_it_goes_on_after_an_interruption_and_then_has_nothing_to_do(
    finished, tmp_path, monkeypatch
):
    save, saves = RunFolder.save_state, []

    def interrupt(folder, *arguments):
        save(folder, *arguments)
        saves.append(folder.path.name)
        if saves.count("pbt") == 2 and saves[-1] == "pbt":
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "MAX_BLOCK", 1)
    monkeypatch.setattr(RunFolder, "save_state", interrupt)
    with pytest.raises(KeyboardInterrupt):
        aht.human_aware(TASK, out=tmp_path, **QUICK)
    resumed = aht.human_aware(TASK, out=tmp_path, **QUICK)
    assert saves == ["sp"] * 2 + ["pbt"] * 5 + ["ppo_bc"] * 2
    assert_same_run(*(aht.load(path / "pbt") for path in (tmp_path, finished.path)))
    monkeypatch.delattr(experiment_folder, "play_episodes")
    monkeypatch.delattr(lifecycle, "train_stage")
    assert aht.human_aware(TASK, out=tmp_path, **QUICK) == resumed


def test_other_episodes_are_played_anew(finished, tmp_path):
    shutil.copytree(finished.path, tmp_path, dirs_exist_ok=True)
    aht.human_aware(TASK, out=tmp_path, **QUICK | {"episodes": 3})
    returns = read_arrays(tmp_path / "returns" / "sp+proxy.safetensors")[0]["returns"]
    assert returns.shape == (2, 2, 3)


def test_an_own_kitchen_with_own_models_keeps_the_seats_apart(tmp_path):
    """Only seat 0 can cook here, and the proxy never moves."""
    task = {"name": "overcooked", "layout": "XPXXX/O1DXX/XSX2X/XXXXX", "max_steps": 40}
    with pytest.raises(aht.UserError, match="No human_clone ships for this game"):
        aht.human_aware(task, out=tmp_path, **QUICK)
    options = QUICK | {
        "clone": "independent_agent_0",
        "proxy": always(STAY, 6),
        "pbt": QUICK["pbt"] | {"steps": 152},
    }
    by_key = {row[:2]: row.mean for row in aht.human_aware(task, out=tmp_path, **options).scores}
    assert by_key["BC+proxy", 0] == 20
    assert by_key["BC+proxy", 1] == by_key["proxy+proxy", None] == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": LBF}, "needs an Overcooked kitchen"),
        ({"seeds": 1}, "seeds must be at least 2"),
        ({"episodes": 1e9}, "episodes must be at most"),
        ({"proxy": "human_clone"}, "the proxy is not held out"),
        ({"clone": "human_proxy_greedy"}, "the proxy is not held out"),
        ({"clone": "proxy_planner"}, "the proxy is not held out"),
        ({"clone": ["random", "human_clone"]}, "must be one agent, not 2"),
        ({"sp": "fcp"}, "`sp` takes settings"),
        ({"ppo_bc": {"lr": -1}}, "lr must be at least 0"),
        ({"ceiling": "no"}, "ceiling must be true or false"),
        ({"task": TASK | {"name": "forced_coord"}, "planners": True}, "counter"),
        ({"ppo_bc": TINY | {"lr": 0.5}}, "ppo_bc differs from this experiment in its `algo`"),
        ({"seeds": 3}, "sp differs from this experiment in its `seeds`"),
        ({"clone": "random"}, "ppo_bc differs from this experiment in its `teammates`"),
        ({"proxy": "random"}, "ppo_proxy differs from this experiment in its `teammates`"),
    ],
)
def test_mistakes_are_refused_and_change_nothing(finished, changes, message):
    def contents():
        return {path: path.read_bytes() for path in finished.path.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(aht.UserError, match=message):
        aht.human_aware(**{"task": TASK, "out": finished.path, "ceiling": True, **QUICK, **changes})
    assert contents() == before


def test_cloning_runs_must_be_of_their_own_half(tmp_path):
    RunFolder(tmp_path).write_config(RunConfig.choose({"name": "bc", "split": "all"}, TASK))
    for role, half in (("clone", "train"), ("proxy", "test")):
        with pytest.raises(aht.UserError, match=f"The {role} must be fitted with split={half}"):
            aht.human_aware(TASK, out=tmp_path / "out", **QUICK, **{role: tmp_path})


def test_a_folder_with_other_contents_is_left_alone(finished):
    with pytest.raises(aht.UserError, match="holds something other than this experiment"):
        aht.human_aware(TASK, out=finished.path / "sp", **QUICK)


@pytest.mark.slow
def test_the_command_prints_both_tables_with_the_planners(finished, tmp_path, capsys):
    shutil.copytree(finished.path, tmp_path, dirs_exist_ok=True)
    words = [f"{key}={value}".replace("'", "") for key, value in QUICK.items()]
    task = ["task=cramped_room", "task.max_steps=10"]
    assert main(["human_aware", *task, *words, "planners=true", f"out={tmp_path}"]) == 0
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("P_proxy+proxy", "2 seeds", "H1  CP+CP > CP+proxy"))
