"""Likely shutdowns: the flows and drives fall to zero together, and most other tags follow.

A change of load or grade leaves nothing at zero, a fault or a stopped additive moves few tags, and
in a swap to a standby train as many tags start as stop. None of these counts.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from plantsense.data.periods import NO_RUNS, mask_of, runs_of
from plantsense.data.tags import why_unusable

SHORTEST = 10
_OFF = 0.1  # of a tag's running level
_FAR = 4  # robust standard deviations


@dataclass(frozen=True)
class RunningLevels:
    """How each tag behaves while the plant runs. NaN leaves a tag out."""

    off_below: np.ndarray
    on_share: np.ndarray
    low: np.ndarray  # beyond these it is far from where it runs
    high: np.ndarray
    # The shares of the tags that must be off, and far: the fewer are off, the more must be far.
    criteria: tuple[tuple[float, float], ...] = ((0.15, 0.5), (0.05, 0.75))
    usually_on: float = 0.9  # an `on_share`
    settled_below: float = 0.15  # the share of the tags that are far, once a start-up is over

    @classmethod
    def learn(cls, sample: np.ndarray, running: np.ndarray | slice = slice(None)) -> Self:
        """From a sample of rows (rows × tags), and those of them in which the plant ran."""
        usable = (np.isfinite(sample).mean(axis=0) > 0.5) & _varies(sample)
        off_below = np.array(
            [_off_below(c) if u else np.nan for c, u in zip(sample.T, usable, strict=True)]
        )
        values = sample[running]
        known = np.isfinite(values)
        on_share = (values > off_below).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        values = np.where(known.any(axis=0), values, 0)
        under, middle, over = np.nanquantile(values, [0.16, 0.5, 0.84], axis=0)
        margin = np.where(usable, _FAR * (over - under) / 2, np.nan)
        return cls(off_below, on_share, middle - margin, middle + margin)

    def look_stopped(self, values: np.ndarray) -> np.ndarray:
        """For each row, whether it is like one of a shutdown."""
        off = np.abs(values) < self._stopped_below
        stopped = np.zeros(len(values), bool)
        if not np.count_nonzero(off):
            return stopped
        count, far = off.sum(axis=1), self.far_share(values)
        started = ((values > self.off_below) & (self.on_share < 1 - self.usually_on)).sum(axis=1)
        for off_share, far_share in self.criteria:
            stopped |= (count >= off_share * self.tags) & (far > far_share)
        # One tag at zero is a shutdown only if nearly all of several others follow it.
        followed = (count > 1) | ((far > self.criteria[-1][1]) & (self.tags > 3))
        return stopped & followed & (started < count / 2)

    def far_share(self, values: np.ndarray) -> np.ndarray:
        """For each row, the share of the tags that are far from where they run."""
        far = (values < self.low) | (values > self.high) | (np.abs(values) < self._stopped_below)
        return far.sum(axis=1) / np.maximum(np.isfinite(values + self.low).sum(axis=1), 1)

    @cached_property
    def tags(self) -> int:
        return int(np.isfinite(self.low).sum())

    @cached_property
    def _stopped_below(self) -> np.ndarray:
        return np.where(self.on_share > self.usually_on, self.off_below, np.nan)


def shutdown_rows(
    table: pl.DataFrame, ignored: Container[str], own: Sequence[np.ndarray | pl.Series]
) -> np.ndarray:
    """Which rows are in a shutdown of the plant, or of the unit whose tags' values are `own`.

    A few tags seldom show a shutdown, so all that are not `ignored` are searched. One unit's stop
    moves too few of a site's tags, so its own are then searched in the rows that are left.
    """
    tags = [tag for tag in table.select(pl.col(pl.Float64)) if tag.name not in ignored]
    plant = [tag for tag in tags if not why_unusable(tag)]
    # An array can be a copy of its column, so only one search at a time has arrays.
    stopped = mask_of(shutdown_runs([tag.to_numpy() for tag in plant]), table.height)
    if len(own) != len(plant):
        rest = np.flatnonzero(~stopped)
        stopped[rest] = mask_of(shutdown_runs([np.asarray(tag)[rest] for tag in own]), len(rest))
    return stopped


def shutdown_runs(columns: list[np.ndarray]) -> np.ndarray:
    """The rows of each shutdown, with its run-down and start-up, from the tags' values."""
    rows = len(columns[0]) if columns else 0
    if rows < 5 * SHORTEST:
        return NO_RUNS

    def at(chosen: np.ndarray) -> np.ndarray:
        return np.array([column[chosen] for column in columns]).T

    def unsettled(levels: RunningLevels, chosen: np.ndarray) -> int:
        """How many of these rows pass before the tags are back to normal, if they come back."""
        settled = levels.far_share(at(chosen)) < levels.settled_below
        return int(settled.argmax()) if settled.any() else 0

    sampled = np.arange(0, rows, rows // 4000 + 1)
    overall = RunningLevels.learn(sample := at(sampled))
    off_count = np.zeros(rows, np.int16)
    for tag in np.flatnonzero(overall.on_share > 0.25):
        off_count += np.abs(columns[tag]) < overall.off_below[tag]
    stops = []
    for off_share, _ in overall.criteria:
        running = off_count < max(off_share * overall.tags, 1)
        runs = runs_of(~running)
        runs = runs[runs[:, 1] - runs[:, 0] >= SHORTEST]
        if not len(runs) or running[sampled].mean() < 0.25:
            continue
        levels = RunningLevels.learn(sample, running[sampled])
        for start, stop in runs:
            if levels.look_stopped(at(np.linspace(start, stop - 1, 9).astype(int))).mean() > 0.5:
                margin = min(2 * (stop - start), 2000)
                before = np.arange(start - 1, max(start - margin, 0) - 1, -1)
                after = np.arange(stop, min(stop + margin, rows))
                stops.append((start - unsettled(levels, before), stop + unsettled(levels, after)))
    return runs_of(mask_of(np.array(stops), rows))


def _varies(sample: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(sample) < np.fmax.reduce(sample)


def _off_below(sample: np.ndarray) -> float:
    """The value under which a tag is off, if it runs at a level well clear of zero; else NaN."""
    sample = sample[np.isfinite(sample)]
    bottom, top = np.quantile(sample, [0.002, 0.998])
    if top <= 0 or bottom < -_OFF * top:
        return np.nan
    low, level = np.quantile(sample[sample > _OFF * top], [0.15, 0.5])
    return _OFF * level if low > 0.5 * level else np.nan
