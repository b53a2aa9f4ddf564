"""The data that one model learns from, and the parts of it that a fair comparison needs."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from plantsense.data.table import REPORTED, TIME, Table, micros
from plantsense.fleet.records import TrainingEnd
from plantsense.jobs import model_class
from plantsense.jobs.model import AnyModel
from plantsense.jobs.options import LAB
from plantsense.times import ALWAYS


@dataclass(frozen=True)
class Dataset:
    """A row's position is its time in microseconds, or its number in a table without times."""

    table: Table
    extras: dict[str, Any]  # tables, by the name that `fit` gives each

    @cached_property
    def positions(self) -> np.ndarray:
        return micros(self.table[TIME]) if self._is_timed else np.arange(self.table.height)

    def fit(self, job: str, settings: dict[str, Any]) -> AnyModel:
        unfitted: Any = model_class(job)(**settings)
        return unfitted.fit(self.table, **self.extras)

    def rows(self, mask: np.ndarray) -> Self:
        return replace(self, table=_filtered(self.table, mask))

    def known_at(self, position: int, lab_delay: int) -> Self:
        """What a fit at that moment would have had: no later row, and no later lab result."""
        early = self.rows(self.positions <= position)
        if (lab := self.extras.get(LAB.name)) is None:
            return early
        known = pl.col(TIME).dt.epoch("us") + lab_delay
        if lab.schema.get(REPORTED) == pl.Datetime:
            known = pl.col(REPORTED).dt.epoch("us").fill_null(known)
        return replace(early, extras=self.extras | {LAB.name: _filtered(lab, known <= position)})

    def chosen_by(self, model: AnyModel) -> np.ndarray:
        """The rows that its fit did not leave out."""
        chosen = np.ones(len(self.positions), bool)
        for start, end in left_out(model):
            chosen[slice(*np.searchsorted(self.positions, [start, end + 1]))] = False
        return chosen

    def training_end_of(self, model: AnyModel) -> TrainingEnd:
        """For a model that was fitted on this dataset."""
        last = int(self.positions[self.chosen_by(model)][-1])
        return TrainingEnd(last, self._digest(last))

    def last_seen(self, model: AnyModel, training_end: TrainingEnd | None) -> int | None:
        """The position after which the rows are new to an earlier model, if that can be known."""
        if trained := model.fitted_.preprocessor.trained:
            return trained[1] if self._is_timed else None
        return (
            training_end.last
            if training_end and training_end.digest == self._digest(training_end.last)
            else None
        )

    @property
    def _is_timed(self) -> bool:
        return TIME in self.table.columns

    def _digest(self, last: int) -> str:
        if self._is_timed:
            return ""
        digest = hashlib.sha256()
        for rows in self.table.head(last + 1).iter_slices():
            digest.update(rows.write_csv().encode())
        return digest.hexdigest()


def left_out(model: AnyModel) -> list[tuple[int, int]]:
    """The periods that a fit passed over, as skipped, shut down or the like."""
    periods = [(start, end) for start, end, _ in model.fitted_.provenance.left_out]
    trained = model.fitted_.preprocessor.trained
    return [*periods, (trained[1] + 1, ALWAYS)] if trained else periods


def _filtered(table: Table, rows: np.ndarray | pl.Expr) -> Table:
    return Table.of(table.filter(rows), table.about)
