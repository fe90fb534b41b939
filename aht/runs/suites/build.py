"""Build a suite: generate candidates, choose among them, and find each one's best response."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from aht.algorithms.ppo_ego import PPOEgo
from aht.core.algorithm import ALGORITHMS
from aht.core.backend import load_backend
from aht.core.identity import identity
from aht.core.networks import Network
from aht.core.population import Bank, Policy, Population
from aht.evaluation.bounds import SELF_PLAY, Referee, champions_as_responders
from aht.evaluation.suite import Suite
from aht.runs import lifecycle
from aht.runs.config import Choice, Origin, RunConfig, Task
from aht.runs.files import write_atomically
from aht.runs.folder import RunFolder
from aht.runs.suites.files import MANIFEST, file_name, load_suite, save_suite
from aht.runs.suites.members import choose_members, named_entries, read_candidates, slim
from aht.runs.suites.recipe import Recipe, shipped_tasks
from aht.runs.workshop import Workshop
from aht.teammates.catalogue import scripted_population
from aht_envs import UserError
from aht_envs.objectives import Monitored
from aht_envs.settings import values

SEED = 700_000
"""Far from the seeds that users train with, whose teammates would otherwise be the suite's."""


def suite(
    task: Choice | None = None,
    *,
    out: str | Path,
    generators: Mapping[str, Any] | Sequence[str] | None = None,
    test: int | None = None,
    validation: int | None = None,
    generalist: Mapping[str, Any] | None = None,
    scratch: Mapping[str, Any] | None = None,
    warm: Mapping[str, Any] | None = None,
    seed: int = SEED,
    backend: str = "jax",
    preset: str = "tuned",
    progress: bool = True,
) -> dict[Path, Suite]:
    """Build a held-out suite for any game, or without `task` rebuild all that ship.

    Each goes to `out/<task>`. Called again with the same `out`, it does only what is missing.
    """
    given: dict[str, Any] = {"generators": generators, "test": test, "validation": validation}
    given |= {"generalist": generalist, "scratch": scratch, "warm": warm}
    options = {"seed": seed, "backend": backend, "preset": preset}
    builders = [
        _Builder(chosen, Recipe.choose(chosen, preset, **given), options, progress)
        for chosen in map(Task.choose, shipped_tasks() if task is None else [task])
    ]
    for builder in builders:
        builder.check()
    load_backend(backend)
    folders = {Path(out).expanduser() / file_name(b.task.name): b for b in builders}
    return {folder: builder.build(folder) for folder, builder in folders.items()}


