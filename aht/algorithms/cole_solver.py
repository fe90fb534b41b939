"""From COLE's payoff matrix to its priorities and its ego, in NumPy."""

import numpy as np

DAMPING = 0.85


def by_shapley(payoffs: np.ndarray) -> np.ndarray:
    """q ∝ 1 − φ, with the Shapley values φ shifted to a minimum of 0 and scaled to a sum of 1."""
    return _normalised(1 - _normalised(_above_least(cooperation(payoffs))))


def by_returns(payoffs: np.ndarray) -> np.ndarray:
    """q ∝ how far the newest member's return with each falls short of its best."""
    return _normalised(_above_least(-payoffs[-1]))


def cooperation(payoffs: np.ndarray) -> np.ndarray:
    """Shapley values of v(S) = mean_{i,j∈S} σ_i σ_j m_ij, where σ ∝ 1 / PageRank."""
    m = _above_least(payoffs + payoffs.T)
    if not m.any():
        return np.zeros(len(m))
    m = m / m.max()
    unpopularity = _normalised(1 / page_rank(m))
    return shapley(np.outer(unpopularity, unpopularity) * m)


def page_rank(weights: np.ndarray) -> np.ndarray:
    n, moves = len(weights), np.apply_along_axis(_normalised, 1, weights)
    return np.linalg.solve(np.eye(n) - DAMPING * moves.T, np.full(n, (1 - DAMPING) / n))


def shapley(pairs: np.ndarray) -> np.ndarray:
    """Exact values of v(S) = mean_{i,j∈S} pairs_ij, without listing the coalitions.

    A member joins k others, with k uniform. The expected sum over such a set follows from the
    chance that one given member is among them, and the chance that two are.
    """
    n, own = len(pairs), np.diag(pairs)
    links = pairs.sum(axis=0) + pairs.sum(axis=1) - 2 * own
    k = np.arange(n)[:, None]
    one, two = k / max(n - 1, 1), k * (k - 1) / max((n - 1) * (n - 2), 1)
    before = one * (own.sum() - own) + two * (links.sum() / 2 - links)
    after = before + own + one * links
    return (after / (k + 1) ** 2 - before / np.maximum(k, 1) ** 2).mean(axis=0)


def best_member(payoffs: np.ndarray) -> int:
    """The last, unless a scan from the first finds one with a higher row mean and column mean."""
    rows, columns, best = payoffs.mean(axis=1), payoffs.mean(axis=0), len(payoffs) - 1
    for member in range(len(payoffs)):
        if rows[member] > rows[best] and columns[member] > columns[best]:
            best = member
    return best


def _above_least(values: np.ndarray) -> np.ndarray:
    """Values that differ only by rounding give zeros."""
    gaps = values - values.min()
    return gaps * (gaps.max() > 1e-12 * abs(values).max())


def _normalised(values: np.ndarray) -> np.ndarray:
    """Scaled to a sum of 1; uniform if all are zero."""
    return values / values.sum() if values.any() else np.full(len(values), 1 / len(values))
