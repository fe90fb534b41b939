"""A Python function or a `torch.nn.Module` as an agent."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from secrets import token_hex
from typing import Any

import numpy as np

from aht.core.agent import Agent, Decision, Inputs, register_agent, sample
from aht.core.backend import Params, backend_of, load_backend
from aht.core.population import Policy
from aht_envs import Game, UserError
from aht_envs.arrays import Array

_CODE: dict["HostAgent", Callable[..., Any]] = {}
"""Files hold only a host agent's fields; its code must be handed to this process."""


@register_agent
@dataclass(frozen=True)
class HostAgent(Agent):
    """Asks a Python object. It has no memory."""

    kind = "host"
    on_host = True

    task: str
    name: str
    num_actions: int
    token: str = ""
    """Set for unregistered code, so that a later process never takes other code for it."""

    @property
    def code(self) -> Callable[..., Any]:
        code = _CODE.get(self, _CODE.get(replace(self, token="")))
        if code is None:
            raise UserError(
                f"'{self.name}' is Python code, which a run does not store. "
                f"First call aht.register_teammate('{self.task}', '{self.name}', ...)."
            )
        return code

    def fits(self, game: Game[Any]) -> bool:
        return self.code is not None and self.num_actions == game.spec.num_actions

    @property
    def noise_size(self) -> int:
        return self.num_actions

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        like = np.empty(inputs.legal.shape, np.float32)
        odds = backend_of(noise).on_host(self._odds, like, inputs.observation, inputs.legal)
        return Decision(sample(odds, noise), odds, memory)

    def _odds(self, observations: np.ndarray, legal: np.ndarray) -> np.ndarray:
        code = self.code
        if hasattr(code, "state_dict"):  # A torch.nn.Module, told without importing PyTorch.
            odds = self._from_logits(load_backend("torch").call_module(code, observations), legal)  # type: ignore[attr-defined]
        else:
            odds = np.stack(
                [self._from_function(*row) for row in zip(observations, legal, strict=True)]
            )
        return odds / odds.sum(axis=1, keepdims=True)

    def _from_logits(self, logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
        if logits.shape != legal.shape:
            raise UserError(
                f"'{self.name}' must give logits shaped {legal.shape}, not {logits.shape}."
            )
        logits = np.where(legal, logits, -np.inf)
        if not np.isfinite(logits.max(axis=1)).all():
            raise UserError(f"'{self.name}' gave no finite logit to any legal action.")
        return np.exp(logits - logits.max(axis=1, keepdims=True))

    def _from_function(self, observation: np.ndarray, legal: np.ndarray) -> np.ndarray:
        if legal.sum() == 1:  # Such as a seat that waits for its turn.
            return legal.astype(float)
        answer = np.asarray(self.code(observation.copy(), legal.copy()))
        is_action = answer.ndim == 0 and answer.dtype.kind in "iu"
        odds = np.arange(self.num_actions) == answer if is_action else answer
        if (
            answer.dtype.kind not in "iuf"
            or odds.shape != legal.shape
            or not (np.isfinite(odds) & (odds >= 0)).all()
        ):
            raise UserError(
                f"'{self.name}' must return an action or {self.num_actions} probabilities, "
                f"not {answer}."
            )
        if not (odds * legal).any():
            raise UserError(
                f"'{self.name}' chose {answer}, but only {np.flatnonzero(legal)} are legal."
            )
        return odds * legal.astype(float)


def host_policy(
    code: Callable[..., Any], task: str, num_actions: int, name: str | None = None
) -> Policy:
    """Wrap `function(observation, action_mask)`, which returns an action or probabilities, or a
    module that maps float observations [B, D] to logits [B, A]."""
    known = {agent: its_code for agent, its_code in _CODE.items() if agent.task == task}
    if name is not None:
        agent = HostAgent(task, name, num_actions)
    elif same := [
        a for a, its_code in known.items() if its_code == code and a.num_actions == num_actions
    ]:
        agent = same[-1]
    else:
        wanted, taken = str(getattr(code, "__name__", type(code).__name__)), {a.name for a in known}
        names = (wanted if n == 1 else f"{wanted}_{n}" for n in count(1))
        agent = HostAgent(task, next(n for n in names if n not in taken), num_actions, token_hex(8))
    _CODE[agent] = code
    return Policy(agent, {})
