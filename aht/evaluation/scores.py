"""From raw returns to normalised scores with intervals."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from aht.evaluation.bootstrap import Bootstrap, Estimate, OverEpisodes, OverSeeds
from aht.evaluation.scoresheet import Scoresheet
from aht_envs import UserError

TITLES = {
    "validation": "Validation score",
    "heldout": "Held-out score",
    "unnormalised": "Mean return (no bounds are known)",
}
"""The keys of `result.json` under which scores stand."""
MEASURES = {"mean": "Mean", "iqm": "IQM", "br_prox": "BR-Prox"}
BREAKDOWNS = {"by_teammate": "Teammate", "by_kind": "Kind", "by_seat": "Ego's seat"}
ALL = slice(None)


class Scores:
    """The statistics of a scoresheet. Nothing is clipped but BR-Prox, and no seed is dropped.

    Episodes are averaged first, and then seeds are resampled whole. With one seed, its episodes
    are resampled within each teammate and seat instead.
    """

    def __init__(self, sheet: Scoresheet) -> None:
        _check(sheet)
        self.sheet, returns = sheet, sheet.returns
        self.seats, episodes = np.unique(sheet.seats, return_counts=True)
        self._shares = episodes / episodes.sum()
        by_seat = (returns[..., sheet.seats == seat].astype(float) for seat in self.seats)
        self.bootstrap: Bootstrap
        if len(returns) > 1:
            self.bootstrap = OverSeeds(len(returns))
            means = [played.mean(axis=-1) for played in by_seat]
        else:
            self.bootstrap = OverEpisodes(returns.size)
            means = [self.bootstrap.resampled_means(played[0]) for played in by_seat]
        self._returns = np.stack(means, axis=-1)  # [the bootstrap's row, teammate, seat]
        self._bounds = np.ones(len(sheet.teammates)) if sheet.bounds is None else sheet.bounds

    @property
    def matrix(self) -> np.ndarray:
        """Scores [seed, teammate]."""
        return self.sheet.returns.mean(axis=-1, dtype=float) / self._bounds

    def mean(self, teammates: Any = ALL, seat: int | None = None) -> Estimate:
        return self.bootstrap.mean(self._scores(teammates, seat))

    def measures(self, teammates: Any = ALL, seat: int | None = None) -> dict[str, Estimate]:
        """The mean, the IQM and, given bounds, BR-Prox, for an index of teammates and a seat."""
        found = {
            "mean": self.mean(teammates, seat),
            "iqm": self.bootstrap.trimmed_mean(self._scores(teammates, seat)),
        }
        if self.sheet.seat_bounds is not None:
            places = self._places(seat)
            best = self.sheet.seat_bounds[teammates][:, self.seats[places]]
            shares = self._returns[:, teammates][..., places] / np.where(best > 0, best, 1)
            found["br_prox"] = self.bootstrap.trimmed_mean(
                np.where(best > 0, shares.clip(max=1), 1)
            )
        return found

    def groups(self) -> dict[str, dict[str, tuple[Any, int | None]]]:
        """For each of `BREAKDOWNS`, the arguments of `measures` by the name of the group."""
        kinds = np.array(self.sheet.kinds)
        return {
            "by_teammate": {name: ([k], None) for k, name in enumerate(self.sheet.teammates)},
            "by_kind": {kind: (kinds == kind, None) for kind in dict.fromkeys(self.sheet.kinds)},
            "by_seat": {str(seat): (ALL, seat) for seat in self.seats.tolist()},
        }

    def profile(self, thresholds: np.ndarray) -> list[Estimate]:
        """The share of (seed, teammate) scores above each threshold (Agarwal et al., 2021)."""
        scores = self._scores(ALL, None)
        return self.bootstrap.means(np.stack([(scores > t).mean(axis=1) for t in thresholds], 1))

    def _places(self, seat: int | None) -> Any:
        return ALL if seat is None else self.seats == seat

    def _scores(self, teammates: Any, seat: int | None) -> np.ndarray:
        places = self._places(seat)
        shares = self._shares[places] / self._shares[places].sum()
        return self._returns[:, teammates][..., places] @ shares / self._bounds[teammates]


def summarise(sheet: Scoresheet) -> dict[str, Any]:
    """An entry of `result.json`. Without bounds, the scores are plain returns."""
    scores, names = Scores(sheet), sheet.teammates
    matrix, bounds = scores.matrix, None if sheet.bounds is None else sheet.bounds.tolist()
    return {
        **_stored(scores.measures()),
        "interval_over": scores.bootstrap.over,
        "replicates": scores.bootstrap.replicates,
        "seeds": matrix.mean(axis=1).tolist(),
        "teammates": dict(zip(names, matrix.mean(axis=0).tolist(), strict=True)),
        "bounds": bounds and dict(zip(names, bounds, strict=True)),
        "kinds": dict(zip(names, sheet.kinds, strict=True)),
        "episodes": len(sheet.seats),
        "edition": sheet.edition and sheet.edition._asdict(),
        **{
            breakdown: {name: _stored(scores.measures(*group)) for name, group in groups.items()}
            for breakdown, groups in scores.groups().items()
        },
    }


def stored_measures(entry: Mapping[str, Any]) -> dict[str, Estimate]:
    """By their titles, the measures in what `summarise` gave or in one of its groups."""
    parts = {**entry, "mean": entry}
    return {
        title: Estimate(parts[key]["score"], *parts[key]["interval"])
        for key, title in MEASURES.items()
        if key in parts
    }


def interval(scores: np.ndarray) -> tuple[float, float]:
    """The interval for the mean of any scores [seed, teammate, episode]."""
    names = tuple(map(str, range(scores.shape[1])))
    _, low, high = Scores(Scoresheet(scores, np.zeros(scores.shape[2], int), names, names)).mean()
    assert low is not None
    assert high is not None
    return low, high


def _check(sheet: Scoresheet) -> None:
    names, shape = sheet.teammates, sheet.returns.shape
    if shape[1:] != (len(names), len(sheet.seats)) or not sheet.returns.size:
        raise UserError(
            f"Returns of shape {shape} are not [seed, teammate, episode] for "
            f"{len(names)} teammates and {len(sheet.seats)} episodes."
        )
    if not np.isfinite(sheet.returns).all():
        seed, teammate, _ = np.argwhere(~np.isfinite(sheet.returns))[0]
        raise UserError(f"The return of ego {seed} with '{names[teammate]}' is not finite.")
    if sheet.bounds is not None:
        for name, bound in zip_longest(names, sheet.bounds, fillvalue=0):
            if not 0 < bound < np.inf:
                raise UserError(f"Teammate '{name}' has no positive best-response bound.")
    if sheet.seat_bounds is not None:
        for name, by_seat in zip(names, sheet.seat_bounds, strict=True):
            if not np.isfinite(by_seat[sheet.seats]).all():
                raise UserError(f"Teammate '{name}' has no best-response bound for a seat.")


def _stored(measures: Mapping[str, Estimate]) -> dict[str, Any]:
    """The mean stands at the top, and the other measures beneath their names."""
    parts = {key: {"score": value, "interval": ends} for key, (value, *ends) in measures.items()}
    return parts.pop("mean") | parts
