"""Processes in which planners think, since in a thread they would hold up the interpreter.

`multiprocessing` would run the user's script again in each, and so start a second server.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from queue import SimpleQueue
from typing import Any

MAX_PROCESSES = 8
NICENESS = 5
ENVIRONMENT = {"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1"}


class Thinkers:
    """One process for each core. They start when first needed, and end with this one."""

    def __init__(self) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self._free, self._is_closed = SimpleQueue[subprocess.Popen[bytes]](), False

    def __len__(self) -> int:
        return len(self._processes)

    def remote(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, run by the next free process. It is unpickled once in each."""
        while len(self) < min(os.cpu_count() or 1, MAX_PROCESSES):
            self._free.put(self._start())
        pickled = pickle.dumps(function)
        return lambda *arguments: self._call(pickled, arguments)

    def close(self) -> None:
        self._is_closed = True
        for process in list(self._processes):
            _end(process)

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import work; work()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is the server's to handle.
        )
        self._processes.append(process)
        return process

    def _call(self, function: bytes, arguments: tuple[Any, ...]) -> Any:
        process = self._free.get()
        try:
            _send((function, arguments), process.stdin)
            result = pickle.load(process.stdout)  # type: ignore[arg-type]
        except (EOFError, OSError, pickle.UnpicklingError):  # It died: the next call gets another.
            if not self._is_closed:
                self._processes.remove(_end(process))
                process = self._start()
            raise
        finally:
            self._free.put(process)
        if isinstance(result, Exception):
            raise result
        return result


def work() -> None:
    answers, sys.stdout, load = sys.stdout.buffer, sys.stderr, lru_cache(256)(pickle.loads)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    with suppress(EOFError, BrokenPipeError):  # The server has gone.
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = load(function)(*arguments)
            except Exception as error:
                result = error
            _send(result, answers)


def _send(message: Any, pipe: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _end(process: "subprocess.Popen[bytes]") -> "subprocess.Popen[bytes]":
    with suppress(BrokenPipeError), process:  # Leaving closes its pipes and waits.
        process.kill()
    return process
