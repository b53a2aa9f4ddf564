"""Judge each reading, and hold the last good one in place of a missing one."""

import numpy as np

from plantsense.dynamics.compiled import compiled

OK, MISSING, FROZEN, OUT_OF_RANGE = 0, 1, 2, 3
NEAR_REST = 0.01  # of the usual range


@compiled
def hold(values: np.ndarray, limits: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Fill `values` (rows × tags) in place and return the quality of each cell.

    A row of `limits` is a tag's possible low and high, usual low and high, two values near which
    it may rest, and the repeats after which it is frozen. A row of `state` is its last good value
    and how often that has repeated.
    """
    quality = np.zeros(values.shape, np.int8)
    for row in range(values.shape[0]):
        for tag in range(values.shape[1]):
            value = values[row, tag]
            if not limits[tag, 0] <= value <= limits[tag, 1]:
                values[row, tag] = state[tag, 0]
                quality[row, tag] = MISSING
                continue
            state[tag, 1] = state[tag, 1] + 1 if value == state[tag, 0] else 0
            state[tag, 0] = value
            near = NEAR_REST * (limits[tag, 3] - limits[tag, 2])
            resting = abs(value - limits[tag, 4]) <= near or abs(value - limits[tag, 5]) <= near
            if state[tag, 1] >= limits[tag, 6] and not resting:
                quality[row, tag] = FROZEN
            elif not limits[tag, 2] <= value <= limits[tag, 3]:
                quality[row, tag] = OUT_OF_RANGE
    return quality
