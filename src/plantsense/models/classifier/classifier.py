"""The job: which state, fault or grade is this?"""

from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import polars as pl

from plantsense.core.answers import Columns
from plantsense.core.intake import GAP_PERIODS
from plantsense.core.provenance import Provenance
from plantsense.data.reading import as_table, read_events
from plantsense.data.table import TIME, Table, micros, zone_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.evaluation.classifier import UNKNOWN_LABEL, ClassifierEvaluation, Outcomes
from plantsense.models.base import Fitted, Model
from plantsense.models.classifier import labels
from plantsense.models.classifier.course import Course, ways_to_take
from plantsense.models.classifier.published import PUBLISHED
from plantsense.models.classifier.trial import Trial, learn_engine, said_codes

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
        label: str | None = None,
        normal: str | float | None = None,
        method: str = "auto",
        independent: bool | None = None,
        **choices: Any,
    ) -> None:
        super().__init__(**choices)
        self.label, self.normal, self.method, self.independent = label, normal, method, independent

    def fit(self, data: Any, events: Any = None) -> Self:
        """`events` is a file or frame with a start, an end and a label in each row."""
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)
        notes: list[str] = []
        table, label, normal = self._labelled(as_table(data), events, notes)
        methods = METHODS[:-1] if self.method == "compare" else [self.method]
        courses = self._courses(table, label, normal)
        course = courses[0]
        trials = [Trial.run(each, methods[0], label) for each in courses]
        if len(trials) > 1:
            # The two ways average their scores differently, so rows are counted here.
            trials = [max(trials, key=lambda t: t.evaluation.right.sum() / t.evaluation.rows.sum())]
            course = trials[0].course
        trials += [Trial.run(course, method, label) for method in methods[1:]]
        trials.sort(key=lambda trial: -trial.evaluation.score)
        ranking = [(t.method, t.evaluation.score) for t in trials] if len(trials) > 1 else []
        course.training.notes.extend(notes)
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
        fit, intake = self.evaluation_, self.fitted_.intake
        table = as_table(data)
        if events is not None:
            table = _with(
                table, labels.labels_of_events(table, read_events(events), fit.normal, [])
            )
        elif self.label in table.columns:
            table = _with(table, labels.label_texts(table, fit.label))
        table = self.rows_for_driver(table)
        (out,) = self.predict_batches([table], lab)
        truth = pl.repeat(None, table.height, dtype=pl.String, eager=True)
        if events is not None or self.label in table.columns:
            truth = table["event" if events is not None else fit.label]
        truth = truth.set(out["reason"].str.contains(r"(^|; )(trained$|not running)"), None)
        new = sorted(set(truth.drop_nulls().unique()) - {*fit.classes, UNKNOWN_LABEL})
        classes = (*fit.classes, *new[: labels.MOST_CLASSES])
        times = micros(table[TIME]) if fit.over_time else np.arange(table.height)
        outcomes = Outcomes(
            times,
            labels.codes_of(truth, classes),
            said_codes(out["label"], classes),
            fit.plain.name(intake.binding.matrix(intake.binding.from_frame(table))[0]),
            out["confidence"].to_numpy(),
            out["margin"].to_numpy(),
            np.diff(times, prepend=-(2**62)) > max(GAP_PERIODS * intake.period_micros, 1),
        )
        about = {name: getattr(fit, name) for name in ("label", "method", "normal", "over_time")}
        about |= {"tested_on": "the new rows", "plain": fit.plain, "zone": zone_of(table)}
        return ClassifierEvaluation.of(outcomes, classes, fit.known, **about)

    def _labelled(
        self, table: Table, events: Any, notes: list[str]
    ) -> tuple[Table, str, str | None]:
        """The table with its labels as text, the name of their column, and the normal class."""
        normal = None if self.normal is None else labels.as_text(self.normal)
        if (self.label is None) == (events is None):
            raise PlantsenseError("Give either a label column (--label) or events (--events).")
        if self.label is not None:
            column = labels.with_blanks_read(labels.label_texts(table, self.label), normal, notes)
            return _with(table, column), self.label, normal
        events = read_events(events)
        outside = labels.labels_of_events(table, events, None, []).null_count()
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


def _with(table: Table, column: pl.Series) -> Table:
    return Table.of(table.with_columns(column), table.about)
