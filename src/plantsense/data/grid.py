"""Evenly spaced rows from readings that came whenever they came."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from plantsense.data.durations import MICROSECOND, format_duration
from plantsense.data.limits import check_size
from plantsense.data.table import TIME, Table, counted, micros, moment, stamps, tags_of, zone_of
from plantsense.errors import PlantsenseError

PATIENCE = 5  # a silence this many times a tag's longest usual one is an outage
_ROUND_SECONDS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600)
_ROUND = np.array([*_ROUND_SECONDS, 900, 1800, 3600, 7200, 14400, 28800, 43200, 86400]) * 1e6


def is_regular(table: pl.DataFrame) -> bool:
    """Whether the rows are evenly sampled, jitter and gaps aside, and so need no grid."""
    if TIME not in table.columns or table.height < 2:
        return True
    steps = np.diff(micros(table[TIME]))
    if not steps.all() or _even_step(steps) is None:
        return False
    filled = [1 - table[tag].null_count() / table.height for tag in tags_of(table)]
    # Lab columns are very sparse; tags stored on change or at a slower rate lie in between.
    dense, sparse = sum(share > 0.5 for share in filled), sum(share > 0 for share in filled)
    return 3 * dense >= sparse


def period_of(table: pl.DataFrame) -> timedelta:
    """The step of an even clock, or else a round figure near the usual tag's usual step."""
    steps = np.diff(_times(table))
    if not steps.any():
        raise PlantsenseError("The data needs rows at two or more different times.")
    step = _even_step(steps[steps > 0])
    if step is None:
        usual = _usual_silence(table, 0.5)
        step = int(_ROUND[np.abs(np.log(_ROUND / usual)).argmin()])
    return step * MICROSECOND


