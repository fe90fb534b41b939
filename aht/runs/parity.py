"""Run the two backends in lock step and measure where they part."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aht.algorithms import PPOBestResponse
from aht.core.algorithm import ALGORITHMS, Tally
from aht.core.backend import ADAM_DECAYS, BACKENDS, load_backend
from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import named_leaves, tree_concat, tree_index, tree_stack
from aht.evaluation.scores import interval
from aht.human.bc import BC
from aht.human.recordings import random_play
from aht.learning.collector import Stream
from aht.learning.ppo import Learning
from aht.learning.side import Side
from aht.runs.config import Choice, Task, split_choice
from aht.runs.job import Job, Progress
from aht.runs.lifecycle import plan
from aht.runs.trainer import Trainer
from aht.teammates.catalogue import declared, scripted_population
from aht.teammates.simple import untrained
from aht.temporal.iql import IQL
from aht_envs import Game, UserError
from aht_envs.settings import rules

LOCK_STEP_UPDATES = 10


class Check(NamedTuple):
    """The largest difference between the backends at one level, and what is allowed."""

    level: str
    difference: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.difference <= self.tolerance


@dataclass(frozen=True)
class Parity:
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def parity(
    algo: Choice,
    task: Choice,
    *,
    teammates: Any = None,
    data: Any = None,
    seed: int = 0,
    full: bool = False,
) -> Parity:
    """Compare JAX with PyTorch, from random bits to whole training.

    Sizes are those of the smoke preset. `full` adds the tuned preset over five seeds, which takes
    PyTorch minutes. Without `data`, cloning imitates random play.
    """
    for backend in BACKENDS:
        load_backend(backend)
    if Task.choose(task).game.on_host:
        raise UserError("Parity covers pure games only, and this task is a PettingZoo env.")
    if (method := ALGORITHMS[split_choice(algo)[0]]).in_numpy:
        raise UserError(f"{method.name} is NumPy code on either backend: nothing to compare.")
    if teammates is None and method.needs_teammates:
        teammates = _stand_ins(Task.choose(task).game)
        if method is PPOBestResponse:
            teammates = teammates.take([0])
    if method.needs_data:
        if full:
            raise UserError("full=true compares training returns, and cloning has none.")
        data = random_play(*Task.choose(task), episodes=4) if data is None else data
        job = _job(algo, task, teammates, preset="smoke", seed=seed, steps=None, data=data)
        job = replace(job, phases=[job.phases[0]._replace(updates=LOCK_STEP_UPDATES)])
    else:
        job = _job(algo, task, teammates, preset="smoke", seed=seed, steps=10**8, data=data)
        job = replace(job, phases=job.algorithm.phases(job.game, 10**15))
    lengths = (job.shortened(updates) for updates in range(2, LOCK_STEP_UPDATES + 1))
    job = next(short for short in lengths if short.total_updates >= LOCK_STEP_UPDATES)
    checks = [*_random_bits(seed), *_game_steps(job), *_one_step(job), *_lock_step(job)]
    if full:
        checks.append(_full_length(_job(algo, task, teammates, seed=seed, seeds=5, steps=None)))
    return Parity(tuple(checks))


def _job(algo: Choice, task: Choice, teammates: Any, **options: Any) -> Job:
    config, population = plan(algo, task, teammates, guarded=False, **options)
    return config.job([population] * config.seeds if population else [])


def _stand_ins(game: Game[Any]) -> Population:
    """Untrained networks and scripted teammates, so that both kinds are compared."""
    return Population.join(
        [
            untrained(game, 2),
            scripted_population(game, ["random", *(mate.name for mate in declared(game))]),
        ]
    )


def _difference(pair: Iterable[Any], kinds: str = "fiub", *, scaled: bool = False) -> float:
    """The largest gap between two trees' arrays of some dtype kinds. NaN counts as infinite.

    If `scaled`, the gap is relative for values above 1: float32 cannot hold 200 to within 1e-5.
    """
    first, second = pair
    others, gaps = dict(named_leaves(second)), [0.0]
    for name, array in named_leaves(first):
        if array.dtype.kind in kinds and array.size:
            gap = abs(array.astype(float) - others[name])
            gap = gap / np.maximum(1, abs(array)) if scaled else gap
            gaps.append(np.nan_to_num(gap.max(), nan=np.inf))
    return float(max(gaps))


def _on_both(function: Any, argument: Any) -> list[Any]:
    """`function(argument)` on each backend, in NumPy."""

    def step(state: Any, constants: Any) -> tuple[Any, Any]:
        return state, function(constants)

    batch = tree_stack([argument])
    return [load_backend(name).compile(step, (), batch, exact=True).run(1) for name in BACKENDS]


def _train(job: Job) -> Iterator[tuple[Progress, Tally]]:
    for backend in BACKENDS:
        trainer = Trainer(job, backend, job.init(), exact=True)
        tally = tree_concat([metrics.tally for metrics in trainer.run(job.total_updates)])
        yield trainer.state(), tally


def _random_bits(seed: int) -> Iterator[Check]:
    drawn = _on_both(
        lambda at: Noise(*at).named("parity").uniform(10_001), tuple(np.array([seed, 7], np.int32))
    )
    yield Check("random bits", _difference(drawn), 0)


def _play(job: Job, population: Population, envs: int, steps: int, part: Any) -> list[Any]:
    """Let a population's members play each other on both backends, and keep part of the record."""

    def stream(members: Population) -> Stream:
        return Stream(job.game, (Side(members, job.game.spec.num_seats),), envs)

    def play(constants: Any) -> Any:
        params, carry, seed = constants
        noise = Noise(seed, seed * 0)
        return part(stream(population.with_params(params)).collect(carry, steps, noise)[1])

    carry = stream(population).init(np.float32)
    return _on_both(play, (population.params, carry, np.int32(job.seeds[0])))


