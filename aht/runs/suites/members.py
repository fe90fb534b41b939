"""Who is in a suite: the named teammates of the game, and learned ones chosen by BR-Div."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aht.core.networks import Network
from aht.core.population import Policy, Population
from aht.evaluation.bounds import SELF_PLAY
from aht.evaluation.events import event_counts
from aht.evaluation.selection import select
from aht.evaluation.suite import Entry, Suite
from aht.runs.agents import load_populations
from aht.runs.config import Task
from aht.runs.folder import RunFolder
from aht.runs.suites.recipe import Recipe
from aht.teammates import catalogue
from aht_envs import UserError

PROXY = "human_proxy"
_UNKNOWN = (-math.inf, "")
"""The bound and its source, until something has played."""


class Candidate(NamedTuple):
    name: str
    kind: str
    teammate: Policy
    partner: Policy
    """Whom it was trained with: its responder, or itself."""


def named_entries(task: Task) -> list[Entry]:
    entries = [Entry(*mate) for mate in catalogue.declared(task.game)]
    has_proxy = PROXY in catalogue.on_request(task.game)
    return entries + [Entry(PROXY, PROXY, "test", *_UNKNOWN)] * has_proxy


def read_candidates(method: str, folder: RunFolder, task: Task) -> list[Candidate]:
    """Every member of every seed of a generator's run."""

    def members(path_of: str | None = None) -> list[Policy]:
        file = folder.arrays(path_of) if path_of else folder.teammates_file()
        teams = load_populations(file, task).values()
        return [slim(team.policy(member)) for team in teams for member in range(len(team))]

    teammates = members()
    partners = members("responders") if folder.arrays("responders").exists() else teammates
    pairs = enumerate(zip(teammates, partners, strict=True))
    return [Candidate(f"{method}_{number}", method, *pair) for number, pair in pairs]


def choose_members(
    task: Task, candidates: list[Candidate], recipe: Recipe, backend: str, seed: int
) -> tuple[Suite, Population]:
    """A suite without measured bounds, and the partner that each teammate was trained with."""
    entries = named_entries(task)
    named = catalogue.scripted_population(task.game, [e.name for e in entries]) if entries else None
    chosen = [Candidate(e.name, e.kind, *[named.policy(e.name)] * 2) for e in entries if named]
    splits = _splits(task, candidates, recipe, backend, seed) if candidates else {}
    for index, split in sorted(splits.items()):
        chosen.append(candidates[index])
        entries.append(Entry(candidates[index].name, candidates[index].kind, split, *_UNKNOWN))
    if not entries:
        raise UserError(f"This {task.name} has no named teammates, so it needs `generators`.")
    teammates = _team({member.name: member.teammate for member in chosen})
    partners = Population.join(
        [
            Population.of(
                *one.partner,
                SELF_PLAY if one.partner is one.teammate else f"its {one.kind} partner",
            )
            for one in chosen
        ]
    )
    return Suite(
        task.name, task.game, tuple(entries), teammates, seat=catalogue.ego_seat(task.game)
    ), partners


def _splits(
    task: Task, candidates: list[Candidate], recipe: Recipe, backend: str, seed: int
) -> dict[int, str]:
    """The test teammates are chosen first, and each generator gets one if there is room."""
    teammates = _team({candidate.name: candidate.teammate for candidate in candidates})
    partners = _team({candidate.name: candidate.partner for candidate in candidates})
    features, returns = event_counts(task.game, teammates, partners, backend, seed=seed)
    left = np.flatnonzero(returns > max(0, recipe.competence * returns.max())).tolist()
    if len(left) < recipe.test + recipe.validation:
        raise UserError(
            f"Only {len(left)} of {len(candidates)} candidates learned to earn a positive return "
            f"(the best earns {returns.max():.3g}), but test + validation is "
            f"{recipe.test + recipe.validation}. Lower those, or train more or longer."
        )
    splits: dict[int, str] = {}
    for split, size in (("test", recipe.test), ("validation", recipe.validation)):
        kinds = [candidates[index].kind for index in left]
        picks = (
            select(features[left], size, kinds if len(set(kinds)) <= size else None) if size else []
        )
        splits |= {left[pick]: split for pick in picks}
        left = [index for index in left if index not in splits]
    return splits


def slim(policy: Policy) -> Policy:
    """A network as a suite stores it: rounded to half precision, and with a blank critic."""
    if not isinstance(policy.agent, Network):
        return policy
    network = replace(policy.agent, critic_heads=1)
    return Policy(
        network,
        {
            name: np.zeros(weight.shape, np.float32)
            if name.startswith("critic.")
            else policy.params[name].astype(np.float16).astype(np.float32)
            for name, weight in network.layout.items()
        },
    )


def _team(policies: Mapping[str, Policy]) -> Population:
    return Population.join([Population.of(*policy, name) for name, policy in policies.items()])
