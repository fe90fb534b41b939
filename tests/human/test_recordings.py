"""The episode format: what is saved comes back, replays exactly, or is refused."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import safetensors.numpy

import aht_envs
from aht import UserError
from aht.core.trees import tree_index
from aht.human.recordings import Recording, random_play
from aht.runs import recordings
from aht.runs.files import read_arrays, write_arrays
from aht.runs.recordings import gather_recordings, load_recording, save_recording
from aht_envs.lbf import Foraging
from support import LBF, Diary, assert_same


@dataclass(frozen=True)
class Gusty(Diary):
    """Its steps read noise."""

    spec = Diary.spec._replace(step_noise=1)

    def step(self, state, actions, noise):
        return super().step(state, actions ^ (noise < 0.5).astype(np.int32) * [1, 0], noise)


def played(task=LBF, episodes=3, **options):
    return random_play(task, aht_envs.make(task, **options), episodes)


def changed(recording, **fields):
    """The same, but for its last episode."""
    *others, last = recording.episodes
    return replace(recording, episodes=(*others, replace(last, **fields)))


@pytest.fixture
def file(tmp_path):
    save_recording(tmp_path / "games.safetensors", played(max_steps=20))
    return tmp_path / "games.safetensors"


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("lbf_12x12", {"max_steps": 30}),
        ("overcooked", {"layout": "XPXX/O..S/X.DX/XXXX", "max_steps": 30, "pot_reward": [1, 2]}),
        ("hanabi", {"players": 4}),
    ],
)
def test_a_recording_comes_back_whole(task, options, tmp_path):
    about = {"group": "Zoë, <b>", "split": "test", "notes": {"partner": "a\nb", "round": [1]}}
    before = replace(changed(played(task, **options), **about), credit="Theirs")
    save_recording(tmp_path / "a, é=.safetensors", before)
    after = load_recording(tmp_path / "a, é=.safetensors")
    assert (after.task, after.game, after.credit) == (task, before.game, "Theirs")
    for old, new in zip(before.episodes, after.episodes, strict=True):
        assert_same(*((e.first_state, e.actions, e.rewards) for e in (old, new)))
        assert all(getattr(old, key) == getattr(new, key) for key in (*about, "people"))


def test_replaying_together_equals_stepping_each_episode_alone():
    recording = played("hanabi", episodes=5)
    assert len({len(episode) for episode in recording.episodes}) > 2
    replay, row = recording.replay(), 0
    for number, episode in enumerate(recording.episodes):
        state = tree_index(episode.first_state, None)
        for actions in episode.actions:
            assert_same(tree_index(replay.states, row), tree_index(state, 0))
            state, row = recording.game.step(state, actions[None], np.zeros((1, 0)))[0], row + 1
        assert_same(tree_index(replay.last_states, number), tree_index(state, 0))
    assert np.flatnonzero(replay.ended).tolist() == (recording.offsets[1:] - 1).tolist()


def test_a_game_with_step_noise_replays_from_the_stored_noise(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "make", lambda task: Gusty())
    before = random_play("gusty", Gusty(), 2)
    save_recording(tmp_path / "file", before)
    after = load_recording(tmp_path / "file")
    assert_same(after.replay(), before.replay())
    with pytest.raises(UserError, match="another reward"):
        changed(after, noise=1 - after.episodes[-1].noise).replay()
    with pytest.raises(UserError, match="its noise must have shape"):
        changed(after, noise=None)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"actions": np.full((4, 2), 6)}, "integers from 0 to 5"),
        ({"actions": np.zeros((4, 3), int)}, r"shape \[steps, 2\]"),
        ({"actions": np.zeros((0, 2), int)}, "no steps"),
        ({"split": "val"}, "split must be 'train', 'test' or empty, not 'val'"),
        ({"people": (True,)}, "one flag for each"),
        ({"first_state": played("lbf_12x12", 1, max_steps=1).episodes[0].first_state}, "arrays"),
        ({"rewards": np.eye(4, 2, -2)}, "Episode 2 .* at step 2, the rules give another reward"),
        ({"rewards": np.full((4, 2), np.nan)}, "another reward"),
        ({"actions": np.zeros((5, 2), int), "rewards": np.zeros((5, 2))}, "record goes on"),
    ],
)
def test_a_wrong_episode_is_refused_and_not_saved(fields, message, tmp_path):
    with pytest.raises(UserError, match=message):
        save_recording(tmp_path / "file", changed(played(max_steps=4), **fields))
    assert not list(tmp_path.iterdir())


def test_a_truncated_or_altered_file_is_refused(file):
    whole = file.read_bytes()
    for size in (0, 5, 200, len(whole) - 1):
        file.write_bytes(whole[:size])
        with pytest.raises(UserError, match="is damaged"):
            load_recording(file)
    file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    with pytest.raises(UserError, match="do not match their checksum"):
        load_recording(file)


def test_another_rule_version_is_refused(file, monkeypatch):
    monkeypatch.setattr(Foraging, "version", 2)
    with pytest.raises(UserError, match=r"under version 1 of the rules .* is version 2"):
        load_recording(file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade aht"),
        ({"task": "chess"}, "Unknown task"),
        ({"task": "cramped_room"}, "not in the episode format"),
        ({"task": "lbf_12x12"}, "first state has other arrays"),
        ({"episodes": [{}]}, "not in the episode format"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(change, message, file):
    arrays, notes = read_arrays(file)
    write_arrays(file, arrays, notes | change)
    with pytest.raises(UserError, match=message):
        load_recording(file)


def test_a_folder_gives_the_files_of_the_task_and_another_game_is_refused(file):
    save_recording(file.with_name("more.safetensors"), played(episodes=2, max_steps=9))
    save_recording(file.with_name("cards.safetensors"), played("hanabi", players=3))
    safetensors.numpy.save_file({"obs": np.zeros(1)}, file.with_name("upstream.safetensors"))
    again = file.parent / ".." / file.parent.name / file.name
    found = gather_recordings([file.parent, again], LBF, aht_envs.make(LBF))
    assert [len(recording) for recording in found] == [3, 2]
    assert all(isinstance(recording, Recording) for recording in found)
    with pytest.raises(UserError, match="no episodes of lbf_7x7_levels, only of lbf_7x7_nolevels"):
        gather_recordings([file], "lbf_7x7_levels", aht_envs.make("lbf_7x7_levels"))
    with pytest.raises(UserError, match="of hanabi with players=2, only of hanabi with players=3"):
        gather_recordings([file.parent], "hanabi", aht_envs.make("hanabi"))
    with pytest.raises(UserError, match="`aht data` converts it"):
        gather_recordings([file.with_name("upstream.safetensors")], LBF, aht_envs.make(LBF))
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(UserError, match="truncated"):
        gather_recordings([file.parent], LBF, aht_envs.make(LBF))
