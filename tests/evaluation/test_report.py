"""`aht report`, on run folders that are written here with known returns."""

import csv
import html
import io
import re
import shutil
from dataclasses import replace
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from PIL import Image

import aht
import aht_envs
from aht.cli.main import main
from aht.evaluation import sections
from aht.evaluation.bootstrap import Estimate
from aht.evaluation.figures import Curves, animation, export, new_figure
from aht.evaluation.report import FILMS, render_report
from aht.evaluation.scores import summarise
from aht.evaluation.scoresheet import Edition, Scoresheet
from aht.evaluation.tables import Table
from aht.runs import entries
from aht.runs.config import RunConfig
from aht.runs.files import write_arrays
from aht.runs.folder import RunFolder
from aht.runs.metrics import append_rows
from aht.runs.reports import report
from aht_envs import UserError

EDITION = Edition("levers", "1-aa", "aht-1-bb", "1-cc", "test")
ODD_NAMES = ["<script>alert(1)</script>", "=1+1", r"$\nosuch{$ 50% a_b", "_[x] & café"]
UPDATES = 20


def make_sheet(level=0.5, seeds=3, teammates=("a", "b", "c"), episodes=4, **changes):
    random = np.random.default_rng(round(1000 * level))
    count = len(teammates)
    scores = (
        level + 0.06 * random.normal(size=(seeds, 1, 1)) + 0.15 * random.normal(size=(count, 1))
    )
    bounds = np.arange(1.0, count + 1)
    returns = bounds[:, None] * (scores + 0.1 * random.normal(size=(seeds, count, episodes)))
    kinds = tuple(("scripted", "ippo", "brdiv")[k % 3] for k in range(count))
    seats, seat_bounds = np.arange(episodes) % 2, np.column_stack([bounds, bounds])
    sheet = Scoresheet(returns, seats, tuple(teammates), kinds, bounds, seat_bounds, EDITION)
    return replace(sheet, **changes)


def make_run(path, sheet=None, algo="ippo", task="levers", seed=0, generator=None, **result):
    """A finished, evaluated run whose return rises in a line to each seed's score."""
    sheet, folder = sheet or make_sheet(), RunFolder(path)
    options = {"seeds": len(sheet.returns), "seed": seed, "preset": "smoke"}
    config = RunConfig.choose(algo, task, **options)
    each = config.phases[0].steps_per_update
    first = generator and RunConfig.choose(generator, task, **options)
    config = replace(config, steps=UPDATES * each, generator=first)
    path.mkdir(parents=True)
    folder.write_config(config)
    rows = [
        {"seed": number, "update": update, "env_steps": update * each, "episodes": 1}
        | {"return": returns.mean() * update / UPDATES}
        for update in range(1, UPDATES + 1)
        for number, returns in zip(config.seed_numbers, sheet.returns, strict=True)
    ]
    append_rows(folder.metrics_file, rows)
    folder.write_sheet(sheet.edition.split if sheet.edition else "test", sheet)
    folder.write_result({"env_steps": config.steps + (first.steps if first else 0), **result})
    return path


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """`report` without the drawing, which takes a second for each task."""
    monkeypatch.setattr(sections, "export", lambda draw, *formats: [b""] * len(formats))
    monkeypatch.chdir(tmp_path)
    return report


