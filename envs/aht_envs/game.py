"""The contract that every game keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from aht_envs.arrays import Array, constant, namespace
from aht_envs.errors import UserError
from aht_envs.symmetry import Symmetry

State = TypeVar("State")


class Spec(NamedTuple):
    """A game's sizes."""

    num_seats: int
    num_actions: int
    observation_low: np.ndarray
    """The least value of each entry. It also gives the observation's length and dtype."""
    observation_high: np.ndarray
    """Where the two bounds are equal the entry is constant, and networks skip the work for it."""
    max_steps: int
    """Every episode has ended after this many steps."""
    reset_noise: int = 0
    """Uniform numbers that one reset reads."""
    step_noise: int = 0
    """Uniform numbers that one step reads."""
    short_episode: int = 1
    """A length that episodes do not fall below on average. A rollout prepares one fresh start
    per this many steps, and reuses its first ones if it runs out."""

    @property
    def observation_size(self) -> int:
        return len(self.observation_low)

    @property
    def varying(self) -> np.ndarray:
        """The entries of an observation that can change, or the last if none can."""
        changing = np.flatnonzero(self.observation_low != self.observation_high)
        return changing if len(changing) else np.array([self.observation_size - 1])


class Outcome(NamedTuple):
    """What a step gives, for E envs and N seats."""

    reward: Array
    """[E, N] float32: what each seat learns from, shaping included."""
    base_reward: Array
    """[E, N] float32: the reward without shaping, which is what gets reported."""
    terminated: Array
    """[E] bool: the game is over by its rules."""
    truncated: Array
    """[E] bool: the step limit is reached and the game is not terminated."""


class Objective(NamedTuple):
    """What one seat wants: that an episode satisfies `formula` with enough probability."""

    formula: str
    """LTLf or pure-past LTL, over the game's propositions."""
    threshold: float = 0.5
    comparator: str = ">="
    """How that probability must compare with `threshold`."""


class Game(ABC, Generic[State]):
    """Rules as pure functions over E envs at once, on NumPy, JAX or PyTorch arrays.

    A game is a frozen dataclass and its state a named tuple of arrays [E, ...]. It never mutates,
    never branches on an array's value and draws no random numbers: it is handed uniform noise.
    """

    version: ClassVar[int] = 1
    """Raised by any change that can affect learning."""
    on_host: ClassVar[bool] = False
    """Whether it breaks these rules by calling back into Python, as a PettingZoo env does."""

    @property
    @abstractmethod
    def spec(self) -> Spec: ...

    @abstractmethod
    def reset(self, noise: Array) -> State:
        """First states, from noise [E, reset_noise]."""

    @abstractmethod
    def step(self, state: State, actions: Array, noise: Array) -> tuple[State, Outcome]:
        """Apply int32 actions [E, N], with noise [E, step_noise]. Nothing resets by itself."""

    @abstractmethod
    def observe(self, state: State) -> Array:
        """Each seat's observation, [E, N, D]."""

    def observe_varying(self, state: State) -> Array:
        """Only the entries `spec.varying`, which is all that networks read."""
        seen, varying = self.observe(state), self.spec.varying
        return seen if len(varying) == seen.shape[-1] else seen[..., constant(varying, seen)]

    def legal(self, state: State) -> Array:
        """Each seat's allowed actions, [E, N, A] bool, never empty. By default, all of them."""
        observation = self.observe(state)
        xp = namespace(observation)
        shape = (*observation.shape[:2], self.spec.num_actions)
        return xp.broadcast_to(constant(True, observation, xp.bool), shape)

    @property
    def symmetry(self) -> Symmetry | None:
        """The labels that Other-Play may shuffle. By default, none."""
        return None

    @property
    def propositions(self) -> tuple[str, ...]:
        """The names that formulas may use. By default, none."""
        return ()

    def labels(self, state: State) -> Array:
        """The propositions that the step into this state made true, [E, P] bool.

        None is true after a reset.
        """
        raise UserError(f"{type(self).__name__} has no `labels` to say which propositions hold.")

    @property
    def objectives(self) -> tuple[Objective, ...]:
        """Each seat's temporal objective, or one for all. By default, none."""
        return ()

    @property
    def exclusive(self) -> tuple[tuple[int, int], ...]:
        """Pairs of seats whose `objectives` no episode can satisfy together."""
        return ()

    def begin(self, state: State, starting: Array) -> State:
        """Called when prepared first states come into play. Only a host game needs to know."""
        return state

    def release(self) -> None:
        """Called when episodes under way may have been dropped. Only a host game needs to know."""

    def start_from(self, arrays: Mapping[str, np.ndarray]) -> State:
        """First states given as named NumPy arrays [E, ...]."""
        raise UserError(f"{type(self).__name__} cannot start from a given state.")

    def text(self, state: State) -> str:
        """One env's NumPy state, without its batch axis, for a person to read."""
        fields = state._asdict()  # type: ignore[attr-defined]
        return "\n".join(f"{name}: {value}" for name, value in fields.items())

    def draw(self, state: State) -> Image.Image:
        """A picture of the same, of one size for all states. By default, it shows `text`."""
        image = Image.new("RGB", (336, 336), "white")
        ImageDraw.Draw(image).text((12, 12), self.text(state), "black", ImageFont.load_default(16))
        return image


class TurnBasedGame(Game[State]):
    """One seat moves at a time. The others may only wait, and what they submit is ignored."""

    @abstractmethod
    def mover(self, state: State) -> Array:
        """The seat whose turn it is, [E] int32."""
