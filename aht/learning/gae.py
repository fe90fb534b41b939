"""Generalised advantage estimation (Schulman et al., 2016)."""

from aht.core.backend import backend_of
from aht_envs.arrays import Array, namespace


def gae(
    *,
    reward: Array,
    value: Array,
    next_value: Array,
    terminated: Array,
    truncated: Array,
    gamma: Array,
    gae_lambda: Array,
) -> Array:
    """Advantages for steps [T, B], where `next_value` is of the true next observation.

        δ_t = r_t + γ (1 − terminated_t) V⁺_t − V_t
        A_t = δ_t + γ λ (1 − terminated_t) (1 − truncated_t) A_{t+1},    A_T = 0

    A time limit thus ends the trace but still bootstraps.
    """
    xp = namespace(value)
    error = reward + gamma * xp.where(terminated, 0.0, next_value) - value

    def step(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        error, ended = now
        advantage = error + gamma * gae_lambda * xp.where(ended, 0.0, later)
        return advantage, advantage

    steps = (error, terminated | truncated)
    return backend_of(value).scan(step, xp.zeros_like(value[0]), steps, reverse=True)[1]
