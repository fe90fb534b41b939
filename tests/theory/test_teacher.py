"""Teaching on a bandit: known answers, and a search over whole histories as an oracle."""

from collections import Counter
from fractions import Fraction as F  # noqa: N817
from itertools import combinations, product

import pytest

from aht.cli.main import main
from aht.theory import teaching
from aht_envs import UserError

ARMS = (0.6, 0.5, 0.1)


def learner(records, means, tie_break="uniform"):
    """The arms that it picks among, given each arm's list of payoffs."""
    arms = [arm for arm, record in enumerate(records) if not record]
    if not arms:
        averages = [F(sum(record), len(record)) for record in records]
        arms = [arm for arm, average in enumerate(averages) if average == max(averages)]
    pick = {"best": max, "worst": min}.get(tie_break)
    return [pick(arms, key=lambda arm: means[arm])] if pick else arms


def search(arms, records, rounds, tie_break="uniform", rule=None):
    """Q for each arm, over whole histories. `rule` fixes the teacher's later choices."""
    listed = [arm if isinstance(arm, list) else [1 - F(str(arm)), arm] for arm in arms]
    chances = [[F(str(chance)) for chance in arm] for arm in listed]
    means = [sum(x * chance for x, chance in enumerate(arm)) for arm in chances]

    def pull(arm, records, then):
        return sum(
            chance * (x + then([*records[:arm], [*records[arm], x], *records[arm + 1 :]]))
            for x, chance in enumerate(chances[arm + 1])
        )

    def later(records):
        if rounds == 1:
            return 0
        values = search(arms, records, rounds - 1, tie_break, rule)
        return values[rule(records)] if rule else max(values)

    def reply(records):
        picked = learner(records, means[1:], tie_break)
        return sum(pull(arm, records, later) for arm in picked) / len(picked)

    return (means[0] + reply(records), *(pull(arm, records, reply) for arm in range(len(records))))


def as_seen(records):
    return [(sum(record), len(record)) for record in records]


@pytest.mark.parametrize(
    ("seen", "rounds", "values", "arm", "never"),
    [
        ("0/1 1/4", 1, "0.7 0.8 0.2", 1, "0.7"),
        ("0/1 1/4", 2, "1.5 1.745 0.999", 1, "1.4"),
        ("0/1 1/4", 3, "2.433 2.73025 1.938025", 1, "2.1"),
        ("0/1 1/1", 1, "0.7 0.6 0.2", 0, "0.7"),
        ("0/1 1/1", 3, "2.226 2.216 1.83895", 0, "2.1"),
        ("0/1 1/1", 5, "4.051261 4.050171 3.734206", 0, "3.5"),
        ("1/1 0/1", 3, "3.3 3.2 2.784", 0, "3.3"),
        ("0/0 0/0", 3, "2.78 2.616 2.616", 0, "2.78"),
    ],
)
def test_the_known_values(seen, rounds, values, arm, never):
    exact, rounded = (teaching(rounds=rounds, seen=seen.split(), exact=x) for x in (True, False))
    assert [round(value, 6) for value in exact.values] == list(map(F, values.split()))
    assert (exact.arm, rounded.arm, exact.never_teach) == (arm, arm, F(never))
    assert rounded.values == pytest.approx(list(map(float, exact.values)), rel=1e-14)


@pytest.mark.parametrize("tie_break", ["uniform", "best", "worst"])
@pytest.mark.parametrize(
    ("arms", "records", "rounds"),
    [
        (ARMS, [[0], [0]], 3),
        ((0.6, 0.55, 0.5, 0.1), [[], [], [1, 0]], 2),
        (([0, 0.5, 0.5], [0.3, 0.1, 0.6], 0.7), [[0, 2], [1]], 2),
        ((0.9, *(k / 20 for k in range(15))), [[0]] * 14 + [[]], 1),
    ],
)
def test_it_equals_a_search_over_whole_histories(arms, records, rounds, tie_break):
    solved = teaching(arms, rounds=rounds, seen=as_seen(records), tie_break=tie_break, exact=True)
    assert solved.values == search(arms, records, rounds, tie_break)


