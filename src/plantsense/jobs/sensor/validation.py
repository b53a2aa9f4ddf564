"""The test that goes on as a sensor runs, if it did not pass the test at its fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantsense.jobs.sensor.baselines import AVERAGE, LAST_RESULT, BaselineTest, gross_errors
from plantsense.jobs.sensor.lab_buffer import LabBuffer, inserted
from plantsense.jobs.sensor.scale import QualityScale

BASELINES = LAST_RESULT, AVERAGE


class ScoredResults(NamedTuple):
    """Lab results by sample time, and what the sensor and each baseline said at that time."""

    sampled: np.ndarray = np.empty(0, np.int64)
    values: np.ndarray = np.empty(0)
    estimates: np.ndarray = np.empty(0)
    last_results: np.ndarray = np.empty(0)
    averages: np.ndarray = np.empty(0)

    def take(self, rows: np.ndarray | slice) -> "ScoredResults":
        return ScoredResults(*[column[rows] for column in self])


@dataclass
class ValidationState:
    results: ScoredResults = field(default_factory=ScoredResults)
    is_passed: bool = False


@dataclass(frozen=True)
class OnlineValidation:
    """The rule of the verdict, applied to the latest results."""

    reason: str  # of each row, while the sensor does not pass
    fewest_results: int = 20
    window: int = 200

    def add(
        self,
        state: ValidationState,
        sampled: int,
        value: float,
        row: Mapping[str, np.ndarray],
        scale: QualityScale,
    ) -> None:
        """`row` is what was stored of the row at the sample time. `judge` then takes it in."""
        said = scale.to_lab(row["estimate"]), row[LAST_RESULT], row[AVERAGE]
        new: tuple[float | np.ndarray, ...] = sampled, value, *said
        place = int(state.results.sampled.searchsorted(sampled, "right"))
        columns = zip(state.results, new, strict=True)
        longer = [inserted(old, place, cell)[-self.window :] for old, cell in columns]
        state.results = ScoredResults(*longer)

    def correct(self, state: ValidationState, sampled: int, value: float) -> None:
        """NaN withdraws the result."""
        values = np.where(state.results.sampled == sampled, value, state.results.values)
        state.results = state.results._replace(values=values).take(np.isfinite(values))
        self.judge(state)

    def judge(self, state: ValidationState) -> None:
        results, state.is_passed = state.results, False
        if len(results.values) < self.fewest_results:
            return
        if np.count_nonzero(gross := gross_errors(results.values, results.estimates[None])):
            results = results.take(~gross)
        baselines = {LAST_RESULT: results.last_results, AVERAGE: results.averages}
        test = BaselineTest.of(results.values, results.estimates, baselines)
        state.is_passed = test.level == "good"


def baseline_estimates(lab: LabBuffer, scale: QualityScale) -> dict[str, float]:
    """Like the sensor, the baselines do not use the results that are set aside."""
    accepted = ~lab.rejected
    sampled, values = lab.sampled[accepted], scale.to_lab(lab.values[accepted])
    return {LAST_RESULT: values[sampled.argmax()], AVERAGE: values.sum() / len(values)}
