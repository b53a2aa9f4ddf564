"""Stretches in which a tag is dead: frozen at one value, or a line drawn across an outage.

Set points hold still and compressed tags are all straight lines, so a stretch counts only if it is
far longer than is usual for its tag.
"""

from typing import NamedTuple, Self

import numpy as np

from plantsense.data.periods import runs_of

SHORTEST = 20
REST_TOLERANCE = 0.01  # of the usual range
_FEWEST_FROZEN_ROWS = 12
_NONE = np.empty((0, 2), int)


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
        starts = np.flatnonzero(np.diff(good, prepend=np.nan) != 0)
        lengths = np.diff(starts, append=len(good))
        low, high = [end if _rests_at(end, good, high - low) else np.nan for end in (low, high)]
        if len(starts) < 20:
            return cls(low, high, np.inf)  # A set point or a switch: holding still is what it does.
        # The two longest stretches may be faults in the training data; a third makes it a habit.
        ranks = [int(0.99 * (len(lengths) - 1)), len(lengths) - 3]
        common, habit = np.partition(lengths, ranks)[ranks]
        return cls(low, high, max(_FEWEST_FROZEN_ROWS, 5 * common, 2 * habit))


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


def frozen_runs(values: np.ndarray) -> np.ndarray:
    """The rows after the first of each unusually long run of one value."""
    every_few = values[:: SHORTEST // 4]
    if not ((every_few[:-3] == every_few[3:]) & (every_few[1:-2] == every_few[2:-1])).any():
        return _NONE
    return _unusual(np.diff(values) == 0, np.isfinite(values[1:])) + 1


def ramp_runs(values: np.ndarray) -> np.ndarray:
    """The rows inside each unusually long, straight, sloping line."""
    # Three neighbours every few rows are enough to clear nearly every tag.
    stride = SHORTEST // 4
    before, at, after = (values[k : len(values) - 2 + k : stride] for k in range(3))
    if len(at) < 8:
        return _NONE
    step = resolution(values)
    straight = np.abs(before + after - 2 * at) <= 2.01 * step
    if not (straight[:-2] & straight[1:-1] & straight[2:] & (at[:-2] != at[2:])).any():
        return _NONE
    bends = np.abs(np.diff(values, 2))
    runs = _unusual(bends <= 2.01 * step, np.isfinite(bends)) + 1
    lines = [_is_sloping_line(values[a - 1 : b + 1], step) for a, b in runs]
    return runs[lines] if lines else _NONE


def _unusual(unchanged: np.ndarray, known: np.ndarray) -> np.ndarray:
    runs = runs_of(unchanged)
    lengths = runs[:, 1] - runs[:, 0]
    # Every change that begins no run is a run of its own, of no length.
    changes = max(int(np.sum(known & ~unchanged)) - len(runs), 0)
    if lengths.max(initial=0) < SHORTEST:
        return _NONE
    usual = np.quantile(np.r_[lengths, np.zeros(changes)], 0.9)
    return runs[lengths >= max(SHORTEST, 10 * usual)]


def _is_sloping_line(values: np.ndarray, step: float) -> bool:
    # The run may have taken in a row or two of real readings that happened to be in line.
    inner = values[2:-2]
    line = np.linspace(inner[0], inner[-1], len(inner))
    return bool(abs(inner[-1] - inner[0]) > 5 * step and np.abs(inner - line).max() <= 1.5 * step)
