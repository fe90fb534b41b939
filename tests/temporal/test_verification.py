"""Final satisfaction and NashConv: their known answers, and their way through a run."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import aht
from aht.cli.main import main
from aht.core.agent import Agent, Decision
from aht.core.networks import MLP
from aht.core.population import Policy, Population
from aht.evaluation import satisfaction
from aht.evaluation.heldout import Evaluation
from aht.evaluation.nashconv import OutOfReachError, exact_nashconv, learned_nashconv
from aht.evaluation.satisfaction import certify, half_width, play_profiles
from aht.runs.agents import save_agents
from aht.runs.config import RunConfig, Task
from aht.runs.files import read_arrays
from aht.runs.pairs import choose_pairs
from aht.runs.temporal_config import deviator_of
from aht.teammates.simple import always, uniform
from aht_envs import UserError, make, parallel_env
from aht_envs.arrays import namespace, one_hot
from aht_envs.objectives import monitored
from aht_envs.stag_hunt import HARE, STAG, StagHunt

HUNT = monitored(StagHunt())
SHORT = {"name": "stag_hunt", "horizon": 3}
TINY = {"backend": "torch", "progress": False, "preset": "smoke", "steps": 256}


def profile(*policies):
    return Population.join([Population.of(*p, f"final_seat{i}") for i, p in enumerate(policies)])


def verdicts(successes, episodes=1000):
    """[seed, episode, seat], from counts [seed, seat]."""
    return np.arange(episodes)[:, None] < np.array(successes)[:, None]


@pytest.mark.parametrize(("horizon", "chance"), [(20, 0.0909091), (3, 5 / 64)])
def test_uniform_players_satisfy_the_sustained_stag_as_often_as_they_should(horizon, chance):
    game, players = monitored(StagHunt(horizon)), [profile(uniform(2))]
    assert exact_nashconv(game, players, "torch")["satisfaction"] == [[pytest.approx(chance)] * 2]
    (played,) = play_profiles(game, dict(enumerate(players)), 6000, "torch")
    assert played.satisfied.mean() == pytest.approx(chance, abs=0.012)


def test_batches_and_seeds_get_fresh_episodes_and_one_seeds_profiles_are_paired(monkeypatch):
    monkeypatch.setattr(satisfaction, "MAX_ENVS", 40)
    game = monitored(StagHunt(3), reward_mode="handcrafted")
    hare, stag = (profile(uniform(2), always(action, 2)) for action in (HARE, STAG))
    played = play_profiles(game, {0: hare, 7: hare}, 79, "torch")
    played += play_profiles(game, {7: stag}, 79, "torch")
    other_seed, with_hare, with_stag = (one.returns[:, 0] for one in played)
    assert (other_seed != with_hare).any()
    assert len(with_hare) == 79
    assert (with_hare[:39] != with_hare[40:]).any()
    np.testing.assert_array_equal(with_stag, with_hare + 4 * (3 - with_hare / 3))


def test_a_threshold_of_nine_tenths_needs_947_successes_in_1000():
    found = certify(HUNT, verdicts([[947, 1000], [946, 1000], [0, 947]]), 0.05)
    assert found["half_width"] == pytest.approx(0.046808, abs=1e-6)
    assert (found["certified"], found["certified_runs"]) == ([True, False, False], 1)
    assert found["margin"] == pytest.approx([0.000192, -0.000808, -0.9], abs=1e-6)
    assert found["interval"][0][1] == pytest.approx([0.953192, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("comparator", "threshold", "certified"),
    [("<=", 0.1, [1, 1, 0]), ("<", 1, [1, 1, 1]), (">=", 0, [1, 1, 1]), (">", 0, [0, 1, 1])],
)
def test_a_comparator_uses_its_end_of_the_interval(comparator, threshold, certified):
    game = monitored(HUNT, comparators=comparator, thresholds=threshold)
    assert certify(game, verdicts([[0] * 2, [53] * 2, [54] * 2]), 0.05)["certified"] == certified


def test_episodes_that_satisfy_exclusive_objectives_are_counted():
    game = monitored(HUNT, exclusive_seats=[[0, 1]])
    assert certify(game, verdicts([[7, 900], [0, 900]]), 0.05)["exclusive_episodes"] == [7, 0]


def test_exact_nashconv_has_its_known_values(backend):
    players = [profile(policy) for policy in (uniform(2), always(HARE, 2), always(STAG, 2))]
    found = exact_nashconv(HUNT, players, backend)
    assert found["value"] == pytest.approx([0.318182, 0, 0], abs=1e-6)
    assert found["deviating"] == [[pytest.approx(0.25)] * 2, [0, 0], [1, 1]]
    assert found["satisfaction"][1:] == [[0, 0], [1, 1]]


@dataclass(frozen=True)
class Grudger(Agent):
    """Hunts the stag until its partner has hunted the hare twice."""

    kind = "grudger"
    noise_size = 1

    def initial_memory(self, players, dtype=np.float32):
        return np.zeros(players, np.int32)

    def act(self, params, memory, inputs, noise):
        xp = namespace(noise)
        hare = (inputs.others_previous_actions[:, 0] == HARE) & ~inputs.start
        memory = memory + xp.astype(hare, xp.int32)
        action = xp.astype(memory < 2, xp.int32)
        return Decision(action, xp.astype(one_hot(action, 2), xp.float32), memory)


@pytest.mark.parametrize("horizon", [3, 4])
def test_the_best_reply_to_a_partner_with_a_memory_equals_the_best_of_all_sequences(horizon):
    game = monitored(StagHunt(horizon), formulas="F both_stag & F both_hare; F unmirrored")
    best = 0
    for own in product((HARE, STAG), repeat=horizon):
        other = [int(own[:time].count(HARE) < 2) for time in range(horizon)]
        best |= {(HARE, HARE), (STAG, STAG)} <= set(zip(own, other, strict=True))
    found = exact_nashconv(game, [profile(always(STAG, 2), Policy(Grudger(), {}))], "torch")
    assert found["gains"] == [[best, 1]]
    assert best == (horizon == 4)


def test_an_exact_value_that_is_out_of_reach_says_why():
    with pytest.raises(OutOfReachError, match="limit of 50 steps"):
        exact_nashconv(HUNT, [profile(uniform(2))], "torch", limit=50)
    with pytest.raises(OutOfReachError, match="chance moves"):
        exact_nashconv(monitored(make("classic_2")), [profile(uniform(5))], "torch")


def test_learned_nashconv_sums_the_positive_parts_of_gains_and_of_their_ends():
    assert 2 * half_width(2, 50, 0.05) == pytest.approx(0.419, abs=5e-4)
    found = learned_nashconv(verdicts([[100, 500]]), verdicts([[400, 450]]), 0.05)
    width = found["half_width"]
    assert width == pytest.approx(0.094, abs=5e-4)
    assert found["value"] == pytest.approx([0.3])
    assert found["interval"] == [pytest.approx([0.3 - width, 0.25 + 2 * width])]


def saved_habits(path, task, *logits):
    """A file of networks that play each seat with these logits, whatever they see."""
    task = Task.choose(task)
    network, members = MLP.for_game(task.game), []
    for own in logits:
        params = network.unflatten(network.initial_weights(np.random.default_rng(0), np.float32))
        params["actor.out.kernel"][...], params["actor.out.bias"][...] = 0, own
        members.append(Policy(network, params))
    save_agents(path / "habits.safetensors", {0: profile(*members)}, task)
    return path / "habits.safetensors"


def test_a_handcrafted_run_always_reports_satisfaction_and_reads_it_from_the_monitor(tmp_path):
    hares = saved_habits(tmp_path, "stag_hunt", [40, 0], [40, 0])
    options = TINY | {"start": hares, "lr": 0, "verify": {"calculate_satisfaction": False}}
    result = aht.train("hc_ippo", "stag_hunt", out=tmp_path / "hc", **options).result
    assert result["final_return"] == [60]
    assert result["satisfaction"]["handcrafted_return"] == [[60, 60]]
    assert result["satisfaction"]["probability"] == [[0, 0]]

    plain = aht.train("ippo", "stag_hunt", out=tmp_path / "plain", **options)
    assert "satisfaction" not in plain.result
    with pytest.raises(UserError, match="no final satisfaction yet"):
        aht.report(plain, out=tmp_path / "report")


def test_learned_deviators_find_the_exact_gain_on_the_objective_reward(tmp_path):
    """The handcrafted reward would teach seat 0 to hunt the hare, which gains nothing."""
    task = {"name": "stag_hunt", "horizon": 2}
    start = saved_habits(tmp_path, task, [0, 0], [0, 0])
    verify = {"calculate_conv": True, "eval_episodes": 2000, "br_train_iters": 6}
    options = TINY | {"num_envs": 64, "num_steps": 4, "lr": 0.01, "anneal_lr": False}
    run = aht.train("hc_ippo", task, start=start, out=tmp_path / "run", verify=verify, **options)
    exact, learned = (run.result["nashconv"][kind] for kind in ("exact", "learned"))
    assert exact["value"][0] > 0.2
    assert learned["gains"][0] == pytest.approx(exact["gains"][0], abs=0.04)


@pytest.mark.parametrize(("threshold", "steps"), [(0.05, 5 * 256), (0.9, 4 * 256)])
def test_a_high_nashconv_buys_more_training_once(threshold, steps, tmp_path):
    verify = {"nashconv_auto_resume": True, "nashconv_auto_resume_threshold": threshold}
    verify |= {"br_train_iters": 1, "br_batch_steps": 24}
    options = TINY | {"steps": 1024, "num_envs": 64, "num_steps": 4, "lr": 1e-5}
    run = aht.train("ippo", SHORT, out=tmp_path, verify=verify, **options)
    assert run.result["env_steps"] == run.config.steps == steps
    assert ("auto_resumed" in run.result) == (steps > 1024)
    assert aht.resume(tmp_path, progress=False).result == run.result


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Of the handcrafted two, the one that starts from stag hunters is the stronger."""
    folder = tmp_path_factory.mktemp("runs")
    stags = saved_habits(folder, SHORT, [0, 40], [0, 40])
    for name, start in {"ippo": None, "hc_pr2_ippo": None, "hc_ippo": stags}.items():
        aht.train(name, SHORT, seeds=2, start=start, out=folder / name, **TINY)
    return folder


