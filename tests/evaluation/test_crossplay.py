import csv
import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aht
import aht_envs
from aht import Agent, Decision, Population, UserError, crossplay
from aht.cli.main import main
from aht.cli.show_crossplay import show_crossplay
from aht.core.networks import GRU
from aht.evaluation.crossplay import CrossPlay
from aht.evaluation.pairings import Rounds, cross_returns, play_matched_pairs
from aht.evaluation.suite import Entry, Suite
from aht.hosted.game import host_game
from aht.runs.config import Task
from aht.runs.suites.files import save_suite
from aht.runs.teammates import gather
from aht.teammates.catalogue import scripted, scripted_population
from aht.teammates.simple import always, untrained
from aht_envs import Outcome
from aht_envs.arrays import namespace, one_hot
from aht_envs.toys import Cue

LEVERS = ["always_0", "always_1", "always_2"]


@dataclass(frozen=True)
class Counter(Agent):
    """Pulls one lever after another, by a count that it keeps in its memory."""

    kind, noise_size = "counter", 0

    def initial_memory(self, players, dtype=np.float32):
        return np.zeros(players, np.int32)

    def act(self, params, memory, inputs, noise):
        xp, action = namespace(memory), memory % 3
        return Decision(
            action, xp.astype(one_hot(action, 3), xp.float32), memory + params["stride"]
        )


@dataclass(frozen=True)
class Ledger(Cue):
    """Three seats. Each round pays a seat the actions as a number in base 3, its own last, and a
    hundred times its seat's number."""

    @property
    def spec(self):
        return super().spec._replace(num_seats=3)

    def observe(self, state):
        seen = super().observe(state)
        return namespace(seen).concat([seen, seen[:, :1]], axis=1)

    def step(self, state, actions, noise):
        xp, over = namespace(actions), state.time == 7
        pay = actions + 3 * xp.roll(actions, 1, axis=1) + 9 * xp.roll(actions, 2, axis=1)
        pay = xp.astype(pay + 100 * xp.asarray([0, 1, 2]), xp.float32)
        return state._replace(time=state.time + 1), Outcome(pay, pay, over, over & ~over)


def mixed(*kinds):
    """Players by kind ("a" always pulls n; "c" counts by n), and the sum of each one's actions."""
    made = {"a": lambda n: always(n, 3), "c": lambda n: (Counter(), {"stride": np.int32(n)})}
    players = [Population.of(*made[kind](int(n))) for kind, n in kinds]
    sums = [8 * int(n) if kind == "a" else (np.arange(8) * int(n) % 3).sum() for kind, n in kinds]
    return Population.join(players), np.array(sums)


def lever_suite(folder, levers, responders=None):
    task = Task.choose("levers")
    names = [f"mate{index}" for index in range(len(levers))]
    teammates, answers = (
        Population.join([Population.of(*always(k, 3), n) for k, n in zip(ks, names, strict=True)])
        for ks in (levers, responders or levers)
    )
    bounds = (task.game.payoffs[lever] for lever in levers)
    entries = tuple(Entry(n, "scripted", "test", b, "") for n, b in zip(names, bounds, strict=True))
    save_suite(folder, Suite(task.name, task.game, entries, teammates, answers), task)
    return folder


def test_fixed_levers_give_the_identity(tmp_path, backend):
    result = crossplay(task="levers", suite=lever_suite(tmp_path, [0, 1, 2]), backend=backend)
    np.testing.assert_allclose(result.matrix, np.eye(3), atol=1e-6)
    assert (result.diagonal, result.off_diagonal) == pytest.approx((1, 0))
    assert (result.upsets, result.returns.shape) == ([], (3, 3, 64))


def test_a_duplicated_teammate_gives_a_block_of_ones_and_no_upset(tmp_path):
    result = crossplay(lever_suite(tmp_path, [1, 1, 2]), task="levers", backend="torch")
    np.testing.assert_allclose(result.matrix, [[1, 1, 0], [1, 1, 0], [0, 0, 1]], atol=1e-6)
    assert (result.off_diagonal, result.upsets) == (pytest.approx(1 / 3), [])


