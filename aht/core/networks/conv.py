"""The convolutional network of Carroll et al. (2019), on their planes of an Overcooked kitchen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params, backend_of
from aht.core.networks.base import Network
from aht.core.networks.layout import Layout, dense_layer
from aht_envs import Game, UserError
from aht_envs.arrays import Array, constant, namespace
from aht_envs.overcooked import Overcooked
from aht_envs.overcooked.layouts import FULL_POT, READY_POT

PLANES, FILTERS, DENSE_LAYERS, SLOPE = 20, 25, 3, 0.2
CONVOLUTIONS = ((5, 2), (3, 1), (3, 0))
"""Each one's size and padding."""


@register_agent
@dataclass(frozen=True)
class Conv(Network):
    """Three convolutions and three dense layers, with leaky ReLU, shared by actor and critic.

    A convolution's kernel is [size · size · channels, filters], ordered by row, column, channel.
    """

    kind, recurrent, head_layers = "conv", False, 0

    height: int = 0
    width: int = 0

    @classmethod
    def for_game(cls, game: Game[Any], **fields: Any) -> Self:
        if not isinstance(game, Overcooked):
            raise UserError(
                "network=conv reads the grid of an Overcooked kitchen, and this task has none."
            )
        return super().for_game(
            game, height=game.kitchen.height, width=game.kitchen.width, **fields
        )

    def fits(self, game: Game[Any]) -> bool:
        return isinstance(game, Overcooked) and super().fits(game)

    @cached_property
    def layout(self) -> Layout:
        layout: Layout = {}
        for layer, (size, _) in enumerate(CONVOLUTIONS):
            channels = FILTERS if layer else PLANES
            layout |= dense_layer(f"conv.{layer}", size * size * channels, FILTERS)
        flat = (self.height - 2) * (self.width - 2) * FILTERS
        for layer in range(DENSE_LAYERS):
            inputs = self.hidden_size if layer else flat
            layout |= dense_layer(f"trunk.{layer}", inputs, self.hidden_size)
        return layout | self.heads_layout(self.hidden_size, gain=2**0.5)

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Array]:
        seen = self.observation(params, inputs)
        xp, x = namespace(seen), self.planes(seen.reshape((-1, seen.shape[-1])))
        for layer, (size, padding) in enumerate(CONVOLUTIONS):
            kernel, bias = params[f"conv.{layer}.kernel"], params[f"conv.{layer}.bias"]
            x = _leaky(_convolve(x, kernel, bias, size, padding))
        x = xp.reshape(x, (*seen.shape[:-1], -1))
        for layer in range(DENSE_LAYERS):
            x = _leaky(self.dense(params, f"trunk.{layer}", x))
        return memory, x

    def planes(self, varying: Array) -> Array:
        """[B, height, width, 20] from the varying entries of B observations.

        In order: own and partner's place (2) and facing (8); pots, counters, onion piles, plate
        piles, serving cells; onions in a pot, time cooked; soups outside pots, plates, onions.
        """
        xp, (places, values) = namespace(varying), zip(*self.fixed_inputs, strict=True)
        fixed = xp.broadcast_to(
            constant(values, varying, varying.dtype), (len(varying), len(values))
        )
        order = constant(np.argsort([*self.varying, *places]), varying)
        whole = xp.concat([varying, fixed], axis=1)[:, order]
        seen = xp.unstack(xp.reshape(whole, (len(varying), self.height, self.width, -1)), axis=-1)

        pot, chef, plate, onion = seen[10], seen[0] + seen[1], seen[22], seen[23]
        soup, cooking = seen[21] * (1 - pot), seen[18] * pot
        # The observation shows bare counters only, and the time that a soup still needs.
        counter = seen[11] + (soup + plate + onion) * (1 - chef)
        cooked = xp.sign(cooking) * (FULL_POT - READY_POT - seen[20])
        stations = (pot, counter, seen[12], seen[14], seen[15])
        return xp.stack(
            [*seen[:10], *stations, seen[16] + cooking, cooked, soup, plate, onion], axis=-1
        )


def _convolve(x: Array, kernel: Array, bias: Array, size: int, padding: int) -> Array:
    """[B, H, W, C] to [B, H′, W′, F], with `padding` zeros on every side.

    A row of outputs is one dense layer on `size` rows of inputs, whose matrix repeats the kernel
    along a band. On grids this small, that is much faster than copying out every window.
    """
    xp, (batch, height, width, channels) = namespace(x), x.shape
    rows, columns = (side + 2 * padding - size + 1 for side in (height, width))
    x = xp.reshape(x, (batch, height, -1))
    border = [xp.zeros_like(x[:, :1])] * padding
    x = xp.concat([*border, x, *border], axis=1)
    strips = xp.concat([x[:, k : k + rows] for k in range(size)], axis=-1)

    band = np.stack([np.eye(width, columns, padding - k) for k in range(size)])
    taps = xp.reshape(kernel, (size, size, channels, -1))
    spread = xp.tensordot(taps, constant(band, x, x.dtype), axes=((1,), (0,)))
    matrix = xp.reshape(xp.permute_dims(spread, (0, 3, 1, 4, 2)), (strips.shape[-1], -1))
    y = backend_of(x).dense(strips, matrix, xp.concat([bias] * columns))
    return xp.reshape(y, (batch, rows, columns, -1))


def _leaky(x: Array) -> Array:
    return namespace(x).where(x > 0, x, SLOPE * x)
