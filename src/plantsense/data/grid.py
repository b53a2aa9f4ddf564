"""Making rows from readings that have no common stamps, or at a rate that the user chose.

Rows that hold all their tags need no grid, however uneven they are: they keep their own stamps.
"""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.table import TIME, Table, micros, stamps, tags_of, zone_of
from plantsense.durations import MICROSECOND, format_duration
from plantsense.errors import PlantsenseError
from plantsense.text import counted
from plantsense.times import from_micros

GAP_INTERVALS = 5  # a wait of this many usual intervals is a gap, or an outage of one tag
_ROUND_SECONDS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600)
_ROUND = np.array([*_ROUND_SECONDS, 900, 1800, 3600, 7200, 14400, 28800, 43200, 86400]) * 1e6
_TAGS_SAMPLED = 20
FEW_ROWS = 20  # too few to show how a table was recorded


class Readings(NamedTuple):
    """The values that a tag has, and the rows of a table at which it has them."""

    rows: np.ndarray
    values: pl.Series

    @classmethod
    def of(cls, column: pl.Series) -> "Readings":
        if not column.null_count():
            return cls(np.arange(len(column)), column)
        return cls(np.flatnonzero(column.is_not_null().to_numpy()), column.drop_nulls())


def is_regular(table: pl.DataFrame) -> bool:
    """Whether the rows are evenly sampled, jitter and gaps aside, and hold their tags together."""
    if TIME not in table.columns or table.height < 2:
        return True
    steps = np.diff(micros(table[TIME]))
    return bool(steps.all()) and even_step(steps) is not None and not is_stored_on_change(table)


def is_stored_on_change(table: pl.DataFrame) -> bool:
    """Whether each tag has its own stamps, so that a row is no sample of the whole plant."""
    steps, tags = np.diff(_times(table)), [table[tag] for tag in tags_of(table)]
    if not steps.any():
        return False
    # Lab columns are very sparse; tags stored on change or at a slower rate lie in between.
    dense = sum(2 * tag.count() > table.height for tag in tags)
    recorded = sum(tag.count() > 0 for tag in tags)
    if even_step(steps[steps > 0]):
        return 3 * dense < recorded
    return 0 < recorded >= 2 * dense or _repeats_last_values(tags)


def _repeats_last_values(tags: list[pl.Series]) -> bool:
    """Some exports fill each row with the last values. Then no tag is new in most of the rows."""
    changes = pl.DataFrame([(tag != tag.shift()).fill_null(False) for tag in tags])
    rows = changes.filter(pl.any_horizontal(pl.all())).height if tags else 0
    return rows >= FEW_ROWS and max(changes.sum().row(0)) < 0.6 * rows


def one_row_per_stamp(table: Table) -> Table:
    """Rows that share a stamp become their mean. Text takes its last state."""
    if np.diff(_times(table)).all():
        return table
    numbers, others = pl.col(pl.Float64), pl.exclude(pl.Float64)
    means = numbers.fill_nan(None).mean().fill_null(numbers.max())
    rows = table.group_by(TIME, maintain_order=True).agg(means, others.drop_nulls().last())
    return Table.of(rows.select(table.columns), table.about)


def period_of(table: pl.DataFrame) -> timedelta:
    """The step of an even clock, or else a round figure near the usual tag's usual step."""
    return _natural_step(_times(table), _sampled_readings(table)) * MICROSECOND


def round_step(interval: float) -> int:
    """The nearest round length of time, such as 15 minutes, in microseconds."""
    return int(_ROUND[np.abs(np.log(_ROUND / interval)).argmin()])


