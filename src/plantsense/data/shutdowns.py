"""Likely shutdowns: the flows and drives fall to zero together, and most other tags follow.

A change of load or grade leaves nothing at zero, a fault or a stopped additive moves few tags, and
in a swap to a standby train as many tags start as stop. None of these counts.
"""

from dataclasses import dataclass

import numpy as np

from plantsense.data.periods import mask_of, runs_of

SHORTEST = 10
_OFF = 0.1  # of a tag's running level
_FAR = 4  # robust standard deviations
# The shares of the tags that must be off and far from usual: the fewer off, the more far.
_CRITERIA = ((0.15, 0.5), (0.05, 0.75))
_NONE = np.empty((0, 2), int)


def shutdown_runs(columns: list[np.ndarray]) -> np.ndarray:
    """The rows of each shutdown, with its run-down and start-up, from the tags' values."""
    rows = len(columns[0]) if columns else 0
    if rows < 5 * SHORTEST:
        return _NONE
    sample = np.arange(0, rows, rows // 4000 + 1)
    columns = [c for c in columns if np.isfinite(c[sample]).mean() > 0.5 and _varies(c)]
    limits = np.array([_off_below(column[sample]) for column in columns])
    off_count = np.zeros(rows, np.int16)
    for column, limit in zip(columns, limits, strict=True):
        if np.mean(column[sample] > limit) > 0.25:
            off_count += np.abs(column) < limit
    stops = []
    for off_share, moved_share in _CRITERIA:
        needed = max(off_share * len(columns), 1)
        runs = runs_of(off_count >= needed)
        runs = runs[runs[:, 1] - runs[:, 0] >= SHORTEST]
        running_rows = sample[off_count[sample] < needed]
        if len(runs) and len(running_rows) >= len(sample) / 4:
            running = _RunningLevels.of(columns, limits, running_rows)
            stops += [
                running.widened(*run)
                for run in runs
                if running.is_stopped(run, needed, moved_share)
            ]
    return runs_of(mask_of(np.array(stops), rows))


def _varies(column: np.ndarray) -> bool:
    return bool(np.fmin.reduce(column) < np.fmax.reduce(column))


def _off_below(sample: np.ndarray) -> float:
    """The value under which a tag is off, if it runs at a level well clear of zero; else NaN."""
    sample = sample[np.isfinite(sample)]
    bottom, top = np.quantile(sample, [0.002, 0.998])
    if top <= 0 or bottom < -_OFF * top:
        return np.nan
    low, level = np.quantile(sample[sample > _OFF * top], [0.15, 0.5])
    return _OFF * level if low > 0.5 * level else np.nan


@dataclass
class _RunningLevels:
    """How each tag behaves while the plant runs."""

    columns: list[np.ndarray]
    limits: np.ndarray
    on_share: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(
        cls, columns: list[np.ndarray], limits: np.ndarray, rows: np.ndarray
    ) -> "_RunningLevels":
        values = np.array([column[rows] for column in columns])
        known = np.isfinite(values)
        on_share = (values > limits[:, None]).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        values[~known.any(axis=1)] = 0
        under, middle, over = np.nanquantile(values, [0.16, 0.5, 0.84], axis=1)
        margin = _FAR * (over - under) / 2
        return cls(columns, limits, on_share, middle - margin, middle + margin)

    def is_stopped(self, run: np.ndarray, needed: float, moved_share: float) -> bool:
        values = self._at(np.linspace(run[0], run[1] - 1, 9).astype(int))
        off = np.mean(np.abs(values) < self.limits, axis=0) > 0.5
        on = np.mean(values > self.limits, axis=0) > 0.5
        stopped, started = np.sum(off & (self.on_share > 0.9)), np.sum(on & (self.on_share < 0.1))
        moved = np.median(self._moved(values))
        # One tag at zero is a shutdown only if nearly all of several others follow it.
        followed = moved > moved_share if stopped > 1 else moved > 0.75 and len(self.columns) > 3
        return bool(stopped >= needed and started < stopped / 2 and followed)

    def widened(self, start: int, stop: int) -> tuple[int, int]:
        margin = min(2 * (stop - start), 2000)
        before = np.arange(start - 1, max(start - margin, 0) - 1, -1)
        after = np.arange(stop, min(stop + margin, len(self.columns[0])))
        return start - self._unsettled(before), stop + self._unsettled(after)

    def _unsettled(self, rows: np.ndarray) -> int:
        """How many of these rows pass before the tags are back to normal, if they come back."""
        settled = self._moved(self._at(rows)) < 0.15
        return int(settled.argmax()) if settled.any() else 0

    def _at(self, rows: np.ndarray) -> np.ndarray:
        return np.array([column[rows] for column in self.columns]).T

    def _moved(self, values: np.ndarray) -> np.ndarray:
        """For each row, the share of the tags that are far from where they run."""
        far = (values < self.low) | (values > self.high)
        far |= (np.abs(values) < self.limits) & (self.on_share > 0.9)
        return far.sum(axis=1) / np.maximum(np.isfinite(values).sum(axis=1), 1)
