"""A model's losses over time, in one form for all four jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

# In microseconds. Each divides an hour, so that no bin lies across midnight.
_WIDTHS = np.r_[10 ** np.arange(8), np.array([1, 5, 15, 60]) * 60_000_000]
_BINS = 2000
BATCHES = 20


def _no_integers() -> np.ndarray:
    return np.empty(0, np.int64)


def _bin_width(span: float) -> int:
    return int(_WIDTHS[min(np.searchsorted(_WIDTHS, span / _BINS), len(_WIDTHS) - 1)])


@dataclass(frozen=True)
class LossSeries:
    """Sums over bins of rows, in order of time. A loss is a squared error, or 1 for a mistake.

    Every group, such as a class, counts equally in a mean, however few its rows.
    """

    times: np.ndarray = field(default_factory=_no_integers)
    groups: np.ndarray = field(default_factory=_no_integers)
    rows: np.ndarray = field(default_factory=_no_integers)
    losses: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, times: np.ndarray, losses: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """From one loss a row, NaN where the row is not scored. A bin has its first row's time."""
        scored = np.flatnonzero(np.isfinite(losses))
        if not len(scored):
            return cls()
        groups = np.zeros(len(scored), np.int64) if groups is None else groups[scored]
        times = times[scored]
        width = _bin_width(np.ptp(times))
        keys = (times // width - times.min() // width) * (groups.max() + 1) + groups
        _, first, bins, rows = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        series = cls(times[first], groups[first], rows, np.bincount(bins, losses[scored]))
        return series[np.argsort(series.times, kind="stable")]

    def __getitem__(self, bins: np.ndarray | slice) -> Self:
        return type(self)(self.times[bins], self.groups[bins], self.rows[bins], self.losses[bins])

    def between(self, start: int, end: int) -> Self:
        """From `start` up to, but not including, `end`."""
        return self[slice(*np.searchsorted(self.times, [start, end]))]

    def outside(self, periods: Iterable[tuple[int, int]]) -> Self:
        """Without these periods, each from its first time to its last."""
        kept = np.ones(len(self.times), bool)
        for start, end in periods:
            kept &= (self.times < start) | (self.times > end)
        return self[kept]

    def like(self, other: Self) -> Self:
        """Only the groups that `other` has too, so that the two means can be compared."""
        shared = np.isin(self.groups, other.groups)
        return self[shared] if shared.any() else self

    @property
    def count(self) -> int:
        return int(self.rows.sum())

    @property
    def mean(self) -> float:
        if not self.count:
            return np.nan
        rows, losses = (np.bincount(self.groups, each) for each in (self.rows, self.losses))
        return float(np.mean(losses[rows > 0] / rows[rows > 0]))

    @property
    def standard_error(self) -> float:
        """Of the mean, by the method of batch means, since the losses are autocorrelated."""
        batches = min(BATCHES, len(self.times))
        if batches < 2:
            return np.inf
        excess = self.weights * (self.losses - self.mean * self.rows)
        sums = np.array([part.sum() for part in np.array_split(excess, batches)])
        return float(np.sqrt(sums @ sums * batches / (batches - 1)))

    @property
    def weights(self) -> np.ndarray:
        """What a loss in each bin adds to the mean."""
        totals = np.bincount(self.groups, self.rows)
        return 1 / (totals[self.groups] * np.count_nonzero(totals))


def on_shared_rows(series: Sequence[LossSeries]) -> list[LossSeries]:
    """Each without the bins in which the others did not score the same rows."""
    # A bin has its first row's time, so the rows spanned a little more. Bins of all widths nest.
    span = max((np.ptp(each.times) for each in series if each.count), default=0)
    width = _bin_width(span * (1 + 1 / _BINS) + _bin_width(span) - 1)
    signatures = []
    for each in series:
        bins = np.column_stack([each.times // width, each.groups])
        _, first, inverse = np.unique(bins, axis=0, return_index=True, return_inverse=True)
        rows = np.bincount(inverse, each.rows).astype(np.int64)
        known_by = np.column_stack([each.times[first], each.groups[first], rows])
        signatures.append([*map(tuple, known_by[inverse].tolist())])
    shared = set.intersection(*map(set, signatures))
    return [
        each[np.array([signature in shared for signature in own], bool)]
        for each, own in zip(series, signatures, strict=True)
    ]
