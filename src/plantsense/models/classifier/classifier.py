"""The job: which state, fault or grade is this?"""

import logging
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import polars as pl

from plantsense.core.answers import Columns
from plantsense.core.provenance import Provenance
from plantsense.data.periods import Period
from plantsense.data.reading import as_table, read_events
from plantsense.data.table import TIME, Table, counted, micros, zone_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.evaluation.classifier import ClassifierEvaluation
from plantsense.evaluation.classifier_text import LabelCounts
from plantsense.models.base import Fitted, Model, Remarks
from plantsense.models.classifier import labels
from plantsense.models.classifier.course import Course, ways_to_take
from plantsense.models.classifier.later import evaluate_outputs
from plantsense.models.classifier.published import PUBLISHED
from plantsense.models.classifier.trial import Trial, learn_engine
from plantsense.threads import one_thread

log = logging.getLogger(__name__)

METHODS = ("auto", *PUBLISHED, "compare")


class Classifier(Model):
    """Names the state, fault or grade of each row, learned from labelled history.

    `label` is the column that holds the classes; without one, give `fit` a list of events.
    `normal` names the class of fault-free operation. `independent` says whether the rows are
    separate samples or follow each other in time; by default the data decides.

        faults = Classifier("state", normal="normal").fit(history)
        faults.predict(today)  # time, label, confidence, margin, status, reason

    Over time a condition that it was never shown is `unknown`. A new condition that acts on the
    tags just as a known one does gets the known one's name.
    """

    job = "classifier"
    columns: ClassVar[Columns] = {"label": str, "confidence": float, "margin": float}

    def __init__(
        self,
        label: str | int | None = None,
        normal: str | float | None = None,
        method: str = "auto",
        independent: bool | None = None,
        **choices: Any,
    ) -> None:
        super().__init__(**choices)
        if getattr(label, "shape", ()):
            raise PlantsenseError("Give the label column's name here, and the data to `fit`.")
        self.label = None if label is None else str(label)
        self.normal, self.method, self.independent = normal, method, independent

    def fit(self, data: Any, events: Any = None) -> Self:
        """`events` is a file or frame with a start, an end and a label in each row."""
        with one_thread():
            return self._fit(data, events)

    def _fit(self, data: Any, events: Any) -> Self:
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)
        notes: list[str] = []
        table, label, normal = self._labelled(as_table(data), events, notes)
        first, *others = METHODS[:-1] if self.method == "compare" else [self.method]
        ways = [Trial.run(course, first, label) for course in self._courses(table, label, normal)]
        trials = [max(ways, key=lambda trial: trial.evaluation.share_of_rows)]
        course = trials[0].course
        trials += [Trial.run(course, method, label) for method in others]
        trials.sort(key=lambda trial: -trial.evaluation.score)
        ranking = [(t.method, t.evaluation.score) for t in trials] if len(trials) > 1 else []
        course.training.notes.extend(notes)
        log.info("Fitting %s to %s", trials[0].method, counted(course.examples.counts.sum(), "row"))
        self.fitted_ = Fitted(
            course.training.intake,
            learn_engine(course.examples, trials[0].method),
            replace(trials[0].evaluation, ranking=ranking),
            Provenance.of(course.training),
        )
        return self

    @property
    def evaluation_(self) -> ClassifierEvaluation:
        return cast(ClassifierEvaluation, self.fitted_.evaluation)

    @property
    def classes_(self) -> tuple[str, ...]:
        return self.evaluation_.classes

    def evaluate(self, data: Any, lab: Any = None, events: Any = None) -> ClassifierEvaluation:
        """Score newer rows against their label column or `events`; without labels, only trace."""
        fit, table, label = self.evaluation_, as_table(data), self.label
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
        return evaluate_outputs(fit, self.fitted_.intake, table, label, outputs)

    def remarks(self) -> Remarks:
        """Counts the labels in the batches of `predict_batches`."""
        return LabelCounts(self.evaluation_.names)

    def _labelled(
        self, table: Table, events: Any, notes: list[str]
    ) -> tuple[Table, str, str | None]:
        """The table with its labels as text, the name of their column, and the normal class."""
        normal = None if self.normal in (None, "") else labels.as_text(self.normal)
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
            ways = [True] if self.selection.every else ways_to_take(table, label)
        courses, faults = [], []
        for over_time in ways:
            try:
                courses.append(Course.of(table, label, normal, self.selection, over_time))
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
