"""Formulas compiled to minimal automata over finite traces.

The truth of every subformula at one position follows from that position's letter and from their
truth at the neighbouring one. These truth vectors are the states of an automaton. It reads a past
formula's trace forwards, and is then minimised. It reads a future formula's trace backwards, and
reversing it gives the minimal automaton at once (Brzozowski, 1962).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from aht_envs.arrays import Array, lookup
from aht_envs.errors import UserError
from aht_envs.objectives.formulas import FUTURE, PAST, Formula, Node, parse, quoted

MAX_STATES = 512
MAX_DRAFT_STATES = 4096
MAX_DRAFT_TRANSITIONS = 2**20
"""The draft is the automaton of truth vectors."""

_SHIFTS = ("X", "WX", "Y")
_TRUE_AT_BOUNDARY = ("WX", "G", "H", "R")
_RULES: dict[str, Callable[..., Any]] = {
    "true": lambda _: np.True_,
    "false": lambda _: np.False_,
    "!": lambda _, a: ~a,
    "&": lambda _, a, b: a & b,
    "|": lambda _, a, b: a | b,
    "->": lambda _, a, b: ~a | b,
    "<->": lambda _, a, b: a == b,
    **dict.fromkeys("FO", lambda beside, a: a | beside),
    **dict.fromkeys("GH", lambda beside, a: a & beside),
    **dict.fromkeys("US", lambda beside, a, b: b | (a & beside)),
    "R": lambda beside, a, b: b & (a | beside),
    **dict.fromkeys(_SHIFTS, lambda beside, _: beside),
}
"""A subformula's truth, from what the neighbouring position hands it and from its operands'."""


@dataclass(frozen=True, eq=False)
class Monitor:
    """A minimal complete automaton. States are numbered breadth-first from the first, 0."""

    formula: str
    propositions: tuple[str, ...]
    """Sorted. Bit k of a letter says whether the k-th is true."""
    table: np.ndarray
    """[Q, 2^P] int32: the state after each state and letter."""
    accepting: np.ndarray
    """[Q] bool."""

    @property
    def num_states(self) -> int:
        return len(self.table)

    def step(self, state: Array, letter: Array) -> Array:
        return lookup(self.table.ravel(), state * self.table.shape[1] + letter)

    def accepts(self, state: Array) -> Array:
        return lookup(self.accepting, state)

    def satisfied_by(self, trace: Iterable[Iterable[str]]) -> bool:
        """Judge a trace that is given as the true propositions of each step."""
        state = 0
        for true in map(set, trace):
            letter = sum(1 << k for k, name in enumerate(self.propositions) if name in true)
            state = self.table[state, letter]
        return bool(self.accepting[state])

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.formula,
            "propositions": list(self.propositions),
            "table": self.table.tolist(),
            "accepting": self.accepting.tolist(),
        }


def compile_monitor(formula: str, propositions: Sequence[str] | None = None) -> Monitor:
    """The monitor of a formula, which may use only the `propositions`, if they are given."""
    return _compile(formula, None if propositions is None else tuple(propositions))


@lru_cache(maxsize=256)
def _compile(text: str, known: tuple[str, ...] | None) -> Monitor:
    formula = parse(text, known)
    limit = min(MAX_DRAFT_STATES, MAX_DRAFT_TRANSITIONS >> len(formula.propositions))
    try:
        draft = _draft(formula, limit)
    except _TooManyError:
        raise UserError(
            f"Compiling {quoted(text)} takes an automaton of more than {limit:,} states, which is "
            f"the limit with {len(formula.propositions)} proposition(s): simplify the formula."
        ) from None
    try:
        table, accepting = _minimised(*draft) if formula.is_past else _reversed(*draft)
    except _TooManyError:
        raise UserError(
            f"The monitor of {quoted(text)} has more than {MAX_STATES} states, which is the limit."
        ) from None
    return Monitor(text, formula.propositions, table, accepting)


class _TooManyError(Exception):
    """An automaton has outgrown its limit."""


def _draft(formula: Formula, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """A state holds what each temporal subformula hands on, then the truth of the whole."""
    nodes, names = formula.nodes, formula.propositions
    letters = np.arange(2 ** len(names))
    atoms = {name: (letters >> bit) % 2 == 1 for bit, name in enumerate(names)}
    temporal = [at for at, node in enumerate(nodes) if node.operator in FUTURE + PAST]
    handed = [nodes[at].operands[0] if nodes[at].operator in _SHIFTS else at for at in temporal]

    def successors(state: np.ndarray) -> np.ndarray:
        truth = _truth(nodes, atoms, dict(zip(temporal, state, strict=False)))
        rows = np.empty((len(letters), len(state)), bool)
        for column, at in enumerate([*handed, -1]):
            rows[:, column] = truth[at]
        return rows

    edge = {at: np.bool_(nodes[at].operator in _TRUE_AT_BOUNDARY) for at in temporal}
    empty = _truth(nodes, dict.fromkeys(names, np.False_), edge, at_boundary=True)[-1]
    table, states = _explore(np.array([*edge.values(), empty]), successors, limit)
    return table, states[:, -1]


def _truth(
    nodes: Sequence[Node], atoms: dict[str, Any], beside: dict[int, Any], at_boundary: bool = False
) -> list[Any]:
    truth: list[Any] = []
    for at, node in enumerate(nodes):
        if node.operator == "atom":
            truth.append(atoms[node.name])
        elif at_boundary and at in beside:
            truth.append(beside[at])
        else:
            truth.append(_RULES[node.operator](beside.get(at), *(truth[k] for k in node.operands)))
    return truth


def _reversed(table: np.ndarray, accepting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A new state is the set of old ones from which the letters so far, backwards, are accepted."""
    by_letter = np.ascontiguousarray(table.T, np.intp)
    table, sets = _explore(accepting, partial(np.take, indices=by_letter), MAX_STATES)
    return table, sets[:, 0].copy()


def _minimised(table: np.ndarray, accepting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the states into classes until no letter tells two of a class apart (Moore, 1956)."""
    classes, count = accepting.astype(np.int32), 0
    while count < (count := len(set(classes.tolist()))) <= MAX_STATES:
        seen: dict[bytes, int] = {}
        rows = np.column_stack([classes, classes[table]])
        classes = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows], np.int32)
    # Each class stands for its first member. State 0 is in class 0.
    first = np.unique(classes, return_index=True)[1]
    merged, states = _explore(classes[:1], lambda c: classes[table[first[c]]].T, MAX_STATES)
    return merged, accepting[first[states[:, 0]]]


def _explore(
    first: np.ndarray, successors: Callable[[np.ndarray], np.ndarray], limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Number the reachable vectors breadth-first. `successors` gives one row for each letter."""
    states, numbers, table = [first], {first.tobytes(): 0}, []
    for state in states:
        row = []
        for successor in successors(state):
            row.append(numbers.setdefault(successor.tobytes(), len(numbers)))
            if len(numbers) > len(states):
                states.append(successor.copy())
        if len(states) > limit:
            raise _TooManyError
        table.append(row)
    return np.array(table, np.int32), np.array(states)
