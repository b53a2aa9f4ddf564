"""The job: which state, fault or grade is this?"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from plantsense.data.table import Source, Table, stamps
from plantsense.errors import PlantsenseError
from plantsense.io.reading import as_table, read_events
from plantsense.jobs.capabilities import Abilities, Alarm
from plantsense.jobs.classifier import labels, report
from plantsense.jobs.classifier.discovery.editing import edited, new_names
from plantsense.jobs.classifier.discovery.states import DiscoveredStates
from plantsense.jobs.classifier.evaluation import ClassifierEvaluation, evaluate_outputs
from plantsense.jobs.classifier.fitting import fit_best
from plantsense.jobs.classifier.options import ClassifierOptions
from plantsense.jobs.classifier.outputs import UNKNOWN_LABEL
from plantsense.jobs.classifier.over_time.engine import HMMClassifier
from plantsense.jobs.classifier.preparation import discover, prepare
from plantsense.jobs.classifier.samples import SampleClassifier
from plantsense.jobs.classifier.summary import LabelCounts
from plantsense.jobs.model import Model
from plantsense.jobs.provenance import Provenance
from plantsense.reports.page import Page, Section
from plantsense.reports.wording import ON_NEW_ROWS
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.threads import one_thread


class ClassifierOutput(NamedTuple):
    """One row of a classifier. `margin` is the label's lead over the next class."""

    time: object  # as it was given
    label: str | None
    confidence: float | None
    margin: float | None
    status: Status
    reason: str


