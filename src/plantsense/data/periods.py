"""Periods of time, and runs of rows."""

from dataclasses import dataclass

import numpy as np

from plantsense.times import from_micros

NO_RUNS = np.empty((0, 2), int)


@dataclass(frozen=True)
class Period:
    """From the first row to the last, in microseconds."""

    start: int
    end: int
    reason: str

    def describe(self, zone: str | None = None) -> str:
        return " to ".join(
            f"{from_micros(time, zone):%Y-%m-%d %H:%M}" for time in (self.start, self.end)
        )


def runs_of(mask: np.ndarray) -> np.ndarray:
    """The first row of each stretch where `mask` holds, and the row after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def mask_of(runs: np.ndarray, rows: int) -> np.ndarray:
    mask = np.zeros(rows, bool)
    for start, stop in runs:
        mask[start:stop] = True
    return mask


def periods_of(runs: np.ndarray, times: np.ndarray, reason: str) -> list[Period]:
    return [Period(int(times[start]), int(times[stop - 1]), reason) for start, stop in runs]
