"""When a difference is more than chance would explain."""

import numpy as np

CLEARLY = 1.7  # standard errors: a one-sided test at about 5%


def is_clear_gain(gains: np.ndarray) -> bool:
    """A paired test: whether the mean of these independent gains is clearly above zero."""
    return len(gains) > 1 and bool(gains.mean() * np.sqrt(len(gains)) > CLEARLY * gains.std(ddof=1))
