"""Which tags have changed: those whose alarm has settled, and those that have crept far."""

from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.monitor.charts.adaptation import AdaptationRule, TagAlarms, recent_peak
from plantsense.jobs.monitor.charts.bank import DOWN, INTERVALS, UP, BankState, ChartBank, limit_of
from plantsense.numerics.compiled import in_place, inlined
from plantsense.times import NEVER


class ChangeState(NamedTuple):
    """For each tag, since when it has changed (NEVER if it has not), and which chart shows it."""

    since: np.ndarray
    chart: np.ndarray
    side: np.ndarray
    origin: np.ndarray  # where that chart's centre was before
    edge: np.ndarray  # the tag has returned once that chart stays inside this
    size: np.ndarray  # from the origin, as last reported
    removed: np.ndarray  # so much of it, at most, is taken out of the other tags' residuals

    @classmethod
    def start(cls, tags: int) -> Self:
        whole = np.full(tags, NEVER), np.zeros(tags, np.int64), np.zeros(tags, np.int64)
        return cls(*whole, *(np.zeros(tags) for _ in range(4)))


@in_place
def mark_settled(
    rule: AdaptationRule,
    bank: ChartBank,
    state: BankState,
    changes: ChangeState,
    since: int,
    tag: int,
) -> None:
    """By the chart that is highest. A tag that has changed before keeps its first origin."""
    if changes.since[tag] != NEVER:
        return
    highest = 0.0
    for chart in range(len(bank.signals)):
        for side in range(1 + bank.two_sided[chart]):
            origin, limit = (
                (1 - 2 * side) * state.offsets[chart, tag],
                limit_of(bank, state, side, chart, tag),
            )
            height = (recent_peak(state, side, chart, tag) - origin) / limit
            # A shift also shows as dispersion at first, so one that passes a limit comes first.
            height *= 1000 if height > 1 and bank.ranges[side, chart, tag] < np.inf else 1
            if height > highest:
                highest = height
                edge = origin + rule.settled_height * limit
                _mark(changes, tag, since, chart, side, origin, edge)


@in_place
def remove_changes(changes: ChangeState, smearing: np.ndarray, residuals: np.ndarray) -> None:
    """Take a settled tag's shift out of the others' residuals, where it could hide their faults."""
    for tag in range(len(changes.removed)):
        sign = 1 - 2 * changes.side[tag]
        for row in range(len(residuals) if changes.removed[tag] else 0):
            shift = sign * residuals[row, tag] - changes.origin[tag]
            shift = sign * min(shift, changes.removed[tag]) if shift > 0 else 0.0
            for other in range(len(smearing)):
                residuals[row, other] -= smearing[tag, other] * shift * (other != tag)


@in_place
def update_changes(
    rule: AdaptationRule,
    bank: ChartBank,
    state: BankState,
    alarms: TagAlarms,
    changes: ChangeState,
    smearing: np.ndarray,
    time: int,
) -> bool:
    """Mark the tags that have crept, and clear those that have returned. Tells if there is news."""
    is_news = False
    for tag in range(len(changes.since)):
        if changes.since[tag] == NEVER and not alarms.rows[tag] and _is_far(bank, state, tag):
            _mark_creep(rule, bank, state, changes, smearing, time, tag)
        if changes.since[tag] == NEVER:
            continue
        chart, side = changes.chart[tag], changes.side[tag]
        peak = recent_peak(state, side, chart, tag)
        if peak <= changes.edge[tag]:
            changes.since[tag], changes.removed[tag], is_news = NEVER, 0.0, True
            continue
        size = -changes.origin[tag]
        for interval in range(INTERVALS):
            peaks = state.peaks[interval]
            size += (peaks[side, chart, tag] - peaks[1 - side, chart, tag]) / (2 * INTERVALS)
        # Small moves are not reported, so that the text does not change all the time.
        if abs(size - changes.size[tag]) > abs(changes.size[tag]) / 4:
            changes.size[tag], is_news = size, True
    return is_news


@inlined
def _is_far(bank: ChartBank, state: BankState, tag: int) -> bool:
    """Beyond its range on any chart. This spares most tags a call."""
    is_far = False
    for chart in range(len(bank.signals)):
        value = state.smooth[chart, tag]
        is_far |= (value > bank.ranges[UP, chart, tag]) | (-value > bank.ranges[DOWN, chart, tag])
    return is_far


@in_place
def _mark_creep(
    rule: AdaptationRule,
    bank: ChartBank,
    state: BankState,
    changes: ChangeState,
    smearing: np.ndarray,
    time: int,
    tag: int,
) -> None:
    for chart in range(len(bank.signals)):
        side = 0 if state.smooth[chart, tag] > 0 else 1
        edge = bank.ranges[side, chart, tag]
        if abs(state.smooth[chart, tag]) <= edge:
            continue
        least = -recent_peak(state, 1 - side, chart, tag)
        explained = 0.0
        for other in range(0 if bank.alone[chart] else len(smearing)):
            if abs(state.smooth[chart, other]) > abs(state.smooth[chart, tag]):
                explained += abs(smearing[other, tag] * state.smooth[chart, other])
        if least - explained > edge:
            _mark(changes, tag, time, chart, side, 0.0, rule.settled_height * edge)
            return


@in_place
def _mark(
    changes: ChangeState, tag: int, since: int, chart: int, side: int, origin: float, edge: float
) -> None:
    changes.since[tag], changes.chart[tag], changes.side[tag] = since, chart, side
    changes.origin[tag], changes.edge[tag], changes.size[tag] = origin, edge, 0.0
