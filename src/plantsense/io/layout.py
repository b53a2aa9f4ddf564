"""What each column of a table is for.

Three shapes cover the exports. A wide one is one group of columns with a time, pairs are several
such groups side by side, and a long one is a group in which other columns name the tag.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.names import plain
from plantsense.data.table import REPORTED, TIME
from plantsense.data.units import is_known_unit
from plantsense.errors import PlantsenseError
from plantsense.io import vendors
from plantsense.io.body import Body
from plantsense.io.cells import comma_columns, has_text, is_blank, is_mostly_words
from plantsense.io.options import ReadOptions, is_none
from plantsense.io.quality import looks_like_quality
from plantsense.io.time_columns import TimeColumns, find_times

_QUALITY_NAME = re.compile(
    r"(?i)(?:(.*?)[\s._:-]+)?\(?(quality|qual|q|validity|confidence|conf|status)\)?"
)
_UNIT_NAME = re.compile(rf"(?i)(?:\b|_)(?:{'|'.join(vendors.UNIT)})$")
_COLUMN_OPTIONS = ("tag_column", "value_column", "point_column")
_PAIR_SUFFIX = re.compile(r"(?i)(?:^|[\s._-]+)(?:value ?y?|y value|wert|time ?stamp|time|date)$")


@dataclass(frozen=True)
class ColumnGroup:
    """Columns, by position, that share a time. In a long table, `values` are alternatives."""

    time: TimeColumns | None
    values: list[str]
    reported: TimeColumns | None = None
    quality: dict[str, list[str]] = field(default_factory=dict)  # each with the values it judges
    keys: list[str] = field(default_factory=list)  # these name the tags of a long table
    points: list[str] = field(default_factory=list)  # these tell apart tags of the same name
    remaining: list[str] = field(default_factory=list)  # a long table's other text
    units: dict[str, str] = field(default_factory=dict)  # for columns of values, those of units
    description: str | None = None

    @property
    def labels(self) -> list[str]:
        """The columns that say what a row's values are of."""
        others = [*self.units.values(), *filter(None, [self.description])]
        return [*self.keys, *self.points, *self.remaining, *others]

    @property
    def times(self) -> list[TimeColumns]:
        return [each for each in (self.time, self.reported) if each]


@dataclass(frozen=True)
class Layout:
    groups: list[ColumnGroup]
    tags: dict[str, str]  # for each column of values
    commas: set[str]  # the columns with a decimal comma
    vendor: vendors.Vendor | None
    scheme: vendors.Vendor | None  # of the quality codes

    @property
    def shape(self) -> str:
        return "long" if self.groups[0].keys else "pairs" if len(self.groups) > 1 else "wide"


def find_layout(body: Body, options: ReadOptions) -> Layout:
    vendor = vendors.vendor_of(body.header.names)
    times, reported = find_times(body, options)
    timed = {column for each in [*times, reported] if each for column in each.columns}
    given = {role: _given(body, options.get(role)) for role in _COLUMN_OPTIONS}
    if any(given.values()) and not times:
        raise PlantsenseError("It has no times, which a long table needs; name them with --time.")
    roles = Counter(chain(timed, *filter(None, given.values())))
    for name in (body.name_of(column) for column, count in roles.items() if count > 1):
        raise PlantsenseError(f"The column {name!r} can hold only one of times, tags and values.")
    rest = [column for column in body.names if column not in timed]
    long = _long(body, rest, times[0], vendor, **given) if times else None
    points = [*(given["point_column"] or ()), *(given["tag_column"] or ())]
    if long:
        groups = [replace(long, reported=reported)]
    elif points or reported or options.get("time") or not (groups := _pairs(body, rest, times)):
        wide = ColumnGroup(times[0] if times else None, [c for c in rest if c not in points])
        groups = [replace(wide, reported=reported, points=points)]
    if not long:
        groups = [_with_units(body, group) for group in groups]
        groups = [_with_quality(body, group, bool(options.get("quality"))) for group in groups]
    values = [column for group in groups for column in group.values]
    if not values:
        raise PlantsenseError("It has no column of values.")
    check_size(0, len(values), "It")
    commas = comma_columns(body.sample.select(values), body.sheet.separator, options.get("decimal"))
    scheme = _scheme(body, groups, vendor, options.get("quality"))
    return Layout(groups, _tag_names(body, groups), commas, vendor, scheme)


