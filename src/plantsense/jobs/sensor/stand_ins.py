"""Estimate missing readings from the other tags and from the row before."""

import numpy as np

from plantsense.numerics.compiled import compiled

_SWEEPS = 4
_REACH = 6.0


@compiled
def stand_in(
    values: np.ndarray,
    missing: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    fading: np.ndarray,
    state: np.ndarray,
) -> np.ndarray:
    """Fill standardised `values` in place, and return the variance of each cell's error.

    A tag is `weights[tag] · [this row, last row]` with variance `noise`. Downstream filters
    remember an error, so its variance shrinks only by `fading` each row. `state` holds the last
    row, the variance of its stand-ins, and the variance last returned.
    """
    tags = values.shape[1]
    doubt = np.empty(values.shape)
    for row in range(len(values)):
        lost = 0
        for tag in range(tags):
            if np.isnan(state[0, tag]):
                state[0, tag] = values[row, tag]
            if missing[row, tag]:
                values[row, tag] = state[0, tag]
                lost += 1
        for _ in range(min(lost, _SWEEPS)):
            for tag in range(tags):
                if missing[row, tag]:
                    guess = 0.0
                    for other in range(tags):
                        guess += weights[tag, other] * values[row, other]
                        guess += weights[tag, tags + other] * state[0, other]
                    values[row, tag] = min(max(guess, -_REACH), _REACH)
        for tag in range(tags):
            grown = weights[tag, tags + tag] ** 2 * state[1, tag] + lost * noise[tag]
            state[0, tag] = values[row, tag]
            state[1, tag] = min(grown, 1.0) if missing[row, tag] else 0.0
            state[2, tag] = doubt[row, tag] = max(state[1, tag], fading[tag] * state[2, tag])
    return doubt
