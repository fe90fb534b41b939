"""Check a run's profiles against their temporal objectives: satisfaction, then NashConv."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aht.core.algorithm import Phase
from aht.core.population import Population
from aht.evaluation.figures import Curves
from aht.evaluation.nashconv import MAX_BRANCHES, OutOfReachError, exact_nashconv, learned_nashconv
from aht.evaluation.satisfaction import Played, certify, in_seat, play_profiles
from aht.evaluation.temporal_page import render_verified
from aht.evaluation.verification import Verification
from aht.learning.profile import ProfileLearner
from aht.runs.agents import load_populations
from aht.runs.config import RunConfig
from aht.runs.files import write_atomically
from aht.runs.folder import RunFolder
from aht.runs.job import Job
from aht.runs.loggers import Logger, progress_bar
from aht.runs.loop import train_stage
from aht.runs.metrics import read_curves, to_rows
from aht.runs.temporal_config import check_deviators, deviator_of, verification_of
from aht.runs.trainer import Trainer
from aht_envs.objectives import Monitored, monitored

QUICK_BRANCHES = 2**17
"""The exact search that follows training unasked."""
CURVE_POINTS = 100
DEVIATOR_BLOCK = 20


def verify_run(
    folder: RunFolder,
    config: RunConfig,
    settings: Verification,
    loggers: Logger | Sequence[Logger] = (),
    *,
    progress: bool = False,
) -> None:
    """Add what `settings` ask for to a locked run's result, and write its report."""
    assert isinstance(config.algorithm, ProfileLearner)
    if not (
        settings.calculate_satisfaction or settings.trains_deviators or config.algorithm.handcrafted
    ):
        return
    started = time.perf_counter()
    found, film = _measure(folder, config, settings, progress)
    spent = time.perf_counter() - started
    before = _nashconv(found) if settings.nashconv_auto_resume else []
    if any(value > settings.nashconv_auto_resume_threshold for value in before):
        resumed = {"env_steps": folder.read_result()["env_steps"], "nashconv": before}
        config = _train_on(folder, config, settings, loggers, progress)
        started = time.perf_counter()
        found, film = _measure(folder, config, settings, progress)
        found["auto_resumed"] = resumed
        spent += time.perf_counter() - started

    result = folder.read_result()
    # The agents are the same, so figures that were not measured again still stand.
    earlier = result.get("nashconv", {})
    found["nashconv"] = earlier | found["nashconv"]
    if settings.calculate_conv_quick and len(earlier.get("learned", {}).get("value", ())) > 1:
        found["nashconv"]["learned"] = earlier["learned"]
    if "exact" in found["nashconv"]:
        found["nashconv"].pop("not_exact_because", None)
    result |= found
    result["seconds"]["evaluate"] += spent
    page = render_verified(
        replace(config, verification=settings).to_dict(),
        result,
        satisfaction_curves(folder, config),
        config.game,
        film,
    )
    write_atomically(folder.report_file, page)
    folder.write_result(result)


def verify_again(folder: RunFolder, config: RunConfig, given: Any, episodes: int | None) -> None:
    """`aht eval`: all that can be measured, unless the `given` settings say otherwise."""
    usual = config.verification and config.verification.changed(
        {"calculate_satisfaction": True, "calculate_conv": True}
        | {"calculate_conv_quick": False, "nashconv_auto_resume": False}
    ).playing(episodes)
    settings = verification_of(config.algorithm, config.game, usual, given)
    assert settings is not None
    check_deviators(config.algorithm, config.game, settings)
    verify_run(folder, config, settings, progress=sys.stderr.isatty())


def satisfaction_curves(
    folder: RunFolder, config: RunConfig, points: int = CURVE_POINTS
) -> list[Curves]:
    """For each seat, the share of training episodes that satisfied its objective."""
    columns = (f"objective{seat}_return" for seat in range(config.game.spec.num_seats))
    return [read_curves(folder.metrics_file, config, points, column) for column in columns]


