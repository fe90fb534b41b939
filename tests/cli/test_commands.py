"""The command line: settings arrive as typed, and a mistake gets one message and status 2."""

import sys

import pytest

import aht
from aht.cli.main import main
from aht.core.backend import load_backend
from aht.runs.job import Job
from support import LBF

TRAIN = f"train algo=ippo task={LBF}"
EGO = f"train algo=ppo_ego task={LBF}"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(words, capsys):
    assert main(words.split()) == 2
    out, error = capsys.readouterr()
    assert not out
    assert error.count("\n") == 1
    return error


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train algo=ippo task=lbf_7x7_nolevel", f"Did you mean '{LBF}'?"),
        (f"train algo=ipo task={LBF}", "Unknown algorithm 'ipo'. Did you mean 'ippo'?"),
        (f"{TRAIN} algo.num_env=3", "Did you mean 'num_envs'?"),
        (f"{TRAIN} stepz=3", "Did you mean 'steps'?"),
        (f"{TRAIN} lr=1e-3", "Did you mean 'algo.lr'?"),
        (f"{TRAIN} task.max_step=5", "Did you mean 'max_steps'?"),
        (f"run task={LBF} teammates=fpc", "Did you mean 'fcp'?"),
        (f"run task={LBF} teammates.populaton_size=2", "Did you mean 'population_size'?"),
        (f"run task={LBF} ego=ppo_eog", "Did you mean 'ppo_ego'?"),
        (f"{TRAIN} backend=jaxx", "Did you mean 'jax'?"),
        (f"{TRAIN} preset=smok", "Did you mean 'smoke'?"),
        ("trian", "Did you mean 'train'?"),
        (f"{TRAIN} steps=10", "too small for ippo: one update takes"),
        (f"run task={LBF} teammates.steps=10", "too small for fcp"),
        (f"run task={LBF} ego.steps=10", "too small for ppo_ego"),
        (f"{TRAIN} algo.num_envs=5 algo.num_minibatches=4", "does not divide the 10 sequences"),
        (f"run task={LBF} ego.num_minibatches=7", "does not divide"),
        (f"run task={LBF} episodes=7", "does not divide evenly"),
        (f"{EGO} teammates=[]", "teammates is empty"),
        (f"{EGO} teammates=", "teammates is empty"),
        (EGO, "ppo_ego needs `teammates`"),
        (f"{EGO} teammates=no/such/run", "no run folder or file at no/such/run"),
        (f"{EGO} teammates=random algo.teammate_weights=[1,2]", "need 1 weights"),
        (f"{EGO} teammates=random algo.seat=2", "seat must be below 2"),
        (f"{TRAIN} teammates=random", "ippo takes no `teammates`"),
        (f"run task={LBF} teammates=seq_agent_col", "is a test teammate"),
        ("run task=levers split=validation", "no held-out validation teammates"),
        ("train algo=ippo task=cue preset=paper", "no settings for ippo on cue"),
        ("train algo=ippo", "`task` is missing"),
        (f"{TRAIN} seeds=0", "seeds must be at least 1"),
        (f"{TRAIN} seeds=1.5", "seeds must be a whole number"),
        (f"{TRAIN} algo.lr=fast", "lr must be a number"),
        (f"{TRAIN} algo.lr=nan", "lr must be a number"),
        (f"{TRAIN} algo.gamma=2", "gamma must be at most 1"),
        (f"{TRAIN} algo.anneal_lr=3", "true or false"),
        (f"{TRAIN} algo.num_envs=1e9", "at most"),
        (f"{TRAIN} algo.lr=[1", "Cannot read the settings"),
        (f"{TRAIN} seeds", "Expected key=value"),
        ("train algo=ippo task=overcooked task.layout=kitchn.txt", "no layout file at kitchn.txt"),
        ("train algo=ippo task=overcooked task.layout=XPX/O..S/XDX", "row"),
        ("score ego=random task=cue teammates=random bounds=1", "bounds must map"),
        ("score ego=ppo_ego task=cue", "is a method"),
        ("resume nowhere", "not a run folder"),
        ("eval", "Add a run folder"),
        ("list ipp", "Did you mean 'ippo'?"),
        ("bench workload=step_lfb7", "Did you mean 'step_lbf7'?"),
        ("bench algo=ippo", "both `algo` and `task`"),
        ("bench algo=other_play task=cramped_room", "has none"),
        ("bench steps=10", "too small"),
        ("bench baseline=nowhere.json", "nowhere.json is not a file that"),
        ("bench out=times.svg", "file type"),
        ("train algo=rotate task=cue ego.lr=1", "Did you mean 'algo.ego.lr'?"),
    ],
)
def test_a_mistake_is_refused_before_any_work(words, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.delattr(Job, "compile")
    assert cause in refusal(words, capsys)
    assert not list(tmp_path.iterdir())


def test_an_existing_out_is_left_untouched(capsys, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "notes.txt").write_text("mine")
    for out in ("taken", "taken/notes.txt"):
        assert "already exists" in refusal(f"{TRAIN} out={out}", capsys)
    assert [p.read_text() for p in (tmp_path / "taken").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "words", [f"{TRAIN} backend=torch", f"parity algo=ippo task={LBF}", "bench"]
)
def test_a_missing_extra_says_what_to_install(words, capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in [name for name in sys.modules if name.startswith("aht.backends.torch")]:
        monkeypatch.delitem(sys.modules, name)
    load_backend.cache_clear()
    assert 'pip install ".[torch]"' in refusal(words, capsys)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("out", ["a b,c=é [1]", "it's ${HOME}", "007"])
def test_train_resume_and_eval_with_any_folder_name(out, capsys):
    settings = "Algo=IPPO task=LBF-7x7-nolevels task.max_steps=9 algo.LR=1e-2 steps=5e2 seed=3"
    assert main(["train", *settings.split(), "preset=smoke", "backend=torch", f"out={out}"]) == 0
    config = aht.load(out).config
    assert (config.algorithm.lr, config.steps, config.seed, config.game.max_steps) == (
        0.01,
        500,
        3,
        9,
    )
    assert main(["resume", out, "steps=600"]) == 0
    assert main(["eval", out, "episodes=2"]) == 0
    assert (
        f"{aht.load(out).result['unnormalised']['score']:.3f}, 95% interval"
        in capsys.readouterr().out
    )


def test_a_population_has_no_ego_to_evaluate(capsys):
    aht.train("fcp", LBF, preset="smoke", steps=512, backend="torch", out="fcp", progress=False)
    assert "makes teammates, not an ego" in refusal("eval fcp", capsys)


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("list", "ppo_ego"),
        (f"list {LBF}", "entitled_agent"),
        ("list ippo preset=paper", "clip_eps=0.03"),
    ],
)
def test_list(words, shown, capsys):
    assert main(words.split()) == 0
    assert shown in capsys.readouterr().out
