"""Formulas and their monitors, against known answers, direct evaluation and MONA."""

import re
import shutil
import subprocess
import time
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aht_envs import TASKS, UserError
from aht_envs.objectives import compile_monitor
from aht_envs.stag_hunt import OBJECTIVES

ATOMS = ("a", "b", "c")
FUTURE, PAST = (("X", "WX", "F", "G"), ("U", "R")), (("Y", "O", "H"), ("S",))
SIZES = {
    OBJECTIVES["sustained_stag"]: 3,
    OBJECTIVES["handshake"]: 4,
    OBJECTIVES["both_modes"]: 5,
    "G !goal_reached": 2,
    "F goal_reached & G !collision_ever": 3,
    "F guard_intruder_collision": 2,
    "G !guard_intruder_collision & G !collision_ever": 2,
    "!took_other U took_own": 3,
    "G !zapped & F apple": 3,
    "!claim_1 U (claim_0 & !claim_1)": 3,
    "F gave & F(received & F consumed)": 6,
    "O(a & Y b)": 3,
    "O g & H !c": 3,
    "a S b": 2,
}


def formulas(unary, binary):
    """Nested tuples, (operator, operand, ...)."""
    return st.recursive(
        st.sampled_from([*ATOMS * 3, "true", "false"]),
        lambda part: (
            st.tuples(st.sampled_from([*unary, "!"]), part)
            | st.tuples(st.sampled_from([*binary * 2, "&", "|", "->", "<->"]), part, part)
        ),
        max_leaves=6,
    ).filter(lambda formula: len(re.findall("[A-Z]+", written(formula))) <= 7)


def written(formula):
    if isinstance(formula, str):
        return formula
    operator, *parts = formula
    first, *second = (f"({written(part)})" for part in parts)
    return f"{first} {operator} {second[0]}" if second else f"{operator}{first}"


def holds(formula, trace, at):
    """The textbook semantics, with quantifiers over positions."""
    if isinstance(formula, str):
        return formula == "true" or formula in trace[at]
    operator, *parts = formula
    a, b = (lambda k, part=part: holds(part, trace, k) for part in (parts[0], parts[-1]))
    later, earlier = range(at, len(trace)), range(at + 1)
    return {
        "!": lambda: not a(at),
        "&": lambda: a(at) and b(at),
        "|": lambda: a(at) or b(at),
        "->": lambda: not a(at) or b(at),
        "<->": lambda: a(at) == b(at),
        "X": lambda: at + 1 < len(trace) and a(at + 1),
        "WX": lambda: at + 1 == len(trace) or a(at + 1),
        "F": lambda: any(map(a, later)),
        "G": lambda: all(map(a, later)),
        "U": lambda: any(b(k) and all(map(a, range(at, k))) for k in later),
        "R": lambda: all(b(k) or any(map(a, range(at, k))) for k in later),
        "Y": lambda: at > 0 and a(at - 1),
        "O": lambda: any(map(a, earlier)),
        "H": lambda: all(map(a, earlier)),
        "S": lambda: any(b(k) and all(map(a, range(k + 1, at + 1))) for k in earlier),
    }[operator]()


def is_minimal(monitor):
    """Every pair of states is told apart by some word."""
    apart = monitor.accepting[:, None] != monitor.accepting
    for _ in range(monitor.num_states):
        apart |= apart[monitor.table[:, None], monitor.table].any(axis=-1)
    return apart.sum() == monitor.num_states * (monitor.num_states - 1)


def test_the_sustained_stag_monitor_is_numbered_breadth_first():
    monitor = compile_monitor(OBJECTIVES["sustained_stag"])
    assert monitor.propositions == ("both_stag", "unmirrored")
    both_hare, both_stag, mismatch = range(3)
    moves = monitor.table[:, [both_hare, both_stag, mismatch]]
    assert moves.tolist() == [[0, 1, 0], [0, 2, 0], [2, 2, 0]]
    assert monitor.accepting.tolist() == [False, False, True]
    assert not monitor.satisfied_by([{"both_stag"}])
    assert monitor.satisfied_by([{"both_stag"}] * 2)


@pytest.mark.parametrize(("formula", "states"), SIZES.items())
def test_monitors_have_their_known_sizes(formula, states):
    assert compile_monitor(formula).num_states == states


@pytest.mark.parametrize("operators", [FUTURE, PAST], ids=["future", "past"])
@settings(max_examples=150)
@given(data=st.data())
def test_monitors_are_minimal_and_agree_with_direct_evaluation(operators, data):
    formula = data.draw(formulas(*operators))
    monitor = compile_monitor(written(formula))
    is_past = bool(re.search("[YOHS]", written(formula)))
    random = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    for length in random.integers(1, 8, 30):
        trace = [{name for name in ATOMS if random.random() < 0.5} for _ in range(length)]
        assert monitor.satisfied_by(trace) == holds(formula, trace, (length - 1) * is_past), trace
    assert is_minimal(monitor)
    first_met = list(dict.fromkeys([0, *monitor.table.ravel().tolist()]))
    assert first_met == list(range(monitor.num_states))


@cache
def _made_once(parser):
    return parser()


