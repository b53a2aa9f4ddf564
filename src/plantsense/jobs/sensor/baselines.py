"""The rule by which a sensor is judged against its baselines, at the fit and afterwards.

A sensor that did not pass is judged again at each result of an analyser, so the loops are compiled.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.evaluation.significance import is_clear_gain
from plantsense.jobs.sensor.lab_rules import OutlierRule
from plantsense.numerics.compiled import compiled, inlined
from plantsense.numerics.scaling import robust_std
from plantsense.verdict import Level

LAST_RESULT = "last lab result"
AVERAGE = "average so far"
_USEFUL_ERROR_RATIO = 0.9  # to the baseline's error
_BATCHES = 50
# The distance, in standard deviations, from which an `OutlierRule` rejects a result.
_GROSS_FROM = OutlierRule.threshold / math.sqrt(1 - OutlierRule.rejected_from)


@dataclass(frozen=True)
class BaselineTest:
    """A sensor's error beside that of the better baseline, on the same results."""

    rmse: float
    baseline: str
    baseline_rmse: float
    is_significant: bool

    @classmethod
    def of(
        cls, values: np.ndarray, estimates: np.ndarray, baselines: Mapping[str, np.ndarray]
    ) -> Self:
        rmses = {name: rmse(each - values) for name, each in baselines.items()}
        name = min(rmses, key=rmses.__getitem__)
        own, other = estimates - values, baselines[name] - values
        return cls(rmse(own), name, rmses[name], is_clear_gain(_batch_gains(own, other)))

    @property
    def level(self) -> Level:
        if not self.rmse < self.baseline_rmse:
            return "bad"
        is_useful = self.rmse < _USEFUL_ERROR_RATIO * self.baseline_rmse
        return "good" if is_useful and self.is_significant else "doubtful"


def rmse(errors: np.ndarray) -> float:
    return math.sqrt(np.vdot(errors, errors) / errors.size)


@compiled
def _batch_gains(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """By how much the `own` errors are smaller than the `other` ones, in batches.

    Absolute errors, so that no one result decides. Neighbouring errors of an analyser are
    correlated, so a batch of them counts as one.
    """
    count = min(len(own), _BATCHES)
    sums, sizes = np.zeros(count), np.zeros(count)
    for result in range(len(own)):
        batch = result * count // len(own)
        sums[batch] += abs(other[result]) - abs(own[result])
        sizes[batch] += 1
    return sums / sizes


def gross_errors(values: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """The results that are far from those before, from those after, and from every estimate.

    Far is measured by the steps between results. A model's own errors play no part in that, so a
    model cannot improve its score by calling a result wrong. `estimates` has a row for each
    model, and may hold NaN.
    """
    if not (std := robust_std(values[1:] - values[:-1]) / math.sqrt(2)):
        return np.zeros(len(values), bool)
    return _distances(values, estimates) >= _GROSS_FROM * std


@compiled
def _distances(values: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """From each result to the nearest of: the estimates, and the median of three on each side."""
    last, distances = len(values) - 1, np.full(len(values), np.inf)
    for result, value in enumerate(values):
        for side in (-1, 1):
            a = values[_reflected(result + side, last)]
            b = values[_reflected(result + 2 * side, last)]
            c = values[_reflected(result + 3 * side, last)]
            median = max(min(a, b), min(max(a, b), c))
            distances[result] = min(distances[result], abs(value - median))
        for model in range(len(estimates)):
            distances[result] = np.fmin(distances[result], abs(value - estimates[model, result]))
    return distances


@inlined
def _reflected(position: int, last: int) -> int:
    """A position beyond either end is mirrored there."""
    return abs(last - abs(last - abs(position)))
