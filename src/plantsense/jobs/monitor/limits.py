"""Every chart of every tag gets a limit of its own, from rows held out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.jobs.monitor.alarms import AlarmRule, calibrate, evidence
from plantsense.jobs.monitor.history import FOLDS

PARTS = 2 * FOLDS
_MARGIN = 1.3
_WIDENING_FOR_ONE_EVENT = 1.5
_WIDENING_FOR_MANY = 3.0


@dataclass(frozen=True)
class Bounds:
    """One chart's centre and limit for each tag, and how high it went in each fold held out."""

    centre: np.ndarray
    limit: np.ndarray
    floor: np.ndarray
    heights: np.ndarray
    worst: np.ndarray

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        parts: np.ndarray,
        good: np.ndarray,
        upwards: bool,
        floor: np.ndarray,
        false_alarms: float,
    ) -> Self:
        """The larger of Student's limit and a margin over the peaks that recurred."""
        from scipy.special import stdtrit  # Here, so that predicting does not wait for SciPy.

        centre = np.zeros(points.shape[1])
        if upwards:
            centre += np.ma.median(np.ma.array(points, mask=~good), axis=0).filled(0)
        points = (points - centre) * good
        distances = points if upwards else np.abs(points)
        student = -stdtrit(_degrees_of_freedom(points), false_alarms / 2 / points.shape[1])
        peaks = np.array([distances[parts == k].max(axis=0, initial=0) for k in range(PARTS)])

        def limit(without: int | None) -> np.ndarray:
            used = np.arange(PARTS) * FOLDS // PARTS != without
            peak, rows = _recurring(peaks * used[:, None]), used[parts]
            squares = np.minimum(distances[rows], peak) ** 2
            spread = np.sqrt(squares.sum(axis=0) / good[rows].sum(axis=0).clip(1))
            found = np.maximum(np.maximum(student * spread, _MARGIN * peak), floor)
            return np.where(found > 1e-6, found, np.inf)

        ratios = distances / np.array([limit(k) for k in range(FOLDS)])[parts * FOLDS // PARTS]
        return cls(centre, limit(None), floor, ratios.max(axis=1), ratios.argmax(axis=1))

    def widened(self, factor: float, widest: float) -> np.ndarray:
        """The limits times a factor, but taken neither past `widest` nor below the floor."""
        return np.clip(self.limit * factor, self.floor, np.maximum(self.limit, widest))


def _recurring(peaks: np.ndarray) -> np.ndarray:
    """The highest peak away from the very highest, whose neighbours may be the same event."""
    apart = np.abs(np.arange(len(peaks))[:, None] - peaks.argmax(axis=0)) > 1
    return (peaks * apart).max(axis=0)


def _degrees_of_freedom(points: np.ndarray) -> np.ndarray:
    """Of each column's variance: few when it moves slowly, and then its limit must be wide."""
    sample = points[:: 1 + len(points) // 4096]
    count = len(sample)
    power = np.abs(np.fft.rfft(sample - sample.mean(axis=0), 2 * count, axis=0)) ** 2
    correlation = np.fft.irfft(power, axis=0)[:count]
    correlation /= correlation[0] + 1e-30
    correlation *= np.minimum.accumulate(correlation > 0, axis=0)
    return count / (2 * (correlation**2).sum(axis=0) - 1).clip(1)


def widening(
    heights: np.ndarray,
    parts: np.ndarray,
    alone: np.ndarray,
    rule: AlarmRule,
    false_alarms: float,
    rows: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Factors on each kind of chart: to judge the history by, and to keep to the rate later.

    A kind that leans on other tags and fails day after day gives way as far as it must. Beyond
    that the first factor is small, so that no one wild period can blind the monitor. The second
    is larger where the rest of the history too keeps setting records.
    """
    trust = evidence(rows, false_alarms)
    giving_way = np.where(alone, 1, np.maximum(np.quantile(heights, 0.9, axis=0) / 0.8, 1))
    heights, allowed, lowest = heights / giving_way, false_alarms * trust, min(1, 2 * (1 - trust))
    usual = calibrate(heights, rule, allowed, lowest, _WIDENING_FOR_ONE_EVENT)
    over = np.bincount(parts, (heights > usual).any(axis=1), PARTS)
    wildest = np.convolve(over, np.ones(3), "same").argmax()
    rest = calibrate(
        heights[np.abs(parts - wildest) > 1], rule, allowed, lowest, _WIDENING_FOR_MANY
    )
    return giving_way * usual, giving_way * np.maximum(usual, rest)
