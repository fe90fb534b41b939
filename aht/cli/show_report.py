"""What `aht report` prints."""

from aht.cli.show_scores import show_table
from aht.evaluation.tables import Table
from aht.runs.reports import Report


def show_report(report: Report) -> None:
    """Each task's notes and first table."""
    for section in report.sections:
        print(f"{section.title}: {section.measure}", *section.notes, sep="\n  ")
        show_table(next(part for part in section.parts if isinstance(part, Table)))
    print(f"Report: {report.page}")
