"""Make a suite of the teammates and bounds that JaxAHT's held-out settings list."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aht.core.algorithm import ALGORITHMS
from aht.core.networks import ACTIVATIONS
from aht.core.population import Population
from aht.evaluation.suite import Entry, Suite
from aht.runs.config import Task
from aht.runs.jaxaht.checkpoint import Checkpoint
from aht.runs.jaxaht.heuristics import heuristic
from aht.runs.jaxaht.members import Stack
from aht.runs.jaxaht.networks import family_of
from aht.runs.jaxaht.settings import fields, read_entries
from aht_envs import UserError
from aht_envs.names import canonical, resolve
from aht_envs.overcooked import Overcooked
from aht_envs.settings import Rule, checked

DOWNLOAD = "eval_teammates"
"""The folder that JaxAHT downloads its teammates into, and with which its paths begin."""
ACTORS = {
    "mlp": "mlp",
    "actor_with_double_critic": "mlp",
    "actor_with_conditional_critic": "mlp",
    "rnn": "rnn",
    "s5": "s5",
}
"""The family of networks that each `actor_type` belongs to."""
SIZES = (
    *("pop_size", "fc_hidden_dim", "gru_hidden_dim", "fc_n_layers", "s5_actor_critic_hidden_dim"),
    *("s5_d_model", "s5_ssm_size", "s5_n_layers", "s5_blocks"),
)
"""Settings that say no more than the arrays' shapes do."""
S5_FORM = {
    "s5_activation": "full_glu",
    "s5_do_norm": "true",
    "s5_prenorm": "true",
    "s5_do_gtrxl_norm": "true",
}


def read_suite(
    path: Path, task: Task, local: Path | None, without: Sequence[str]
) -> tuple[Suite, tuple[str, ...]]:
    """The suite, and the entries left out of it. One error names all that cannot be imported."""
    listed = read_entries(path, task.name)
    left_out = tuple(dict.fromkeys(resolve(f"teammate in {path}:", n, listed) for n in without))
    root, parts, entries, faults = local or _checkout(path), [], [], {}
    for name, entry in listed.items():
        if name in left_out:
            continue
        try:
            members, about = _teammates(name, fields(entry, "Its entry"), task, root)
        except UserError as error:
            faults[name] = str(error)
        else:
            parts.append(members)
            entries += about
    if faults:
        raise UserError(_refusal(path, faults, left_out))
    suite = Suite(
        task.name,
        task.game,
        tuple(entries),
        Population.join(parts, f"JaxAHT's held-out set in {path.name}"),
        name="jaxaht_partial" if left_out else "jaxaht",
        seat=0,
    )
    return suite, left_out


def _refusal(path: Path, faults: dict[str, str], left_out: Sequence[str]) -> str:
    by_cause = {why: [name for name in faults if faults[name] == why] for why in faults.values()}
    lines = "".join(f"\n  {', '.join(names)}: {why}" for why, names in by_cause.items())
    return (
        f"These teammates of {path} cannot be imported:{lines}\n"
        f"To make a partial suite, add 'without=[{','.join([*left_out, *faults])}]'."
    )


def _teammates(
    name: str, entry: dict[str, Any], task: Task, root: Path | None
) -> tuple[Population, list[Entry]]:
    """Each step takes the settings that it reads out of `entry`, so that none goes unheeded."""
    if "actor_type" not in entry:
        raise UserError("It has no actor_type.")
    actor, kind = canonical(entry.pop("actor_type")), "scripted"
    greedy = checked("test_mode", entry.pop("test_mode", False), bool, Rule())
    if actor in ACTORS:
        words = re.split(r"[\W_]", f"{name} {entry.get('path')}")
        kind = next((ALGORITHMS.resolve(word) for word in words if word in ALGORITHMS), "learned")
        members = _learned(name, actor, greedy, entry, task, root)
    elif policy := heuristic(task.game, actor, entry):
        members = Population.of(*policy, name)
    else:
        raise UserError(f"aht has nothing that plays as the actor_type '{actor}' does.")
    bounds = _bounds(entry.pop("performance_bounds", None), task, len(members))
    if entry:
        raise UserError(f"aht cannot follow its setting '{next(iter(entry))}'.")
    pairs = zip(members.names, bounds, strict=True)
    return members, [Entry(label, kind, "test", bound, "JaxAHT") for label, bound in pairs]


