"""The period at which a model steps, from the spacing of its training rows."""

import numpy as np
import polars as pl

from plantsense.data.grid import GAP_INTERVALS, even_step, round_step
from plantsense.numerics.resampling import OWN_RATE, UnevenRows


def spacing_of(times: np.ndarray) -> tuple[int, UnevenRows | None]:
    """The period in microseconds, and for uneven rows the intervals that count as one period."""
    intervals = np.diff(times)
    even = even_step(intervals)
    if even and np.mean(intervals > GAP_INTERVALS * even) > 0.1:
        even = None  # Small groups of samples are no runs of an even clock.
    if even and np.mean(intervals <= OWN_RATE * even) <= 0.01:
        return even, None
    usual = intervals[intervals <= GAP_INTERVALS * (even or np.quantile(intervals, 0.9))]
    period = even or _two_digits(usual.mean())
    # As the resampler does, the running mean starts at the period.
    smoothed = pl.Series(np.r_[period, usual]).ewm_mean(alpha=UnevenRows.smoothing, adjust=False)
    fastest = np.quantile(smoothed.to_numpy(), 0.01) / 3
    return period, UnevenRows(int(fastest), int(1.25 * np.quantile(usual, 0.99)))


def exact_period(times: np.ndarray) -> int:
    """A period so short that each interval between uneven rows is nearly a whole number of them."""
    intervals = np.diff(times)
    short, long = np.quantile(intervals, [0.1, 0.99])
    return even_step(intervals) or round_step(max(short, long / GAP_INTERVALS))


def _two_digits(micros: float) -> int:
    """Rounded in the largest unit that fits: days, hours, minutes, seconds or microseconds."""
    unit = next(size for size in (86_400e6, 3600e6, 60e6, 1e6, 1) if micros >= size)
    return round(float(f"{micros / unit:.2g}") * unit)