def read_csv(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def page_text(made):
    return html.unescape(made.page.read_text())


def part(section, name, kind):
    return next(p for p in section.parts if p.name == name and isinstance(p, kind))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A whole report, in which methods and teammates have awkward names."""
    root = tmp_path_factory.mktemp("odd")
    sheets = [make_sheet(0.3 + 0.1 * k, teammates=ODD_NAMES) for k in range(4)]
    runs = [make_run(root / f"<i>{k}", sheet) for k, sheet in enumerate(sheets)]
    with mpl.rc_context({"text.usetex": True, "pdf.fonttype": 3}):  # A user's own style.
        return report(runs, labels=ODD_NAMES, out=root / "out"), sheets


def test_the_page_needs_no_other_file_and_links_to_all_that_were_written(odd):
    made, _ = odd
    page = made.page.read_text()
    sources = re.findall(r'src="([^;"]*)', page)
    assert sources == ["data:image/svg+xml"] * 5
    written = {str(file.relative_to(made.path)) for file in made.path.rglob("*.*")}
    assert set(re.findall(r'href="([^"]*)"', page)) == written - {"report.html"}
    figures = {"scores", "curves", "by_teammate", "profiles", "improvement"}
    assert {file.stem for file in made.path.rglob("*.pdf")} == figures


def test_figures_embed_truetype_fonts(odd):
    for file in odd[0].path.rglob("*.pdf"):
        assert b"/FontFile2" in file.read_bytes()
        assert b"/Type3" not in file.read_bytes()


def test_the_tables_hold_the_figures_of_aht_eval(odd):
    made, sheets = odd
    by_seat = read_csv(made.path / "levers/by_seat.csv")
    for row, sheet in zip(read_csv(made.path / "levers/scores.csv"), sheets, strict=True):
        own = summarise(sheet)
        for name, expected in {"Mean": own, "IQM": own["iqm"], "BR-Prox": own["br_prox"]}.items():
            found = [float(row[name + end]) for end in ("", " low", " high")]
            assert found == pytest.approx([expected["score"], *expected["interval"]])
        assert float(by_seat[1][row["Method"]]) == pytest.approx(own["by_seat"]["1"]["score"])


def test_names_stay_text(odd):
    made, _ = odd
    page, latex = made.page.read_text(), (made.path / "levers/by_teammate.tex").read_text()
    assert "<script" not in page
    assert "<i>" not in page
    assert all(name in page_text(made) for name in ODD_NAMES)
    rows = read_csv(made.path / "levers/by_teammate.csv")
    assert [row["Teammate"] for row in rows] == [n.replace("=", "'=") for n in ODD_NAMES]
    assert "'=1+1 low" in rows[0]
    assert r"\$\textbackslash{}nosuch\{\$ 50\% a\_b" in latex
    assert r"\_{[}x] \& café" in latex


def test_a_table_keeps_negative_numbers_and_gaps():
    rows = [["-x", Estimate(-0.5, -1.0, 0.25), 1200], ["[b]", None, 3], ["c", Estimate(0.1), 0]]
    table = Table("t", "A\n100%", ["Name", "Gain", "N"], rows)
    assert table.csv().splitlines()[1:] == ["'-x,-0.5,-1.0,0.25,1200", "[b],,,,3", "c,0.1,,,0"]
    assert table.latex().splitlines() == [
        r"% A 100\%",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Name & Gain & N \\",
        r"\midrule",
        r"-x & $-$0.500 {\scriptsize [$-$1.000, 0.250]} & 1,200 \\",
        r"{[}b] &  & 3 \\",
        r"c & 0.100 & 0 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def overlapping_texts(figure):
    """Pairs of texts that were drawn over each other, and texts that leave the figure."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    renderer, drawn = FigureCanvasAgg(figure).get_renderer(), {}
    texts = [text for text in figure.findobj(mpl.text.Text) if text.get_text()]
    for text in texts:
        text.draw = lambda _, text=text: text.get_visible() and drawn.setdefault(text)
    figure.draw(renderer)
    boxes = [(t.get_text(), t.get_window_extent(renderer).padded(-0.5)) for t in drawn]
    inside = figure.bbox.padded(1)
    return [
        *((a, b) for (a, box), (b, other) in combinations(boxes, 2) if box.overlaps(other)),
        *(a for a, box in boxes if not (inside.contains(*box.p0) and inside.contains(*box.p1))),
    ]


def test_the_check_for_overlaps_can_fail():
    figure = new_figure(2, 2)
    figure.subplots().set_xticks([0.5, 0.51], ["one", "two"])
    figure.text(0.95, 0.5, "beyond")
    assert overlapping_texts(figure) == [("one", "two"), "beyond"]


@pytest.mark.parametrize(
    ("count", "length"),
    [
        (2, 12),
        *(pytest.param(*c, marks=pytest.mark.slow) for c in [(1, 4), (4, 80), (12, 20), (12, 80)]),
    ],
)
def test_no_text_of_a_figure_overlaps_or_is_cut_off(compare, tmp_path, count, length):
    teammates = [f"greedy_closest_teammate_{k}" for k in range(16)]
    sheets = [make_sheet(0.3 + 0.05 * k, teammates=teammates) for k in range(count)]
    runs = [make_run(tmp_path / str(k), sheet) for k, sheet in enumerate(sheets)]
    labels = [(f"{k} " + "comedi + meliba " * 5)[:length] for k in range(count)]
    for chart in compare(runs, labels=labels).sections[0].parts:
        if isinstance(chart, sections.Chart):

            def checked(chart=chart):
                figure = chart.draw()
                assert overlapping_texts(figure) == [], chart.name
                return figure

            export(checked)


def test_the_figures_show_the_right_numbers(compare, tmp_path):
    sheets = [make_sheet(level, teammates="abcd") for level in (0.2, 0.35, 0.5, 0.65, 2.0)]
    runs = [make_run(tmp_path / str(k), s, generator="fcp") for k, s in enumerate(sheets)]
    section = compare(runs).sections[0]
    heat, chances, curves = (
        part(section, name, sections.Chart).draw().axes[0]
        for name in ("by_teammate", "improvement", "curves")
    )
    names = [label.get_text() for label in heat.get_yticklabels()]
    assert names == list("adbc")  # By kind.
    expected = [[summarise(sheet)["teammates"][name] for sheet in sheets] for name in names]
    np.testing.assert_allclose(heat.collections[0].get_array(), expected)
    assert chances.collections[0].get_array()[4, :4].tolist() == [1] * 4
    assert chances.collections[0].get_array()[:4, 4].tolist() == [0] * 4
    run, (steps, returns) = aht.load(runs[0]), curves.lines[0].get_data()
    assert run.config.generator.steps < steps[0] < steps[-1] == run.result["env_steps"]
    assert returns[-1] == pytest.approx(sheets[0].returns.mean(), rel=1e-5)


def test_each_task_has_a_section_and_a_method_keeps_its_colour(compare, tmp_path):
    runs = [
        make_run(tmp_path / "a", make_sheet(0.2)),
        make_run(tmp_path / "b", make_sheet(0.4), generator="fcp"),
        make_run(tmp_path / "c", make_sheet(0.6, teammates="xy"), task="cue", generator="fcp"),
    ]
    made = compare(*runs)
    assert [section.title for section in made.sections] == ["levers", "cue"]
    rows = {row["Method"]: row for row in read_csv(made.path / "overview.csv")}
    assert rows["ippo"]["cue"] == ""
    assert float(rows["fcp + ippo"]["levers"]) == pytest.approx(summarise(make_sheet(0.4))["score"])
    by_task = entries.entries_by_task([aht.load(run) for run in runs], None)
    assert [[entry.style for entry in own] for own in by_task.values()] == [[0, 1], [1]]
    assert "Budgets are unequal" in page_text(made)


@pytest.mark.parametrize("labels", [None, ["mine", "mine"]])
def test_pooled_runs_score_as_one_run_of_all_their_seeds(compare, tmp_path, labels):
    whole = make_sheet(seeds=5)
    late = make_run(tmp_path / "late", replace(whole, returns=whole.returns[2:]), seed=2)
    early = make_run(tmp_path / "early", replace(whole, returns=whole.returns[:2]))
    made, expected = compare(late, early, labels=labels), summarise(whole)
    (found,) = made.sections[0].headline.values()
    assert found == pytest.approx((expected["score"], *expected["interval"]))
    assert f"pools the seeds of {early}, {late}" in page_text(made)


def test_what_is_not_one_sample_is_not_pooled(compare, tmp_path):
    first, again = make_run(tmp_path / "first"), make_run(tmp_path / "again", seed=2)
    faster = make_run(tmp_path / "faster", algo={"name": "ippo", "lr": 0.5}, seed=10)
    other = make_run(tmp_path / "other", seed=20)
    write_arrays(other / "teammates.safetensors", {"weights": np.ones(2)}, {})
    assert list(compare(first, again).sections[0].headline) == ["ippo (first)", "ippo (again)"]
    assert list(compare(first, faster).sections[0].headline)[1] == "ippo (lr=0.5)"
    assert list(compare(first, other).sections[0].headline) == ["ippo (first)", "ippo (other)"]
    for run, reason in {again: "have seed 2", faster: "algo.lr", other: "content of team"}.items():
        with pytest.raises(UserError, match=f"first and .*{run.name}.*{reason}.*different labels"):
            compare(first, run, labels=["x", "x"])


def test_labels_keep_poolable_runs_apart(compare, tmp_path):
    short = make_run(tmp_path / "short")
    long = make_run(tmp_path / "long", make_sheet(episodes=8), seed=3)
    with pytest.raises(UserError, match="played 4 and 8 episodes"):
        compare(short, long)
    assert list(compare(short, long, labels=[4, 8]).sections[0].headline) == ["4", "8"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"edition": EDITION._replace(suite="aht-2-dd")}, "aht-1-bb.*aht-2-dd.*different suites"),
        ({"edition": EDITION._replace(game="2-aa")}, "different games"),
        ({"edition": None, "bounds": None, "seat_bounds": None}, "no suite"),
        ({"teammates": "xyz"}, "different teammates"),
        ({"seats": np.zeros(4, int)}, "different seats"),
        ({"bounds": np.array([2.0, 1.9, 3.0])}, "raised separately"),
    ],
)
def test_scores_that_do_not_compare_are_refused(compare, tmp_path, changes, cause):
    runs = make_run(tmp_path / "one"), make_run(tmp_path / "two", make_sheet(**changes))
    with pytest.raises(UserError, match=f"{cause}.*aht eval") as refusal:
        compare(*runs, out="out")
    assert all(str(run) in str(refusal.value) for run in runs)
    assert not (tmp_path / "out").exists()


