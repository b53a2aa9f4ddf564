"""A review as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plantsense.evaluation.calendar import short_label
from plantsense.evaluation.inputs import InputChange
from plantsense.jobs.review.verdict import expected_name
from plantsense.text import number, percent, text_table

if TYPE_CHECKING:
    from plantsense.evaluation.base import Evaluation
    from plantsense.jobs.review.result import Review

_INPUTS_LISTED = 12


def review_summary(review: Review[Evaluation]) -> str:
    periods = text_table(*period_table(review)) if review.periods else ""
    return "\n\n".join(filter(None, [review.verdict.in_full(), periods, _input_table(review)]))


def period_table(review: Review[Evaluation]) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each period that ends with its state."""
    metric, baseline, rows = review.metric, review.performance.plain_name, []
    names = [metric.name, expected_name(metric), *([baseline] if baseline else [])]
    for period in review.periods:
        figures = map(metric.text, (period.figure, period.expected, period.plain)[: len(names)])
        rows.append([short_label(period.label), f"{period.count:,}", *figures, period.state])
    return [review.calendar.unit, f"{metric.item}s", *names, ""], rows


def input_figures(change: InputChange) -> list[str]:
    medians = [number(median, change.unit, 4) for median in (change.usual, change.median)]
    return [*medians, *map(percent, change.shares.values())]


def _input_table(review: Review[Evaluation]) -> str:
    changed = [each for each in review.inputs if each.state != "in range"]
    if not changed:
        return "Every input is in its usual range." if review.inputs else ""
    header = ["input", "median at the fit", "now", *changed[0].shares, ""]
    rows = [[each.tag, *input_figures(each), each.state] for each in changed[:_INPUTS_LISTED]]
    more = f"\n  and {len(changed) - len(rows)} more" if len(changed) > len(rows) else ""
    return text_table(header, rows) + more
