"""Layers and the optimiser against outside oracles, and seeds spread over devices."""

import jax
import numpy as np
import optax
import pytest
from flax import linen as nn

from aht.algorithms import FCP, IPPO, TrajeDi
from aht.core.agent import Inputs
from aht.core.backend import Adam, Learner, load_backend
from aht.core.networks import GRU, MLP
from aht.core.trees import tree_index, tree_map
from support import LBF, assert_same, call, call_compiled, make_job, train

SMALL = {"num_envs": 16, "num_steps": 128, "num_minibatches": 2}


def test_gru_and_its_gradient_equal_flax(backend):
    random, size = np.random.default_rng(0), 5
    shapes = {k[4:]: w.shape for k, w in GRU(3, 2, size).layout.items() if k.startswith("gru.")}
    params = {name: random.normal(size=shape).astype("f4") / 2 for name, shape in shapes.items()}
    params |= {"memory": random.normal(size=(4, size)).astype("f4")}
    params |= {"x": random.normal(size=(7, 4, size)).astype("f4")}
    start = random.random((7, 4)) < 0.3

    def flax_loss(p):
        kernels, hidden, biases = (
            jax.numpy.split(p[name], 3, -1)
            for name in ("input_kernel", "hidden_kernel", "input_bias")
        )
        cell = {
            f"i{g}": {"kernel": k, "bias": b}
            for g, k, b in zip("rzn", kernels, biases, strict=True)
        }
        cell |= {f"h{gate}": {"kernel": kernel} for gate, kernel in zip("rzn", hidden, strict=True)}
        cell["hn"]["bias"] = p["candidate_bias"]
        memory, total = p["memory"], 0
        for x, is_start in zip(p["x"], start, strict=True):
            memory, _ = nn.GRUCell(size).apply({"params": cell}, memory * ~is_start[:, None], x)
            total += (memory**3).sum()
        return total

    def our_gradient(p, start):
        def loss(p, start):
            total = (load_backend(backend).gru(p, p["memory"], p["x"], start)[1] ** 3).sum()
            return total, total[None]

        return load_backend(backend).gradient(loss, {k: p[k] for k in params}, start)

    gradient, (total,) = call(backend, our_gradient, params, start)
    expected, by_name = jax.jit(jax.value_and_grad(flax_loss))(params)
    assert total == pytest.approx(float(expected), abs=1e-5)
    np.testing.assert_allclose(
        gradient, np.concatenate([by_name[k].ravel() for k in params]), atol=1e-5
    )


def test_adam_equals_a_plain_optax_chain(backend):
    random = np.random.default_rng(0)
    gradients = random.normal(size=(4, 6)) * [[3], [1e-6], [0], [0.1]]
    weights = random.normal(size=6)

    def steps(constants):
        learner, gradients, rate = constants
        for gradient in gradients:
            for active in (rate > 0, rate < 0):  # A step without samples must change nothing.
                learner = load_backend(backend).adam(learner, gradient, Adam(rate, 1.0), active)
        return learner

    ours = call_compiled(backend, steps, (Learner.fresh(weights), gradients, np.array(0.01)))
    with jax.enable_x64(True):
        oracle = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(0.01, eps=1e-5))
        state = oracle.init(weights)
        for gradient in gradients:
            change, state = oracle.update(gradient, state)
            weights = weights + np.array(change)
    np.testing.assert_allclose(ours.weights, weights, rtol=0, atol=1e-13)
    assert ours.steps == 4


@pytest.mark.parametrize(("network", "gain"), [(MLP(15, 6), 2**0.5), (GRU(15, 6), 2)])
def test_initial_weights_are_orthogonal_with_the_stated_gains(network, gain):
    params = network.unflatten(network.initial_weights(np.random.default_rng(0), np.float64))
    for name, expected in [("actor.0", gain), ("actor.out", 0.01), ("critic.out", 1)]:
        np.testing.assert_allclose(np.linalg.svdvals(params[f"{name}.kernel"]), expected)
        assert not params[f"{name}.bias"].any()


