"""The trends in view, as the charts that the reports use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.table import TIME, Table, tags_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.inspection.examining import positions_of
from plantsense.numerics.thinning import thin
from plantsense.reports.chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Chart,
    Panel,
    named_ticks,
)
from plantsense.times import from_micros, parse_time
from plantsense.workbench.periods import skipped
from plantsense.workbench.previews import FINDINGS
from plantsense.workbench.selected import ChosenData

COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, "#17a2b8", "#c9a100", "#d65db1", "#8c6d4f", "#6b8e23")
Layout = Literal["stack", "overlay", "scatter"]
_HEADING = 24  # pixels above each panel, where the page writes the tag's name
_LOWEST_PANEL = 16
_PIXELS_A_TICK = 22
_SINGLE_ROWS = 150  # in view, up to which each is marked
_MOST_POINTS = 10_000  # of all trends together, for the browser to draw them at once
_FEW_POINTS = 2000
_MOST_STATES = 8
_SCATTER_CELLS = 110  # along each axis; one point is drawn for each cell that has any


@dataclass(frozen=True)
class TagTrend:
    """One tag's readings. A text tag has the number of each of its `states`."""

    name: str
    unit: str
    x: np.ndarray
    y: np.ndarray
    is_lab: bool = False
    states: Sequence[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: Table, name: str, is_lab: bool = False) -> Self:
        if name not in table.columns or name == TIME:
            raise unknown_name("tag", name, tags_of(table))
        alone = Table.of(pl.DataFrame(table[name]), table.about)
        column, x = blank_sentinels(alone, find_sentinels(alone))[name], positions_of(table)
        if column.has_nulls():
            x, column = x[column.is_not_null().to_numpy()], column.drop_nulls()
        states: list[str] = []
        if column.dtype == pl.String:
            commonest = column.alias("state").value_counts().sort("count", "state", descending=True)
            states = sorted(commonest["state"].head(_MOST_STATES))
            column = column.replace_strict(states, range(len(states)), default=len(states))
            states += ["other"] * (commonest.height > _MOST_STATES)
        unit = table.about.units.get(name, "")
        return cls(name, unit, x, column.cast(pl.Float64).to_numpy(), is_lab, states)

    def between(self, start: int, end: int, beyond: int = 0) -> Self:
        """With `beyond` more readings on each side, so that a line runs to the edges."""
        first, stop = np.searchsorted(self.x, [start, end + 1])
        rows = slice(max(first - beyond, 0), stop + beyond)
        return replace(self, x=self.x[rows], y=self.y[rows])

    def at(self, x: np.ndarray) -> np.ndarray:
        """The latest reading at each position."""
        rows = np.searchsorted(self.x, x, "right") - 1
        return np.r_[self.y, np.nan][np.where(x <= self.x[-1:].max(initial=0), rows, -1)]

    @property
    def extent(self) -> tuple[float, float]:
        finite = self.y[np.isfinite(self.y)]
        return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)


