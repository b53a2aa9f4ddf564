"""A logged step test as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from plantsense.jobs.controller.curve import MonotoneCurve
from plantsense.jobs.controller.engine import CONTROLLED, VALVE
from plantsense.jobs.controller.process import HoldUp, InputPath, variable_lag
from plantsense.runtime.limits import FROZEN, MISSING
from plantsense.runtime.training_data import TrainingData

MOST_SCORED_ROWS = 4000
JACKKNIFE_BLOCKS = 8
_ON_CHANGE_SHARE = 0.1  # of the rows


@dataclass(frozen=True)
class StepTest:
    """Evenly spaced rows. `loads` are the tags of the measured disturbances."""

    controlled: str
    manipulated: str
    loads: tuple[str, ...]
    seconds: float
    measured: np.ndarray  # NaN where there is no good reading
    inputs: np.ndarray  # inputs × rows, the valve first, all finite
    starts: np.ndarray  # true at the first row and after each break in time
    setpoint: np.ndarray | None = None  # if it was logged

    @classmethod
    def of(cls, training: TrainingData, setpoint: float | str | None = None) -> Self:
        """A row counts only if every tag has a reading and the measurement is not frozen.

        `setpoint` is used if it names a column of the data.
        """
        block, period = training.block, training.preprocessor.period_micros
        starts = np.zeros(len(block), bool)
        starts[[run.start for run in training.runs]] = True
        known = block.quality != MISSING
        # A valve in manual is often stored only when it changes.
        if known[:, VALVE].mean() < _ON_CHANGE_SHARE:
            known[:, VALVE] = np.logical_or.accumulate(known[:, VALVE])
        usable = known.all(axis=1) & (block.quality[:, CONTROLLED] != FROZEN)
        usable &= block.times == training.times[training.source]  # not made up to bridge a gap
        measured = np.where(usable, block.values[:, 0], np.nan)
        controlled, manipulated, *loads = block.tags
        inputs = block.values[:, 1:].T.copy()
        test = cls(controlled, manipulated, tuple(loads), period / 1e6, measured, inputs, starts)
        if not (isinstance(setpoint, str) and setpoint in training.table.columns):
            return test
        # A set point is often stored only when it changes.
        logged = training.table[setpoint].cast(pl.Float64, strict=False).fill_nan(None)
        filled = logged.forward_fill().backward_fill().to_numpy()
        return replace(test, setpoint=filled[training.source])

    def __len__(self) -> int:
        return len(self.measured)

    @property
    def valve(self) -> np.ndarray:
        return self.inputs[0]

    @property
    def advice(self) -> str:
        return (
            f"in manual, log {self.controlled} at rest, then step {self.manipulated} up and down "
            f"by enough to move {self.controlled} well beyond its noise, and hold each step until "
            "it has nearly settled"
        )

    @cached_property
    def is_in_auto(self) -> bool:
        """Whether this is a test of set-point changes. A valve in manual stands still most rows."""
        has_changes = self.setpoint is not None and np.ptp(self.setpoint) > 0
        return bool(has_changes and np.mean(np.diff(self.valve) != 0) > 0.1)

    @property
    def is_long(self) -> bool:
        """Whether the test is in manual, with enough moves and rows to leave some out in turn."""
        is_enough = min(len(self.moves), len(self.scored_rows) // 8) >= JACKKNIFE_BLOCKS
        return is_enough and not self.is_in_auto

    @cached_property
    def scored_rows(self) -> np.ndarray:
        good = np.flatnonzero(np.isfinite(self.measured))
        if len(good) <= MOST_SCORED_ROWS:
            return good
        # At random, since every n-th row could be in phase with the test.
        return np.sort(np.random.default_rng(0).choice(good, MOST_SCORED_ROWS, replace=False))

    def before(self, row: int) -> Self:
        return replace(
            self,
            measured=self.measured[:row],
            inputs=self.inputs[:, :row].copy(),
            starts=self.starts[:row],
            setpoint=None if self.setpoint is None else self.setpoint[:row],
        )

    def response(
        self,
        valve: MonotoneCurve,
        paths: tuple[InputPath, ...],
        hold_up: HoldUp,
        second_lag: float,
        rows: np.ndarray,
    ) -> np.ndarray:
        """The linear response to the test's inputs, at `rows`. Each run starts at rest."""
        forcings = self.inputs - np.array([[path.usual] for path in paths])
        forcings[0] = valve.over(self.valve)
        rates = np.array([self.seconds / path.lag for path in paths])
        filling = hold_up.by_response, hold_up.by_filling, self.seconds / hold_up.lag
        responses = variable_lag(forcings, rates, self.starts, *filling)
        if second_lag:
            rates = np.full(len(paths), self.seconds / second_lag)
            responses = variable_lag(responses, rates, self.starts, 0.0, 0.0, 1.0)
        firsts = np.flatnonzero(self.starts)
        first = firsts[firsts.searchsorted(rows, "right") - 1]
        total = np.zeros(len(rows))
        for path, lagged in zip(paths, responses, strict=True):
            whole, part = divmod(path.delay / self.seconds, 1)
            newer, older = (lagged[np.maximum(rows - int(whole) - back, first)] for back in (0, 1))
            total += path.gain * (newer + part * (older - newer))
        return total

    @cached_property
    def noise(self) -> float:
        """The measurement's standard deviation from row to row, rounding included."""
        good = self.measured[np.isfinite(self.measured)]
        scatter = np.median(np.abs(np.diff(good, 2))) / (0.6745 * np.sqrt(6))
        rounding = np.diff(np.unique(good)).min(initial=np.inf) / np.sqrt(12)
        return float(max(scatter, rounding, 1e-5 * np.ptp(good)))

    @property
    def is_noise_free(self) -> bool:
        """Whether the instrument shows so little noise that it may well repeat itself at rest."""
        curvature = np.diff(self.measured[np.isfinite(self.measured)], 2)
        return bool(np.mean(curvature[1:] * curvature[:-1] < 0) < 0.5)  # white noise gives 0.73

    @cached_property
    def moves(self) -> np.ndarray:
        """The rows at which the valve starts to move by over 5% of its span in the test."""
        least, rows = 0.05 * np.ptp(self.valve), []
        reference, last_row, was_rising = 0.0, -1, False
        for row, (now, start) in enumerate(zip(self.valve.tolist(), self.starts, strict=True)):
            if start:
                reference = now
            elif abs(now - reference) > least:
                if row > last_row + 1 or (now > reference) != was_rising:
                    rows.append(row)
                reference, last_row, was_rising = now, row, now > reference
        return np.array(rows, int)

    @property
    def first_held_out(self) -> int:
        """The last quarter of the rows, shifted so as to hold a quarter to half of the moves.

        A short test has no moves to spare, so it is the last quarter after its first move.
        """
        if not self.is_long:
            return int(self.moves[0] + 0.75 * (len(self) - self.moves[0]))
        earliest, latest = (self.moves[int(share * len(self.moves))] for share in (0.5, 0.75))
        return int(np.clip(0.75 * len(self), earliest, latest))

    @cached_property
    def smoothed(self) -> np.ndarray:
        """Each reading averaged over the widest window that agrees with all narrower ones.

        The curve is fitted on these. On raw readings it would flatten wherever the plant stayed,
        to hide the noise there.
        """
        good, rows = np.isfinite(self.measured), np.arange(len(self))
        sums = np.r_[0, np.where(good, self.measured, 0).cumsum()]
        faults = np.r_[0, (~good | self.starts).cumsum()]
        best, agreeing = self.measured.copy(), good.copy()
        low, high = best - 3 * self.noise, best + 3 * self.noise
        for half_width in (1, 2, 4, 8, 16, 32, 64):
            first, end = (
                np.maximum(rows - half_width, 0),
                np.minimum(rows + half_width + 1, len(self)),
            )
            width = 2 * half_width + 1
            mean, margin = (sums[end] - sums[first]) / width, 1.5 * self.noise / np.sqrt(width)
            agreeing &= (end - first == width) & (faults[end] == faults[first])
            agreeing &= (low <= mean) & (mean <= high)
            low, high = np.maximum(low, mean - margin), np.minimum(high, mean + margin)
            best[agreeing] = mean[agreeing]
        return best

    def without_spikes(self) -> Self:
        """Drop lone readings far from their neighbours, and rare ones far from all others."""
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(self.measured, 2, "edge"), 5)
        ordered = np.sort(windows, axis=1)  # NaN goes last
        middle = ordered[np.arange(len(self)), (np.isfinite(windows).sum(axis=1) - 1) // 2]
        values = np.sort(self.measured[np.isfinite(self.measured)])
        tail = len(values) // 50
        far = max(0.1 * (values[-1 - tail] - values[tail]), 8 * self.noise)
        spike = np.abs(self.measured - middle) > far
        spike &= spike.mean() < 0.05  # When many rows look like spikes, the plant is just fast.
        for gap in np.flatnonzero(np.diff(values) > far):
            if gap < tail:
                spike |= self.measured <= values[gap]
            elif gap >= len(values) - 1 - tail:
                spike |= self.measured > values[gap]
        return replace(self, measured=np.where(spike, np.nan, self.measured))
