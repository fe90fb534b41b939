"""Compile a step for many seeds and spread them over the devices."""

import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from platformdirs import user_cache_path

from aht.backends.jax import control, helpers, host
from aht.core.backend import Step
from aht.core.trees import first_leaf, named_leaves, tree_concat, tree_index, tree_map, tree_stack
from aht_envs.errors import UserError

SEEDS = "seeds"
MAX_HELPERS = 2
"""CPU cores that may share one seed's minibatches. More have not been measured."""
MIN_SHARED_BATCH = 768
USABLE_MEMORY = 0.8
MAX_QUEUED = 4
"""Steps queued ahead. XLA's CPU threads block on a full queue, which deadlocks helpers."""
MAX_LOOPED_BYTES = 2**24
"""A CPU's loop over seeds copies their states. Larger ones, such as replay buffers, take turns."""


def configure(*, cache: bool) -> None:
    """One CPU device per core, and a cache of compiled programs. The user's own choices stand."""
    if jax.config.values["jax_num_cpu_devices"] < 0:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        try:
            jax.config.update("jax_num_cpu_devices", cores)
        except RuntimeError:
            raise UserError("Call aht.configure() before JAX computes anything.") from None
    if not cache:
        jax.config.update("jax_enable_compilation_cache", False)
    elif jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("aht") / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def describe() -> dict[str, Any]:
    devices = jax.local_devices()
    about: dict[str, Any] = {"devices": f"{len(devices)} × {devices[0].device_kind}"}
    if memory := devices[0].memory_stats():
        about["device_peak_mb"] = memory["peak_bytes_in_use"] // 2**20
    return about


class ShardedProgram:
    """Each device owns a share of the seeds, padded to fit, and never waits for the others.

    Spare CPU cores become helpers: they repeat a seed's rollout and split its gradients. An
    accelerator vectorises its seeds, in as few waves as its memory allows.
    """

    def __init__(
        self, step: Step, state: Any, constants: Any, *, exact: bool = False, batch: int = 0
    ) -> None:
        self._seeds = first_leaf((state, constants)).shape[0]
        self._exact = exact
        self._double = any(x.dtype == np.float64 for _, x in named_leaves((state, constants)))
        mesh, by_seed = _mesh(self._seeds, batch), PartitionSpec(SEEDS)
        padded = np.arange(self._seeds + -self._seeds % mesh.shape[SEEDS]) % self._seeds
        size = sum(x.nbytes for _, x in named_leaves(state)) // self._seeds
        in_turns = control.on_cpu() and size > MAX_LOOPED_BYTES
        self._turns = padded.reshape(-1, mesh.shape[SEEDS] if in_turns else len(padded))
        self._sharding = NamedSharding(mesh, by_seed)

        self.load(state, constants)
        own, room = self._turns.shape[1] // mesh.shape[SEEDS], _room(mesh.devices.flat[0])
        self._step, self.wave = self._compile(step, None), own
        while (need := self._step.memory_analysis().temp_size_in_bytes) > room:
            if self.wave == 1:
                raise UserError(
                    f"One seed needs {need // 2**20:,} MB, and the device has {room / 2**20:,.0f}."
                )
            self.wave = max(1, int(self.wave * room / need))
            self._step = self._compile(step, self.wave)

    def _compile(self, step: Step, wave: int | None) -> Any:
        def step_all(state: Any, constants: Any) -> Any:
            return control.map_here(lambda one: step(*one), (state, constants), wave)

        mesh, by_seed = self._sharding.mesh, self._sharding.spec
        sharded = jax.shard_map(
            step_all, mesh=mesh, in_specs=by_seed, out_specs=by_seed, check_vma=False
        )
        with self._precision():
            lowered = jax.jit(sharded, donate_argnums=0).lower(self._state, self._constants)
            return lowered.compile(_cpu_options(mesh) if control.on_cpu() else None)

    def load(self, state: Any, constants: Any) -> None:
        with self._precision():
            shares = (tree_index((state, constants), seeds) for seeds in self._turns)
            self._waiting = deque(jax.device_put(share, self._sharding) for share in shares)
            self._state, self._constants = self._waiting.popleft()

    def run(self, count: int) -> Any:
        outputs = []
        for _ in self._turns:
            outputs.append(self._run_turn(count))
            self._waiting.append((self._state, self._constants))
            self._state, self._constants = self._waiting.popleft()
        return tree_index(tree_concat(outputs, axis=1), np.s_[:, : self._seeds])

    def _run_turn(self, count: int) -> Any:
        # Calls are queued without waiting, so a block of any length reuses the one program.
        outputs = []
        with self._precision():
            for _ in range(count):
                self._state, output = self._step(self._state, self._constants)
                outputs.append(output)
                if len(outputs) > MAX_QUEUED:
                    jax.block_until_ready(outputs[-MAX_QUEUED - 1])
                if host.host_failed():
                    break
        host.raise_host_error(outputs[-1])
        return tree_stack([tree_map(np.array, output) for output in outputs])

    def state(self) -> Any:
        states = [self._state, *(state for state, _ in self._waiting)]
        copies = [tree_map(np.array, state) for state in states]
        return tree_index(tree_concat(copies), slice(self._seeds))

    @contextmanager
    def _precision(self) -> Iterator[None]:
        products = "highest" if self._exact else None
        with jax.enable_x64(self._double), jax.default_matmul_precision(products):
            yield


def _room(device: Any) -> float:
    """The bytes that one step's temporary arrays may take. A CPU states no limit."""
    memory = device.memory_stats()
    return USABLE_MEMORY * (memory["bytes_limit"] - memory["bytes_in_use"]) if memory else math.inf


def _mesh(seeds: int, batch: int) -> Mesh:
    devices = jax.local_devices()
    owners = min(seeds, len(devices))
    worth_sharing = control.on_cpu() and batch >= MIN_SHARED_BATCH
    team = min(len(devices) // owners, MAX_HELPERS) if worth_sharing else 1
    return Mesh(np.reshape(devices[: owners * team], (owners, team)), (SEEDS, helpers.AXIS))


def _cpu_options(mesh: Any) -> dict[str, Any]:
    # Level 1 still vectorises; higher levels compile for longer and run no faster.
    options: dict[str, Any] = {
        "xla_cpu_prefer_vector_width": 512,
        "xla_backend_optimization_level": 1,
    }
    if mesh.size > 1:  # Each core has its own work, and handing slivers to others only stalls it.
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return options
