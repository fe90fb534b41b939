"""The one PPO loss (Schulman et al., 2017), as formulas on arrays."""

from aht_envs.arrays import Array, namespace, one_hot


def standardise(signal: Array, term: Array, num_terms: int) -> tuple[Array, Array]:
    """Ŝ = (S − mean S) / (std S + 1e−8) within each term, and each sample's share 1 / count.

    Both arguments are [B, T]. A sample whose term is −1 counts nowhere and gets share 0.
    """
    xp = namespace(signal)
    belongs = xp.astype(xp.moveaxis(one_hot(term, num_terms), -1, 0), signal.dtype)
    counts = xp.sum(belongs, axis=(1, 2), keepdims=True)
    share = belongs / xp.where(counts > 0, counts, 1.0)
    centred = signal - xp.sum(share * signal, axis=(1, 2), keepdims=True)
    spread = xp.sqrt(xp.sum(share * centred**2, axis=(1, 2), keepdims=True))
    return xp.sum(belongs * centred / (spread + 1e-8), axis=0), xp.sum(share, axis=0)


def clip(x: Array, low: Array, high: Array) -> Array:
    xp = namespace(x)
    return xp.minimum(xp.maximum(x, low), high)


def policy_loss(*, ratio: Array, signal: Array, clip_eps: Array) -> Array:
    """−min(ρ · wŜ, clip(ρ, 1 − ε, 1 + ε) · wŜ) per sample.

    `signal` is wŜ: a sign applied outside the minimum would make the bound optimistic.
    """
    clipped = clip(ratio, 1 - clip_eps, 1 + clip_eps)
    return -namespace(ratio).minimum(ratio * signal, clipped * signal)


def value_loss(*, value: Array, old_value: Array, target: Array, clip_eps: Array) -> Array:
    """max((V − G)², (V_old + clip(V − V_old, −ε, ε) − G)²) per sample."""
    clipped = old_value + clip(value - old_value, -clip_eps, clip_eps)
    return namespace(value).maximum((value - target) ** 2, (clipped - target) ** 2)


def entropy(log_policy: Array) -> Array:
    xp = namespace(log_policy)
    return -xp.sum(xp.exp(log_policy) * log_policy, axis=-1)