def test_many_arms_whose_states_outgrow_a_machine_word():
    arms, seen = (0.6, 0.5, 0.1), [(0, 1), (1, 4)]
    crowded = teaching((*arms, *[0] * 12), rounds=2, seen=[*seen, *[(0, 50)] * 12])
    assert crowded.values[:3] == pytest.approx([1.5, 1.745, 0.999])


def test_waiting_to_teach_beats_the_one_round_rule():
    def one_round(records):
        return teaching(rounds=1, seen=as_seen(records), exact=True).arm

    assert search(ARMS, [[0], [1]], 3, rule=one_round)[one_round([[0], [1]])] == F("2.181")


def test_teaching_can_pay_while_an_arm_is_unsampled():
    solved = teaching((0.95, 0.8, 0.3), rounds=3, seen=["0/1", "0/0"], exact=True)
    assert (solved.values[:2], solved.arm) == ((F("4.2974"), F("4.30938")), 1)


def test_the_arm_to_teach_need_not_be_the_learners_best():
    solved = teaching((0.6, 0.55, 0.5, 0.1), rounds=1, seen=["0/9", "0/1", "1/4"], exact=True)
    assert (solved.values, solved.arm) == (tuple(map(F, ("0.7", "0.65", "0.8", "0.2"))), 2)


RECORDS = [[1] * paid + [0] * (pulls - paid) for pulls in range(4) for paid in range(pulls + 1)]
TRIPLES = list(combinations((0.95, 0.8, 0.76, 0.6, 0.5, 0.3, 0.1), 3))


@pytest.mark.parametrize(
    ("tie_break", "count"), [("uniform", 1217), ("worst", 1467), ("best", 525)]
)
def test_the_sweep(tie_break, count):
    pulled = Counter()
    for arms in TRIPLES:
        solved = teaching(arms, rounds=7, tie_break=tie_break)  # After 3, any record can arise.
        for first, second, rounds in product(RECORDS, RECORDS, range(1, 5)):
            arm = solved.arm_at(as_seen([first, second]), rounds)
            pulled[arm] += 1
            assert not arm or (first and sum(first) * len(second) <= sum(second) * len(first))
    assert pulled == {0: 14_000 - count, 1: count}


def test_the_rule_for_the_last_round():
    for arms in TRIPLES[::3]:
        solved, (own, good, poor) = teaching(arms, rounds=4), (F(str(mean)) for mean in arms)

        def chance(*records):
            picked = learner(records, None)
            return F(0 in picked, len(picked))

        for first, second in product(RECORDS, repeat=2):
            after = good * chance([*first, 1], second) + (1 - good) * chance([*first, 0], second)
            teach = own - good < (after - chance(first, second)) * (good - poor)
            assert solved.arm_at(as_seen([first, second]), 1) == teach


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rounds": 500}, "limit is 67,108,864, which allows 40 rounds"),
        ({"rounds": 30, "exact": True}, "limit is 1,048,576"),
        ({"rounds": 1000, "arms": [0.5] * 16}, "allows 3 rounds"),
        ({"arms": [0.6, 0.5]}, "3 to 16 arms"),
        ({"arms": [0.6, 5, 1]}, "at most 1"),
        ({"arms": [0.6, [0.5, 0.6], 0.1]}, "add up to 1"),
        ({"seen": ["1/2"]}, "each of the learner's 2 arms"),
        ({"seen": ["3/2", "0/0"]}, "not a possible record"),
        ({"tie_break": "first"}, "tie_break"),
    ],
)
def test_mistakes_and_absurd_sizes_are_named(options, cause):
    with pytest.raises(UserError, match=cause):
        teaching(**options)


def test_a_state_that_play_cannot_reach_is_refused():
    solved = teaching(rounds=3, seen=["0/1", "1/4"])
    assert solved.values_at(["0/1", "1/4"], 2) == pytest.approx([1.5, 1.745, 0.999])
    for seen in (["0/9", "1/4"], ["0/2", "0/4"], None):
        with pytest.raises(UserError, match="cannot be reached"):
            solved.arm_at(seen, 2)


def test_the_command(capsys):
    assert main(["theory", "teaching", "seen=[0/1,1/4]", "rounds=2", "exact=true"]) == 0
    assert (
        "teach with arm 1, for a total of 349/200\nNever teaching: 7/5" in capsys.readouterr().out
    )
