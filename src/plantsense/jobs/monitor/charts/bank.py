"""A bank of EWMA control charts: each chart smooths one signal of every tag.

An array is charts × tags, or sides × charts × tags. A value on the side DOWN has its sign
reversed, so that on both sides more means farther from the centre.
"""

from typing import NamedTuple

import numpy as np

from plantsense.numerics.compiled import compiled, in_place, in_place_unchecked, inlined

UP, DOWN = 0, 1
INTERVALS = 8  # how many recent intervals' peaks a chart remembers
NO_LIMIT = 1e20  # Vectorised loops may not be given infinities.


class BankState(NamedTuple):
    means: np.ndarray  # of the clipped deviations from the moved centre, in fitted upper limits
    smooth: np.ndarray  # the mean of the deviations from the fitted centre, without clipping
    offsets: np.ndarray  # how far each centre has moved since the fit
    factors: np.ndarray  # on the fitted limits
    allowances: np.ndarray  # the settled deviation, from which the limit counts
    accepted: np.ndarray  # the deviation from the fitted centre that people have accepted
    peaks: np.ndarray  # intervals × sides × charts × tags, of `smooth`, in a ring


class ChartBank(NamedTuple):
    signals: np.ndarray  # which signal each chart takes
    windows: np.ndarray  # its time constant in rows
    two_sided: np.ndarray
    alone: np.ndarray  # whether its signal involves no other tag
    weights: np.ndarray  # of its signal in a tag's contribution to an alarm
    ceilings: np.ndarray  # it remembers at most so many limits, so an alarm ends with its cause
    centres: np.ndarray
    offsets: np.ndarray  # where the centres were at the end of the training
    limits: np.ndarray
    ranges: np.ndarray  # a tag that stays beyond these has changed, however slowly it got there
    largest_input: float  # in limits, for a chart with a memory, so that one spike cannot trip it

    def start(self) -> BankState:
        sides = np.array([self.offsets, -self.offsets])
        return BankState(
            means=np.zeros(self.centres.shape),
            smooth=self.offsets.copy(),
            offsets=self.offsets.copy(),
            factors=np.ones(sides.shape),
            allowances=np.zeros(sides.shape),
            accepted=np.zeros(sides.shape),
            peaks=np.repeat(sides[None], INTERVALS, axis=0),
        )


@inlined
def limit_of(bank: ChartBank, state: BankState, side: int, chart: int, tag: int) -> float:
    return bank.limits[side, chart, tag] * state.factors[side, chart, tag]


class Heights(NamedTuple):
    """What `advance` finds in the rows of one interval. All but `scratch` are rows × tags."""

    related: np.ndarray  # the highest chart that involves other tags, in limits
    alone: np.ndarray  # the highest that does not
    weighted: np.ndarray  # the largest weighted deviation
    scratch: np.ndarray


@compiled
def new_heights(rows: int, tags: int) -> Heights:
    shape = rows, tags
    return Heights(np.empty(shape), np.empty(shape), np.empty(shape), np.empty((3, tags)))


@inlined
def highest(heights: Heights, row: int) -> float:
    """Of all charts of all tags."""
    related, alone, most = heights.related[row], heights.alone[row], 0.0
    for tag in range(len(related)):
        most = max(most, max(related[tag], alone[tag]))
    return most


