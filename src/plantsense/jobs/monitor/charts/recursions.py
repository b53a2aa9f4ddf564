"""The loop over rows: charts, then the alarm and its suspects, then adaptation."""

from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.alarms import AlarmRule, latch
from plantsense.jobs.monitor.charts.adaptation import (
    AdaptationRule,
    TagAlarms,
    follow_centres,
    has_settled,
    learn_limits,
    recent_peak,
    update_allowances,
)
from plantsense.jobs.monitor.charts.bank import (
    DOWN,
    INTERVALS,
    NO_LIMIT,
    UP,
    BankState,
    ChartBank,
    Heights,
    advance,
    highest,
    limit_of,
    new_heights,
)
from plantsense.jobs.monitor.charts.changes import (
    ChangeState,
    mark_settled,
    remove_changes,
    update_changes,
)
from plantsense.jobs.monitor.charts.suspects import SuspectRule, name_suspects
from plantsense.numerics.compiled import compiled, in_place

_LARGE_SHIFT = 3.0  # limits


class Charts(NamedTuple):
    """All that the loop needs of a model."""

    each: ChartBank  # of each tag
    joint: ChartBank  # of each group of tags
    level_chart: int  # of `each`: the level in one row, which tells a gross excursion
    alarm: AlarmRule
    suspects: SuspectRule
    adaptation: AdaptationRule


class ChartsState(NamedTuple):
    each: BankState
    joint: BankState
    alarm: np.ndarray
    tags: TagAlarms
    changes: ChangeState
    rows: np.ndarray  # one number: the rows so far
    widening: np.ndarray  # one number: the factor on all limits


class _Workspace(NamedTuple):
    """For one interval, so that the loop makes no array."""

    each: Heights
    joint: Heights
    excursions: np.ndarray
    settled: np.ndarray  # these two are by tag
    has_ended: np.ndarray


@compiled
def run_charts(
    charts: Charts,
    state: ChartsState,
    smearing: np.ndarray,
    times: np.ndarray,
    signals: np.ndarray,
    joint_signals: np.ndarray,
    first: int,
    outputs: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, bool]:
    """Fill the scores, alarms and suspects from row `first`, to the end or until `changes` differ.

    Returns the row after the last one filled, and whether they do. An error in one tag shows in
    another by the factor `smearing`.
    """
    rows, tags = min(charts.adaptation.interval_rows, len(times)), signals.shape[2]
    _check_state(state, tags)
    each, joint = new_heights(rows, tags), new_heights(rows, joint_signals.shape[2])
    work = _Workspace(
        each, joint, np.empty(rows), np.empty(tags, np.bool_), np.empty(tags, np.bool_)
    )
    return _run(charts, state, smearing, times, signals, joint_signals, first, outputs, work)


@in_place
def _check_state(state: ChartsState, count: int) -> None:
    """What `advance` does not check, for the other loops that check no index."""
    tags = state.tags
    sizes = len(tags.contributions), len(tags.residuals), len(tags.is_over), len(tags.is_named)
    if not (min(sizes) == max(sizes) == count and len(state.each.peaks) == INTERVALS):
        raise ValueError("the state does not fit the charts")


@in_place
def _run(
    charts: Charts,
    state: ChartsState,
    smearing: np.ndarray,
    times: np.ndarray,
    signals: np.ndarray,
    joint_signals: np.ndarray,
    first: int,
    outputs: tuple[np.ndarray, np.ndarray, np.ndarray],
    work: _Workspace,
) -> tuple[int, bool]:
    (scores, alarms, suspects), length = outputs, charts.adaptation.interval_rows
    heights, joint, excursions = work.each, work.joint, work.excursions
    while first < len(times):
        interval, done = state.rows[0] // length % INTERVALS, state.rows[0] % length
        end, widening = min(first + length - done, len(times)), state.widening[0]
        if not done:
            state.each.peaks[interval].fill(-NO_LIMIT)
            state.joint.peaks[interval].fill(-NO_LIMIT)
            state.tags.is_over.fill(False)
        residuals = signals[charts.each.signals[charts.suspects.residual_chart], first:end]
        remove_changes(state.changes, smearing, residuals)
        advance(charts.each, state.each, signals, first, end, interval, widening, heights)
        advance(charts.joint, state.joint, joint_signals, first, end, interval, widening, joint)
        levels, found = signals[charts.each.signals[charts.level_chart]], alarms[first:end]
        is_high = False
        for row in range(first, end):
            scores[row] = max(highest(heights, row - first), highest(joint, row - first))
            is_high |= scores[row] > 1
            is_plain = scores[row] <= 1 and not np.isnan(levels[row, 0])
            excursion = 0.0 if is_plain else _excursion(charts, state, signals, row, scores[row])
            excursions[row - first] = excursion
        latch(charts.alarm, scores[first:end], excursions, state.alarm, found)
        rule, named, tags = charts.suspects, suspects[first:end], state.tags
        name_suspects(
            rule, charts.each, state.each, tags, smearing, residuals, heights, found, named
        )
        if is_high or found.any() or tags.rows.any():
            _count_alarms(charts, tags, heights, found, named, times[first:end])
        state.rows[0] += end - first
        first = end
        is_complete = state.rows[0] % length == 0
        if is_complete and _adapt(
            charts, state, smearing, interval, times[end - 1], scores[end - 1], work
        ):
            return end, True
    return first, False


