"""The limits of a bank of charts, from their values on held-out rows."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.charts.bank import DOWN, UP
from plantsense.jobs.monitor.charts.drift import MovingMeans, follow
from plantsense.numerics.splits import consecutive_folds

_TAIL = 0.005  # of the rows, on each side
_SHORT_HISTORY = 100  # rows; limits from so few are doubled
_PARTS = 16
_ONE_EVENT = 3.0  # the most that one period can widen a limit by
_OTHER_SIDE = 0.5  # a limit is at least this share of the one on the other side
_TOLERANCE = 4.0  # standard errors of a spread, which is known from few rows if they move slowly
_MOST_TOLERANCE = 3.0
_RANGE_MARGIN = 1.5
_SMALLEST = 0.02  # standard deviations


class ChartQuantiles(NamedTuple):
    """One chart of every tag. The arrays by side are sides × tags."""

    centre: np.ndarray
    deviations: np.ndarray  # rows × tags, from the moving centre; zero where absent
    tails: np.ndarray  # by side
    calm_tails: np.ndarray  # by side, without the tag's wildest period
    tolerance: np.ndarray  # the factor that allows for what so few rows cannot show
    ranges: np.ndarray  # by side, from the fixed centre

    def calm_heights(self, two_sided: bool) -> np.ndarray:
        limits = self.calm_tails * self.tolerance
        heights = self.deviations / limits[UP]
        return np.maximum(heights, -self.deviations / limits[DOWN]) if two_sided else heights


def chart_quantiles(
    points: np.ndarray, two_sided: bool, centre_gain: float, false_alarms: float
) -> ChartQuantiles:
    """From a chart's values (rows × tags, NaN where absent). The centre moves by `centre_gain`."""
    absent = np.isnan(points)
    centre = np.zeros(points.shape[1])
    if not two_sided:
        centre += np.ma.median(np.ma.array(points, mask=absent), axis=0).filled(0)
    deviations = np.where(absent, 0, points - centre)
    ranges, offset = _RANGE_MARGIN * _tails(deviations), np.zeros(len(centre))
    if centre_gain:
        state = MovingMeans(
            np.median(deviations[: int(1 / centre_gain)], axis=0), 1 / centre_gain + offset
        )
        moving = follow(deviations, absent, centre_gain, ranges.max(axis=0), state)
        deviations = np.where(absent, 0, deviations - moving)
    tails, sizes = _tails(deviations), np.abs(deviations)
    calm = _tails(np.where(is_wildest(sizes > tails.min(axis=0), sizes), 0, deviations))
    tolerance = np.minimum(1 + _TOLERANCE / np.sqrt(_effective_rows(deviations)), _MOST_TOLERANCE)
    tolerance *= 1 + _SHORT_HISTORY / len(points)
    # From the tail that the rows can show to the one asked for, as for a normal distribution.
    tolerance *= NormalDist().inv_cdf(false_alarms / 2) / NormalDist().inv_cdf(_TAIL)
    tails = np.minimum(tails, _ONE_EVENT * calm)
    return ChartQuantiles(centre, deviations, tails, calm, tolerance, ranges)


def is_wildest(over: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each column, the rows of the three adjacent sixteenths with the largest excursions."""
    parts = consecutive_folds(len(sizes), _PARTS)
    totals = np.add.reduceat(over * sizes, np.searchsorted(parts, np.unique(parts)), axis=0)
    return np.abs(parts[:, None] - np.unique(parts)[totals.argmax(axis=0)]) <= 1


def _tails(deviations: np.ndarray) -> np.ndarray:
    low, high = np.quantile(deviations, [_TAIL, 1 - _TAIL], axis=0)
    tails = np.array([high, -low], float)
    return np.maximum(tails, np.maximum(_OTHER_SIDE * tails.max(axis=0), _SMALLEST))


def _effective_rows(points: np.ndarray) -> np.ndarray:
    """How many independent rows each column is worth, for estimating its variance."""
    sample = points[:: 1 + len(points) // 4096]
    count = len(sample)
    power = np.abs(np.fft.rfft(sample - sample.mean(axis=0), 2 * count, axis=0)) ** 2
    correlation = np.fft.irfft(power, axis=0)[:count]
    correlation /= correlation[0] + 1e-30
    correlation *= np.minimum.accumulate(correlation > 0, axis=0)
    return count / (2 * (correlation**2).sum(axis=0) - 1).clip(1)
