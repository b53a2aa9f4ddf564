"""Fitting the default engine: every chart gets a limit of its own from rows held out."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from plantsense.dynamics.holding import FROZEN
from plantsense.models.monitor.alarms import AlarmRule, HeldOut, calibrate, evidence
from plantsense.models.monitor.charts import (
    ALL_UNREST,
    DISTANCE,
    JUMP,
    LEVEL,
    MISFIT,
    SURPRISE,
    UNREST,
    ChartMonitor,
    Charts,
    Signals,
)
from plantsense.models.monitor.drift import Drift, SlowView
from plantsense.models.monitor.history import FOLDS, STRETCHES, History
from plantsense.models.monitor.relations import Learned, replay

_FEWEST_CHANGES = 20  # A tag with fewer is a set point or a switch.
_LONG_MEMORY = 0.65
_ROAMING_LEVEL = 20.0  # standard deviations
_SMALLEST_JUMP = 2.0
_MARGIN = 1.3
_MOST_WIDENING = 1.5
_CELLS_KEPT = 1_500_000
_PARTS = STRETCHES // 2


def fit_charts(
    history: History, false_alarms: float, rule: AlarmRule
) -> tuple[ChartMonitor, HeldOut]:
    survey, slow = history.survey, SlowView.of(history)
    moves = survey.scaling.spread > 0
    related = moves & (survey.changes >= _FEWEST_CHANGES)
    drift = Drift.learn(slow, related, len(history))
    learned = Learned.of(history, drift, related)
    signals = Signals(learned.whole, related, learned.surprise_spread())
    each, joint = _layout(len(history), len(related))
    traces = _hold_out(history, drift, learned, signals, each, joint)

    floors = np.where(related, 0.0, np.inf) + np.zeros(each.limits.shape)
    floors[each.sources == LEVEL] += _ROAMING_LEVEL * (slow.memory > _LONG_MEMORY)
    floors[each.sources == JUMP] = np.where(moves, _SMALLEST_JUMP, np.inf)
    share = false_alarms / (len(each.sources) + len(joint.sources))
    bounds = [
        _Bounds.of(points, traces.parts, traces.good, source == UNREST, floor, share)
        for points, source, floor in zip(traces.each, each.sources, floors, strict=True)
    ]
    floor = np.array([0 if related.any() else np.inf])
    whole = np.ones((len(traces.rows), 1), bool)
    bounds += [_Bounds.of(pts, traces.parts, whole, True, floor, share) for pts in traces.joint]

    heights = np.column_stack([bound.heights for bound in bounds])
    alone = np.r_[each.sources >= LEVEL, np.zeros(len(joint.sources), bool)]
    thinned = replace(rule, delay=rule.delay * len(traces.rows) // len(history))
    factors = _widening(heights, alone, thinned, false_alarms, len(history))
    count = len(each.sources)
    engine = ChartMonitor(
        survey.scaling,
        drift,
        signals,
        _limited(each, bounds[:count], factors[:count]),
        _limited(joint, bounds[count:], factors[count:]),
        ~(history.block.quality == FROZEN).any(axis=0) & (survey.changes > 0.9 * len(history)),
        rule,
    )
    heights /= factors
    worst = np.array([bound.worst for bound in bounds[:count]]).T
    tags = worst[np.arange(len(worst)), heights[:, :count].argmax(axis=1)]
    return engine, HeldOut(traces.rows, heights.max(axis=1), tags)


def _layout(rows: int, tags: int) -> tuple[Charts, Charts]:
    """Charts without limits yet. The slowest window fits thirty times into the history."""
    slowest = np.clip(rows // 30, 8, 200)
    each = [(SURPRISE, 1), (MISFIT, 1), (MISFIT, 8), (MISFIT, slowest), (UNREST, 12)]
    each += [(LEVEL, 1), (LEVEL, 8), (JUMP, 1)]
    joint = [(ALL_UNREST, 1), (ALL_UNREST, 12), (DISTANCE, 12)]
    return _unlimited(each, tags), _unlimited(joint, 1)


def _unlimited(layout: list[tuple[int, int]], tags: int) -> Charts:
    sources, windows = np.array(layout).T.copy()
    return Charts(sources, windows, np.zeros((len(layout), tags)), np.ones((len(layout), tags)))


def _limited(charts: Charts, bounds: list["_Bounds"], factors: np.ndarray) -> Charts:
    centres = np.array([bound.centre for bound in bounds])
    limits = [np.maximum(b.limit * f, b.floor) for b, f in zip(bounds, factors, strict=True)]
    return replace(charts, centres=centres, limits=np.array(limits))


class _Traces(NamedTuple):
    rows: np.ndarray
    parts: np.ndarray
    good: np.ndarray
    each: np.ndarray
    joint: np.ndarray


def _hold_out(
    history: History, drift: Drift, learned: Learned, signals: Signals, each: Charts, joint: Charts
) -> _Traces:
    """Chart each fold by the relations of the others. Of a long history, keep every few rows."""
    most = max(_CELLS_KEPT // len(learned.related), 4000)
    every, fold, found = -(-len(history) // most), None, []
    for piece, scaled, doubtful, windows in replay(history, drift):
        if piece.fold != fold:
            fold, signals = piece.fold, replace(signals, relations=learned.without(piece.fold))
        if piece.after_break:
            each_state, joint_state = each.start(), joint.start()
        of_each, of_row = signals(scaled, windows)
        kept = slice(-piece.rows.start % every, None, every)
        rows = np.arange(piece.rows.start, piece.rows.stop)[kept]
        found.append(
            _Traces(
                rows,
                np.full(len(rows), piece.stretch * _PARTS // STRETCHES),
                ~doubtful[kept],
                each.advance(each_state, of_each, np.inf)[:, kept].astype(np.float32),
                joint.advance(joint_state, of_row, np.inf)[:, kept].astype(np.float32),
            )
        )
    fields = zip(zip(*found, strict=True), (0, 0, 0, 1, 1), strict=True)
    return _Traces(*(np.concatenate(field, axis) for field, axis in fields))


@dataclass(frozen=True)
class _Bounds:
    """One chart's centre and limit for each tag, and how high it went in each fold held out."""

    centre: np.ndarray
    limit: np.ndarray
    floor: np.ndarray
    heights: np.ndarray
    worst: np.ndarray

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        parts: np.ndarray,
        good: np.ndarray,
        upwards: bool,
        floor: np.ndarray,
        false_alarms: float,
    ) -> "_Bounds":
        """The larger of Student's limit and a margin over the peaks that recurred."""
        centre = np.zeros(points.shape[1])
        if upwards:
            centre += np.ma.median(np.ma.array(points, mask=~good), axis=0).filled(0)
        points = (points - centre) * good
        distances = points if upwards else np.abs(points)
        student = -stdtrit(_degrees_of_freedom(points), false_alarms / 2 / points.shape[1])
        peaks = np.array([distances[parts == k].max(axis=0, initial=0) for k in range(_PARTS)])

        def limit(without: int | None) -> np.ndarray:
            used = np.arange(_PARTS) * FOLDS // _PARTS != without
            peak, rows = _recurring(peaks * used[:, None]), used[parts]
            squares = np.minimum(distances[rows], peak) ** 2
            spread = np.sqrt(squares.sum(axis=0) / good[rows].sum(axis=0).clip(1))
            found = np.maximum(np.maximum(student * spread, _MARGIN * peak), floor)
            return np.where(found > 1e-6, found, np.inf)

        ratios = distances / np.array([limit(k) for k in range(FOLDS)])[parts * FOLDS // _PARTS]
        return cls(centre, limit(None), floor, ratios.max(axis=1), ratios.argmax(axis=1))


def _recurring(peaks: np.ndarray) -> np.ndarray:
    """The highest peak away from the very highest, whose neighbours may be the same event."""
    apart = np.abs(np.arange(len(peaks))[:, None] - peaks.argmax(axis=0)) > 1
    return (peaks * apart).max(axis=0)


def _degrees_of_freedom(points: np.ndarray) -> np.ndarray:
    """Of each column's variance: few when it moves slowly, and then its limit must be wide."""
    sample = points[:: 1 + len(points) // 4096]
    count = len(sample)
    power = np.abs(np.fft.rfft(sample - sample.mean(axis=0), 2 * count, axis=0)) ** 2
    correlation = np.fft.irfft(power, axis=0)[:count]
    correlation /= correlation[0] + 1e-30
    correlation *= np.minimum.accumulate(correlation > 0, axis=0)
    return count / (2 * (correlation**2).sum(axis=0) - 1).clip(1)


def _widening(
    heights: np.ndarray, alone: np.ndarray, rule: AlarmRule, false_alarms: float, rows: int
) -> np.ndarray:
    """A factor on the limits of each kind of chart, to keep the held-out alarms to the rate.

    A kind that leans on other tags and fails day after day gives way as far as it must. Beyond
    that the factor is small, so that no wild period can blind the monitor.
    """
    trust = evidence(rows, false_alarms)
    giving_way = np.where(alone, 1, np.maximum(np.quantile(heights, 0.9, axis=0) / 0.8, 1))
    lowest = min(1, 2 * (1 - trust))
    allowed = false_alarms * trust
    return giving_way * calibrate(heights / giving_way, rule, allowed, lowest, _MOST_WIDENING)
