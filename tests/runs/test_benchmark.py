"""The harness reports what it measured, and compares rightly. Nothing is held to a time."""

import json

import pytest

import aht
from aht.cli.main import main
from aht.runs.benchmark.measure import Cell, Timing, measure
from aht.runs.benchmark.results import Benchmark, read_peer
from aht.runs.benchmark.workloads import WORKLOADS, Workload

QUICK = "bench algo=ippo task=levers preset=smoke seeds=2 seconds=0 repeats=1"


def test_the_command_saves_its_figures_and_flags_a_regression(capsys, tmp_path):
    saved = tmp_path / "my times.json"
    assert main([*QUICK.split(), f"out={saved}"]) == 0
    stored, printed = json.loads(saved.read_text()), capsys.readouterr().out
    fast, slow = stored["timings"]
    assert [(t["backend"], t["steps"]) for t in (fast, slow)] == [("jax", 5120), ("torch", 5120)]
    assert f"{fast['steps_per_second']:,.0f}" in printed
    assert "** Estimated from fewer steps and 1 seed." in printed
    assert "cpu" in fast["machine"]["devices"]
    assert min(fast["peak_mb"], fast["compile_seconds"], slow["evaluate_seconds"]) > 0
    assert b"<svg" in saved.with_suffix(".svg").read_bytes()

    slow["train_seconds"] /= 1e6
    saved.write_text(json.dumps(stored))
    assert main([*QUICK.split(), "backend=torch", f"baseline={saved}"]) == 1
    assert "SLOWER" in capsys.readouterr().out


@pytest.mark.parametrize("seconds", [0, None])
def test_a_phased_method_is_timed_whole_or_by_kind_of_update(seconds):
    workload = Workload.of({"name": "minimax", "num_steps": 4, "steps": 2000}, "levers", "smoke")
    timing = measure(Cell(workload, 1, "torch", seconds, 1))
    assert timing.steps == 2 * (500 // 32 * 32 + 256)
    assert timing.estimated_from == ("" if seconds is None else "fewer steps")


def test_ratios_count_compiling_against_the_reference_only():
    def timing(backend, compiling, training):
        return Timing("w", 2, backend, 100, compiling, training, None, 1, "", {})

    fast, slow = timing("jax", 1, 4), timing("torch", 0, 50)
    benchmark = Benchmark((fast, slow), {("w", 2): 20}, (timing("jax", 9, 3),))
    assert benchmark.ratios(fast) == (10, 2.5, 0.75)
    assert benchmark.passed
    assert not Benchmark((fast,), baseline=benchmark.baseline, tolerance=0.2).passed


def test_a_peers_file_gives_medians_however_it_was_saved(tmp_path):
    lines = [json.dumps({"workload": "Step-LBF7", "seeds": 1, "steps_per_s": s}) for s in (1, 9, 2)]
    file = tmp_path / "peer.jsonl"
    file.write_text("\r\n\r\n".join(lines), "utf-8-sig")
    assert read_peer(file) == {("step_lbf7", 1): 2}
    file.write_text('{"workload": "w"}')
    with pytest.raises(aht.UserError, match="workload, seeds and steps_per_s"):
        read_peer(file)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("ippo_lbf7", (128, 128, 15, 8)),
        ("ippo_cramped", (32, 400, 15, 16)),
        ("liam_lbf7", (8, 128, 5, 4)),
        ("brdiv_lbf7", (8, 128, 15, 2)),
        ("s5_ego_lbf7", (8, 128, 10, 4)),
    ],
)
def test_the_workloads_do_as_much_as_jaxahts(name, sizes):
    method = WORKLOADS[name].job(1).algorithm
    assert (
        method.num_envs,
        method.num_steps,
        method.update_epochs,
        method.num_minibatches,
    ) == sizes