def test_eval_adds_learned_deviators_to_result_terminal_and_page(runs, tmp_path, capsys):
    folder = shutil.copytree(runs / "ippo", tmp_path / "run")
    assert set(aht.load(folder).result["nashconv"]) == {"exact"}
    words = ["episodes=30", "verify.calculate_conv_quick=true", "verify.br_batch_steps=24"]
    assert main(["eval", str(folder), *words]) == 0
    result = aht.load(folder).result
    assert result["satisfaction"]["episodes"] == result["nashconv"]["learned"]["episodes"] == 30
    assert len(result["nashconv"]["learned"]["value"]) == 1
    assert len(result["nashconv"]["exact"]["value"]) == 2
    for shown in (capsys.readouterr().out, (folder / "report.html").read_text()):
        assert "Seeds jointly certified: 0 of 2" in shown
        assert f"{result['nashconv']['exact']['value'][1]:.3f}" in shown


def test_the_comparison_marks_the_best_handcrafted_result_and_exports_without_it(runs, tmp_path):
    folders = [runs / name for name in ("ippo", "hc_pr2_ippo", "hc_ippo")]
    (section,) = aht.report(folders, out=tmp_path).sections
    charts = {part.name: part for part in section.parts}
    assert "The star is hc_ippo" in charts["satisfaction"].caption
    figure, without = (charts[name].draw() for name in ("satisfaction", "satisfaction_no_hc"))
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "ippo",
        "Best Handcrafted",
    ]
    stars = [
        [line.get_xydata().tolist() for line in own.axes[0].lines if line.get_marker() == "*"]
        for own in (figure, without)
    ]
    assert stars == [[[[256, 1]]], []]
    for name, methods in {"final": 3, "final_no_hc": 1}.items():
        rows = (tmp_path / "stag_hunt" / f"{name}.csv").read_text("utf-8-sig").splitlines()
        assert len(list(csv.DictReader(rows))) == methods
    assert (tmp_path / "stag_hunt" / "satisfaction_no_hc.pdf").read_bytes().startswith(b"%PDF")


