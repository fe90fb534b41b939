"""What a backend provides, and how one is found."""

import importlib.util
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from array_api_compat import is_torch_array

from aht_envs.arrays import Array
from aht_envs.errors import UserError
from aht_envs.names import resolve

BACKENDS = ("jax", "torch")
ADAM_DECAYS = (0.9, 0.999)
LAYER_NORM_EPS = 1e-6

Params: TypeAlias = dict[str, Array]
Step: TypeAlias = Callable[[Any, Any], tuple[Any, Any]]
Loss: TypeAlias = Callable[[Params, Any], tuple[Array, Array]]


class Adam(NamedTuple):
    rate: Array
    max_norm: Array
    """The gradient is first scaled by min(1, max_norm / norm)."""
    eps: float = 1e-5


class Learner(NamedTuple):
    """One network's weights as a flat vector, with Adam's state."""

    weights: Array
    first_moment: Array
    second_moment: Array
    steps: Array

    @classmethod
    def fresh(cls, weights: np.ndarray) -> "Learner":
        return cls(weights, np.zeros_like(weights), np.zeros_like(weights), np.zeros((), np.int32))


class Program(Protocol):
    """A step function compiled for a batch of seeds, with their states on the device."""

    def run(self, count: int) -> Any:
        """Take `count` steps and wait for them. Gives NumPy outputs, [count, seed, ...]."""

    def state(self) -> Any:
        """A NumPy copy of the states, [seed, ...]."""

    def load(self, state: Any, constants: Any) -> None:
        """Go on from other NumPy arguments of the same shapes, without compiling again."""


class Backend(Protocol):
    """The few operations that the array API lacks. Each backend is a module that has them."""

    def configure(self, *, cache: bool) -> None:
        """Set the process-wide options that make this backend fastest."""

    def describe(self) -> dict[str, Any]:
        """The `devices` in use and, on an accelerator, their `device_peak_mb` so far."""

    def asarray(self, array: np.ndarray) -> Array:
        """A copy on this backend's default device."""

    def to_numpy(self, array: Array) -> np.ndarray: ...

    def put(self, array: Array, index: tuple[Array, ...], values: Array) -> Array:
        """`array[index] = values`, in place, for rows [K, ...] at K different places.

        Consumes `array`, and gives what it has become.
        """

    def compile(
        self, step: Step, state: Any, constants: Any, *, exact: bool = False, batch: int = 0
    ) -> Program:
        """Compile `step(state, constants) -> (state, output)`, which is written for one seed.

        Both arguments are NumPy trees with a leading seed axis. `exact` asks an accelerator for
        full-precision matrix products. `batch` is about how many samples a gradient step has.
        """

    def scan(
        self, step: Step, carry: Any, inputs: Any, *, reverse: bool = False
    ) -> tuple[Any, Any]:
        """Loop `step(carry, input) -> (carry, output)` over the leading axis; stack the outputs."""

    def associative_scan(self, combine: Callable[[Any, Any], Any], items: Any) -> Any:
        """Every prefix of the leading axis under `combine(earlier, later)`, in log depth."""

    def repeat(self, count: Array, step: Callable[[Array, Any], Any], carry: Any) -> Any:
        """Loop `step(index, carry) -> carry` a number of times that is not compiled in."""

    def vmap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Vectorise a pure function over the leading axis of all its arguments."""

    def map(self, function: Callable[[Any], Any], jobs: Any) -> Any:
        """Run independent jobs, stacked along the leading axis. They may take gradient steps."""

    def jit(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Compile a function of this backend's arrays, for one seed on one device."""

    def on_host(self, function: Callable[..., Any], like: Any, *arguments: Any) -> Any:
        """Call Python code on NumPy trees. Its result has the shapes and dtypes of `like`."""

    def random_words(self, key: tuple[Array, Array], counter: Array, blocks: int) -> Array:
        """`aht.core.noise.threefry` of (counter, 0…blocks−1): int32 [2 · blocks]."""

    def dense(self, x: Array, kernel: Array, bias: Array) -> Array:
        """x @ kernel + bias."""

    def activation(self, name: str, x: Array) -> Array: ...

    def log_softmax(self, logits: Array) -> Array: ...

    def layer_norm(self, x: Array, scale: Array, bias: Array) -> Array:
        """Over the last axis, with `LAYER_NORM_EPS`."""

    def stop_gradient(self, x: Array) -> Array: ...

    def gru(
        self, params: Mapping[str, Array], memory: Array, x: Array, start: Array
    ) -> tuple[Array, Array]:
        """Run a GRU over x [T, B, F], zeroing memory [B, H] before each step that is a `start`.

        Gives the last memory and the outputs [T, B, H]. See `aht.core.networks.GRU` for `params`.
        """

    def lstm(
        self, params: Mapping[str, Array], memory: Array, x: Array, start: Array
    ) -> tuple[Array, Array]:
        """Like `gru`, with memory [B, 2H]: h, then c. See `aht.core.networks.LSTM`."""

    def gradient(self, loss: Loss, params: Params, rows: Any) -> tuple[Array, Array]:
        """The flat gradient, in the order of `params`, and the statistics of `loss(params, rows)`.

        Loss and statistics must be sums over the leading axis of `rows`, so that the backend may
        spread the rows over cores.
        """

    def sparse_gradient(
        self, loss: Loss, params: Params, rows: Any, wanted: Array, tile: int
    ) -> tuple[Array, Array]:
        """`gradient` at the cost of the `wanted` rows only, taken about `tile` at a time.

        The other rows, and rows of zeros, must add nothing.
        """

    def adam(self, learner: Learner, gradient: Array, settings: Adam, active: Array) -> Learner:
        """Clip the gradient and take a step, or change nothing unless `active`.

        Consumes `learner`.
        """


@cache
def load_backend(name: str) -> Backend:
    """Import a backend. Nothing else imports JAX or PyTorch, so a run pays for only one."""
    return importlib.import_module(f"aht.backends.{require_backend(name)}")


def require_backend(name: str) -> str:
    """A backend's proper name, if its library is installed."""
    name = resolve("backend", name, BACKENDS)
    if name == "torch" and importlib.util.find_spec(name) is None:
        raise UserError(
            "The torch backend needs PyTorch, which is not installed. "
            'Run `pip install ".[torch]"` in your clone of aht.'
        )
    return name


def backend_of(array: Array) -> Backend:
    """The backend that made an array."""
    return load_backend("torch" if is_torch_array(array) else "jax")
