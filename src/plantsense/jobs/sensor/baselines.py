"""The rule by which a sensor is judged against its baselines, at the fit and afterwards."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.evaluation.significance import is_clear_gain
from plantsense.jobs.sensor.lab_rules import OutlierRule, is_rejected, robust_std
from plantsense.verdict import Level

LAST_RESULT = "last lab result"
AVERAGE = "average so far"
_USEFUL_ERROR_RATIO = 0.9  # to the baseline's error
_BATCHES = 50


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
        name = min(baselines, key=lambda name: rmse(baselines[name] - values))
        own, other = estimates - values, baselines[name] - values
        # Absolute errors, so that no one result decides. Neighbouring errors of an analyser are
        # correlated, so a batch of them counts as one.
        batches = np.arange(len(values)) * min(len(values), _BATCHES) // len(values)
        gains = np.bincount(batches, np.abs(other) - np.abs(own)) / np.bincount(batches)
        return cls(rmse(own), name, rmse(other), is_clear_gain(gains))

    @property
    def level(self) -> Level:
        if not self.rmse < self.baseline_rmse:
            return "bad"
        is_useful = self.rmse < _USEFUL_ERROR_RATIO * self.baseline_rmse
        return "good" if is_useful and self.is_significant else "doubtful"


def rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def gross_errors(values: np.ndarray, estimates: Iterable[np.ndarray]) -> np.ndarray:
    """The results that are far from those before, from those after, and from every estimate.

    Far is measured by the steps between results. A model's own errors play no part in that, so a
    model cannot improve its score by calling a result wrong. An estimate may be NaN.
    """
    if not (std := robust_std(np.diff(values)) / np.sqrt(2)):
        return np.zeros(len(values), bool)
    threes = np.lib.stride_tricks.sliding_window_view(np.pad(values, 3, "reflect"), 3)
    medians = np.sort(threes, axis=1)[:, 1]
    references = np.array([medians[:-4], medians[4:], *estimates])
    return is_rejected(OutlierRule().weight(np.fmin.reduce(np.abs(values - references)) / std))
