"""JaxAHT's held-out settings become a suite with the same teammates and bounds."""

import codecs
import shutil

import numpy as np
import pytest

import aht
import aht_envs
from aht.cli.main import main
from aht.runs.config import Task
from aht.runs.folder import RunFolder
from aht.runs.jaxaht.heuristics import heuristic
from aht.runs.suites.files import open_suite
from aht.teammates.catalogue import scripted
from aht_envs.overcooked.layouts import ITEMS, ONION, PLATE
from jaxaht.originals import Drawer, bias, save
from support import LBF, assert_same

SETTINGS = """\
global_heldout_settings:
  MAX_EPISODE_STEPS: ${task.ROLLOUT_LENGTH}

heldout_set:
  lbf/lbf_7x7_nolevels:
    ippo_early:
      path: "eval_teammates/lbf/ippo/saved_train_run/"
      actor_type: mlp
      idx_list: [[-1, 0]]
      test_mode: true
      ACTIVATION: relu
      performance_bounds:
        percent_eaten: [[0.0, 80.0]]
        returned_episode_returns: [[0.0, 0.4]]
    brdiv-conf:
      path: "eval_teammates/lbf/brdiv/saved_train_run"
      actor_type: actor_with_conditional_critic
      ckpt_key: final_params_conf
      idx_list: [2, 0]
      POP_SIZE: 3
      performance_bounds:
        returned_episode_returns: [[0.0, 0.25], [0.0, 0.125]]
    far:
      actor_type: seq_agent
      ordering_strategy: farthest_agent
      performance_bounds:
        returned_episode_returns: [0.0, 0.5]
  overcooked-v1/cramped_room:
    tidy:
      actor_type: independent_agent
      p_onion_on_counter: 0.25
      p_plate_on_counter: 0.75
      performance_bounds:
        base_return: [0, 100]
        returned_episode_returns: [0, 110]
"""
BOUNDS = {"ippo_early (-1, 0)": 0.4, "brdiv-conf (2)": 0.25, "brdiv-conf (0)": 0.125, "far": 0.5}
IPPO = {"checkpoints": Drawer(LBF, (2, 3, 2)).mlp(), "final_params": Drawer(LBF, (2, 3), 1).mlp()}
EARLY, BRDIV = Drawer(LBF, (2, 3), 2).mlp(), Drawer(LBF, (3,), 3).mlp(partners=3)


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout") / "eval_teammates"
    save(folder / "lbf/ippo", {"checkpoints": EARLY})
    save(folder / "lbf/brdiv", {"final_params_conf": BRDIV})
    save(folder / "lbf/fcp", {"checkpoints": IPPO["checkpoints"]})
    save(folder / "lbf/rotate", ({"checkpoints": IPPO["final_params"]}, {"checkpoints": EARLY}))
    return folder


@pytest.fixture
def suite_of(download, tmp_path):
    """Imports some settings, and reads the folder back as `suite=` would."""

    def run(text=SETTINGS, task=LBF, local=download, **options):
        file, out = tmp_path / "settings.yaml", tmp_path / f"suite{len(list(tmp_path.iterdir()))}"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        aht.import_jaxaht(file, task, out, local=local, **options)
        return open_suite(out, Task.choose(task))

    return run


def test_the_suite_has_the_listed_teammates_modes_and_bounds(suite_of):
    suite = suite_of()
    assert {entry.name: entry.bound for entry in suite.entries} == BOUNDS
    assert [entry.kind for entry in suite.entries] == ["ippo", "brdiv", "brdiv", "scripted"]
    assert (suite.name, suite.seat) == ("jaxaht", 0)
    *learned, far = map(suite.teammates.policy, BOUNDS)
    modes = [(agent.greedy, agent.activation) for agent, _ in learned]
    assert modes == [(True, "relu"), (False, "tanh"), (False, "tanh")]
    np.testing.assert_array_equal(
        [params["actor.out.bias"] for _, params in learned],
        [bias(EARLY, 1, 0), bias(BRDIV, 2), bias(BRDIV, 0)],
    )
    assert_same(far.params, scripted(suite.game)["seq_agent_farthest"].params)


