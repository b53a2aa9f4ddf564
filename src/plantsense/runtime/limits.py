"""What is usual for each tag, and the quality of each reading by that standard."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from plantsense.data.ramps import LEAST_RISE, LineTracker, RampRule
from plantsense.data.stretches import HUGE, RANGE_MARGIN, REST_TOLERANCE, FrozenRule, reading_range
from plantsense.numerics.compiled import compiled
from plantsense.numerics.scaling import GLITCH_SPANS

OK, MISSING, FROZEN, OUT_OF_RANGE = 0, 1, 2, 3


@dataclass
class HeldReadings:
    """Each tag's last good reading, and how often it has repeated."""

    values: np.ndarray
    repeats: np.ndarray


@dataclass(frozen=True)
class TagLimits:
    """Learned at the fit. Each array has one entry for each tag."""

    median: np.ndarray  # used before a tag's first good reading
    lowest: np.ndarray  # a reading beyond these is missing
    highest: np.ndarray
    low: np.ndarray  # a reading beyond these is out of range
    high: np.ndarray
    low_rest: np.ndarray  # these three are a `FrozenRule`
    high_rest: np.ndarray
    frozen_after: np.ndarray
    ramp_tolerance: np.ndarray  # these two are a `RampRule`
    ramp_after: np.ndarray
    rest_tolerance: float = REST_TOLERANCE
    ramp_rise: float = LEAST_RISE

    def __post_init__(self) -> None:
        # The trial row of a model file does not reach every array.
        if any(getattr(self, name).shape != (len(self.median),) for name in _OneTag._fields):
            raise ValueError("the limits do not fit the tags")

    @classmethod
    def learn(
        cls, columns: Iterable[np.ndarray], times: np.ndarray | None, *, drop_wild: bool
    ) -> Self:
        """`times` is None for independent samples.

        With `drop_wild`, a reading far beyond anything seen in training counts as missing.
        """
        tags = [_learn_tag(column, times, drop_wild) for column in columns]
        arrays: Any = {n: np.array([getattr(t, n) for t in tags], float) for n in _OneTag._fields}
        return cls(**arrays)

    def keep(self, tags: np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[tags] for name in _OneTag._fields})

    def start(self) -> HeldReadings:
        return HeldReadings(self.median.copy(), np.full(len(self.median), -1.0))

    def without_ramps(
        self, times: np.ndarray, values: np.ndarray, period: int, lines: LineTracker
    ) -> np.ndarray:
        """The rows as they were given, with NaN where a tag has been on a line for too long."""
        rule = self.ramp_tolerance, self.ramp_after, float(period), self.ramp_rise
        return lines.follow(times, values, *rule)[0]

    def judge(self, values: np.ndarray, held: HeldReadings) -> np.ndarray:
        """The quality of each cell. A missing one becomes the last good reading, in place."""
        ranges = self.lowest, self.highest, self.low, self.high
        frozen = self.low_rest, self.high_rest, self.frozen_after, self.rest_tolerance
        return _judge(values, *ranges, *frozen, held.values, held.repeats)


class _OneTag(NamedTuple):
    median: float
    lowest: float
    highest: float
    low: float
    high: float
    low_rest: float
    high_rest: float
    frozen_after: float
    ramp_tolerance: float
    ramp_after: float


def _learn_tag(column: np.ndarray, times: np.ndarray | None, drop_wild: bool) -> _OneTag:
    good = column[np.abs(column) < HUGE]
    if not len(good):
        good = np.zeros(1)
    sample = good[:: 1 + len(good) // 20_000]
    low, high = reading_range(good)
    margin = RANGE_MARGIN * (high - low)
    wild = GLITCH_SPANS * (high - low) if drop_wild and high > low else HUGE
    frozen, ramp = FrozenRule(low, high, np.inf), RampRule()
    if times is not None:
        frozen, ramp = FrozenRule.learn(good, low, high), RampRule.learn(column, times)
    return _OneTag(
        median=np.partition(sample, len(sample) // 2)[len(sample) // 2],
        lowest=max(low - wild, -HUGE),
        highest=min(high + wild, HUGE),
        low=low - margin,
        high=high + margin,
        **frozen._asdict(),
        **ramp._asdict(),
    )


@compiled
def _judge(
    values: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    low_rest: np.ndarray,
    high_rest: np.ndarray,
    frozen_after: np.ndarray,
    rest_tolerance: float,
    held: np.ndarray,
    repeats: np.ndarray,
) -> np.ndarray:
    quality = np.zeros(values.shape, np.int8)
    for row in range(values.shape[0]):
        for tag in range(values.shape[1]):
            value = values[row, tag]
            if not lowest[tag] <= value <= highest[tag]:
                values[row, tag] = held[tag]
                quality[row, tag] = MISSING
                continue
            repeats[tag] = repeats[tag] + 1 if value == held[tag] else 0
            held[tag] = value
            near = rest_tolerance * (high[tag] - low[tag])
            resting = abs(value - low_rest[tag]) <= near or abs(value - high_rest[tag]) <= near
            if repeats[tag] >= frozen_after[tag] and not resting:
                quality[row, tag] = FROZEN
            elif not low[tag] <= value <= high[tag]:
                quality[row, tag] = OUT_OF_RANGE
    return quality
