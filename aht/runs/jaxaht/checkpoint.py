"""Read the networks in an Orbax checkpoint with TensorStore alone, which runs no code from it."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from aht_envs import UserError
from aht_envs.names import resolve
from aht_envs.settings import at_most

FOLDERS = ("saved_train_run", "ego_train_run")
"""What JaxAHT calls the checkpoint inside a run's folder."""
HALVES = {"0": "partner", "1": "ego"}
"""ROTATE and minimax save a pair, whose halves JaxAHT's loader knows by these names."""
MAX_NUMBERS = 10**9


class Checkpoint:
    """Networks by key, such as `final_params`. Nothing else in it, such as metrics, is read."""

    def __init__(self, path: Path) -> None:
        self.folder = _locate(path)
        _check_links(self.folder)
        try:
            self._notes = json.loads((self.folder / "_METADATA").read_bytes())
            leaves = self._notes["tree_metadata"].values()
            paths = [[str(part["key"]) for part in leaf["key_metadata"]] for leaf in leaves]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._damaged("its _METADATA is not Orbax's") from None
        self.networks = _networks(paths)
        if not self.networks:
            raise UserError(f"{self.folder} holds no networks.")

    def key(self, wanted: str | None) -> str:
        """The key that `wanted` stands for. By default, that of the final teammates."""
        usual = [h + k for h in ("", "partner.") for k in ("final_params", "final_params_conf")]
        wanted = wanted or next((key for key in usual if key in self.networks), usual[0])
        if f"{wanted}.policy".lower() in self.networks:
            raise UserError(f"{self.folder} holds a LIAM or MeLIBA ego, which cannot be imported.")
        try:
            return resolve("key", wanted, self.networks)
        except UserError:
            keys = ", ".join(self.networks)
            raise UserError(f"{self.folder} has no key '{wanted}', only {keys}.") from None

    def read(self, key: str) -> dict[str, np.ndarray]:
        """The arrays under one key, with names such as `Dense_0.kernel`."""
        try:
            stores = {name: self._open(place) for name, place in self.networks[key].items()}
            # A chunk is unpacked whole, even if the array is smaller.
            sizes = (
                max(math.prod(store.shape), math.prod(store.chunk_layout.read_chunk.shape or ()))
                for store in stores.values()
            )
            at_most(MAX_NUMBERS, f"The weights of {key} in {self.folder}", sum(sizes))
            reads = {name: store.read() for name, store in stores.items()}
            return {name: np.asarray(read.result(), np.float32) for name, read in reads.items()}
        except UserError:
            raise
        except (ValueError, TypeError) as error:
            cause = str(error).partition(" [")[0]
            raise self._damaged(f"'{key}' cannot be read ({cause})") from None

    def _open(self, place: str) -> Any:
        import tensorstore

        if not re.fullmatch(r"\w[\w.-]*", place):
            raise self._damaged(f"it has an array named {place!r}")
        # The file driver refuses `..`, also where the database's own index asks for it.
        files: dict[str, Any] = {"driver": "file", "path": f"{self.folder.resolve()}/"}
        if (self.folder / "manifest.ocdbt").exists():
            files = {"driver": "ocdbt", "base": files, "path": ""}
        spec = {
            "driver": "zarr3" if self._notes.get("use_zarr3") else "zarr",
            "kvstore": files | {"path": f"{files['path']}{place}/"},
            "fill_missing_data_reads": False,  # Or a lost file would read as zeros.
        }
        return tensorstore.open(spec, open=True, read=True).result()

    def _damaged(self, why: str) -> UserError:
        return UserError(f"{self.folder} is damaged or was not downloaded whole: {why}.")


def _locate(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"There is no checkpoint at {path}.")
    found = [path / name for name in ("", *FOLDERS) if (path / name / "_METADATA").is_file()]
    if not found:
        raise UserError(f"{path} is not an Orbax checkpoint: a folder with a _METADATA file.")
    return found[0]


def _check_links(folder: Path) -> None:
    inside = folder.resolve()
    for entry in folder.rglob("*"):
        if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(inside):
            raise UserError(
                f"{entry} is a link that leads out of its checkpoint: "
                "import a copy made with `cp -rL`."
            )


def _networks(paths: list[list[str]]) -> dict[str, dict[str, str]]:
    """By key and by array, the name in the store. Flax puts every network under `params`."""
    networks: dict[str, dict[str, str]] = {}
    for path in paths:
        if "params" not in path[1:-1]:
            continue
        start = len(path) - path[::-1].index("params")
        key = [HALVES.get(path[0], path[0]), *(part for part in path[1:start] if part != "params")]
        networks.setdefault(".".join(key), {})[".".join(path[start:])] = ".".join(path)
    return networks
