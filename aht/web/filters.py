"""Which participants a study keeps."""

from dataclasses import dataclass
from typing import NamedTuple

from aht_envs.settings import setting


class Conduct(NamedTuple):
    """One participant's finished games, without the warm-ups."""

    scores: list[float]
    actions: int
    waits: int
    futile: int
    """Loads, or Overcooked's interactions, that achieved nothing."""

    @property
    def mean_score(self) -> float:
        return sum(self.scores) / max(len(self.scores), 1)

    @property
    def zero_games(self) -> int:
        return self.scores.count(0)

    @property
    def wait_share(self) -> float:
        return self.waits / max(self.actions, 1)

    @property
    def idle_share(self) -> float:
        return (self.waits + self.futile) / max(self.actions, 1)


@dataclass(frozen=True)
class Filters:
    """Those of JaxAHT's LBF study. Breaking any one drops all of a participant's games."""

    min_games: int | None = setting(None, "The fewest finished games.")
    max_idle_share: float | None = setting(None, "Of actions: waits and futile loads.", high=1)
    max_wait_share: float | None = setting(None, "Of actions: waits.", high=1)
    must_score: bool = setting(False, "Drop a participant whose mean score is zero.")
    max_zero_games: int | None = setting(None, "The most games with a score of zero.")

    def broken_by(self, conduct: Conduct) -> list[str]:
        def over(limit: float | None, value: float) -> bool:
            return limit is not None and value > limit

        broken = {
            "min_games": len(conduct.scores) < (self.min_games or 0),
            "max_idle_share": over(self.max_idle_share, conduct.idle_share),
            "max_wait_share": over(self.max_wait_share, conduct.wait_share),
            "must_score": self.must_score and conduct.mean_score == 0,
            "max_zero_games": over(self.max_zero_games, conduct.zero_games),
        }
        return [name for name, is_broken in broken.items() if is_broken]
