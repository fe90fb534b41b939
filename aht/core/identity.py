"""Recognise a player under any name, in any file."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from aht.core.backend import Params
from aht.core.population import Policy, Population

_INCIDENTAL = ("greedy", "critic_heads", "token")


def identity(policy: Policy) -> str:
    """The same for a NumPy policy, its greedy twin, and a rounded copy without the critic."""
    agent: Any = policy.agent
    return stored_identity(agent.kind, dataclasses.asdict(agent), policy.params)


def identities(population: Population) -> list[str]:
    return [identity(population.policy(member)) for member in range(len(population))]


def stored_identity(kind: str, fields: Mapping[str, Any], params: Params) -> str:
    """`identity` from what a file holds, for an agent whose code may not be loaded."""
    own = {name: value for name, value in fields.items() if name not in _INCIDENTAL}
    digest = hashlib.sha256(json.dumps([kind, own], sort_keys=True).encode())
    for name in sorted(params):
        if not name.startswith("critic."):
            array = np.asarray(params[name])
            with np.errstate(over="ignore"):
                digest.update(array.astype("<f2" if array.dtype.kind == "f" else "<i8").tobytes())
    return digest.hexdigest()[:16]
