"""The test that goes on as a sensor runs, if it did not pass the test at its fit."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantsense.jobs.sensor.baselines import AVERAGE, LAST_RESULT, BaselineTest, gross_errors
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.sensor.scale import QualityScale

BASELINES = LAST_RESULT, AVERAGE


class ScoredResult(NamedTuple):
    """A lab result, and what the sensor and each baseline said at its sample time."""

    sampled: int
    value: float
    estimate: float
    baselines: dict[str, float]


@dataclass
class ValidationState:
    results: list[ScoredResult] = field(default_factory=list)
    is_passed: bool = False


@dataclass(frozen=True)
class OnlineValidation:
    """The rule of the verdict, applied to the latest results."""

    reason: str  # of each row, while the sensor does not pass
    fewest_results: int = 20
    window: int = 200

    def add(self, state: ValidationState, result: ScoredResult) -> None:
        results = sorted([*state.results, result], key=lambda each: each.sampled)
        self._judge(state, results[-self.window :])

    def correct(self, state: ValidationState, sampled: int, value: float) -> None:
        """NaN withdraws the result."""
        results = [r._replace(value=value) if r.sampled == sampled else r for r in state.results]
        self._judge(state, [each for each in results if np.isfinite(each.value)])

    def _judge(self, state: ValidationState, results: list[ScoredResult]) -> None:
        state.results, state.is_passed = results, False
        if len(results) < self.fewest_results:
            return
        values = np.array([each.value for each in results])
        estimates = np.array([each.estimate for each in results])
        kept = ~gross_errors(values, [estimates])
        baselines = {n: np.array([each.baselines[n] for each in results])[kept] for n in BASELINES}
        state.is_passed = BaselineTest.of(values[kept], estimates[kept], baselines).level == "good"


def baseline_estimates(lab: LabBuffer, scale: QualityScale) -> dict[str, float]:
    """Like the sensor, the baselines do not use the results that are set aside."""
    sampled, values = lab.sampled[~lab.rejected], scale.to_lab(lab.values[~lab.rejected])
    return {LAST_RESULT: values[sampled.argmax()], AVERAGE: values.mean()}
