"""BR-Div (Wang et al., 2024, ZSC-Eval): choose the teammates whose responders differ most."""

import math
from collections.abc import Hashable, Sequence
from itertools import combinations, islice

import numpy as np

from aht_envs import UserError

MAX_SUBSETS = 10**5
"""Below this many, every subset is tried."""
MAX_ENUMERATED_SIZE = 32
MAX_CANDIDATES = 4096
RIDGE = 1e-6
_JITTER = 1e-10
"""Keeps exact copies from making a matrix singular."""


def select(features: np.ndarray, count: int, groups: Sequence[Hashable] | None = None) -> list[int]:
    """The `count` candidates with the largest det[fᵢ · fⱼ], in ascending order.

    `features` is [candidate, feature]. With `groups`, a label per candidate, every label is chosen
    at least once.
    """
    features = np.asarray(features, float)
    if features.ndim != 2 or not features.size or not np.isfinite(features).all():
        raise UserError("Features must be finite numbers, with a row for each candidate.")
    total = len(features)
    if total > MAX_CANDIDATES:
        raise UserError(f"{total:,} candidates are more than the limit of {MAX_CANDIDATES:,}.")
    if not 1 <= count <= total:
        raise UserError(f"Choose from 1 to {total} of the {total} candidates, not {count}.")
    labels = [None] * total if groups is None else list(groups)
    if len(labels) != total:
        raise UserError(f"{total} candidates need {total} group labels, not {len(labels)}.")
    belongs = np.array([[label == group for group in dict.fromkeys(labels)] for label in labels])
    if count < belongs.shape[1]:
        raise UserError(f"{count} picks cannot cover {belongs.shape[1]} groups.")
    kernel = _kernel(features)
    few = count <= MAX_ENUMERATED_SIZE and math.comb(total, count) < MAX_SUBSETS
    return sorted((_enumerate if few else _climb)(kernel, count, belongs))


def _kernel(features: np.ndarray) -> np.ndarray:
    """The products of the normalised features, plus a ridge.

    With more picks than features every determinant is zero, and the ridge decides. Ours is a
    Gaussian of the distance, so that it prefers picks that lie apart; the identity takes copies.
    """
    scaled = features / (np.abs(features).max(axis=0) + 1e-3)
    products = scaled @ scaled.T
    squared_distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    return products + RIDGE * np.exp(-squared_distances) + _JITTER * np.eye(len(products))


def _log_det(kernel: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(kernel[subsets[..., None], subsets[..., None, :]]).logabsdet


def _enumerate(kernel: np.ndarray, count: int, belongs: np.ndarray) -> list[int]:
    everything, best, chosen = combinations(range(len(kernel)), count), -np.inf, []
    while len(subsets := np.array(list(islice(everything, 4096)))):
        covering = belongs[subsets].any(axis=1).all(axis=1)
        volumes = np.where(covering, _log_det(kernel, subsets), -np.inf)
        if volumes.max() > best:
            best, chosen = volumes.max(), subsets[volumes.argmax()].tolist()
    return chosen


def _climb(kernel: np.ndarray, count: int, belongs: np.ndarray) -> list[int]:
    """Add the best candidate until there are enough, then swap until no swap gains."""

    def extended(kept: list[int]) -> list[int]:
        # Adding a candidate multiplies the determinant by its Schur complement.
        explained = np.linalg.solve(np.linalg.cholesky(kernel[np.ix_(kept, kept)]), kernel[kept])
        gains = kernel.diagonal() - (explained**2).sum(axis=0)
        gains[kept] = -np.inf
        missing = ~belongs[kept].any(axis=0)
        if missing.sum() == count - len(kept):
            gains[~belongs[:, missing].any(axis=1)] = -np.inf
        return sorted([*kept, int(gains.argmax())])

    chosen: list[int] = []
    while len(chosen) < count:
        chosen = extended(chosen)
    while True:
        swaps = [chosen, *(extended(chosen[:i] + chosen[i + 1 :]) for i in range(count))]
        volumes = _log_det(kernel, np.array(swaps))
        if volumes.max() <= volumes[0] + 1e-9:
            return chosen
        chosen = swaps[volumes.argmax()]