@in_place
def _excursion(
    charts: Charts, state: ChartsState, signals: np.ndarray, row: int, score: float
) -> float:
    """The sum of the levels that are beyond their limits, in limits. NaN if no tag was read."""
    chart, each, total = charts.level_chart, state.each, np.nan
    for tag in range(signals.shape[2]):
        level = signals[charts.each.signals[chart], row, tag] - charts.each.centres[chart, tag]
        if np.isnan(level):
            continue
        if score <= 1:
            return 0.0
        side = UP if level > each.offsets[chart, tag] else DOWN
        size = abs(level - each.offsets[chart, tag]) - each.allowances[side, chart, tag]
        height = size / (limit_of(charts.each, each, side, chart, tag) * state.widening[0])
        total = (0.0 if np.isnan(total) else total) + (height if height > 1 else 0.0)
    return 0.0 if score > 1 and np.isnan(total) else total


@in_place
def _count_alarms(
    charts: Charts,
    tags: TagAlarms,
    heights: Heights,
    alarms: np.ndarray,
    suspects: np.ndarray,
    times: np.ndarray,
) -> None:
    rule = charts.adaptation
    most = rule.longest_growth * INTERVALS * rule.interval_rows
    for row in range(len(alarms)):
        for tag in range(len(tags.rows)):
            height = max(heights.related[row, tag], heights.alone[row, tag])
            if alarms[row] and height > charts.alarm.release:
                tags.since[tag] = tags.since[tag] if tags.rows[tag] else times[row]
                tags.rows[tag], tags.is_over[tag] = min(tags.rows[tag] + 1, most), True
                is_named = heights.alone[row, tag] > 1
                for place in range(suspects.shape[1]):
                    is_named |= suspects[row, place] == tag
                tags.is_named[tag] = is_named
            elif height > 1:
                tags.is_over[tag] = True
            elif tags.rows[tag]:
                tags.rows[tag] = max(tags.rows[tag] - 1 / INTERVALS, 0)
                tags.is_named[tag] &= tags.rows[tag] > 0


@in_place
def _remove_if_large(charts: Charts, state: ChartsState, tag: int) -> None:
    """A large shift is taken out of the other tags, if it is the one that explains them."""
    changes, chart = state.changes, charts.suspects.residual_chart
    if changes.chart[tag] == chart and tag == np.argmax(state.tags.contributions):
        shift = recent_peak(state.each, changes.side[tag], chart, tag) - changes.origin[tag]
        limit = limit_of(charts.each, state.each, changes.side[tag], chart, tag)
        changes.removed[tag] = shift if shift > _LARGE_SHIFT * limit else 0.0


@in_place
def _adapt(
    charts: Charts,
    state: ChartsState,
    smearing: np.ndarray,
    newest: int,
    time: int,
    score: float,
    work: _Workspace,
) -> bool:
    """At the end of an interval. Tells whether the changes now differ."""
    rule, bank, tags, widening = charts.adaptation, charts.each, state.tags, state.widening[0]
    settled = work.settled
    settled.fill(False)
    for tag in range(len(settled) if rule.drifts else 0):
        is_due = tags.rows[tag] >= INTERVALS * rule.interval_rows
        if is_due and has_settled(rule, bank, state.each, tags, newest, tag):
            settled[tag], tags.rows[tag] = True, INTERVALS * rule.interval_rows / 2
            if tags.is_named[tag]:
                mark_settled(rule, bank, state.each, state.changes, tags.since[tag], tag)
                _remove_if_large(charts, state, tag)
    update_allowances(rule, bank, state.each, widening, settled)
    if rule.drifts:
        learn_limits(rule, bank, state.each, tags, newest, widening, work.has_ended)
        follow_centres(rule, bank, state.each, tags)
        excess = (score > rule.high_score) - rule.high_share
        state.widening[0] = max(widening * (1 + rule.widening_gain * excess), 1.0)
    return update_changes(rule, bank, state.each, tags, state.changes, smearing, time)
