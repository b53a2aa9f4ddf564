"""The recursions of a monitor: baselines, control charts, the alarm and the blame."""

import numpy as np

from plantsense.dynamics.compiled import compiled

_BLAME_GAIN = 0.25
_CONTENDER = 0.6  # of the highest chart of the row
_UNEXPLAINED = 3.0  # standard deviations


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


@compiled
def chart(
    signals: np.ndarray,
    sources: np.ndarray,
    gains: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    ceiling: float,
    state: np.ndarray,
) -> np.ndarray:
    """Moving means of `signals[sources] * slopes - offsets`, as charts × rows × tags.

    A chart remembers no more than `ceiling` and takes in no more than three times that, so that
    one spike does not trip a slow chart and an alarm ends soon after its cause.
    """
    charts, rows, tags = len(sources), signals.shape[1], signals.shape[2]
    points = np.empty((charts, rows, tags))
    for number in range(charts):
        gain, memory, slope, offset = gains[number], state[number], slopes[number], offsets[number]
        reach = 3 * ceiling if gain < 1 else np.inf
        for row in range(rows):
            signal, point = signals[sources[number], row], points[number, row]
            for tag in range(tags):
                taken = min(max(signal[tag] * slope[tag] - offset[tag], -reach), reach)
                point[tag] = mean = memory[tag] + gain * (taken - memory[tag])
                memory[tag] = min(max(mean, -ceiling), ceiling)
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
    errors: np.ndarray,
    smear: np.ndarray,
    state: np.ndarray,
    suspects: np.ndarray,
) -> None:
    """Fill the alarmed rows of `suspects` with tags, worst first.

    `heights` is each tag's highest chart and `alone` its highest that involves no other tag.
    Tags rank by the recent size of their `errors`, kept in `state`. An error in one tag shows in
    another by the factor `smear`, so a tag with no more error than that is passed over.
    """
    tags = len(state)
    left = np.empty(tags)
    for row in range(len(alarms)):
        highest = 0.0
        for tag in range(tags):
            state[tag] += _BLAME_GAIN * (errors[row, tag] - state[tag])
            left[tag] = state[tag]
            highest = max(highest, heights[row, tag])
        for place in range(suspects.shape[1] if alarms[row] else 0):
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