def _given(body: Body, option: object) -> list[str] | None:
    return (
        None if option is None else [] if is_none(str(option)) else body.columns_named(str(option))
    )


def _scheme(
    body: Body, groups: list[ColumnGroup], vendor: vendors.Vendor | None, given: str | None
) -> vendors.Vendor | None:
    if given and given != "ignore":
        return vendors.scheme_named(given)
    # In a wide file, the vendor's name for quality ends that of each quality column.
    names = [body.names[column] for group in groups for column in group.quality]
    vendor = vendor or vendors.vendor_of(re.split(r"[\W_]", name)[-1] for name in names)
    return vendor if vendor and vendor.good else None


def _named(body: Body, names: Iterable[str], among: list[str]) -> list[str]:
    present = {body.plain_names[column] for column in among}
    return [c for name in names if name in present for c in among if body.plain_names[c] == name]


def _like(body: Body, pattern: re.Pattern[str], among: list[str]) -> list[str]:
    return [column for column in among if pattern.fullmatch(body.plain_names[column])]


def _long(
    body: Body,
    columns: list[str],
    time: TimeColumns,
    vendor: vendors.Vendor | None,
    tag_column: list[str] | None,
    value_column: list[str] | None,
    point_column: list[str] | None,
) -> ColumnGroup | None:
    """A table that its names, or the user, show to be long. `series` finds others by their rows."""
    given = [*(tag_column or ()), *(value_column or ()), *(point_column or ())]
    rest = [column for column in columns if column not in given]
    quality, unit, description = (
        next(iter(_named(body, names, rest)), None)
        for names in (vendors.QUALITY, vendors.UNIT, vendors.DESCRIPTION[:4])
    )
    unit = unit or next(iter(_like(body, vendors.LIKE_UNIT, rest)), None)
    marks = [*filter(None, [quality]), *_named(body, ["questionable"], rest)]
    rest = [column for column in rest if column not in (*marks, unit, description)]
    methods: list[str] = []
    if vendor and vendor.series and not given:
        keys = [c for name in vendor.series for c in rest if body.names[c] == name]
        keys += [c for c in rest if not re.fullmatch(r"_.*|result|table|", body.names[c])]
        values = [column for column in rest if body.names[column] == "_value"]
    else:
        keys, methods = (tag_column, []) if tag_column is not None else _tag_column(body, rest)
        others = [column for column in rest if column not in keys + methods]
        values = value_column or (
            _value_columns(body, keys[0], others, time, bool(given)) if keys else []
        )
    if value_column and not keys:
        raise PlantsenseError("Say with --tag-column which column holds the names of the tags.")
    if not keys or not values:
        return None
    rest = [column for column in rest if column not in keys + values + methods]
    points = _named(body, vendors.PLACE, rest)[:1]
    points += _like(body, vendors.LIKE_PLACE, rest) + _like(body, vendors.LIKE_DEVICE, rest)
    points = [*dict.fromkeys(points)]
    remaining = [c for c in rest if c not in points and is_mostly_words(body.sample[c])]
    return ColumnGroup(
        time,
        values,
        quality=dict.fromkeys(marks, values[:1]),
        keys=keys,
        points=(points if point_column is None else point_column) + methods,
        remaining=remaining if point_column is None else [],
        units={values[0]: unit} if unit else {},
        description=description,
    )


