"""Both exact solvers behind one command."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from aht.theory import Lesson, Plan, leading, teaching
from aht_envs import UserError
from aht_envs.names import resolve

SOLVERS: dict[str, Callable[..., Plan | Lesson]] = {"leading": leading, "teaching": teaching}


def theory(
    problem: str,
    *,
    rounds: int | None = None,
    matrix: Any = None,
    memory: int | None = None,
    epsilon: float | None = None,
    history: Sequence[int] | None = None,
    arms: Sequence[Any] | None = None,
    seen: Sequence[Any] | None = None,
    tie_break: str | None = None,
    exact: bool | None = None,
) -> Plan | Lesson:
    """Solve `leading` (matrix, memory, epsilon, history) or `teaching` (the other keys) exactly.

    A key that is left out takes the default of `aht.theory.leading` or `aht.theory.teaching`.
    """
    given = {key: value for key, value in locals().items() if value is not None}
    name = resolve("problem", given.pop("problem", None), SOLVERS)
    known = inspect.signature(SOLVERS[name]).parameters
    for key in sorted(given.keys() - known):
        raise UserError(f"{name} has no `{key}`: it takes {', '.join(known)}.")
    return SOLVERS[name](**given)
