"""The functions beneath the commands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aht.core.algorithm import ALGORITHMS
from aht.core.backend import BACKENDS, load_backend
from aht.evaluation.heldout import Evaluation
from aht.runs import lifecycle
from aht.runs.config import Choice, split_choice
from aht.runs.folder import RunFolder
from aht.runs.loggers import Logger
from aht.runs.run import Run
from aht.runs.temporal import verify_again
from aht_envs import UserError
from aht_envs.names import canonical, resolve

if TYPE_CHECKING:
    from aht.runs.gym import TeamEnv, TeamVectorEnv


def configure(backend: str = "jax", *, cache: bool = True) -> None:
    """Use every CPU core and keep compiled programs on disk, as the command line does.

    This changes JAX for the whole process, so call it first. Results do not need it.
    """
    load_backend(backend).configure(cache=cache)


def train(
    algo: Choice,
    task: Choice,
    *,
    teammates: Any = None,
    data: Any = None,
    start: str | PathLike[str] | None = None,
    steps: float | None = None,
    seeds: int = 1,
    seed: int = 0,
    backend: str = "jax",
    preset: str = "tuned",
    verify: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    loggers: Logger | Sequence[Logger] = (),
    **settings: Any,
) -> Run:
    """Train one method on one task.

    `data` names recorded episodes, for cloning, and `start` a run whose agent gives the first
    weights. `settings` go to the method. Each of `loggers` is called with every block's metrics.
    """
    name, given = split_choice(algo)
    options: dict[str, Any] = {"seeds": seeds, "seed": seed, "backend": backend, "preset": preset}
    options["verify"] = verify
    algo = {"name": name, **given, **settings}
    config, population = lifecycle.plan(
        algo, task, teammates, data=data, start=start, steps=steps, **options
    )
    return load(lifecycle.start(config, population, out, loggers, progress=progress).path)


def run(
    task: Choice,
    *,
    teammates: Any = None,
    ego: Choice = "ppo_ego",
    data: Any = None,
    steps: float | None = None,
    seeds: int = 2,
    seed: int = 0,
    backend: str = "jax",
    preset: str = "tuned",
    suite: str | PathLike[str] | None = None,
    split: str = "test",
    episodes: int | None = None,
    seat: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    loggers: Logger | Sequence[Logger] = (),
) -> Run:
    """Generate teammates, train an ego with them, and evaluate it with strangers.

    An ego that does not make its own teammates gets FCP's by default.
    """
    source, settings = split_choice(teammates)
    method = ALGORITHMS[split_choice(ego)[0]]
    if source is None and method.needs_teammates and not method.default_teammates:
        teammates = {"name": "fcp", **settings}
    options: dict[str, Any] = {"seeds": seeds, "seed": seed, "backend": backend, "preset": preset}
    config, population = lifecycle.plan(ego, task, teammates, data=data, steps=steps, **options)
    if suite or not config.verification:  # A whole profile is judged by its objectives instead.
        evaluation = Evaluation.choose(split=split, episodes=episodes, seat=seat, suite=suite)
        config = replace(config, evaluation=evaluation)
    else:
        _refuse_held_out_keys(suite, split, seat)
        config = replace(config, verification=config.verification.playing(episodes))
    return load(lifecycle.start(config, population, out, loggers, progress=progress).path)


def resume(
    path: str | PathLike[str],
    *,
    backend: str | None = None,
    steps: float | None = None,
    progress: bool = True,
    loggers: Logger | Sequence[Logger] = (),
) -> Run:
    """Continue a run, on either backend, to its budget or to a larger one."""
    folder = RunFolder(path)
    folder.read_config()  # Before the lock, which would make the folder.
    with folder.locked():
        config = lifecycle.amend(folder, backend, steps)
        lifecycle.complete(folder, config, loggers, progress=progress)
    return load(path)


def evaluate(
    path: str | PathLike[str],
    *,
    suite: str | PathLike[str] | None = None,
    split: str = "test",
    episodes: int | None = None,
    seat: int | None = None,
    verify: Mapping[str, Any] | None = None,
    backend: str | None = None,
) -> Run:
    """Score a run's egos with held-out teammates, and write its report.

    A run with temporal objectives gets satisfaction and NashConv instead, as `verify` says.
    """
    folder, finished = RunFolder(path), load(path, backend=backend)
    config = replace(finished.config, backend=finished.backend)
    load_backend(config.backend)
    if verify or (config.verification and suite is None):
        _refuse_held_out_keys(suite, split, seat)
        with folder.locked():
            verify_again(folder, config, verify, episodes)
        return load(path, backend=backend)
    with folder.locked():
        lifecycle.evaluate(
            folder,
            config,
            Evaluation.choose(split=split, episodes=episodes, seat=seat, suite=suite),
        )
    return load(path, backend=backend)


def _refuse_held_out_keys(suite: object, split: str, seat: int | None) -> None:
    if suite is not None or seat is not None or canonical(split) != "test":
        raise UserError(
            "Satisfaction and NashConv are measured with a run's own agents in every seat: "
            "`split` and `seat` need a `suite`, and `suite` does not go with `verify`."
        )


def load(path: str | PathLike[str], *, backend: str | None = None) -> Run:
    """Open a finished run. Its agents come on `backend`, by default the one that trained them."""
    folder = RunFolder(path)
    config = folder.read_config()
    backend = resolve("backend", backend or config.backend, BACKENDS)
    return Run(folder.path, config, folder.read_result(), backend)


def gym_env(task: Choice, teammates: Any, **options: Any) -> "TeamEnv":
    """A Gymnasium env for an ego, with teammates built in. `options`: see `TeamVectorEnv`."""
    from aht.runs.gym import TeamEnv  # Training need not wait for Gymnasium's import.

    return TeamEnv(task, teammates, **options)


def gym_vector_env(task: Choice, teammates: Any, num_envs: int, **options: Any) -> "TeamVectorEnv":
    """The same as a Gymnasium vector env, with all envs in one compiled step."""
    from aht.runs.gym import TeamVectorEnv

    return TeamVectorEnv(task, teammates, num_envs, **options)
