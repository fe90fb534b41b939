"""Scoring and watching any players."""

import pytest
from PIL import Image

import aht
from aht.cli.main import main
from support import LBF

PAIR = "agents=[greedy_closest_avg,seq_agent_col]"


def test_render_gives_one_episode_as_text_a_frame_and_a_gif(tmp_path, capsys):
    words = ["render", f"task={LBF}", PAIR, "seed=3", "backend=torch"]
    assert main(words) == 0
    *boards, summary = capsys.readouterr().out.strip().split("\n\n")
    assert summary == f"Return 0.5 in {len(boards) - 1} steps."
    assert [board.count("F") for board in (boards[0], boards[-1])] == [3, 0]

    assert main([*words, f"out={tmp_path}/all.GIF"]) == 0
    assert main([*words, f"out={tmp_path}/one.png", "step=2"]) == 0
    film, frame = Image.open(tmp_path / "all.GIF"), Image.open(tmp_path / "one.png")
    assert 3 < film.n_frames <= len(boards)
    assert film.size == frame.size
    for mistake in (f"out={tmp_path}/one.png", f"out={tmp_path}/x.mp4", "step=999", "agents=[]"):
        assert main([*words, mistake]) == 2


def test_score_normalises_only_with_bounds():
    def score(**options):
        return aht.score("always_1", "levers", teammates=["always_1"], backend="torch", **options)

    assert (score()["score"], score()["bounds"]) == (pytest.approx(0.8), None)
    assert score(bounds={"always_1": 0.4})["score"] == pytest.approx(2)
    with pytest.raises(aht.UserError, match="'always_1' has no positive"):
        score(bounds={"always_0": 1})


def test_an_exercise_may_be_scored_with_its_training_teammate(tmp_path):
    quick = {"preset": "smoke", "backend": "torch", "steps": 256, "progress": False}
    run = aht.train("ppo_ego", "levers", teammates="always_0", out=tmp_path, **quick)
    assert aht.score(run, "levers", backend="torch")["trained_with"] == ["always_0"]


def test_given_teammates_that_the_ego_trained_with_are_named(tmp_path):
    quick = {"backend": "torch", "preset": "smoke", "steps": 256, "progress": False}
    task = {"name": "cramped_room", "max_steps": 5}
    ego = aht.train("ppo_ego", task, teammates="human_proxy", out=tmp_path, **quick)
    scores = aht.score(ego, task, teammates=["random", "human_proxy_greedy"], backend="torch")
    assert scores["trained_with"] == ["human_proxy_greedy"]
