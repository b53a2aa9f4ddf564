"""Keeping up with a plant that drifts. All of it happens at the end of an interval of rows.

A centre stands still while its tag is over a limit. A deviation that has stopped growing becomes
an allowance, which can only shrink, and the chart's centre then follows it slowly.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.monitor.charts.bank import INTERVALS, UP, BankState, ChartBank, limit_of
from plantsense.numerics.compiled import in_place, in_place_unchecked, inlined
from plantsense.times import NEVER


class AdaptationRule(NamedTuple):
    """The settling time is `INTERVALS` intervals, and rates are for one interval."""

    interval_rows: int
    drifts: bool  # if not, centres and limits stay as they were fitted, and nothing settles
    centre_gain: float = 1 / 256
    growth: float = 0.04  # a deviation that grew by this share within the settling time is new
    longest_growth: float = 6.0  # settling times
    settled_height: float = 0.8  # of its limit: where the peak of a settled deviation lies
    near_limit: float = 0.5  # an excursion beyond this share of its limit widens the limit...
    brief_intervals: int = 4
    brief_power: float = 0.3  # ...by this power of its size if it was brief,
    long_factor: float = 1.3  # and by this factor if it was long and the tag's own,
    near_factor: float = 1.01  # and by this for each of its intervals, a settling time later,
    fault_height: float = 2.0  # unless it reached so many limits, which no widening would stop
    limit_decay: float = 0.016  # of the logarithm of a limit's factor,
    decay_intervals: int = INTERVALS  # once in so many, as a power is slow to compute
    high_score: float = 0.8  # all limits widen while over `high_share` of the scores are so high
    high_share: float = 0.4
    widening_gain: float = 0.032

    @property
    def settling_rows(self) -> int:
        return INTERVALS * self.interval_rows


class TagAlarms(NamedTuple):
    """Each tag's part in the recent alarms."""

    contributions: np.ndarray
    residuals: np.ndarray  # a moving mean, with its sign
    rows: np.ndarray  # in alarm; this falls again by one for each `INTERVALS` quiet rows
    since: np.ndarray  # the time at which `rows` last left zero
    is_over: np.ndarray  # whether it passed a limit in this interval
    is_named: np.ndarray  # whether it was a suspect in the last alarmed row that it was over in

    @classmethod
    def start(cls, tags: int) -> Self:
        flags = np.zeros(tags, bool), np.zeros(tags, bool)
        return cls(np.zeros(tags), np.zeros(tags), np.zeros(tags), np.full(tags, NEVER), *flags)


@inlined
def recent_peak(state: BankState, side: int, chart: int, tag: int) -> float:
    """The highest of the remembered peaks."""
    peak = state.peaks[0, side, chart, tag]
    for interval in range(1, INTERVALS):
        peak = max(peak, state.peaks[interval, side, chart, tag])
    return peak


@in_place
def has_settled(
    rule: AdaptationRule,
    bank: ChartBank,
    state: BankState,
    alarms: TagAlarms,
    newest: int,
    tag: int,
) -> bool:
    """Whether the tag has been in alarm for the settling time, and is no longer getting worse."""
    settling_rows = INTERVALS * rule.interval_rows
    if not (rule.drifts and alarms.is_over[tag] and alarms.rows[tag] >= settling_rows):
        return False
    if alarms.rows[tag] >= rule.longest_growth * settling_rows:
        return True
    for chart in range(len(bank.signals)):
        for side in range(2 * bank.two_sided[chart]):
            late = early = -np.inf
            for age in range(3):
                late = max(late, state.peaks[newest - age, side, chart, tag])
                early = max(early, state.peaks[(newest + 1 + age) % INTERVALS, side, chart, tag])
            size = late - (1 - 2 * side) * state.offsets[chart, tag]
            is_over = size - state.allowances[side, chart, tag] > limit_of(
                bank, state, side, chart, tag
            )
            if is_over and late - early > rule.growth * size:
                return False
    return True


