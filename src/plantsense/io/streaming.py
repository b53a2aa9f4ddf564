"""Wide exports in time order, read in batches that need not fit in memory together."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from plantsense.data.grid import is_regular, period_of
from plantsense.data.table import TIME, About, micros
from plantsense.io.columns import CellCounts, count_cells
from plantsense.io.dates import DAY, HOUR
from plantsense.io.export import Export, ReadingLog
from plantsense.io.ordering import MOVED
from plantsense.io.series import TagRows
from plantsense.io.sources import naming_file

_FEWEST_ROWS = 200  # in a batch, so that each shows how even the times are


def batches_of(
    exports: list[Export], order: str | None
) -> tuple[Iterator[pl.DataFrame], list[About]] | None:
    """The batches and an account of each file, or None if batches would differ from the whole.

    A batch cannot be taken back, so the files are first read through once, to type their columns
    and see that their rows ascend evenly. Other files must be sorted, pivoted or put on a grid,
    which takes all of their rows.
    """
    if any(each.layout.shape != "wide" or each.layout.groups[0].labels for each in exports):
        return None
    files = [_BatchedFile(export, order) for export in exports]
    in_time = sorted(files, key=_BatchedFile.first_time)
    if len({(file.export.zone(file.formats), *file.tags.values()) for file in files}) > 1:
        return None
    first, log = in_time[0], in_time[0].log
    surveyed = first.in_batches(chain.from_iterable(file.survey() for file in in_time), log)
    if not _ascend_evenly(surveyed) or log.rows[MOVED] or any(f.has_keys for f in files):
        return None
    if len({file.columns() for file in files}) > 1:
        return None
    typed = chain.from_iterable(file.typed() for file in in_time)
    return first.in_batches(typed, ReadingLog()), [file.about() for file in files]


class _BatchedFile:
    def __init__(self, export: Export, order: str | None) -> None:
        with naming_file(export.path):
            self.export, self.formats = export, export.formats(order)
        self.tags, self.log, self.has_keys = export.layout.tags, ReadingLog(), False
        self.counts = {column: CellCounts() for column in self.tags}
        self.parser = export.parser(self.formats)

    def first_time(self) -> int:
        with naming_file(self.export.path):
            times = [each.read(self.export.body.sample) for each in self.formats.values()]
        return next(iter(micros(times[0].drop_nulls())), 0) if times else 0

    def survey(self) -> Iterator[pl.DataFrame]:
        """Count the cells, and give the rows with all their values as numbers."""
        (group,) = self.export.layout.groups
        with naming_file(self.export.path):
            for (rows,) in self.parser.pieces(limited=False):
                count_cells([(rows, self.counts)], is_whole=False)
                self.has_keys |= bool(self.export.separated(rows, group, self.counts))
                self._last = rows
                yield rows.frame

    def columns(self) -> str:
        """The types and units that the survey gives the tags."""
        with naming_file(self.export.path):
            typed = self.export.typed(TagRows(self._last, self.tags), self.counts, self.log)
        return str((typed.schema, self.log.about.units))

    def about(self) -> About:
        return self.export.about(self.formats, self.parser, self.log)

    def typed(self) -> Iterator[pl.DataFrame]:
        with naming_file(self.export.path):
            for (rows,) in self.export.parser(self.formats).pieces(limited=False):
                yield self.export.typed(TagRows(rows, self.tags), self.counts, ReadingLog())

    def in_batches(self, chunks: Iterable[pl.DataFrame], log: ReadingLog) -> Iterator[pl.DataFrame]:
        """The last few rows wait for the next chunk, which may repeat them."""
        waiting = pl.DataFrame()
        for chunk in chain(chunks, [None]):
            rows = waiting if chunk is None else pl.concat([waiting, chunk], how="diagonal")
            cut = rows.height if chunk is None else _settled_rows(rows)
            waiting = rows[cut:]
            if cut:
                with naming_file(self.export.path):
                    batch = self.export.ordered(rows[:cut], self.formats, log)
                yield batch


def _ascend_evenly(batches: Iterator[pl.DataFrame]) -> bool:
    last, periods, rows = -np.inf, [], 0
    for batch in batches:
        rows += batch.height
        if TIME in batch.columns:
            times = micros(batch[TIME])
            if times[0] <= last or len(times) < 2 or not is_regular(batch):
                return False
            last = times[-1]
            periods.append(period_of(batch))
            if not 0.8 < periods[-1] / periods[0] < 1.25:
                return False
    return rows > 0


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