def on_grid(table: Table, every: timedelta | None = None, *, samples: bool = False) -> Table:
    """One row per `every`, the time-weighted mean of the interval that ends at its stamp.

    A whole row stands for the time before its stamp, as it does for a model. A reading stored on
    change holds until the tag's next one, but not through an outage. Text takes its last state.
    `samples` says that the rows are whole and uneven; no row is then made where there is none.
    """
    times = _times(table)
    if not len(times) or (every is None and times[0] == times[-1]):
        return table
    if every is not None and every <= timedelta(0):
        raise PlantsenseError("The time between rows (--every) must be more than zero.")
    tags, sample = tags_of(table), _sampled_readings(table)
    step = every // MICROSECOND if every else _natural_step(times, sample)
    grid = _Grid.over(times, sample, step, len(tags))
    # A lone tag at uneven times has its own stamps.
    if samples or (grid.weights is None and len(tags) > 1 and not is_stored_on_change(table)):
        grid.weights = np.diff(times, prepend=times[0] - step).clip(max=step)
    columns = [grid.resample(Readings.of(table[tag])) for tag in tags]
    frame = pl.DataFrame([stamps(grid.ends, zone_of(table)), *columns])
    if samples:
        filled = np.unique(np.searchsorted(grid.ends, times))
        frame, grid.ends = frame[filled], grid.ends[filled]
    return Table.of(frame, replace(table.about, notes=[*table.about.notes, grid.note]))


