"""The way from bound readings to an engine: onto the grid, then past the guard."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.core.binding import Binding
from plantsense.core.block import Block
from plantsense.core.guard import Guard
from plantsense.core.storage import stored
from plantsense.data.durations import MICROSECOND
from plantsense.dynamics.holding import MISSING, hold
from plantsense.dynamics.pacing import BREAK, NEVER, pace

GAP_PERIODS = 10


@stored("intake state")
@dataclass
class IntakeState:
    clock: np.ndarray
    sums: np.ndarray
    held: np.ndarray


class Admitted(NamedTuple):
    block: Block
    starts: list[int]  # rows of the block that follow a break
    steps: np.ndarray | None  # rows of the block made by each row given; None if one each


@stored("intake")
@dataclass(frozen=True)
class Intake:
    """All that a model knows about its inputs. `period` is None for independent samples."""

    binding: Binding
    guard: Guard
    period: timedelta | None
    zone: str | None = None
    trained: tuple[int, int] | None = None  # the first and last time of the training rows
    units: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)

    @property
    def tags(self) -> tuple[str, ...]:
        return self.binding.tags

    @cached_property
    def period_micros(self) -> int:
        return self.period // MICROSECOND if self.period else 0

    def is_trained(self, times: np.ndarray) -> np.ndarray:
        """Which of these times lie in the training period, and so can test nothing."""
        if self.trained is None:
            return np.zeros(len(times), bool)
        return (self.trained[0] <= times) & (times <= self.trained[1])

    def keep(self, tags: np.ndarray) -> Self:
        """The intake of a model that uses only the tags at these positions."""
        binding = self.binding.keep([self.tags[tag] for tag in tags])
        return replace(self, binding=binding, guard=self.guard.keep(tags))

    def start(self) -> IntakeState:
        return IntakeState(np.full(2, NEVER), np.zeros((2, len(self.tags))), self.guard.start())

    def admit(
        self,
        state: IntakeState,
        times: np.ndarray,
        values: np.ndarray,
        setpoints: np.ndarray | None = None,
    ) -> Admitted:
        """Turn rows in ascending time into a block."""
        if self.period is None:
            return Admitted(self._samples(times, values), [], None)
        steps, means, plain = self._pace(state, times, values)
        if plain:
            quality = hold(means, self.guard.limits, state.held)
            return Admitted(Block(self.tags, times, means, quality, setpoints), [], None)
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
            self._guard_runs(state, means, starts),
            None if setpoints is None else setpoints[source],
        )
        return Admitted(block, starts, steps)

    def count_steps(self, times: np.ndarray) -> int:
        """How many rows of a block these times make."""
        if self.period is None:
            return len(times)
        return int(np.abs(self._pace(self.start(), times, np.empty((len(times), 0)))[0]).sum())

    def _pace(
        self, state: IntakeState, times: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        period = self.period_micros
        return pace(times, values, period, GAP_PERIODS * period, state.clock, state.sums)

    def _guard_runs(self, state: IntakeState, values: np.ndarray, starts: list[int]) -> np.ndarray:
        qualities = []
        for number, run in enumerate(np.split(values, starts)):
            if number:
                state.held = self.guard.start()
            qualities.append(hold(run, self.guard.limits, state.held))
        return np.concatenate(qualities)

    def _samples(self, times: np.ndarray, values: np.ndarray) -> Block:
        """No sample stands in for another: a missing value becomes the usual one."""
        quality = hold(values, self.guard.limits, self.guard.start())
        filled = np.where(quality == MISSING, self.guard.usual, values)
        return Block(self.tags, times, filled, quality)
