"""Ad hoc teamwork: generate teammates, train an ego agent, evaluate it with strangers."""

from aht.core.agent import Agent, Decision, Inputs
from aht.core.algorithm import Algorithm
from aht.core.backend import Backend
from aht.core.population import Policy, Population
from aht.runs.api import configure, load, resume, run, train
from aht.runs.api import evaluate as eval
from aht.runs.bench import bench
from aht.runs.listing import listing as list
from aht.runs.parity import parity
from aht.runs.run import Run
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
    "bench",
    "configure",
    "eval",
    "list",
    "load",
    "parity",
    "resume",
    "run",
    "train",
]
