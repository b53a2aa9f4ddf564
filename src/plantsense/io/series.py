"""Rows of several tags, machines or sample points, taken apart so that they are never pooled."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.table import REPORTED, TIME
from plantsense.data.units import conversion
from plantsense.io import vendors
from plantsense.io.body import Body
from plantsense.io.cells import Spellings
from plantsense.io.columns import Counts, as_states
from plantsense.io.keys import find_keys, is_key_name
from plantsense.io.layout import ColumnGroup, Layout
from plantsense.io.parsing import Rows
from plantsense.text import listed

_SAMPLE = re.compile(r"(lab)?sample(id|name|no|number|code)?|labid")
_CONTROLS_NOTE = "Gave blanks and other control samples tags of their own, which start with QC."


@dataclass(frozen=True)
class TagRows:
    """The rows of one tag, or of the tags of one machine or sample point."""

    rows: Rows
    tags: dict[str, str]  # for each column of values
    is_long: bool = False  # each row is a record of its tag, so an empty one is a lost reading
    units: dict[str, str] = field(default_factory=dict)  # as in a `ColumnGroup`
    description: str = ""


class Separation(NamedTuple):
    series: list[TagRows]
    notes: list[str]
    used: list[str]  # the columns that went into the names
    nameless: int = 0  # rows that were dropped for having no tag


def split_long(rows: Rows, group: ColumnGroup, layout: Layout, body: Body) -> Separation:
    """A series for each tag. Its name starts with the sample point, if it has several."""
    frame, value = rows.frame, group.values[0]
    tags = _joined([frame[column] for column in group.keys])
    if layout.vendor and layout.vendor.not_tags:
        names = tags.unique().cast(pl.String)
        tags = _without(tags, names.filter(names.str.contains(layout.vendor.not_tags)).to_list())
    if vendors.is_analysis(body.plain_names[group.keys[0]]):
        tags = _spelled_alike(tags)
    points = {column: _spelled_alike(frame[column]) for column in group.points}
    others = {c: frame[c] for c in group.remaining if not body.is_row_id(c)}
    found = find_keys(frame[TIME], others, {value: frame[value]}, body, [tags, *points.values()])
    points = {column: _spelled_alike(frame[column]) for column in found} | points
    notes = []
    for column, point in reversed(points.items()):
        pairs = pl.DataFrame({"tag": tags, "point": point})
        is_shared = pl.col("point").drop_nulls().n_unique().over("tag") > 1
        prefixes = pairs.select(pl.when(is_shared).then("point")).to_series()
        if prefixes.count():
            tags = _prefixed(prefixes, tags)
            notes.append(f"Gave each {body.name_of(column)!r} tags of its own.")
    labels = [c for c in group.remaining if not vendors.REMARK.search(body.plain_names[c])]
    if (controls := _control_samples([frame[c] for c in labels if c not in points])) is not None:
        tags = _prefixed(controls, tags)
        notes.append(_CONTROLS_NOTE)
    series = _records(rows, group, value, tags)
    return Separation(series, notes, [*points], tags.null_count())


def split_wide(
    rows: Rows, group: ColumnGroup, layout: Layout, body: Body, counts: Counts, search: bool
) -> Separation | None:
    """Series for each machine or sample point, if the rows are of several.

    The columns that tell them apart are those given in the group, or else are searched for.
    """
    frame = rows.frame
    if TIME not in frame.columns or not (group.points or (search and len(group.values) > 1)):
        return None
    filled = [column for column in group.values if counts[column].filled]
    # The values of a long table mix numbers with the words of its text tags.
    numeric = [c for c in filled if not counts[c].is_text] or [
        c for c in filled if counts[c].words < 0.9 * counts[c].filled
    ]
    numbers = {column: frame[column] for column in numeric}
    texts = {column: as_states(rows, column) for column in filled if column not in numbers}
    found = group.points or find_keys(frame[TIME], texts | numbers, numbers, body)
    keys = {c: _spelled_alike(texts.get(c, frame[c])) for c in sorted(found, key=int)}
    texts = {column: cells for column, cells in texts.items() if column not in keys}
    controls = _control_samples([texts[c] for c in texts if _SAMPLE.fullmatch(body.plain_names[c])])
    if not keys and controls is None:
        return None
    names = _joined([*([] if controls is None else [controls]), *keys.values()])
    notes = [f"Gave each {body.name_of(column)!r} tags of its own." for column in keys]
    notes += [] if controls is None else [_CONTROLS_NOTE]
    values = [column for column in group.values if column not in keys]
    measured = [c for c in numbers if c not in keys and not body.is_row_id(c)]
    are_places = any(c in numbers or _is_place(body.plain_names[c]) for c in keys)
    if len(measured) == 1 and keys and (not are_places or _is_generic(body, measured[0])):
        if unused := [body.name_of(c) for c in filled if c not in (*keys, *measured)]:
            notes.append(f"Did not use {listed(unused)}.")
        series = _records(rows, group, measured[0], names)
        return Separation(series, notes, [*keys], names.null_count())
    check_size(0, names.n_unique() * len(values), "It")
    series = [
        TagRows(
            part,
            {c: f"{name}.{layout.tags[c]}" if name else layout.tags[c] for c in values},
            units=group.units,
        )
        for name, part in _partition(_selected(rows, group, values), names.fill_null("")).items()
    ]
    return Separation(series, notes, [*keys])


def _is_place(name: str) -> bool:
    return name in vendors.PLACE or (is_key_name(name) and name not in vendors.TAG)


def _is_generic(body: Body, column: str) -> bool:
    return body.plain_names[column] in ("", "state", *vendors.VALUE)


def _control_samples(labels: list[pl.Series]) -> pl.Series | None:
    """The mark QC for the rows of blanks and spikes, which check the lab and not the plant."""
    for cells in labels:
        names = cells.unique().cast(pl.String)
        controls = names.filter(names.str.contains(vendors.CONTROL_SAMPLE)).to_list()
        if 0 < len(controls) < names.count():
            return (
                cells.to_frame()
                .select(pl.when(pl.first().is_in(controls)).then(pl.lit("QC")))
                .to_series()
            )
    return None


def _records(rows: Rows, group: ColumnGroup, value: str, tags: pl.Series) -> list[TagRows]:
    """A series for each tag of a long table."""
    check_size(0, tags.n_unique(), "It")
    if value in group.units:
        tags = _apart_by_dimension(tags, rows.frame[group.units[value]])
    series = []
    for tag, part in _partition(_selected(rows, group, [value]), tags).items():
        said = part.frame[group.description].drop_nulls()[-1:] if group.description else pl.Series()
        name = f"{tag} (2)" if tag in (TIME, REPORTED) else tag
        series.append(
            TagRows(part, {value: name}, is_long=True, units=group.units, description="".join(said))
        )
    return series


def _apart_by_dimension(tags: pl.Series, units: pl.Series) -> pl.Series:
    """An analysis in mg/L and in kg/d is two tags. The one that comes later gets its unit."""
    pairs = pl.DataFrame({"tag": tags, "unit": units}).drop_nulls().unique(maintain_order=True)
    kinds: dict[str, list[str]] = {}
    for tag, unit in pairs.rows():
        known = kinds.setdefault(tag, [])
        like = next((each for each in known if conversion(unit, each)), unit)
        known += [like] * (like not in known)
        if like != known[0]:
            is_other = ((tags == tag) & (units == unit)).fill_null(False)
            tags = tags.cast(pl.String).set(is_other, f"{tag} [{like}]")
    return tags


def _selected(rows: Rows, group: ColumnGroup, values: list[str]) -> Rows:
    wanted = {TIME, REPORTED, group.description, *group.units.values(), *values}
    frame = rows.frame[[name for name in rows.frame.columns if name in wanted]]
    return Rows(frame, rows.texts.filter(pl.col("column").is_in(values)))


def _partition(rows: Rows, names: pl.Series) -> dict[str, Rows]:
    """The rows of each name, in the order in which the names first come."""
    frame, texts = rows.frame.with_columns(name=names), rows.texts
    if texts.height:
        own = frame.select("name", row=pl.int_range(pl.len(), dtype=pl.UInt32).over("name"))
        texts = texts.with_columns(own[texts["row"]].get_columns())
    by_name = texts.partition_by("name", as_dict=True, include_key=False) if texts.height else {}
    return {
        str(key[0]): Rows(part, by_name.get(key, rows.texts.clear()))
        for key, part in frame.partition_by("name", as_dict=True, include_key=False).items()
        if key[0] is not None
    }


def _joined(parts: list[pl.Series]) -> pl.Series:
    """The texts of each row joined by dots; null if it has none."""
    if len(parts) > 1:
        frame = pl.DataFrame({str(n): _without(part, [""]) for n, part in enumerate(parts)})
        parts = [*frame.select(pl.concat_str(pl.all(), separator=".", ignore_nulls=True))]
    return _without(parts[0], [""])


def _prefixed(prefixes: pl.Series, tags: pl.Series) -> pl.Series:
    return _joined([prefixes, tags]).set(tags.is_null(), None)


def _spelled_alike(names: pl.Series) -> pl.Series:
    text = names.cast(pl.String)
    text = text.str.strip_suffix(".0") if names.dtype.is_float() else text
    return Spellings().unified(_without(text, [""]))


def _without(names: pl.Series, unwanted: list[str]) -> pl.Series:
    is_unwanted = names.is_in(unwanted)
    if not is_unwanted.any():
        return names
    return names.to_frame().select(pl.when(~is_unwanted).then(pl.first())).to_series()
