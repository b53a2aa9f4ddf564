"""Rows at any rate onto a grid, each row standing for the interval that ends at its stamp."""

import numpy as np

from plantsense.dynamics.compiled import compiled

NEVER = -(1 << 62)
BREAK = -1


@compiled
def pace(
    times: np.ndarray,
    values: np.ndarray,
    period: int,
    gap: int,
    clock: np.ndarray,
    sums: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Average faster rows by time, and count the grid steps that each row closes.

    Returns the steps per row (`BREAK` for a row after a gap, which closes one), the mean of each
    row that closes any, and whether every row closed exactly one. `clock` holds the times of the
    last row and the last step; `sums` holds each tag's mean and weight since that step.
    """
    steps, means = np.zeros(len(times), np.int64), np.empty(values.shape)
    closed, plain = 0, True
    for row in range(len(times)):
        now = times[row]
        span = min(now - clock[0], period)
        if now - clock[0] > gap:
            steps[row], clock[1] = BREAK, now
            sums[:] = 0.0
        else:
            # Half a row of slack, so that a jittering clock neither skips nor doubles a step.
            steps[row] = max((now - clock[1] + (span - 1) // 2) // period, 0)
            # Rows at about the grid's own rate set its phase; faster rows follow it.
            own_rate = steps[row] > 0 and 4 * span > 3 * period
            clock[1] = now if own_rate else clock[1] + steps[row] * period
        clock[0], plain = now, plain and steps[row] == 1
        for tag in range(values.shape[1]):
            if np.isfinite(values[row, tag]):
                # A running mean, which leaves a lone or constant reading exactly as it is.
                sums[1, tag] += span
                sums[0, tag] += (values[row, tag] - sums[0, tag]) * (span / sums[1, tag])
            if steps[row]:
                means[closed, tag] = sums[0, tag] if sums[1, tag] else np.nan
                sums[0, tag] = sums[1, tag] = 0.0
        closed += steps[row] != 0
    return steps, means[:closed], plain