def mona_automaton(text, folder):
    """MONA's next-state function and accepting states for ltlf2dfa's encoding of a formula.

    ltlf2dfa's own call of MONA shares one scratch file among all processes, so it is called here.
    """
    from ltlf2dfa.base import MonaProgram
    from ltlf2dfa.parser.ltlf import LTLfParser
    from ltlf2dfa.parser.ppltl import PPLTLParser

    parser = _made_once(PPLTLParser if re.search("[YOHS]", text) else LTLfParser)
    (folder / "formula.mona").write_text(MonaProgram(parser(text)).mona_program())
    command = ["mona", "-q", "-u", "-w", str(folder / "formula.mona")]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    names = re.search("free variables:(.*)", printed)[1].lower().split()
    accepting = set(map(int, re.search("Accepting states:(.*)", printed)[1].split()))
    edges = re.findall(r"State (\d+): ([01X]*) -> state (\d+)", printed)

    def step(state, true):
        bits = "".join(str(int(name in true)) for name in names)
        own = (edge for edge in edges if int(edge[0]) == state)
        return next(int(to) for _, guard, to in own if re.fullmatch(guard.replace("X", "."), bits))

    return step, accepting


def differs_from_mona(monitor, text, folder):
    """Whether some non-empty trace tells the two apart, by a search of their product."""
    step, accepting = mona_automaton(text, folder)
    letters = [
        {name for bit, name in enumerate(monitor.propositions) if letter >> bit & 1}
        for letter in range(monitor.table.shape[1])
    ]
    frontier, seen = {(0, step(0, set()))}, set()  # MONA first reads a letter of its own.
    while frontier:
        frontier = {
            (monitor.table[ours, letter], step(theirs, true))
            for (ours, theirs), (letter, true) in product(frontier, enumerate(letters))
        } - seen
        seen |= frontier
    return any(monitor.accepting[ours] != (theirs in accepting) for ours, theirs in seen)


needs_mona = pytest.mark.skipif(not shutil.which("mona"), reason="mona is not on the path")


@needs_mona
def test_every_shipped_objective_equals_monas_automaton(tmp_path):
    shipped = {objective.formula for task in TASKS for objective in TASKS[task].objectives}
    for text in sorted(shipped | SIZES.keys()):
        assert not differs_from_mona(compile_monitor(text), text, tmp_path), text
    assert differs_from_mona(compile_monitor("F(a & WX a)"), "F(a & X a)", tmp_path)


@needs_mona
@pytest.mark.parametrize("operators", [FUTURE, PAST], ids=["future", "past"])
@settings(max_examples=50)
@given(data=st.data())
def test_random_formulas_equal_monas_automata(operators, tmp_path_factory, data):
    text = written(data.draw(formulas(*operators)))
    assert not differs_from_mona(compile_monitor(text), text, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(
    ("loose", "bracketed"),
    [
        ("a | b & c", "a | (b & c)"),
        ("a & b U c", "a & (b U c)"),
        ("!a U b", "(!a) U b"),
        ("F a U b", "(F a) U b"),
        ("a U b U c", "a U (b U c)"),
        ("a -> b -> c", "a -> (b -> c)"),
        ("a <-> b -> c | a", "a <-> (b -> (c | a))"),
        ("GF a && ~b || XWX c", "((G(F a)) & !b) | X(WX c)"),
        ("\ufeffF  A\r\n& TRUE", "F a & true"),
    ],
)
def test_operators_bind_as_usual(loose, bracketed):
    first, second = (compile_monitor(text, ATOMS).to_dict() for text in (loose, bracketed))
    assert first | {"formula": bracketed} == second


def test_a_proposition_may_begin_like_an_operator():
    known = ("Goal", "Found", "Up")
    assert compile_monitor("G Goal U Up & F(Found)", known).propositions == tuple(sorted(known))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("F(a & )", "position 7: '\\)' does not belong"),
        ("F(a & b", "position 8: it ends too soon"),
        ("a # b", "position 3: '#' does not belong"),
        ("a b", "position 3: 'b' does not belong"),
        ("", "position 1: it ends too soon"),
        ("a U", "position 4"),
        ("F a & O b", r"future \(F at position 1\) with past \(O at position 7\)"),
        ("a & F p_33x", "position 7: Unknown proposition 'p_33x'. Did you mean 'p_3'"),
        (" & ".join(f"p_{k}" for k in range(13)), "must be at most 12, not 13"),
        (" & ".join(f"F p_{k}" for k in range(10)), "more than 512 states"),
        (" & ".join(f"O p_{k}" for k in range(10)), "more than 512 states"),
        (" & ".join(f"F p_{k}" for k in range(12)), "more than 256 states"),
        (f"F(a & {'X ' * 10} WX false)", "more than 512 states"),
        (f"{'X ' * 40}a", "more than 4,096 states"),
        (f"{'X ' * 900}a", "subformulas .* at most 200, not 901"),
        ("a & " * 600 + "a", "characters of a formula must be at most 2,000"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_formulas_are_refused_quickly(formula, message):
    started = time.process_time()
    with pytest.raises(UserError, match=message):
        compile_monitor(formula, [*ATOMS, *(f"p_{k}" for k in range(13))])
    assert time.process_time() - started < 5


def test_deep_nesting_needs_no_recursion():
    assert compile_monitor("(" * 900 + "F a" + ")" * 900).satisfied_by([{"a"}])
