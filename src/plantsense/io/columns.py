"""Parsed cells as tags: numbers in one unit, or text states. All of a tag's cells decide which."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from plantsense.data.names import plain
from plantsense.data.sentinels import find_sentinels
from plantsense.data.units import conversion
from plantsense.errors import PlantsenseError
from plantsense.io import vendors
from plantsense.io.cells import DETECTION_LIMIT, DURATION, Spellings, to_hours, to_states, units_in
from plantsense.io.parsing import Rows

_CAUSES_KEPT = 50
_LIKE_SIZE = 30  # the largest ratio between the usual sizes of numbers in one unit


@dataclass
class CellCounts:
    """What the cells of one tag held."""

    filled: int = 0
    words: int = 0  # cells with no number
    unknown: int = 0  # words that are not known to mean a missing reading
    limits: int = 0
    is_measured: bool = False  # some numbers cannot be the codes of states
    causes: Counter[str] = field(default_factory=Counter)
    units: dict[str, None] = field(default_factory=dict)  # that follow numbers, in order
    spellings: Spellings = field(default_factory=Spellings)

    @property
    def outages(self) -> dict[str, int]:
        """The causes that are bad readings in a text tag too."""
        return {word: n for word, n in self.causes.items() if re.match(vendors.OUTAGE, word)}

    @property
    def is_text(self) -> bool:
        numbers = self.filled - self.words
        if self.is_measured:
            return numbers < min(self.unknown, len(self.causes))
        return self.unknown > (max(2, 0.02 * numbers) if numbers else 0)


Counts = dict[str, CellCounts]  # by column


def count_cells(series: list[tuple[Rows, Counts]], is_whole: bool = True) -> None:
    """Add each set of rows to the counts of its columns."""
    texts = [rows.texts for rows, _ in series]
    if any(each.height for each in texts):
        owners = np.repeat(np.arange(len(series)), [each.height for each in texts])
        owned = pl.concat(texts).with_columns(pl.Series("owner", owners))
        _count_texts(owned, [counts for _, counts in series])
    for rows, counts in series:
        for column, each in counts.items():
            numbers = rows.frame[column]
            each.filled += len(numbers) - numbers.null_count()
            if not each.is_measured and (each.unknown or not is_whole):
                values = np.abs(numbers.drop_nulls().drop_nans().to_numpy())
                each.is_measured = bool((values >= 100).any() or (values % 1 != 0).any())


def _count_texts(texts: pl.DataFrame, counts: list[Counts]) -> None:
    cell, count, is_word = pl.col("cell"), pl.col("len"), pl.col("number").is_nan()
    distinct = texts.group_by("owner", "column", "cell", maintain_order=True).agg(
        pl.len(), pl.first("number")
    )
    distinct = distinct.with_columns(cell.str.strip_chars())
    words = distinct.filter(is_word).sort(count, cell, descending=[True, False])
    for row in (
        words.group_by("owner", "column")
        .agg(
            cell.head(_CAUSES_KEPT),
            count.head(_CAUSES_KEPT),
            words=count.sum(),
            unknown=count.filter(
                ~cell.str.contains(vendors.OUTAGE) & ~cell.str.contains(vendors.MISSING)
            ).sum(),
        )
        .iter_rows(named=True)
    ):
        each = counts[row["owner"]][row["column"]]
        each.words += row["words"]
        each.unknown += row["unknown"]
        for cause, times in zip(row["cell"], row["len"], strict=True):
            each.causes[cause] += times
    if words.height == distinct.height:
        return
    numbers = distinct.filter(~is_word)
    for row in (
        numbers.with_columns(unit=units_in(numbers["cell"]))
        .group_by("owner", "column")
        .agg(
            pl.col("unit").drop_nulls().unique(maintain_order=True),
            limits=count.filter(cell.str.contains(DETECTION_LIMIT)).sum(),
        )
        .iter_rows(named=True)
    ):
        each = counts[row["owner"]][row["column"]]
        each.limits += row["limits"]
        each.units |= dict.fromkeys(row["unit"])


def new_counts(series: list[tuple[Rows, list[str]]]) -> list[Counts]:
    """The counts of those columns in each set of rows."""
    pairs = [(rows, {column: CellCounts() for column in columns}) for rows, columns in series]
    count_cells(pairs)
    return [counts for _, counts in pairs]


def as_states(rows: Rows, column: str) -> pl.Series:
    """The cells of a column as text."""
    texts = rows.texts.filter(rows.texts["column"] == column)
    numbers = rows.frame[column].fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return to_states(numbers.scatter(texts["row"], texts["cell"]))


def tag_values(
    rows: Rows, column: str, counts: CellCounts, tag: str, unit: str | None
) -> pl.Series:
    """The column as a tag. `unit` is the one declared for it: "" if none, None to ignore units."""
    if counts.is_text and _holds_durations(counts, plain(tag)):
        states = as_states(rows, column)
        return to_hours(states).fill_null(rows.frame[column]).alias(tag)
    if counts.is_text:
        return counts.spellings.unified(as_states(rows, column)).alias(tag)
    numbers = rows.frame[column].alias(tag)
    if unit is None or not counts.units:
        return numbers
    texts = rows.texts.filter(rows.texts["column"] == column, pl.col("number").is_finite())
    units = pl.Series(dtype=pl.String).clear(len(numbers))
    units.scatter(texts["row"], units_in(texts["cell"]))
    converted = in_unit(numbers, units, unit or next(iter(counts.units)))
    if not unit:
        _check_bare_numbers(converted, units)
    return converted


def _holds_durations(counts: CellCounts, name: str) -> bool:
    """Run hours are written like times of day, which stay text."""
    is_time = vendors.TIME.search(name) or vendors.REMARK.search(name)
    if is_time and not vendors.LIKE_DURATION.search(name):
        return False
    return 2 * sum(bool(re.match(DURATION, word)) for word in counts.causes) > len(counts.causes)


def in_unit(numbers: pl.Series, units: pl.Series, wanted: str) -> pl.Series:
    """Each number converted from the unit beside it. Those with no unit stay as they are."""
    for unit in units.drop_nulls().unique(maintain_order=True):
        if conversion(unit, wanted) != (1, 0):
            rows = (units == unit).arg_true()
            numbers = numbers.clone().scatter(rows, converted_to(numbers[rows], unit, wanted))
    return numbers


def converted_to(numbers: pl.Series, unit: str, wanted: str) -> pl.Series:
    found = conversion(unit, wanted)
    if found is None:
        raise PlantsenseError(
            f"The tag {numbers.name!r} is given in both {wanted} and {unit}, which cannot be "
            "converted; if they mean the same, give --ignore-units."
        )
    if found == (1, 0):
        return numbers
    # Once converted, a sentinel would pass for a reading.
    for sentinels in find_sentinels(numbers.to_frame()).values():
        numbers = numbers.replace(list(sentinels), np.nan)
    factor, offset = found
    return (numbers * factor + offset).round_sig_figs(14)


def _check_bare_numbers(numbers: pl.Series, units: pl.Series) -> None:
    """Numbers with no unit, among others that have one, must be of a like size."""
    sizes, is_bare = np.abs(numbers.to_numpy()), units.is_null().to_numpy()
    bare, others = sizes[is_bare & (sizes > 0)], sizes[~is_bare & (sizes > 0)]
    if (
        len(bare)
        and len(others)
        and not 1 / _LIKE_SIZE < np.median(bare) / np.median(others) < _LIKE_SIZE
    ):
        raise PlantsenseError(
            f"Some values of {numbers.name!r} are in {units.drop_nulls()[0]}, and others of "
            "another size have no unit; write the unit in the header, or give --ignore-units."
        )
