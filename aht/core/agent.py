"""What every player is, whether learned or scripted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

from aht.core.backend import Params
from aht_envs import Game
from aht_envs.arrays import Array, argmax, namespace
from aht_envs.names import Registry

View: TypeAlias = Callable[[Game[Any], Any], Any]


class Inputs(NamedTuple):
    """What an agent is told at one step, for B players. At a start, the last three are zero."""

    observation: Array  # [B, ...]: the agent's view of the state
    legal: Array  # [B, A] bool
    start: Array  # [B] bool: the first step of an episode
    previous_action: Array  # [B]
    others_previous_actions: Array  # [B, N − 1]
    previous_reward: Array  # [B]


class Decision(NamedTuple):
    action: Array  # [B] int32
    probabilities: Array  # [B, A]: the distribution that the action was drawn from
    memory: Any


class Agent(ABC):
    """A way of playing, apart from its parameters: a frozen dataclass of plain values."""

    kind: ClassVar[str]
    """The name under which `register_agent` files it, and saved agents refer to it."""
    on_host: ClassVar[bool] = False
    """Whether it calls back into Python, which rules out vectorising or repeating it."""
    is_network: ClassVar[bool] = False
    """Whether its parameters are large beside the work of one decision."""
    reads_teammate_actions: ClassVar[bool] = False
    """Whether it needs to be told what its teammates did. Results are labelled so."""

    @staticmethod
    def view(game: Game[Any], state: Any) -> Any:
        """What each seat sees, as arrays [E, N, ...]. By default, the observation."""
        return game.observe(state)

    @property
    @abstractmethod
    def noise_size(self) -> int:
        """Uniform numbers that one decision reads."""

    def fits(self, game: Game[Any]) -> bool:
        """Whether it can play this game, as far as it can tell."""
        return True

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Any:
        """NumPy arrays [players, ...] that every episode starts with. By default, none."""
        return ()

    @abstractmethod
    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        """Decide for B players who share `params`, with noise [B, noise_size]. Pure."""


def sample(probabilities: Array, noise: Array) -> Array:
    """Draw one action per row, from one uniform number per action.

    This is the Gumbel-max trick as a race of exponentials; probability 0 never wins.
    """
    xp = namespace(noise)
    return argmax(probabilities / -xp.log(xp.astype(noise, probabilities.dtype)))


AGENTS: Registry[type[Agent]] = Registry("agent kind")
AgentType = TypeVar("AgentType", bound=type[Agent])


def register_agent(agent: AgentType) -> AgentType:
    """Class decorator that lets agents of this type be saved and loaded."""
    AGENTS.register(agent.kind, agent)
    return agent
