"""From raw returns to normalised scores with intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aht_envs import UserError

TITLES = {
    "validation": "Validation score",
    "heldout": "Held-out score",
    "unnormalised": "Mean return (no bounds are known)",
}
"""The keys of `result.json` under which scores stand."""
REPLICATES = 25_000
_CHUNK = 500


def normalise(returns: np.ndarray, names: Sequence[str], bounds: Mapping[str, float]) -> np.ndarray:
    """Returns [seed, teammate, episode] as shares of the best known return with each teammate."""
    for name in names:
        if not bounds.get(name, 0) > 0:
            raise UserError(f"Teammate '{name}' has no positive best-response bound.")
    return returns.astype(np.float64) / np.array([bounds[name] for name in names])[:, None]


def interval(scores: np.ndarray) -> tuple[float, float]:
    """A 95% percentile bootstrap interval for the mean of scores [seed, teammate, episode].

    Training seeds are resampled, each keeping its teammates together. With one seed, episodes
    are resampled within each teammate, which shows evaluation noise only.
    """
    groups = scores[0] if len(scores) == 1 else scores.mean(axis=(1, 2))[None]
    random, size = np.random.default_rng(0), groups.shape[1]
    means = np.zeros((REPLICATES // _CHUNK, _CHUNK))
    for chunk in means:
        for group in groups:
            chunk += group[random.integers(size, size=(_CHUNK, size))].mean(axis=1)
    low, high = np.percentile(means / len(groups), [2.5, 97.5])
    return float(low), float(high)


def summarise(
    returns: np.ndarray, names: Sequence[str], bounds: Mapping[str, float] | None
) -> dict[str, Any]:
    """An entry of `result.json`. Scores are not clipped and no seed is dropped.

    Without bounds, the scores are plain returns.
    """
    scores = returns.astype(float) if bounds is None else normalise(returns, names, bounds)
    return {
        "score": float(scores.mean()),
        "interval": list(interval(scores)),
        "interval_over": "seeds" if len(scores) > 1 else "episodes",
        "seeds": scores.mean(axis=(1, 2)).tolist(),
        "teammates": dict(zip(names, scores.mean(axis=(0, 2)).tolist(), strict=True)),
        "bounds": bounds and {name: bounds[name] for name in names},
        "episodes": returns.shape[2],
    }