def test_other_game_options_and_versions_are_refused(compare, tmp_path):
    usual = make_run(tmp_path / "usual", task="lbf_12x12")
    brief = make_run(tmp_path / "brief", task={"name": "lbf_12x12", "max_steps": 9})
    with pytest.raises(UserError, match=r"usual and .*brief .*options \(max_steps\)"):
        compare(usual, brief)
    config = brief / "config.yaml"
    config.write_text(re.sub(r"game: \d+", "game: 0", config.read_text()))
    with pytest.raises(UserError, match=r"brief.*version 0 of lbf_12x12"):
        compare(usual, brief)


@pytest.mark.parametrize("order", [1, -1])
def test_older_bounds_are_replaced_by_the_newest_and_the_page_says_so(compare, tmp_path, order):
    old = make_sheet()
    edition = EDITION._replace(bounds="2-ee")
    new = replace(old, bounds=2 * old.bounds, seat_bounds=2 * old.seat_bounds, edition=edition)
    runs = [make_run(tmp_path / "old", old), make_run(tmp_path / "new", new)]
    made = compare(runs[::order])
    first, second = read_csv(made.path / "levers/scores.csv")
    assert first | {"Method": ""} == second | {"Method": ""}
    assert float(first["Mean"]) == pytest.approx(summarise(old)["score"] / 2)
    assert re.search(r"Renormalised .* under bounds 2-ee.*old \(bounds 1-cc\)", page_text(made))


