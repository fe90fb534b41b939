"""A whole run: check it, generate teammates, train, evaluate, report."""

import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from os import fspath
from pathlib import Path
from secrets import token_hex
from typing import Any

from aht.core.algorithm import ALGORITHMS
from aht.core.backend import load_backend
from aht.core.identity import identities
from aht.core.population import Population
from aht.evaluation.heldout import Evaluation, meet
from aht.evaluation.report import render_report
from aht.evaluation.scores import TITLES, summarise
from aht.human.recordings import Recording
from aht.runs.agents import load_populations, save_agents, save_populations
from aht.runs.config import Choice, Origin, RunConfig, split_choice
from aht.runs.files import write_atomically
from aht.runs.folder import RunFolder
from aht.runs.loggers import Logger
from aht.runs.loop import train_stage
from aht.runs.metrics import read_curves
from aht.runs.recordings import gather_recordings
from aht.runs.suites.guard import Strangers, refuse_test_teammates, strangers
from aht.runs.teammates import as_list, gather, is_generator, maker, read_origin
from aht.runs.temporal import verify_run
from aht.runs.temporal_config import check_deviators, check_seat_given, for_seat
from aht_envs import UserError
from aht_envs.settings import override

CURVE_POINTS = 200


def plan(
    algo: Choice,
    task: Choice,
    teammates: Any,
    *,
    steps: float | None,
    data: Any = None,
    start: Any = None,
    guarded: bool = True,
    **options: Any,
) -> tuple[RunConfig, Population | None]:
    """Resolve and check everything about training. Gives the teammates that the run will have;
    if a first stage is to generate them, they are a stand-in made of its untrained output.

    Only work whose agents are never scored may lift the guard against test teammates.
    """
    source, generator_settings = split_choice(teammates)
    config = RunConfig.choose(
        algo, task, second_stage=is_generator(source), after=maker(source), **options
    )
    name, population = config.algorithm.name, None
    if source is None:
        source = config.algorithm.default_teammates
    if config.algorithm.needs_data:
        config = _with_data(config, data)
    elif data is not None and not (is_generator(source) and ALGORITHMS[source].needs_data):
        raise UserError(f"{name} takes no `data`: only cloning learns from recorded episodes.")
    if config.algorithm.needs_teammates and source is None:
        raise UserError(f"{name} needs `teammates`: a method, a run folder or scripted names.")
    if source is not None and not config.algorithm.needs_teammates:
        raise UserError(f"{name} takes no `teammates`: it makes its own.")
    if is_generator(source):
        generator, _ = plan(teammates, task, None, steps=None, data=data, **options)
        config, population = replace(config, generator=generator), _untrained_output(generator)
    elif generator_settings:
        raise UserError(f"teammates.{min(generator_settings)} needs `teammates` to name a method.")
    elif source is not None:
        population = gather(source, config.task)
        config = replace(config, teammates=population.provenance)
    if steps is not None:
        config = config.with_total_steps(steps)
    config.algorithm.check(config.game, population)
    if config.verification:
        check_deviators(config.algorithm, config.game, config.verification)
    for stage in filter(None, (config.generator, config)):
        stage.check_budget()
    if start is not None:
        config = with_origin(config, population, read_origin(start, config), fspath(start))
    if guarded and not config.algorithm.sets_bounds:
        refuse_test_teammates(config.task, _met(config, population), [*as_list(source), start])
    return config, population


def with_origin(
    config: RunConfig, teammates: Population | None, origin: Origin, label: str
) -> RunConfig:
    config.job([teammates] * config.seeds if teammates else (), origin.agents).init()  # Or refuse.
    return replace(config, start=label, origin=origin)


def _met(config: RunConfig, teammates: Population | None) -> set[str]:
    """Whom a planned run will have learned from, as far as is known before it starts."""
    starts, earlier = config.origin or ((), ())
    given = [teammates] if teammates and not config.generator else []
    return {mark for members in (*given, *starts) for mark in identities(members)} | set(earlier)


def _with_data(config: RunConfig, data: Any) -> RunConfig:
    sources = [] if data is None or data == "" else as_list(data)
    if not sources:
        raise UserError(
            f"{config.algorithm.name} needs `data`: episode files or a folder of them, "
            "such as `aht data` writes."
        )
    recordings = gather_recordings(sources, *config.task)
    config.algorithm.digest(config.game, recordings)  # What it refuses must leave no folder.
    names = ("a Python program" if isinstance(s, Recording) else str(s) for s in sources)
    return replace(config, data=", ".join(names), recordings=recordings)


