"""The backends agree at every level, and a planted fault is found at the level where it acts."""

import pytest
import torch

import aht
import aht.backends.torch as reference
from aht.cli.main import main
from aht_envs.lbf import Foraging
from support import LBF, METHODS

pytestmark = pytest.mark.parity


@pytest.mark.parametrize(
    ("algo", "task"),
    [
        *((name, "cue") for name in METHODS if name not in ("ippo", "ppo_ego")),
        *(pytest.param(name, LBF, marks=pytest.mark.slow) for name in METHODS),
        ({"name": "ppo_ego", "network": "s5", "priority": 1}, LBF),
        pytest.param({"name": "brdiv", "network": "lstm"}, "cue", marks=pytest.mark.slow),
        pytest.param({"name": "trajedi", "network": "gru"}, "cue", marks=pytest.mark.slow),
        pytest.param("other_play", "mini-hanabi", marks=pytest.mark.slow),
        pytest.param("liam", "cramped_room", marks=pytest.mark.slow),
        ("ppo_ego", "cramped_room"),
        ("ippo", "mini-hanabi"),
        pytest.param("ppo_ego", "mini-hanabi", marks=pytest.mark.slow),
        ({"name": "ippo", "network": "gru", "activation": "relu"}, "recall"),
        ({"name": "ippo", "share_parameters": False, "max_grad_norm": 0.05}, "sabotage"),
        ({"name": "ppo_ego", "network": "mlp", "num_envs": 12}, "cue"),
    ],
    ids=str,
)
def test_backends_agree(algo, task):
    parity = aht.parity(algo, task)
    assert parity.passed, parity


@pytest.mark.slow
def test_full_length_returns_agree():
    assert aht.parity("ippo", LBF, full=True).passed


def test_full_length_returns_agree_on_a_small_game():
    parity = aht.parity({"name": "ippo", "steps": 10_000, "num_steps": 4}, "levers", full=True)
    assert "full length" in parity.checks[-1].level
    assert parity.passed, parity


def failed_levels(algo="ippo"):
    return [check.level for check in aht.parity(algo, LBF).checks if not check.passed]


def test_the_command_reports_a_clip_that_is_off_by_a_millionth(monkeypatch, capsys):
    adam = reference.adam

    def clipped_as_torch_does(learner, gradient, settings, active):
        gradient = gradient * torch.clamp(settings.max_norm / (gradient.norm() + 1e-6), max=1.0)
        return adam(learner, gradient, settings._replace(max_norm=1e9), active)

    words = ["parity", "algo=ippo", f"task={LBF}"]
    assert main(words) == 0
    monkeypatch.setattr(reference, "adam", clipped_as_torch_does)
    assert main(words) == 1
    flagged = [line for line in capsys.readouterr().out.splitlines() if "DIFFERS" in line]
    assert len(flagged) == 1
    assert "float64: weights" in flagged[0]


def test_a_fault_in_the_random_words_is_found(monkeypatch):
    words = reference.random_words
    monkeypatch.setattr(reference, "random_words", lambda *a: words(*a) ^ 2**30)
    found = failed_levels()
    assert found[0] == "random bits"
    assert any("actions" in level for level in found)


def test_a_fault_in_a_layer_is_found(monkeypatch):
    monkeypatch.setattr(reference, "activation", lambda name, x: torch.tanh(x) * 1.01)
    found = failed_levels()
    assert found[:2] == ["layers and losses, float32", "gradients, float32"]
    assert "probabilities" in found[-1]


def test_a_fault_in_a_game_is_found(monkeypatch):
    observe = Foraging.observe
    monkeypatch.setattr(Foraging, "observe", lambda g, s: observe(g, s) + torch.is_tensor(s.time))
    assert failed_levels()[0] == "game steps: integers and flags"