@dataclass(frozen=True)
class _Builder:
    task: Task
    recipe: Recipe
    options: dict[str, Any]
    progress: bool

    def check(self) -> None:
        """Refuse now what would otherwise fail after hours."""
        if isinstance(self.task.game, Monitored):
            raise UserError(f"{self.task.name} is scored by its objectives, not by a suite.")
        anyone, recipe = scripted_population(self.task.game, ["random"]), self.recipe
        count = len(named_entries(self.task)) + recipe.test + recipe.validation
        jobs = [self._plan(*generator).job() for generator in recipe.generators.items()]
        made = sum(
            len(members)
            for outputs in (job.outputs(job.init()) for job in jobs)
            for members in outputs.get("population") or outputs["agent"]
        )
        if made < recipe.test + recipe.validation:
            raise UserError(
                f"The generators make {made} candidates, fewer than test + validation, "
                f"{recipe.test + recipe.validation}. Give them more seeds."
            )
        self._plan("ppo_br", recipe.scratch, anyone)
        plans = (("ppo_ego", self._generalist(count)), ("ppo_br", self._warm))
        egos = (self._plan(*plan, anyone).algorithm for plan in plans)
        if len({ego.make_network(self.task.game) for ego in egos if isinstance(ego, PPOEgo)}) > 1:
            raise UserError("`warm` starts from `generalist`, so the two need the same network.")

    def build(self, path: Path) -> Suite:
        named = [entry[:4] for entry in named_entries(self.task)]
        settings = asdict(self.recipe) | self.options | {"backend": None, "named": named}
        wanted, note = json.dumps(settings, indent=1) + "\n", path / "recipe.json"
        if not (path / MANIFEST).exists():
            work = Workshop(path / "work", "suite", progress=self.progress)
            with work.claimed(RunFolder(path), work.path):
                write_atomically(note, wanted)
                save_suite(path, self._trained(work), self.task)
        elif not note.exists() or note.read_text("utf-8") != wanted:
            raise UserError(
                f"{path} holds a suite with other settings or teammates. Choose another `out`."
            )
        return load_suite(path, self.task)

    def _trained(self, work: Workshop) -> Suite:
        backend, seed, recipe = self.options["backend"], self.options["seed"], self.recipe
        candidates = []
        for method, settings in recipe.generators.items():
            folder = work.finish(method, self._plan(method, settings), None)
            _check_positive(method, folder.read_result()["final_return"])
            candidates += read_candidates(method, folder, self.task)
        members, partners = choose_members(self.task, candidates, recipe, backend, seed)
        team = replace(members.teammates, provenance="the suite")

        plan = self._plan("ppo_ego", self._generalist(len(team)), team)
        generalist = work.agents("generalist", plan, team)[0]
        scratch = self._responses(work, "scratch", team)
        warm = self._responses(work, "warm", team, generalist)
        general = _field("ppo_ego, the generalist", [generalist.policy(0)] * len(team))

        if self.progress:
            print(f"Measuring the bounds of {self.task.name}", file=sys.stderr)
        referee = Referee(backend, seed + 1, recipe.screening, recipe.replay)
        specialists = [*scratch, partners] if candidates else scratch
        suite = referee.contest_in_pairs(referee.with_self_play(members), specialists)
        suite = champions_as_responders(suite)
        suite = referee.contest_in_pairs(suite, [*warm, *map(_greedy, warm), general])
        return referee.contest(suite, _all_comers(suite))

    def _responses(
        self, work: Workshop, name: str, team: Population, start: Population | None = None
    ) -> list[Population]:
        """For each seed, a response to each teammate. A bank's make one run, and compile once."""
        settings = self._warm if start else self.recipe.scratch
        fields: list[list[Policy]] = [[] for _ in range(int(settings.get("seeds", 1)))]
        for number, (bank, first) in enumerate(zip(team.banks, team.offsets, strict=False)):
            each = [
                replace(Population.of(*team.policy(first + member), "teammate"), provenance="suite")
                for member in range(len(bank.names))
            ] * len(fields)
            plan = self._plan("ppo_br", {**settings, "seeds": len(each)}, each[0])
            if start:
                origin = Origin([start] * len(each))
                plan = lifecycle.with_origin(plan, each[0], origin, "the generalist")
            for index, ego in enumerate(work.agents(f"{name}{number}", plan, each)):
                fields[index // len(bank.names)].append(ego.policy(0))
        label = f"ppo_br from {'the generalist' if start else 'scratch'}"
        return [_field(label, policies) for policies in fields]

    def _generalist(self, teammates: int) -> dict[str, Any]:
        """A block of envs for each teammate is far faster than a draw for each episode."""
        return {"num_envs": teammates * self.recipe.envs_each, **self.recipe.generalist}

    @property
    def _warm(self) -> dict[str, Any]:
        shared = {k: v for k, v in self.recipe.generalist.items() if k not in ("steps", "seeds")}
        return shared | self.recipe.warm

    def _plan(
        self, method: str, settings: Mapping[str, Any], teammates: Population | None = None
    ) -> RunConfig:
        algo, game = (
            {**settings, "name": method},
            {**values(self.task.game), "name": self.task.name},
        )
        options = self.options | {"seeds": algo.pop("seeds", 1), "steps": algo.pop("steps", None)}
        return lifecycle.plan(algo, game, teammates, guarded=False, **options)[0]


def _check_positive(method: str, returns: Sequence[float | None]) -> None:
    """Said after the first generator, so that the others do not train in vain."""
    if all(value is not None and value < 0 for value in returns):
        raise UserError(
            f"{method} earns only negative returns here. A score is a return divided by its bound, "
            "so a suite needs positive ones: shift the game's rewards."
        )


def _field(label: str, policies: Sequence[Policy]) -> Population:
    return Population.join([Population.of(*slim(policy), label) for policy in policies])


def _greedy(field: Population) -> Population:
    ((network, params, names),) = field.banks
    assert isinstance(network, Network)
    labels = tuple(f"{name}, greedy" for name in names)
    return Population((Bank(replace(network, greedy=True), params, labels),))


def _all_comers(suite: Suite) -> Population:
    """Each champion and responder once, and the teammates that were not trained here."""
    assert suite.champions
    assert suite.responders
    players: dict[Any, Population] = {}
    for k, entry in enumerate(suite.entries):
        roles = [(entry.champion, suite.champions), (entry.responder, suite.responders)]
        roles += [(SELF_PLAY, suite.teammates)] * (entry.kind not in ALGORITHMS)
        for source, team in roles:
            policy = team.policy(k)
            label = entry.name if source == SELF_PLAY else f"{source}, of {entry.name}"
            players.setdefault((identity(policy), policy.agent), Population.of(*policy, label))
    return Population.join(list(players.values()))
