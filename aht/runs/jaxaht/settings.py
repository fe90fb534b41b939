"""Read one task's entries from JaxAHT's `global_heldout_settings.yaml`, as plain data."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from aht_envs import UserError
from aht_envs.names import canonical


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """YAML would keep the last of two equal keys, and so drop a teammate without a word."""
        seen = set()
        for key, _ in node.value:
            if (name := canonical(key.value)) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(name)
        return super().construct_mapping(node, deep)


def read_entries(path: Path, task: str) -> dict[str, Any]:
    """The settings of each entry, by its name. JaxAHT writes `lbf/lbf_12x12` for `lbf_12x12`."""
    try:
        stored = yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise UserError(f"Cannot read {path}, line {line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UserError(f"{path} is neither a YAML file nor a checkpoint's folder.") from None
    sets = fields(stored, str(path)).get("heldout_set")
    if not isinstance(sets, dict):
        raise UserError(f"{path} has no `heldout_set`, so it is not JaxAHT's held-out settings.")
    found = [name for name in sets if canonical(name).rpartition("/")[2] == canonical(task)]
    if len(found) != 1:
        raise UserError(
            f"{path} must have one set for {task}, but its sets are: {', '.join(map(str, sets))}."
        )
    if not fields(sets[found[0]], f"The set {found[0]} in {path}"):
        raise UserError(f"The set {found[0]} in {path} is empty.")
    return {str(name): entry for name, entry in sets[found[0]].items()}


def fields(section: Any, label: str) -> dict[str, Any]:
    """A mapping, with its keys in lower case."""
    if not isinstance(section, dict):
        raise UserError(f"{label} must hold lines of `key: value`.")
    return {canonical(key): value for key, value in section.items()}