def _learned(
    name: str, actor: str, greedy: bool, entry: dict[str, Any], task: Task, root: Path | None
) -> Population:
    if missing := [key for key in ("path", "idx_list") if key not in entry]:
        raise UserError(f"It has no {missing[0]}.")
    for key in SIZES:
        entry.pop(key, None)
    for key, usual in S5_FORM.items():
        if canonical(entry.pop(key, usual)) != usual:
            raise UserError(f"Only {key.upper()}: {usual} can be imported.")
    activation = resolve("ACTIVATION", entry.pop("activation", "tanh"), ACTIVATIONS)
    stack = _stack(entry, root)
    if (found := family_of(stack.arrays).name) != ACTORS[actor]:
        raise UserError(f"Its actor_type is {actor}, but {stack.origin} is an {found} network.")
    return stack.population(stack.select(entry.pop("idx_list")), name, task, activation, greedy)


def _stack(entry: dict[str, Any], root: Path | None) -> Stack:
    """The networks that JaxAHT's loader gives, before they are indexed."""
    loader = fields(entry.pop("custom_loader", None) or {}, "custom_loader")
    names = ("partial_load", "open_ended", "fcp")
    how = resolve("custom_loader", loader.get("name"), names) if loader else None
    key = str(entry.pop("ckpt_key", "checkpoints"))
    if how == "open_ended":
        key = f"{'ego' if canonical(loader.get('type')) == 'ego' else 'partner'}.{key}"
    stack = Stack.read(Checkpoint(_located(str(entry.pop("path")), root)), key)
    if how == "fcp":  # It counts the checkpoints of all of a seed's partners along one axis.
        seeds, merged, rest = stack.shape[:1], stack.shape[1:3], stack.shape[3:]
        return stack._replace(shape=(*seeds, math.prod(merged), *rest))
    return stack


def _checkout(settings: Path) -> Path | None:
    """JaxAHT's paths start at its checkout, which keeps the settings in evaluation/configs."""
    return next((up for up in settings.resolve().parents[:3] if (up / DOWNLOAD).is_dir()), None)


def _located(given: str, root: Path | None) -> Path:
    """`root` is where the paths start, or is the downloaded folder itself."""
    if root is None:
        raise UserError(f"Add local=FOLDER, the `{DOWNLOAD}` folder that JaxAHT downloads.")
    root = Path(os.path.abspath(root))  # noqa: PTH100 (a link that the user made may lead anywhere)
    if not (root / DOWNLOAD).is_dir():
        given = given.removeprefix("./").removeprefix(f"{DOWNLOAD}/")
    path = Path(os.path.normpath(root / given))
    if not path.is_relative_to(root):
        raise UserError(f"Its path {given} leads out of {root}: give a `local` that holds it.")
    return path


def _bounds(given: Any, task: Task, members: int) -> list[float]:
    """The upper bounds of the unshaped return, which is what we score."""
    metric = "base_return" if isinstance(task.game, Overcooked) else "returned_episode_returns"
    pairs = fields(given or {}, "performance_bounds").get(metric)
    if not pairs or not isinstance(pairs, list):
        raise UserError(f"It has no bound: performance_bounds lacks {metric}.")
    pairs = pairs if isinstance(pairs[0], list) else [pairs]
    if len(pairs) != members:
        raise UserError(f"It has {members} teammates, but {len(pairs)} bounds of {metric}.")
    limits = [checked("A bound", pair, tuple[float, ...], Rule()) for pair in pairs]
    if odd := [pair for pair in limits if len(pair) != 2 or pair[0] != 0 or pair[1] <= 0]:
        raise UserError(f"A bound must be [0, a positive return], not {list(odd[0])}.")
    return [upper for _, upper in limits]
