"""Ad hoc teamwork: generate teammates, train an ego agent, evaluate it with strangers."""

import aht.human  # noqa: F401  (registers its methods and planners)
from aht.core.agent import Agent, Decision, Inputs, register_agent, sample
from aht.core.algorithm import Algorithm, register_algorithm
from aht.core.backend import Backend
from aht.core.population import Policy, Population
from aht.runs.api import configure, gym_env, gym_vector_env, load, resume, run, train
from aht.runs.api import evaluate as eval
from aht.runs.benchmark import bench
from aht.runs.contract import check
from aht.runs.data import data
from aht.runs.experiment import human_aware
from aht.runs.extend import load_installed_plugins, register_task, register_teammate
from aht.runs.listing import listing as list
from aht.runs.matches import render, score
from aht.runs.parity import parity
from aht.runs.run import Run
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
    "bench",
    "check",
    "configure",
    "data",
    "eval",
    "export",
    "gym_env",
    "gym_vector_env",
    "human_aware",
    "list",
    "load",
    "parity",
    "play",
    "register_agent",
    "register_algorithm",
    "register_task",
    "register_teammate",
    "render",
    "resume",
    "run",
    "sample",
    "score",
    "train",
]

load_installed_plugins()  # Last, because plugins use the names above.
