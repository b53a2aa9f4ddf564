"""Dead times and lags for many tags at once."""

import numpy as np

from plantsense.numerics.compiled import compiled, vectorised


@vectorised
def delay_chain(
    values: np.ndarray, gains: np.ndarray, taps: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """Pass each tag down a chain of first-order stages; return rows × taps × tags.

    A stage with gain `g` delays by `1 / g` rows on average, so a gain of one is a pure delay.
    `state` is (stages + 1) × tags, its first row the input; NaN there starts the chain at rest.
    """
    if state.shape != (len(gains) + 1, values.shape[1]) or not state.size:
        raise ValueError("the state does not fit the chain")
    for tap in taps:
        if not 0 <= tap <= len(gains):
            raise ValueError("a tap is beyond the chain")
    out = np.empty((len(values), len(taps), values.shape[1]))
    for row in range(len(values)):
        at_rest = np.isnan(state[0, 0])
        for stage in range(len(gains), -1, -1):
            if at_rest or stage == 0:
                for tag in range(values.shape[1]):
                    state[stage, tag] = values[row, tag]
            else:
                gain, before, here = gains[stage - 1], state[stage - 1], state[stage]
                for tag in range(values.shape[1]):
                    here[tag] += gain * (before[tag] - here[tag])
        for tap in range(len(taps)):
            for tag in range(values.shape[1]):
                out[row, tap, tag] = state[taps[tap], tag]
    return out


@compiled
def delay_line(
    values: np.ndarray, tags: np.ndarray, lags: np.ndarray, ring: np.ndarray, seen: int
) -> np.ndarray:
    """Column `k` is tag `tags[k]` as it was `lags[k]` rows ago, or at the first row if sooner.

    `ring` is longer than any lag and holds the last of the `seen` rows before these.
    """
    out = np.empty((len(values), len(tags)))
    for row in range(len(values)):
        for tag in range(values.shape[1]):
            ring[(seen + row) % len(ring), tag] = values[row, tag]
        for term in range(len(tags)):
            out[row, term] = ring[max(seen + row - lags[term], 0) % len(ring), tags[term]]
    return out


def filter_gains(time_constants: np.ndarray) -> np.ndarray:
    """For `first_order_filter`, from time constants in rows. Zero means no filter."""
    return 1 - np.exp(-1 / time_constants.clip(min=1e-9))


@compiled
def first_order_filter(
    values: np.ndarray, gains: np.ndarray, state: np.ndarray, seen: int
) -> np.ndarray:
    """Filter each column in place. With no rows `seen` before these, it starts at rest."""
    for row in range(len(values)):
        for k in range(len(gains)):
            now = values[row, k]
            state[k] = state[k] + gains[k] * (now - state[k]) if seen + row else now
            values[row, k] = state[k]
    return values
