"""Behaviour cloning: what it is fitted on, what it learns, and how it runs."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import aht
import aht_envs
from aht.algorithms.presets import PRESETS
from aht.cli.main import main
from aht.core.trees import tree_index
from aht.human.bc import BC, _batch
from aht.human.lessons import NO_LABEL, halves
from aht.human.recordings import Episode, Recording, example_state, random_play
from aht.runs import clones as rebuilding
from aht.runs import loop
from aht.runs.config import RunConfig
from aht.runs.files import read_arrays
from aht.runs.job import Job
from aht.runs.recordings import save_recording
from aht.teammates import clones
from aht_envs.lbf import Foraging
from aht_envs.overcooked import STUDY_OPTIONS
from support import LBF, TEAM_TASKS, Diary, assert_same_run, train
from upstream import shared, write_lbf

QUICK = {"preset": "smoke", "backend": "torch", "progress": False}


def games(task=LBF, episodes=6, **options):
    return random_play(task, aht_envs.make(task, **options), episodes)


def diary(actions, people=(True, False), **fields):
    """An episode of `Diary` in which the other seat always plays 0."""
    joint = np.stack([actions, np.zeros_like(actions)], axis=1).astype(np.int32)
    rewards = (joint == joint[:, ::-1]).astype(np.float32)
    return Episode(example_state(Diary()), joint, rewards, people, **fields)


def fit(recording, **settings):
    """The job, its last NumPy state and its curves."""
    method, game = BC(**{"split": "all", "hidden_size": 16} | settings), recording.game
    job = Job(method, game, [0], method.phases(game, 0), data=method.digest(game, [recording]))
    progress, metrics = train(job, "torch")
    return job, tree_index(progress.state, 0), tree_index(metrics.diagnostics, (slice(None), 0))


def decisions(lessons):
    """(step, seat, label) of the training and of the validation decisions."""
    return [
        [
            (step, seat, label)
            for steps, seat, labels in zip(*(array.tolist() for array in part), strict=True)
            for step, label in zip(steps, labels, strict=True)
            if label != NO_LABEL
        ]
        for part in (lessons.training, lessons.validation)
    ]


def test_halves_follow_the_recorded_split_and_else_keep_each_group_whole():
    labels = [("a", ""), ("b", ""), ("a", "test"), ("c", ""), ("", ""), ("b", ""), ("", "")]
    episodes = [diary([0], group=group, split=split) for group, split in labels]
    assert halves(episodes) == ["train", "train", "test", "train", "test", "train", "test"]


@pytest.mark.parametrize("network", ["mlp", "gru"])
def test_each_decision_of_a_person_in_the_half_is_used_once(network):
    random = np.random.default_rng(0)
    episodes = [diary(random.integers(2, size=1 + n % 6), (True, n % 4 == 0)) for n in range(20)]
    recording = Recording("diary", Diary(), tuple(episodes))
    for split, half in (("train", range(10)), ("test", range(10, 20))):
        lessons = BC(split=split, network=network, sequence_length=4).digest(Diary(), [recording])
        own, (training, validation) = recording.take(half), decisions(lessons)
        episode = np.repeat(range(10), np.diff(own.offsets))
        assert sorted(training + validation) == [
            (step, seat, joint[seat])
            for step, joint in enumerate(own.actions)
            for seat in np.flatnonzero(own.episodes[episode[step]].people)
        ]
        assert (lessons.states.story == own.replay().states.story).all()
        seen, held = ({episode[step] for step, *_ in part} for part in (training, validation))
        assert (len(seen), len(held), seen & held) == (8, 2, set())


def test_a_masked_action_becomes_the_legal_one_with_its_effect_or_is_dropped():
    board = games(episodes=2, max_steps=3)
    state = board.episodes[0].first_state._replace(agent_pos=np.array([[0, 0], [6, 6]], np.int32))
    actions = np.array([[1, 0], [5, 0], [4, 0]])  # Into the wall, a load with no food, and right.
    episode = Episode(state, actions, np.zeros((3, 2)), (True, False))
    board = replace(board, episodes=(episode, episode))
    for choice, labels in (("substitute", [0, 0, 4]), ("drop", [4])):
        lessons = BC(split="all", outside_mask=choice).digest(board.game, [board])
        assert [label for *_, label in decisions(lessons)[0]] == labels
        assert lessons.counts["outside_mask"] == 4
    assert np.isfinite(fit(board, epochs=1)[2]["loss"]).all()

    # In Hanabi a masked move plays the oldest card, and idle seats decide nothing.
    cards = games("hanabi", 1)
    turn = replace(cards.episodes[0], actions=np.array([[0, 3]]))
    gain = replace(cards, episodes=(replace(turn, rewards=np.zeros((1, 2))),)).simulate().rewards
    cards = replace(cards, episodes=(replace(turn, rewards=gain),) * 2)
    training, validation = decisions(BC(split="all").digest(cards.game, [cards]))
    assert sorted(training + validation) == [(0, 0, 5), (1, 0, 5)]


def test_the_loss_reaches_the_entropy_of_the_recorded_habit():
    """At each step, exactly three people in four play 1."""
    episodes = tuple(diary(np.roll([0, 1, 1, 1], n)) for n in range(200))
    curves = fit(Recording("diary", Diary(), episodes), epochs=12, batch_size=170, lr=0.01)[2]
    assert curves["loss"][0] == pytest.approx(np.log(2), abs=0.07)
    assert curves["loss"][-1] == pytest.approx(0.25 * np.log(4) + 0.75 * np.log(4 / 3), abs=0.01)
    assert curves["validation_accuracy"][-1] == pytest.approx(0.75)


class Cued(Diary):
    """Only the first observation tells the story's lowest bit."""

    def observe(self, state):
        seen = (state.time == 0) * (1 + state.story % 2)
        return aht_envs.arrays.namespace(seen).stack([seen] * 2, axis=1)[..., None]


