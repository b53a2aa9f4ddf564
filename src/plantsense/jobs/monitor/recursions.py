"""The recursions of a monitor: baselines, control charts, the alarm and the blame."""

import numpy as np

from plantsense.numerics.compiled import compiled, vectorised

UNBOUNDED = 1e30  # Vectorised loops may not be given infinities.
_BLAME_GAIN = 0.25
_CONTENDER = 0.6  # of the highest chart of the row
_UNEXPLAINED = 3.0  # standard deviations


@vectorised
def standardise(
    values: np.ndarray, centres: np.ndarray, slopes: np.ndarray, farthest: float
) -> np.ndarray:
    """`(values - centres) * slopes`, no farther from zero than `farthest`."""
    rows, tags = values.shape
    if len(centres) != tags or len(slopes) != tags:
        raise ValueError("The scaling does not fit the tags.")
    scaled = np.empty((rows, tags))
    for row in range(rows):
        for tag in range(tags):
            distance = (values[row, tag] - centres[tag]) * slopes[tag]
            scaled[row, tag] = min(max(distance, -farthest), farthest)
    return scaled


@compiled
def follow(
    signal: np.ndarray, absent: np.ndarray, gain: float, reach: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """A moving mean of each column, on which no reading pulls from farther than `reach`.

    A row of `state` is a column's mean and how many readings that holds.
    """
    means = np.empty(signal.shape)
    for row in range(signal.shape[0]):
        for tag in range(signal.shape[1]):
            if not absent[row, tag]:
                pull = signal[row, tag] - state[tag, 0]
                if state[tag, 1]:
                    pull = min(max(pull, -reach[tag]), reach[tag])
                state[tag, 1] = min(state[tag, 1] + 1, 1 / gain)
                state[tag, 0] += pull / state[tag, 1]
            means[row, tag] = state[tag, 0]
    return means


@vectorised
def chart(
    signals: np.ndarray,
    sources: np.ndarray,
    gains: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    signs: np.ndarray,
    slots: np.ndarray,
    ceilings: np.ndarray,
    reach: float,
    state: np.ndarray,
) -> np.ndarray:
    """Moving means of `signals[sources] * slopes - offsets`, as slots × rows × tags.

    A slot holds the highest of the charts that name it. A chart whose sign is -1 is two-sided.
    A chart with a memory takes in no more than `reach`, so that one spike does not trip it, and
    remembers no more than its ceiling, so that an alarm ends soon after its cause.
    """
    (kinds, rows, tags), charts = signals.shape, len(sources)
    if not (
        slopes.shape == offsets.shape == state.shape == (charts, tags)
        and len(gains) == len(signs) == len(slots) == len(ceilings) == charts
        and 0 <= sources.min() <= sources.max() < kinds
        and slots.min() >= 0
    ):
        raise ValueError("The charts do not fit the signals.")
    points = np.full((slots.max() + 1, rows, tags), -UNBOUNDED)
    for number in range(charts):
        # Copies, which the compiler knows to overlap nothing, let it take several tags at once.
        memory, slope, offset = state[number].copy(), slopes[number].copy(), offsets[number].copy()
        signal, point = signals[sources[number]], points[slots[number]]
        gain, sign, ceiling = gains[number], signs[number], ceilings[number]
        most = reach if gain < 1 else UNBOUNDED
        for row in range(rows):
            for tag in range(tags):
                taken = min(max(signal[row, tag] * slope[tag] - offset[tag], -most), most)
                mean = memory[tag] + gain * (taken - memory[tag])
                point[row, tag] = max(point[row, tag], mean, sign * mean)
                memory[tag] = min(max(mean, -ceiling), ceiling)
        for tag in range(tags):
            state[number, tag] = memory[tag]
    return points


@compiled
def latch(scores: np.ndarray, delay: int, release: float, state: np.ndarray) -> np.ndarray:
    """1 from a score above one until a score below `release`, each lasting over `delay` rows.

    `state` is the alarm, and the count of rows that have spoken against it.
    """
    alarms = np.empty(len(scores))
    for row in range(len(scores)):
        against = scores[row] < release if state[0] else scores[row] > 1
        state[1] = state[1] + 1 if against else 0
        if state[1] > delay:
            state[0], state[1] = 1 - state[0], 0
        alarms[row] = state[0]
    return alarms


@compiled
def blame(
    alarms: np.ndarray,
    heights: np.ndarray,
    alone: np.ndarray,
    misfits: np.ndarray,
    levels: np.ndarray,
    smear: np.ndarray,
    most: int,
    state: np.ndarray,
) -> np.ndarray:
    """For each alarmed row the `most` likely suspects, worst first and padded with -1.

    `heights` is each tag's highest chart and `alone` its highest that involves no other tag.
    Tags rank by the recent size of the larger of misfit and level, kept in `state`. An error in
    one tag shows in another by the factor `smear`, so a tag with no more is passed over.
    """
    tags = len(state)
    left, suspects = np.empty(tags), np.full((len(alarms), most), -1)
    for row in range(len(alarms)):
        for tag in range(tags):
            error = max(abs(misfits[row, tag]), abs(levels[row, tag]))
            state[tag] += _BLAME_GAIN * (error - state[tag])
        if not alarms[row]:
            continue
        highest = 0.0
        for tag in range(tags):
            left[tag] = state[tag]
            highest = max(highest, heights[row, tag])
        for place in range(most):
            worst = -1
            for tag in range(tags):
                if place == 0:
                    contends = heights[row, tag] >= min(_CONTENDER * highest, 1.0)
                else:
                    unexplained = heights[row, tag] > 1 and left[tag] > _UNEXPLAINED
                    contends = left[tag] > -np.inf and (unexplained or alone[row, tag] > 1)
                if contends and (worst < 0 or left[tag] > left[worst]):
                    worst = tag
            if worst < 0:
                break
            suspects[row, place] = worst
            for tag in range(tags):
                left[tag] -= smear[worst, tag] * state[worst]
            left[worst] = -np.inf
    return suspects