def _tag_column(body: Body, rest: list[str]) -> tuple[list[str], list[str]]:
    """The column of tag names, and those that name a lab's methods beside their components."""
    like = _like(body, vendors.LIKE_ANALYSIS, rest)
    named = [*dict.fromkeys(_named(body, vendors.TAG, rest) + like)]
    keys = [column for column in named if is_mostly_words(body.sample[column])]
    keys = keys or [column for column in named if re.search("tag|id", body.plain_names[column])]
    analyses = [c for c in keys if vendors.is_analysis(body.plain_names[c])]
    if not analyses or (keys[0] not in analyses and "tag" in body.plain_names[keys[0]]):
        return keys[:1], []
    # LabWare lists the components of an analysis in a column called just "Name".
    for column in _named(body, ["name"], keys):
        pairs = body.sample.select(column, analyses[0]).n_unique()
        analyses += [column] * (body.sample[column].n_unique() > 0.7 * pairs)
    methods = [column for column in analyses if "method" in body.plain_names[column]]
    named = [column for column in analyses if column not in methods] or methods
    finest = max(named, key=lambda column: body.sample[column].drop_nulls().n_unique())
    return [finest], [column for column in analyses if column != finest]


def _value_columns(
    body: Body, key: str, rest: list[str], time: TimeColumns, is_sure: bool
) -> list[str]:
    """The columns of a long table's values, or none if it is a wide table with a "Name"."""
    named = _named(body, vendors.VALUE, rest)
    if len({body.plain_names[column] for column in named}) < len(named):
        return []
    if named and (len(rest) <= 2 or not is_mostly_words(body.sample[named[0]])):
        return named
    rows = body.sample.select(*time.columns, key).drop_nulls()
    recurs = rows[key].n_unique() <= rows.height / 2
    if values := named or _like(body, vendors.LIKE_VALUE, rest)[:1]:
        # A wide table of measurements may also have a "Test" and its "Result".
        shares_times = recurs and rows.n_unique() > 1.3 * rows.drop(key).n_unique()
        return values if is_sure or shares_times or len(rest) <= 2 else []
    if len(rest) > 8 or body.plain_names[key] in vendors.PLACE or not (is_sure or recurs):
        return []
    filled = [c for c in rest if not is_blank(body.sample[c]) and not body.is_row_id(c)]
    numeric = [c for c in filled if not is_mostly_words(body.sample[c])] or filled
    return numeric if len(numeric) == 1 else []


def _pairs(body: Body, rest: list[str], times: list[TimeColumns]) -> list[ColumnGroup]:
    sampled = {bool(vendors.SAMPLED.match(body.plain_names[each.column])) for each in times}
    if len(times) < 2 or len(sampled) > 1:
        return []
    times = sorted(times, key=lambda each: int(each.column))
    spare = [c for c in rest if not body.names[c] or _PAIR_SUFFIX.search(body.names[c])]
    kept = {*map(int, rest)} - {int(column) for column in spare if is_blank(body.sample[column])}
    edges = [int(each.column) for each in times]
    if not kept:
        return []
    # Values follow their times, unless the last column is times.
    follow = max(kept) > edges[-1] or min(kept) > edges[0]
    edges = [*edges, len(body.names)] if follow else [-1, *edges]
    spans = [range(left + 1, right) for left, right in pairwise(edges)]
    values = [[*map(str, [n for n in span if n in kept] or span[:1])] for span in spans]
    if not all(values) or any(n < edges[0] and is_mostly_words(body.sample[str(n)]) for n in kept):
        return []
    return [ColumnGroup(*pair) for pair in zip(times, values, strict=True)]


