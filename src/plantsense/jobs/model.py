"""What the class of every job can do."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar, cast, overload

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from plantsense.data.table import TIME, PandasFrame, Source, Table, micros
from plantsense.errors import PlantsenseError
from plantsense.evaluation.base import Evaluation
from plantsense.files import PathLike, sha256
from plantsense.io.reading import as_table
from plantsense.jobs.capabilities import (
    Abilities,
    Alarm,
    ChangeList,
    ControlLoop,
    FaultCounter,
    LabUse,
    OutputSummary,
)
from plantsense.jobs.learned_units import LearnedUnits
from plantsense.jobs.options import EVENTS, LAB, JobOptions
from plantsense.jobs.provenance import Provenance
from plantsense.jobs.report import model_page
from plantsense.jobs.review import Review, review
from plantsense.modelfile import archive
from plantsense.modelfile.codec import stored_form
from plantsense.options import options_of
from plantsense.options.declaration import describe
from plantsense.reports.page import Page, Section
from plantsense.reports.reportable import Reportable
from plantsense.runtime.block import Engine, LearningEngine
from plantsense.runtime.driver import Driver, DriverState
from plantsense.runtime.frames import as_frame, as_pandas, replay, require_times
from plantsense.runtime.outputs import Columns, columns_of
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.rates import for_driver, outputs_at, pieces_for_driver
from plantsense.runtime.stream import Stream, read_state
from plantsense.verdict import Verdict

EngineT = TypeVar("EngineT", bound=Engine)
EvaluationT = TypeVar("EvaluationT", bound=Evaluation)
OutputT = TypeVar("OutputT", covariant=True)
PandasT = TypeVar("PandasT", bound=PandasFrame)


@stored_form("model", version=2)
@dataclass(frozen=True)
class Fitted:
    """All that a model file holds."""

    options: dict[str, Any]  # as they were at the fit
    preprocessor: Preprocessor
    engine: Engine
    evaluation: Evaluation
    provenance: Provenance
    caution: str  # why no output is `good`; empty if they may be
    # The SHA-256 of all that decides the outputs. It is stored, so that it outlasts a migration.
    fingerprint: str


class Model(JobOptions, Reportable, Generic[EngineT, EvaluationT, OutputT]):
    """A job's class inherits its options, and so its constructor, from its options class."""

    output_type: ClassVar[type]  # the named tuple that `step` gives
    columns: ClassVar[Columns]  # the job's own outputs, taken from that
    needs_shutdowns: ClassVar[bool] = False  # whether rows like a shutdown's are its normal work
    own_shutdowns_only: ClassVar[bool] = False  # whether only its inputs are searched for them
    _fitted: Fitted | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.columns = columns_of(cls.output_type)
        cls.__doc__ = f"{cls.__doc__}{describe(cls.__bases__[0])}"

    @abstractmethod
    def fit(self, data: Source) -> Self:
        """Test on the later part of the data, then learn from all of it."""

    @property
    def fitted_(self) -> Fitted:
        if self._fitted is None:
            raise PlantsenseError(f"This {self.job} has not been fitted yet; call fit first.")
        return self._fitted

    @property
    def engine_(self) -> EngineT:
        return cast(EngineT, self.fitted_.engine)

    @property
    def evaluation_(self) -> EvaluationT:
        """The figures of the test."""
        return cast(EvaluationT, self.fitted_.evaluation)

    @property
    def verdict_(self) -> Verdict:
        """The verdict of the test: a sentence, with its `level` and `reasons`."""
        return self.evaluation_.verdict

    @property
    def tags_(self) -> tuple[str, ...]:
        """The plant tags that `predict` and `step` need."""
        return self.fitted_.preprocessor.binding.sources

    def summary(self) -> str:
        """The verdict of the test with its evidence, and what was left out of the fit."""
        notes = self.fitted_.provenance.notes
        return "\n".join([self.evaluation_.summary(), *([""] if notes else []), *notes])

    def start(self, state: bytes | PathLike | None = None) -> Stream[OutputT]:
        """A new stream, or the one that left `state` with its `snapshot` or `save`."""
        fingerprint = self.fitted_.fingerprint
        resumed = None if state is None else read_state(state, fingerprint)
        return Stream(self._driver(resumed), fingerprint, self.output_type)

    @overload
    def predict(self, data: PandasT, lab: Source | None = None) -> PandasT: ...  # type: ignore[overload-overlap]

    @overload
    def predict(self, data: Source, lab: Source | None = None) -> pl.DataFrame: ...

    def predict(self, data: Source, lab: Source | None = None) -> PandasFrame | pl.DataFrame:
        """One row of outputs for each row of `data`: polars, or pandas if given pandas."""
        (outputs,) = self.predict_batches([as_table(data)], lab)
        return as_pandas(outputs, data) if nw.dependencies.is_pandas_dataframe(data) else outputs

    def predict_batches(
        self, tables: Iterable[Table], lab: Source | None = None
    ) -> Iterator[pl.DataFrame]:
        """`predict` for consecutive pieces of one table, which need not fit in memory."""
        self._refuse_extra_tables(lab)
        driver, first_row = self._driver(), 1
        tables = self._with_lab(driver, *self._in_learned_units(tables, lab))
        for table, rows in pieces_for_driver(driver.preprocessor, tables):
            outputs = outputs_at(table, rows, replay(driver, rows, self._setpoints(rows)), driver)
            yield as_frame(outputs, self.columns, table, first_row)
            first_row += table.height

    def evaluate(
        self, data: Source, lab: Source | None = None, events: Source | None = None
    ) -> EvaluationT:
        """The figures of the test, taken again on data later than the training."""
        self._refuse_extra_tables(lab, events)
        (table,), sheet = self._in_learned_units([as_table(data)], lab)
        return self._evaluate(table, sheet, events)

    def review(
        self, data: Source, lab: Source | None = None, events: Source | None = None
    ) -> Review[EvaluationT]:
        """Is it still good? Accuracy on newer data, inputs that have moved, and what to do."""
        self._refuse_extra_tables(lab, events)
        (table,), sheet = self._in_learned_units([as_table(data)], lab)
        return review(self, table, sheet, events)

    def page(self) -> Page:
        return model_page(self, self._own_page())

    def save(self, path: PathLike) -> None:
        archive.write_bytes(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        return archive.pack(self.job, self.fitted_)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """`plantsense.load` for a file that must hold this job."""
        name = str(path)

        def require_job(kind: str) -> None:
            if kind != cls.job:
                raise PlantsenseError(f"{name} holds a {kind}, not a {cls.job}.")

        return cls.restore(
            archive.unpack(archive.read_bytes(path), name, require_job, Fitted), name
        )

    @classmethod
    def restore(cls, fitted: Fitted, name: str = "The model") -> Self:
        """The model that holds what a fit learned, once one row has shown that this is sound."""
        archive.require_known(fitted.options, options_of(cls), name)
        with archive.refusing_damage(name):
            model = cls(**fitted.options)
            model._fitted = fitted
            medians = zip(fitted.preprocessor.tags, fitted.preprocessor.limits.median, strict=True)
            readings = dict.fromkeys(model.tags_, 0.0) | dict(medians)
            model.start().step("2000-01-01", readings, setpoint=0.0)
            model.summary()
            _ = model.learned_units  # `predict` reads parts of the evaluation that `step` does not.
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    # What follows is for the command, reviews, the fleet, the live runner and the workbench.

    @property
    def abilities(self) -> Abilities:
        return Abilities(has_loop=self.control_loop is not None)

    @property
    def lab_use(self) -> LabUse | None:
        return None

    @property
    def control_loop(self) -> ControlLoop | None:
        return None

    @property
    def has_alarm(self) -> bool:
        return False

    @property
    def output_choices(self) -> dict[str, list[str]]:
        """For each output that names one of a few things, those names."""
        return {}

    @property
    def loss_definition(self) -> object:
        """Beside its metric, what two models must share for their losses to mean the same."""
        return None

    def alarm_of(self, output: Mapping[str, Any]) -> Alarm:
        """For a model that `has_alarm`, and an output that is not `bad`."""
        return Alarm(False, "")

    def fault_counter(self) -> FaultCounter | None:
        return None

    def change_list(self, stream: Stream[Any]) -> ChangeList | None:
        return None

    def output_summary(self) -> OutputSummary | None:
        return None

    @property
    def learned_units(self) -> LearnedUnits:
        preprocessor = self.fitted_.preprocessor
        units, sentinels = preprocessor.units, preprocessor.binding.sentinels
        tags = {tag: units.get(tag, "") for tag in self.tags_}
        if loop := self.control_loop:
            tags[loop.setpoint_column] = units.get(loop.controlled, "")
        if not self.lab_use:
            return LearnedUnits(tags, sentinels)
        name, *inputs = self.lab_use.analyses
        target = {name: self.evaluation_.performance.metric.unit or ""}
        return LearnedUnits(tags, sentinels, target, {n: units.get(n, "") for n in inputs})

    def rows_for_driver(self, table: Table) -> Table:
        return for_driver(self.fitted_.preprocessor, table)

    def is_trained(self, table: Table) -> np.ndarray:
        """The rows that the model learned from: by their times, or else by their file."""
        if self.fitted_.preprocessor.trained:
            require_times(table)
            return self.fitted_.preprocessor.is_trained(micros(table[TIME]))
        learned = {digest for _, digest in self.fitted_.provenance.files}
        is_same = any(path.is_file() and sha256(path) in learned for path in table.about.sources)
        return np.full(table.height, is_same)

    def name_sources(self, files: list[tuple[str, str]]) -> None:
        """Record the name and SHA-256 of each file behind tables that were fitted from memory."""
        self._fitted = replace(
            self.fitted_, provenance=replace(self.fitted_.provenance, files=files)
        )

    @abstractmethod
    def evidence(self, evaluation: EvaluationT, preprocessor: Preprocessor) -> list[Section]:
        """What a review shows of an evaluation on newer rows."""

    @abstractmethod
    def _own_page(self) -> Page:
        """The report of the fit, without its provenance."""

    @abstractmethod
    def _evaluate(self, table: Table, lab: Source | None, events: Source | None) -> EvaluationT: ...

    def _keep_fit(
        self,
        preprocessor: Preprocessor,
        engine: EngineT,
        evaluation: EvaluationT,
        provenance: Provenance,
    ) -> Self:
        """The last step of `fit`."""
        # Later lab results can prove an engine that takes them, so that flags its own rows.
        caution = "" if isinstance(engine, LearningEngine) else evaluation.verdict.caution
        fingerprint = archive.fingerprint((preprocessor, engine, caution))
        parts = preprocessor, engine, evaluation, provenance, caution
        self._fitted = Fitted(self.get_params(), *parts, fingerprint)
        return self

    def _driver(self, state: DriverState | None = None) -> Driver:
        fitted = self.fitted_
        return Driver(fitted.preprocessor, fitted.engine, self.columns, state, fitted.caution)

    def _in_learned_units(
        self, tables: Iterable[Table], lab: Source | None
    ) -> tuple[Iterator[Table], Table | None]:
        units = self.learned_units
        sheet = None if lab is None else units.convert_sheet(as_table(lab))
        return units.convert_plant(tables, sheet), sheet

    def _with_lab(
        self, driver: Driver, tables: Iterable[Table], lab: Source | None
    ) -> Iterable[Table]:
        """The tables, each given out once the driver has the lab results that bear on it."""
        return tables

    def _setpoints(self, table: Table) -> np.ndarray | None:
        return None

    def _refuse_extra_tables(self, lab: Source | None, events: Source | None = None) -> None:
        for table, given in ((LAB, lab), (EVENTS, events)):
            if given is not None and table not in self.extra_tables:
                raise PlantsenseError(f"A {self.job} takes no {table.noun}.")


AnyModel = Model[Any, Any, Any]
