"""The work that a benchmark times."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from aht.algorithms import PPOBestResponse
from aht.core.algorithm import ALGORITHMS, Algorithm, Context, Metrics
from aht.core.population import Population
from aht.core.trees import tree_map
from aht.learning.collector import Stream
from aht.learning.records import Carry, Rollout
from aht.learning.side import Side
from aht.runs.config import Choice, RunConfig, Task, split_choice
from aht.runs.job import Job
from aht.runs.lifecycle import plan
from aht.teammates.simple import uniform, untrained
from aht_envs import Game
from aht_envs.arrays import Array, constant, namespace
from aht_envs.names import Registry


@dataclass(frozen=True)
class RandomPlay(Algorithm[Carry]):
    """Uniform legal play through the collector, with resets and every observation read."""

    name = "random_play"
    trains_ego = False
    num_envs: int = 1024
    num_steps: int = 100

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.num_steps

    def check(self, game: Game[Any], teammates: Population | None) -> None:
        """Any game will do."""

    def init(self, context: Context) -> Carry:
        return self._stream(context).init(context.dtype)

    def update(self, context: Context, state: Carry) -> tuple[Carry, Metrics]:
        xp = namespace(state.ended)

        def read(step: Rollout) -> tuple[Rollout, Array]:
            seen = step.tracks[0].inputs.observation
            return step._replace(tracks=()), xp.sum(seen, axis=0, dtype=seen.dtype)

        stream = self._stream(context)
        state, (rollout, sums) = stream.collect(state, self.num_steps, context.noise, read)
        return state, Metrics(rollout.tally(), {"observations": xp.sum(sums, dtype=xp.float32)})

    def outputs(self, context: Context, state: Carry) -> dict[str, Population]:
        return {}

    def _stream(self, context: Context) -> Stream:
        spec, like = context.game.spec, context.total_updates
        agent, params = uniform(spec.num_actions)
        params = tree_map(lambda odds: constant(odds, like, namespace(like).float32), params)
        side = Side(Population.of(agent, params), spec.num_seats)
        return Stream(context.game, (side,), self.num_envs, seat=0)


class Workload(NamedTuple):
    """Plain data, so that another process can rebuild it. Without `algo`, it is random play."""

    name: str
    task: Choice
    algo: Choice | None = None
    preset: str = "paper"
    steps: float | None = 3_000_000

    @classmethod
    def of(cls, algo: Choice, task: Choice, preset: str) -> "Workload":
        config = RunConfig.choose(algo, task, preset=preset)
        return cls(f"{config.algorithm.name} on {config.task.name}", task, algo, preset, None)

    def job(self, seeds: int) -> Job:
        """An ego gets five untrained MLPs as teammates, and a best response gets one."""
        if self.algo is None:
            config = RunConfig(Task.choose(self.task), RandomPlay(), seeds=seeds)
            config = config.with_total_steps(self.steps or 0)
            config.check_budget()
            return config.job()
        method, teammates = ALGORITHMS[split_choice(self.algo)[0]], None
        if method.needs_teammates:
            teammates = untrained(
                Task.choose(self.task).game, 1 if method is PPOBestResponse else 5
            )
        config, _ = plan(
            self.algo, self.task, teammates, steps=self.steps, preset=self.preset, seeds=seeds
        )
        return config.job([teammates] * seeds if teammates else [])


_LBF = "lbf_7x7_nolevels"
WORKLOADS: Registry[Workload] = Registry(
    "workload",
    {
        workload.name: workload
        for workload in (
            Workload("ippo_lbf7", _LBF, "ippo"),
            Workload("ippo_lbf7_8envs", _LBF, {"name": "ippo", "num_envs": 8}),
            Workload("ippo_cramped", "cramped_room", "ippo"),
            Workload("liam_lbf7", _LBF, "liam"),
            Workload("brdiv_lbf7", _LBF, {"name": "brdiv", "num_envs": 8}),
            Workload("s5_ego_lbf7", _LBF, "ppo_ego"),
            Workload("step_lbf7", _LBF),
            Workload("step_lbf12", "lbf_12x12"),
            Workload("step_cramped", "cramped_room"),
            Workload("step_hanabi", "hanabi"),
        )
    },
)
