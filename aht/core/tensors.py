"""Read named arrays from safetensors files, which cannot hold code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from aht_envs import UserError

FORMAT = 1
NOTES = "aht"
"""The entry of a header that marks a file as ours, and holds its notes as JSON."""


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The arrays and the header of anybody's file."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is damaged: truncated, or not safetensors ({error}).") from None


def read_arrays(path: Path, advice: str = "") -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and the notes of one of our files, once its format and checksum are right."""
    arrays, header = read_tensors(path)
    try:
        notes = json.loads(header[NOTES])
    except (KeyError, json.JSONDecodeError):
        raise UserError(f"{path} is damaged, or aht did not write it.{advice}") from None
    check_format(path, notes)
    if notes["checksum"] != checksum(arrays):
        raise UserError(f"{path} is damaged: its arrays do not match their checksum.")
    return arrays, notes


def check_format(path: Path, stored: Mapping[str, Any]) -> None:
    if stored["format"] > FORMAT:
        raise UserError(
            f"{path} has format {stored['format']}, but this aht reads up to {FORMAT}. Upgrade aht."
        )


def checksum(arrays: Mapping[str, np.ndarray]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].data, total)
    return total
