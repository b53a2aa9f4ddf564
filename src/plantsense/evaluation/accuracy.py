"""A model's accuracy on newer data, period by period, against its own test at the fit."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from plantsense.evaluation.calendar import Calendar
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Performance
from plantsense.evaluation.significance import CLEARLY
from plantsense.times import ALWAYS

State = Literal["too few", "holds", "maybe worse", "worse"]
_BY_SEVERITY: tuple[State, ...] = ("too few", "holds", "maybe worse", "worse")


@dataclass(frozen=True)
class PeriodScore:
    """The metric's `figure` in one period, on `count` rows or lab results.

    `expected` is the fit's figure on the same classes, or the false alarms asked for. A figure
    above `limit` is "worse" if the difference is significant, and else "maybe worse".
    """

    label: str
    count: int
    figure: float
    expected: float
    limit: float
    plain: float  # the baseline's figure; NaN if the job has none
    state: State

    @classmethod
    def of(cls, label: str, before: Performance, after: Performance, start: int, end: int) -> Self:
        metric, now = after.metric, after.losses.between(start, end)
        then = before.losses.like(now)
        figure = metric.of(now)
        expected = metric.of(then) if metric.aim is None else metric.aim
        limit = metric.limit(expected)
        state: State = "holds"
        if now.count < metric.fewest:
            state = "too few"
        elif not figure <= limit:
            state = "worse" if _is_clearly_above(now, then, metric.aim) else "maybe worse"
        plain = metric.of(after.plain.between(start, end))
        return cls(label, now.count, figure, expected, limit, plain, state)


@dataclass(frozen=True)
class Accuracy:
    """The score of each period. The advice follows `deciding`, usually the latest periods."""

    periods: list[PeriodScore]
    overall: PeriodScore
    latest: PeriodScore
    deciding: PeriodScore

    @classmethod
    def of(cls, before: Performance, after: Performance, calendar: Calendar) -> Self:
        edges = calendar.edges
        spans = zip(calendar.labels, pairwise(edges), strict=True)
        periods = [PeriodScore.of(label, before, after, *span) for label, span in spans]
        overall = PeriodScore.of("the new data", before, after, -ALWAYS, ALWAYS)
        counts = np.array([period.count for period in periods])
        first = calendar.latest(counts, 2 * after.metric.fewest)
        label = calendar.since(first, int(np.flatnonzero(counts)[-1]))
        latest = PeriodScore.of(label, before, after, edges[first], ALWAYS)
        # An earlier bad period is ignored only if the latest periods hold, on every class.
        tested = after.losses.between(edges[first], ALWAYS).groups
        recovered = latest.state == "holds" and np.isin(after.losses.groups, tested).all()
        scores = [latest] if recovered else [latest, overall]
        deciding = max(scores, key=lambda score: _BY_SEVERITY.index(score.state))
        return cls([period for period in periods if period.count], overall, latest, deciding)


def _is_clearly_above(now: LossSeries, then: LossSeries, aim: float | None) -> bool:
    """Whether the two confidence intervals do not overlap."""
    highest = then.mean + CLEARLY * then.standard_error if aim is None else aim
    return now.mean - CLEARLY * now.standard_error > highest
