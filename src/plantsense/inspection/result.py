"""`inspect`, and what it returns."""

from dataclasses import dataclass

from plantsense.data.table import Source
from plantsense.inspection.examining import examine
from plantsense.inspection.findings import Findings
from plantsense.inspection.report import data_page
from plantsense.inspection.summary import data_summary
from plantsense.inspection.verdict import judge
from plantsense.io.reading import as_table
from plantsense.reports.page import Page
from plantsense.reports.reportable import Reportable
from plantsense.verdict import Verdict


@dataclass(repr=False, eq=False)
class Inspection(Findings, Reportable):
    """The findings on a table, with their verdict, summary and report."""

    @property
    def verdict(self) -> Verdict:
        return judge(self)

    def summary(self) -> str:
        return data_summary(self)

    def page(self) -> Page:
        return data_page(self)

    def __repr__(self) -> str:
        return f"<Inspection: {self.verdict}>"


def inspect(data: Source) -> Inspection:
    """How a file or frame was understood, and what is wrong with each tag.

    Example:
        >>> inspect("mill-plant.csv").verdict.level
        'doubtful'
    """
    return Inspection(**vars(examine(as_table(data))))
