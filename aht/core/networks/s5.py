"""S5 (Smith et al., 2023), with resets at episode starts (Lu et al., 2023).

Complex numbers are (real, imaginary) pairs of arrays, or those two halves side by side.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params, backend_of
from aht.core.networks.base import Network
from aht.core.networks.layout import Layout, Weight, dense_layer, within
from aht.core.trees import tree_concat, tree_index, tree_map
from aht_envs.arrays import Array, halves, namespace

Complex: TypeAlias = tuple[Array, Array]
BLOCKS = ("block0", "block1")
SLOWEST_DECAY = -1e-4
"""Re Λ stays below this, so that no state can grow without bound."""


@register_agent
@dataclass(frozen=True)
class S5(Network):
    """Two dense layers and two state-space blocks, shared by heads of leaky ReLU layers.

    u = LayerNorm(x)        Λ̄ = exp(ΛΔ)        B̄ = ((Λ̄ − 1) / Λ) ⊙ B
    s_t = (1 − start_t) Λ̄ ⊙ s_{t−1} + B̄ u_t        y = 2 Re(C s_t) + D ⊙ u_t
    g = GELU(LayerNorm(y))        x ← x + (W₁ g + b₁) ⊙ σ(W₂ g + b₂)
    """

    s5_size: int = 32
    """The width of the blocks; each has half as many complex states."""
    s5_head_layers: int = 1
    s5_clipped: bool = True
    """Whether Re Λ is held below `SLOWEST_DECAY`. Networks imported from JaxAHT leave it free."""

    kind = "s5"

    @property
    def head_layers(self) -> int:
        return self.s5_head_layers

    @cached_property
    def layout(self) -> Layout:
        size, wide = self.s5_size, self.hidden_size
        layout = dense_layer("embed.0", self.observation_size, wide)
        layout |= dense_layer("embed.1", wide, size)
        vectors = (
            "eigenvalues",
            "skip",
            "before.scale",
            "before.bias",
            "after.scale",
            "after.bias",
        )
        for block in BLOCKS:
            layout |= {f"{block}.{name}": Weight((size,)) for name in vectors}
            layout |= {f"{block}.{name}": Weight((size, size)) for name in ("write", "read")}
            layout |= {f"{block}.log_step": Weight((size // 2,))}
            layout |= dense_layer(f"{block}.value", size, size)
            layout |= dense_layer(f"{block}.gate", size, size)
        return layout | self.heads_layout(size, gain=2.0)

    def initial_params(self, random: np.random.Generator) -> Params:
        params, size = super().initial_params(random), self.s5_size
        eigenvalues, vectors = hippo(size)
        for block in BLOCKS:
            real, *parts = random.normal(size=(3, size, size)) / size**0.5
            write, read = vectors.conj().T @ real, (parts[0] + 1j * parts[1]) @ vectors
            drawn = {
                "eigenvalues": np.concatenate([eigenvalues.real, eigenvalues.imag]),
                "write": np.concatenate([write.real, write.imag]).T,
                "read": np.concatenate([read.real.T, read.imag.T]),
                "skip": random.normal(size=size),
                "log_step": random.uniform(np.log(0.001), np.log(0.1), size // 2),
                "before.scale": np.ones(size),
                "after.scale": np.ones(size),
            }
            params |= {f"{block}.{name}": value for name, value in drawn.items()}
        return params

    def initial_memory(self, players: int, dtype: Any = np.float32) -> tuple[np.ndarray, ...]:
        return tuple(np.zeros((players, self.s5_size), dtype) for _ in BLOCKS)

    def hidden(self, params: Params, name: str, x: Array, activation: str = "leaky_relu") -> Array:
        return super().hidden(params, name, x, activation)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        x = self.hidden(params, "embed.0", self.observation(params, inputs))
        x, backend, memories = self.hidden(params, "embed.1", x), backend_of(x), []
        for name, remembered in zip(BLOCKS, memory, strict=True):
            block = within(params, name)
            u = backend.layer_norm(x, block["before.scale"], block["before.bias"])
            states, y = _state_space(block, remembered, u, inputs.start, self.s5_clipped)
            y = backend.layer_norm(y, block["after.scale"], block["after.bias"])
            g = backend.activation("gelu", y)
            x = x + self.dense(block, "value", g) * self.hidden(block, "gate", g, "sigmoid")
            memories.append(states[-1])
        return tuple(memories), x


@cache
def hippo(size: int) -> tuple[np.ndarray, np.ndarray]:
    """One of each conjugate pair of the normal HiPPO matrix's eigenvalues, and their vectors."""
    roots = np.sqrt(np.arange(size) + 0.5)
    above = np.triu(np.outer(roots, roots), 1)
    frequencies, vectors = np.linalg.eigh(-1j * (above - above.T))
    return -0.5 + 1j * frequencies[: size // 2], vectors[:, : size // 2]


def _state_space(
    block: Params, memory: Array, u: Array, start: Array, clipped: bool = True
) -> tuple[Array, Array]:
    """Every s_t and y_t, in parallel over time."""
    xp, backend, no_bias = namespace(u), backend_of(u), namespace(u).zeros_like(block["skip"])
    real, imaginary = halves(block["eigenvalues"])
    real = xp.where(real < SLOWEST_DECAY, real, SLOWEST_DECAY) if clipped else real
    step = xp.exp(block["log_step"])
    shrink, angle, norm = xp.expm1(real * step), imaginary * step, real**2 + imaginary**2
    # Λ̄ − 1 is tiny for short steps, so it is formed without subtracting 1.
    change = (shrink * xp.cos(angle) - 2 * xp.sin(angle / 2) ** 2, (1 + shrink) * xp.sin(angle))
    gain = _times(change, (real / norm, -imaginary / norm))
    drive = _times(gain, halves(backend.dense(u, block["write"], no_bias)))
    decay = tree_map(lambda x: xp.where(start[..., None], 0.0, x), (1 + change[0], change[1]))

    first = _compose((tree_index(decay, 0), halves(memory)), tree_index((decay, drive), 0))[1]
    drive = tree_concat([tree_index(first, None), tree_index(drive, slice(1, None))])
    state = backend.associative_scan(_compose, (decay, drive))[1]
    output = backend.dense(xp.concat([state[0], -state[1]], axis=-1), block["read"], no_bias)
    return xp.concat(state, axis=-1), 2 * output + block["skip"] * u


def _compose(
    earlier: tuple[Complex, Complex], later: tuple[Complex, Complex]
) -> tuple[Complex, Complex]:
    """Two maps s ↦ a s + b in turn, as one."""
    carried, drive = _times(later[0], earlier[1]), later[1]
    return _times(later[0], earlier[0]), (carried[0] + drive[0], carried[1] + drive[1])


def _times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]
