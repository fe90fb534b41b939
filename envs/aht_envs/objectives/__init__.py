"""Temporal objectives: formulas, their monitors, and games played for them."""

from aht_envs.objectives.monitored import Monitored, MonitoredState, attach, monitored, options_of
from aht_envs.objectives.monitors import Monitor, compile_monitor

__all__ = [
    "Monitor",
    "Monitored",
    "MonitoredState",
    "attach",
    "compile_monitor",
    "monitored",
    "options_of",
]
