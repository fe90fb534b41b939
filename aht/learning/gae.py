"""Generalised advantage estimation (Schulman et al., 2016), and its form for off-policy steps."""

from aht.core.backend import backend_of
from aht_envs.arrays import Array, namespace


def td_error(
    *, reward: Array, value: Array, next_value: Array, terminated: Array, gamma: Array
) -> Array:
    """δ_t = r_t + γ (1 − terminated_t) V⁺_t − V_t, where V⁺ is of the true next observation."""
    return reward + gamma * namespace(value).where(terminated, 0.0, next_value) - value


def gae(
    *,
    reward: Array,
    value: Array,
    next_value: Array,
    terminated: Array,
    truncated: Array,
    gamma: Array,
    gae_lambda: Array,
    importance: Array = None,
) -> Array:
    """Advantages for steps [T, B].

        A_t = δ_t + γ λ (1 − terminated_t) (1 − truncated_t) D_{t+1},    D_T = 0

    A time limit thus ends the trace but still bootstraps. D is A, or its `correction` if the
    steps have `importance` weights.
    """
    xp = namespace(value)
    error = td_error(
        reward=reward, value=value, next_value=next_value, terminated=terminated, gamma=gamma
    )

    def step(later: Array, now: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        error, ended, weight = now
        advantage = error + gamma * gae_lambda * xp.where(ended, 0.0, later)
        return correction(advantage=advantage, error=error, importance=weight), advantage

    steps = (error, terminated | truncated, importance)
    return backend_of(value).scan(step, xp.zeros_like(value[0]), steps, reverse=True)[1]


def correction(*, advantage: Array, error: Array, importance: Array) -> Array:
    """D = w δ + min(1, w) (A − δ): what the value target adds to V (Espeholt et al., 2018).

    w is π(a) / μ(a) for an action that μ chose. Without one, or at w = 1, D is exactly A.
    """
    if importance is None:
        return advantage
    capped = namespace(error).where(importance < 1, importance, 1.0)
    return capped * advantage + (importance - capped) * error
