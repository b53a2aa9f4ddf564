"""Lab results on their way into a stream, and when each becomes known."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from plantsense.core.storage import stored
from plantsense.data.lab import LabResults


@stored("arrivals")
@dataclass
class Arrivals:
    """Results in order of arrival. Times are microseconds."""

    sampled: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    reported: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    values: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.sampled[rows], self.reported[rows], self.values[rows])

    @classmethod
    def of(cls, results: LabResults) -> Self:
        return cls(results.sampled, results.reported, results.values)

    def final(self) -> Self:
        """The last word on each sample, in order of sample time."""
        _, from_the_end = np.unique(self.sampled[::-1], return_index=True)
        return self[len(self) - 1 - from_the_end]

    def adding(self, results: Self) -> Self:
        joined = type(self)(
            np.concatenate([self.sampled, results.sampled]),
            np.concatenate([self.reported, results.reported]),
            np.concatenate([self.values, results.values]),
        )
        return joined[np.argsort(joined.reported, kind="stable")]

    def first_rows(self, times: np.ndarray, last_time: int) -> np.ndarray:
        """The first of the rows at `times` that may use each result; `len(times)` if none may.

        A result waits until it is reported and until the row it describes has run, so that no
        estimate holds its own answer. `last_time` is that of the row before these.
        """
        described = np.searchsorted(times, self.sampled) + (self.sampled > last_time)
        return np.maximum(np.searchsorted(times, self.reported), described).clip(max=len(times))

    def latest(self, times: np.ndarray, max_age: int) -> np.ndarray:
        """At each time, the most recently sampled result known by then; NaN if it is too old."""
        if not len(self):
            return np.full(len(times), np.nan)
        known_at = np.maximum(self.reported, self.sampled + 1)
        known = self[np.argsort(known_at, kind="stable")]
        is_newest = known.sampled == np.maximum.accumulate(known.sampled)
        newest = np.maximum.accumulate(np.where(is_newest, np.arange(len(known)), 0))
        count = np.searchsorted(np.sort(known_at), times, side="right")
        chosen = known[newest[count - 1]]
        return np.where((count > 0) & (times - chosen.sampled <= max_age), chosen.values, np.nan)


def reach(period: int) -> int:
    """How long before a row's stamp a sample may be taken and still belong to it."""
    return 2 * period


def rows_described(times: np.ndarray, sampled: np.ndarray, period: int) -> np.ndarray:
    """The first row stamped at or after each sample, or -1 if that row is not close enough."""
    rows = np.searchsorted(times, sampled)
    early_by = np.append(times, np.iinfo(np.int64).max // 2)[rows] - sampled
    return np.where(early_by <= reach(period), rows, -1)
