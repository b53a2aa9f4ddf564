"""The job: which state, fault or grade is this?"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import polars as pl

from plantsense.data.periods import Period
from plantsense.data.table import TIME, Source, Table, micros, zone_of
from plantsense.errors import PlantsenseError
from plantsense.io.reading import as_table, read_events
from plantsense.jobs.capabilities import Alarm
from plantsense.jobs.classifier import labels, report
from plantsense.jobs.classifier.course import Course, ways_to_take
from plantsense.jobs.classifier.evaluation import ClassifierEvaluation
from plantsense.jobs.classifier.grader import Grader
from plantsense.jobs.classifier.later import evaluate_outputs
from plantsense.jobs.classifier.options import METHODS, ClassifierOptions
from plantsense.jobs.classifier.summary import LabelCounts
from plantsense.jobs.classifier.tracker import Tracker
from plantsense.jobs.classifier.trial import Trial, learn_engine
from plantsense.jobs.model import Model
from plantsense.jobs.provenance import Provenance
from plantsense.reports.page import Page, Section
from plantsense.reports.wording import ON_NEW_ROWS
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import counted
from plantsense.threads import one_thread

log = logging.getLogger(__name__)


class ClassifierOutput(NamedTuple):
    """One row of a classifier. `margin` is the label's lead over the next class."""

    time: Any  # as it was given
    label: str | None
    confidence: float | None
    margin: float | None
    status: Status
    reason: str


class Classifier(
    ClassifierOptions, Model[Tracker | Grader, ClassifierEvaluation, ClassifierOutput]
):
    """Names the state, fault or grade of each row, learned from labelled history.

    `label` is the column that holds the classes; without one, give `fit` a list of events.
    `normal` names the class of fault-free operation. `independent` says whether the rows are
    separate samples or follow each other in time; by default the data decides.

        faults = Classifier("state", normal="normal").fit(history)
        faults.predict(today)  # time, label, confidence, margin, status, reason

    Over time a condition that it was never shown is `unknown`. A new condition that acts on the
    tags just as a known one does gets the known one's name.
    """

    output_type = ClassifierOutput

    def fit(self, data: Source, events: Source | None = None) -> Self:
        """`events` is a file or frame with a start, an end and a label in each row."""
        with one_thread():
            return self._fit(data, events)

    def _fit(self, data: Any, events: Any) -> Self:
        self.check_options()
        notes: list[str] = []
        table, label, normal = self._labelled(as_table(data), events, notes)
        first, *others = METHODS if self.method == "compare" else [self.method]
        ways = [Trial.run(course, first, label) for course in self._courses(table, label, normal)]
        trials = [max(ways, key=lambda trial: trial.evaluation.share_of_rows)]
        course = trials[0].course
        trials += [Trial.run(course, method, label) for method in others]
        trials.sort(key=lambda trial: -trial.evaluation.score)
        ranking = [(t.method, t.evaluation.score) for t in trials] if len(trials) > 1 else []
        course.training.notes.extend(notes)
        log.info("Fitting %s to %s", trials[0].method, counted(course.examples.counts.sum(), "row"))
        return self._keep_fit(
            course.training.preprocessor,
            learn_engine(course.examples, trials[0].method),
            replace(trials[0].evaluation, ranking=ranking),
            Provenance.of(course.training),
        )

    @property
    def has_alarm(self) -> bool:
        return self.evaluation_.normal is not None

    def alarm_of(self, output: Mapping[str, Any]) -> Alarm:
        """Any label but the normal one is an alarm."""
        return Alarm(output["label"] != self.evaluation_.normal, output["label"], is_diagnosis=True)

    def evidence(
        self, evaluation: ClassifierEvaluation, preprocessor: Preprocessor
    ) -> list[Section]:
        return [Section(ON_NEW_ROWS, "", report.answers(evaluation))]

    def _own_page(self) -> Page:
        return report.classifier_page(self.evaluation_, self.fitted_)

    @property
    def classes_(self) -> tuple[str, ...]:
        return self.evaluation_.classes

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> ClassifierEvaluation:
        """Score newer rows against their label column or `events`; without labels, only trace."""
        fit, label = self.evaluation_, self.label
        if events is not None:
            column = labels.labels_of_events(table, read_events(events), fit.normal, [])
            table, label = (
                _with(table, labels.spelt_like(column, *fit.classes)),
                column.name,
            )
        elif label in table.columns:
            column = labels.spelt_like(labels.label_texts(table, fit.label), *fit.classes)
            table = _with(table, labels.with_blanks_read(column, fit.normal, []))
        table = self.rows_for_driver(table)
        (outputs,) = self.predict_batches([table], lab)
        return evaluate_outputs(fit, self.fitted_.preprocessor, table, label, outputs)

    def output_summary(self) -> LabelCounts:
        """Counts the labels in the batches of `predict_batches`."""
        return LabelCounts(self.evaluation_.names)

    def _labelled(
        self, table: Table, events: Any, notes: list[str]
    ) -> tuple[Table, str, str | None]:
        """The table with its labels as text, the name of their column, and the normal class."""
        normal = None if self.normal is None else str(self.normal)
        if len(getattr(events, "shape", ())) == 1:
            raise PlantsenseError('Put the labels in a column of the data: Classifier("COLUMN").')
        if (self.label is None) == (events is None):
            raise PlantsenseError("Give either a label column (--label) or events (--events).")
        if self.label is not None:
            column = labels.label_texts(table, self.label)
            normal = normal and labels.as_in_column(normal, column)
            column = labels.spelt_like(column, normal)
            return _with(table, labels.with_blanks_read(column, normal, notes)), self.label, normal
        events = read_events(events)
        outside = labels.labels_of_events(table, events, None, []).null_count()
        if events.height and outside == table.height:
            raise _no_overlap(table, events)
        if normal is None and outside > table.height / 2:
            normal = "normal"
            notes.append("Took the rows outside all events as normal.")
        column = labels.labels_of_events(table, events, normal, notes)
        return _with(table, column), column.name, normal

    def _courses(self, table: Table, label: str, normal: str | None) -> list[Course]:
        if self.independent is not None:
            ways = [not self.independent]
        else:
            ways = [True] if self.every else ways_to_take(table, label)
        # A shutdown may be the very state or fault that is to be named.
        selection, courses, faults = self.selection(keep_shutdowns=True), [], []
        for over_time in ways:
            try:
                courses.append(Course.of(table, label, normal, selection, over_time))
            except PlantsenseError as fault:
                faults.append(fault)
        if not courses:
            raise faults[-1]
        return courses


def _no_overlap(table: Table, events: pl.DataFrame) -> PlantsenseError:
    spans = [micros(events["start"]), micros(events["end"])], [micros(table[TIME])] * 2
    listed, logged = (
        Period(int(starts.min()), int(ends.max()), "").describe(zone_of(table))
        for starts, ends in spans
    )
    return PlantsenseError(
        f"No event ({listed}) covers a row of the data ({logged}); export the same period, or "
        "check how the dates are read."
    )


def _with(table: Table, column: pl.Series) -> Table:
    return Table.of(table.with_columns(column), table.about)
