"""Sort runs into the rows of a report: by task, pooled where that is sound, and labelled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
import yaml

from aht.evaluation.figures import Curves
from aht.runs.files import read_arrays
from aht.runs.folder import RunFolder
from aht.runs.metrics import read_curves
from aht.runs.run import Run
from aht.teammates.catalogue import dynamics
from aht_envs import UserError

T = TypeVar("T")

MAX_ENTRIES = 40
MAX_LABEL = 80
CURVE_POINTS = 100
SETTINGS_IN_A_LABEL = 2
_INCIDENTAL = ("format", "seed", "seeds", "preset", "evaluation", "verify", "versions")
_INPUTS = ("teammates.safetensors", "start.safetensors", "data[0-9]*.safetensors")
_CONTENT = "the content of "


@dataclass(frozen=True)
class Entry:
    """One method on one task."""

    label: str
    runs: tuple[Run, ...]
    """Of equal settings and different seeds, in the order of their seeds."""
    style: int
    """Picks a colour. It is the same for this label on every task."""

    @property
    def seeds(self) -> list[int]:
        return [seed for run in self.runs for seed in run.config.seed_numbers]

    def curves(self) -> Curves:
        """The last stage's training returns, against all the steps spent by then."""
        if not self.runs[0].config.steps:  # Cloning plays no episodes.
            return Curves(np.zeros(0), np.zeros((len(self.seeds), 0)))
        parts = [
            read_curves(RunFolder(run.path).metrics_file, run.config, CURVE_POINTS)
            for run in self.runs
        ]
        steps = parts[0].steps + self.runs[0].result["env_steps"] - parts[0].steps[-1]
        return Curves(steps, np.concatenate([part.returns for part in parts]))


def entries_by_task(runs: Sequence[Run], labels: Sequence[str] | None) -> dict[str, list[Entry]]:
    """Runs that share a label are pooled. Without labels, those that can be pooled are."""
    tasks = _grouped((run.config.task.name for run in runs), range(len(runs)))
    styles: dict[str, int] = {}
    entries = {}
    for task, members in tasks.items():
        own = [runs[index] for index in members]
        _check_one_game(own)
        pools = _pooled_by_label(own, [labels[i] for i in members]) if labels else _pooled(own)
        if len(pools) > MAX_ENTRIES:
            raise UserError(
                f"A report compares at most {MAX_ENTRIES} methods on a task, "
                f"and {task} has {len(pools)}."
            )
        entries[task] = [
            Entry(
                label,
                tuple(sorted(pool, key=lambda run: run.config.seed)),
                styles.setdefault(label, len(styles)),
            )
            for label, pool in pools.items()
        ]
    return entries


def _check_one_game(runs: Sequence[Run]) -> None:
    first, *others = runs
    for run in others:
        if changed := _differences([dynamics(r.config.game) for r in (first, run)]):
            raise UserError(
                f"{first.path} and {run.path} play {run.config.task.name} with different options "
                f"({', '.join(changed)}), so their returns do not compare. Report them separately."
            )


def _pooled_by_label(runs: Sequence[Run], labels: Sequence[str]) -> dict[str, list[Run]]:
    pools = _grouped(labels, runs)
    for label, pool in pools.items():
        refusal = f"cannot be pooled as '{label}'"
        first = _settings(pool[0])
        for run in pool[1:]:
            changed = _differences([first, _settings(run)])
            if changed := [key for key in changed if not key.endswith("backend")]:
                raise UserError(
                    f"{pool[0].path} and {run.path} differ in {', '.join(changed[:3])}, so they "
                    f"{refusal}. Give them different labels."
                )
        if shared := _shared_seed(pool):
            raise UserError(f"{shared}, so they {refusal}. Give them different labels.")
    return pools


def _pooled(runs: Sequence[Run]) -> dict[str, list[Run]]:
    alike = _grouped((repr(sorted(_settings(run).items())) for run in runs), runs)
    pools = [
        pool
        for group in alike.values()
        for pool in ([[run] for run in group] if _shared_seed(group) else [group])
    ]
    methods = [_method(pool[0]) for pool in pools]
    labels = {
        method: iter(_labels(method, [pool[0] for pool in namesakes]))
        for method, namesakes in _grouped(methods, pools).items()
    }
    return {next(labels[method]): pool for method, pool in zip(methods, pools, strict=True)}


def _shared_seed(runs: Sequence[Run]) -> str | None:
    """A seed fixes all of a run's noise, so counting it twice would narrow the intervals."""
    for a, b in combinations(runs, 2):
        seed = max(a.config.seed, b.config.seed)
        if seed in a.config.seed_numbers and seed in b.config.seed_numbers:
            return f"{a.path} and {b.path} both have seed {seed}"
    return None


def _method(run: Run) -> str:
    stages = filter(None, (run.config.generator, run.config))
    return " + ".join(stage.algorithm.name for stage in stages)


def _labels(method: str, runs: Sequence[Run]) -> list[str]:
    """Tell runs of one method apart: by a setting or two, else by folder, else by number."""
    if len(runs) == 1:
        return [method]
    settings = [_settings(run) for run in runs]
    keys = [key for key in _differences(settings) if not key.startswith(_CONTENT)]
    by_settings = [", ".join(f"{_short(key)}={own.get(key)}" for key in keys) for own in settings]
    candidates = [
        *([by_settings] if len(keys) <= SETTINGS_IN_A_LABEL else []),
        *(["/".join(run.path.resolve().parts[-depth:]) for run in runs] for depth in (1, 2)),
    ]
    for details in candidates:
        labels = [f"{method} ({detail})" for detail in details]
        if len(set(labels)) == len(runs) and max(map(len, labels)) <= MAX_LABEL:
            return labels
    return [f"{method} ({number})" for number, _ in enumerate(runs, 1)]


def _short(key: str) -> str:
    return key.replace("algo.", "").replace("generator.", "teammates.")


def _settings(run: Run) -> dict[str, Any]:
    """All but the seed that decides what a run learns. A path may have held other agents later,
    so the run's own copies count too."""
    stored = yaml.safe_load(RunFolder(run.path).config_file.read_bytes())
    copies = {
        f"{_CONTENT}{file.relative_to(run.path)}": read_arrays(file)[1]["checksum"]
        for place in (run.path, RunFolder(run.path).first_stage.path)
        for pattern in _INPUTS
        for file in place.glob(pattern)
    }
    return _flattened(stored) | {"aht": stored["versions"]["aht"]} | copies


def _flattened(stored: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in stored.items():
        if prefix in ("", "generator.") and key in _INCIDENTAL:
            continue
        is_group = isinstance(value, Mapping)
        flat |= _flattened(value, f"{prefix}{key}.") if is_group else {prefix + key: value}
    return flat


def _differences(mappings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for mapping in mappings for key in mapping)
    return [key for key in keys if any(m.get(key) != mappings[0].get(key) for m in mappings)]


def _grouped(keys: Iterable[str], items: Sequence[T]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for key, item in zip(keys, items, strict=True):
        groups.setdefault(key, []).append(item)
    return groups
