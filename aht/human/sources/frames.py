"""Read a pickled pandas DataFrame as plain columns, without pandas and without running anything."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from aht_envs import UserError

ALLOWED = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy.core.multiarray", "_reconstruct"),
    ("pandas.core.frame", "DataFrame"),
    ("pandas.core.internals.managers", "BlockManager"),
    ("pandas.core.indexes.base", "Index"),
    ("pandas.core.indexes.base", "_new_Index"),
    ("pandas.core.indexes.numeric", "Int64Index"),
}
_NUMBERS = {"b1": "?", "i8": "<i8", "f8": "<f8"}


class _Inert:
    """Stands in for every allowed name, NumPy's too, and only keeps what it is handed."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        if (module, name) not in ALLOWED:
            raise UserError(
                f"It names {f'{module}.{name}'!r}, which the published trials do not; "
                "nothing in it was run."
            )
        return _Inert


def read_frame(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            frame = _Unpickler(file).load()
        except UserError:
            raise
        except Exception as error:  # On bad bytes, pickle may raise anything.
            raise UserError(f"It is truncated, or not a pickle ({error!r}).") from None
    table = frame.state["_data"].state[3]["0.14.1"]
    names = _array(table["axes"][0].arguments[1]["data"])
    return {
        names[place]: column
        for block in table["blocks"]
        for place, column in zip(_array(block["mgr_locs"]), _array(block["values"]), strict=True)
    }


def _array(pickled: _Inert) -> np.ndarray:
    _, shape, dtype, by_column, content = pickled.state
    if isinstance(content, list):
        return np.fromiter(content, object).reshape(shape)
    numbers = np.frombuffer(content, _NUMBERS[dtype.arguments[0]])
    return numbers.reshape(shape, order="F" if by_column else "C")
