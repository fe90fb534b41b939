"""Payoff matrices as people type and save them."""

import pytest

from aht_envs import UserError, make
from aht_envs.matrices import read_matrix

VALUES = ((25, 1.5, 0), (10, -30, 10))
LABELS = (("up", "down, then"), ("x", "y", "z"))


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content):
        (tmp_path / "m.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(tmp_path / "m.csv")

    return saved_and_read


@pytest.mark.parametrize(
    "text",
    [
        "25,1.5,0\n10,-30,10",
        "\ufeff25,1.5,0\r\n10,-30,10\r\n",
        "25,1.5,0\r10,-30,10\r",
        "sep=;\n25;1,5;0\n10;-30;10\n",
        '"25","1,5","0"\n"10","-30","10"\n',
        "25\t1,5\t0\n10\t−30\t1E1\n",
        "  25   1.5  0\n  10 -30   10\n",
        "\n,,,\n,25, 1.5 ,0,\n\n,,,\n,10,-30,10,\n\n",
        "Game 1 of 2027,,\n\n25,1.5,0\n10,-30,10\n",
        "b0,b1,b2\n25,1.5,0\n10,-30,10\n",
        "a0,25,1.5,0\na1,10,-30,10\n",
        ",0,1,2\n0,25,1.5,0\n1,10,-30,10\n",
        ",10,20,30\nlow,25,1.5,0\nhigh,10,-30,10\n",
        b"Gr\xf6\xdfe;a;b;c\n\xe4;25;1,5;0\n\xf6;10;-30;10\n",
    ],
)
def test_every_way_of_saving_gives_the_same_payoffs(read, text):
    assert read(text).values == VALUES


@pytest.mark.parametrize("top", [",x,y,z", "M1,x,y,z", "x,y,z", "My game\n,,,\nM1,x,y,z"])
def test_labels_are_kept(read, top):
    assert read(f'{top}\nup,25,1.5,0\n"down, then",10,-30,10\n') == (VALUES, *LABELS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table of plain numbers"),
        ("a,b\nc,d", "no table of plain numbers"),
        ("25,1,0\n\n10,30\n", "line 3: expected 3 payoffs"),
        ("25,,0\n10,30,10\n", "line 1: a payoff is missing"),
        (",5,0\n10,30,10\n", "line 1: a payoff is missing"),
        ("2S,1,0\n10,30,10\n", "line 1: '2S' is not a plain number"),
        ("25%,1%\n10,30\n", "line 1: '25%' is not a plain number"),
        ("25,nan\n10,30\n", "'nan' is not a plain number"),
        (",x,y\nup,n/a,n/a\ndown,1,2\n", "line 2: expected numbers"),
        ("1,234;2\n3;4\n", "'1,234' is ambiguous, so write 1234 or 1,2340"),
        ("1.234;2\n3;4\n", "'1.234' is ambiguous"),
        ("1,5;2.5\n3;4\n", "decimal mark"),
        ("0,1,2\n25,1,0\n10,30,10\n", "payoffs or column numbers"),
        ("row,x,y\n1,25,1\n2,10,30\n3,0,33\n", "payoffs or row numbers"),
        ("up,25,1\ndown,10,30\nTotal,35,31\n", "'Total' .* summary"),
        ("1,2\n3,4\n".encode("utf-16"), "save it as 'CSV UTF-8'"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "typed",
    ["25 1.5 0; 10 -30 10", "25,1.5,0;10,-30,10;", "[[25, 1.5, 0], [10, -30, 10]]", VALUES],
)
def test_a_typed_matrix(typed):
    assert read_matrix(typed).values == make("leading", matrix=typed).matrix == VALUES


def test_a_missing_file_is_not_taken_for_a_typed_matrix():
    with pytest.raises(UserError, match=r"no file at m1\.csv"):
        read_matrix("m1.csv")
