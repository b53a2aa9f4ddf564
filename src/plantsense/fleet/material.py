"""The data that one model learns from, and the parts of it that a fair comparison needs."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from plantsense.data.table import REPORTED, TIME, Table, micros
from plantsense.fleet.records import Learned
from plantsense.jobs import model_class
from plantsense.jobs.model import AnyModel
from plantsense.times import ALWAYS


@dataclass(frozen=True)
class Material:
    """A row's place is its time in microseconds, or its number in a table without times."""

    table: Table
    lab: Table | None = None
    events: pl.DataFrame | None = None

    @cached_property
    def places(self) -> np.ndarray:
        return micros(self.table[TIME]) if self._is_timed else np.arange(self.table.height)

    @property
    def extras(self) -> dict[str, Any]:
        given = {"lab": self.lab, "events": self.events}
        return {name: table for name, table in given.items() if table is not None}

    def fit(self, job: str, settings: dict[str, Any]) -> AnyModel:
        unfitted: Any = model_class(job)(**settings)
        return unfitted.fit(self.table, **self.extras)

    def rows(self, mask: np.ndarray) -> Self:
        return replace(self, table=_filtered(self.table, mask))

    def known_at(self, place: int, lab_delay: int) -> Self:
        """What a fit at that moment would have had: no later row, and no later lab result."""
        early = self.rows(self.places <= place)
        if self.lab is None:
            return early
        known = pl.col(TIME).dt.epoch("us") + lab_delay
        if self.lab.schema.get(REPORTED) == pl.Datetime:
            known = pl.col(REPORTED).dt.epoch("us").fill_null(known)
        return replace(early, lab=_filtered(self.lab, known <= place))

    def chosen_by(self, model: AnyModel) -> np.ndarray:
        """The rows that its fit did not leave out."""
        chosen = np.ones(len(self.places), bool)
        for start, end in left_out(model):
            chosen[slice(*np.searchsorted(self.places, [start, end + 1]))] = False
        return chosen

    def learned_by(self, model: AnyModel) -> Learned:
        """For a model that was fitted on this material."""
        last = int(self.places[self.chosen_by(model)][-1])
        return Learned(last, self._digest(last))

    def last_seen(self, model: AnyModel, learned: Learned | None) -> int | None:
        """The place after which the rows are new to an earlier model, if that can be known."""
        if trained := model.fitted_.preprocessor.trained:
            return trained[1] if self._is_timed else None
        return learned.last if learned and learned.digest == self._digest(learned.last) else None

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
