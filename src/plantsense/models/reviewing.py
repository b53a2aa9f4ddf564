"""Running fitted models over newer data, to review one or to choose between two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plantsense.core.frames import require_times
from plantsense.core.intake import Intake
from plantsense.core.provenance import sha256
from plantsense.data.periods import ALWAYS, mask_of
from plantsense.data.reading import as_table
from plantsense.data.shutdowns import shutdown_runs
from plantsense.data.table import TIME, Table, counted, micros, zone_of
from plantsense.errors import PlantsenseError
from plantsense.evaluation.accuracy import Accuracy
from plantsense.evaluation.calendar import Calendar
from plantsense.evaluation.comparison import Comparison
from plantsense.evaluation.inputs import InputChange
from plantsense.evaluation.measures import track_of
from plantsense.evaluation.review import Review
from plantsense.models.base import Model

_UNSCORED = {
    "sensor": "there are no lab results to score it against; give them with --lab.",
    "classifier": "no new row has a label to score it against; add the label column, or --events.",
}


def review(model: Model, data: Any, lab: Any = None, events: Any = None) -> Review:
    """See `Model.review`."""
    intake, sheet = model.fitted_.intake, None if lab is None else as_table(lab)
    table = as_table(data)
    intake.binding.require(table.columns)
    rows = model.rows_for_driver(table)
    timed = TIME in rows.columns
    times = micros(rows[TIME]).copy() if timed else np.arange(rows.height)
    unseen = _unseen(model, rows, times)
    span = (int(times[unseen][0]), int(times[unseen][-1])) if timed else None
    calendar = Calendar.over(*span, zone_of(rows)) if span else Calendar.whole()

    evaluation = _evaluate_if_possible(model, table, sheet, events)
    before = track_of(model.fitted_.evaluation)
    after = None if evaluation is None else track_of(evaluation)
    accuracy = Accuracy.of(before, after, calendar) if after and after.tally.count else None
    running, notes = _running(model, rows, unseen)
    inputs = [
        InputChange.of(alone, times[running], values[running], calendar)
        for alone, values in (_inputs(intake, rows) if running.any() else ())
    ]
    return Review(
        model,
        int(unseen.sum()),
        span,
        zone_of(rows),
        calendar,
        sorted(inputs, key=lambda each: each.rank),
        evaluation,
        after or before,
        accuracy,
        _UNSCORED.get(model.job, "it gave no answer on any new row."),
        [*table.about.sources, *(sheet.about.sources if sheet is not None else ())],
        notes,
    )


def compare(
    current: Model,
    candidate: Model,
    data: Any,
    lab: Any = None,
    events: Any = None,
    *,
    scored_from: int | None = None,
    left_out: Sequence[tuple[int, int]] = (),
) -> Comparison:
    """Both replay all of `data`, and are scored on the rows later than both trainings.

    Rows before `scored_from` or in `left_out` are not scored either; times are in microseconds.
    Independent samples have no training period, so give only rows that neither model has seen.
    """
    if current.job != candidate.job:
        raise PlantsenseError(f"A {current.job} cannot be compared with a {candidate.job}.")
    table, sheet = as_table(data), None if lab is None else as_table(lab)
    models = current, candidate
    try:
        old, new = (_evaluate(model, table, sheet, events) for model in models)
    except PlantsenseError as fault:
        return Comparison(False, str(fault), track_of(current.fitted_.evaluation).measure)
    ends = [period[1] + 1 for model in models if (period := model.fitted_.intake.trained)]
    since = max([*ends, -ALWAYS if scored_from is None else scored_from])
    return Comparison.of(old, new, since, left_out)


def _evaluate(model: Any, table: Table, sheet: Table | None, events: Any) -> Any:
    if sheet is not None and model.job != "sensor":
        raise PlantsenseError(f"A {model.job} takes no lab results.")
    if events is None:
        return model.evaluate(table, sheet)
    if model.job != "classifier":
        raise PlantsenseError(f"A {model.job} takes no list of events.")
    return model.evaluate(table, events=events)


def _evaluate_if_possible(model: Model, table: Table, sheet: Table | None, events: Any) -> Any:
    """Without lab results a sensor cannot be scored, but its inputs can still be looked at."""
    try:
        return _evaluate(model, table, sheet, events)
    except PlantsenseError:
        if model.job == "sensor" and sheet is None and events is None:
            return None
        raise


def _unseen(model: Model, table: Table, times: np.ndarray) -> np.ndarray:
    """The rows outside the training period. Independent samples are known by their file alone."""
    fitted = model.fitted_
    if fitted.intake.trained:
        require_times(table)
        unseen = ~fitted.intake.is_trained(times)
    else:
        learned = {digest for _, digest in fitted.provenance.files}
        seen = any(path.is_file() and sha256(path) in learned for path in table.about.sources)
        unseen = np.full(len(times), not seen)
    if not unseen.any():
        raise PlantsenseError(
            f"The {model.job} was fitted on these rows, so they cannot test it; give newer data "
            "only, or none for the report of the fit."
        )
    return unseen


def _running(model: Model, table: Table, unseen: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The rows that a fit would keep: a stopped plant does not mean that its inputs have moved."""
    intake, running = model.fitted_.intake, unseen
    if intake.binding.when:
        binding = intake.binding.keep([])
        condition = binding.matrix(binding.from_frame(table))[1]
        running = running & (condition != 0)
    if intake.period is None or model.selection.keep_shutdowns or model.job == "controller":
        return running, []
    stops = shutdown_runs([values for _, values in _inputs(intake, table)])
    stopped = mask_of(stops, table.height) & running
    note = (
        f"{counted(int(stopped.sum()), 'row')} look like a shutdown. They are scored, but do not "
        "count as moved inputs."
    )
    return running & ~stopped, [note] if stopped.any() else []


def _inputs(intake: Intake, table: Table) -> Iterator[tuple[Intake, np.ndarray]]:
    """Each input that comes from the plant data, with an intake of its own."""
    for position, tag in enumerate(intake.tags):
        if tag not in intake.binding.analyses:
            alone = intake.keep(np.array([position]))
            binding = replace(alone.binding, when=None)
            yield alone, binding.matrix(binding.from_frame(table))[0][:, 0]
