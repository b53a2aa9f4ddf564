"""What each tag should have read, and the suspects of each episode set against that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from plantsense.data.table import micros
from plantsense.jobs.monitor.charts.engine import ChartMonitor
from plantsense.jobs.monitor.evaluation import AlarmRecord, Trend
from plantsense.jobs.monitor.fitting import MonitorEngine
from plantsense.numerics.thinning import thin
from plantsense.runtime.block import Block
from plantsense.runtime.driver import Driver
from plantsense.runtime.frames import replay
from plantsense.runtime.limits import MISSING
from plantsense.runtime.outputs import Outputs
from plantsense.runtime.preprocessing import Preprocessor

_EPISODES = 10
_SUSPECTS = 3
_POINTS = 300
_FEWEST_ROWS_AROUND = 30


def expected_values(
    preprocessor: Preprocessor, engine: MonitorEngine, table: pl.DataFrame, tags: Sequence[str]
) -> dict[str, np.ndarray]:
    """For each of `tags`, what it should have read at each row of the table."""
    return _replay(preprocessor, _Expectations(engine, tags, with_readings=False), table)


def suspect_trends(
    preprocessor: Preprocessor,
    engine: MonitorEngine,
    table: pl.DataFrame,
    alarms: AlarmRecord,
) -> list[Trend]:
    """The leading suspects of the episodes that are still on, and of the longest."""
    ranked = sorted(alarms.episodes, key=lambda e: (e not in alarms.ongoing, e.start - e.end))
    shown = sorted(ranked[:_EPISODES], key=lambda episode: episode.start)
    pairs = [(episode, tag) for episode in shown for tag in episode.suspects[:_SUSPECTS]]
    if not pairs:
        return []
    tags, times = sorted({tag for _, tag in pairs}), micros(table["time"])
    columns, trends = (
        _replay(preprocessor, _Expectations(engine, tags, with_readings=True), table),
        [],
    )
    for episode, tag in pairs:
        around = max(
            (episode.end - episode.start) // 2, _FEWEST_ROWS_AROUND * preprocessor.period_micros
        )
        rows = slice(*np.searchsorted(times, [episode.start - around, episode.end + around + 1]))
        readings = np.where(columns[f"good {tag}"] == 1, columns[f"read {tag}"], np.nan)[rows]
        expected = columns[f"expected {tag}"][rows]
        before = (readings - expected)[times[rows] < episode.start]
        if isinstance(engine, ChartMonitor) and engine.charts.adaptation.drifts:
            # The monitor had followed the drift up to here.
            expected = expected + (np.nanmedian(before) if np.isfinite(before).any() else 0)
        kept = thin(readings, _POINTS)
        traces = times[rows][kept], readings[kept], expected[kept]
        trends.append(Trend(episode, tag, preprocessor.units.get(tag, ""), *traces))
    return trends


@dataclass
class _Expectations:
    """An engine whose outputs are a monitor's expected values."""

    engine: MonitorEngine
    tags: Sequence[str]
    with_readings: bool

    @property
    def names(self) -> list[str]:
        if not self.with_readings:
            return list(self.tags)
        return [f"{kind} {tag}" for kind in ("expected", "read", "good") for tag in self.tags]

    def start(self) -> Any:
        return self.engine.start()

    def restart(self, state: Any) -> None:
        self.engine.restart(state)

    def run(self, state: Any, block: Block) -> Outputs:
        chosen = [block.tags.index(tag) for tag in self.tags]
        cells = [self.engine.expect(state, block)]
        if self.with_readings:
            cells += [block.values, block.quality != MISSING]
        columns = dict(zip(self.names, np.hstack([c[:, chosen] for c in cells]).T, strict=True))
        return Outputs(columns, np.zeros(len(block), np.int8), np.full(len(block), "", object))


def _replay(
    preprocessor: Preprocessor, engine: _Expectations, table: pl.DataFrame
) -> dict[str, np.ndarray]:
    driver = Driver(replace(preprocessor, trained=None), engine, dict.fromkeys(engine.names, float))
    return replay(driver, table).columns
