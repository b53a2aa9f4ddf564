"""The units that a model learned, applied to newer plant data and lab sheets."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from plantsense.data.lab import find_tag
from plantsense.data.sentinels import blank_sentinels, is_surely_sentinel
from plantsense.data.table import Table
from plantsense.data.units import conversion
from plantsense.errors import PlantsenseError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LearnedUnits:
    """A unit that the model or the data does not declare is taken to be the same."""

    tags: Mapping[str, str]
    sentinels: Mapping[str, tuple[float, ...]]
    target: Mapping[str, str] = field(default_factory=dict)
    lab_inputs: Mapping[str, str] = field(default_factory=dict)

    def difference_from(self, other: "LearnedUnits") -> str:
        """Like "TI102 in °F and in °C", or empty if the two agree on every unit."""
        theirs = {**other.tags, **other.lab_inputs, **other.target}
        for name, unit in {**self.tags, **self.lab_inputs, **self.target}.items():
            if unit and theirs.get(name) and conversion(unit, theirs[name]) != (1, 0):
                return f"{name} in {unit} and in {theirs[name]}"
        return ""

    def convert_sheet(self, sheet: Table) -> Table:
        wanted = _by_column({**self.lab_inputs, **self.target}, sheet)
        return self._convert(sheet, wanted, announce=True)

    def convert_plant(self, pieces: Iterable[Table], sheet: Table | None = None) -> Iterator[Table]:
        """The target's column counts too, unless its results come from the sheet."""
        target = {} if sheet is not None and _by_column(self.target, sheet) else self.target
        for number, table in enumerate(pieces):
            wanted = {**self.tags, **_by_column(target, table)}
            yield self._convert(table, wanted, announce=number == 0)

    def _convert(self, table: Table, wanted: Mapping[str, str], *, announce: bool) -> Table:
        columns, units = [], dict(table.about.units)
        for tag, unit in wanted.items():
            given = units.get(tag)
            if not (unit and given) or given == unit or table.schema.get(tag) != pl.Float64:
                continue
            if (found := conversion(given, unit)) is None:
                raise PlantsenseError(
                    f"{tag!r} is in {given}, which cannot be converted to the model's {unit}; "
                    f"export it in {unit}, or give --ignore-units if the two mean the same."
                )
            if found != (1, 0):
                factor, offset = found
                columns.append(self._without_sentinels(table, tag) * factor + offset)
                units[tag] = unit
                if announce:
                    log.warning("Converted %s from %s to the model's %s.", tag, given, unit)
        if not columns:
            return table
        return Table.of(table.with_columns(columns), replace(table.about, units=units))

    def _without_sentinels(self, table: Table, tag: str) -> pl.Series:
        """Once converted, they would pass for readings."""
        values = blank_sentinels(table, {tag: self.sentinels.get(tag, ())})[tag]
        return values.set(pl.Series(is_surely_sentinel(values.to_numpy())), np.nan)


def _by_column(units: Mapping[str, str], table: Table) -> dict[str, str]:
    """The analyses that a table has, as it spells them."""
    found = {}
    for name, unit in units.items():
        with suppress(PlantsenseError):
            found[find_tag(name, table.columns)] = unit
    return found
