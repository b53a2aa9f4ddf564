"""Runs of rows in which a tag is frozen at one value.

Set points are constant, so a run counts only if it is far longer than is usual for its tag.
"""

from typing import NamedTuple, Self

import numpy as np

from plantsense.data.periods import NO_RUNS
from plantsense.numerics.scaling import glitch_bounds

HUGE = 1e30  # Control systems write numbers near the largest float to mean "no value".
RANGE_MARGIN = 0.15  # of the range of the readings, added at each end to give the usual range
REST_TOLERANCE = 0.01  # of the usual range
_FEWEST_FROZEN_ROWS = 12


class FrozenRule(NamedTuple):
    """A tag is frozen once a value has repeated `frozen_after` times, unless it rests there.

    A tag may rest at an end of its range, as a shut valve does. NaN means that it does not.
    """

    low_rest: float
    high_rest: float
    frozen_after: float

    @classmethod
    def learn(cls, good: np.ndarray, low: float, high: float) -> Self:
        """From a tag's good readings in order of time, and their range."""
        low_rest, high_rest = _rests(good, low, high)
        return cls(low_rest, high_rest, _frozen_after(_equal_runs(good)[1]))


def reading_range(good: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest of a tag's good readings, without glitches."""
    first, last = glitch_bounds(good[:: 1 + len(good) // 20_000])
    sane = good[(first <= good) & (good <= last)]
    return sane.min(), sane.max()


def frozen_runs(values: np.ndarray, *, exemptions: bool = True) -> np.ndarray:
    """The rows after the first of each run that the `FrozenRule` of these rows calls frozen.

    Without `exemptions`, a long run counts even if the tag rests there or has several such runs.
    """
    is_good = np.abs(values) < HUGE
    good = values if is_good.all() else values[is_good]
    # Four equal readings in this sample are necessary, which quickly clears nearly every tag.
    sample = good[:: _FEWEST_FROZEN_ROWS // 4]
    if not ((sample[:-3] == sample[3:]) & (sample[1:-2] == sample[2:-1])).any():
        return NO_RUNS
    starts, lengths = _equal_runs(good)
    frozen = np.flatnonzero(lengths > _frozen_after(lengths, exemptions))
    if exemptions and len(frozen):
        low, high = reading_range(good)
        near = REST_TOLERANCE * (1 + 2 * RANGE_MARGIN) * (high - low)
        for rest in _rests(good, low, high):
            frozen = frozen[~(np.abs(good[starts[frozen]] - rest) <= near)]
    rows, starts, lengths = np.flatnonzero(is_good), starts[frozen], lengths[frozen]
    return np.column_stack([rows[starts + 1], rows[starts + lengths - 1] + 1])


def _equal_runs(good: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of each run of one value."""
    starts = np.flatnonzero(np.r_[True, good[1:] != good[:-1]])
    return starts, np.diff(starts, append=len(good))


def _frozen_after(lengths: np.ndarray, exemptions: bool = True) -> float:
    if len(lengths) < 20:
        return np.inf  # A set point or a switch is normally constant.
    lengths = np.sort(lengths)
    common = lengths[int((0.99 if exemptions else 0.9) * (len(lengths) - 1))]
    # The two longest runs may be faults in the training data; a third makes such runs normal.
    recurring = lengths[-3] if exemptions else 0
    return max(_FEWEST_FROZEN_ROWS, 5 * common, 2 * recurring)


def _rests(good: np.ndarray, low: float, high: float) -> list[float]:
    return [end if _rests_at(end, good, high - low) else np.nan for end in (low, high)]


def _rests_at(end: float, good: np.ndarray, span: float) -> bool:
    """A stopped pump's flow may flicker about zero for a time, and then stand still."""
    near = good[np.abs(good - end) <= REST_TOLERANCE * span]
    return len(near) > 0.05 * len(good) + 3 or len(near[near == end]) > 3


def resolution(values: np.ndarray) -> float:
    """The step to which the values were rounded, or that of single precision."""
    sample = values[:: len(values) // 500 + 1]
    sample = sample[np.isfinite(sample)]
    floor = 2e-7 * float(np.median(np.abs(sample))) if len(sample) else 0.0
    for step in 10.0 ** -np.arange(10):
        if step > floor and np.all(np.abs(sample / step - np.round(sample / step)) < 1e-4):
            return float(step) if np.abs(sample).max(initial=0) >= step else floor
    return floor
