"""The one PPO loss (Schulman et al., 2017), as formulas on arrays."""

from aht_envs.arrays import Array, namespace, one_hot


def centre(signal: Array, term: Array, num_terms: int) -> tuple[Array, Array]:
    """S − mean S within each term, and each sample's share of each term, [term, B, T].

    Both arguments are [B, T]. A sample whose term is −1 counts nowhere.
    """
    xp = namespace(signal)
    belongs = xp.astype(xp.moveaxis(one_hot(term, num_terms), -1, 0), signal.dtype)
    counts = xp.sum(belongs, axis=(1, 2), keepdims=True)
    share = belongs / xp.where(counts > 0, counts, 1.0)
    return belongs * (signal - xp.sum(share * signal, axis=(1, 2), keepdims=True)), share


def standardise(
    signal: Array, term: Array, num_terms: int, *, shared_scale: bool = False
) -> tuple[Array, Array]:
    """Ŝ = (S − mean S) / (std S + 1e−8) within each term, and each sample's share 1 / count.

    With `shared_scale`, the terms that are present all divide by the root of their mean variance.
    """
    xp = namespace(signal)
    centred, share = centre(signal, term, num_terms)
    variance = xp.sum(share * centred**2, axis=(1, 2), keepdims=True)
    if shared_scale:
        present = xp.sum(share)
        variance = xp.sum(variance) / xp.where(present > 0, present, 1.0)
    return xp.sum(centred / (xp.sqrt(variance) + 1e-8), axis=0), xp.sum(share, axis=0)


def _least(a: Array, b: Array) -> Array:
    """Unlike `minimum`, whose gradient takes several kernels to split ties."""
    return namespace(a).where(b < a, b, a)


def _most(a: Array, b: Array) -> Array:
    return namespace(a).where(b > a, b, a)


def clip(x: Array, low: Array, high: Array) -> Array:
    return _least(_most(x, low), high)


def policy_loss(*, ratio: Array, signal: Array, clip_eps: Array) -> Array:
    """−min(ρ · wŜ, clip(ρ, 1 − ε, 1 + ε) · wŜ) per sample.

    `signal` is wŜ: a sign applied outside the minimum would make the bound optimistic.
    """
    clipped = clip(ratio, 1 - clip_eps, 1 + clip_eps)
    return -_least(ratio * signal, clipped * signal)


def value_loss(*, value: Array, old_value: Array, target: Array, clip_eps: Array) -> Array:
    """max((V − G)², (V_old + clip(V − V_old, −ε, ε) − G)²) per sample."""
    clipped = old_value + clip(value - old_value, -clip_eps, clip_eps)
    return _most((value - target) ** 2, (clipped - target) ** 2)


def entropy(log_policy: Array) -> Array:
    xp = namespace(log_policy)
    return -xp.sum(xp.exp(log_policy) * log_policy, axis=-1)
