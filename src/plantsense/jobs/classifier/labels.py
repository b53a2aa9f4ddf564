"""From a label column or a list of events to one class name per row."""

import re
from contextlib import suppress
from difflib import SequenceMatcher

import numpy as np
import polars as pl

from plantsense.data.periods import Period
from plantsense.data.table import TIME, Table, micros, tags_of, zone_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.cells import Spellings
from plantsense.jobs.classifier.options import label_text
from plantsense.jobs.classifier.outputs import UNKNOWN_LABEL
from plantsense.text import counted, listed

MOST_CLASSES = 100
_FEWEST_SAMPLES, _FEWEST_ROWS = 3, 30
_FEWEST_CHANGES = 6


def training_labels_of_column(
    table: Table, label: str, normal: str | None, notes: list[str]
) -> tuple[pl.Series, str | None]:
    """The class of each row, and the normal class as the column writes it."""
    column = label_column(table, label)
    normal = normal and as_in_column(normal, column)
    return fill_blanks(spelt_like(column, normal), normal, notes), normal


def training_labels_of_events(
    table: Table, events: pl.DataFrame, normal: str | None, notes: list[str]
) -> tuple[pl.Series, str | None]:
    """The class of each row, and the normal class, which most rows being outside events implies."""
    outside = labels_of_events(table, events, None, []).null_count()
    if events.height and outside == table.height:
        listed_span = _span(events["start"], events["end"], table)
        raise PlantsenseError(
            f"No event ({listed_span}) covers a row of the data "
            f"({_span(table[TIME], table[TIME], table)}); export the same period, or check how "
            "the dates are read."
        )
    if normal is None and outside > table.height / 2:
        normal = "normal"
        notes.append("Took the rows outside all events as normal.")
    return labels_of_events(table, events, normal, notes), normal


def as_in_column(name: str, labels: pl.Series) -> str:
    """A column of numbers or of truth values was read as numbers, so False is 0 and 01 is 1."""
    if name in labels or labels.cast(pl.Float64, strict=False).null_count() > labels.null_count():
        return name
    with suppress(ValueError):
        return label_text(float({"false": "0", "true": "1"}.get(name.casefold(), name)))
    return name


def spelt_like(labels: pl.Series, *names: str | None) -> pl.Series:
    """Other spellings of these names, or of each other, become one."""
    spellings = Spellings()
    spellings.unified(pl.Series(names, dtype=pl.String))
    return spellings.unified(labels)


def label_column(table: Table, label: str) -> pl.Series:
    if label not in tags_of(table):
        raise unknown_name("label column", label, tags_of(table))
    column = table[label]
    if column.dtype == pl.String:
        return column
    return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def fill_blanks(labels: pl.Series, normal: str | None, notes: list[str]) -> pl.Series:
    """A blank is a row without a label, unless the column is clearly filled in another way."""
    written = labels.drop_nulls()
    if len(written) in (0, len(labels)):
        return labels
    if normal is not None and normal not in written:
        known = written.unique().sort()
        if any(_is_misspelt(normal, name) for name in known):
            raise unknown_name("class", normal, known)
        notes.append(f"Took {counted(labels.null_count(), 'row')} without a label as {normal}.")
        return labels.fill_null(normal)
    only_changes = len(written) >= _FEWEST_CHANGES and (written != written.shift()).all()
    if only_changes and len(written) < len(labels) / 10:
        notes.append(
            f"{labels.name} is written only when it changes, so each entry lasts until the next."
        )
        return labels.forward_fill()
    return labels


def labels_of_events(
    table: Table, events: pl.DataFrame, normal: str | None, notes: list[str]
) -> pl.Series:
    """Each row's event, from its start to its end. Rows outside all events are `normal`."""
    events = events.with_columns(spelt_like(events["label"], normal))
    if TIME not in table.columns:
        raise PlantsenseError("A list of events needs data with times, and the table has none.")
    require_same_zone(zone_of(table), events)
    times, names = micros(table[TIME]), events["label"].unique().sort().to_list()
    starts, ends = micros(events["start"]), micros(events["end"])
    firsts = np.searchsorted(times, starts)
    # Where one event ends as the next begins, that moment belongs to the next.
    stops = np.searchsorted(times, ends + (~np.isin(ends, starts) | (ends == starts)))
    outside, overlapping = len(names), len(names) + 1
    codes = np.full(len(times), outside)
    for first, stop, name in zip(firsts, stops, events["label"], strict=True):
        code, rows = names.index(name), codes[first:stop]
        rows[:] = np.where((rows == outside) | (rows == code), code, overlapping)
    if empty := int(np.sum(firsts >= stops)):
        notes.append(f"Left out {counted(empty, 'event')} with no rows in the data.")
    if overlaps := int(np.sum(codes == overlapping)):
        notes.append(f"Left out {counted(overlaps, 'row')} in which different events overlap.")
    between = None if normal in names else normal
    return pl.Series("event", [*names, between, None], pl.String).gather(codes)


