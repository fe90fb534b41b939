"""The three hypotheses of Carroll et al. (2019), their tests, and the published scores."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aht_envs.overcooked import STUDY_OPTIONS

CONFIDENCE = 0.95
CLAIMS = (
    ("H1", "SP+SP", "SP+proxy"),
    ("H1", "PBT+PBT", "PBT+proxy"),
    ("H1", "CP+CP", "CP+proxy"),
    ("H2a", "PPO_BC+proxy", "SP+proxy"),
    ("H2a", "PPO_BC+proxy", "PBT+proxy"),
    ("H2a", "P_BC+proxy", "CP+proxy"),
    ("H2b", "SP+SP", "PPO_BC+proxy"),
    ("H3", "PPO_BC+proxy", "BC+proxy"),
)
"""Each says that its first pair scores more than its second."""

# Mean and standard error by layout, from the result files of HumanCompatibleAI/human_aware_rl.
_PUBLISHED: dict[tuple[str, int | None], tuple[tuple[float, float | None], ...]] = {
    ("SP+SP", None): ((198.8, 4.1), (167.2, 3.6), (190.8, 4.2), (151.9, 3.3), (122.3, 3.8)),
    ("SP+proxy", 0): ((96.8, 5.3), (37.5, 4.6), (66.9, 11.1), (23.2, 2.7), (31.0, 1.6)),
    ("SP+proxy", 1): ((111.2, 3.0), (103.2, 3.0), (72.8, 10.3), (37.9, 7.4), (32.0, 3.3)),
    ("PBT+PBT", None): ((216.9, 1.3), (190.1, 8.6), (173.8, 18.3), (169.5, 10.1), (140.1, 13.9)),
    ("PBT+proxy", 0): ((84.2, 6.8), (56.6, 14.9), (70.8, 5.7), (13.8, 1.8), (39.8, 4.6)),
    ("PBT+proxy", 1): ((113.6, 7.1), (93.0, 3.4), (79.9, 4.5), (28.4, 6.4), (32.6, 3.9)),
    ("PPO_BC+proxy", 0): ((156.4, 1.5), (72.6, 19.4), (126.4, 3.2), (58.9, 3.0), (69.5, 2.2)),
    ("PPO_BC+proxy", 1): ((163.9, 1.6), (178.8, 2.7), (129.8, 3.6), (76.9, 2.3), (57.6, 2.5)),
    ("PPO_proxy+proxy", 0): ((163.7, 1.3), (127.0, 12.5), (146.5, 3.2), (90.9, 3.9), (83.6, 4.9)),
    ("PPO_proxy+proxy", 1): ((169.9, 1.1), (185.2, 6.9), (142.0, 1.6), (79.8, 2.1), (82.0, 6.3)),
    ("BC+proxy", 0): ((103.5, 3.4), (136.5, 7.0), (59.0, 5.4), (20.5, 4.3), (38.0, 4.0)),
    ("BC+proxy", 1): ((110.0, 3.4), (137.5, 8.4), (70.0, 4.0), (31.0, 5.0), (44.0, 3.0)),
    ("BC+BC", None): ((109.5, 2.4), (136.0, 5.3), (67.0, 5.1), (25.5, 4.4), (48.0, 3.2)),
    ("proxy+proxy", None): ((115.0, 3.3), (140.5, 7.5), (67.0, 4.7), (30.0, 4.3), (47.5, 2.1)),
    # From their planning figure, which has the first two layouts and no seats or errors.
    ("CP+CP", None): ((240, None), (400, None)),
    ("CP+proxy", None): ((80, None), (160, None)),
    ("P_BC+proxy", None): ((160, None), (200, None)),
    ("P_proxy+proxy", None): ((160, None), (280, None)),
}


class Score(NamedTuple):
    """A pair's mean return. `seat` is the first player's; a player with itself has none."""

    pair: str
    seat: int | None
    mean: float
    error: float | None
    """The standard error; None for a single game."""
    over: str
    """What the samples are: "seeds", or "episodes" for players that were not trained here."""
    samples: int
    published: float | None
    published_error: float | None


class Finding(NamedTuple):
    """Whether one pair scores more than another, with an interval for the difference."""

    hypothesis: str
    higher: str
    lower: str
    seat: int | None
    difference: float
    low: float | None
    high: float | None
    verdict: str


def scores(returns: Mapping[str, np.ndarray], layout: str | None) -> list[Score]:
    """From each pair's returns [seed, seat, episode], beside those published for a layout."""
    rows = []
    for pair, played in returns.items():
        first, second = pair.split("+")
        for seat in [None] if first == second else range(played.shape[1]):
            found = _samples(played, seat)
            error = float(found.std(ddof=1) / len(found) ** 0.5) if len(found) > 1 else None
            spread = (error, "seeds" if len(played) > 1 else "episodes", len(found))
            rows.append(
                Score(pair, seat, float(found.mean()), *spread, *published(pair, seat, layout))
            )
    return rows


def published(pair: str, seat: int | None, layout: str | None) -> tuple[float | None, float | None]:
    figures = _PUBLISHED.get((pair, seat)) or _PUBLISHED.get((pair, None), ())
    return dict(zip(STUDY_OPTIONS, figures, strict=False)).get(layout or "", (None, None))


def findings(rows: list[Score]) -> list[Finding]:
    """Each claim whose pairs were played, in each seat."""
    by_key, found = {(row.pair, row.seat): row for row in rows}, []
    for hypothesis, *pairs in CLAIMS:
        for seat in (0, 1):
            higher, lower = (by_key.get((pair, seat)) or by_key.get((pair, None)) for pair in pairs)
            if higher and lower:
                found.append(
                    Finding(hypothesis, higher.pair, lower.pair, seat, *compare(higher, lower))
                )
    return found


def compare(higher: Score, lower: Score) -> tuple[float, float | None, float | None, str]:
    """The difference, Welch's t interval for it, and the verdict.

    A bootstrap would be far too narrow over a handful of seeds.
    """
    from scipy.special import stdtrit  # Slow to import.

    difference = higher.mean - lower.mean
    if higher.error is None or lower.error is None:
        return difference, None, None, "one game: " + ("higher" if difference > 0 else "not higher")
    parts, counts = (
        np.square([higher.error, lower.error]),
        np.array([higher.samples, lower.samples]),
    )
    freedom = parts.sum() ** 2 / (parts**2 / (counts - 1)).sum() if parts.any() else np.inf
    reach = float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * parts.sum() ** 0.5)
    low, high = difference - reach, difference + reach
    return difference, low, high, "holds" if low > 0 else "fails" if high <= 0 else "inconclusive"


def _samples(returns: np.ndarray, seat: int | None) -> np.ndarray:
    """Each seed's mean or, with one seed, the episodes."""
    chosen = (returns if seat is None else returns[:, seat]).reshape(len(returns), -1).astype(float)
    return chosen.mean(axis=1) if len(chosen) > 1 else chosen[0]
