"""Straight lines that a historian drew across an outage.

Set points, totalisers and compressed tags are straight by nature, so a line counts only if it is
far longer than is usual for its tag. The fit, `inspect` and a running model share this one rule.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantsense.data.periods import NO_RUNS
from plantsense.data.stretches import HUGE, resolution
from plantsense.numerics.compiled import compiled

_FEWEST_ROWS = 20
_FEWEST_LINES = 20
_OUTAGES_ALLOWED = 4
_ROWS_SAMPLED = 20_000
LEAST_RISE = 5.0  # tolerances; a flatter line is a frozen tag or a quiet one


class RampRule(NamedTuple):
    """Readings within `ramp_tolerance` of a sloping line are bad after `ramp_after` rows."""

    ramp_tolerance: float = 0.0
    ramp_after: float = np.inf

    @classmethod
    def learn(cls, values: np.ndarray, times: np.ndarray) -> Self:
        return cls(*_Lines.of(values, times).rule)


@dataclass
class LineTracker:
    """Each tag's current line, as swinging-door compression follows it."""

    start_times: np.ndarray
    start_values: np.ndarray
    lowest_slopes: np.ndarray  # of the lines that pass all readings since the start
    highest_slopes: np.ndarray
    lengths: np.ndarray  # readings since the start

    @classmethod
    def start(cls, tags: int) -> Self:
        slopes = np.zeros(tags), np.zeros(tags)
        return cls(np.zeros(tags, np.int64), np.zeros(tags), *slopes, np.full(tags, -1, np.int64))

    def follow(
        self,
        times: np.ndarray,
        values: np.ndarray,
        tolerance: np.ndarray,
        after: np.ndarray,
        period: float,
        least_rise: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values with NaN on ramps, and the length so far of each reading's line.

        A line is a ramp once it has lasted `after` readings and as many periods.
        """
        line = self.start_times, self.start_values, self.lowest_slopes, self.highest_slopes
        return _follow(times, values, tolerance, after, period, least_rise, *line, self.lengths)


def ramp_runs(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows of each line that the `RampRule` of these rows calls a ramp, from its start."""
    return _Lines.of(values, times).ramps


class _Lines(NamedTuple):
    rule: RampRule
    ramps: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, times: np.ndarray) -> Self:
        tolerance = _tolerance(values)
        if not _may_have_ramps(values, times, tolerance):
            values = values[:_ROWS_SAMPLED]
        rows = np.flatnonzero(np.abs(values) < HUGE)
        good, limits = values[rows], (np.array([tolerance]), np.array([np.inf]), 0.0, LEAST_RISE)
        so_far = LineTracker.start(1).follow(times[rows], good.reshape(-1, 1), *limits)[1]
        starts = np.flatnonzero(so_far == 0)
        if len(starts) < _FEWEST_LINES:
            return cls(RampRule(), NO_RUNS)
        lengths = np.diff(starts, append=len(good)) - 1
        ends = starts + lengths
        sloping = np.abs(good[ends] - good[starts]) > LEAST_RISE * tolerance
        after = _ramp_after(lengths, sloping)
        is_ramp = sloping & (lengths >= after)
        return cls(RampRule(tolerance, after), rows[np.c_[starts[is_ramp], ends[is_ramp]]])


def _ramp_after(lengths: np.ndarray, sloping: np.ndarray) -> float:
    common = np.searchsorted(np.bincount(lengths).cumsum(), 0.9 * len(lengths))
    # Any two readings make a line, and the few longest lines may be outages.
    usual = np.sort(lengths[sloping & (lengths > 1)])[:-_OUTAGES_ALLOWED]
    is_usually_straight = usual.sum() > 0.1 * np.sum(lengths + 1)
    return float(max(_FEWEST_ROWS, 10 * (usual[-1] if is_usually_straight else common)))


def _tolerance(values: np.ndarray) -> float:
    """The rounding of the readings, or a small part of their noise, as a later export may round."""
    stride = 1 + len(values) // 2000
    bends = np.abs(values[:-2:stride] + values[2::stride] - 2 * values[1:-1:stride])
    bends = bends[bends < HUGE]
    return max(1.01 * resolution(values), 0.01 * float(np.median(bends)) if len(bends) else 0.0)


def _may_have_ramps(values: np.ndarray, times: np.ndarray, tolerance: float) -> bool:
    """Three neighbours every few rows are enough to clear nearly every tag."""
    before, at, after = (slice(k, len(values) - 2 + k, _FEWEST_ROWS // 5) for k in range(3))
    share = (times[at] - times[before]) / (times[after] - times[before])
    between = values[before] + share * (values[after] - values[before])
    straight = np.abs(values[at] - between) <= 2 * tolerance
    moves = values[at][:-3] != values[at][3:]
    return bool(np.any(straight[:-3] & straight[1:-2] & straight[2:-1] & straight[3:] & moves))


@compiled
def _follow(
    times: np.ndarray,
    values: np.ndarray,
    tolerance: np.ndarray,
    after: np.ndarray,
    period: float,
    least_rise: float,
    start_times: np.ndarray,
    start_values: np.ndarray,
    lowest_slopes: np.ndarray,
    highest_slopes: np.ndarray,
    lengths: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    cleaned, so_far = values.copy(), np.zeros(values.shape, np.int32)
    for row in range(values.shape[0]):
        for tag in range(values.shape[1]):
            value = values[row, tag]
            if not abs(value) < HUGE:
                continue
            rise, lasted = value - start_values[tag], times[row] - start_times[tag]
            low = max(lowest_slopes[tag], (rise - tolerance[tag]) / lasted)
            high = min(highest_slopes[tag], (rise + tolerance[tag]) / lasted)
            if lengths[tag] < 0 or not low <= high:
                start_times[tag], start_values[tag], lengths[tag] = times[row], value, 0
                lowest_slopes[tag], highest_slopes[tag] = -np.inf, np.inf
                continue
            lowest_slopes[tag], highest_slopes[tag] = low, high
            lengths[tag] += 1
            so_far[row, tag] = lengths[tag]
            is_long = lengths[tag] >= after[tag] and lasted >= after[tag] * period
            if is_long and abs(rise) > least_rise * tolerance[tag]:
                cleaned[row, tag] = np.nan
    return cleaned, so_far
