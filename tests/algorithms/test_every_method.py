"""What every method promises. Parity, tested apart, carries these from PyTorch over to JAX."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pytest

import aht
import aht.backends.torch as reference
from aht.algorithms.presets import PRESETS
from aht.core.algorithm import ALGORITHMS
from aht.learning.objective import Objective
from aht.learning.samples import replay
from aht.runs import loop
from aht.runs.config import RunConfig
from aht.runs.lifecycle import plan
from aht_envs.arrays import pick
from aht_envs.overcooked import STUDY_OPTIONS
from aht_envs.toys import Cue
from support import LBF, METHODS, TEAM_TASKS, assert_same_run, make_job, train

EGOS = [name for name in METHODS if ALGORITHMS[name].needs_teammates]
GENERATORS = [name for name in METHODS if name not in EGOS]
PHASED = ["comedi", "cole", "rotate", "minimax"]
QUICK = {"preset": "smoke", "progress": False}
BENCHMARK = [LBF, "lbf_12x12", "cramped_room", "coord_ring", "mini-hanabi"]


def tiny(name, task="cue", updates=4, **settings):
    """A choice with at least this many updates in each phase, and rollouts of 5 steps."""
    choice = {"name": name, "num_steps": 5, "hidden_size": 8, **settings}
    if name in ("rotate", "minimax"):
        choice["ego"] = {"num_steps": 5, "hidden_size": 8}
    config = RunConfig.choose(choice, task, preset="smoke")
    steps = 10
    while True:
        with suppress(aht.UserError):
            phases = replace(config, steps=steps).phases
            if all(phase.updates >= updates for phase in phases if phase.method != "measure"):
                return choice | {"steps": steps}
        steps = int(steps * 1.2)


def tiny_job(name, game, **settings):
    algorithm = RunConfig.choose(tiny(name, **settings), "cue", preset="smoke").algorithm
    return make_job(algorithm, game, 3, teammates=["random"] * algorithm.needs_teammates)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in METHODS),
        ("ippo", {"share_parameters": False}),
        ("rotate", {"regret": "per_trajectory"}),
        ("trajedi", {"ego_envs": 0}),
        ("cole", {"solver": "returns"}),
    ],
    ids=str,
)
def test_reported_steps_equal_a_count_inside_the_game(name, settings):
    counted = []

    @dataclass(frozen=True)
    class Counting(Cue):
        def step(self, state, actions, noise):
            counted.append(len(actions))
            return super().step(state, actions, noise)

    job = tiny_job(name, Counting(), **settings)
    assert train(job, "torch")[1].tally.steps.sum() == sum(counted) == job.total_steps


@pytest.mark.parametrize("name", METHODS)
def test_replay_reproduces_every_rollout_before_its_first_gradient_step(name, monkeypatch):
    """All networks are recurrent, and episodes of 8 steps run across rollouts of 5."""
    gaps, without_memory, seen = [], [], []

    def spy(gradient):
        def checked(objective, weights, rows, member=None, *others):
            member = member if others else None
            if not any(o is objective and m == member for o, m in seen):
                seen.append((objective, member))
                network, samples = objective.network, objective.samples
                own = samples.member == (member or 0)
                for found, memory in ((gaps, samples.memory), (without_memory, samples.memory * 0)):
                    log_policy, value, _ = replay(
                        network, network.unflatten(weights), samples._replace(memory=memory)
                    )
                    log_gap = abs(pick(log_policy, samples.action) - samples.log_probability)
                    found.append(float(((log_gap + abs(value - samples.value)) * own).max()))

        def call(*arguments):
            checked(*arguments)
            return gradient(*arguments)

        return call

    for method in ("gradient", "member_gradient"):
        monkeypatch.setattr(Objective, method, spy(getattr(Objective, method)))
    recurrent = {} if name in ("liam", "meliba") else {"network": "gru"}
    train(tiny_job(name, "cue", **recurrent), "torch")
    assert max(gaps) < 1e-5 < 1e-4 < max(without_memory)


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *((name, "torch") for name in METHODS),
        *(
            pytest.param(name, "jax", marks=[] if name == "minimax" else pytest.mark.slow)
            for name in METHODS
        ),
    ],
)
def test_resuming_within_and_between_phases_changes_no_bit(name, backend, tmp_path, monkeypatch):
    def interrupt(rows):
        # JAX traces again at each resume, so it stops less often: mid-phase and at an end.
        if backend == "torch" or rows[-1]["update"] in (2, 4, whole.config.total_updates - 2):
            stops.append(rows[-1]["update"])
            raise KeyboardInterrupt

    options = {"teammates": "random" if name in EGOS else None, "backend": backend, **QUICK}
    whole, stops = aht.train(tiny(name), "cue", out=tmp_path / "whole", **options), []
    monkeypatch.setattr(loop, "MAX_BLOCK", 1)
    with pytest.raises(KeyboardInterrupt):
        aht.train(tiny(name), "cue", out=tmp_path / "broken", loggers=interrupt, **options)
    resumed = None
    while resumed is None:
        with suppress(KeyboardInterrupt):
            resumed = aht.resume(tmp_path / "broken", loggers=interrupt, progress=False)
    assert len(stops) >= 2
    assert_same_run(whole, resumed)


@pytest.mark.parametrize("name", PHASED)
def test_a_phased_method_compiles_two_programs_however_many_members_it_has(name, monkeypatch):
    compiled, compile = [], reference.compile
    monkeypatch.setattr(
        reference, "compile", lambda *a, **k: compiled.append(1) or compile(*a, **k)
    )
    job = tiny_job(name, "cue", population_size=5).shortened(1)
    population = job.outputs(train(job, "torch")[0])["population"][0]
    assert len(compiled) == 2
    assert len(np.unique(population.params[0]["actor.0.kernel"], axis=0)) == 5


def test_the_budget_of_a_phased_run_cannot_be_raised(tmp_path):
    run = aht.train(tiny("minimax"), "cue", backend="torch", out=tmp_path, **QUICK)
    with pytest.raises(aht.UserError, match="spread over phases"):
        aht.resume(run.path, steps=1e5)
    assert aht.load(run.path).result == run.result


@pytest.mark.parametrize(
    ("generator", "ego"),
    [
        pytest.param(generator, ego, marks=[] if i % len(EGOS) == j else pytest.mark.slow)
        for i, generator in enumerate(GENERATORS)
        for j, ego in enumerate(EGOS)
    ],
)
def test_any_generator_composes_with_any_ego_and_both_serve_as_teammates(generator, ego, tmp_path):
    options = {"backend": "torch", "seeds": 1, **QUICK}
    first, second = tiny(generator, updates=1), tiny(ego, updates=1)
    run = aht.run("cue", teammates=first, ego=second, episodes=2, out=tmp_path / "run", **options)
    assert 0 <= run.result["heldout"]["score"] <= 1
    assert run.result.get("reads_teammate_actions", False) == (ego == "meliba")
    assert ("past actions" in (run.path / "report.html").read_text()) == (ego == "meliba")
    assert (run.config.algorithm.priority is not None) == (generator == "mep" and ego != "ppo_br")
    outputs = [
        p for p in run.path.rglob("*.safetensors") if p.stem not in ("state", "test_returns")
    ]
    again = aht.train(
        tiny("ppo_ego", updates=1), "cue", teammates=outputs, out=tmp_path / "again", **options
    )
    assert len(again.populations[0]) >= len(outputs) >= 2


def test_a_joint_method_is_its_own_ego(tmp_path):
    run = aht.run(
        "cue", ego=tiny("rotate", lr=0.3), backend="torch", episodes=2, out=tmp_path, **QUICK
    )
    assert len(run.result["heldout"]["seeds"]) == 2
    assert np.shape(run.result["cross_play"]["returns"]) == (2, 2, 2)
    assert RunConfig.from_dict(run.config.to_dict()) == run.config
    assert {"return", "cross_play_return", "self_play_return"} <= set(run.metrics[0])
    assert [row["phase"] for row in run.metrics[:: 2 * 4]][:2] == [0, 1]
    last = [row for row in run.metrics if row["seed"] == 0 and row["episodes"]][-1]
    assert last["phase"] == 3
    assert None not in run.result["final_return"]
    shown = [aht.render("cue", agents=a, backend="torch") for a in (run.path, run.agents[0])]
    assert shown[0] == shown[1] != aht.render("cue", agents=run.populations[0], backend="torch")


def test_an_ego_uses_priorities_with_a_finished_mep_run_and_meliba_is_labelled(tmp_path):
    options = {"backend": "torch", **QUICK}
    mep = aht.train(tiny("mep", updates=1), "cue", out=tmp_path / "mep", **options)
    ego = aht.train(
        tiny("meliba", updates=1), "cue", teammates=mep, out=tmp_path / "ego", **options
    )
    assert ego.config.algorithm.priority == 1
    assert aht.score(ego, "cue", episodes=2, backend="torch")["reads_teammate_actions"]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("brdiv", {"population_size": 100, "hidden_size": 4096}, "population_size × the"),
        ("meliba", dict.fromkeys(("num_steps", "anchors", "horizon"), 4096), "anchors × horizon"),
        ("mep", {"population_size": 100, "network": "gru", "num_envs": 64}, "population_size²"),
        ("rotate", {"ego_share": 1}, "between 0 and 1"),
        ("rotate", {"ego": {"LR": -1}}, "ego.lr must be at least 0"),
        ("rotate", {"ego": "liam"}, "ego is a group"),
        ("paired", {"ego": {"num_minibatches": 3}}, "ego.num_minibatches=3"),
        ("cole", {"payoff_episodes": 1000}, "payoffs take 96,000"),
        ("comedi", {"steps": 2000}, "3 phases share the budget"),
        ("lbrdiv", {"multiplier_lr": 1e39}, "at most 1e"),
        ("ppo_ego", {"network": "s5", "s5_size": 3}, "must be even"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(name, settings, message):
    teammates = "random" if name in EGOS else None
    with pytest.raises(aht.UserError, match=message):
        plan({"name": name, **settings}, "cue", teammates, steps=None, preset="smoke")


def lacks_symmetry(name, task):
    return name == "other_play" and not task.startswith(
        ("lbf", "hanabi", "mini", "sab", "recall", "cue")
    )


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("name", METHODS)
def test_every_preset_is_valid(name, preset):
    published = list(STUDY_OPTIONS) if name in ("ppo_bc", "pbt") else BENCHMARK
    tasks = published if preset == "paper" else TEAM_TASKS
    for task in tasks:
        teammates = "random" if name in EGOS else None
        unpublished = preset == "paper" and (
            name in ("mep", "e3t") or (name == "other_play" and task != "mini-hanabi")
        )
        if unpublished or lacks_symmetry(name, task):
            with pytest.raises(aht.UserError, match=r"gives no settings|has none"):
                plan(name, task, teammates, steps=None, preset=preset)
        else:
            assert plan(name, task, teammates, steps=None, preset=preset)[0].total_updates >= 10


@pytest.mark.slow
@pytest.mark.parametrize("task", [*TEAM_TASKS, {"name": "hanabi", "players": 3}], ids=str)
@pytest.mark.parametrize("name", METHODS)
def test_every_method_runs_on_every_task_or_is_refused(name, task):
    three = isinstance(task, dict)
    arguments = (tiny(name, task, updates=1), task, "random" if name in EGOS else None)
    if name in ("other_play", "brdiv", "lbrdiv") if three else lacks_symmetry(name, task):
        with pytest.raises(aht.UserError, match=r"^[^.]*\.$"):
            plan(*arguments, steps=None, preset="smoke")
        return
    config, teammates = plan(*arguments, steps=None, preset="smoke")
    job = config.job([teammates] if teammates else []).shortened(1)
    state, metrics = train(job, "torch")
    assert metrics.tally.steps.sum() == job.total_steps
    loop._check_finite(job, state, 0)
