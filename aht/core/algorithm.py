"""What a training method is."""

import operator
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_map
from aht_envs import Game, UserError
from aht_envs.arrays import Array
from aht_envs.names import Registry

State = TypeVar("State")


class Phase(NamedTuple):
    """A stretch of updates of one kind. Phases that name the same method share one program."""

    updates: int
    steps_per_update: int
    method: str = "update"
    round: int = 0
    """Which member, generation or iteration it belongs to."""

    @classmethod
    def within(cls, steps: int, cost: int, method: str = "update", round: int = 0) -> "Phase":
        """As many updates of this cost as the budget pays for."""
        return cls(steps // cost, cost, method, round)


class Context(NamedTuple):
    """Everything about one seed's run that is not the algorithm's own state."""

    game: Game[Any]
    teammates: Population | None
    noise: Noise
    """Named by this seed and update; `noise.update` counts from 0 over the whole run."""
    done: Array
    """Updates made so far in this phase."""
    total_updates: Array
    """Updates in this phase."""
    round: Array
    dtype: str
    """The precision of the weights."""
    data: Any = None
    """What `Algorithm.digest` made of the run's recorded episodes."""

    def named(self, purpose: str) -> "Context":
        """The same, with independent noise."""
        return self._replace(noise=self.noise.named(purpose))

    def of_member(self, member: Array) -> "Context":
        return self._replace(noise=self.noise.of_member(member))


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

    def plus(self, other: "Tally") -> "Tally":
        return tree_map(operator.add, self, other)

    def steps_only(self) -> "Tally":
        """For play that counts towards the budget, but whose episodes are not to be logged."""
        return self._replace(
            episodes=self.episodes * 0, returns=self.returns * 0, lengths=self.lengths * 0
        )


class Metrics(NamedTuple):
    """A later phase may leave out names that the first one gives, but may add none."""

    tally: Tally
    """All steps, and the episodes behind the run's `return`."""
    diagnostics: dict[str, Array]
    """Scalars, each logged as a curve."""
    streams: dict[str, Tally] | None = None
    """Other episodes, logged as `<name>_return`."""


class Algorithm(ABC, Generic[State]):
    """A frozen dataclass of settings with pure methods, written for one seed.

    Settings of type `float` are traced: inside `update` they are arrays, so that changing one
    compiles nothing. All others are static.
    """

    name: ClassVar[str]
    needs_teammates: ClassVar[bool] = False
    default_teammates: ClassVar[str | None] = None
    """Whom it trains with if it needs teammates and is given none."""
    sets_bounds: ClassVar[bool] = False
    """Whether it may train with test teammates: its ego estimates a bound, and is never scored."""
    in_numpy: ClassVar[bool] = False
    """Whether `update` is plain NumPy code, whatever the backend. It is then outside parity."""
    needs_data: ClassVar[bool] = False
    """Whether it learns from recorded episodes, and so plays no env steps."""
    num_steps: int
    """The steps that each env plays in one update."""
    seat: int | None = None
    """The only seat that the ego trains in, if it is pinned."""

    @property
    @abstractmethod
    def steps_per_update(self) -> int: ...

    @property
    def trains_ego(self) -> bool:
        """Whether `outputs` has an "agent"."""
        return True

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

    def started_from(self, context: Context, state: State, start: Population) -> State:
        """A fresh NumPy state with the weights of a saved agent. May raise `UserError`."""
        raise UserError(f"{self.name} cannot start from a saved agent.")

    def digest(self, game: Game[Any], recordings: Any) -> Any:
        """Recorded episodes as NumPy arrays, for `context.data`. May raise `UserError`."""
        return None

    def phases(self, game: Game[Any], steps: int) -> list[Phase]:
        """How a budget of env steps is spent. By default, all of it on `update`."""
        return [Phase.within(steps, self.steps_per_update)]

    def after_phase(self, context: Context, state: State, phase: Phase) -> State:
        """What happens in NumPy when one of several phases ends. It may write to `state`."""
        return state

    def pairings(
        self, context: Context, outputs: dict[str, Population]
    ) -> dict[str, tuple[Population, Population]]:
        """Rows and columns whose returns together are to be measured once training has ended."""
        return {}

    def findings(self, state: State) -> dict[str, Any]:
        """Small NumPy arrays to be kept with the results."""
        return {}


ALGORITHMS: Registry[type[Algorithm[Any]]] = Registry("algorithm")
AlgorithmType = TypeVar("AlgorithmType", bound=type[Algorithm[Any]])


def register_algorithm(algorithm: AlgorithmType) -> AlgorithmType:
    """Class decorator that makes a method available by its name."""
    ALGORITHMS.register(algorithm.name, algorithm)
    return algorithm