def on_grid(table: Table, every: timedelta | None = None) -> Table:
    """One row per `every`, the time-weighted mean of the interval that ends at its stamp.

    A reading holds until the tag's next one, but not through an outage. Text takes its last state.
    """
    times = _times(table)
    if not len(times) or (every is None and times[0] == times[-1]):
        return table
    every = period_of(table) if every is None else every
    if every <= timedelta(0):
        raise PlantsenseError("The time between rows (--every) must be more than zero.")
    grid = _Grid.over(table, every // MICROSECOND)
    columns = [grid.resample(table[tag]) for tag in tags_of(table)]
    note = (
        f"Averaged {counted(table.height, 'row')} into {len(grid.ends):,}, "
        f"one every {format_duration(every)}."
    )
    frame = pl.DataFrame([stamps(grid.ends, zone_of(table)), *columns])
    return Table.of(frame, replace(table.about, notes=[*table.about.notes, note]))


def _times(table: pl.DataFrame) -> np.ndarray:
    if TIME not in table.columns:
        raise PlantsenseError("The data has no times; name the column that holds them with --time.")
    return micros(table[TIME])


def _even_step(steps: np.ndarray) -> int | None:
    """The step of a clock that ticks evenly between its breaks, if this one does."""
    step = np.quantile(steps, 0.4, method="lower")
    unbroken = steps[steps <= PATIENCE * step]
    near = unbroken[np.abs(unbroken - step) < step / 2]
    if len(near) < 0.7 * len(unbroken) or np.mean(steps <= step / 2) > 0.05:
        return None
    if np.mean(near == step) > 0.9:
        return int(step)
    mean = near.mean()
    rounded = _ROUND[np.abs(_ROUND - mean).argmin()]
    return int(rounded if abs(rounded - mean) < 0.05 * mean else mean)


def _usual_silence(table: pl.DataFrame, quantile: float) -> float:
    """That quantile of the time between a tag's readings, for the middle tag."""
    times, tags = _times(table), tags_of(table)
    sampled = tags[:: len(tags) // 50 + 1]
    steps = [np.diff(times[table[tag].is_not_null().to_numpy()]) for tag in sampled]
    steps = [each for each in steps if each.any()] or [np.diff(times, append=times[-1] + 1)]
    silences = [np.quantile(each[each > 0], quantile, method="lower") for each in steps]
    return float(np.quantile(silences, 0.5, method="lower"))


@dataclass
class _Grid:
    times: np.ndarray  # of the table's rows
    run_ends: np.ndarray  # for each row, the last stamp before the next gap
    ends: np.ndarray
    step: int
    sampled: bool  # rows of an even clock already stand for the interval before them

    @classmethod
    def over(cls, table: Table, step: int) -> "_Grid":
        times = _times(table)
        steps = np.diff(times)
        tick = _even_step(steps[steps > 0]) if steps.any() else step
        gaps = np.flatnonzero(steps > PATIENCE * max(step, _usual_silence(table, 0.9)))
        starts, stops = np.r_[0, gaps + 1], np.r_[gaps + 1, len(times)]
        first, last = -(-times[starts] // step), -(-times[stops - 1] // step)
        lengths = last - first + 1
        span = " to ".join(f"{moment(time):%Y-%m-%d}" for time in times[[0, -1]])
        what = f"A grid of {format_duration(step * MICROSECOND)} from {span}"
        remedy = "check those dates, or choose a longer --every"
        check_size(int(lengths.sum()), table.width - 1, what, remedy)
        cells = np.arange(lengths.sum()) + np.repeat(first - lengths.cumsum() + lengths, lengths)
        run_ends = np.repeat(last * step, stops - starts)
        return cls(times, run_ends, cells * step, step, tick is not None)

    def resample(self, column: pl.Series) -> pl.Series:
        rows = np.flatnonzero(column.is_not_null().to_numpy())
        if not len(rows):
            return column.clear(len(self.ends))
        expiry = np.minimum(self._expiry(self.times[rows]), self.run_ends[rows])
        latest = np.searchsorted(self.times[rows], self.ends, "right") - 1
        held = (latest >= 0) & (self.ends <= expiry[latest])
        last = column.gather(rows[latest]).scatter(np.flatnonzero(~held), None)
        if column.dtype != pl.Float64:
            return last
        pieces = self._row_pieces if self.sampled else self._held_pieces
        cells, readings, weights = pieces(rows, expiry)
        return self._mean(cells, column.to_numpy()[rows[readings]], weights, last)

    def _expiry(self, times: np.ndarray) -> np.ndarray:
        """When each reading stops counting, judged by the tag's earlier silences alone."""
        silences = pl.Series(times, dtype=pl.Int64).diff()
        longest = silences.rolling_max(200, min_samples=10).fill_null(2**56).to_numpy()
        return times + np.maximum(PATIENCE * longest, self.step)

    def _row_pieces(self, rows: np.ndarray, expiry: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each row: its cell, the reading in force, and whether that still counts."""
        readings = np.bincount(rows, minlength=len(self.times)).cumsum() - 1
        weights = (readings >= 0) & (self.times <= expiry[readings])
        return np.searchsorted(self.ends, self.times), readings, weights.astype(float)

    def _held_pieces(self, rows: np.ndarray, expiry: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each stretch of one reading in one cell: the cell, the reading and the length."""
        times = self.times[rows]
        starts = np.sort(np.r_[times, self.ends - self.step], kind="stable")
        cells = np.searchsorted(self.ends, starts, "right").clip(max=len(self.ends) - 1)
        readings = np.searchsorted(times, starts, "right") - 1
        stops = np.minimum(np.r_[starts[1:], self.ends[-1]], expiry[readings])
        return cells, readings, np.where(readings >= 0, (stops - starts).clip(min=0), 0)

    def _mean(
        self, cells: np.ndarray, values: np.ndarray, weights: np.ndarray, last: pl.Series
    ) -> pl.Series:
        good = (weights > 0) & np.isfinite(values)
        cells, values, weights = cells[good], values[good], weights[good]
        # Averaging departures from one of the cell's own values keeps a steady value exact.
        base = np.zeros(len(self.ends))
        base[cells] = values
        total = np.bincount(cells, weights, len(base))
        departure = np.bincount(cells, weights * (values - base[cells]), len(base))
        mean = pl.Series(last.name, base + departure / np.maximum(total, 1))
        return mean.zip_with(pl.Series(total > 0), last)
