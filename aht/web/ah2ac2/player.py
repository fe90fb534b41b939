"""An agent at a table that tells it nothing but observations, legal moves and the score."""

from typing import Any

import numpy as np

from aht.core.agent import Agent, Inputs
from aht.core.backend import load_backend
from aht.core.networks import Network
from aht.core.noise import Noise
from aht.core.trees import tree_map
from aht.runs.config import Task
from aht.runs.matches import agent_of
from aht.runs.teammates import gather
from aht_envs import UserError
from aht_envs.arrays import Array
from aht_envs.hanabi import Hanabi
from aht_envs.hanabi.observation import MOVE_KINDS, from_bits


class Player:
    """One agent for tables of one size. A copy with its own memory takes each of our seats."""

    def __init__(self, source: Any, players: int, backend: str, greedy: bool) -> None:
        task = Task.choose({"name": "hanabi", "players": players})
        assert isinstance(task.game, Hanabi)
        try:
            members = gather(agent_of(source), task).take([0]).cast(np.float32)
        except UserError as error:
            raise UserError(f"agent_{players}p cannot play hanabi for {players}: {error}") from None
        self.game, self._greedy, self._backend = task.game, greedy, load_backend(backend)
        self._agent, params = members.policy(0)
        if self._agent.view not in (Agent.view, Network.view):
            raise UserError(
                f"'{members.names[0]}' reads the game's state, and the AH2AC2 server sends only "
                "observations. A clone reads those if it is fitted with algo.features=false."
            )
        self._params = tree_map(self._backend.asarray, params)
        self._decide = self._backend.jit(self._decision)
        self._rehearse()

    def sit(self, seed: int) -> "Seat":
        return Seat(self, seed, tree_map(self._backend.asarray, self._agent.initial_memory(1)))

    def act(self, memory: Any, inputs: Inputs, seed: int, step: int) -> tuple[int, Any]:
        """The action and the next memory, for NumPy inputs without a batch axis."""
        told = (tree_map(lambda x: np.asarray(x)[None], inputs), np.array([seed, step], np.int32))
        decision = self._decide(self._params, memory, *tree_map(self._backend.asarray, told))
        action, odds = (self._backend.to_numpy(array)[0] for array in decision[:2])
        return int(odds.argmax() if self._greedy else action), decision.memory

    def _decision(self, params: Any, memory: Any, inputs: Inputs, key: Array) -> Any:
        noise = Noise(key[0], key[1]).named("ah2ac2").uniform(1, self._agent.noise_size)
        return self._agent.act(params, memory, inputs, noise)

    def _rehearse(self) -> None:
        """Compile, and meet any fault of the agent, before a game depends on it."""
        state = self.game.reset(np.full((1, self.game.spec.reset_noise), 0.5, np.float32))
        self.sit(0).act(self.game.observe(state)[0, 0], self.game.legal(state)[0, 0], 0)


class Seat:
    """One seat through one game. It makes up the `Inputs` that the collector would have given."""

    def __init__(self, player: Player, seed: int, memory: Any) -> None:
        self._player, self._seed, self._memory = player, seed, memory
        self._steps, self._action, self._score = 0, 0, 0.0

    def act(self, observation: np.ndarray, legal: np.ndarray, score: float) -> int:
        game, spec = self._player.game, self._player.game.spec
        if (len(observation), len(legal)) != (spec.observation_size, spec.num_actions):
            raise ConnectionError(
                f"The AH2AC2 server sent {len(observation)} observations and {len(legal)} moves, "
                f"but hanabi for {game.players} has {spec.observation_size} and {spec.num_actions}."
            )
        latest = last_actions(game, observation) if self._steps else np.zeros(game.players)
        inputs = Inputs(
            observation,
            legal,
            start=np.bool_(self._steps == 0),
            previous_action=np.int32(self._action),
            others_previous_actions=latest[1:].astype(np.int32),
            previous_reward=np.float32(score - self._score),
        )
        self._action, self._memory = self._player.act(self._memory, inputs, self._seed, self._steps)
        self._steps, self._score = self._steps + 1, score
        if not legal[self._action]:
            raise UserError(f"The agent chose {self._action}, which is not a legal move.")
        return self._action


def last_actions(game: Hanabi, observation: np.ndarray) -> np.ndarray:
    """[P]: each seat's last action, from the observer onward, as its last-move block shows."""
    players, slots, hints = game.players, game.hand_size, game.colours + game.ranks
    widths = [players, MOVE_KINDS, players, hints, slots, slots, game.identities + 2]
    beliefs = players * slots * (game.identities + hints)
    block = observation[-beliefs - sum(widths) : -beliefs] > 0
    mover, kind, receiver, named, _, slot, _ = np.split(block, np.cumsum(widths)[:-1])
    target = (receiver.argmax() - mover.argmax()) % players if receiver.any() else 0
    shown = (from_bits(kind), from_bits(slot), target, from_bits(named))
    waiting = len(game.moves) - 1
    action = next((a for a, move in enumerate(game.moves) if move[:4] == shown), waiting)
    return np.where(mover, action, waiting)