def test_the_page_warns_of_what_makes_a_comparison_uneven(compare, tmp_path):
    lone = make_run(tmp_path / "lone", make_sheet(seeds=1), reads_teammate_actions=True)
    met = make_run(tmp_path / "met", heldout={"trained_with": ["b"]})
    made = compare(lone, met, labels=["L", "M"])
    for note in ("One seed only: L.", "L is told its teammates' past", "M trained with b"):
        assert note in page_text(made)
    assert read_csv(made.path / "levers/improvement.csv")[0]["P(X > Y) low"] == ""


def test_splits_are_reported_apart(compare, tmp_path):
    tuned = make_sheet(edition=EDITION._replace(split="validation"))
    runs = make_run(tmp_path / "tuned", tuned), make_run(tmp_path / "tested")
    assert compare(runs[0], split="Validation").sections[0].measure == "Validation score"
    with pytest.raises(UserError, match=r"tuned has no test scores.*aht eval"):
        compare(*runs)


def test_runs_without_bounds_are_compared_by_return(compare, tmp_path):
    sheet = make_sheet(bounds=None, seat_bounds=None, edition=None)
    made = compare(make_run(tmp_path / "run", sheet))
    (row,) = read_csv(made.path / "levers/scores.csv")
    assert float(row["Mean"]) == pytest.approx(sheet.returns.mean())
    assert "BR-Prox" not in page_text(made)


