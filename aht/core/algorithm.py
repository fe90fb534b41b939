"""What a training method is."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from aht.core.noise import Noise
from aht.core.population import Population
from aht_envs import Game
from aht_envs.arrays import Array
from aht_envs.names import Registry

State = TypeVar("State")


class Context(NamedTuple):
    """Everything about one seed's run that is not the algorithm's own state."""

    game: Game[Any]
    teammates: Population | None
    noise: Noise
    """Named by this seed and update; `noise.update` counts from 0."""
    total_updates: Array
    dtype: str
    """The precision of the weights."""


class Tally(NamedTuple):
    """What the collector counted. Tallies add up, field by field."""

    steps: Array
    episodes: Array
    """Episodes that ended."""
    returns: Array
    """The sum of their unshaped returns."""
    lengths: Array
    action_checksum: Array
    """Changes if any action does; parity compares it."""


class Metrics(NamedTuple):
    tally: Tally
    diagnostics: dict[str, Array]
    """Scalars, each logged as a curve."""


class Algorithm(ABC, Generic[State]):
    """A frozen dataclass of settings with pure methods, written for one seed.

    Settings of type `float` are traced: inside `update` they are arrays, so that changing one
    compiles nothing. All others are static.
    """

    name: ClassVar[str]
    needs_teammates: ClassVar[bool] = False
    trains_ego: ClassVar[bool] = True
    """Whether `outputs` has an "agent"."""
    num_steps: int
    """The steps that each env plays in one update."""

    @property
    @abstractmethod
    def steps_per_update(self) -> int: ...

    @property
    def gradient_batch(self) -> int:
        """About how many env steps one gradient step covers. It only guides the use of cores."""
        return 0

    @abstractmethod
    def check(self, game: Game[Any], teammates: Population | None) -> None:
        """Raise `UserError` if the settings cannot work. Runs before anything is compiled."""

    @abstractmethod
    def init(self, context: Context) -> State:
        """The first state, in NumPy, so that every backend starts from the same one."""

    @abstractmethod
    def update(self, context: Context, state: State) -> tuple[State, Metrics]:
        """Collect and learn once. Consumes `state`."""

    @abstractmethod
    def outputs(self, context: Context, state: State) -> dict[str, Population]:
        """What a NumPy state has produced: an "agent", a "population", or by-products."""


ALGORITHMS: Registry[type[Algorithm[Any]]] = Registry("algorithm")
AlgorithmType = TypeVar("AlgorithmType", bound=type[Algorithm[Any]])


def register_algorithm(algorithm: AlgorithmType) -> AlgorithmType:
    """Class decorator that makes a method available by its name."""
    ALGORITHMS.register(algorithm.name, algorithm)
    return algorithm
