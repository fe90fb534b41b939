"""Put any players together outside a run: to score an ego, or to watch an episode."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.noise import MAX_SEED
from aht.core.population import Policy, Population
from aht.core.trees import first_leaf, tree_index
from aht.evaluation.figures import animation
from aht.evaluation.heldout import Evaluation, meet
from aht.evaluation.scores import summarise
from aht.learning.collector import Stream
from aht.learning.episodes import play_episodes
from aht.learning.side import Side
from aht.runs.agents import load_populations
from aht.runs.config import Choice, Task
from aht.runs.files import check_new_file, write_atomically
from aht.runs.folder import RunFolder
from aht.runs.suites.guard import Strangers, strangers
from aht.runs.teammates import as_list, gather, met_by
from aht.runs.temporal_config import for_seat
from aht_envs import UserError
from aht_envs.names import resolve
from aht_envs.settings import Rule, checked


def score(
    ego: Any,
    task: Choice,
    *,
    teammates: Any = None,
    bounds: Mapping[str, float] | None = None,
    suite: str | PathLike[str] | None = None,
    split: str = "test",
    episodes: int | None = None,
    seat: int | None = None,
    backend: str = "jax",
) -> dict[str, Any]:
    """Score any ego, such as your own policy, with held-out or given teammates. Writes nothing.

    The result is shaped like `heldout` in `result.json`. Given teammates are normalised by
    `bounds`; without those, the scores are plain returns.
    """
    chosen = Task.choose(task)
    evaluation = Evaluation.choose(split=split, episodes=episodes, seat=seat, suite=suite)
    egos = [policy for source in as_list(ego) for policy in _egos(source, chosen, evaluation.seat)]
    if len({policy.agent for policy in egos}) != 1:
        raise UserError("Give one ego, or several of one kind, which count as a method's seeds.")
    met = {mark for source in as_list(ego) for mark in met_by(source)}
    if teammates is None:
        found = strangers(chosen, evaluation, met, egos)
    else:
        found = Strangers(gather(teammates, chosen), evaluation.seats(chosen.game))
    names = found.teammates.names
    if len(set(names)) < len(names):
        raise UserError(f"Teammates need different names, not {list(names)}.")
    limits = None if bounds is None else _given_bounds(bounds, names)
    sheet = found.sheet(meet(chosen.game, egos, found.teammates, found.seats, backend).returns)
    if limits is not None:
        by_seat = np.tile(limits[:, None], chosen.game.spec.num_seats)
        sheet = replace(sheet, bounds=limits, seat_bounds=by_seat, edition=None)
    label: dict[str, Any] = {"trained_with": known} if (known := found.familiar(met)) else {}
    if egos[0].agent.reads_teammate_actions:
        label["reads_teammate_actions"] = True
    return summarise(sheet) | label


def _given_bounds(bounds: Any, names: Sequence[str]) -> np.ndarray:
    if not isinstance(bounds, Mapping):
        raise UserError(f"bounds must map teammates to returns, as in {{name:1}}, not {bounds!r}.")
    limits = {name: checked("a bound", value, float, Rule()) for name, value in bounds.items()}
    for name in names:
        if not limits.get(name):
            raise UserError(f"Teammate '{name}' has no positive best-response bound.")
    return np.array([limits[name] for name in names])


def _egos(source: Any, task: Task, seat: int | None) -> list[Policy]:
    """A run gives each seed's trained agent, as in `eval`; anything else gives its members."""
    members = gather(source, task)
    if not (isinstance(source, str | PathLike) and RunFolder(source).config_file.exists()):
        members = for_seat(members, task.game, seat)
        return [members.policy(member) for member in range(len(members))]
    file = RunFolder(source).arrays("agent")
    if not file.exists():
        raise UserError(f"The run in {fspath(source)} makes teammates, not an ego to evaluate.")
    agents = load_populations(file, task).values()
    return [for_seat(agent, task.game, seat).policy(0) for agent in agents]


def agent_of(source: Any) -> Any:
    """A run's ego, if it has one, instead of the teammates that it also made."""
    is_run = isinstance(source, str | PathLike) and RunFolder(source).result_file.exists()
    file = RunFolder(source).arrays("agent") if is_run else None
    return file if file and file.exists() else source


def _member_for(members: Population, seat: int) -> int:
    """The first that was trained for this seat, or else the first of all."""
    return next((i for i, name in enumerate(members.names) if name.endswith(f"_seat{seat}")), 0)


def render(
    task: Choice,
    *,
    agents: Any = "random",
    out: str | Path | None = None,
    step: int | None = None,
    seed: int = 0,
    backend: str = "jax",
) -> str:
    """Show one episode of any agents: as a .gif, one .png frame, or text.

    Give one agent per seat, or one for all. `step` picks one frame. Without `out`, the text is
    returned; otherwise a line about the episode is.
    """
    chosen, seed = Task.choose(task), checked("seed", seed, int, Rule(high=MAX_SEED))
    game, seats = chosen.game, chosen.game.spec.num_seats
    kind = resolve("file type", Path(out).suffix, (".gif", ".png", ".txt")) if out else ".txt"
    if out:
        check_new_file(Path(out))
    sources = as_list(agents)
    if len(sources) not in (1, seats):
        raise UserError(f"{chosen.name} has {seats} seats, but {len(sources)} agents were given.")
    found = [gather(agent_of(source), chosen) for source in sources]
    if len(found) == 1 and _member_for(found[0], 1):
        found *= seats
    players = [Population.of(*own.policy(_member_for(own, s))) for s, own in enumerate(found)]
    sides = tuple(Side(player.cast(np.float32), seats // len(players)) for player in players)
    played = play_episodes([Stream(game, sides, 1, seat=0)], backend, seed=seed, filmed=slice(1))
    film, length = played.films[0], int(played.lengths[0, 0])
    if step is not None or kind == ".png":
        film = tree_index(film, [checked("step", step or 0, int, Rule(high=length))])

    frames = [tree_index(film, index) for index in range(len(first_leaf(film)))]
    summary = f"Return {played.returns[0, 0]:.4g} in {length} steps."
    text = "\n\n".join([*map(game.text, frames), summary])
    if not out:
        return text
    picture = io.BytesIO()
    game.draw(frames[0]).save(picture, "PNG")
    content = animation(game, film) if kind == ".gif" else picture.getvalue()
    write_atomically(Path(out), text + "\n" if kind == ".txt" else content)
    return f"{summary} Saved in {out}"
