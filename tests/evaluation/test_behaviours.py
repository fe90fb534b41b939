import json

import numpy as np
import pytest
import torch

import aht_envs
from aht import Population, UserError, behaviours
from aht.cli.show_behaviours import show_behaviours
from aht.evaluation.behaviour_classifier import Classifier, Clips, Fitted, Training, fit
from aht.evaluation.behaviour_map import project
from aht.evaluation.behaviours import Behaviours, _compact, _record
from aht.teammates.catalogue import scripted_population
from aht.teammates.simple import always
from support import LBF

# In `cue`, only the first step's result shows the responder which lever its teammate pulls.
CUE = {"task": "cue", "episodes": 64, "epochs": 8, "steps": 4, "backend": "torch"}
LEVERS = ["always_0", "always_1", "always_2"]


def noisy_clips(count=32, steps=5):
    random = np.random.default_rng(0)
    seen = random.normal(size=(count, steps, 3)).astype(np.float32)
    return Clips(seen, random.integers(1, steps + 1, count, dtype=np.int32))


def test_distinct_pairs_are_told_apart(capsys):
    found = behaviours(LEVERS, **CUE)
    assert found.accuracy >= 0.95
    assert found.embeddings.shape == (3, 128, 16)
    show_behaviours(found)
    assert "With shuffled labels" in capsys.readouterr().out


def test_two_copies_of_a_pair_are_confused_half_the_time():
    names = ["seq_agent_lexi", "seq_agent_lexi", "random"]
    found = behaviours(names, task=LBF, episodes=128, steps=12, backend="torch")
    among_copies = found.confusion[:2, :2]
    assert among_copies.trace() / among_copies.sum() == pytest.approx(0.5, abs=0.1)
    assert found.confusion[2, 2] > 0.7
    assert found.shuffled_accuracy < found.accuracy - 0.1
    np.testing.assert_allclose(found.confusion.sum(axis=1), 1)


def test_it_reads_the_responders_observations():
    """Responders that differ are invisible to themselves in `cue`."""
    found = behaviours(["always_0"] * 3, responders=LEVERS, **CUE)
    assert found.accuracy == pytest.approx(1 / 3)
    assert found.names[1] == "always_0 + always_1"


def test_an_episode_is_recorded_to_its_end_or_the_cut_and_no_further():
    game = aht_envs.make(LBF)
    team = scripted_population(game, ["seq_agent_lexi"])
    seen, length = (x[0] for x in _record(game, team, team, np.arange(16) % 2, 22, "torch", 0))
    assert (seen.dtype, length.max()) == (np.int8, 22)
    assert length.min() < 22
    for clip, steps in zip(seen, length, strict=True):
        foods_left = clip[:steps, 2:9:3].any(axis=1)
        assert foods_left[:-1].all()
        assert steps == 22 or not foods_left[-1]
        assert not clip[steps:].any()


@pytest.mark.parametrize(
    ("values", "size"),
    [([0, -5, 127], 1), ([True, False], 1), ([0.5, 1 / 3], 2), ([0, 200], 4), ([1e6, 0.5], 4)],
)
def test_observations_are_kept_in_few_bytes_and_unharmed(values, size):
    kept = _compact(np.array(values))
    assert kept.itemsize == size
    np.testing.assert_allclose(kept, np.array(values, float), rtol=1e-3)


@pytest.mark.parametrize("aided", [True, False])
def test_padding_changes_neither_training_nor_verdicts(aided):
    clips, labels = noisy_clips(), np.arange(32)[None] % 2
    padding = np.arange(5)[:, None] >= clips.length[:, None, None]
    training, verdicts = Training(epochs=2, batch_size=8, aided=aided), []
    for padded in (clips, clips._replace(seen=np.where(padding, 9, clips.seen))):
        fitted = fit(padded, labels, training, "torch", np.random.default_rng(0))
        verdicts.append(fitted.judge(padded, "torch")[1])
    np.testing.assert_allclose(*verdicts, atol=1e-5)


