"""Ad hoc teamwork: generate teammates, train an ego agent, evaluate it with strangers."""

import aht.human  # Each of these registers its methods and teammates.
import aht.temporal
import aht.theory  # noqa: F401
from aht.core.agent import Agent, Decision, Inputs, register_agent, sample
from aht.core.algorithm import Algorithm, register_algorithm
from aht.core.backend import Backend
from aht.core.population import Policy, Population
from aht.runs.api import configure, gym_env, gym_vector_env, load, resume, run, train
from aht.runs.api import evaluate as eval
from aht.runs.behaviours import behaviours
from aht.runs.benchmark import bench
from aht.runs.compare import compare
from aht.runs.contract import check
from aht.runs.crossplay import crossplay
from aht.runs.data import data
from aht.runs.experiment import human_aware
from aht.runs.extend import load_installed_plugins, register_suite, register_task, register_teammate
from aht.runs.jaxaht import import_jaxaht
from aht.runs.listing import listing as list
from aht.runs.matches import render, score
from aht.runs.parity import parity
from aht.runs.reports import report
from aht.runs.run import Run
from aht.runs.suites.build import suite
from aht.runs.suites.raising import raise_bounds
from aht.web.ah2ac2 import ah2ac2
from aht.web.export import export
from aht.web.play import play
from aht_envs import UserError

__all__ = [
    "Agent",
    "Algorithm",
    "Backend",
    "Decision",
    "Inputs",
    "Policy",
    "Population",
    "Run",
    "UserError",
    "ah2ac2",
    "behaviours",
    "bench",
    "check",
    "compare",
    "configure",
    "crossplay",
    "data",
    "eval",
    "export",
    "gym_env",
    "gym_vector_env",
    "human_aware",
    "import_jaxaht",
    "list",
    "load",
    "parity",
    "play",
    "raise_bounds",
    "register_agent",
    "register_algorithm",
    "register_suite",
    "register_task",
    "register_teammate",
    "render",
    "report",
    "resume",
    "run",
    "sample",
    "score",
    "suite",
    "train",
]

load_installed_plugins()  # Last, because plugins use the names above.
