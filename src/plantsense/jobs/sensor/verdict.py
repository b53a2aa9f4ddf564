"""Whether a soft sensor passed its test."""

from typing import TYPE_CHECKING

import numpy as np

from plantsense.evaluation.significance import is_clear_gain
from plantsense.text import counted, number
from plantsense.verdict import Verdict

if TYPE_CHECKING:
    from plantsense.jobs.sensor.evaluation import SensorEvaluation

_USEFUL_ERROR_RATIO = 0.9  # to the baseline's error
_BATCHES = 50


def judge(result: "SensorEvaluation") -> Verdict:
    baseline, count = result.baseline, len(result.values)
    own, other = number(result.rmse, result.unit), number(baseline.rmse, result.unit)
    tested = f"on {counted(count, 'later lab result')}"
    if not result.rmse < baseline.rmse:
        words = f"no better than the {baseline.name} {tested} (RMSE {own} against {other})"
        return Verdict("bad", f"Do not use: the sensor is {words}.")
    # Absolute errors, so that no one result decides.
    gains = np.abs(result.predictions[baseline.name] - result.values) - np.abs(result.errors)
    # Neighbouring errors of an analyser are correlated, so a batch of them counts as one.
    gains = np.array([batch.mean() for batch in np.array_split(gains, min(count, _BATCHES))])
    gain = f"RMSE {own}, {1 - result.rmse / baseline.rmse:.0%} less than the {baseline.name}"
    if result.rmse < _USEFUL_ERROR_RATIO * baseline.rmse and is_clear_gain(gains):
        return Verdict("good", f"The sensor estimates {result.target} with {gain}, {tested}.")
    return Verdict("doubtful", f"Unproven: {gain}, but {tested} that is too little to rely on.")
