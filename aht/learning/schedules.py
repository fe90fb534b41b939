"""Factors that change over the updates of a phase."""

from aht.core.algorithm import Context
from aht_envs.arrays import Array, namespace
from aht_envs.settings import setting


def elapsed(context: Context) -> Array:
    """u / U at update u of U, from 0."""
    xp = namespace(context.done)
    done = xp.astype(context.done, getattr(xp, context.dtype))
    return done / xp.astype(context.total_updates, done.dtype)


def warmup_setting(weight: str) -> float:
    """Declare the setting that `ramp` reads."""
    help = f"The share of training for which {weight} is 0. It then rises over an equal share."
    return setting(0.0, help, high=0.5)


def ramp(context: Context, warmup: Array) -> Array:
    """0 for this share of the updates, rising to 1 over the same share again, and then 1."""
    xp, now = namespace(context.done), elapsed(context)
    return xp.where(now < 2 * warmup, xp.where(now < warmup, 0.0, now / warmup - 1), 1.0)
