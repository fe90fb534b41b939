"""Put any players together outside a run: to score an ego, or to watch an episode."""

import io
from collections.abc import Iterator, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from aht.core.noise import MAX_SEED
from aht.core.population import Policy, Population
from aht.core.trees import first_leaf, tree_index
from aht.evaluation.figures import animation
from aht.evaluation.heldout import Evaluation, meet
from aht.evaluation.scores import normalise, summarise
from aht.learning.collector import Stream
from aht.learning.episodes import play_episodes
from aht.learning.side import Side
from aht.runs.agents import load_populations
from aht.runs.config import Choice, Task
from aht.runs.files import check_new_file, write_atomically
from aht.runs.folder import RunFolder
from aht.runs.teammates import as_list, gather
from aht_envs import UserError
from aht_envs.names import resolve
from aht_envs.settings import Rule, checked


def score(
    ego: Any,
    task: Choice,
    *,
    teammates: Any = None,
    bounds: Mapping[str, float] | None = None,
    split: str = "test",
    episodes: int | None = None,
    seat: int | None = None,
    backend: str = "jax",
) -> dict[str, Any]:
    """Score any ego, such as your own policy, with held-out or given teammates. Writes nothing.

    The result is shaped like `heldout` in `result.json`. Given teammates are normalised by
    `bounds`; without those, the scores are plain returns.
    """
    chosen, evaluation = (
        Task.choose(task),
        Evaluation.choose(split=split, episodes=episodes, seat=seat),
    )
    egos = [policy for source in as_list(ego) for policy in _egos(source, chosen)]
    if len({policy.agent for policy in egos}) != 1:
        raise UserError("Give one ego, or several of one kind, which count as a method's seeds.")
    if teammates is None:
        strangers, known = evaluation.strangers(chosen.game, _trained_with(ego))
    else:
        strangers, known = gather(teammates, chosen), None
    if len(set(strangers.names)) < len(strangers):
        raise UserError(f"Teammates need different names, not {list(strangers.names)}.")
    limits = known if bounds is None else bounds
    if limits is not None:
        if not isinstance(limits, Mapping):
            raise UserError(
                f"bounds must map teammates to returns, as in {{name:1}}, not {limits!r}."
            )
        limits = {name: checked("a bound", value, float, Rule()) for name, value in limits.items()}
        normalise(np.zeros((1, len(strangers), 1)), strangers.names, limits)  # Before any play.
    met = meet(chosen.game, egos, strangers, evaluation.seats(chosen.game), backend)
    label: dict[str, Any] = {}
    if egos[0].agent.reads_teammate_actions:
        label["reads_teammate_actions"] = True
    familiar = {_weights_name(name) for name in _trained_with(ego)}
    if seen := [name for name in strangers.names if _weights_name(name) in familiar]:
        label["trained_with"] = seen
    return summarise(met.returns, strangers.names, limits) | label


def _weights_name(teammate: str) -> str:
    return teammate.removesuffix("_greedy")


def _egos(source: Any, task: Task) -> list[Policy]:
    """A run gives each seed's trained agent, as in `eval`; anything else gives its members."""
    members = gather(source, task)
    if not (isinstance(source, str | PathLike) and RunFolder(source).config_file.exists()):
        return [members.policy(member) for member in range(len(members))]
    file = RunFolder(source).arrays("agent")
    if not file.exists():
        raise UserError(f"The run in {fspath(source)} makes teammates, not an ego to evaluate.")
    return [agent.policy(0) for agent in load_populations(file, task).values()]


def agent_of(source: Any) -> Any:
    """A run's ego, if it has one, instead of the teammates that it also made."""
    is_run = isinstance(source, str | PathLike) and RunFolder(source).result_file.exists()
    file = RunFolder(source).arrays("agent") if is_run else None
    return file if file and file.exists() else source


def _trained_with(egos: Any) -> Iterator[str]:
    """The names of the training teammates of those egos that come from run folders."""
    for source in as_list(egos):
        if isinstance(source, str | PathLike):
            folder = RunFolder(Path(source).parent if Path(source).is_file() else source)
            if folder.config_file.exists():
                yield from folder.training_names(folder.read_config())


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
    players = [Population.of(*gather(agent_of(source), chosen).policy(0)) for source in sources]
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
