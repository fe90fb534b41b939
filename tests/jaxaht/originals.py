"""Random networks laid out as JaxAHT saves them, and what each computes, written plainly."""

import numpy as np
import orbax.checkpoint as ocp
from flax import linen as nn
from scipy.special import expit, softmax

import aht_envs
from aht.core.agent import Inputs
from aht.core.trees import tree_index
from support import call


def save(folder, tree, **storage):
    path = folder / "saved_train_run"
    ocp.Checkpointer(ocp.PyTreeCheckpointHandler(**storage)).save(path, tree)
    return path


class Drawer:
    def __init__(self, task, axes=(), seed=0):
        spec = aht_envs.make(task).spec
        self.inputs, self.actions = spec.observation_size, spec.num_actions
        self.axes, self.random = axes, np.random.default_rng(seed)

    def array(self, *shape, scale=0.3, mean=0.0):
        return self.random.normal(mean, scale, (*self.axes, *shape)).astype(np.float32)

    def dense(self, inputs, outputs):
        kernel = self.array(inputs, outputs, scale=inputs**-0.5)
        return {"kernel": kernel, "bias": self.array(outputs)}

    def numbered(self, *sizes):
        return {f"Dense_{number}": self.dense(*size) for number, size in enumerate(sizes)}

    def mlp(self, critics=1, partners=0, wide=12):
        actor = [(self.inputs, wide), (wide, wide), (wide, self.actions)]
        critic = [(self.inputs + partners, wide), (wide, wide), (wide, 1)]
        return {"params": self.numbered(*actor, *critic * critics)}

    def rnn(self, wide=8):
        cell = {side + gate: self.dense(wide, wide) for side in "ih" for gate in "rzn"}
        del cell["hr"]["bias"], cell["hz"]["bias"]
        heads = [(wide, wide), (wide, self.actions), (wide, wide), (wide, 1)]
        layers = self.numbered((self.inputs, wide), *heads)
        return {"params": layers | {"ScannedRNN_0": {"GRUCell_1": cell}}}

    def s5(self, blocks=2, body="body_layers", wide=10, size=6):
        layers = {"encoder_0": self.dense(self.inputs, wide), "encoder_1": self.dense(wide, size)}
        for head, outputs in (("action", self.actions), ("value", 1)):
            layers[f"{head}_{body}_0"] = self.dense(size, wide)
            layers[f"{head}_{body}_1"] = self.dense(wide, wide)
            layers[f"{head}_decoder"] = self.dense(wide, outputs)
        layers["s5"] = {f"layers_{block}": self._block(size) for block in range(blocks)}
        return {"params": layers}

    def _block(self, size):
        states = size // 2
        seq = {
            # Training may push an eigenvalue past zero, where our own S5 would clip it.
            "Lambda_re": self.array(states, scale=0.01, mean=np.linspace(-0.5, 0.2, states)),
            "Lambda_im": self.array(states, scale=2),
            "B": self.array(states, size, 2),
            "C": self.array(size, states, 2),
            "D": self.array(size),
            "log_step": self.array(states, 1, mean=-1),
        }
        norm = {"scale": self.array(size, mean=1), "bias": self.array(size)}
        glu = {"out1": self.dense(size, size), "out2": self.dense(size, size)}
        return {"seq": seq, "norm": norm} | glu


def _through(layers, names, x, activation):
    """The last layer is linear."""
    for name in names:
        y = x @ layers[name]["kernel"][: x.shape[-1]] + layers[name]["bias"]
        x = activation(y)
    return y


def _leaky(x):
    return np.where(x > 0, x, 0.01 * x)


def _s5_block(block, x):
    seq, norm = block["seq"], block["norm"]

    def normalised(x):
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-6) * norm["scale"] + norm["bias"]

    eigenvalues = seq["Lambda_re"].astype(float) + 1j * seq["Lambda_im"]
    decay = np.exp(eigenvalues * np.exp(seq["log_step"][:, 0]))
    write, read = seq["B"] @ [1, 1j], seq["C"] @ [1, 1j]
    state, outputs = 0, []
    for u in normalised(x):
        state = decay * state + (decay - 1) / eigenvalues * (u @ write.T)
        outputs.append(2 * (state @ read.T).real + seq["D"] * u)
    y = normalised(np.stack(outputs))
    g = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
    return x + _through(block, ["out1"], g, np.abs) * expit(_through(block, ["out2"], g, np.abs))


def expected(layers, seen, legal, activation="tanh"):
    """Probabilities and values over one episode of observations [T, B, O]."""
    x, bend = seen.astype(float), {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}[activation]
    dense = [f"Dense_{number}" for number in range(6)]
    heads = dense[:3], dense[3:]
    if "s5" in layers:
        x, bend = _leaky(_through(layers, ["encoder_0", "encoder_1"], x, _leaky)), _leaky
        for block in layers["s5"].values():
            x = _s5_block(block, x)
        heads = [sorted(n for n in layers if n.startswith(head)) for head in ("action", "value")]
    elif "ScannedRNN_0" in layers:
        x, heads = bend(_through(layers, dense[:1], x, bend)), (dense[1:3], dense[3:5])
        cell = {"params": {"cell": layers["ScannedRNN_0"]["GRUCell_1"]}}
        x = np.asarray(nn.RNN(nn.GRUCell(x.shape[-1]), time_major=True).apply(cell, x))
    logits, values = (_through(layers, head, x, bend) for head in heads)
    return softmax(np.where(legal, logits, -np.inf), axis=-1), values[..., 0]


def episode(task, steps=5, envs=2):
    """Observations and masks [T, B, ...] of random play."""
    game, random, rows = aht_envs.make(task), np.random.default_rng(0), []
    state = game.reset(random.random((envs, game.spec.reset_noise), np.float32))
    for _ in range(steps):
        legal = game.legal(state)
        rows.append([x.reshape(2 * envs, -1) for x in (game.observe(state), legal)])
        actions = np.argmax(legal * random.random(legal.shape), axis=-1).astype(np.int32)
        state, _ = game.step(state, actions, np.zeros((envs, 0), np.float32))
    return tuple(map(np.stack, zip(*rows, strict=True)))


def computed(backend, policy, seen, legal):
    """What one of our networks gives for the same."""
    network, zeros = policy.agent, np.zeros(seen.shape[:2], np.int32)
    inputs = Inputs(seen, legal, zeros > 0, zeros, zeros[..., None], zeros)

    def run(params, memory, inputs):
        _, features = network.encode(params, memory, inputs)
        return network.log_policy(params, features, inputs.legal), network.value(params, features)

    memory = network.initial_memory(seen.shape[1])
    log_policy, values = call(backend, run, policy.params, memory, inputs)
    return np.exp(log_policy), values


def bias(tree, *index):
    """An array that tells one network of a stack from the others."""
    return tree_index(tree, index)["params"]["Dense_2"]["bias"]
