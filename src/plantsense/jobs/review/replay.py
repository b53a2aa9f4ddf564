"""Running a fitted model over newer data, to review it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from plantsense.data.selection import reported_late
from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.shutdowns import shutdown_rows
from plantsense.data.table import TIME, Source, Table, micros, tags_of, zone_of
from plantsense.data.tags import match_tags
from plantsense.errors import PlantsenseError
from plantsense.evaluation.accuracy import Accuracy
from plantsense.evaluation.calendar import Calendar
from plantsense.evaluation.inputs import InputChange
from plantsense.jobs.review.result import EvaluationT, Review
from plantsense.runtime.preprocessing import Preprocessor

if TYPE_CHECKING:
    from plantsense.jobs.model import AnyModel, Model


def review(
    model: Model[Any, EvaluationT, Any], table: Table, sheet: Table | None, events: Source | None
) -> Review[EvaluationT]:
    preprocessor = model.fitted_.preprocessor
    preprocessor.binding.require(table.columns)
    rows = model.rows_for_driver(table)
    timed = TIME in rows.columns
    times = micros(rows[TIME]).copy() if timed else np.arange(rows.height)
    unseen = _unseen(model, rows)
    span = (int(times[unseen][0]), int(times[unseen][-1])) if timed else None
    calendar = Calendar.over(*span, zone_of(rows)) if span else Calendar.whole()

    evaluation = _evaluate_if_possible(model, table, sheet, events)
    before = model.evaluation_.performance
    after = None if evaluation is None else evaluation.performance
    accuracy = Accuracy.of(before, after, calendar) if after and after.losses.count else None
    running, stopped = _running(model, rows, unseen)
    inputs = [
        InputChange.of(alone, times[running], values[running], calendar)
        for alone, values in (_inputs(preprocessor, rows) if running.any() else ())
    ]
    return Review(
        model=model,
        rows=int(unseen.sum()),
        span=span,
        zone=zone_of(rows),
        calendar=calendar,
        inputs=sorted(inputs, key=lambda each: each.rank),
        evaluation=evaluation,
        accuracy=accuracy,
        shutdown_rows=stopped,
        sources=[*table.about.sources, *(sheet.about.sources if sheet is not None else ())],
    )


def _evaluate_if_possible(
    model: Model[Any, EvaluationT, Any], table: Table, sheet: Table | None, events: Source | None
) -> EvaluationT | None:
    """Without lab results a sensor cannot be scored, but its inputs can still be looked at."""
    try:
        return model.evaluate(table, sheet, events)
    except PlantsenseError:
        if model.lab_use and sheet is None:
            return None
        raise


def _unseen(model: AnyModel, table: Table) -> np.ndarray:
    unseen = ~model.is_trained(table)
    if not unseen.any():
        raise PlantsenseError(
            f"The {model.job} was fitted on these rows, so they cannot test it; give newer data "
            "only, or none for the report of the fit."
        )
    return unseen


def _running(model: AnyModel, table: Table, unseen: np.ndarray) -> tuple[np.ndarray, int]:
    """The rows that a fit would keep, and the number left out as a shutdown."""
    preprocessor = model.fitted_.preprocessor
    running = unseen & ~preprocessor.binding.excludes(table)
    if preprocessor.period is None or model.keep_shutdowns or model.needs_shutdowns:
        return running, 0
    own = [values for _, values in _inputs(preprocessor, table)]
    readings = blank_sentinels(table, find_sentinels(table))
    stopped = shutdown_rows(readings, _not_searched(model, table), own) & running
    return running & ~stopped, int(stopped.sum())


def _not_searched(model: AnyModel, table: Table) -> list[str]:
    """The columns that a fit would leave out of its search for the plant's shutdowns."""
    if model.own_shutdowns_only:
        return tags_of(table)
    ignored = reported_late(table)
    for name in (*model.exclude, *(model.lab_use.analyses if model.lab_use else ())):
        with suppress(PlantsenseError):  # Newer data need not have them.
            ignored += match_tags([name], tags_of(table))
    return ignored


def _inputs(preprocessor: Preprocessor, table: Table) -> Iterator[tuple[Preprocessor, np.ndarray]]:
    """Each input that comes from the plant data, with a preprocessor of its own."""
    for position, tag in enumerate(preprocessor.tags):
        if tag not in preprocessor.binding.analyses:
            alone = preprocessor.keep(np.array([position]))
            binding = replace(alone.binding, when=None)
            yield alone, binding.matrix(binding.from_frame(table))[0][:, 0]