def gridded(
    times: pl.Series, tags: list[Readings], notes: list[str], every: timedelta | None
) -> pl.DataFrame:
    """`on_grid` for a table too large and too sparse to be laid out first."""
    clock, sample = micros(times), tags[:: len(tags) // _TAGS_SAMPLED + 1]
    step = every // MICROSECOND if every else _natural_step(clock, sample)
    grid = _Grid.over(clock, sample, step, len(tags))
    notes.append(grid.note)
    return pl.DataFrame([stamps(grid.ends, zone_of(times.to_frame())), *map(grid.resample, tags)])


def _sampled_readings(table: pl.DataFrame) -> list[Readings]:
    tags = tags_of(table)
    return [Readings.of(table[tag]) for tag in tags[:: len(tags) // _TAGS_SAMPLED + 1]]


def _natural_step(times: np.ndarray, tags: list[Readings]) -> int:
    steps = np.diff(times)
    if not steps.any():
        raise PlantsenseError("The data needs rows at two or more different times.")
    if step := even_step(steps[steps > 0]):
        return step
    return round_step(_usual_interval(times, tags, 0.5))


def _times(table: pl.DataFrame) -> np.ndarray:
    if TIME not in table.columns:
        raise PlantsenseError("The data has no times; name the column that holds them with --time.")
    return micros(table[TIME])


def even_step(steps: np.ndarray) -> int | None:
    """The step of a clock that ticks evenly between its breaks, if this one does."""
    step = np.quantile(steps, 0.4, method="lower")
    unbroken = steps[steps <= GAP_INTERVALS * step]
    near = unbroken[np.abs(unbroken - step) < 0.3 * step]
    if len(near) < 0.7 * len(unbroken) or np.mean(steps <= step / 2) > 0.05:
        return None
    if np.mean(near == step) > 0.9:
        return int(step)
    mean = near.mean()
    rounded = _ROUND[np.abs(_ROUND - mean).argmin()]
    return int(rounded if abs(rounded - mean) < 0.05 * mean else mean)


def _usual_interval(times: np.ndarray, tags: list[Readings], quantile: float) -> float:
    """That quantile of the time between a tag's readings, for the median tag."""
    steps = [np.diff(times[tag.rows]) for tag in tags]
    # Lab results and set points say little about the rate of the rest.
    most = max(map(len, steps), default=0)
    steps = [each for each in steps if each.any() and len(each) >= most / 100]
    steps = steps or [np.diff(times, append=times[-1] + 1)]
    intervals = [np.quantile(each[each > 0], quantile, method="lower") for each in steps]
    return float(np.quantile(intervals, 0.5, method="lower"))


@dataclass
class _Grid:
    times: np.ndarray  # of the table's rows
    run_ends: np.ndarray  # for each row, the last stamp before the next gap
    ends: np.ndarray
    step: int
    weights: np.ndarray | None  # of rows that stand for the time before them; None if they hold

    @classmethod
    def over(cls, times: np.ndarray, sample: list[Readings], step: int, tags: int) -> "_Grid":
        steps = np.diff(times)
        tick = even_step(steps[steps > 0]) if steps.any() else step
        gaps = np.flatnonzero(
            steps > GAP_INTERVALS * max(step, _usual_interval(times, sample, 0.9))
        )
        starts, stops = np.r_[0, gaps + 1], np.r_[gaps + 1, len(times)]
        first, last = -(-times[starts] // step), -(-times[stops - 1] // step)
        lengths = last - first + 1
        span = " to ".join(f"{from_micros(time):%Y-%m-%d}" for time in times[[0, -1]])
        what = f"A grid of {format_duration(step * MICROSECOND)} from {span}"
        remedy = "check those dates, or choose a longer --every"
        check_size(int(lengths.sum()), tags, what, remedy)
        cells = np.arange(lengths.sum()) + np.repeat(first - lengths.cumsum() + lengths, lengths)
        run_ends = np.repeat(last * step, stops - starts)
        return cls(times, run_ends, cells * step, step, np.ones(len(times)) if tick else None)

    @property
    def note(self) -> str:
        rows, every = counted(len(self.times), "row"), format_duration(self.step * MICROSECOND)
        return f"Averaged {rows} into {len(self.ends):,}, one every {every}."

    def resample(self, tag: Readings) -> pl.Series:
        rows, column = tag
        if not len(rows):
            return column.clear(len(self.ends))
        expiry = np.minimum(self._expiry(self.times[rows]), self.run_ends[rows])
        latest = np.searchsorted(self.times[rows], self.ends, "right") - 1
        known = (latest >= 0) & (self.ends <= expiry[latest])
        if column.dtype != pl.Float64:
            return column.gather(latest).scatter(np.flatnonzero(~known), None)
        values = column.to_numpy()
        pieces = self._held_pieces if self.weights is None else self._row_pieces
        cells, readings, weights = pieces(rows, expiry)
        means = _means(cells, values[readings], weights, len(self.ends))
        known[cells[weights > 0]] = True
        # A cell with no good value of any length takes the reading at its end, bad or not.
        means = np.where(np.isnan(means), values[latest], means)
        return pl.Series(column.name, means).scatter(np.flatnonzero(~known), None)

    def _expiry(self, times: np.ndarray) -> np.ndarray:
        """When each reading stops counting, judged by the tag's earlier intervals alone."""
        intervals = pl.Series(np.diff(times, prepend=times[0]))
        longest = intervals.rolling_max(200, min_samples=11).to_numpy()
        timeout = np.nan_to_num(GAP_INTERVALS * longest, nan=2**58).astype(np.int64)
        return times + np.maximum(timeout, self.step)

    def _row_pieces(self, rows: np.ndarray, expiry: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each row: its cell, the reading in force, and its weight if it still counts."""
        readings = np.bincount(rows, minlength=len(self.times)).cumsum() - 1
        counts = (readings >= 0) & (self.times <= expiry[readings])
        return np.searchsorted(self.ends, self.times), readings, counts * self.weights

    def _held_pieces(self, rows: np.ndarray, expiry: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each stretch of one reading in one cell: the cell, the reading and the length."""
        times = self.times[rows]
        starts = np.sort(np.r_[times, self.ends - self.step], kind="stable")
        cells = np.searchsorted(self.ends, starts, "right").clip(max=len(self.ends) - 1)
        readings = np.searchsorted(times, starts, "right") - 1
        stops = np.minimum(np.r_[starts[1:], self.ends[-1]], expiry[readings])
        return cells, readings, np.where(readings >= 0, (stops - starts).clip(min=0), 0)


def _means(cells: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    good = (weights > 0) & np.isfinite(values)
    cells, values, weights = cells[good], values[good], weights[good]
    # Averaging departures from one of the cell's own values keeps a steady value exact.
    base = np.full(count, np.nan)
    base[cells] = values
    departure = np.bincount(cells, weights * (values - base[cells]), count)
    return base + departure / np.maximum(np.bincount(cells, weights, count), 1)