def test_a_kitchen_takes_the_unshaped_bound_and_each_chance(suite_of):
    suite = suite_of(task="cramped_room", local=None)
    assert suite.entries[0].bound == 100
    chances = dict(
        zip(ITEMS, suite.teammates.policy(0).params["counter_chance"].reshape(4, -1), strict=True)
    )
    assert (set(chances[ONION]), set(chances[PLATE])) == ({0.25, 1}, {0.75})


@pytest.mark.parametrize(
    ("task", "actor", "settings", "ours"),
    [
        (LBF, "seq_agent", {}, "seq_agent_lexi"),
        (LBF, "seq_agent", {"ordering_strategy": "reverse_column_major"}, "seq_agent_rcol"),
        (LBF, "greedy_agent", {"heuristic": "lowest_level"}, "greedy_lowest_level"),
        (LBF, "entitled_agent", {}, "entitled_agent"),
        ("coord_ring", "onion_agent", {"p_onion_on_counter": 0.9}, "onion_agent_0.9"),
        ("coord_ring", "plate_agent", {"p_plate_on_counter": 0.1}, "plate_agent_0.1"),
        ("coord_ring", "independent_agent", {}, "independent_agent_0"),
        ("hanabi", "piers", {"play_threshold": 0.6, "hint_threshold": 4}, "piers"),
        ("mini-hanabi", "smartbot", {}, "smartbot"),
        ("hanabi", "random_agent", {}, "random"),
    ],
)
def test_heuristics_are_our_scripted_teammates(task, actor, settings, ours):
    game = aht_envs.make(task)
    policy, known = heuristic(game, actor, dict(settings)), scripted(game)[ours]
    assert policy.agent == known.agent
    assert_same(policy.params, known.params)


def test_a_bots_thresholds_carry_over():
    game = aht_envs.make("hanabi")
    _, params = heuristic(game, "piers", {"play_threshold": 0.57, "hint_threshold": 2})
    assert (params["percent"], params["few_tokens"]) == (57, 2)
    with pytest.raises(aht.UserError, match=r"multiple of 0\.01"):
        heuristic(game, "flawed", {"play_threshold": 0.333})


@pytest.mark.parametrize(
    ("run", "loader", "index", "known"),
    [
        ("fcp", "{name: fcp}", "[1, 3]", bias(IPPO["checkpoints"], 1, 1, 1)),
        ("rotate", "{name: open_ended, type: ego}", "[1, 2]", bias(EARLY, 1, 2)),
        ("rotate", "{name: open_ended, type: partner}", "[1, 2]", bias(IPPO["final_params"], 1, 2)),
    ],
)
def test_custom_loaders_index_as_jaxahts_do(run, loader, index, known, suite_of):
    text = SETTINGS.replace("lbf/ippo", f"lbf/{run}")
    suite = suite_of(text.replace("[[-1, 0]]", f"[{index}]\n      custom_loader: {loader}"))
    np.testing.assert_array_equal(suite.teammates.policy(0).params["actor.out.bias"], known)


