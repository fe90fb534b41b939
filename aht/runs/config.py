"""Every setting of a run: resolved from a user's choices, checked, and stored as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, NamedTuple, TypeAlias

import aht.algorithms  # noqa: F401  (registers the methods)
from aht.algorithms.presets import PRESETS, preset_values
from aht.core.algorithm import ALGORITHMS, Algorithm, Phase
from aht.core.backend import BACKENDS
from aht.core.noise import MAX_SEED
from aht.core.population import Population
from aht.evaluation.heldout import Evaluation
from aht.evaluation.verification import Verification
from aht.human.recordings import Recording
from aht.runs.job import Job
from aht.runs.temporal_config import (
    in_our_words,
    paying,
    preset_family,
    verification_of,
    with_objectives,
)
from aht_envs import TASKS, Game, UserError, make
from aht_envs.names import canonical, resolve
from aht_envs.objectives import options_of
from aht_envs.settings import overlay, override, setting, values

MAX_SEEDS = 1000
MAX_UPDATES = 10**9

Choice: TypeAlias = str | Mapping[str, Any]
"""A name, or a mapping with a "name" and settings."""


def split_choice(choice: Any) -> tuple[Any, dict[str, Any]]:
    """The name and the settings of a `Choice`."""
    if not isinstance(choice, Mapping):
        return choice, {}
    settings = _canonical_keys(choice)
    return settings.pop("name", None), settings


def _canonical_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        canonical(k): _canonical_keys(v) if isinstance(v, Mapping) else v
        for k, v in settings.items()
    }


class Task(NamedTuple):
    name: str
    game: Game[Any]

    @classmethod
    def choose(cls, task: Choice) -> "Task":
        name, options = split_choice(task)
        return cls(TASKS.resolve(name), with_objectives(make(name, **options)))


class Origin(NamedTuple):
    """The saved agents that a run starts from."""

    agents: Sequence[Population]
    """One for each seed."""
    met: frozenset[str] = frozenset()
    """The identities of their training teammates."""


@dataclass(frozen=True)
class RunConfig:
    task: Task
    algorithm: Algorithm[Any]
    steps: int = setting(1, "This stage's budget of env steps, per seed.", high=10**13)
    seeds: int = setting(1, "How many seeds to train.", low=1, high=MAX_SEEDS)
    seed: int = setting(0, "The first seed.", high=MAX_SEED - MAX_SEEDS)
    backend: str = setting("jax", "What runs it.", choices=BACKENDS)
    preset: str = setting("tuned", "Where the defaults came from.", choices=PRESETS)
    teammates: str | None = None
    """Where the teammates came from, if they were given."""
    data: str | None = None
    """Where the recorded episodes came from, if it learns from any."""
    recordings: tuple[Recording, ...] = field(default=(), compare=False, repr=False)
    """Those episodes, where they are at hand. A run folder keeps them apart from the settings."""
    start: str | None = None
    """Where its first weights came from, if they are not fresh."""
    origin: "Origin | None" = field(default=None, compare=False, repr=False)
    """Those weights, where they are at hand."""
    generator: "RunConfig | None" = None
    """The first stage, if teammates are to be generated."""
    evaluation: Evaluation | None = None
    """How to evaluate once training ends."""
    verification: Verification | None = None
    """How to check its agents against the game's temporal objectives, if that applies."""

    @classmethod
    def choose(
        cls,
        algo: Choice,
        task: Choice,
        *,
        second_stage: bool = False,
        after: str | None = None,
        verify: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> "RunConfig":
        """A preset, overlaid with the user's settings. `algo` may carry its own `steps`.

        `after` names the method that makes or made its teammates, if one does.
        """
        name, settings = split_choice(algo)
        method, chosen = ALGORITHMS[name], Task.choose(task)
        chosen = chosen._replace(game=paying(chosen.game, method, split_choice(task)[1]))
        preset = resolve("preset", options.get("preset", "tuned"), PRESETS)
        family = preset_family(chosen.game, method)
        defaults = preset_values(
            method(), chosen.name, preset, second_stage=second_stage, after=after, family=family
        )
        settings = overlay(defaults, settings)
        in_our_words(settings, options)
        options["steps"] = settings.pop("steps")
        algorithm = override(method(), settings, method.name)
        usual = Verification.preset(preset, chosen.name)
        checks = verification_of(algorithm, chosen.game, usual, verify)
        return override(cls(chosen, algorithm, verification=checks), options, "run")

    @property
    def game(self) -> Game[Any]:
        return self.task.game

    @property
    def phases(self) -> list[Phase]:
        return self.algorithm.phases(self.game, self.steps)

    @property
    def total_updates(self) -> int:
        return sum(phase.updates for phase in self.phases)

    @property
    def seed_numbers(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    def with_total_steps(self, steps: float) -> "RunConfig":
        """Share one budget between the stages, in proportion to the budgets they have."""
        whole = override(self, {"steps": steps}, "run")
        if self.generator is None:
            return whole
        first = whole.steps * self.generator.steps // max(1, self.generator.steps + self.steps)
        return replace(
            whole, steps=whole.steps - first, generator=replace(self.generator, steps=first)
        )

    def check_budget(self) -> None:
        name, phases = self.algorithm.name, self.phases
        if self.algorithm.needs_data and self.steps:
            raise UserError(f"{name} plays no env steps, so it takes no `steps`: set its `epochs`.")
        if starved := [phase for phase in phases if phase.updates <= 0]:
            shared = f", and {len(phases)} phases share the budget" if len(phases) > 1 else ""
            raise UserError(
                f"A budget of {self.steps:,} steps is too small for {name}: "
                f"one update takes {starved[-1].steps_per_update:,}{shared}."
            )
        if self.total_updates > MAX_UPDATES:
            raise UserError(
                f"{self.steps:,} steps make more than {MAX_UPDATES:,} updates of {name}."
            )

    def job(self, teammates: Sequence[Population] = (), starts: Sequence[Population] = ()) -> Job:
        data = self.algorithm.digest(self.game, self.recordings)
        return Job(
            self.algorithm,
            self.game,
            self.seed_numbers,
            self.phases,
            teammates,
            data=data,
            starts=starts,
        )

    def to_dict(self) -> dict[str, Any]:
        libraries = ("aht", "numpy", self.backend)
        return {
            "task": {"name": self.task.name, **options_of(self.game)},
            "algo": {"name": self.algorithm.name, **values(self.algorithm)},
            **values(self),
            "teammates": self.teammates,
            "data": self.data,
            "start": self.start,
            "generator": self.generator and self.generator.to_dict(),
            "evaluation": self.evaluation and values(self.evaluation),
            "verify": self.verification and values(self.verification),
            "versions": {"game": self.game.version} | {name: version(name) for name in libraries},
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "RunConfig":
        """The inverse of `to_dict`. Presets play no part, so retuning them changes no run."""
        name, settings = split_choice(stored["algo"])
        config = cls(
            task=Task.choose(stored["task"]),
            algorithm=override(ALGORITHMS[name](), settings, name),
            teammates=stored["teammates"],
            data=stored.get("data"),
            start=stored.get("start"),
            generator=stored["generator"] and cls.from_dict(stored["generator"]),
            evaluation=stored["evaluation"] and Evaluation.choose(**stored["evaluation"]),
            verification=Verification().changed(stored["verify"]) if stored.get("verify") else None,
        )
        if stored["versions"]["game"] != config.game.version:
            raise UserError(
                f"This run used version {stored['versions']['game']} of {config.task.name}, "
                f"but the installed game is version {config.game.version}."
            )
        return override(config, {key: stored[key] for key in values(config)}, "run")
