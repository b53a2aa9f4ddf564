"""The scale on which a sensor models its quality."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class QualityScale:
    """Learners and stored results use the model's scale. Users see only lab units.

    `low` and `high` are the physical range, in lab units.
    """

    low: float = -np.inf
    high: float = np.inf
    is_log: bool = False
    log_floor: float = 0.0  # stands for a result of zero, which has no logarithm

    def allows(self, results: np.ndarray | float) -> np.ndarray:
        return np.logical_and(self.low <= results, results <= self.high)

    def to_model(self, results: np.ndarray | float) -> np.ndarray:
        if not self.is_log:
            return np.asarray(results)
        return np.log(np.where(np.less_equal(results, 0), self.log_floor, results))

    def to_lab(self, estimates: np.ndarray) -> np.ndarray:
        values = np.exp(estimates) if self.is_log else estimates
        return np.minimum(np.maximum(values, self.low), self.high)
