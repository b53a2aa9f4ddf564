"""Telling, row by row and from the past alone, that the plant is shut down or starting up."""

from dataclasses import dataclass

import numpy as np

from plantsense.data.shutdowns import RunningLevels
from plantsense.times import NEVER

RUNNING, SHUT_DOWN, STARTING = 0, 1, 2
REASONS = {SHUT_DOWN: "not running: shut down", STARTING: "not running: starting up"}


@dataclass
class ShutdownState:
    """The first and last row of the latest stop, until its start-up is over."""

    began: int = NEVER
    last: int = NEVER


@dataclass(frozen=True)
class ShutdownRule:
    """Times are in microseconds. A start-up lasts at most twice as long as its shutdown."""

    levels: RunningLevels
    trip_time: int  # a stop counts as running for so long, so that a trip can alarm
    longest_start_up: int

    def phases(self, state: ShutdownState, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """RUNNING, SHUT_DOWN or STARTING for each row."""
        stopped, phases = self.levels.look_stopped(values), np.zeros(len(times), np.int8)
        if state.began == NEVER and not np.count_nonzero(stopped):
            return phases
        settled = self.levels.far_share(values) < self.levels.settled_below
        unread = ~np.isfinite(values).any(axis=1)
        for row, time in enumerate(times.tolist()):
            if stopped[row]:
                state.began, state.last = time if state.began == NEVER else state.began, time
            if state.began == NEVER:
                continue
            lasted = state.last - state.began
            is_shutdown = lasted >= self.trip_time
            if stopped[row] or unread[row]:
                phases[row] = SHUT_DOWN if is_shutdown else RUNNING
            elif (
                is_shutdown
                and not settled[row]
                and time - state.last <= min(2 * lasted, self.longest_start_up)
            ):
                phases[row] = STARTING
            else:
                state.began = NEVER
        return phases
