"""Made-up rows and lab results with the sensor's own answers, to test a copy of it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.jobs.sensor.delays import FilteredTags
from plantsense.jobs.sensor.equation.engine import EquationEngine
from plantsense.runtime.driver import Driver
from plantsense.runtime.outputs import Columns, Outputs
from plantsense.runtime.preprocessing import Preprocessor

_STEPS = 200  # more than the longest dead time
_LAB_DELAY, _LAB_INTERVAL = 5, 15  # steps
# In error limits: usual errors, a wrong result, and a lasting shift.
_LAB_ERRORS = np.array([0.1, -0.1, 0.2, 2.0, 0.1, -0.1, 1.6, 1.6, 1.5, 1.7])


class VectorResult(NamedTuple):
    """Steps count from zero."""

    sampled: int
    reported: int
    value: float


@dataclass(frozen=True)
class CheckVectors:
    times: np.ndarray
    readings: np.ndarray  # steps × inputs; NaN is a bad reading
    results: list[VectorResult]
    outputs: Outputs

    @classmethod
    def of(
        cls, preprocessor: Preprocessor, engine: EquationEngine, columns: Columns, as_of: int
    ) -> Self:
        count = _STEPS + int(cast(FilteredTags, engine.features.delays).lags.max())
        times = as_of + engine.period * np.arange(1, count + 1)
        readings = _readings(preprocessor, engine.features.scaler.scale, count)
        preprocessor = replace(preprocessor, trained=None, shutdown=None, uneven=None)

        def run(results: LabResults) -> Outputs:
            driver = Driver(preprocessor, engine, columns)
            driver.expect(results)
            return driver.feed(times, readings.copy())

        sampled, scale = _LAB_INTERVAL * np.arange(1, len(_LAB_ERRORS) + 1), engine.scale
        reported, estimates = sampled + _LAB_DELAY, run(LabResults()).columns["estimate"][sampled]
        errors = _LAB_ERRORS * engine.learner.bias_rule.error_limit
        values = _rounded(scale.to_lab(scale.to_model(estimates) + errors))
        results = map(VectorResult, sampled.tolist(), reported.tolist(), values.tolist())
        outputs = run(LabResults(times[sampled], times[reported], values))
        return cls(times, readings, list(results), outputs)


def _readings(preprocessor: Preprocessor, stds: np.ndarray, count: int) -> np.ndarray:
    """Noisy steps. Near the end, the first input is out of range, then bad, and then all are."""
    limits, random = preprocessor.limits, np.random.default_rng(0)
    levels = random.uniform(-1, 1, (count, len(stds)))[np.arange(count) // 20]
    readings = limits.median + stds * (levels + random.normal(0, 0.1, levels.shape))
    readings = _rounded(readings.clip(limits.low + 0.01 * stds, limits.high - 0.01 * stds))
    first = readings[:, 0]
    first[-40:-37], first[-30:-26] = _rounded(limits.high + stds)[0], np.nan
    readings[-15:-13] = np.nan
    return readings


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.char.mod("%.8g", values).astype(float)