def start(
    config: RunConfig,
    teammates: Population | Sequence[Population] | None,
    out: str | Path | None,
    loggers: Logger | Sequence[Logger],
    *,
    progress: bool,
) -> RunFolder:
    """Make a new folder for a planned run, and complete it. Each seed may have its teammates."""
    teams = [teammates] if isinstance(teammates, Population) else teammates or []
    if config.evaluation:
        _strangers(config, config.evaluation, _met(config, teams[0] if teams else None))
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}-{token_hex(2)}"
    folder = RunFolder(out or Path("runs", f"{config.algorithm.name}-{config.task.name}-{stamp}"))
    folder.check_unused()
    load_backend(config.backend)
    with folder.locked():
        folder.check_unused()
        if teams and not config.generator:
            save_populations(folder.arrays("teammates"), teams, config)
        if config.origin:
            by_seed = dict(zip(config.seed_numbers, config.origin.agents, strict=True))
            save_agents(folder.arrays("start"), by_seed, config.task, met=sorted(config.origin.met))
        folder.save_recordings(config.recordings)
        if config.generator:
            folder.first_stage.save_recordings(config.generator.recordings)
        folder.write_config(config)
        if progress:
            print(f"Run folder: {folder.path}", file=sys.stderr)
        complete(folder, config, loggers, progress=progress)
    return folder


def amend(folder: RunFolder, backend: str | None, steps: float | None) -> RunConfig:
    """Move a run to another backend or give it a larger total budget."""
    config = old = folder.read_config()
    config = override(config, {"backend": backend or config.backend}, "run")
    load_backend(config.backend)
    if steps is not None:
        total = override(config, {"steps": steps}, "run").steps
        config = replace(config, steps=total - (config.generator.steps if config.generator else 0))
        if len(old.phases) > 1 and config.phases != old.phases:
            raise UserError(
                f"The budget of {config.algorithm.name} is spread over phases and cannot change."
            )
        if config.total_updates < old.total_updates:  # Checkpoints are spaced over the budget.
            raise UserError(
                f"steps={total:,} is below this run's budget, which can only be raised."
            )
        if folder.is_first_stage():
            raise UserError(
                f"{folder.path} holds the teammates of another run, so it cannot change."
            )
        config.check_budget()
    if config.total_updates != old.total_updates:
        if config.teammates:
            folder.training_teammates(config)  # If they cannot be loaded, discard nothing.
        folder.discard_results()
    if config != old:
        folder.write_config(config)
    return config


def complete(
    folder: RunFolder, config: RunConfig, loggers: Logger | Sequence[Logger], *, progress: bool
) -> None:
    """Do whatever a locked folder still lacks. A new run and a resumed one take the same path."""
    if config.generator and not folder.first_stage.result_file.exists():
        generator = replace(config.generator, backend=config.backend)
        with folder.first_stage.locked():
            folder.first_stage.write_config(generator)
            complete(folder.first_stage, generator, loggers, progress=progress)
    if not folder.result_file.exists():
        train_stage(folder, config, loggers, progress=progress)
    if config.verification and "satisfaction" not in folder.read_result():
        verify_run(folder, config, config.verification, loggers, progress=progress)
    if config.evaluation and not TITLES.keys() & folder.read_result():
        evaluate(folder, config, config.evaluation)


def evaluate(folder: RunFolder, config: RunConfig, evaluation: Evaluation) -> None:
    """Score every seed's ego with held-out teammates, and write the report."""
    started, result = time.perf_counter(), folder.read_result()
    met = folder.met()
    found = _strangers(config, evaluation, met)
    agents = load_populations(folder.arrays("agent"), config.task).values()
    egos = [for_seat(agent, config.game, evaluation.seat).policy(0) for agent in agents]
    returns, films = meet(config.game, egos, found.teammates, found.seats, config.backend)
    sheet = found.sheet(returns)
    folder.write_sheet(evaluation.split, sheet)
    key = "heldout" if evaluation.split == "test" else evaluation.split
    for stale in ("heldout", "unnormalised") * (key == "heldout"):
        result.pop(stale, None)
    label = {"trained_with": known} if (known := found.familiar(met)) else {}
    result[key if found.suite else "unnormalised"] = (
        summarise(sheet) | {"seat": evaluation.seat} | label
    )
    result["seconds"]["evaluate"] += time.perf_counter() - started

    stages = [(folder.first_stage, config.generator), (folder, config)]
    curves = {
        stage.algorithm.name: read_curves(place.metrics_file, stage, CURVE_POINTS)
        for place, stage in stages
        if stage
    }
    by_name = dict(zip(sheet.teammates, films, strict=True))
    page = render_report(
        replace(config, evaluation=evaluation).to_dict(),
        result,
        curves,
        config.game,
        by_name,
        sheet.seats[0],
    )
    write_atomically(folder.report_file, page)
    folder.write_result(result)


def _strangers(config: RunConfig, evaluation: Evaluation, met: Collection[str]) -> Strangers:
    if not config.algorithm.trains_ego:
        raise UserError(f"{config.algorithm.name} makes teammates, not an ego to evaluate.")
    if config.verification:
        check_seat_given(config.game, evaluation.seat)
    return strangers(config.task, evaluation, met)


def _untrained_output(generator: RunConfig) -> Population:
    job = replace(generator, seeds=1).job()
    outputs = job.outputs(job.init())
    return outputs.get("population", outputs.get("agent", []))[0]