def test_the_network_is_the_published_one():
    network, (seen, length) = Classifier(3, 4, aided=False), noisy_clips()
    weights = network.initial_weights(np.random.default_rng(0), np.float32)
    ours = Fitted(network, weights[None], np.ones((2, 3), np.float32)).judge(
        Clips(seen, length), "torch"
    )
    p, lstm = network.unflatten(torch.tensor(weights)), torch.nn.LSTM(64, 64, batch_first=True)
    arrays = (
        p["lstm.input_kernel"].T,
        p["lstm.hidden_kernel"].T,
        p["lstm.input_bias"],
        torch.zeros(256),
    )
    lstm.load_state_dict(dict(zip(lstm.state_dict(), arrays, strict=True)))
    x = torch.nn.functional.leaky_relu(torch.tensor(seen) @ p["input.kernel"] + p["input.bias"])
    last = lstm(x)[0][np.arange(32), length - 1].detach()
    embedding = last @ p["embedding.kernel"] + p["embedding.bias"]
    log_odds = (embedding @ p["logits.kernel"] + p["logits.bias"]).log_softmax(-1)
    np.testing.assert_allclose(ours[0][0], embedding, atol=1e-5)
    np.testing.assert_allclose(ours[1][0], log_odds, atol=1e-5)


def test_pooling_episodes_outvotes_a_few_mistakes():
    odds = np.array([[[0.9, 0.1]] * 6 + [[0.4, 0.6]] * 2, [[0.2, 0.8]] * 8])
    found = Behaviours(("a", "b"), Training(), odds, np.log(odds), 0.5, 0)
    assert (found.accuracy, found.pooled_accuracy) == (14 / 16, 1)
    assert found.confusion.tolist() == [[0.75, 0.25], [0, 1]]


def test_the_map_keeps_clusters_apart_and_survives_identical_episodes():
    clusters = np.random.default_rng(0).normal(size=(2, 12, 16)) + np.array([0, 20])[:, None, None]
    first, second = project(clusters, seed=0)
    assert np.linalg.norm(first.mean(0) - second.mean(0)) > 3 * np.linalg.norm(first.std(0))
    assert np.isfinite(project(np.ones((2, 2, 16)), seed=0)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"teammates": "always_0"}, "at least two pairs"),
        ({"responders": "always_0"}, "3 teammates need as many responders, not 1"),
        ({"teammates": None}, "no responders: name some with `responders`"),
        ({"preset": "best"}, "preset"),
        ({"epochs": 0}, "epochs must be at least 1"),
        ({"held_out": 1.5}, "whole number"),
        ({"seat": 2}, "seat must be below 2"),
        ({"task": "coord_ring", "teammates": ["random"] * 9, "episodes": 2**16}, "at most 536"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        behaviours(**{"teammates": LEVERS, "task": "cue"} | options)


@pytest.mark.slow
def test_both_backends_train_the_same_classifier():
    clips, labels = noisy_clips(), np.arange(64).reshape(2, 32) // [[1], [2]] % 2
    on_jax, on_torch = (
        fit(clips, labels, Training(batch_size=8), backend, np.random.default_rng(0)).judge(
            clips, backend
        )[1]
        for backend in ("jax", "torch")
    )
    np.testing.assert_allclose(on_jax, on_torch, atol=2e-3)


@pytest.mark.slow
def test_distinct_scripted_cooks_are_told_apart():
    cooks = ["onion_agent_0", "plate_agent_0", "random"]
    partners = ["plate_agent_0", "onion_agent_0", "random"]
    found = behaviours(cooks, responders=partners, task="cramped_room", episodes=512)
    assert found.accuracy >= 0.95
    assert found.shuffled_accuracy < 0.6


@pytest.mark.slow
def test_the_papers_settings_learn_too_and_the_files_keep_names_as_text(tmp_path):
    names = ["=1+1", "_$\\nothing$", "<b>"]
    team = Population.join([Population.of(*always(k, 3), name) for k, name in enumerate(names)])
    found = behaviours(team, task="cue", preset="paper", episodes=16, held_out=8, out=tmp_path)
    assert (found.accuracy, found.training.steps, found.training.epochs) == (1, 8, 200)
    assert json.loads((tmp_path / "behaviours.json").read_text())["pairs"] == names
    assert "\n'=1+1,1.0,0.0,0.0" in (tmp_path / "confusion.csv").read_text("utf-8-sig")
    assert (tmp_path / "behaviours.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(UserError, match="already exists"):
        behaviours(team, task="cue", out=tmp_path)
