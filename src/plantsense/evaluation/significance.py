"""When a difference is more than chance would explain."""

import numpy as np

from plantsense.evaluation.losses import BATCHES, LossSeries

CLEARLY = 1.7  # standard errors: a one-sided test at about 5%


def is_clear_gain(gains: np.ndarray) -> bool:
    """A paired test: whether the mean of these independent gains is clearly above zero."""
    if (count := len(gains)) < 2:
        return False
    deviations = gains - (mean := gains.sum() / count)  # `std` takes three times as long.
    return bool(mean > CLEARLY * np.sqrt(deviations.dot(deviations) / (count - 1) / count))


def has_lower_losses(new: LossSeries, old: LossSeries) -> bool:
    """A paired test over a few long batches, since the losses are autocorrelated."""
    # Finer bins nest in coarser ones, so both series can be cut at the same moments.
    coarse = min(np.unique(old.times), np.unique(new.times), key=len)
    cuts = np.array([part[0] for part in np.array_split(coarse, min(BATCHES, len(coarse)))][1:])
    then, now = (
        np.bincount(np.searchsorted(cuts, t.times, "right"), t.weights * t.losses, len(cuts) + 1)
        for t in (old, new)
    )
    # Roots, so that the batch with the worst upset does not decide alone.
    return is_clear_gain(np.sqrt(then) - np.sqrt(now))
