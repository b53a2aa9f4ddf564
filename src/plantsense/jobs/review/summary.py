"""A review as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plantsense.evaluation.calendar import short_label
from plantsense.jobs.review.verdict import expected_name
from plantsense.text import number, percent, text_table

if TYPE_CHECKING:
    from plantsense.evaluation.base import Evaluation
    from plantsense.jobs.review.result import Review

_INPUTS_LISTED = 12


def review_summary(review: Review[Evaluation]) -> str:
    parts = [review.verdict.in_full(), _period_table(review), _input_table(review)]
    return "\n\n".join(filter(None, parts))


def _period_table(review: Review[Evaluation]) -> str:
    metric, plain = review.metric, review.performance.plain_name
    header = [
        review.calendar.unit,
        f"{metric.item}s",
        metric.name,
        expected_name(metric),
        plain,
        "",
    ]
    rows = [
        [
            short_label(period.label),
            f"{period.count:,}",
            *map(metric.text, (period.figure, period.expected)),
            metric.text(period.plain) if plain else "",
            period.state,
        ]
        for period in review.periods
    ]
    return text_table(header, rows) if rows else ""


def _input_table(review: Review[Evaluation]) -> str:
    changed = [each for each in review.inputs if each.state != "in range"]
    if not changed:
        return "Every input is in its usual range." if review.inputs else ""
    header = ["input", "median at the fit", "now", *changed[0].shares, ""]
    rows = [
        [
            each.tag,
            *(number(median, each.unit, 4) for median in (each.usual, each.median)),
            *map(percent, each.shares.values()),
            each.state,
        ]
        for each in changed[:_INPUTS_LISTED]
    ]
    more = f"\n  and {len(changed) - len(rows)} more" if len(changed) > len(rows) else ""
    return text_table(header, rows) + more
