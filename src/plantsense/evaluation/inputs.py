"""Whether a model's inputs still look as they did at the fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantsense.evaluation.calendar import Calendar
from plantsense.numerics.thinning import thin
from plantsense.runtime.limits import FROZEN, HUGE, MISSING, OUT_OF_RANGE
from plantsense.runtime.preprocessing import Preprocessor

FAULTS = {"out of range": OUT_OF_RANGE, "frozen": FROZEN, "missing": MISSING}
_NOTABLE_SHARE = 0.1
_NOTABLE_SHIFT = 0.25  # of the usual range
_IMPLAUSIBLE_SHIFT = 5.0  # as after a change of unit


@dataclass(frozen=True)
class InputChange:
    """How one input has changed since the fit. `median` and `shares` are of the latest periods."""

    tag: str
    unit: str
    low: float  # the usual range, beyond which the model's outputs are uncertain
    high: float
    usual: float  # the median at the fit
    median: float
    shares: dict[str, float]  # of the readings, for each of FAULTS
    by_period: np.ndarray  # the share with any of them; NaN in a period without rows
    times: np.ndarray  # thinned
    values: np.ndarray

    @classmethod
    def of(
        cls, preprocessor: Preprocessor, times: np.ndarray, values: np.ndarray, calendar: Calendar
    ) -> Self:
        """`preprocessor` is that of this input alone."""
        block = (
            _without_outlier_limits(preprocessor)
            .process(preprocessor.start(), times, values[:, None].copy())
            .block
        )
        quality, starts = block.quality[:, 0], np.searchsorted(block.times, calendar.edges)
        # A valve that is wide open stands still too, and nothing is wrong with its reading.
        low, high = preprocessor.limits.low[0], preprocessor.limits.high[0]
        beyond = (block.values[:, 0] < low) | (block.values[:, 0] > high)
        quality[(quality == FROZEN) & beyond] = OUT_OF_RANGE
        counts = np.diff(starts)
        first = starts[calendar.latest(counts, 1)]
        readings = np.where(quality == MISSING, np.nan, block.values[:, 0])
        latest = readings[first:][quality[first:] != MISSING]
        faults = np.diff(np.searchsorted(np.flatnonzero(quality), starts))
        (tag,), shown = preprocessor.tags, thin(readings, 2000)
        return cls(
            tag,
            preprocessor.units.get(tag, ""),
            float(preprocessor.limits.low[0]),
            float(preprocessor.limits.high[0]),
            float(preprocessor.limits.median[0]),
            float(np.median(latest)) if len(latest) else np.nan,
            {name: float(np.mean(quality[first:] == code)) for name, code in FAULTS.items()},
            faults / np.where(counts, counts, np.nan),
            block.times[shown],
            readings[shown],
        )

    @property
    def fault(self) -> str:
        """The commonest of FAULTS, if together they affect at least a tenth of the readings."""
        notable = sum(self.shares.values()) >= _NOTABLE_SHARE
        return max(self.shares, key=self.shares.__getitem__) if notable else ""

    @property
    def is_broken(self) -> bool:
        """It is the instrument or its link that needs attention, not the model."""
        implausible = (
            abs(self.median - self.usual) > _IMPLAUSIBLE_SHIFT * (self.high - self.low) > 0
        )
        return implausible or self.fault in ("frozen", "missing")

    @property
    def state(self) -> str:
        shifted = abs(self.median - self.usual) > _NOTABLE_SHIFT * (self.high - self.low)
        return self.fault or ("shifted" if shifted else "in range")

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """The most severe sorts first."""
        return not self.fault, self.state == "in range", -sum(self.shares.values())


def _without_outlier_limits(preprocessor: Preprocessor) -> Preprocessor:
    """A model may take a far reading for a missing one; here a change of unit must show as such."""
    huge = np.full(1, HUGE)
    return replace(preprocessor, limits=replace(preprocessor.limits, lowest=-huge, highest=huge))