def test_saved_agents_keep_their_monitors_and_refuse_others(runs):
    run = aht.load(runs / "ippo")
    saved = read_arrays(run.path / "agent.safetensors")[1]["monitors"]
    assert [monitor["table"] for monitor in saved] == [HUNT.monitors[0].table.tolist()] * 2
    first, second = run.profiles[0]
    assert (first.params["actor.0.kernel"] != second.params["actor.0.kernel"]).any()
    reworded = SHORT | {"formulas": "F (both_stag && X (both_stag && G ~unmirrored))"}
    assert "Monitors: q0" in aht.render(reworded, agents=run, backend="torch")
    with pytest.raises(UserError, match="holds agents for the objective"):
        aht.render(SHORT | {"formulas": "F(both_stag & X both_stag)"}, agents=run)


def test_render_seats_each_agent_of_a_profile(tmp_path):
    agents = saved_habits(tmp_path, SHORT, [0, 40], [40, 0])
    assert aht.render(SHORT, agents=agents, backend="torch").count("A: stag  B: hare") == 3


def test_formulas_come_from_the_command_line_and_stay_text(tmp_path, capsys):
    formulas = "task.formulas=G(both_hare -> !unmirrored); O both_stag <-> true"
    words = [formulas, "task.thresholds=[0.1,0.2]", "task.comparators=[>=,<]", "task.horizon=3"]
    words += ["algo.num_env_steps=256", "algo.num_runs=2", "preset=smoke", "backend=torch"]
    assert main(["train", "algo=ippo", "task=stag_hunt", *words, f"out={tmp_path}"]) == 0
    assert "Seat 1: Pr(O both_stag <-> true) < 0.2" in capsys.readouterr().out
    assert "O both_stag &lt;-&gt; true" in (tmp_path / "report.html").read_text()
    result = aht.load(tmp_path).result
    assert [by_seat[0] for by_seat in result["satisfaction"]["probability"]] == [1, 1]
    assert result["env_steps"] == 256


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("algo=ippo task=stag_hunt task.formulas=F(both_stag", "malformed at position 12"),
        ("algo=ippo_cer task=levers", "needs a monitor for counterfactual replay"),
        ("algo=iql_cer task=stag_hunt task.temporally_extended=false", "must see theirs"),
        ("algo=ippo task=levers verify.calculate_conv=true", "needs a task with temporal"),
        ("algo=ippo task=stag_hunt calculate_conv=true", "Did you mean 'verify.calculate_conv'"),
        ("algo=ippo task=stag_hunt verify=true", "takes settings"),
        ("algo=ippo task=stag_hunt verify.eval_episodes=1e9", "at most 1,000,000"),
        ("algo=ippo task=stag_hunt algo.train_seats=[2]", "must be below 2"),
    ],
)
def test_mistakes_are_named_and_leave_no_folder(words, message, tmp_path, capsys):
    assert main(["train", *words.split(), "backend=torch", f"out={tmp_path / 'run'}"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_pettingzoo_env_that_emits_labels_is_judged_like_the_pure_game(tmp_path):
    aht.register_task("hosted_hunt", lambda: parallel_env("stag_hunt", horizon=3))
    task = {"name": "hosted_hunt", "formulas": "G unmirrored; F both_stag", "max_steps": 3}
    start = saved_habits(tmp_path, task, [0, 40], [40, 0])
    options = TINY | {"steps": 24, "num_envs": 4, "num_steps": 6, "lr": 0}
    run = aht.train("ippo_cer", task, start=start, out=tmp_path / "run", **options)
    assert run.result["satisfaction"]["probability"] == [[1, 0]]
    with pytest.raises(UserError, match="no objectives of its own"):
        Task.choose({"name": "hosted_hunt", "thresholds": 0.5})


@pytest.mark.slow
def test_the_example_of_a_game_with_objectives_is_learned(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "own_objectives.py"
    subprocess.run([sys.executable, example], cwd=tmp_path, check=True)
    (result,) = (json.loads(path.read_text()) for path in tmp_path.glob("runs/*/result.json"))
    assert result["satisfaction"]["certified"] == [True]


def test_a_policy_whose_odds_depend_on_its_noise_has_no_exact_value():
    config = RunConfig.choose({"name": "pr2_iql", "pr2_critic": "sampled"}, SHORT, preset="smoke")
    job = config.job()
    with pytest.raises(OutOfReachError, match="its own random draws"):
        exact_nashconv(config.game, job.outputs(job.init())["agent"], "torch")


def test_a_deviator_on_a_long_game_sees_enough_episodes_and_their_ends():
    config = RunConfig.choose("hc_ippo", "harvest")
    method = deviator_of(config.algorithm, config.game, 0, config.verification)
    assert config.verification.br_train_iters * method.steps_per_update >= 500 * 1000
    assert method.gamma == RunConfig.choose("ippo", "harvest").algorithm.gamma > 0.9


def test_a_profiles_agents_are_scored_only_in_their_own_seats(tmp_path):
    task = SHORT | {"formulas": "F both_stag; F both_hare"}
    agents = saved_habits(tmp_path, task, [0, 40], [40, 0])
    options = {"episodes": 2, "backend": "torch"}
    for seat, action in enumerate((STAG, HARE)):
        scores = aht.score(agents, task, teammates=always(action, 2), seat=seat, **options)
        assert scores["score"] == 1
    with pytest.raises(UserError, match="choose it with `seat`"):
        aht.score(agents, task, teammates="random", **options)
    with pytest.raises(UserError, match="choose it with `seat`"):
        aht.crossplay(agents, task=task, **options)
    pairs = choose_pairs(task, agents, None, Evaluation(seat=1), ("rows", "columns"))
    assert (pairs.names[0][-5:], pairs.responder_names[0][-5:]) == ("seat1", "seat0")


def test_conflicting_requests_are_refused_and_fuller_results_kept(runs, tmp_path):
    folder = shutil.copytree(runs / "ippo", tmp_path / "run")
    for keys in (
        {"split": "validation"},
        {"seat": 0},
        {"suite": ".", "verify": {"eval_episodes": 1}},
    ):
        with pytest.raises(UserError, match="own agents in every seat"):
            aht.eval(folder, **keys)
    with pytest.raises(UserError, match="turns off"):
        aht.eval(folder, verify={"calculate_conv": False, "calculate_conv_quick": True})
    short = {"br_train_iters": 1, "br_batch_steps": 24}
    full = aht.eval(folder, episodes=4, verify=short).result["nashconv"]
    quick = aht.eval(folder, episodes=4, verify=short | {"calculate_conv_quick": True})
    assert quick.result["nashconv"] == full
    assert "too few to find most deviations" in (folder / "report.html").read_text()
    with pytest.raises(UserError, match="certified with episodes=4"):
        aht.report(folder, runs / "hc_ippo", out=tmp_path / "report")


def test_the_paper_preset_has_the_published_budgets():
    checks = RunConfig.choose("ippo", "classic_3", preset="paper").verification
    assert (checks.eval_episodes, checks.br_train_iters, checks.br_batch_steps) == (96, 8, 1024)
