"""Parts from one file or many as one frame: the same tags end to end, others side by side."""

from collections import Counter, defaultdict
from datetime import timedelta
from itertools import chain

import numpy as np
import polars as pl

from plantsense.data.grid import Readings, gridded
from plantsense.data.limits import MAX_SPARSE_CELLS, check_size
from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.table import REPORTED, TIME, About, Table, tags_of, zone_of
from plantsense.errors import PlantsenseError
from plantsense.io.cells import to_numbers
from plantsense.io.ordering import REPEATS, without_repeats
from plantsense.text import counted, listed

_MOST_CELLS_PER_READING = 10


def merged(parts: list[pl.DataFrame], notes: list[str], every: timedelta | None) -> pl.DataFrame:
    """`every` is the step of the grid, should the table be too sparse to be laid out."""
    if len(parts) == 1:
        return parts[0]
    timed = {TIME in part.columns for part in parts}
    if len(timed) > 1:
        raise PlantsenseError("Some of the files have times and some have none; see --time.")
    if False in timed:
        return _end_to_end(parts)
    counts = Counter[str]()
    stacks = [_overlaid(group, counts) for group in _stacked(_in_one_zone(parts))]
    frame = _joined(stacks, notes, every)
    if counts[REPEATS]:
        notes.append(f"Dropped {counted(counts[REPEATS], 'row')} that another file has too.")
    return frame


def _in_one_zone(parts: list[pl.DataFrame]) -> list[pl.DataFrame]:
    zones = [zone_of(part) for part in parts]
    if len(set(zones)) == 1:
        return parts
    if not all(zones):
        raise PlantsenseError(
            "Some times give their offset from UTC and some do not; give --timezone."
        )
    times = pl.col(pl.Datetime("us", "*")).dt.convert_time_zone(str(zones[0]))
    return [part.with_columns(times) for part in parts]


def _overlaid(group: list[pl.DataFrame], counts: Counter[str]) -> pl.DataFrame:
    """Files of the same tags. They may overlap, and differ in a few rows such as corrections."""
    if len(group) == 1:
        return group[0]
    frame = without_repeats(_end_to_end(group).sort(TIME, maintain_order=True), counts)
    moments = [part[TIME].n_unique() for part in group]
    shared = sum(moments) - frame[TIME].n_unique()
    differing = frame.height - frame[TIME].n_unique() - sum(map(len, group)) + sum(moments)
    if differing > max(5, shared / 2):
        raise PlantsenseError(
            f"The files give different values of {listed(tags_of(frame), 3)} for the same times; "
            "if they are of different tags, name those in the headers."
        )
    return frame


def _end_to_end(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """A tag that is text in one file and numbers in another takes the type of most of its cells."""
    if len(parts) == 1:
        return parts[0]
    text_majority = Counter[str]()
    for part in parts:
        for tag in tags_of(part):
            column = part[tag]
            text_majority[tag] += (
                column.count() if column.dtype == pl.String else -column.drop_nans().count()
            )
    retyped = [
        pl.DataFrame([_as(column, text_majority[column.name] > 0) for column in part])
        for part in parts
    ]
    return pl.concat(retyped, how="diagonal")


def _as(column: pl.Series, text: bool) -> pl.Series:
    if text and column.dtype == pl.Float64:
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return to_numbers(column) if not text and column.dtype == pl.String else column


def _stacked(parts: list[pl.DataFrame]) -> list[list[pl.DataFrame]]:
    """Regroup the columns of several files, so that each group can be put end to end."""
    parts_by_tag = defaultdict(list)
    for number, part in enumerate(parts):
        for tag in tags_of(part):
            parts_by_tag[tag].append(number)
    groups = defaultdict(list)
    for tag, numbers in parts_by_tag.items():
        groups[tuple(numbers)].append(tag)
    return [
        [
            parts[n][[*(c for c in (TIME, REPORTED) if c in parts[n].columns), *tags]]
            for n in numbers
        ]
        for numbers, tags in groups.items()
    ]


def _joined(parts: list[pl.DataFrame], notes: list[str], every: timedelta | None) -> pl.DataFrame:
    """Ordered parts with different tags, side by side. Rows that share a time stay apart."""
    if len(parts) == 1:
        return parts[0]
    has_reports = any(REPORTED in part.columns for part in parts)
    names = [TIME, REPORTED] if has_reports else [TIME]
    clocks = [part[[name for name in names if name in part.columns]] for part in parts]
    if all(clock.equals(clocks[0]) for clock in clocks):
        return pl.DataFrame([*clocks[0], *(part[tag] for part in parts for tag in tags_of(part))])
    keys = pl.concat(clocks, how="diagonal")
    ranks = (keys.to_struct() if has_reports else keys[TIME]).rank("dense").to_numpy() - 1
    ranks_by_part = np.split(ranks, np.cumsum([part.height for part in parts])[:-1])
    repeats = [_repeat_numbers(each) for each in ranks_by_part]
    slots = np.zeros(ranks.max() + 1, np.int64)
    np.maximum.at(slots, ranks, np.concatenate(repeats) + 1)
    firsts, height = slots.cumsum() - slots, int(slots.sum())
    rows = [firsts[each] + repeat for each, repeat in zip(ranks_by_part, repeats, strict=True)]
    columns = [key.clear(height).scatter(np.concatenate(rows), key) for key in keys]
    width = sum(len(tags_of(part)) for part in parts)
    filled = sum(part.height * len(tags_of(part)) for part in parts)
    if height * width > max(MAX_SPARSE_CELLS, _MOST_CELLS_PER_READING * filled) and not has_reports:
        return gridded(columns[0], [*chain(*map(_readings, parts, rows))], notes, every)
    check_size(height, width, "Side by side, it", "export fewer tags or a shorter period at a time")
    for part, places in zip(parts, rows, strict=True):
        source = pl.Series(dtype=pl.UInt32).clear(height).scatter(places, np.arange(part.height))
        columns += [part[tag].gather(source) for tag in tags_of(part)]
    return pl.DataFrame(columns)


def _readings(part: pl.DataFrame, places: np.ndarray) -> list[Readings]:
    """Sentinels go first: averaged in, they could not be found again."""
    clean = blank_sentinels(Table.of(part, About()), find_sentinels(part))
    own = [Readings.of(clean[tag]) for tag in tags_of(part)]
    return [Readings(places[rows], values) for rows, values in own]


def _repeat_numbers(ranks: np.ndarray) -> np.ndarray:
    """For each entry, how many equal ones come before it."""
    order = np.argsort(ranks, kind="stable")
    repeats = np.empty(len(ranks), np.int64)
    repeats[order] = np.arange(len(ranks)) - np.searchsorted(ranks[order], ranks[order])
    return repeats