@pytest.mark.parametrize("greedy", [False, True])
def test_illegal_actions_get_probability_zero(backend, greedy):
    network, random = MLP(2, 3, greedy=greedy), np.random.default_rng(0)
    params = network.unflatten(network.initial_weights(random, np.float32))
    params["actor.out.bias"] = np.float32([50, 1, 0])
    inputs = Inputs(np.zeros((200, 2), "f4"), np.tile([False, True, True], (200, 1)), *[None] * 4)
    decision = call(backend, network.act, params, (), inputs, random.random((200, 3), "f4"))
    expected = [0, 1, 0] if greedy else [0, np.e / (1 + np.e), 1 / (1 + np.e)]
    np.testing.assert_allclose(decision.probabilities[0], expected, rtol=1e-6)
    assert set(decision.action) == ({1} if greedy else {1, 2})


@pytest.mark.parametrize("kind", [MLP, GRU])
def test_skipping_fixed_inputs_changes_no_output_or_gradient(backend, kind):
    random = np.random.default_rng(0)
    seen = random.normal(size=(3, 4, 5)).astype("f4")
    seen[..., [0, 3]] = 0, 2
    inputs = Inputs(seen, np.ones((3, 4, 2), bool), np.zeros((3, 4), bool), *[None] * 3)

    def gradient(network):
        def loss(params, rows):
            _, features = network.encode(params, *rows)
            total = (
                network.value(params, features)
                * network.log_policy(params, features, rows[1].legal)[..., 0]
            )
            return total.sum(), total.flatten()

        def run(weights, *rows):
            return load_backend(backend).gradient(loss, network.unflatten(weights), rows)

        weights = network.initial_weights(np.random.default_rng(0), np.float32)
        return np.concatenate(call(backend, run, weights, network.initial_memory(4), inputs))

    plain = gradient(kind(5, 2, 8))
    np.testing.assert_allclose(
        gradient(kind(5, 2, 8, fixed_inputs=((0, 0), (3, 2)))), plain, atol=1e-5
    )
    assert abs(gradient(kind(5, 2, 8, fixed_inputs=((0, 0), (3, 1)))) - plain).max() > 1e-2


def test_a_seed_trains_alike_alone_and_among_others():
    """Alone, two cores split its minibatches; among three, the seeds are padded to four."""
    among, many = train(make_job(IPPO(**SMALL), LBF, 2, seeds=[2, 3, 4]))
    alone, one = train(make_job(IPPO(**SMALL), LBF, 2, seeds=[3]))
    assert_same(tree_index(many.tally, (slice(None), 1)), tree_index(one.tally, (slice(None), 0)))
    weights = among.state.learners[0].weights
    np.testing.assert_allclose(weights[1], alone.state.learners[0].weights[0], atol=1e-6)
    assert abs(weights[0] - weights[2]).max() > 0.1


def test_block_length_changes_nothing(backend):
    job = make_job(FCP(population_size=2, num_envs=4, num_steps=8), LBF, 3)
    program = job.compile(backend, job.init())
    pieces = tree_map(lambda *parts: np.concatenate(parts), program.run(1), program.run(2))
    assert_same((program.state(), pieces), train(job, backend))


def test_rates_and_run_length_are_not_compiled_in():
    def program_text(updates, **settings):
        job = make_job(IPPO(**SMALL, **settings), LBF, updates)
        return str(jax.make_jaxpr(job._update)(tree_index(job.init(), 0), job._constants(0)))

    assert program_text(3) == program_text(70, lr=0.5, gamma=0.1, ent_coef=0.3, clip_eps=0.7)
    assert program_text(3) != program_text(3, update_epochs=3)


def test_members_train_alike_on_one_core_and_split_over_two():
    """Alone, two cores each take some of three members; among two seeds, none is spare."""
    method = TrajeDi(**SMALL, population_size=3, ego_envs=0, hidden_size=8)
    alone, among = (train(make_job(method, "cue", 2, seeds))[0] for seeds in ([3], [3, 4]))
    np.testing.assert_allclose(
        alone.state.members.weights[0], among.state.members.weights[0], atol=1e-5
    )


@pytest.mark.parametrize("wanted", [0, 1, 4, 9, 10])
def test_a_sparse_gradient_equals_the_dense_one(backend, wanted):
    def both(params, x):
        def loss(params, x):
            return ((params["w"] * x[:, None]) ** 2).sum(), x.sum()[None]

        ours = load_backend(backend)
        return ours.sparse_gradient(loss, params, x, x > 0, 4), ours.gradient(loss, params, x)

    x = np.random.default_rng(0).permutation(
        np.float32(np.arange(1, 11) * (np.arange(10) < wanted))
    )
    assert_same(*call(backend, both, {"w": np.float32([1, 2])}, x))
