"""Public recordings of people, read from their upstream formats."""

from aht.human.sources import hanabi, lbf, overcooked
from aht.human.sources.source import Pin, Source
from aht_envs.names import Registry

SOURCES: Registry[Source] = Registry(
    "data set", {"overcooked": overcooked.SOURCE, "lbf": lbf.SOURCE, "hanabi": hanabi.SOURCE}
)

__all__ = ["SOURCES", "Pin", "Source"]