def _with_units(body: Body, group: ColumnGroup) -> ColumnGroup:
    """A column of units, such as "Flow unit", belongs to the nearest numbers before or after it."""
    units: dict[str, str] = {}
    named = [c for c in group.values if not body.names[c] or _UNIT_NAME.search(body.names[c])]
    for column in filter(lambda each: _holds_units(body.sample[each]), named):
        at = group.values.index(column)
        near = group.values[max(at - 2, 0) : at][::-1] + group.values[at + 1 : at + 2]
        numeric = [c for c in near if c not in units and not is_mostly_words(body.sample[c])]
        units |= dict.fromkeys(numeric[:1], column)
    values = [column for column in group.values if column not in units.values()]
    return replace(group, values=values, units=units)


def _holds_units(cells: pl.Series) -> bool:
    """Single letters alone are more likely to be grades, or the names of a plant's units."""
    if cells.dtype != pl.String or not len(cells) or re.match(r"[-+.]?\d", cells[0] or ""):
        return False
    texts = cells.head(300).drop_nulls().unique().to_list()
    known = [text for text in texts[:30] if is_known_unit(text)]
    return 2 * len(known) >= len(texts[:30]) and any(len(text) > 1 or text == "%" for text in known)


def _with_quality(body: Body, group: ColumnGroup, is_expected: bool) -> ColumnGroup:
    values, quality = [*group.values], {}
    stems = {column: plain(_PAIR_SUFFIX.sub("", body.names[column])) for column in values}
    for column in group.values if group.time else ():
        if judged := _judged_by(body, column, {c: stems[c] for c in values}, is_expected):
            quality[column] = judged
            values.remove(column)
    return replace(group, values=values, quality=quality)


def _judged_by(body: Body, column: str, stems: dict[str, str], is_expected: bool) -> list[str]:
    """The columns whose quality this one gives, if it is a quality column."""
    match = _QUALITY_NAME.fullmatch(body.names[column])
    if not match:
        return []
    names, codes = body.plain_names, body.sample[column].cast(pl.String)
    others, stem = [other for other in stems if other != column], plain(match[1] or "")
    if len(others) < 9 and not stem:
        others = [other for other in others if not is_mostly_words(body.sample[other])] or others
    if stem:
        judged = [other for other in others if stems[other] == stem]
    elif len(others) == 1 or [*names.values()].count(names[column]) > 1:
        judged = [str(int(column) - 1)] if str(int(column) - 1) in others else others[:1]
    else:
        judged = others if is_expected or (codes == "192").any() else []
    is_sure = stem or is_expected or any(names[each] in vendors.VALUE for each in judged)
    if looks_like_quality(codes, good_share=0 if is_sure else 0.5):
        return judged
    # "Steam quality" may be a measurement, and "quality" alone a grade or a lab result.
    is_coded = codes.filter(has_text(codes)).str.contains(r"^\s*-?\d+(\.0)?\s*$").all()
    return judged if is_coded and is_sure and match[2].lower() != "status" else []


def _tag_names(body: Body, groups: list[ColumnGroup]) -> dict[str, str]:
    tags, uses = {}, Counter([TIME, REPORTED])
    for group in groups:
        judged = set(chain(*group.quality.values()))
        for column in group.values:
            name = body.names[column]
            is_paired = len(group.values) == 1 or (len(groups) > 1 and column == group.values[0])
            if group.time and is_paired and not group.keys:
                name = _pair_name(name, body.names[group.time.column], len(groups) > 1)
            elif column in judged:
                name = _PAIR_SUFFIX.sub("", name) or name
            name = name or body.name_of(column)
            while uses[name]:
                uses[name] += 1
                name = f"{name} ({uses[name]})"
            uses[name] += 1
            tags[column] = name
    return tags


def _pair_name(value: str, time: str, has_pairs: bool) -> str:
    """A pair's tag may stand over its values, over its times, or over both."""
    of_value = _PAIR_SUFFIX.sub("", value)
    of_time = "" if vendors.ONLY_TIME.fullmatch(plain(time)) else _PAIR_SUFFIX.sub("", time)
    if has_pairs or of_value == of_time or not value:
        return of_value or of_time or value
    return value