class Classifier(
    ClassifierOptions,
    Model[HMMClassifier | SampleClassifier, ClassifierEvaluation, ClassifierOutput],
):
    """Gives each row its state, fault or grade, learned from labelled history.

    With `discover`, it finds the operating states in history that has no labels.

    Rows in time order are classified by a hidden Markov model, and independent samples by an
    ensemble. Over time, a condition that was not in the training data is `unknown`.

    It fails on a fault that hardly changes the tags, which is called normal. A new condition that
    changes the tags as a known one does gets the label of the known one.

    Example:
        >>> faults = Classifier("state", normal="normal").fit("history.csv")
        >>> faults.predict("today.csv")  # time, label, confidence, margin, status, reason
    """

    output_type = ClassifierOutput

    def fit(self, data: Source, events: Source | None = None) -> Self:
        """`events` is a file or frame with a start, an end and a label in each row."""
        self.check_options()
        notes: list[str] = []
        table = as_table(data)
        # A shutdown may be one of the classes.
        selection = self.selection(keep_shutdowns=True)
        with one_thread():
            if self.discover and events is None:
                candidates = [discover(table, selection, self.states)]
            else:
                column, normal = self._training_labels(table, events, notes)
                table = _with_column(table, column)
                candidates = prepare(table, column.name, normal, selection, self)
            chosen, engine, evaluation = fit_best(candidates, self)
        training = chosen.training
        training.notes.extend(notes)
        return self._keep_fit(training.preprocessor, engine, evaluation, Provenance.of(training))

    @property
    def classes_(self) -> tuple[str, ...]:
        """The classes that it can predict."""
        return self.evaluation_.classes

    def state_episodes(self) -> pl.DataFrame:
        """When each discovered state held: `start`, `end` and `label`, like a list of events."""
        line, zone = self._discovered().timeline, self.evaluation_.zone
        times = {"start": stamps(line.starts, zone), "end": stamps(line.ends, zone)}
        return pl.DataFrame(
            times | {"label": [(*self.classes_, UNKNOWN_LABEL)[k] for k in line.codes]}
        )

    def edit_states(
        self,
        rename: Mapping[str, str] | None = None,
        merge: Iterable[str | Sequence[str]] = (),
        drop: Iterable[str] = (),
    ) -> Self:
        """A new classifier in which discovered states are renamed, merged, or `unknown`.

        Example:
            >>> found.edit_states({"state-1": "idle"}, [("state-2", "state-3")], ["state-4"])
        """
        self._discovered()
        fitted, engine = self.fitted_, self.engine_
        assert isinstance(engine, HMMClassifier)
        names = new_names(self.classes_, rename or {}, merge, drop)
        parts = edited(engine, self.evaluation_, names)
        return type(self)(**fitted.options)._keep_fit(
            fitted.preprocessor, *parts, fitted.provenance
        )

    @property
    def abilities(self) -> Abilities:
        return Abilities(states=() if self.evaluation_.states is None else self.classes_)

    @property
    def has_alarm(self) -> bool:
        return self.engine_.normal is not None

    @property
    def output_choices(self) -> dict[str, list[str]]:
        return {"label": [str(name) for name in self.classes_]}

    @property
    def loss_definition(self) -> object:
        """Discovered states are their own truth, so only that very model has the same."""
        return (
            self.fitted_.fingerprint if self.discover else (self.miss_cost, self.find, self.order)
        )

    def alarm_of(self, output: Mapping[str, Any]) -> Alarm:
        """Any label but the normal one is an alarm."""
        return Alarm(output["label"] != self.engine_.normal, output["label"], is_diagnosis=True)

    def is_trained(self, table: Table) -> np.ndarray:
        """Independent samples have no training period, and are known by their content."""
        engine, preprocessor = self.engine_, self.fitted_.preprocessor
        if not isinstance(engine, SampleClassifier) or engine.seen is None:
            return super().is_trained(table)
        values, _ = preprocessor.binding.matrix(preprocessor.binding.from_frame(table))
        block = preprocessor.process(preprocessor.start(), np.arange(table.height), values).block
        return engine.seen.contains(block.values)

    def output_summary(self) -> LabelCounts:
        """Counts the labels in the batches of `predict_batches`."""
        return LabelCounts(self.evaluation_.names)

    def evidence(
        self, evaluation: ClassifierEvaluation, preprocessor: Preprocessor
    ) -> list[Section]:
        return [Section(ON_NEW_ROWS, "", report.results(evaluation))]

    def _own_page(self) -> Page:
        return report.classifier_page(self.evaluation_)

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> ClassifierEvaluation:
        """Score newer rows against their label column or `events`; without labels, only trace."""
        fit, label = self.evaluation_, self.label
        if events is not None:
            column = labels.labels_of_events(table, read_events(events), fit.normal, [])
            table, label = _with_column(table, labels.spelt_like(column, *fit.classes)), column.name
        elif label in table.columns:
            column = labels.spelt_like(labels.label_column(table, fit.label), *fit.classes)
            table = _with_column(table, labels.fill_blanks(column, fit.normal, []))
        table = self.rows_for_driver(table)
        (outputs,) = self.predict_batches([table], lab)
        preprocessor, is_trained = self.fitted_.preprocessor, self.is_trained(table)
        return evaluate_outputs(fit, preprocessor, table, label, outputs, is_trained)

    def _discovered(self) -> DiscoveredStates:
        if self.evaluation_.states is None:
            raise PlantsenseError(
                "This classifier learned from labels; states come from --discover."
            )
        return self.evaluation_.states

    def _training_labels(
        self, table: Table, events: Source | None, notes: list[str]
    ) -> tuple[pl.Series, str | None]:
        """The class of each row, and the normal class."""
        normal = None if self.normal is None else str(self.normal)
        if len(getattr(events, "shape", ())) == 1:  # as in scikit-learn's fit(X, y)
            raise PlantsenseError('Put the labels in a column of the data: Classifier("COLUMN").')
        if self.label is not None and events is None:
            return labels.training_labels_of_column(table, self.label, normal, notes)
        if self.label is None and events is not None and not self.discover:
            return labels.training_labels_of_events(table, read_events(events), normal, notes)
        raise PlantsenseError(
            "Give either a label column (--label) or events (--events), or else --discover."
        )


def _with_column(table: Table, column: pl.Series) -> Table:
    return Table.of(table.with_columns(column), table.about)
