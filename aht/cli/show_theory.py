"""What `aht theory` prints."""

from fractions import Fraction
from itertools import groupby

from aht.cli.output import table
from aht.theory import Lesson, Plan

MAX_SHOWN = 12
"""Rows or columns of a matrix that is shown as it was read."""


def show_solution(solution: Plan | Lesson) -> None:
    if isinstance(solution, Plan):
        _show_plan(solution)
    else:
        _show_lesson(solution)


def _show_plan(plan: Plan) -> None:
    values = plan.matrix.values
    rows = plan.matrix.rows or [f"a{row}" for row in range(len(values))]
    columns = plan.matrix.columns or [f"b{column}" for column in range(len(values[0]))]
    if max(len(rows), len(columns)) <= MAX_SHOWN:
        cells = ([name, *map(_number, row)] for name, row in zip(rows, values, strict=True))
        table(("Payoffs", *columns), cells)
    else:
        print(f"The matrix has {len(rows):,} rows and {len(columns):,} columns.")
    lines, done = [], 0
    for ((row, column), payoff), same in groupby(zip(plan.path, plan.payoffs, strict=True)):
        first, done = done + 1, done + len(list(same))
        span = str(done) if first == done else f"{first}-{done}"
        lines.append((span, rows[row], columns[column], _number(payoff)))
    target = (rows[plan.target[0]], columns[plan.target[1]])
    if plan.rounds is None:
        lines.append((f"{done + 1} on", *target, _number(plan.best)))
    table(("Round", "Leader", "Teammate", "Payoff"), lines)

    def outcome(cost: Fraction | None) -> str:
        if cost is None:
            return "the cost grows without bound"
        total = f"total {_number(plan.rounds * plan.best - cost)}, " if plan.rounds else ""
        return f"{total}cost {_number(cost)}"

    print(f"Optimal: {outcome(plan.cost)}")
    print(f"Jumping straight to {target[0]}: {outcome(plan.jump_cost)}")
    print(f"Never leading: {outcome(plan.stay_cost)}")
    print(
        f"A cost is the shortfall against {_number(plan.best)} a round. "
        f"Counting an opening round would add {_number(plan.opening_cost)}."
    )


def _show_lesson(lesson: Lesson) -> None:
    game, show = lesson.game, str if lesson.exact else _number
    records = ["teacher only", *(f"{paid}/{pulls}" for paid, pulls in game.record(game.seen).T)]
    arms = enumerate(zip(lesson.means, records, lesson.values, strict=True))
    rows = ((str(arm), show(mean), record, show(value)) for arm, (mean, record, value) in arms)
    table(("Arm", "Mean", "Seen", "Total, if pulled now"), rows)
    advice = f"teach with arm {lesson.arm}" if lesson.arm else "pull arm 0"
    print(f"Optimal with {game.rounds} to go: {advice}, for a total of {show(lesson.value)}")
    print(f"Never teaching: {show(lesson.never_teach)}")


def _number(value: Fraction | float) -> str:
    return f"{float(value):.8g}"
