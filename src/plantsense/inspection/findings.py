"""What a table holds, and what is wrong with it, tag by tag."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from plantsense.data.grid import PATIENCE, is_regular, on_grid, period_of
from plantsense.data.periods import Period, mask_of, periods_of, runs_of
from plantsense.data.ramps import ramp_runs
from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.shutdowns import shutdown_runs
from plantsense.data.stretches import frozen_runs
from plantsense.data.table import REPORTED, TIME, Source, Table, micros, tags_of, zone_of
from plantsense.data.tags import why_unusable
from plantsense.durations import MICROSECOND, format_duration
from plantsense.inspection.report import data_page
from plantsense.io.reading import as_table
from plantsense.reports.page import Page
from plantsense.reports.reportable import Reportable
from plantsense.text import counted, listed

_MOST_STATES = 100


@dataclass
class TagFacts:
    """`periods` have the reasons "bad", "gap", "frozen" and "ramp"."""

    name: str
    unit: str = ""
    description: str = ""
    readings: int = 0  # bad ones too
    low: float | None = None
    median: float | None = None
    high: float | None = None
    states: dict[str, int] = field(default_factory=dict)  # of a text tag, commonest first
    bad: dict[str, int] = field(default_factory=dict)  # by cause, sentinels among them
    sentinels: tuple[float, ...] = ()
    periods: list[Period] = field(default_factory=list)
    unusable: str | None = None  # why `fit` would leave it out

    @property
    def bad_share(self) -> float:
        return sum(self.bad.values()) / max(self.readings, 1)

    def remarks(self, zone: str | None = None) -> list[str]:
        said = [f"left out as {self.unusable}"] if self.unusable else []
        if self.states:
            many = ", ".join([*self.states][:5]) + " and many more"
            is_whole = len(self.states) < _MOST_STATES
            said.append(f"text: {listed([*self.states], 5) if is_whole else many}")
        elif self.low is not None and self.low == self.high and self.readings > 1:
            said.append("constant")
        if self.bad:
            said.append("bad: " + listed([f"{cause} ×{n:,}" for cause, n in self.bad.items()], 3))
        for reason, noun in (("gap", "gap"), ("frozen", "frozen spell"), ("ramp", "ramp")):
            if found := [period for period in self.periods if period.reason == reason]:
                longest = max(found, key=lambda period: period.end - period.start)
                which = ", the longest" if len(found) > 1 else ""
                said.append(f"{counted(len(found), noun)}{which} {longest.describe(zone)}")
        return said


@dataclass
class Inspection(Reportable):
    rows: int
    tags: list[TagFacts]
    sources: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    span: Period | None = None
    zone: str | None = None
    period: timedelta | None = None
    regular: bool = True
    gaps: list[Period] = field(default_factory=list)
    shutdowns: list[Period] = field(default_factory=list)
    table: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False, compare=False)

    def summary(self) -> str:
        lines = [self._headline(), *(f"  {note}" for note in self.notes)]
        for noun, periods in (("gap", self.gaps), ("likely shutdown", self.shutdowns)):
            if periods:
                spans = listed([period.describe(self.zone) for period in periods], 5)
                lines.append(f"{counted(len(periods), noun)}: {spans}.")
        return "\n".join([*lines, "", *self._tag_lines()])

    def page(self) -> Page:
        return data_page(self)

    def _headline(self) -> str:
        line = f"{counted(self.rows, 'row')} of {counted(len(self.tags), 'tag')}"
        if self.span:
            line += f", {self.span.describe(self.zone)}"
        if self.period:
            how = "every" if self.regular else "irregular, about every"
            line += f", {how} {format_duration(self.period)}"
        return line + "."

    def _tag_lines(self) -> list[str]:
        rows = [["tag", "unit", "readings", "lowest", "median", "highest", "bad", ""]]
        for tag in self.tags:
            figures = ["" if x is None else f"{x:z.5g}" for x in (tag.low, tag.median, tag.high)]
            remarks = "; ".join(filter(None, [tag.description, *tag.remarks(self.zone)]))
            rows.append(
                [tag.name, tag.unit, f"{tag.readings:,}", *figures, f"{tag.bad_share:.1%}", remarks]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        sides = "<<>>>>><"
        lines = ["  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip() for row in rows]
        # A cell's own control characters must not reach the terminal.
        return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def inspect(data: Source) -> Inspection:
    """How a file or frame was understood, and what is wrong with each tag."""
    table = as_table(data)
    sentinels = find_sentinels(table)
    clean = blank_sentinels(table, sentinels)
    tags = [_facts(table, clean[tag], sentinels.get(tag, ())) for tag in tags_of(table)]
    found = Inspection(table.height, tags, table.about.sources, table.about.notes, table=clean)
    if TIME in table.columns and table.height:
        times = micros(table[TIME])
        found.span, found.zone = Period(int(times[0]), int(times[-1]), ""), zone_of(table)
        if times[0] < times[-1] and REPORTED not in table.columns:
            _add_periods(found, clean)
    return found


def _facts(table: Table, column: pl.Series, sentinels: tuple[float, ...]) -> TagFacts:
    about, name = table.about, column.name
    facts = TagFacts(
        name, about.units.get(name, ""), about.descriptions.get(name, ""), column.count()
    )
    facts.unusable = why_unusable(column)
    if column.dtype == pl.String:
        facts.states = dict(Counter(column.drop_nulls()).most_common(_MOST_STATES))
        return facts
    values = column.to_numpy()
    good = values[np.isfinite(values)]
    if len(good):
        facts.low, facts.median, facts.high = map(float, (good.min(), np.median(good), good.max()))
    causes = Counter(
        {f"sentinel {value:g}": int((table[name] == value).sum()) for value in sentinels}
    )
    # The causes were counted before repeated rows were dropped.
    for cause, count in [*about.bad.get(name, {}).items(), ("no value", facts.readings)]:
        causes[cause] += min(count, facts.readings - len(good) - causes.total())
    facts.bad, facts.sentinels = dict((+causes).most_common()), sentinels
    return facts


def _add_periods(found: Inspection, table: Table) -> None:
    found.period, found.regular = period_of(table), is_regular(table)
    even = table if found.regular else on_grid(table, found.period)
    times = micros(even[TIME])
    breaks = np.flatnonzero(np.diff(times) > PATIENCE * found.period // MICROSECOND)
    found.gaps = [Period(int(times[row]), int(times[row + 1]), "gap") for row in breaks]
    numeric = [tag for tag in found.tags if even[tag.name].dtype == pl.Float64]
    stops = shutdown_runs([even[tag.name].to_numpy() for tag in numeric if not tag.unusable])
    found.shutdowns = periods_of(stops, times, "shutdown")
    stopped = mask_of(stops, len(times))
    for tag in numeric:
        column = even[tag.name]
        silent = column.is_null().to_numpy() if column.null_count() else np.zeros(len(times), bool)
        running = np.where(stopped, np.nan, column.to_numpy())
        for reason, runs in (
            ("bad", runs_of(np.isnan(column.to_numpy()) & ~silent)),
            ("gap", _silences(silent)),
            ("frozen", frozen_runs(running)),
            ("ramp", ramp_runs(running)),
        ):
            tag.periods += periods_of(runs, times, reason)


def _silences(silent: np.ndarray) -> np.ndarray:
    """Stretches with nothing recorded, beyond what is usual for a tag such as a lab column."""
    steps = np.diff(np.flatnonzero(~silent))
    runs = runs_of(silent)
    return runs[runs[:, 1] - runs[:, 0] >= PATIENCE * np.median(steps)] if len(steps) else runs[:0]
