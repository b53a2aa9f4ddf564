"""What is usual for each tag, fixed at fit time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.core.storage import stored
from plantsense.dynamics.holding import NEAR_REST

_HUGE = 1e30  # Control systems write numbers near the largest float to mean "no value".
_RANGE_MARGIN = 0.15
_WILD_SPANS = 5.0
_FEWEST_FROZEN_ROWS = 12


@stored("guard")
@dataclass(frozen=True)
class Guard:
    """`usual` stands in before a tag's first good reading; `limits` is what `hold` takes."""

    usual: np.ndarray
    limits: np.ndarray

    @classmethod
    def learn(cls, columns: Iterable[np.ndarray], *, ordered: bool, drop_wild: bool) -> Self:
        """With `drop_wild`, a reading far beyond anything seen in training counts as missing."""
        rows = np.array([_learn_tag(column, ordered, drop_wild) for column in columns])
        return cls(rows[:, 0].copy(), rows[:, 1:].copy())

    def start(self) -> np.ndarray:
        return np.column_stack([self.usual, np.full(len(self.usual), -1.0)])

    def keep(self, tags: np.ndarray) -> Self:
        return type(self)(self.usual[tags], self.limits[tags])


def _learn_tag(column: np.ndarray, ordered: bool, drop_wild: bool) -> list[float]:
    good = column[np.abs(column) < _HUGE]
    if not len(good):
        good = np.zeros(1)
    sample = np.sort(good[:: 1 + len(good) // 20_000])
    first, usual, last = sample[(np.array([0.01, 0.5, 0.99]) * len(sample)).astype(int)]
    # A glitch in the training data must not stretch the range.
    reach = _WILD_SPANS * (last - first) or np.inf
    sane = good[(first - reach <= good) & (good <= last + reach)]
    low, high = sane.min(), sane.max()
    margin = _RANGE_MARGIN * (high - low)
    wild = _WILD_SPANS * (high - low) if drop_wild and high > low else _HUGE
    possible = [max(low - wild, -_HUGE), min(high + wild, _HUGE)]
    frozen = _frozen_limits(good, low, high) if ordered else [low, high, np.inf]
    return [usual, *possible, low - margin, high + margin, *frozen]


def _rests_at(end: float, good: np.ndarray, span: float) -> bool:
    """A stopped pump's flow may flicker about zero for a time, and then stand still."""
    near = good[np.abs(good - end) <= NEAR_REST * span]
    return len(near) > 0.05 * len(good) + 3 or len(near[near == end]) > 3


def _frozen_limits(good: np.ndarray, low: float, high: float) -> list[float]:
    """The ends of its range at which a tag rests (a shut valve), and how long it repeats."""
    starts = np.flatnonzero(np.diff(good, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(good))
    rests = [end if _rests_at(end, good, high - low) else np.nan for end in (low, high)]
    if len(starts) < 20:
        return [*rests, np.inf]  # A set point or a switch: holding still is what it does.
    # The two longest stretches may be faults in the training data; a third makes it a habit.
    ranks = [int(0.99 * (len(lengths) - 1)), len(lengths) - 3]
    common, habit = np.partition(lengths, ranks)[ranks]
    return [*rests, max(_FEWEST_FROZEN_ROWS, 5 * common, 2 * habit)]
