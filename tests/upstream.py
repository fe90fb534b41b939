"""The public data sets in their upstream formats, for tests."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from aht.human.sources.lbf import VARIANTS


def shared(name):
    if "AHT_TEST_DATA" not in os.environ:
        pytest.skip("AHT_TEST_DATA is not set")
    return Path(os.environ["AHT_TEST_DATA"]) / "human" / name


def trials_folder():
    """Where the original pickles are."""
    found = list((Path(__file__).parents[1] / ".data_cache").rglob("clean_train_trials.pickle"))
    if not found:
        pytest.skip("run tests/human/fetch_trials.py first")
    return found[0].parent


def lbf_parts(variant):
    """The tensors and the header of a variant's flat file. The archive has no session ids."""
    with np.load(shared("lbf_human.npz")) as archive:
        arrays = {key.split("/")[1]: archive[key] for key in archive if key.startswith(variant)}
    by_episode = ("agent_types", "step0_reconstructed", "step0_uncertain")
    header = {key: json.dumps(arrays.pop(key).tolist()) for key in by_episode}
    sizes = {"num_episodes": arrays["dones"].sum(), "num_timesteps": len(arrays["dones"])}
    return arrays, header | {"format": "flat"} | {key: str(n) for key, n in sizes.items()}


def write(path, arrays, header=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(arrays, path, header)
    return path


def write_lbf(folder):
    for variant in VARIANTS:
        write(folder / variant / "flat.safetensors", *lbf_parts(variant))
    return folder
