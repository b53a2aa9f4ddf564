"""What a review found."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from plantsense.evaluation.accuracy import Accuracy, PeriodScore
from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.calendar import Calendar
from plantsense.evaluation.inputs import InputChange
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.review.report import review_page
from plantsense.jobs.review.summary import review_summary
from plantsense.jobs.review.verdict import Advice, judge
from plantsense.reports.page import Page
from plantsense.reports.reportable import Reportable
from plantsense.verdict import Verdict

if TYPE_CHECKING:
    from plantsense.jobs.model import AnyModel

EvaluationT = TypeVar("EvaluationT", bound=Evaluation, covariant=True)


@dataclass(frozen=True, repr=False)
class Review(Reportable, Generic[EvaluationT]):
    """A model's accuracy and inputs on newer data. Get one from `model.review`.

    Example:
        >>> load("mill.psm").review("mill-later.csv", lab="mill-lab-later.csv").advice
        'keep'
    """

    model: AnyModel
    rows: int  # outside the training period
    span: tuple[int, int] | None  # their first and last time
    zone: str | None
    calendar: Calendar
    inputs: list[InputChange]  # the most severe first
    evaluation: EvaluationT | None  # None for a sensor without lab results
    accuracy: Accuracy | None  # None if no row could be scored
    shutdown_rows: int
    sources: list[Path]

    @property
    def advice(self) -> Advice:
        """One of "keep", "watch", "check" (the plant or an instrument), "refit" and "unknown"."""
        return judge(self).advice

    @property
    def verdict(self) -> Verdict:
        return judge(self).verdict

    @cached_property
    def performance(self) -> Performance:
        """On the newer data, or else at the fit."""
        return (self.evaluation or self.model.evaluation_).performance

    @property
    def metric(self) -> Metric:
        return self.performance.metric

    @property
    def periods(self) -> list[PeriodScore]:
        return self.accuracy.periods if self.accuracy else []

    @cached_property
    def moved(self) -> list[InputChange]:
        """The inputs that matter to the model and are often out of range, frozen or missing."""
        minor = self.model.evaluation_.performance.minor_tags
        return [each for each in self.inputs if each.fault and each.tag not in minor]

    def summary(self) -> str:
        return review_summary(self)

    def page(self) -> Page:
        return review_page(self)

    def __repr__(self) -> str:
        return f"<Review: {self.verdict}>"
