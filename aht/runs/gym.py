"""A game with its teammates built in, for any single-agent library."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from aht.core.agent import Agent, Decision, Inputs
from aht.core.backend import Params, load_backend
from aht.core.identity import identities
from aht.core.noise import MAX_SEED, Noise
from aht.core.population import Population
from aht.core.trees import tree_index, tree_map
from aht.learning.collector import Stream
from aht.learning.records import Carry
from aht.learning.side import Side
from aht.runs.config import Choice, Task
from aht.runs.suites.guard import refuse_test_teammates
from aht.runs.teammates import as_list, gather
from aht_envs import TurnBasedGame, UserError
from aht_envs.arrays import Array, namespace, one_hot, select
from aht_envs.names import resolve
from aht_envs.settings import Rule, checked
from aht_envs.surface import RENDER_METADATA, illegal_move, not_started, observation_box, rendered

Info = dict[str, Any]


@dataclass(frozen=True)
class Puppet(Agent):
    """Plays the actions that it is handed as parameters."""

    @property
    def noise_size(self) -> int:
        return 0

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        chosen = one_hot(params["action"], inputs.legal.shape[-1])
        return Decision(params["action"], namespace(noise).astype(chosen, noise.dtype), memory)


class TeamVectorEnv(VectorEnv[Any, Any, Any]):
    """Many envs in one compiled step. An env that ends is reset by its next step."""

    def __init__(
        self,
        task: Choice,
        teammates: Any,
        num_envs: int = 1,
        *,
        seat: int | None = None,
        illegal: str = "error",
        render_mode: str | None = None,
        backend: str = "jax",
    ) -> None:
        chosen = Task.choose(task)
        self.game, spec = chosen.game, chosen.game.spec
        if self.game.on_host:
            raise UserError(
                f"The Gymnasium adapter needs a pure game, and {chosen.name} is not one."
            )
        self.num_envs = checked("num_envs", num_envs, int, Rule(low=1, high=2**20))
        self.teammates = gather(teammates, chosen).cast(np.float32)
        refuse_test_teammates(chosen, identities(self.teammates), as_list(teammates))
        self.metadata = {**RENDER_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.render_mode = render_mode and resolve(
            "render mode", render_mode, ("ansi", "rgb_array")
        )
        self.single_observation_space = observation_box(spec)
        self.single_action_space = spaces.Discrete(spec.num_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        self._illegal = resolve("choice for illegal", illegal, ("error", "random"))
        self._backend = load_backend(backend)
        ego = Side(Population.of(Puppet(), {}))
        seat = checked("seat", seat, int | None, Rule(high=spec.num_seats - 1))
        sides = (ego, Side(self.teammates, spec.num_seats - 1))
        self._stream = Stream(self.game, sides, self.num_envs, seat)
        self._params = tree_map(self._backend.asarray, self.teammates.params)
        self._first = tree_map(self._backend.asarray, self._stream.init(np.float32))
        self._advance = self._backend.jit(self._transition)
        self._state: Any = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        key = np.array([self.np_random.integers(MAX_SEED), 0], np.int32)
        self._state = (self._first, self._first.ended, self._backend.asarray(key))
        observations, *_, info = self._play(np.zeros(self.num_envs, np.int32))
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        self._check_started()
        actions, last = np.array(actions), self.game.spec.num_actions - 1
        is_integers = actions.dtype.kind in "iu" and actions.shape == (self.num_envs,)
        if not is_integers or actions.min() < 0 or actions.max() > last:
            raise UserError(f"Each env needs one action from 0 to {last}, not {actions}.")
        if isinstance(self.game, TurnBasedGame):
            refused = ~self._legal[np.arange(self.num_envs), actions] & ~self._ended
            for env in np.flatnonzero(refused & self._on_turn):
                if self._illegal == "error":
                    raise illegal_move("The ego", actions[env], self._legal[env])
                actions[env] = self.np_random.choice(np.flatnonzero(self._legal[env]))
        return self._play(actions.astype(np.int32))

    def action_masks(self) -> np.ndarray:
        self._check_started()
        return self._legal.copy()

    def render(self) -> Any:
        self._check_started()
        states = tree_map(self._backend.to_numpy, self._state[0].table.state)
        envs = (tree_index(states, env) for env in range(self.num_envs))
        return tuple(rendered(self.game, state, self.render_mode) for state in envs)

    def _check_started(self) -> None:
        if self._state is None:
            raise not_started()

    def _play(self, actions: np.ndarray) -> tuple[Any, Any, Any, Any, Info]:
        self._state, told = self._advance(self._state, self._params, self._backend.asarray(actions))
        told = tree_map(self._backend.to_numpy, told)
        observations, rewards, terminated, truncated, info, self._on_turn = told
        self._legal, self._ended = info["action_mask"].copy(), terminated | truncated
        present = {f"_{key}": np.ones(self.num_envs, bool) for key in info}
        return observations, rewards, terminated, truncated, info | present

    def _transition(self, state: Any, teammates: Any, actions: Array) -> tuple[Any, Any]:
        """The collector's step, with new episodes seated at once so that the ego can see them."""
        carry, ended, key = state
        xp, noise = namespace(actions), Noise(key[0], key[1]).named("gym")
        stream = self._stream.with_params((({"action": actions[None]},), teammates))
        # An ended env takes a throwaway step of its new episode, so teammates see only live games.
        seated = stream.restart(carry._replace(ended=ended), stream.deal(1, noise)).table
        luck = tree_index(stream.luck(1, noise), 0)
        stepped, record = stream.step(Carry(seated, carry.memories, carry.ended | ended), luck)
        after = Carry(
            tree_map(partial(select, ended), seated, stepped.table), stepped.memories, ended
        )
        ego = stream.inputs(after.table, ended, Agent.view)[0]
        terminated, truncated = record.terminated & ~ended, record.truncated & ~ended
        info = {
            "action_mask": ego.legal,
            "seat": after.table.seat,
            "teammate": after.table.members[:, 1],
            "base_return": after.table.score,
        }
        on_turn = None
        if isinstance(self.game, TurnBasedGame):
            on_turn = self.game.mover(after.table.state) == after.table.seat
        told = (ego.observation, ego.previous_reward, terminated, truncated, info, on_turn)
        return (after, terminated | truncated, xp.stack([key[0], key[1] + 1])), told


class TeamEnv(gymnasium.Env[Any, Any]):
    """One env. Each episode draws a teammate and, unless it is pinned, the ego's seat."""

    metadata = RENDER_METADATA

    def __init__(self, task: Choice, teammates: Any, **options: Any) -> None:
        self._envs = TeamVectorEnv(task, teammates, 1, **options)
        self.teammates, self.render_mode = self._envs.teammates, self._envs.render_mode
        self.observation_space = self._envs.single_observation_space
        self.action_space = self._envs.single_action_space
        self._over = True

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._envs.np_random, self._over = self.np_random, False
        observations, info = self._envs.reset()
        return observations[0], _first(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if self._over:
            raise not_started()
        observations, rewards, terminated, truncated, info = self._envs.step([action])
        self._over = bool(terminated[0] or truncated[0])
        return (
            observations[0],
            float(rewards[0]),
            bool(terminated[0]),
            bool(truncated[0]),
            _first(info),
        )

    def action_masks(self) -> np.ndarray:
        return self._envs.action_masks()[0]

    def render(self) -> Any:
        return self._envs.render()[0]


def _first(info: Info) -> Info:
    return {key: values[0] for key, values in info.items() if not key.startswith("_")}
