"""Write files whole or not at all, and read named arrays back without running any code."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from aht.core.tensors import FORMAT, NOTES, check_format, checksum, read_arrays
from aht_envs import UserError

__all__ = [
    "FORMAT",
    "check_format",
    "check_new_file",
    "read_arrays",
    "write_arrays",
    "write_atomically",
]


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


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], notes: Mapping[str, Any]) -> None:
    """Save arrays as safetensors, with JSON notes in the header."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header = json.dumps({"format": FORMAT, "checksum": checksum(arrays), **notes})
    write_atomically(path, safetensors.numpy.save(arrays, {NOTES: header}))