def require_same_zone(zone: str | None, events: pl.DataFrame) -> None:
    if (zone is None) != (getattr(events["start"].dtype, "time_zone", None) is None):
        raise PlantsenseError(
            "Only one of the data and the events has a time zone; say where the plant is with "
            "--timezone."
        )


def choose_classes(
    labels: pl.Series, normal: str | None, over_time: bool, notes: list[str]
) -> tuple[str, ...]:
    """The classes that have enough rows, in the order that people would list them."""
    fewest = _FEWEST_ROWS if over_time else _FEWEST_SAMPLES
    written = labels.drop_nulls()
    if (count := written.n_unique()) > MOST_CLASSES:
        raise PlantsenseError(
            f"{labels.name!r} has {count:,} different values, and a classifier takes at most "
            f"{MOST_CLASSES} classes; to estimate a number, use `fit sensor`."
        )
    counts = dict(written.rename("").value_counts().rows())
    if counts.pop(UNKNOWN_LABEL, 0):
        notes.append(f"Took rows labelled {UNKNOWN_LABEL} as having no label.")
    if normal is not None and counts and normal not in counts:
        raise unknown_name("class", normal, counts)
    names = sorted(counts, key=lambda name: (name != normal, _natural(name)))
    classes = tuple(name for name in names if counts[name] >= fewest)
    rare = listed([f"{n} ({counted(counts[n], 'row')})" for n in names if n not in classes])
    if len(counts) < 2:
        found = f"only the class {names[0]!r}" if names else "no labels"
        raise PlantsenseError(f"{labels.name!r} has {found} in these rows; two classes are needed.")
    if len(classes) < 2 or normal not in (None, *classes):
        hint = "; if the rows are separate samples, give --independent" if over_time else ""
        raise PlantsenseError(
            f"A class needs at least {fewest} rows, and these have fewer: {rare}{hint}."
        )
    if len(classes) < len(names):
        notes.append(f"Left out, and never predicted, as a class needs {fewest} rows: {rare}.")
    return classes


def codes_of(labels: pl.Series, classes: tuple[str, ...], other: int = -1) -> np.ndarray:
    codes = labels.replace_strict(
        classes, range(len(classes)), default=other, return_dtype=pl.Int64
    )
    return codes.to_numpy(writable=True)


def predicted_codes(labels: pl.Series, classes: tuple[str, ...]) -> np.ndarray:
    """Positions in an evaluation's `names`."""
    return codes_of(labels, (*classes, UNKNOWN_LABEL), other=len(classes) + 1)


def persistence(labels: pl.Series) -> float:
    """How well the row before predicts a label: 0 is as well as chance, and 1 is always."""
    written = labels.drop_nulls()
    if written.n_unique() < 2:
        return 1.0
    chance = float(((written.unique_counts() / len(written)) ** 2).sum())
    stays = int((labels == labels.shift()).sum()) / len(written)
    return (stays - chance) / (1 - chance)


def _span(starts: pl.Series, ends: pl.Series, table: Table) -> str:
    return Period(int(micros(starts).min()), int(micros(ends).max()), "").describe(zone_of(table))


def _is_misspelt(word: str, name: str) -> bool:
    """A letter or two differ; abnormal is not normal misspelt."""
    word, name = word.casefold(), name.casefold()
    return abs(len(word) - len(name)) < 2 and SequenceMatcher(None, word, name).ratio() > 0.8


def _natural(name: str) -> list[tuple[float, str]]:
    """fault-2 comes before fault-10."""
    parts = re.findall(r"[0-9]+|[^0-9]+", name)
    return [(len(part) if part.isdigit() else np.inf, part) for part in parts]
