"""JaxAHT's checkpoints become agents that act as the originals do."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorstore

import aht
from aht.cli.main import main
from aht.core.trees import tree_index, tree_map
from aht.runs.config import Task
from aht.runs.teammates import gather
from aht_envs.overcooked import LAYOUTS
from jaxaht.originals import Drawer, bias, computed, episode, expected, save
from support import LBF, play

SELF_PLAY = {"lbf_7x7_levels": [0.500, 0.498, 0.500], "lbf_12x12": [0.480, 0.486, 0.489]}


@pytest.fixture
def imported(tmp_path):
    """Imports, and reads the file back as `teammates=` would."""

    def run(source, task=LBF, **options):
        out = tmp_path / f"agents{len(list(tmp_path.iterdir()))}.safetensors"
        aht.import_jaxaht(source, task, out, **options)
        return gather(out, Task.choose(task))

    return run


@pytest.fixture
def refused(tmp_path):
    def run(source, message, task=LBF, **options):
        with pytest.raises(aht.UserError, match=message):
            aht.import_jaxaht(source, task, tmp_path / "out", **options)
        assert not (tmp_path / "out").exists()

    return run


@pytest.fixture(params=SELF_PLAY)
def published(request):
    if "AHT_TEST_DATA" not in os.environ:
        pytest.skip("AHT_TEST_DATA is not set")
    return Path(os.environ["AHT_TEST_DATA"]) / "jaxaht" / request.param


@pytest.fixture(scope="module")
def brdiv(tmp_path_factory):
    """Two seeds of three pairs, with four checkpoints each."""
    tree = {
        "final_params_conf": Drawer(LBF, (2, 3), seed=1).mlp(partners=3),
        "final_params_br": Drawer(LBF, (2, 3), seed=2).mlp(partners=3),
        "checkpoints_conf": Drawer(LBF, (2, 4, 3), seed=3).mlp(partners=3),
        "metrics": {"returns": np.zeros((2, 7)), "updates": 7},
    }
    return save(tmp_path_factory.mktemp("brdiv"), tree), tree


def biases(population):
    return population.banks[0].params["actor.out.bias"]


def test_real_checkpoints_give_jaxahts_probabilities_and_values(published, imported, backend):
    agents = imported(published / "saved_train_run", published.name)
    known = np.load(published / "expected.npz")
    assert len(agents) == 3
    for seed in range(3):
        odds, values = computed(
            backend, agents.policy(seed), known["obs"][None], known["mask"][None]
        )
        np.testing.assert_allclose(odds[0], known["probs"][seed], rtol=0, atol=1e-5)
        np.testing.assert_allclose(values[0], known["value"][seed], rtol=0, atol=1e-5)


def test_real_checkpoints_earn_their_self_play_returns(published, imported):
    agents, game = imported(published, published.name), Task.choose(published.name).game
    for seed, known in enumerate(SELF_PLAY[published.name]):
        returns = play(game, [agents.policy(seed)], agents.take([seed]), 512, "torch")
        # JaxAHT's figure has a standard error of at most 0.003.
        assert abs(returns.mean() - known) < 3 * np.hypot(0.003, returns.std() / 512**0.5)


@pytest.mark.parametrize("task", [LBF, "lbf_12x12", *LAYOUTS, "hanabi", "mini-hanabi"])
def test_every_mlp_acts_as_the_original_in_every_game(task, tmp_path, imported):
    draw, activation = Drawer(task, (2,)), "relu" if "hanabi" in task else "tanh"
    tree = {"plain": draw.mlp(), "double": draw.mlp(critics=2), "conditional": draw.mlp(partners=4)}
    source, steps = save(tmp_path, tree), episode(task)
    for key, networks in tree.items():
        policy = imported(source, task, key=key, activation=activation).policy(1)
        known = expected(tree_index(networks, 1)["params"], *steps, activation)
        for ours, theirs in zip(computed("torch", policy, *steps), known, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("task", "kind", "options"),
    [("mini-hanabi", "rnn", {}), ("cramped_room", "s5", {}), (LBF, "s5", {"body": "body"})],
)
def test_recurrent_networks_act_as_the_originals(task, kind, options, tmp_path, imported, backend):
    networks, steps = getattr(Drawer(task), kind)(**options), episode(task)
    source = save(tmp_path, {"final_params": networks})
    policy = imported(source, task, activation="relu").policy(0)
    known = expected(networks["params"], *steps, "relu")
    for ours, theirs in zip(computed(backend, policy, *steps), known, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "key", "places"),
    [
        ({}, "final_params_conf", list(np.ndindex(2, 3))),
        ({"indices": 1}, "final_params_conf", [(1, 0), (1, 1), (1, 2)]),
        (
            {"key": "Final_Params_BR", "indices": [[-1, 0], [0, 2]]},
            "final_params_br",
            [(-1, 0), (0, 2)],
        ),
        ({"key": "checkpoints_conf", "indices": [[0, 3, 1]]}, "checkpoints_conf", [(0, 3, 1)]),
    ],
)
def test_keys_and_indices_choose_the_networks(options, key, places, brdiv, imported):
    agents = imported(brdiv[0], **options)
    np.testing.assert_array_equal(biases(agents), [bias(brdiv[1][key], *at) for at in places])
    assert [name.rpartition("/")[2] for name in agents.names] == [f"{key} {at}" for at in places]


def test_an_open_ended_run_gives_its_partners_and_the_filled_part_of_its_buffer(tmp_path):
    partners, buffer = (Drawer(LBF, (3,), seed).mlp(critics=2) for seed in (1, 2))
    buffer = tree_map(lambda array: np.concatenate([array, 0 * array[:2]]), buffer)
    ego = {"final_params": Drawer(LBF).s5(), "final_buffer": {"params": buffer, "ages": np.ones(5)}}
    source = save(tmp_path, ({"final_params_conf": partners}, ego))
    default = aht.import_jaxaht(source, LBF, tmp_path / "partners")
    np.testing.assert_array_equal(biases(default.agents), bias(partners))
    assert set(default.other_keys) == {"ego.final_params", "ego.final_buffer"}
    kept = aht.import_jaxaht(source, LBF, tmp_path / "buffer", key="ego.final_buffer")
    np.testing.assert_array_equal(biases(kept.agents), bias(buffer)[:3])
    assert kept.empty_slots == 2


@pytest.mark.parametrize("storage", [{"use_ocdbt": False}, {"use_zarr3": True}])
def test_orbaxs_other_formats_are_read(storage, tmp_path, imported):
    networks = Drawer(LBF, (2,)).mlp()
    source = save(tmp_path, {"final_params": networks}, **storage)
    np.testing.assert_array_equal(biases(imported(source)), bias(networks))


def test_the_file_serves_as_ego_teammates_and_agents(brdiv, tmp_path, capsys):
    out = tmp_path / "my agents=1.safetensors"
    words = [str(brdiv[0]), f"task={LBF}", "indices=[[0,1],[1,1]]", "greedy=true", f"out={out}"]
    assert main(["import_jaxaht", *words]) == 0
    assert "(0, 1) to final_params_conf (1, 1); mlp 12 tanh, greedy" in capsys.readouterr().out
    short = {"name": LBF, "max_steps": 3}
    scores = aht.score(out, short, teammates=out, episodes=2, backend="torch")
    assert len(scores["teammates"]) == 2
    assert "in 3 steps" in aht.render(short, agents=out, backend="torch")
    assert main(["import_jaxaht", *words]) == 2
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "lbf_12x12"}, "reads 15 numbers and has 6 actions, but lbf_12x12 has 24 and 6"),
        ({"task": "levers"}, "but not levers"),
        ({"task": "hanabi"}, "add activation=relu"),
        ({"key": "metrics"}, "no key 'metrics', only .*final_params_br"),
        ({"indices": [2]}, r"leading axes \[2, 3\], so no index \[2\]"),
        ({"indices": [[0, 0, 0]]}, r"no index \[0, 0, 0\]"),
        ({"indices": [1, -1]}, "twice"),
        ({"indices": []}, "empty"),
        ({"indices": [0.5]}, "whole number"),
        ({"activation": "gelu"}, "Unknown activation"),
        ({"greedy": "maybe"}, "true or false"),
        ({"without": "comedi"}, "only when the source is a settings file"),
    ],
)
def test_wrong_options_are_refused(options, message, brdiv, refused):
    refused(brdiv[0], message, **options)


def test_networks_that_would_not_act_the_same_are_refused(tmp_path, refused):
    draw = Drawer(LBF, (2,))
    tree = {name: draw.mlp() for name in ("deeper", "diverged", "ragged")}
    tree["deeper"]["params"]["LayerNorm_0"] = {"scale": draw.array(12)}
    tree["diverged"]["params"]["Dense_1"]["kernel"][1, 0, 0] = np.nan
    tree["ragged"]["params"]["Dense_4"] = Drawer(LBF, (3,)).dense(12, 12)
    tree |= {"three": draw.s5(blocks=3), "half": draw.s5()}
    del tree["half"]["params"]["s5"]["layers_0"]["out1"]
    source = save(tmp_path, tree | {"final_params": {"policy": draw.mlp(), "encoder": draw.rnn()}})
    refused(source, "LIAM or MeLIBA")
    refused(source, "not those of JaxAHT's mlp", key="deeper")
    refused(source, r"not finite, in diverged \(1\)", key="diverged")
    refused(source, "different numbers of networks", key="ragged")
    refused(source, "S5_N_LAYERS=3", key="three")
    refused(source, "S5_ACTIVATION", key="half")


@pytest.mark.parametrize("pattern", ["_METADATA", "manifest.ocdbt", "d/*", "ocdbt.process_0/d/*"])
@pytest.mark.parametrize("harm", ["cut", "lost"])
def test_a_damaged_checkpoint_is_named(pattern, harm, tmp_path, refused):
    source = save(tmp_path, {"final_params": Drawer(LBF, (2,)).mlp(wide=32)})
    for file in source.glob(pattern):
        file.unlink() if harm == "lost" else file.write_bytes(file.read_bytes()[:40])
    refused(source, "saved_train_run is (damaged|not an Orbax checkpoint)")


@pytest.fixture
def loose(tmp_path):
    """A checkpoint with a folder for each array, and one such folder."""
    source = save(tmp_path, {"final_params": Drawer(LBF).mlp()}, use_ocdbt=False)
    return source, source / "final_params.params.Dense_0.kernel"


def test_a_lost_chunk_is_not_read_as_zeros(loose, refused):
    (loose[1] / "0.0").unlink()
    refused(loose[0], "damaged")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": [10**6, 10**6]}, "at most 1,000,000,000"),
        ({"chunks": [10**6, 10**6]}, "at most 1,000,000,000"),
        ({"dtype": "|O", "filters": [{"id": "pickle"}]}, "damaged"),
    ],
)
def test_absurd_or_pickled_arrays_are_not_read(change, message, loose, refused):
    header = loose[1] / ".zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | change))
    refused(loose[0], message)


def test_neither_names_nor_links_lead_out_of_the_folder(loose, tmp_path, refused):
    source, array = loose
    for folder in source.glob("final_params.*"):
        shutil.copytree(folder, tmp_path / folder.name)
    notes = source / "_METADATA"
    notes.write_text(notes.read_text().replace('"final_params"', '"../final_params"'))
    refused(source, "an array named '../final_params", key="../final_params")
    shutil.rmtree(array)
    array.symlink_to(tmp_path / array.name)
    refused(source, "link that leads out")


@pytest.mark.parametrize("place", ["inside/", "../outside/"])
def test_the_databases_index_does_not_lead_out_of_the_folder(place, loose, imported, refused):
    source, context = loose[0], tensorstore.Context()
    spec = {"driver": "ocdbt", "base": "memory://", "value_data_prefix": place}
    spec["config"] = {"max_inline_value_bytes": 0}
    database = tensorstore.KvStore.open(spec, context=context).result()
    for file in source.glob("final_params.*/*"):
        database[file.relative_to(source).as_posix()] = file.read_bytes()
    for name in database.base.list().result():
        file = Path(os.path.normpath(source / name.decode()))
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(database.base[name])
    assert any((source / place).iterdir())
    if place == "inside/":
        assert len(imported(source)) == 1
    else:
        refused(source, "damaged")
