"""The settings with which a profile is checked against its temporal objectives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aht_envs.settings import override, setting

MAX_EPISODES = 10**6

_PAPER_KEYS = ("eval_episodes", "br_train_iters", "br_batch_steps")
_PAPER = {
    "stag_hunt": (50, 4, 512),
    **dict.fromkeys(("classic_2", "capture_2"), (64, 6, 1024)),
    **dict.fromkeys(("classic_3", "capture_3"), (96, 8, 1024)),
    **dict.fromkeys(("coins", "harvest", "territory"), (32, 3, 512)),
}
"""From the code release of "Learning Rational Strategies for Temporal Objectives in Multi-Agent
Systems". They are too small to find most deviations."""
_SMOKE = {"satisfaction_eval_episodes": 16, "eval_episodes": 16, "br_train_iters": 2}


@dataclass(frozen=True)
class Verification:
    calculate_satisfaction: bool = setting(
        True, "Whether to measure final satisfaction. Handcrafted rewards and NashConv always do."
    )
    satisfaction_eval_episodes: int = setting(
        1000, "Episodes behind it, per seed.", low=1, high=MAX_EPISODES
    )
    satisfaction_delta: float = setting(
        0.05, "The chance that any seat's interval misses.", low=1e-30, high=0.5
    )
    calculate_conv: bool | None = setting(
        None, "Whether to measure NashConv. By default, training does where it is exact and quick."
    )
    calculate_conv_quick: bool = setting(False, "Train deviators, for the first seed only.")
    eval_episodes: int = setting(
        1000, "Episodes that compare a deviation with the profile.", low=1, high=MAX_EPISODES
    )
    br_train_iters: int = setting(100, "Updates of each deviator.", low=1, high=10**7)
    br_batch_steps: int | None = setting(
        None, "Env steps in each; by default 512 per 100 steps of an episode.", low=1, high=2**24
    )
    nashconv_delta: float = setting(
        0.05, "The chance that any gain's interval misses.", low=1e-30, high=0.5
    )
    nashconv_auto_resume: bool = setting(False, "Whether a high NashConv buys more training, once.")
    nashconv_auto_resume_threshold: float = setting(0.05, "What some seed's must exceed for that.")
    nashconv_auto_resume_step_fraction: float = setting(
        0.25, "The extra training, as a share of the budget.", low=1e-6, high=100
    )

    @classmethod
    def preset(cls, preset: str, task: str) -> "Verification":
        paper = dict(zip(_PAPER_KEYS, _PAPER.get(task, ()), strict=False))
        return cls().changed({"paper": paper, "smoke": _SMOKE}.get(preset, {}))

    def changed(self, settings: Mapping[str, Any]) -> "Verification":
        return override(self, settings, "verify")

    def playing(self, episodes: int | None) -> "Verification":
        """With this many episodes for both measures, if a number is given."""
        keys = () if episodes is None else ("satisfaction_eval_episodes", "eval_episodes")
        return self.changed(dict.fromkeys(keys, episodes))

    def batch_steps(self, horizon: int) -> int:
        """Only an episode's end pays, so by default a deviator sees five or more per update."""
        return self.br_batch_steps or 512 * -(-horizon // 100)

    @property
    def trains_deviators(self) -> bool:
        return bool(self.calculate_conv or self.calculate_conv_quick or self.nashconv_auto_resume)
