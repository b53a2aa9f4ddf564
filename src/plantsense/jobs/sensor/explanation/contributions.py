"""Why the estimate moved between two times: the part that is due to each tag, and to the lab."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from plantsense.data.table import TIME, Table, micros, zone_of
from plantsense.errors import PlantsenseError
from plantsense.jobs.sensor.engine import OnlineLearner, Posterior, SensorEngine
from plantsense.jobs.sensor.explanation.gains import collinearity_warning
from plantsense.jobs.sensor.influence import TagInfluence
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.runtime.driver import Driver
from plantsense.runtime.frames import replay, require_times
from plantsense.runtime.outputs import BAD
from plantsense.text import number, signed, text_table
from plantsense.times import Moment, format_time, parse_time

LAB_RESULTS = "(lab results)"
_ORDERS = 32
_SMALLEST_SHOWN = 0.02  # of the largest contribution


@dataclass(frozen=True)
class EstimateChange:
    """`contributions` has the columns tag, contribution, before and after, and sums to `change`."""

    before: float
    after: float
    contributions: pl.DataFrame
    cautions: tuple[str, ...]

    @property
    def change(self) -> float:
        return self.after - self.before

    def __str__(self) -> str:
        size = pl.col("contribution").abs()
        shown = self.contributions.filter(size >= _SMALLEST_SHOWN * size.max())
        rows = [
            (tag, signed(part), *("" if x is None else number(x, digits=4) for x in readings))
            for tag, part, *readings in shown.rows()
        ]
        before, after = number(self.before, digits=4), number(self.after, digits=4)
        parts = [
            f"The estimate went from {before} to {after} ({signed(self.change)}).",
            text_table(("", "contribution", "before", "after"), rows),
            "\n".join(self.cautions),
        ]
        return "\n\n".join(filter(None, parts))


class _RecordingLearner:
    """A learner that keeps the delayed inputs of the last row."""

    def __init__(self, learner: OnlineLearner) -> None:
        self._learner, self.delayed = learner, np.empty(0)

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        self.delayed = delayed[-1].copy()
        return self._learner.encode(delayed)

    def posterior(self, lab: LabBuffer) -> Posterior:
        return self._learner.posterior(lab)

    def __getattr__(self, name: str) -> object:
        return getattr(self._learner, name)


class _SensorAtRow(NamedTuple):
    time: int
    estimate: float
    delayed: np.ndarray
    readings: np.ndarray
    caution: str


def explain_change(
    driver: Driver, table: Table, start: Moment, end: Moment, influences: list[TagInfluence]
) -> EstimateChange:
    """`driver` has not run yet, and has been given the lab results."""
    engine = cast(SensorEngine, driver.engine)
    if not engine.period:
        raise PlantsenseError("This sensor is for samples without times; question it with what-if.")
    require_times(table)
    recorder, zone = _RecordingLearner(engine.learner), zone_of(table)
    driver.engine = replace(engine, learner=recorder)
    first, last = (
        _rows_until(table, time, driver.preprocessor.gap_micros) for time in (start, end)
    )
    if first >= last:
        raise PlantsenseError(f"There is no row after {start} and up to {end}.")

    def run(rows: pl.DataFrame) -> _SensorAtRow:
        output, time = replay(driver, rows).last(), int(micros(rows[TIME])[-1])
        moment, (reason,) = format_time(time, zone), output.reason
        if output.status.item() == BAD:
            raise PlantsenseError(f"There is no estimate at {moment} ({reason}).")
        readings = driver.state.preprocessor.held.values.copy()
        caution = reason and f"At {moment} the estimate is uncertain: {reason}."
        estimate = output.columns["estimate"].item()
        return _SensorAtRow(time, estimate, recorder.delayed, readings, caution)

    before = run(table[:first])
    after = run(table[first:last])
    parts = _shapley_values(engine, driver.state.engine.lab, before, after)
    rest = after.estimate - before.estimate - parts.sum()
    contributions = pl.DataFrame(
        {
            "tag": [*driver.preprocessor.tags, LAB_RESULTS],
            "contribution": np.r_[parts, rest],
            "before": [*before.readings.tolist(), None],
            "after": [*after.readings.tolist(), None],
        }
    ).sort(pl.col("contribution").abs(), descending=True, maintain_order=True)
    is_large = np.abs(parts) >= _SMALLEST_SHOWN * np.abs(parts).max()
    large = set(np.array(driver.preprocessor.tags)[is_large])
    warning = collinearity_warning([each for each in influences if each.tag in large])
    cautions = filter(None, [before.caution, after.caution, warning])
    return EstimateChange(before.estimate, after.estimate, contributions, tuple(cautions))


def _rows_until(table: Table, moment: Moment, longest_gap: int) -> int:
    times, zone = micros(table[TIME]), zone_of(table)
    time = parse_time(moment, zone)
    count = int(np.searchsorted(times, time, "right"))
    if not count or time - times[count - 1] > longest_gap:
        raise PlantsenseError(f"The data has no row at {format_time(time, zone)}.")
    return count


def _shapley_values(
    engine: SensorEngine, lab: LabBuffer, before: _SensorAtRow, after: _SensorAtRow
) -> np.ndarray:
    """Change the tags one by one, in many orders, and average what each adds."""
    count, posterior = engine.features.tag_count, engine.learner.posterior(lab)
    column_tags, random = engine.features.delays.column_tags(count), np.random.default_rng(0)
    orders = [random.permutation(count) for _ in range(_ORDERS // 2)]
    parts = np.zeros(count)
    # With each order reversed too, the result is exact for a quadratic model.
    for places in (*orders, *(count - 1 - each for each in orders)):
        is_changed = places[column_tags] < np.arange(count + 1)[:, None]
        encoded = engine.learner.encode(np.where(is_changed, after.delayed, before.delayed))
        estimates, _ = posterior.predict(np.full(count + 1, after.time), encoded)
        parts += np.diff(engine.scale.to_lab(estimates))[places] / _ORDERS
    return parts
