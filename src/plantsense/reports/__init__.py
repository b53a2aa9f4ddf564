"""Evaluations drawn as one HTML file that opens offline."""

from functools import singledispatch
from typing import Any

from plantsense.data.inspection import Inspection
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.evaluation.loop_trial import LoopTrial
from plantsense.evaluation.review import Review
from plantsense.files import PathLike
from plantsense.models.base import Model
from plantsense.reports.data import data_page
from plantsense.reports.loop import trial_page
from plantsense.reports.model import model_page
from plantsense.reports.page import Page
from plantsense.reports.rendering import summary, write_page
from plantsense.reports.review import review_page

__all__ = ["figure_of", "page_of", "summary_html", "write_page", "write_report"]


@singledispatch
def page_of(subject: Any) -> Page:
    """The page of a fitted model, a review, an inspection or a loop trial."""
    raise PlantsenseError(f"There is no report for a {type(subject).__name__}.")


page_of.register(Model, model_page)
page_of.register(Review, review_page)
page_of.register(Inspection, data_page)
page_of.register(LoopTrial, trial_page)


def write_report(subject: Any, path: PathLike, *, self_contained: bool = True) -> None:
    """Reports that are not `self_contained` share one copy of plotly in their folder."""
    write_page(page_of(subject), path, self_contained=self_contained)


def summary_html(subject: Any) -> str:
    return summary(page_of(subject))


def figure_of(subject: Any, title: str = "") -> Any:
    """The first chart with `title` in its title, as a plotly figure."""
    from plotly.graph_objects import Figure

    charts = page_of(subject).charts
    for chart in charts:
        if title.casefold() in chart.title.casefold():
            return Figure(chart.figure()).update_layout(template="none")
    raise unknown_name("chart", title, (chart.title for chart in charts))
