"""Every example runs as a user would run it, and shows what it claims."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(*arguments, folder):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def figures(example, folder):
    done = python(EXAMPLES / example, folder=folder)
    assert done.returncode == 0, done.stderr
    return [float(line.rpartition(": ")[2]) for line in done.stdout.splitlines() if ": " in line]


def test_own_game(tmp_path):
    (score,) = figures("own_game.py", tmp_path)
    assert score > 0.7

    (run,) = tmp_path.glob("runs/*")
    without = python("-m", "aht", "eval", run, folder=tmp_path)
    assert (without.returncode, "Unknown task 'meet'" in without.stderr) == (2, True)
    words = ["eval", run, "--plugin", EXAMPLES / "own_game.py", "episodes=4"]
    assert python("-m", "aht", *words, folder=tmp_path).returncode == 0
    assert json.loads((run / "result.json").read_text())["heldout"]["episodes"] == 4


def test_own_method_learns_and_gets_parity_for_free(tmp_path):
    example = EXAMPLES / "own_method.py"
    assert len(example.read_text().splitlines()) < 60
    assert figures(example, tmp_path)[0] > 0.45
    words = ["parity", "--plugin", example, "algo=past_play", "task=cue", "algo.num_steps=8"]
    assert python("-m", "aht", *words, folder=tmp_path).stdout.endswith("JAX and PyTorch agree.\n")


def test_an_installed_package_registers_itself(tmp_path):
    (tmp_path / "my_games.py").write_text((EXAMPLES / "own_game.py").read_text())
    metadata = tmp_path / "my_games-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-games\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[aht.plugins]\ngames = my_games\n")
    assert "leftie" in python("-m", "aht", "list", "meet", folder=tmp_path).stdout


@pytest.mark.slow
def test_own_policy(tmp_path):
    function, untrained, trained_return = figures("own_policy.py", tmp_path)
    assert function > untrained + 0.2
    assert trained_return > 0.3


@pytest.mark.slow
def test_ippo_learns_a_pettingzoo_env_that_others_wrote(tmp_path):
    random, trained = figures("pettingzoo_game.py", tmp_path)
    assert trained > 0.75 * random  # Returns are negative.


@pytest.mark.slow
def test_stable_baselines_learns_through_the_adapter(tmp_path):
    random, trained = figures("stable_baselines.py", tmp_path)
    assert trained > random + 0.25