@pytest.mark.parametrize("network", ["mlp", "gru", "lstm", "s5"])
def test_only_a_recurrent_clone_imitates_what_needs_memory(network):
    first = example_state(Cued())
    episodes = tuple(
        replace(diary([n % 2] * 4), first_state=first._replace(story=np.int32(n)))
        for n in range(20)
    )
    recording = Recording("cued", Cued(), episodes)
    loss = fit(recording, network=network, epochs=30, batch_size=80, lr=0.03)[2]["loss"][-1]
    assert loss > 0.7 * np.log(2) if network == "mlp" else loss < 0.02


def test_the_best_epoch_is_kept_unless_the_last_is_asked_for():
    noise, settings = games(max_steps=20), {"epochs": 12, "lr": 0.03}
    job, state, curves = fit(noise, **settings)
    assert state.kept.epoch == 1 + curves["validation_loss"].argmin() < 12
    assert state.kept.validation_loss == curves["validation_loss"].min()
    last = fit(noise, keep="last", **settings | {"epochs": int(state.kept.epoch)})[1]
    saved = job.algorithm.outputs(job.context(0), state)["agent"].policy(0)
    for name, value in saved.agent.unflatten(last.learner.weights).items():
        np.testing.assert_array_equal(saved.params[name], value)


def test_relabelling_moves_observation_mask_and_label_together():
    """A move that is legal as recorded is so under any colours, or its loss would be 1e9."""
    cards = games("mini-hanabi", 20)
    plain, shuffled = (
        fit(cards, epochs=2, features=False, relabel=on)[2]["loss"] for on in (False, True)
    )
    assert (plain != shuffled).all()
    assert shuffled == pytest.approx(plain, abs=0.05)

    job = fit(cards, epochs=1, features=False)[0]
    sequences, clone = job.data.training, job.algorithm.clone(cards.game)
    lots = np.random.default_rng(0).random((len(sequences.seat), 3))
    seen, legal, _ = tree_index(_batch(job.context(0), clone, sequences, lots), (slice(None), 0))
    colours_held = seen[:, :27].reshape(-1, 3, 3, 3).any(axis=(1, 3))
    can_hint = legal[:, 6:9].any(axis=1)
    assert (legal[can_hint, 6:9] == colours_held[can_hint]).all()
    assert not colours_held[can_hint].all()


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("cramped_room", {}),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("coord_ring", {"network": "lstm"}),
                (LBF, {"network": "s5"}),
                ("lbf_12x12", {"features": False, "relabel": True, "anneal_lr": True}),
                ("hanabi", {"network": "gru"}),
            ]
        ),
    ],
    ids=str,
)
def test_the_backends_agree(task, settings):
    choice = task if task == "hanabi" else {"name": task, "max_steps": 30}
    report = aht.parity({"name": "bc", "batch_size": 64, **settings}, choice)
    assert report.passed, report.checks


