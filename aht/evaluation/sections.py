"""What a report is made of, and the files that it becomes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aht.evaluation.bootstrap import Estimate
from aht.evaluation.figures import data_uri, export
from aht.evaluation.report import render_page
from aht.evaluation.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its file."""
    caption: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Section:
    """The comparison of the methods on one task."""

    title: str
    notes: Sequence[str]
    """What a reader must know before trusting the figures."""
    parts: Sequence[Chart | Table]
    measure: str
    """What `headline` measures."""
    headline: Mapping[str, Estimate]
    """Each method's entry in the table of all tasks."""


def overview(sections: Sequence[Section]) -> Table:
    """Methods by tasks."""
    measures = dict.fromkeys(section.measure for section in sections)
    titles = [s.title if len(measures) == 1 else f"{s.title}: {s.measure}" for s in sections]
    labels = dict.fromkeys(label for section in sections for label in section.headline)
    return Table(
        "overview",
        f"{'; '.join(measures)}, with 95% intervals. A blank has no run.",
        ["Method", *titles],
        [[label, *(section.headline.get(label) for section in sections)] for label in labels],
    )


def report_files(sections: Sequence[Section]) -> dict[str, bytes | str]:
    """Each file's content by its relative path: a folder for each section, and lastly the page."""
    files: dict[str, bytes | str] = {}
    summary = overview(sections) if len(sections) > 1 else None
    folders, pictures = _folders(sections), {}
    parts: list[tuple[str, Chart | Table]] = [(summary.name, summary)] if summary else []
    for folder, section in zip(folders, sections, strict=True):
        parts += [(f"{folder}/{part.name}", part) for part in section.parts]
    for stem, part in parts:
        if isinstance(part, Table):
            files |= {f"{stem}.csv": part.csv(), f"{stem}.tex": part.latex()}
        else:
            files[f"{stem}.pdf"], picture = export(part.draw, "pdf", "svg")
            pictures[stem] = data_uri("image/svg+xml", picture)
    by_folder = dict(zip(folders, sections, strict=True))
    page = render_page("sections.html", overview=summary, sections=by_folder, pictures=pictures)
    return files | {PAGE: page}


def _folders(sections: Sequence[Section]) -> list[str]:
    """Users name their own tasks, so a title may not be fit for a path."""
    names = [re.sub(r"[^\w-]", "_", section.title) for section in sections]
    if len({name.lower() for name in names}) == len(names):
        return names
    return [f"{number}_{name}" for number, name in enumerate(names, 1)]