def _measure(
    folder: RunFolder, config: RunConfig, settings: Verification, progress: bool
) -> tuple[dict[str, Any], Any]:
    """Entries of `result.json`, and an episode to show."""
    game, backend = config.game, config.backend
    assert isinstance(game, Monitored)
    profiles = list(load_populations(folder.arrays("agent"), config.task).values())
    played = _play(config, profiles, settings.satisfaction_eval_episodes)
    satisfied = np.stack([one.satisfied for one in played])
    satisfaction = certify(game, satisfied, settings.satisfaction_delta)
    if game.reward_mode == "handcrafted":
        satisfaction["handcrafted_return"] = [one.returns.mean(axis=0).tolist() for one in played]

    nashconv: dict[str, Any] = {}
    if settings.trains_deviators or settings.calculate_conv is None:
        limit = MAX_BRANCHES if settings.trains_deviators else QUICK_BRANCHES
        try:
            nashconv["exact"] = exact_nashconv(game, profiles, backend, limit)
        except OutOfReachError as reason:
            nashconv["not_exact_because"] = str(reason)
    if settings.trains_deviators:
        profiles = profiles[: 1 if settings.calculate_conv_quick else None]
        same = settings.eval_episodes == settings.satisfaction_eval_episodes
        kept = satisfied[: len(profiles)] if same else _verdicts(config, settings, profiles)
        seats, deviated = range(game.spec.num_seats), []
        for seat in seats:
            deviations = _deviations(config, settings, profiles, seat, progress)
            deviated.append(_verdicts(config, settings, deviations)[..., seat])
        learned = learned_nashconv(kept, np.stack(deviated, axis=-1), settings.nashconv_delta)
        method = deviator_of(config.algorithm, game, 0, settings)
        steps = settings.br_train_iters * method.steps_per_update
        nashconv["learned"] = learned | {"steps": steps, "horizon": game.spec.max_steps}
    return {"satisfaction": satisfaction, "nashconv": nashconv}, played[0].film


def _play(config: RunConfig, profiles: Sequence[Population], episodes: int) -> list[Played]:
    assert isinstance(config.game, Monitored)
    by_seed = dict(zip(config.seed_numbers, profiles, strict=False))
    return play_profiles(config.game, by_seed, episodes, config.backend)


def _verdicts(
    config: RunConfig, settings: Verification, profiles: Sequence[Population]
) -> np.ndarray:
    return np.stack([one.satisfied for one in _play(config, profiles, settings.eval_episodes)])


def _deviations(
    config: RunConfig,
    settings: Verification,
    profiles: Sequence[Population],
    seat: int,
    progress: bool,
) -> list[Population]:
    """Each profile after this seat alone has gone on learning, from its objective's reward."""
    method = deviator_of(config.algorithm, config.game, seat, settings)
    seats = config.game.spec.num_seats
    job = Job(
        method,
        monitored(config.game, reward_mode="objective"),
        config.seed_numbers[: len(profiles)],
        [Phase(settings.br_train_iters, method.steps_per_update)],
        teammates=profiles,
        starts=profiles,
    )
    trainer = Trainer(job, config.backend, job.init())
    with progress_bar(job, 0, 0, show=progress) as bar:
        while (done := trainer.updates) < job.total_updates:
            for block in trainer.run(min(job.total_updates - done, DEVIATOR_BLOCK)):
                bar(to_rows(block, job.seeds, done, done * method.steps_per_update))
    learned = job.outputs(trainer.state())["agent"]
    return [
        Population.join([in_seat(new if s == seat else old, s) for s in range(seats)])
        for old, new in zip(profiles, learned, strict=True)
    ]


def _nashconv(found: dict[str, Any]) -> list[float]:
    """Each seed's best known value."""
    return found["nashconv"].get("exact", found["nashconv"]["learned"])["value"]


def _train_on(
    folder: RunFolder,
    config: RunConfig,
    settings: Verification,
    loggers: Logger | Sequence[Logger],
    progress: bool,
) -> RunConfig:
    """The saved config gets the longer budget and no second extension, so a kill loses nothing."""
    extra = math.ceil(config.total_updates * settings.nashconv_auto_resume_step_fraction)
    longer = replace(
        config,
        steps=(config.total_updates + extra) * config.algorithm.steps_per_update,
        verification=replace(settings, nashconv_auto_resume=False, calculate_conv=True),
    )
    longer.check_budget()
    folder.discard_results()
    folder.write_config(longer)
    train_stage(folder, longer, loggers, progress=progress)
    return longer