@pytest.mark.parametrize("backend", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_a_moved_run_resumes_bit_for_bit_without_its_data_file(backend, tmp_path, monkeypatch):
    def interrupt(rows):
        if rows[-1]["update"] == 2:
            raise KeyboardInterrupt

    task, file = {"name": LBF, "max_steps": 10}, tmp_path / "games.safetensors"
    save_recording(file, games(max_steps=10))
    options = QUICK | {"data": file, "backend": backend, "seeds": 2, "epochs": 4, "batch_size": 16}
    whole = aht.train("bc", task, out=tmp_path / "whole", network="gru", **options)
    monkeypatch.setattr(loop, "MAX_BLOCK", 1)
    with pytest.raises(KeyboardInterrupt):
        aht.train("bc", task, out=tmp_path / "broken", network="gru", loggers=interrupt, **options)
    file.unlink()
    resumed = aht.resume(shutil.move(tmp_path / "broken", tmp_path / "moved"), progress=False)
    assert_same_run(whole, resumed)
    with pytest.raises(aht.UserError, match="takes no `steps`"):
        aht.resume(resumed, steps=1e6)


def test_training_takes_no_env_step_and_says_so(tmp_path, monkeypatch, capsys):
    recording = games(max_steps=10)
    save_recording(tmp_path / "games.safetensors", recording)
    words = f"train algo=bc task={LBF} task.max_steps=10 preset=smoke backend=torch".split()
    assert main([*words, f"data={tmp_path}", f"out={tmp_path / 'run'}"]) == 0
    assert "Fitted 40 decisions of 3 episodes and validated on 20" in capsys.readouterr().out
    run = aht.load(tmp_path / "run")
    assert (run.result["env_steps"], run.result["final_return"]) == (0, [None])
    assert [row["env_steps"] for row in run.metrics] == [0] * 10
    assert RunConfig.from_dict(run.config.to_dict()) == run.config

    job = replace(run.config, recordings=(recording,)).job()
    monkeypatch.setattr(Foraging, "step", lambda *_: pytest.fail("It stepped the game."))
    losses = train(job, "torch")[1].diagnostics["validation_loss"][:, 0]
    assert [row["validation_loss"] for row in run.metrics] == pytest.approx(losses)


def test_a_clone_serves_as_teammates_as_a_first_stage_and_as_an_ego(tmp_path):
    task, recording = {"name": "cramped_room", "max_steps": 6}, games("cramped_room", max_steps=6)
    ego = {"name": "ppo_ego", "steps": 64, "num_envs": 4, "num_steps": 8}
    options = {"data": recording, "episodes": 2, "seeds": 1, **QUICK}
    first = {"name": "bc", "network": "gru", "epochs": 2}
    both = aht.run(task, teammates=first, ego=ego, steps=96, out=tmp_path / "both", **options)
    assert (both.result["env_steps"], both.populations[0].names) == (96, ("clone",))
    alone = aht.run(task, ego=first | {"split": "test"}, out=tmp_path / "alone", **options)
    assert "unnormalised" in alone.result
    mates = [alone, both.path / "teammates", "human_clone"]
    again = aht.train(ego, task, teammates=mates, out=tmp_path / "again", **QUICK)
    assert [name.split("/")[-1] for name in again.populations[0].names] == [
        "proxy",
        "clone",
        "human_clone",
    ]


@pytest.mark.parametrize(
    ("algo", "options", "message"),
    [
        ("bc", {"data": None}, "bc needs `data`"),
        ("bc", {"data": "nowhere"}, "no episode file at nowhere"),
        ("bc", {"data": games("cue")}, "no episodes of lbf_7x7_nolevels, only of cue"),
        ("bc", {"data": games(episodes=1, max_steps=2), "split": "test"}, "in the test half"),
        ("bc", {"steps": 1e5}, "takes no `steps`: set its `epochs`"),
        ("bc", {"teammates": "random"}, "takes no `teammates`"),
        ("bc", {"relabel": True}, "features=false"),
        ("bc", {"epochs": 1e9}, "at most 100,000"),
        ("ippo", {}, "ippo takes no `data`"),
    ],
)
def test_mistakes_are_refused_before_a_folder_is_made(algo, options, message, tmp_path):
    with pytest.raises(aht.UserError, match=message):
        aht.train(algo, LBF, out=tmp_path / "run", **{"data": games(max_steps=2)} | options)
    assert not (tmp_path / "run").exists()


def test_episodes_without_people_are_refused():
    bots = Recording("diary", Diary(), (diary([0, 1], (False, False)),) * 4)
    with pytest.raises(aht.UserError, match="too few decisions by people"):
        BC().digest(Diary(), [bots])


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid(preset):
    for task in STUDY_OPTIONS if preset == "paper" else TEAM_TASKS:
        config = RunConfig.choose("bc", task, preset=preset)
        config.algorithm.check(config.game, None)
        config.check_budget()
        assert config.total_updates >= 10


@pytest.mark.slow
def test_the_rebuild_command_gives_a_shipped_model_again(tmp_path, capsys):
    aht.data("lbf", local=write_lbf(tmp_path / "upstream"), out=tmp_path / "data")
    rebuilding.main([str(tmp_path / "data"), str(tmp_path / "weights"), LBF])
    assert capsys.readouterr().out.count("kept seed") == 2
    for name in clones.SPLIT_OF:
        new, old = (
            read_arrays(clones.weights_file(LBF, name, folder))[1]
            for folder in (tmp_path / "weights", clones.WEIGHTS)
        )
        assert new["settings"].items() >= old["settings"].items()
        assert new["seed"] == np.argmax(new["self_play_by_seed"])
        losses = [notes["cloning_by_seed"]["validation_loss"] for notes in (new, old)]
        assert losses[0] == pytest.approx(losses[1], abs=0.01)


@pytest.mark.slow
def test_a_clone_of_real_hanabi_games_predicts_unseen_ones(tmp_path):
    aht.data("hanabi", local=shared("hanabi_ah2ac2_3p_val.safetensors"), out=tmp_path / "data")
    options = {"data": tmp_path / "data", "split": "all", "epochs": 5, "progress": False}
    run = aht.train("bc", {"name": "hanabi", "players": 3}, out=tmp_path / "run", **options)
    assert run.result["cloning"]["validation_accuracy"][0] > 0.3  # Guessing gives about 0.05.
