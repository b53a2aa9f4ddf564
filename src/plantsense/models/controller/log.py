"""A logged test as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.core.training import Training
from plantsense.dynamics.holding import FROZEN, MISSING

HELD_OUT_SHARE = 0.25


@dataclass(frozen=True)
class Log:
    """Evenly spaced rows. `tags` are the controlled tag, the manipulated one, then the loads."""

    tags: tuple[str, ...]
    seconds: float
    measured: np.ndarray  # NaN where there is no good reading
    inputs: np.ndarray  # inputs × rows, the valve first, all finite
    starts: np.ndarray  # true at the first row and after each break in time

    @classmethod
    def of(cls, training: Training) -> Self:
        """A row counts only if every tag has a reading and the measurement is not frozen."""
        block, period = training.block, training.intake.period_micros
        starts = np.zeros(len(block), bool)
        starts[[run.start for run in training.runs]] = True
        usable = (block.quality != MISSING).all(axis=1) & (block.quality[:, 0] != FROZEN)
        usable &= block.times == training.times[training.source]  # not made up to bridge a gap
        measured = np.where(usable, block.values[:, 0], np.nan)
        return cls(block.tags, period / 1e6, measured, block.values[:, 1:].T.copy(), starts)

    def __len__(self) -> int:
        return len(self.measured)

    @property
    def valve(self) -> np.ndarray:
        return self.inputs[0]

    @property
    def advice(self) -> str:
        return (
            f"with the loop in manual, step {self.tags[1]} up and down by different amounts, at "
            f"least ten times, holding each until {self.tags[0]} has nearly settled"
        )

    def before(self, row: int) -> Self:
        cut = self.measured[:row], self.inputs[:, :row].copy(), self.starts[:row]
        return type(self)(self.tags, self.seconds, *cut)

    @cached_property
    def noise(self) -> float:
        """The measurement's standard deviation from row to row, rounding included."""
        good = self.measured[np.isfinite(self.measured)]
        scatter = np.median(np.abs(np.diff(good, 2))) / (0.6745 * np.sqrt(6))
        rounding = np.diff(np.unique(good)).min(initial=np.inf) / np.sqrt(12)
        return float(max(scatter, rounding, 1e-5 * np.ptp(good)))

    @property
    def is_quiet(self) -> bool:
        """Whether the instrument shows so little noise that it may well repeat itself at rest."""
        bends = np.diff(self.measured[np.isfinite(self.measured)], 2)
        return bool(np.mean(bends[1:] * bends[:-1] < 0) < 0.5)  # white noise gives 0.73

    @cached_property
    def moves(self) -> np.ndarray:
        """The rows at which the valve sets off by over a twentieth of its span in the test."""
        least, rows = 0.05 * np.ptp(self.valve), []
        anchor, last_row, last_way = 0.0, -1, False
        for row, (now, start) in enumerate(zip(self.valve.tolist(), self.starts, strict=True)):
            if start:
                anchor = now
            elif abs(now - anchor) > least:
                if row > last_row + 1 or (now > anchor) != last_way:
                    rows.append(row)
                anchor, last_row, last_way = now, row, now > anchor
        return np.array(rows, int)

    @property
    def first_held_out(self) -> int:
        """The test is cut by its moves, so that the later part has some however long it idles."""
        return int(self.moves[int((1 - HELD_OUT_SHARE) * len(self.moves))])

    def without_spikes(self) -> Self:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(self.measured, 2, "edge"), 5)
        ordered = np.sort(windows, axis=1)  # NaN goes last
        middle = ordered[np.arange(len(self)), (np.isfinite(windows).sum(axis=1) - 1) // 2]
        span = np.ptp(np.nanquantile(self.measured, [0.01, 0.99]))
        spike = np.abs(self.measured - middle) > max(0.1 * span, 8 * self.noise)
        # When many rows look like spikes, the plant is just fast.
        return (
            self
            if spike.mean() > 0.05
            else replace(self, measured=np.where(spike, np.nan, self.measured))
        )
