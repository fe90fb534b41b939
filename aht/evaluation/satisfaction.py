"""How often a profile satisfies its objectives, with intervals that hold for all seats at once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aht.core.noise import Noise
from aht.core.population import Population
from aht.core.trees import tree_concat, tree_index
from aht.learning import Carry, Rollout, Side, Stream
from aht.learning.episodes import Watched, watch_episodes
from aht_envs import Objective
from aht_envs.arrays import Array
from aht_envs.objectives import Monitored

MAX_ENVS = 2000
"""Episodes that one profile plays side by side."""


class Played(NamedTuple):
    """One profile's episodes."""

    satisfied: np.ndarray  # [episode, seat] bool, as the monitors say
    returns: np.ndarray  # [episode, seat]: the sum of the reward that the game pays
    film: Any
    """The first episode's states, for the first profile only."""


@dataclass(frozen=True)
class _Seeded(Stream):
    """A stream whose noise belongs to a training seed, so that seeds are judged independently."""

    seed: Array = 0

    @property
    def params(self) -> tuple[Any, ...]:
        return super().params, self.seed

    def with_params(self, params: tuple[Any, ...]) -> "_Seeded":
        return replace(self, sides=super().with_params(params[0]).sides, seed=params[1])

    def collect(self, carry: Carry, steps: int, noise: Noise, *rest: Any) -> tuple[Carry, Any]:
        return super().collect(carry, steps, noise.of_member(self.seed), *rest)


def in_seat(profile: Population, seat: int) -> Population:
    """Member i sits in seat i, and a lone member in all."""
    return profile.take([seat % len(profile)])


def seated(game: Monitored, profile: Population, envs: int) -> Stream:
    sides = tuple(Side(in_seat(profile, s).cast(np.float32)) for s in range(game.spec.num_seats))
    return Stream(game, sides, envs, seat=0)


def play_profiles(
    game: Monitored, profiles: Mapping[int, Population], episodes: int, backend: str
) -> list[Played]:
    """Profiles by their seed. Those of one seed always meet the same noise, and so pair up."""

    def watch(step: Rollout) -> Any:
        frames = tree_index((step.before.state, step.after.state), 0)
        return game.accepts(step.after.state.monitors), step.after.rewards, frames

    batches = -(-episodes // MAX_ENVS)
    alike: dict[Any, dict[int, Stream]] = {}  # Profiles of the same agents share one program.
    for index, (seed, profile) in enumerate(profiles.items()):
        envs = -(-episodes // batches)
        sides = seated(game, profile, envs).sides
        agents = tuple(side.population.banks[0].agent for side in sides)
        alike.setdefault(agents, {})[index] = _Seeded(game, sides, envs, 0, seed=np.int32(seed))
    parts: list[list[Played]] = [[] for _ in profiles]
    for streams in alike.values():
        for batch in range(batches):
            watched = watch_episodes(list(streams.values()), backend, watch, seed=batch)
            for index, one in zip(streams, watched, strict=True):
                parts[index].append(_first_episodes(one, filmed=index == 0))
    joined = (tree_index(tree_concat([part[:2] for part in own]), slice(episodes)) for own in parts)
    return [Played(*both, own[0].film) for both, own in zip(joined, parts, strict=True)]


def half_width(seats: int, episodes: int, delta: float) -> float:
    """Hoeffding's bound for both ends of every seat's interval: √(ln(2N / δ) / 2n)."""
    return math.sqrt(math.log(2 * seats / delta) / (2 * episodes))


def certify(game: Monitored, satisfied: np.ndarray, delta: float) -> dict[str, Any]:
    """The entry of `result.json`, from verdicts [seed, episode, seat]."""
    _, episodes, seats = satisfied.shape
    share, width = satisfied.mean(axis=1), half_width(seats, episodes, delta)
    ends = np.clip(np.stack([share - width, share + width], axis=-1), 0, 1)
    margins = np.stack([_margin(o, ends[:, i]) for i, o in enumerate(game.objectives)], axis=1)
    strict = np.array([o.comparator in ("<", ">") for o in game.objectives])
    certified = np.where(strict, margins > 0, margins >= 0).all(axis=1)
    both = np.zeros(satisfied.shape[:2], bool)
    for first, second in game.exclusive:
        both |= satisfied[..., first] & satisfied[..., second]
    return {
        "objectives": [objective._asdict() for objective in game.objectives],
        "episodes": episodes,
        "delta": delta,
        "half_width": width,
        "probability": share.tolist(),
        "interval": ends.tolist(),
        "margin": margins.min(axis=1).tolist(),
        "certified": certified.tolist(),
        "certified_runs": int(certified.sum()),
        "exclusive": [list(pair) for pair in game.exclusive],
        "exclusive_episodes": both.sum(axis=1).tolist(),
    }


def _margin(objective: Objective, ends: np.ndarray) -> np.ndarray:
    """By how much the interval's worse end clears the threshold."""
    if objective.comparator.startswith(">"):
        return ends[:, 0] - objective.threshold
    return objective.threshold - ends[:, 1]


def _first_episodes(watched: Watched, *, filmed: bool) -> Played:
    (holds, rewards, (before, after)), lengths = watched.seen, watched.lengths
    running = np.arange(len(holds))[:, None] < lengths
    film = tree_concat([tree_index(before, slice(1)), tree_index(after, slice(lengths[0]))])
    last = holds[lengths - 1, np.arange(len(lengths))]
    return Played(
        last, rewards.sum(axis=0, where=running[..., None], dtype=float), film if filmed else None
    )