@in_place
def update_allowances(
    rule: AdaptationRule, bank: ChartBank, state: BankState, widening: float, settled: np.ndarray
) -> None:
    """An allowance is set when its tag settles, shrinks with the peaks, and covers the accepted."""
    for side in range(2):
        for chart in range(state.offsets.shape[0]):
            allowances, acceptances = state.allowances[side, chart], state.accepted[side, chart]
            for tag in range(len(settled)):
                allowance = allowances[tag]
                if (allowance == 0) & (acceptances[tag] == 0) & ~settled[tag]:
                    continue
                offset = (1 - 2 * side) * state.offsets[chart, tag]
                limit = limit_of(bank, state, side, chart, tag) * widening
                needed = recent_peak(state, side, chart, tag) - offset - rule.settled_height * limit
                allowance = needed if settled[tag] else min(allowance, needed)
                # What was accepted is never learned again, so it gets a whole limit of room.
                accepted = acceptances[tag] - max(offset, 0)
                is_notable = accepted > rule.near_limit * limit
                allowances[tag] = max(allowance, accepted * is_notable, 0)


@in_place_unchecked
def follow_centres(
    rule: AdaptationRule, bank: ChartBank, state: BankState, alarms: TagAlarms
) -> None:
    for chart in range(len(bank.signals)):
        offsets, means, smooth = state.offsets[chart], state.means[chart], state.smooth[chart]
        for tag in range(len(offsets)):
            step = rule.centre_gain * (not alarms.is_over[tag]) * (smooth[tag] - offsets[tag])
            offsets[tag] += step
            means[tag] -= step / bank.limits[UP, chart, tag]


@in_place_unchecked
def learn_limits(
    rule: AdaptationRule,
    bank: ChartBank,
    state: BankState,
    alarms: TagAlarms,
    newest: int,
    widening: float,
    has_ended: np.ndarray,
) -> None:
    """An excursion counts when it is over or old, so no limit runs ahead of a growing fault."""
    for chart in range(len(bank.signals)):
        for side in range(1 + bank.two_sided[chart]):
            limits, factors = bank.limits[side, chart], state.factors[side, chart]
            offsets, allowances = state.offsets[chart], state.allowances[side, chart]
            last, before = state.peaks[newest, side, chart], state.peaks[newest - 1, side, chart]
            oldest, sign = state.peaks[(newest + 1) % INTERVALS, side, chart], 1 - 2 * side
            for tag in range(len(limits)):
                limit = limits[tag] * factors[tag] * widening
                base = sign * offsets[tag] + allowances[tag]
                edge = base + rule.near_limit * limit
                has_ended[tag] = (last[tag] <= edge) & (before[tag] > edge)
                is_near = (edge < oldest[tag]) & (oldest[tag] < base + rule.fault_height * limit)
                # A settled deviation lies near its limit by design.
                is_near &= (allowances[tag] == 0) & ~has_ended[tag]
                factors[tag] *= rule.near_factor if is_near else 1.0
            for tag in range(len(limits)):
                if has_ended[tag]:
                    limit = limits[tag] * factors[tag] * widening
                    base = sign * offsets[tag] + allowances[tag]
                    peaks, is_named = state.peaks[:, side, chart, tag], alarms.is_named[tag]
                    factors[tag] *= _after_excursion(rule, peaks, newest, base, limit, is_named)
            for tag in range(len(limits) if newest % rule.decay_intervals == 0 else 0):
                factors[tag] **= 1 - rule.limit_decay


@in_place
def _after_excursion(
    rule: AdaptationRule, peaks: np.ndarray, newest: int, base: float, limit: float, is_named: bool
) -> float:
    """The factor on a limit, for the excursion from `base` that ended before the newest peak."""
    length, peak = 0, -np.inf
    while length < INTERVALS - 1 and peaks[newest - 1 - length] > base + rule.near_limit * limit:
        length, peak = length + 1, max(peak, peaks[newest - 1 - length])
    height = (peak - base) / limit
    if length <= rule.brief_intervals:
        return min(math.pow(height / rule.near_limit, rule.brief_power), rule.long_factor)
    return rule.long_factor if is_named and height < rule.fault_height else 1.0
