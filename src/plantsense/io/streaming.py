"""Wide exports in time order, read in batches that need not fit in memory together."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from plantsense.data.grid import is_regular, period_of
from plantsense.data.table import TIME, micros
from plantsense.io.export import Export
from plantsense.io.ordering import DAY, HOUR
from plantsense.io.places import place_column
from plantsense.io.sources import blaming

_FEWEST_ROWS = 200  # in a batch, so that each shows how even the clock is


class Batches:
    """The rows of several files of the same tags, one file after another."""

    def __init__(self, exports: list[Export]) -> None:
        self.exports = sorted(exports, key=_first_time)
        self._empty: list[str] = []

    def equal_the_whole(self) -> bool:
        """Read the files through once, to type their columns and see that rows ascend evenly.

        Any other file has to be sorted, pivoted or put on a grid, which takes all of its rows.
        """
        if not self._are_alike() or not self._ascend_evenly():
            return False
        for export in self.exports:
            export.account()
            export.parser.retype()
        empty = {tuple(export.nameless_and_empty()) for export in self.exports}
        self._empty = [*empty.pop()]
        return not empty and self._are_alike() and not self.exports[0].counts["past midnight"]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """The last few rows wait for the next chunk, which may repeat them."""
        waiting = None
        for export in self.exports:
            with blaming(export.path):
                for (piece,) in export.parser.pieces(limited=False):
                    rows = piece.drop(self._empty)
                    rows = rows if waiting is None else pl.concat([waiting, rows])
                    cut = _settled_rows(rows)
                    waiting = rows[cut:]
                    if cut:
                        yield self.exports[0].ordered(rows[:cut])
        if waiting is not None and waiting.height:
            with blaming(self.exports[-1].path):
                yield self.exports[0].ordered(waiting)

    def _are_alike(self) -> bool:
        if any(export.layout.shape != "wide" for export in self.exports):
            return False
        return len({(export.zone, str(_sample(export).schema)) for export in self.exports}) == 1

    def _ascend_evenly(self) -> bool:
        last, periods, rows = -np.inf, [], 0
        for batch in self:
            rows += batch.height
            if TIME in batch.columns:
                times = micros(batch[TIME])
                if times[0] <= last or len(times) < 2 or not is_regular(batch):
                    return False
                if place_column(batch):
                    return False
                last = times[-1]
                periods.append(period_of(batch))
                if not 0.8 < periods[-1] / periods[0] < 1.25:
                    return False
        return rows > 0


def _sample(export: Export) -> pl.DataFrame:
    return export.parser.read_blocks(export.parser.sheet.sample.head(20))[0]


def _first_time(export: Export) -> int:
    rows = _sample(export)
    return micros(rows[TIME])[0] if TIME in rows.columns and rows.height else 0


def _settled_rows(rows: pl.DataFrame) -> int:
    """How many rows can go now. A cut must not part rows of one time, or the autumn hour."""
    if TIME not in rows.columns:
        return rows.height
    if rows.height < 2 * _FEWEST_ROWS:
        return 0
    times = micros(rows[TIME])[:-_FEWEST_ROWS]
    # Rows that do not ascend must not pile up: the check that follows will find them out.
    if times[0] >= times[-1] + HOUR:
        return rows.height
    is_night = not 5 * HOUR < times[-1] % DAY < 23 * HOUR
    cut = int(np.argmax(times >= times[-1] - (2 * HOUR if is_night else 0)))
    return cut if cut >= _FEWEST_ROWS else 0
