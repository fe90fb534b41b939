"""The replay buffer keeps each owner's latest rows, and never copies itself."""

import numpy as np
import torch

from aht.core.backend import load_backend
from aht.core.trees import tree_index, tree_map, tree_stack
from aht.learning.replay import Replay
from aht_envs.arrays import indices, namespace


def write(replay, counter):
    """Owner 0 gets three numbered rows, and owner 1 gets one."""
    xp = namespace(counter)
    width = replay.rows.shape[-1]
    numbers = xp.astype(3 * counter + indices(3, counter) + 1, xp.float32)
    rows = xp.broadcast_to(numbers[:, None], (3, width))
    return replay.add(0, rows).add(1, -rows[:1])


def program(backend, capacity, width, seeds=1):
    def step(state, noise):
        replay = write(*state)
        return (replay, state[1] + 1), replay.rows[1, replay.draw(1, noise), 0]

    empty = Replay.empty(np.zeros(width, np.float32), 2, capacity)
    noise = np.linspace(0.001, 0.999, 60, dtype=np.float32)
    by_seed = [((empty, np.int32(10 * seed)), noise) for seed in range(seeds)]
    return load_backend(backend).compile(step, *tree_stack(by_seed))


def test_rings_wrap_and_only_filled_rows_are_drawn(backend):
    running = program(backend, capacity=5, width=1)
    drawn = running.run(3)[-1, 0]
    replay = tree_index(running.state(), 0)[0]
    assert replay.rows[..., 0].tolist() == [[6, 7, 8, 9, 5], [-1, -4, -7, 0, 0]]
    assert (replay.size.tolist(), replay.cursor.tolist()) == ([5, 3], [4, 3])
    assert drawn.tolist() == [-1] * 20 + [-4] * 20 + [-7] * 20


def test_pytorch_writes_in_place():
    replay = tree_map(torch.tensor, Replay.empty(np.zeros(4, np.float32), 2, 5))
    assert write(replay, torch.tensor(0, dtype=torch.int32)).rows is replay.rows
    assert replay.rows[0, 2, 0] == 3


def test_jax_writes_in_place_even_with_several_seeds_on_a_core():
    running = program("jax", capacity=2048, width=1024, seeds=3)
    memory = running._step.memory_analysis()
    assert memory.temp_size_in_bytes < 2**17 < 2**24 <= memory.alias_size_in_bytes
    assert running.run(2).shape == (2, 3, 60)
    assert running.state()[0].rows[:, 0, 5, 0].tolist() == [6, 36, 66]