def _game_steps(job: Job) -> Iterator[Check]:
    players, steps = scripted_population(job.game, ["random"]), job.game.spec.max_steps + 5
    played = _play(job, players, 16, steps, lambda rollout: rollout)
    yield Check("game steps: integers and flags", _difference(played, "iub"), 0)
    yield Check("game steps: floats", _difference(played, "f"), 1e-6)


def _one_step(job: Job) -> Iterator[Check]:
    """One update of each kind, with a single gradient step, from the first state."""
    job = replace(job, algorithm=_single_step(job.algorithm))
    kinds = {phase.method: index for index, phase in reversed(list(enumerate(job.phases)))}
    losses, gradients, states = zip(
        *(_first_updates(job, on, kinds.values()) for on in BACKENDS), strict=True
    )
    yield Check("layers and losses, float32", _difference(losses, scaled=True), 1e-5)
    yield Check("gradients, float32", _difference(gradients), 1e-5)
    yield Check("one optimiser step, float32", _difference(states), 1e-5)


def _single_step(settings: Any) -> Any:
    if isinstance(settings, BC):
        return replace(settings, batch_size=sys.maxsize)
    if isinstance(settings, IQL):
        return replace(settings, num_epochs=1, learning_starts=0)
    if not isinstance(settings, Learning):
        return settings
    groups = {name: _single_step(getattr(settings, name)) for name in rules(settings)}
    return replace(replace(settings, **groups), update_epochs=1, num_minibatches=1)


def _first_updates(job: Job, backend: str, phases: Iterable[int]) -> tuple[Any, Any, Any]:
    """Diagnostics, gradients and states. After one step, Adam's first moment holds the gradient."""
    losses, states = {}, {}
    for phase in phases:
        program = replace(job, phases=[job.phases[phase]]).compile(backend, job.init(), exact=True)
        losses[str(phase)], states[str(phase)] = program.run(1).diagnostics, program.state()
    moments = {name: x for name, x in named_leaves(states) if "first_moment" in name}
    return losses, {name: x / (1 - ADAM_DECAYS[0]) for name, x in moments.items()}, states


def _lock_step(job: Job) -> Iterator[Check]:
    job = replace(job, dtype="float64")
    states, tallies = zip(*_train(job), strict=True)
    parted = tallies[0].action_checksum != tallies[1].action_checksum
    weights = [{k: x for k, x in named_leaves(s) if x.dtype == np.float64} for s in states]
    level = f"{job.total_updates} updates, float64"
    yield Check(f"{level}: actions", float(parted.sum()), 0)
    yield Check(f"{level}: weights", _difference(weights), 1e-9)

    agents = next(iter(job.outputs(states[0]).values()))[0].cast(np.float32)
    odds = _play(job, agents, 16, 16, lambda rollout: rollout.tracks[0].probability)
    yield Check("a trained agent's probabilities", _difference(odds), 1e-5)


def _full_length(job: Job) -> Check:
    """How far apart the backends' intervals for the final return are; 0 if they overlap."""
    bounds = []
    for _, tally in _train(job):
        last = tree_index(tally, slice(-max(1, job.total_updates // 20), None))
        bounds.append(interval((last.returns.sum(0) / last.episodes.sum(0))[:, None, None]))
    gap = np.max(bounds, axis=0)[0] - np.min(bounds, axis=0)[1]
    return Check("full length: gap between intervals", float(np.maximum(gap, 0)), 0)