@dataclass(frozen=True)
class TrendView:
    """`tags` are names, each after `tag:` or `lab:`. `start` and `end` are on the page's clock."""

    data: ChosenData
    tags: Sequence[str]
    start: float
    end: float
    width: int
    height: int

    def figure(self, layout: Layout) -> dict[str, Any]:
        """With `lanes`, which tell the page what to write above each panel."""
        if not 0 < len(self.tags) <= len(COLOURS):
            raise PlantsenseError(f"Show from 1 to {len(COLOURS)} tags at a time.")
        points = min(2 * self.width, _MOST_POINTS // len(self.tags))
        chart = Chart("", zone=self.data.zone, points=points, between=_HEADING)
        chart.x_title = "" if self.data.has_times else "Row"
        shown = [*map(self._readings, self.tags)]
        draw = {"stack": self._stack, "overlay": self._overlay, "scatter": self._scatter}[layout]
        lanes = draw(chart, shown)
        return {"figure": chart.compact_figure(), "lanes": lanes}

    def _stack(self, chart: Chart, shown: list[TagTrend]) -> list[dict[str, Any]]:
        lanes = []
        for readings, colour in zip(shown, COLOURS, strict=False):
            panel = self._panel(chart, len(shown))
            lanes.append(self._draw(panel, readings.between(*self._period, 1), colour))
            self._shade(panel, readings)
            if readings.states:
                panel.name_levels(readings.states)
        return lanes

    def _overlay(self, chart: Chart, shown: list[TagTrend]) -> list[dict[str, Any]]:
        """Tags of one unit share their scale. Others are each stretched over the panel."""
        panel, lanes = self._panel(chart, 1), list[dict[str, Any]]()
        is_one_unit = len({each.unit for each in shown}) == 1 and (shown[0].unit or len(shown) == 1)
        if not is_one_unit:
            panel.y_axis |= {"ticksuffix": "%", "range": [-4, 104]}
        # From the last to the first, so that lab results lie on top.
        for readings, colour in reversed([*zip(shown, COLOURS, strict=False)]):
            readings = readings.between(*self._period, 1)
            low, high = readings.extent
            offset, scale = (0.0, 1.0) if is_one_unit else (low, (high - low) / 100 or 1.0)
            lane = self._draw(panel, replace(readings, y=(readings.y - offset) / scale), colour)
            lanes.insert(0, lane | {"offset": offset, "scale": scale})
        self._shade(panel)
        return lanes

    def _scatter(self, chart: Chart, shown: list[TagTrend]) -> list[dict[str, Any]]:
        """The first tag against the last. A lab result goes with the reading at its sample time."""
        up, across = shown[0], shown[-1]
        chart.x_title, chart.points = f"{across.name} {across.unit}", 2 * _SCATTER_CELLS**2
        times = min(up, across, key=lambda each: len(each.x)).between(*self._period).x
        x, y = across.at(times), up.at(times)
        panel, is_left_out = self._panel(chart, 1), self._is_left_out(times)
        for rows, colour in ((is_left_out, GREY), (~is_left_out, BLUE)):
            kept = _one_per_cell(x, y, rows)
            panel.dots(
                "", x[kept], y[kept], colour, size=6 if len(times) < _FEW_POINTS else 4, opacity=0.7
            )
        if up.states:
            panel.name_levels(up.states)
        if across.states:
            chart.x_axis |= named_ticks(across.states)
        return []

    def _panel(self, chart: Chart, count: int) -> Panel:
        panel = chart.panel("", max(self.height // count - _HEADING, _LOWEST_PANEL))
        panel.y_axis["nticks"] = min(max(panel.height // _PIXELS_A_TICK + 2, 3), 9)
        return panel

    def _draw(self, panel: Panel, readings: TagTrend, colour: str) -> dict[str, Any]:
        x, y = readings.x, readings.y
        trace = sum(len(each.traces) for each in panel.chart.panels) if len(x) else None
        is_line = self.data.has_times and not readings.is_lab
        if is_line and (readings.states or self._sampling(readings) == "on change"):
            rows = thin(y, panel.chart.points)
            panel.steps("", x[rows], y[rows], np.empty(0, int), colour, 1.5)
        elif is_line:
            panel.line("", x, y, colour, width=1.2)
        if not is_line:
            outline = {"color": "white", "width": 1 if len(x) <= 2 * _SINGLE_ROWS else 0}
            panel.dots("", x, y, colour, line=outline, opacity=1)
        elif len(x) <= _SINGLE_ROWS:
            panel.dots("", x, y, colour, size=5)
        lane = {"colour": colour, "panel": panel.number, "trace": trace}
        return lane | {"states": readings.states, "offset": 0, "scale": 1}

    def _shade(self, panel: Panel, readings: TagTrend | None = None) -> None:
        """Findings show once the inspection is done; the trends do not wait for it."""
        panel.spans("", self._in_view(self.data.unmet_condition()), GREY)
        if found := self.data.plant.worked_out.ready(FINDINGS):
            panel.spans("", self._in_view(found.shutdowns), PURPLE)
        if (tag := self._findings(readings)) and tag.periods:
            panel.spans("", self._in_view(np.vstack([*tag.periods.values()])), RED)

    def _findings(self, readings: TagTrend | None) -> Any:
        found = self.data.plant.worked_out.ready(FINDINGS)
        if found is None or readings is None or readings.is_lab:
            return None
        return next((tag for tag in found.tags if tag.name == readings.name), None)

    def _sampling(self, readings: TagTrend) -> str:
        return getattr(self._findings(readings), "sampling", "")

    def _is_left_out(self, x: np.ndarray) -> np.ndarray:
        by_time = (period for _, _, period in skipped(self.data))
        periods = np.vstack([self.data.unmet_condition(), *by_time])
        starts, ends = np.sort(periods, axis=0).T
        return np.searchsorted(starts, x, "right") > np.searchsorted(ends, x)

    def _in_view(self, periods: np.ndarray) -> np.ndarray:
        start, end = self._period
        return periods[(periods[:, 1] >= start) & (periods[:, 0] <= end)].clip(start, end)

    @cached_property
    def _period(self) -> tuple[int, int]:
        return self._position(self.start), self._position(self.end)

    def _position(self, on_clock: float) -> int:
        if not self.data.has_times:
            return round(on_clock)
        return parse_time(from_micros(round(1000 * on_clock)), self.data.zone)

    def _readings(self, key: str) -> TagTrend:
        source, _, name = key.partition(":")
        data = self.data
        if source == "lab" and data.lab is not None:
            return TagTrend.of(data.lab, name, is_lab=True)
        if name in data.formulas:
            return TagTrend.of(data.by_formulas().table, name)
        return TagTrend.of(data.plant.table, name)


def _one_per_cell(x: np.ndarray, y: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Of very many points, one for each place that has any, so that no stray one is lost."""
    rows = np.flatnonzero(chosen & np.isfinite(x + y))
    if len(rows) <= _SCATTER_CELLS**2 // 2:
        return rows
    across, up = (
        ((each - each.min()) / (np.ptp(each) or 1) * (_SCATTER_CELLS - 1)).astype(int)
        for each in (x[rows], y[rows])
    )
    last_in_cell = np.full(_SCATTER_CELLS**2, -1)
    last_in_cell[across * _SCATTER_CELLS + up] = rows
    return last_in_cell[last_in_cell >= 0]