@in_place_unchecked
def advance(
    bank: ChartBank,
    state: BankState,
    signals: np.ndarray,
    first: int,
    end: int,
    interval: int,
    widening: float,
    found: Heights,
) -> None:
    """Chart rows of `signals` (signals × rows × tags, NaN where absent) within one interval."""
    charts, tags = len(bank.signals), signals.shape[2]
    _check_shapes(bank, state, signals, first, end, interval, found)
    for highest_yet in (found.related, found.alone, found.weighted):
        highest_yet.fill(0)
    mean, upper, lower = found.scratch[0], found.scratch[1], found.scratch[2]
    for chart in range(charts):
        gain, ceiling, weight = 1 / bank.windows[chart], bank.ceilings[chart], bank.weights[chart]
        most = bank.largest_input if gain < 1 else NO_LIMIT
        down = 1.0 * bank.two_sided[chart]
        centre, offset = bank.centres[chart], state.offsets[chart]
        smooth = state.smooth[chart]
        above, below = state.allowances[UP, chart], state.allowances[DOWN, chart]
        high, low = state.peaks[interval, UP, chart], state.peaks[interval, DOWN, chart]
        heights = found.alone if bank.alone[chart] else found.related
        for tag in range(tags):
            upper[tag] = bank.limits[UP, chart, tag] * state.factors[UP, chart, tag] * widening
            lower[tag] = bank.limits[DOWN, chart, tag] * state.factors[DOWN, chart, tag] * widening
            mean[tag] = state.means[chart, tag] * bank.limits[UP, chart, tag]
        signal = signals[bank.signals[chart], first:end]
        # With more arrays in one loop, the compiler would no longer take several tags at once.
        for row in range(end - first):
            for tag in range(tags):
                value, last = signal[row, tag] - centre[tag], smooth[tag]
                smooth[tag] = last = last + (gain * (value - last) if value == value else 0.0)
                high[tag], low[tag] = max(high[tag], last), max(low[tag], -last)
        for row in range(end - first):
            for tag in range(tags):
                up, low_limit, over, under = upper[tag], lower[tag], above[tag], below[tag]
                value, moved = signal[row, tag] - centre[tag], offset[tag]
                # An absent reading counts as a signal of zero, as far as that is harmless.
                deviation = value - moved if value == value else min(-centre[tag], up / 2)
                excess = weight * max(deviation - over, -deviation - under)
                taken = min(max(deviation, -under - most * low_limit), over + most * up)
                value = mean[tag] + gain * (taken - mean[tag])
                height = max((value - over) / up, down * (-value - under) / low_limit)
                mean[tag] = min(max(value, -under - ceiling * low_limit), over + ceiling * up)
                heights[row, tag] = max(heights[row, tag], height)
                found.weighted[row, tag] = max(found.weighted[row, tag], excess)
        for tag in range(tags):
            state.means[chart, tag] = mean[tag] / bank.limits[UP, chart, tag]


@in_place
def _check_shapes(
    bank: ChartBank,
    state: BankState,
    signals: np.ndarray,
    first: int,
    end: int,
    interval: int,
    found: Heights,
) -> None:
    """`advance` checks no index, and its arrays come from a file."""
    charts = len(bank.signals)
    shape = charts, signals.shape[2]
    fits = (
        len(bank.windows) == len(bank.two_sided) == len(bank.alone) == charts
        and len(bank.weights) == len(bank.ceilings) == charts
        and bank.centres.shape == state.means.shape == state.smooth.shape == shape
        and state.offsets.shape == shape
        and bank.limits.shape == state.factors.shape == state.allowances.shape == (2, *shape)
        and state.peaks.shape[1:] == (2, *shape)
        and 0 <= interval < len(state.peaks)
        and 0 <= first <= end <= min(signals.shape[1], first + len(found.related))
        and found.related.shape[1] == shape[1]
    )
    for chart in range(charts):
        fits = fits and 0 <= bank.signals[chart] < len(signals)
    if not fits:
        raise ValueError("the charts do not fit the signals")


@compiled
def smoothed(
    signals: np.ndarray, kinds: np.ndarray, windows: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """Charts × rows × tags: the plain moving means of the signals, from which limits are set."""
    points = np.empty((len(kinds), signals.shape[1], signals.shape[2]), np.float32)
    for chart in range(len(kinds)):
        for row in range(signals.shape[1]):
            for tag in range(signals.shape[2]):
                value = signals[kinds[chart], row, tag]
                if not np.isnan(value):
                    state[chart, tag] += (value - state[chart, tag]) / windows[chart]
                points[chart, row, tag] = np.nan if np.isnan(value) else state[chart, tag]
    return points
