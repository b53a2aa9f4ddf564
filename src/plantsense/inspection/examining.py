"""From a table to its findings."""

from collections import Counter

import numpy as np
import polars as pl

from plantsense.data.grid import (
    GAP_INTERVALS,
    Readings,
    is_regular,
    is_stored_on_change,
    on_grid,
    one_row_per_stamp,
    period_of,
)
from plantsense.data.periods import mask_of, runs_of
from plantsense.data.ramps import ramp_runs
from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.shutdowns import shutdown_runs
from plantsense.data.spacing import spacing_of
from plantsense.data.stretches import frozen_runs
from plantsense.data.table import REPORTED, TIME, Table, micros, tags_of, zone_of
from plantsense.data.tags import why_unusable
from plantsense.durations import MICROSECOND
from plantsense.inspection.constant import stuck_runs, why_constant
from plantsense.inspection.findings import MOST_STATES, Fault, Findings, TagFindings
from plantsense.inspection.missing import missing_runs, rows_are_shared, sampling_of, skipped_rows


def examine(table: Table) -> Findings:
    sentinels = find_sentinels(table)
    clean = blank_sentinels(table, sentinels)
    tags = [_describe(table, clean[tag], sentinels.get(tag, ())) for tag in tags_of(table)]
    found = Findings(table.height, tags, clean, table.about.sources, table.about.notes)
    positions = positions_of(table)
    if TIME in table.columns and table.height:
        found.span, found.zone = (int(positions[0]), int(positions[-1])), zone_of(table)
        if positions[0] < positions[-1] and REPORTED not in table.columns:
            found.period, found.regular = period_of(table), is_regular(table)
    _add_bad_and_missing(found, positions)
    if found.period:
        step = found.period // MICROSECOND
        found.skipped_rows = skipped_rows(clean, positions, step) if found.regular else 0
        # A lone tag at uneven times has its own stamps.
        if not found.regular and (len(tags) == 1 or is_stored_on_change(clean)):
            _add_time_series_faults(found, on_grid(clean, found.period), step)
        else:
            rows = one_row_per_stamp(clean)
            _add_time_series_faults(found, rows, spacing_of(micros(rows[TIME]))[0])
    return found


def positions_of(table: pl.DataFrame) -> np.ndarray:
    """The time of each row, or else its number."""
    return micros(table[TIME]) if TIME in table.columns else np.arange(1, table.height + 1)


def _describe(table: Table, column: pl.Series, sentinels: tuple[float, ...]) -> TagFindings:
    about, name = table.about, column.name
    tag = TagFindings(
        name, about.units.get(name, ""), about.descriptions.get(name, ""), column.count()
    )
    tag.unusable = why_unusable(column)
    if column.dtype == pl.String:
        counts = column.drop_nulls().alias("state").value_counts()
        counts = counts.sort("count", "state", descending=[True, False])
        tag.states = dict(counts.head(MOST_STATES).rows())
        # A text tag has no value for "bad", so the reader left these cells empty.
        tag.bad = _within(about.bad.get(name, {}), column.null_count())
        tag.readings += sum(tag.bad.values())
        return tag
    values = column.drop_nulls().to_numpy()
    good = values[np.isfinite(values)]
    if len(good):
        tag.low, tag.high = float(good.min()), float(good.max())
        tag.median = _median(good)
        if tag.low == tag.high:
            tag.constant = why_constant(tag.low, len(good), f"{name}; {tag.description}")
    causes = {f"sentinel {value:g}": int((table[name] == value).sum()) for value in sentinels}
    causes |= about.bad.get(name, {}) | {"no value": tag.readings}
    tag.bad = _within(causes, tag.readings - len(good))
    return tag


def _median(values: np.ndarray) -> float:
    """Reorders the values. One partition is several times quicker than `np.median`."""
    middle = len(values) // 2
    values.partition(middle)
    below = values[middle] if len(values) % 2 else values[:middle].max()
    return float((below + values[middle]) / 2)


def _within(causes: dict[str, int], total: int) -> dict[str, int]:
    """The counts, cut to their true total: the reader counts before it drops repeated rows."""
    kept = Counter[str]()
    for cause, count in causes.items():
        kept[cause] = min(count, total - kept.total())
    return dict((+kept).most_common())


def _add_bad_and_missing(found: Findings, positions: np.ndarray) -> None:
    # A lab sheet need not have every test for every sample.
    is_lab_sheet = REPORTED in found.table.columns
    shared_rows = not is_lab_sheet and (found.regular or rows_are_shared(found.table))
    for tag in found.tags:
        column = found.table[tag.name]
        if tag.bad and column.dtype == pl.Float64:
            rows, readings = Readings.of(column)
            _add(tag, "bad", runs_of(readings.is_nan().to_numpy()), positions[rows])
        if column.null_count():
            tag.sampling = sampling_of(
                column, positions if found.period else None, shared_rows=shared_rows
            )
            runs = missing_runs(column, positions, tag.sampling)
            bad_texts = tag.readings - column.count()
            missing = max(int(np.diff(runs).sum()) - bad_texts, 0)
            tag.missing_share = missing / found.rows
            _add(tag, "missing" if missing else "bad", runs, positions)


def _add_time_series_faults(found: Findings, rows: pl.DataFrame, step: int) -> None:
    """Gaps, shutdowns, and frozen and interpolated readings, in the rows that a fit would see."""
    times = micros(rows[TIME])
    breaks = np.flatnonzero(np.diff(times) > GAP_INTERVALS * step)
    found.gaps = np.column_stack([times[breaks], times[breaks + 1]])
    numeric = [tag for tag in found.tags if rows[tag.name].dtype == pl.Float64]
    columns = {tag.name: rows[tag.name].to_numpy() for tag in numeric}
    stops = shutdown_runs([columns[tag.name] for tag in numeric if not tag.unusable])
    found.shutdowns = _periods(stops, times)
    stopped = mask_of(stops, len(times))
    for tag in numeric:
        values = columns[tag.name]
        running = np.where(stopped, np.nan, values) if len(stops) else values
        frozen = frozen_runs(running)
        if not len(frozen) and np.count_nonzero(running == tag.median) > len(running) / 4:
            frozen = stuck_runs(running)
        _add(tag, "frozen", frozen, times)
        _add(tag, "interpolated", ramp_runs(running, times), times)


def _add(tag: TagFindings, fault: Fault, runs: np.ndarray, positions: np.ndarray) -> None:
    if len(runs):
        tag.periods[fault] = _periods(runs, positions)


def _periods(runs: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return positions[runs - np.array([0, 1])]
