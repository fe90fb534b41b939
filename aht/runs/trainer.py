"""Take a job through its phases, compiling each kind of update once."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from aht.core.algorithm import Metrics
from aht.core.backend import Program
from aht.runs.job import Job, Progress


class Trainer:
    """The count of updates alone says which phase is under way, so a resume needs no more."""

    def __init__(self, job: Job, backend: str, progress: Progress, *, exact: bool = False) -> None:
        self.job, self.updates = job, int(progress.update[0])
        self._ends = list(accumulate(phase.updates for phase in job.phases))
        self._phase = bisect_right(self._ends, self.updates)
        self._programs: dict[str, Program] = {}
        for index, phase in list(enumerate(job.phases))[self._phase :]:
            if phase.method not in self._programs:
                self._programs[phase.method] = job.compile(backend, progress, index, exact=exact)

    def run(self, count: int) -> Iterator[Metrics]:
        """Make `count` updates. Gives the metrics [update, seed] of each phase that they touch."""
        goal = self.updates + count
        while self.updates < goal:
            end = min(goal, self._ends[self._phase])
            metrics = self._program.run(end - self.updates)
            self.updates = end
            if len(self._ends) > 1:
                metrics.diagnostics["phase"] = np.full_like(metrics.tally.steps, self._phase)
            if end == self._ends[self._phase] and len(self._ends) > 1:
                progress = self.job.after_phase(self.state(), self._phase)
                self.job.game.release()
                self._phase = min(self._phase + 1, len(self._ends) - 1)
                self._program.load(progress, self.job.constants(self._phase))
            yield metrics

    def state(self) -> Progress:
        return self._program.state()

    @property
    def _program(self) -> Program:
        return self._programs[self.job.phases[self._phase].method]