def test_bad_input_is_named(compare, tmp_path, monkeypatch):
    run, unfinished = make_run(tmp_path / "run"), make_run(tmp_path / "unfinished")
    (unfinished / "result.json").unlink()
    damaged = shutil.copytree(run, tmp_path / "damaged")
    (damaged / "test_returns.safetensors").write_bytes(b"half")
    before = sorted(tmp_path.rglob("*"))
    for runs, keys, message in [
        ([], {}, "at least one run"),
        ([run, "nowhere"], {}, "nowhere is not a run folder"),
        ([3], {}, "takes run folders"),
        ([run, unfinished], {}, "unfinished is unfinished.*aht resume"),
        ([damaged], {}, "test_returns.safetensors is damaged"),
        ([run, "run"], {}, "given twice"),
        ([run], {"labels": ["a", "b"]}, "2 for 1"),
        ([run], {"labels": [" "]}, "1 to 80 printable"),
        ([run], {"labels": ["x" * 81]}, "1 to 80 printable"),
        ([run], {"split": "train"}, "Unknown split"),
        ([run], {"out": run}, "already exists"),
        ([run], {"out": run / "config.yaml"}, "already exists"),
    ]:
        with pytest.raises(UserError, match=message):
            compare(*runs, **keys)
    assert sorted(tmp_path.rglob("*")) == before
    with pytest.raises(UserError, match="makes teammates, not an ego"):
        compare(make_run(tmp_path / "fcp", algo="fcp"))
    monkeypatch.setattr(entries, "MAX_ENTRIES", 1)
    with pytest.raises(UserError, match="at most 1 methods"):
        compare(run, damaged)


def test_task_names_cannot_leave_the_folder_or_collide():
    table = Table("t", "", ["x"], [[1]])
    named = [sections.Section(title, [], [table], "", {}) for title in ("../a", "___A")]
    files = sections.report_files(named)
    assert {name for name in files if "/t.csv" in name} == {"1____a/t.csv", "2____A/t.csv"}


def test_the_command_compares_real_runs(compare, tmp_path, capsys):
    keys = {"preset": "smoke", "backend": "torch", "progress": False}
    runs = [
        aht.train("ippo", "levers", seed=seed, out=tmp_path / name, **keys)
        for seed, name in enumerate(["lr=a, b", "é"])
    ]
    assert main(["report", "é"]) == 2
    assert "aht eval" in capsys.readouterr().err
    scores = [aht.eval(run, episodes=8).result["heldout"]["score"] for run in runs]
    assert main(["report", "lr=a, b", "out=my out", "é", 'labels=["A [b]","A [b]"]']) == 0
    assert re.search(rf"A \[b\] +2 .* {np.mean(scores):.3f} \[", capsys.readouterr().out)
    assert (tmp_path / "my out/report.html").exists()


def test_a_runs_own_page_has_every_breakdown_and_few_films():
    names = [*ODD_NAMES, *(f"mate{k}" for k in range(16))]
    summary, game = summarise(make_sheet(teammates=names)), aht_envs.make("levers")
    result = {"heldout": summary, "env_steps": 9, "seconds": {"compile": 1, "train": 1}}
    films = dict.fromkeys(names, game.reset(np.zeros((2, 0))))
    curves = {"ippo": Curves(np.arange(3), np.ones((3, 3)))}
    config = RunConfig.choose("ippo", "levers").to_dict()
    page = render_report(config, result, curves, game, films, 0)
    assert "<script" not in page
    for group in (summary, summary["by_kind"]["brdiv"], summary["by_teammate"]["mate15"]):
        assert "[{:.3f}, {:.3f}]".format(*group["br_prox"]["interval"]) in page
    filmed = [html.unescape(name) for name in re.findall("<figcaption>(.*?)<", page)]
    ranked = sorted(names, key=summary["teammates"].get)
    assert (len(filmed), filmed[0], filmed[-1]) == (FILMS, ranked[0], ranked[-1])


def test_an_animation_keeps_every_frame_and_a_colour_that_comes_late():
    class Paint:
        def draw(self, step):
            return Image.new(
                "RGB", (9, 9), "red" if step > 290 else "blue" if step % 2 else "white"
            )

    film = Image.open(io.BytesIO(animation(Paint(), np.arange(300))))
    assert film.n_frames == 292  # Equal frames are merged.
    for frame, colour in {1: (0, 0, 255), 2: (255, 255, 255), 291: (255, 0, 0)}.items():
        film.seek(frame)
        assert film.convert("RGB").getpixel((4, 4)) == colour
