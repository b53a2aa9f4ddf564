"""What every job's class can do once it is fitted."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from plantsense.core import archive
from plantsense.core.answers import Columns
from plantsense.core.block import Engine
from plantsense.core.driver import Driver
from plantsense.core.frames import as_frame, replay
from plantsense.core.intake import Intake
from plantsense.core.provenance import Provenance
from plantsense.core.storage import stored
from plantsense.core.stream import Stream, read_state
from plantsense.data.reading import as_table
from plantsense.data.table import Table
from plantsense.errors import PlantsenseError
from plantsense.evaluation.standing import Standing
from plantsense.files import PathLike
from plantsense.models.choices import selection_from
from plantsense.models.rates import for_driver, pieces_for_driver
from plantsense.notebook import Shown

if TYPE_CHECKING:
    from plantsense.evaluation.review import Review


class Evaluation(Protocol):
    """How a model did on data it had not seen, as a stored dataclass."""

    @property
    def standing(self) -> Standing: ...

    def summary(self) -> str:
        """The verdict in the first line, then the evidence."""


class Remarks(Protocol):
    """What is worth saying about outputs, gathered a batch at a time."""

    def add(self, outputs: pl.DataFrame) -> None: ...

    def text(self) -> str: ...


@stored("fitted")
@dataclass(frozen=True)
class Fitted:
    """All that fitting learns. `fingerprint` is the SHA-256 of what decides the outputs."""

    intake: Intake
    engine: Engine
    evaluation: Evaluation
    provenance: Provenance
    fingerprint: str = ""

    def __post_init__(self) -> None:
        # Kept in the file, so that saved states still fit after a release adds a field.
        if not self.fingerprint:
            digest = hashlib.sha256(archive.pack("", (self.intake, self.engine))).hexdigest()
            object.__setattr__(self, "fingerprint", digest)


class Model(Shown):
    """A job's constructor only stores its arguments, by their own names; `fit` sets `fitted_`."""

    job: ClassVar[str]
    columns: ClassVar[Columns]

    def __init__(self, **choices: Any) -> None:
        self.selection = selection_from(choices)
        self._fitted: Fitted | None = None

    @property
    def fitted_(self) -> Fitted:
        if self._fitted is None:
            raise PlantsenseError(f"This {self.job} has not been fitted yet; call fit first.")
        return self._fitted

    @fitted_.setter
    def fitted_(self, fitted: Fitted) -> None:
        self._fitted = fitted

    @property
    def tags_(self) -> tuple[str, ...]:
        """The plant tags that `predict` and `step` need."""
        return self.fitted_.intake.binding.sources

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that make an unfitted copy."""
        parameters = inspect.signature(type(self)).parameters.values()
        own = {p.name: getattr(self, p.name) for p in parameters if p.kind != p.VAR_KEYWORD}
        return {name: value for name, value in vars(self.selection).items() if value} | own

    def summary(self) -> str:
        """The verdict of the fit, and what was left out of it."""
        notes = self.fitted_.provenance.notes
        return "\n".join([self.fitted_.evaluation.summary(), *([""] if notes else []), *notes])

    def start(self, state: bytes | PathLike | None = None) -> Stream:
        """A new stream, or the one that left `state` with its `snapshot` or `save`."""
        fitted = self.fitted_
        resumed = None if state is None else read_state(state, fitted.fingerprint)
        driver = Driver(fitted.intake, fitted.engine, self.columns, resumed)
        return Stream(driver, fitted.fingerprint)

    def predict(self, data: Any, lab: Any = None) -> Any:
        """One row of outputs per row of `data`: polars, or pandas if given pandas."""
        (outputs,) = self.predict_batches([as_table(data)], lab)
        if nw.dependencies.is_pandas_dataframe(data):
            return _as_pandas(outputs, data)
        return outputs

    def predict_batches(self, tables: Iterable[Table], lab: Any = None) -> Iterator[pl.DataFrame]:
        """`predict` for consecutive pieces of one table, which need not fit in memory."""
        driver, first_row = Driver(self.fitted_.intake, self.fitted_.engine, self.columns), 1
        for table in pieces_for_driver(driver.intake, self._with_lab(driver, tables, lab)):
            answers = replay(driver, table, self._setpoints(table))
            yield as_frame(answers, self.columns, table, first_row)
            first_row += table.height

    def review(self, data: Any, lab: Any = None, events: Any = None) -> "Review":
        """Is it still good? Accuracy on newer data, inputs that have moved, and what to do."""
        from plantsense.models.reviewing import review

        return review(self, data, lab, events)

    def rows_for_driver(self, table: Table) -> Table:
        return for_driver(self.fitted_.intake, table)

    def remarks(self) -> Remarks | None:
        return None

    def save(self, path: PathLike) -> None:
        archive.write_bytes(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        return archive.pack(self.job, (self.settings, self.fitted_))

    @classmethod
    def restore(cls, settings: dict[str, Any], fitted: Fitted) -> Self:
        model = cls(**settings)
        model.fitted_ = fitted
        return model

    def __repr__(self) -> str:
        given = {n: v for n, v in self.settings.items() if v is not None and repr(v) != "()"}
        settings = (f"{name}={value!r}" for name, value in given.items())
        return f"{type(self).__name__}({', '.join(settings)})"

    def _with_lab(self, driver: Driver, tables: Iterable[Table], lab: Any) -> Iterable[Table]:
        """The tables, each given out once the driver has the lab results that bear on it."""
        if lab is not None:
            raise PlantsenseError(f"A {self.job} takes no lab results.")
        return tables

    def _setpoints(self, table: Table) -> np.ndarray | None:
        return None


def _as_pandas(outputs: pl.DataFrame, like: Any) -> Any:
    # Column by column, because polars' own conversion needs pyarrow.
    pandas = nw.dependencies.get_pandas()
    frame = pandas.DataFrame({column.name: column.to_numpy() for column in outputs})
    if zone := getattr(outputs.schema.get("time"), "time_zone", None):
        frame["time"] = frame["time"].dt.tz_localize("UTC").dt.tz_convert(zone)
    if isinstance(like.index, pandas.DatetimeIndex) and "time" in frame:
        frame.index = pandas.DatetimeIndex(frame["time"]).rename(None)
    elif "row" in frame and len(frame) == len(like):
        frame.index = like.index
    return frame
