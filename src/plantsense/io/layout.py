"""What each column of a sheet is for.

Three shapes cover the exports. A wide one is one block of columns with a clock, pairs are several
such blocks side by side, and a long one is a block in which other columns name the tag.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise

import polars as pl

from plantsense.data.names import ROW_ID, plain
from plantsense.data.table import REPORTED, TIME
from plantsense.io import vendors
from plantsense.io.cells import is_blank, to_numbers
from plantsense.io.clocks import Clock
from plantsense.io.options import ReadOptions
from plantsense.io.quality import looks_like_quality
from plantsense.io.sheets import Sheet
from plantsense.io.timing import find_clocks

_QUALITY_NAME = re.compile(
    r"(?i)(?:(.*?)[\s._:-]+)?\(?(quality|qual|q|validity|confidence|conf|status)\)?"
)
_PAIR_SUFFIX = re.compile(r"(?i)(?:^|[\s._-]+)(?:value ?y?|y value|wert|time ?stamp|time|date)$")
Roles = tuple[list[str], list[str]]  # the columns that name tags, and those of values


@dataclass
class Block:
    """Columns, by position, that share a clock. In a long block, `values` are alternatives."""

    clock: Clock | None
    values: list[str]
    reported: Clock | None = None
    quality: dict[str, list[str]] = field(default_factory=dict)  # each with the values it judges
    keys: list[str] = field(default_factory=list)  # the columns that name a long block's tags
    places: list[str] = field(default_factory=list)  # tell apart a long block's namesakes
    unit: str | None = None
    description: str | None = None


class Layout:
    """The blocks of a sheet, and the tag that each column of values stands for."""

    def __init__(self, sheet: Sheet, options: ReadOptions) -> None:
        self.sheet, self.options = sheet, options
        self.names = dict(zip(sheet.columns, sheet.header.names, strict=True))
        self.plain = sheet.plain_names
        self.vendor = vendors.vendor_of(self.names.values())
        self.clocks, self.reported = find_clocks(sheet, options, self.vendor)
        timed = {c for clock in [*self.clocks, self.reported] if clock for c in clock.columns}
        rest = [column for column in sheet.columns if column not in timed]
        long = self._long(rest) if self.clocks else None
        self.blocks = [long] if long else self._pairs(rest) or [self._wide(rest)]
        self.shape = "long" if long else "pairs" if len(self.blocks) > 1 else "wide"
        self.tags = self._tag_names()

    @cached_property
    def scheme(self) -> vendors.Vendor | None:
        if self.options.get("quality") not in (None, "ignore"):
            return vendors.scheme_named(str(self.options.get("quality")))
        # In a wide file, the vendor's name for quality ends that of each quality column.
        columns = [column for block in self.blocks for column in block.quality]
        vendor = self.vendor or vendors.vendor_of(
            re.split(r"[\W_]", self.names[c])[-1] for c in columns
        )
        return vendor if vendor and vendor.good else None

    @cached_property
    def _stems(self) -> dict[str, str]:
        return {column: plain(_PAIR_SUFFIX.sub("", name)) for column, name in self.names.items()}

    def unused(self) -> list[str]:
        """The names of the columns that no block needs."""
        used: set[str | None] = set()
        for block in self.blocks:
            used |= {*block.values, *block.keys, *block.quality, *block.places}
            used |= {block.unit, block.description}
            used |= {c for clock in (block.clock, block.reported) if clock for c in clock.columns}
        return [name for column, name in self.names.items() if name and column not in used]

    def _named(self, names: Iterable[str], among: list[str]) -> list[str]:
        return [column for name in names for column in among if self.plain[column] == name]

    def _is_text(self, column: str) -> bool:
        cells = self.sheet.sample[column]
        if cells.dtype != pl.String:
            return False
        numbers = to_numbers(cells)
        return numbers.is_nan().sum() > numbers.count() / 2

    def _splits_times(self, column: str, *within: str) -> bool:
        """Whether the column tells apart rows that share a time, by a few values that recur."""
        rows = self.sheet.sample.select(*self.clocks[0].columns, *within, column).drop_nulls()
        recurs = rows[column].n_unique() <= rows.height / 2
        return recurs and rows.n_unique() > 1.3 * rows.drop(column).n_unique()

    def _long(self, rest: list[str]) -> Block | None:
        labels = (vendors.QUALITY, vendors.UNIT, vendors.DESCRIPTION[:4])
        quality, unit, description = (next(iter(self._named(each, rest)), None) for each in labels)
        judges = [*filter(None, [quality]), *self._named(["questionable"], rest)]
        rest = [column for column in rest if column not in (*judges, unit, description)]
        keys, values = self._series(rest) or self._by_names(rest) or self._by_contents(rest)
        if not keys or not values:
            return None
        others = [column for column in rest if column not in keys + values]
        places = self._named(vendors.PLACE, others)[:1]
        for column in others:
            if column not in places and self._is_place(column, keys + places):
                places.append(column)
        judged = dict.fromkeys(judges, values[:1])
        return Block(self.clocks[0], values, self.reported, judged, keys, places, unit, description)

    def _series(self, rest: list[str]) -> Roles | None:
        if not (self.vendor and self.vendor.series):
            return None
        keys = [c for name in self.vendor.series for c in rest if self.names[c] == name]
        keys += [c for c in rest if not re.fullmatch(r"_.*|result|table|", self.names[c])]
        return keys, [column for column in rest if self.names[column] == "_value"]

    def _by_names(self, rest: list[str]) -> Roles | None:
        values, named = self._named(vendors.VALUE, rest), self._named(vendors.TAG, rest)
        keys = [key for key in named if self._is_text(key)] or [
            key for key in named if re.search("tag|id", self.plain[key]) or self._splits_times(key)
        ]
        if not keys or not values or len(set(map(self.plain.get, values))) < len(values):
            return None
        # A lab system may name the method as the analysis, and list its components under it.
        finer = self._named(vendors.ANALYSIS, keys[1:])
        keys = [key for key in finer if self._splits_times(key, keys[0])] or keys
        # A wide table of measurements may also have a "Test" and its "Result".
        is_verdict = not self.vendor and self._is_text(values[0]) and len(rest) > 3
        return None if is_verdict and not self._splits_times(keys[0]) else (keys[:1], values)

    def _by_contents(self, rest: list[str]) -> Roles:
        """Whatever they are called: one column of names that recur, and one of values."""
        is_placed = self._named(vendors.PLACE, rest) and not self._named(vendors.VALUE, rest)
        if len(rest) > 8 or is_placed:
            return [], []
        texts = [column for column in rest if self._is_text(column)]
        values = [c for c in rest if c not in texts and not is_blank(self.sheet.sample[c])]
        if len(values) != 1 or self._named(vendors.SHIFT, texts):
            return [], []
        keys = [column for column in texts if self._splits_times(column)]
        return sorted(keys, key=lambda key: -self.sheet.sample[key].n_unique())[:1], values

    def _is_place(self, column: str, keys: list[str]) -> bool:
        is_id = ROW_ID.fullmatch(self.plain[column])
        return not is_id and self._is_text(column) and self._splits_times(column, *keys)

    def _pairs(self, rest: list[str]) -> list[Block]:
        if len(self.clocks) < 2 or self.reported or self.options.get("time"):
            return []
        if len({bool(vendors.SAMPLED.match(self.plain[c.column])) for c in self.clocks}) > 1:
            return []
        clocks = sorted(self.clocks, key=lambda clock: int(clock.column))
        kept = {int(c) for c in rest if not (self._is_spare(c) and is_blank(self.sheet.sample[c]))}
        edges = [int(clock.column) for clock in clocks]
        if not kept:
            return []
        # Values follow their times, unless the last column is times.
        follow = max(kept) > edges[-1] or min(kept) > edges[0]
        edges = [*edges, len(self.names)] if follow else [-1, *edges]
        spans = [range(left + 1, right) for left, right in pairwise(edges)]
        groups = [[*map(str, [n for n in span if n in kept] or span[:1])] for span in spans]
        if not all(groups) or any(n < edges[0] and self._is_text(str(n)) for n in kept):
            return []
        return [self._block(clock, group) for clock, group in zip(clocks, groups, strict=True)]

    def _is_spare(self, column: str) -> bool:
        return not self.names[column] or bool(_PAIR_SUFFIX.search(self.names[column]))

    def _wide(self, rest: list[str]) -> Block:
        block = self._block(self.clocks[0] if self.clocks else None, rest)
        block.reported = self.reported
        return block

    def _block(self, clock: Clock | None, columns: list[str]) -> Block:
        block = Block(clock, list(columns))
        for column in columns if clock else ():
            if judged := self._judged_by(column, block.values):
                block.quality[column] = judged
                block.values.remove(column)
        return block

    def _judged_by(self, column: str, columns: list[str]) -> list[str]:
        """The columns whose quality this one gives, if it is a quality column."""
        match = _QUALITY_NAME.fullmatch(self.names[column])
        if not match:
            return []
        others = [other for other in columns if other != column]
        codes, stem = self.sheet.sample[column], plain(match[1] or "")
        if stem:
            judged = [other for other in others if self._stems[other] == stem]
        elif len(others) == 1 or [*self.plain.values()].count(self.plain[column]) > 1:
            judged = [str(int(column) - 1)] if str(int(column) - 1) in others else others[:1]
        else:
            judged = (
                others
                if self.options.get("quality") or (codes.cast(pl.String) == "192").any()
                else []
            )
        is_sure = (
            stem
            or self.options.get("quality")
            or any(self.plain[c] in vendors.VALUE for c in judged)
        )
        if looks_like_quality(codes, good_share=0 if is_sure else 0.5):
            return judged
        # "Steam quality" may be a measurement, and "quality" alone a grade or a lab result.
        is_coded = codes.cast(pl.String).str.contains(r"^\s*-?\d+(\.0)?\s*$").all()
        return judged if is_coded and is_sure and match[2].lower() != "status" else []

    def _tag_names(self) -> dict[str, str]:
        tags, uses = {}, Counter([TIME, REPORTED])
        for block in self.blocks:
            judged = set(chain(*block.quality.values()))
            for column in block.values:
                name = self.names[column]
                is_paired = len(block.values) == 1 or (
                    self.shape == "pairs" and column == block.values[0]
                )
                if block.clock and is_paired and self.shape != "long":
                    name = self._pair_name(name, self.names[block.clock.column])
                elif column in judged:
                    name = _PAIR_SUFFIX.sub("", name) or name
                name = name or f"column_{int(column) + 1}"
                while uses[name]:
                    uses[name] += 1
                    name = f"{name} ({uses[name]})"
                uses[name] += 1
                tags[column] = name
        return tags

    def _pair_name(self, value: str, time: str) -> str:
        """A pair's tag may stand over its values, over its times, or over both."""
        stems = [_PAIR_SUFFIX.sub("", name) for name in (value, time)]
        stems[1] = "" if vendors.ONLY_TIME.fullmatch(plain(time)) else stems[1]
        if self.shape == "pairs" or stems[0] == stems[1] or not value:
            return stems[0] or stems[1] or value
        return value