def test_a_row_that_does_better_with_anothers_responder_is_named(tmp_path, capsys):
    result = crossplay(task="levers", suite=lever_suite(tmp_path, [1, 2], [2, 2]), backend="torch")
    assert result.upsets == []
    folder = lever_suite(tmp_path / "swapped", [1, 2, 0], [2, 0, 0])
    result = crossplay(task="levers", suite=folder, backend="torch")
    np.testing.assert_allclose(result.matrix, [[0, 0, 0], [1, 0, 0], [0, 1, 1]], atol=1e-6)
    assert result.upsets == [("mate1", "mate0", pytest.approx(1), pytest.approx(0, abs=1e-9))]
    show_crossplay(result)
    printed = capsys.readouterr().out
    assert " 2 mate1 1.00 0.00 0.00" in printed
    assert "mate1: +1.000 ± 0.000 s.e. with column mate0" in printed


def test_an_upsets_error_is_that_of_the_paired_differences():
    returns = np.array([[[10, 20, 30, 40], [11, 23, 31, 43]], [[0] * 4, [1] * 4]], float)
    result = CrossPlay(("a", "b"), ("a", "b"), returns, np.zeros(4), paired=True)
    assert result.upsets == [("a", "b", 2, pytest.approx(3**-0.5))]
    assert replace(result, paired=False).upsets == []


def test_every_pair_of_mixed_kinds_is_seated_as_asked(backend):
    (rows, own), (columns, other) = mixed("c1", "a2", "c2"), mixed("a1", "c2", "a0", "c1", "a2")
    seats = np.array([2, 0, 0, 1, 2, 0, 0])
    returns = cross_returns(Ledger(), rows, columns, seats, backend, seed=0)
    np.testing.assert_array_equal(returns, own[:, None, None] + 12 * other[:, None] + 800 * seats)


def test_matched_pairs_of_mixed_kinds_come_back_in_their_order():
    (firsts, own), (others, other) = mixed("c1", "a2", "c2", "a0"), mixed("a1", "c2", "a0", "c1")
    seats, options = np.array([1, 1, 0]), {"watch": lambda _: (), "digest": lambda x: x.returns}
    returns = play_matched_pairs(Ledger(), firsts, others, seats, "torch", seed=0, **options)
    np.testing.assert_array_equal(returns, (own + 12 * other)[:, None] + 800 * seats)


def test_pairs_share_an_episodes_noise_and_seeds_and_episodes_do_not():
    game = aht_envs.make("recall")
    network = GRU.for_game(game, hidden_size=4)
    recurrent = Population.of(network, network.initial_params(np.random.default_rng(0)))
    players = Population.join([recurrent, untrained(game, 1), recurrent])
    first, again, other = (
        cross_returns(game, players, players, np.zeros(512, int), "torch", seed)
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(first[0, 0], first[2, 2])
    np.testing.assert_allclose(first.mean(axis=-1), 0.25, atol=0.07)  # Both guess a random bit.
    assert (first != other).mean() > 0.25
    assert len(np.unique(first[0, 0].reshape(8, -1), axis=0)) == 8


@given(st.lists(st.integers(0, 2), min_size=1, max_size=300), st.integers(1, 2000))
def test_rounds_give_every_episode_a_place_of_its_own_in_its_seat(seats, pairs):
    rounds = Rounds.plan(Ledger(), seats, pairs)
    assert np.tile(rounds.seats, rounds.total)[rounds.places].tolist() == seats
    assert len(set(rounds.places)) == len(seats)


def test_given_agents_yield_plain_returns_in_rows_and_columns():
    result = crossplay(LEVERS[:2], columns=LEVERS[::-1], task="levers", backend="torch")
    np.testing.assert_allclose(result.matrix, [[0, 0, 1], [0, 0.8, 0]])
    assert (result.columns, result.bounds, result.diagonal) == (tuple(LEVERS[::-1]), None, None)


@pytest.mark.slow
def test_a_run_brings_its_task_and_its_responders(tmp_path, capsys):
    algo = {"name": "brdiv", "population_size": 2}
    run = aht.train(algo, "levers", preset="smoke", backend="torch", out=tmp_path / "run")
    assert main(["crossplay", str(run.path), "backend=torch"]) == 0
    assert "Columns: 1 responder0, 2 responder1" in capsys.readouterr().out
    result = crossplay(run.path, backend="torch")
    assert result.rows + result.columns == ("teammate0", "teammate1", "responder0", "responder1")
    answers, mates = (run.path / f"{name}.safetensors" for name in ("responders", "population"))
    np.testing.assert_array_equal(
        result.returns, crossplay(mates, columns=answers, backend="torch").returns
    )


def test_the_command_takes_lists_of_names(capsys):
    words = ["[always_0,always_1]", "columns=[always_1,always_0]", "task=levers", "backend=torch"]
    assert main(["crossplay", *words]) == 0
    assert "Diagonal 0.000, off-diagonal 0.900" in capsys.readouterr().out


def test_a_large_matrix_is_drawn_without_its_figures():
    names = tuple(map(str, range(200)))
    figure = CrossPlay(names, names, np.eye(200)[..., None], np.zeros(1), paired=True).draw()
    assert not figure.axes[0].texts
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array(), np.eye(200))


