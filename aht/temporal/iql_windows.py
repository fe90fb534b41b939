"""What IQL replays: each env's rollout, after the steps that lead up to it."""

from typing import Any, NamedTuple

import numpy as np

from aht.core.trees import tree_concat, tree_index
from aht.learning import Rollout
from aht.temporal.counterfactual import counterfactuals
from aht_envs import Game
from aht_envs.arrays import Array, constant, indices, namespace
from aht_envs.objectives import Monitored


class Steps(NamedTuple):
    """One seat's consecutive steps. A step was an episode's last if the next is a `start`."""

    observation: Array
    legal: Array
    start: Array
    actions: Array
    """Its own, then the other seats' going round the table."""
    reward: Array

    @classmethod
    def blank(cls, game: Game[Any], *shape: int) -> "Steps":
        spec = game.spec
        return cls(
            observation=np.zeros((*shape, len(spec.varying)), spec.observation_low.dtype),
            legal=np.zeros((*shape, spec.num_actions), bool),
            start=np.zeros(shape, bool),
            actions=np.zeros((*shape, spec.num_seats), np.int32),
            reward=np.zeros(shape, np.float32),
        )


def factual_steps(game: Game[Any], rollout: Rollout, seat: int) -> Steps:
    """A seat's steps, and the state that they end in: [T + 1, E]."""
    xp, inputs, after = namespace(rollout.terminated), rollout.tracks[seat].inputs, rollout.after
    actions = xp.roll(after.actions, -seat, axis=-1)
    steps = Steps(inputs.observation, inputs.legal, inputs.start, actions, after.rewards[..., seat])
    state = tree_index(after.state, -1)
    last = tree_index(steps, slice(-1, None))._replace(
        observation=game.observe_varying(state)[None, :, seat],
        legal=game.legal(state)[None, :, seat],
        start=(rollout.terminated | rollout.truncated)[-1:],
    )
    return tree_concat([steps, last])


def with_copies(game: Monitored, rollout: Rollout, seat: int, factual: Steps) -> Steps:
    """Windows [E, W] followed by their copies from every other monitor state: [|Q| · E, W].

    A copy begins as an episode does, so that no memory of the factual steps before it carries over.
    """
    xp, (envs, width) = namespace(factual.start), factual.start.shape
    copies, env = counterfactuals(game, rollout, seat), indices(envs, factual.start)
    lead = width - len(rollout.terminated) - 1
    seen = xp.concat([copies.observation, copies.next_observation[:, -1:]], axis=1)
    fresh = factual.start | (indices(width, env) == constant(lead, env))
    windows = [factual]
    for copy in range(1, len(seen)):
        observation, reward = xp.moveaxis(seen[copy], 0, 1), copies.reward[copy].T
        windows.append(
            factual._replace(
                observation=xp.concat([factual.observation[:, :lead], observation], axis=1),
                start=fresh,
                reward=xp.concat([factual.reward[:, :lead], reward, reward[:, -1:]], axis=1),
            )
        )
    return tree_concat(windows)