def test_typed_files_and_either_root_give_the_same_suite(suite_of, download, tmp_path):
    edition = suite_of().edition
    shouted = SETTINGS
    for word in (
        "heldout_set",
        "lbf_7x7",
        "actor_type",
        "mlp",
        "true",
        "relu",
        "farthest",
        "final",
    ):
        shouted = shouted.replace(word, word.upper())
    assert suite_of(codecs.BOM_UTF8 + shouted.replace("\n", "\r\n\r\n").encode()).edition == edition
    assert suite_of(SETTINGS.encode("utf-16"), local=download.parent).edition == edition
    in_checkout = download.parent / "evaluation/configs/settings.yaml"
    in_checkout.parent.mkdir(parents=True)
    in_checkout.write_text(SETTINGS)
    assert aht.import_jaxaht(in_checkout, LBF, tmp_path / "found").suite.edition == edition


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("actor_type: mlp", "actor_type: bc_proxy", "ippo_early: .*'bc_proxy'"),
        ("actor_type: mlp", "actor_type: s5", "ippo_early: .* is an mlp network"),
        ("actor_type: seq_agent", "actor_type: random_agent", "far: .*'random_agent'"),
        ("farthest_agent", "sideways", "far: Unknown ordering_strategy"),
        ("test_mode", "test_mod", "ippo_early: .*setting 'test_mod'"),
        ("POP_SIZE: 3", "S5_PRENORM: false", "brdiv-conf: Only S5_PRENORM: true"),
        ("lbf/brdiv", "lbf/absent", "brdiv-conf: There is no checkpoint at"),
        ("lbf/brdiv", "../elsewhere", "brdiv-conf: .*leads out of"),
        ("[2, 0]", "[3, 0]", r"brdiv-conf: .*no index \[3\]"),
        ("      idx_list: [2, 0]\n", "", "brdiv-conf: It has no idx_list"),
        (", [0.0, 0.125]", "", "brdiv-conf: It has 2 teammates, but 1 bounds"),
        ("returned_episode_returns: [0.0, 0.5]", "", "far: It has no bound"),
        ("[0.0, 0.5]", "[0.0, 0.0]", "far: A bound must be"),
        ("[0.0, 0.5]", "[0.1, 0.5]", "far: A bound must be"),
        ("[0.0, 0.5]", "[0.0, .nan]", "far: A bound must be a number"),
        ("    far:", "    nobody:\n    far:", "nobody: Its entry must hold"),
        ("    far:", "    IPPO_early:", "line 23: 'IPPO_early' is given twice"),
        ("[2, 0]", "[2, 0", "Cannot read .*, line 20"),
        ("[2, 0]", "!!python/object/apply:builtins.list [[2, 0]]", "Cannot read .*, line 19"),
        ("heldout_set", "other", "no `heldout_set`"),
        ("7x7_nolevels", "12x12", "its sets are: lbf/lbf_12x12, overcooked-v1/cramped_room"),
    ],
)
def test_a_fault_is_an_error_that_names_it(old, new, message, suite_of, tmp_path):
    with pytest.raises(aht.UserError, match=message):
        suite_of(SETTINGS.replace(old, new))
    assert [path.name for path in tmp_path.iterdir()] == ["settings.yaml"]


def test_the_bounds_do_not_carry_over_to_other_rules(suite_of):
    with pytest.raises(aht.UserError, match="bounds do not hold"):
        suite_of(task={"name": LBF, "max_steps": 50})


def test_a_suite_without_some_teammates_says_so(suite_of, download, tmp_path):
    copy = shutil.copytree(download, tmp_path / "renamed")
    (copy / "lbf/brdiv/saved_train_run/manifest.ocdbt").write_text("version https://git-lfs")
    text = SETTINGS.replace("actor_type: mlp", "actor_type: bc_proxy")
    with pytest.raises(aht.UserError, match=r"damaged.*\n.*'without=\[ippo_early,brdiv-conf\]'"):
        suite_of(text, local=copy)
    with pytest.raises(aht.UserError, match="Did you mean 'ippo_early'"):
        suite_of(text, local=copy, without="ippo_erly")
    partial = suite_of(text, local=copy, without=["IPPO_early", "brdiv_conf"])
    assert partial.teammates.names == ("far",)
    assert partial.edition.suite.startswith("jaxaht_partial-")


def test_eval_scores_a_run_with_teammates_that_it_never_met(download, tmp_path, capsys):
    settings, suite, run = tmp_path / "settings.yaml", tmp_path / "suite", tmp_path / "run"
    settings.write_text(SETTINGS)
    words = [str(settings), f"task={LBF}", f"local={download}", "without=ippo_early"]
    assert main(["import_jaxaht", *words, f"out={suite}"]) == 0
    assert "not the whole set, for it lacks ippo_early" in capsys.readouterr().out
    early = aht.import_jaxaht(
        download / "lbf/ippo", LBF, tmp_path / "early", key="checkpoints", activation="relu"
    )
    aht.train("ppo_ego", LBF, teammates=early.path, preset="smoke", backend="torch", out=run)
    assert main(["eval", str(run), f"suite={suite}", "seat=0", "episodes=8"]) == 0
    assert "jaxaht_partial" in capsys.readouterr().out
    sheet = RunFolder(run).read_sheet("test")
    assert dict(zip(sheet.teammates, sheet.bounds, strict=True)) == dict(list(BOUNDS.items())[1:])
    assert not sheet.seats.any()
    whole = aht.import_jaxaht(settings, LBF, tmp_path / "whole", local=download)
    with pytest.raises(aht.UserError, match="ippo_early"):
        aht.eval(run, suite=whole.path)