def test_python_code_plays_too():
    result = crossplay([lambda seen, legal: 1, "always_2"], task="levers", backend="torch")
    np.testing.assert_allclose(result.matrix, np.diag([0.8, 0.6]))


def test_files_keep_names_as_text_and_are_never_overwritten(tmp_path):
    names = ["=1+1", "$\\nothing$ <b>, &"]
    players = Population.join([Population.of(*always(k, 3), n) for k, n in enumerate(names)])
    crossplay(players, task="levers", out=tmp_path, backend="torch")
    with (tmp_path / "crossplay.csv").open(encoding="utf-8-sig", newline="") as file:
        header, first, second = csv.reader(file)
    assert (header, first) == (["row", "'=1+1", names[1]], ["'=1+1", "1.0", "0.0"])
    assert float(second[2]) == pytest.approx(0.8)
    assert json.loads((tmp_path / "crossplay.json").read_text())["diagonal"] == pytest.approx(0.9)
    assert (tmp_path / "crossplay.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(UserError, match="already exists"):
        crossplay(players, task="levers", out=tmp_path, backend="torch")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": None}, "`task` is missing"),
        ({"task": None, "rows": "no/run"}, "no run folder or file at no/run"),
        ({"rows": None}, "no responders: name some with `columns`"),
        ({"rows": []}, "empty"),
        ({"rows": "always_9"}, "always_9"),
        ({"suite": "elsewhere"}, "not both"),
        ({"seat": 2}, "seat must be below 2"),
        ({"episodes": 3}, "does not divide"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"backend": "tensorflow"}, "backend"),
        ({"rows": untrained(Cue(), 257), "task": "cue"}, "rows must be at most 256"),
        ({"rows": untrained(Cue(), 40), "task": "cue", "episodes": 4096}, "limit of 4,194,304"),
        ({"out": __file__}, "must be a folder"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        crossplay(**{"rows": LEVERS, "task": "levers"} | options)


@pytest.mark.slow
def test_python_code_plays_a_host_game_inside_a_compiled_program():
    game, task = host_game(lambda: aht_envs.parallel_env("cue")), Task.choose("cue")
    players = gather([lambda seen, legal: 1, "always_2", "always_1"], task)
    returns = cross_returns(game, players, players.take([1, 0]), [0, 1, 1], "jax", 0)
    np.testing.assert_array_equal(returns, np.dstack([[[0, 8], [8, 0], [0, 8]]] * 3))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["lbf_7x7_nolevels", "coord_ring", "mini-hanabi"])
def test_the_backends_agree_on_scripted_and_learned_players(task):
    game = aht_envs.make(task)
    names = list(scripted(game))
    players = Population.join([scripted_population(game, names[::3]), untrained(game, 2)])
    on_jax, on_torch = (
        cross_returns(game, players, players, np.arange(4) % 2, backend, 0)
        for backend in ("jax", "torch")
    )
    assert on_jax.any()
    assert np.isclose(on_jax, on_torch).mean() > 0.97  # Rounding may tip a rare draw.
