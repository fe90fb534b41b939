import os
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from hypothesis import settings

import support  # noqa: F401  (notes which tasks are shipped)
from aht.core.backend import BACKENDS

# Two devices on any machine, so that sharding is always exercised.
jax.config.update("jax_num_cpu_devices", 2)
torch.set_num_threads(1)
settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Tests share compiled programs with each other and their subprocesses, not with the user."""
    cache = str(tmp_path_factory.mktemp("cache"))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
    os.environ["JAX_NUM_CPU_DEVICES"] = "2"
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(params=["numpy", *BACKENDS])
def library(request):
    return request.param


@pytest.fixture(scope="session")
def traces():
    """Loads one task's episodes as recorded from JaxAHT."""
    if "AHT_TEST_DATA" not in os.environ:
        pytest.skip("AHT_TEST_DATA is not set")
    folder = Path(os.environ["AHT_TEST_DATA"]) / "conformance"
    return lambda task: dict(np.load(folder / f"{task}.npz"))
