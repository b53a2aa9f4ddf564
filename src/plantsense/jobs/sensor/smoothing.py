"""The slow part of a series of errors."""

import numpy as np


def running_mean(errors: np.ndarray) -> np.ndarray:
    """Centred, over about a twelfth of the series and at least nine values."""
    reach, rows = max(len(errors) // 24, 4), np.arange(len(errors))
    first, end = (rows - reach).clip(min=0), (rows + reach + 1).clip(max=len(errors))
    sums = np.r_[0, errors.cumsum()]
    return (sums[end] - sums[first]) / (end - first)
