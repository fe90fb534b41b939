"""Write files whole or not at all, and read named arrays back without running any code."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from aht_envs import UserError

FORMAT = 1


def write_atomically(path: Path, content: bytes | str) -> None:
    """A kill at any moment leaves the old file or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def check_new_file(path: Path) -> None:
    """Refuse to overwrite, and make the folder."""
    if path.exists():
        raise UserError(f"{path} already exists. Choose another `out`.")
    path.parent.mkdir(parents=True, exist_ok=True)


def check_format(path: Path, stored: Mapping[str, Any]) -> None:
    if stored["format"] > FORMAT:
        raise UserError(
            f"{path} has format {stored['format']}, but this aht reads up to {FORMAT}. Upgrade aht."
        )


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], notes: Mapping[str, Any]) -> None:
    """Save arrays as safetensors, with JSON notes in the header."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header = json.dumps({"format": FORMAT, "checksum": _checksum(arrays), **notes})
    write_atomically(path, safetensors.numpy.save(arrays, {"aht": header}))


def read_arrays(path: Path, advice: str = "") -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            notes = json.loads((file.metadata() or {})["aht"])
    except (safetensors.SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise UserError(f"{path} is damaged, or aht did not write it ({error}).{advice}") from None
    check_format(path, notes)
    if notes["checksum"] != _checksum(arrays):
        raise UserError(f"{path} is damaged: its arrays do not match their checksum.")
    return arrays, notes


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].data, total)
    return total
