"""The way from bound readings to an engine: onto the grid, then against each tag's limits."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.data.ramps import LineTracker
from plantsense.durations import MICROSECOND
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.resampling import BREAK, Resampled, Resampler, UnevenRows
from plantsense.runtime.binding import Binding
from plantsense.runtime.block import Block
from plantsense.runtime.limits import MISSING, HeldReadings, TagLimits
from plantsense.runtime.shutdown import ShutdownRule, ShutdownState


@dataclass
class PreprocessorState:
    grid: Resampler
    held: HeldReadings
    lines: LineTracker
    shutdown: ShutdownState = field(default_factory=ShutdownState)


class Processed(NamedTuple):
    block: Block
    starts: list[int]  # rows of the block that follow a break
    steps: np.ndarray | None  # rows of the block made by each row given; None if one each


@stored_form("preprocessor", version=2)
@dataclass(frozen=True)
class Preprocessor:
    """All that a model knows about its inputs. `period` is None for independent samples."""

    binding: Binding
    limits: TagLimits
    period: timedelta | None
    zone: str | None = None
    trained: tuple[int, int] | None = None  # the first and last time of the training rows
    units: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    gap_periods: int = 10  # a longer gap between rows is a break in time
    shutdown: ShutdownRule | None = None  # for a model that gives no answer during one
    uneven: UnevenRows | None = None

    @property
    def tags(self) -> tuple[str, ...]:
        return self.binding.tags

    @cached_property
    def period_micros(self) -> int:
        return self.period // MICROSECOND if self.period else 0

    @cached_property
    def gap_micros(self) -> int:
        return self.gap_periods * self.period_micros

    def is_trained(self, times: np.ndarray) -> np.ndarray:
        """Which of these times lie in the training period, and so can test nothing."""
        if self.trained is None:
            return np.zeros(len(times), bool)
        return (self.trained[0] <= times) & (times <= self.trained[1])

    def keep(self, tags: np.ndarray) -> Self:
        """The preprocessor of a model that uses only the tags at these positions."""
        binding = self.binding.keep([self.tags[tag] for tag in tags])
        return replace(self, binding=binding, limits=self.limits.keep(tags))

    def start(self) -> PreprocessorState:
        tags = len(self.tags)
        return PreprocessorState(
            Resampler.start(tags), self.limits.start(), LineTracker.start(tags)
        )

    def process(
        self,
        state: PreprocessorState,
        times: np.ndarray,
        values: np.ndarray,
        setpoints: np.ndarray | None = None,
    ) -> Processed:
        """Turn rows in ascending time into a block."""
        if self.period is None:
            return Processed(self._samples(times, values), [], None)
        values = self.limits.without_ramps(times, values, self.period_micros, state.lines)
        steps, means, one_each = self._resample(state.grid, times, values)
        if one_each:
            quality = self.limits.judge(means, state.held)
            return Processed(Block(self.tags, times, means, quality, setpoints), [], None)
        after_break, steps = steps == BREAK, np.abs(steps)
        ends = steps.cumsum()
        source = np.repeat(np.arange(len(times)), steps)
        early = ends[source] - 1 - np.arange(len(source))
        means = np.repeat(means, steps[steps > 0], axis=0)
        starts = (ends[after_break] - 1).tolist()
        block = Block(
            self.tags,
            times[source] - early * self.period_micros,
            means,
            self._judge_runs(state, means, starts),
            None if setpoints is None else setpoints[source],
        )
        return Processed(block, starts, steps)

    def count_steps(self, times: np.ndarray) -> int:
        """How many rows of a block these times make."""
        if self.period is None:
            return len(times)
        no_tags = np.empty((len(times), 0))
        return int(np.abs(self._resample(Resampler.start(0), times, no_tags).steps).sum())

    def _resample(self, grid: Resampler, times: np.ndarray, values: np.ndarray) -> Resampled:
        return grid.run(times, values, self.period_micros, self.gap_micros, self.uneven)

    def _judge_runs(
        self, state: PreprocessorState, values: np.ndarray, starts: list[int]
    ) -> np.ndarray:
        qualities = []
        for number, run in enumerate(np.split(values, starts)):
            if number:
                state.held = self.limits.start()
            qualities.append(self.limits.judge(run, state.held))
        return np.concatenate(qualities)

    def _samples(self, times: np.ndarray, values: np.ndarray) -> Block:
        """No sample stands in for another: a missing value becomes the median."""
        quality = self.limits.judge(values, self.limits.start())
        filled = np.where(quality == MISSING, self.limits.median, values)
        return Block(self.tags, times, filled, quality)
