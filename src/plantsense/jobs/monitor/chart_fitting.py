"""Fitting the default engine: learn the relations, then chart each fold by those of the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.alarms import AlarmRule, HeldOut
from plantsense.jobs.monitor.charts import ChartMonitor, Charts
from plantsense.jobs.monitor.drift import Drift, SlowView
from plantsense.jobs.monitor.groups import (
    ALL_UNREST,
    DISTANCE,
    JUMP,
    LEVEL,
    MISFIT,
    SLOW_MISFIT,
    SURPRISE,
    UNREST,
    Group,
    group_tags,
    side_by_side,
)
from plantsense.jobs.monitor.history import STRETCHES, History
from plantsense.jobs.monitor.limits import PARTS, Bounds, widening
from plantsense.jobs.monitor.relations import Learned, replay
from plantsense.runtime.limits import FROZEN

_FEWEST_CHANGES = 20  # A tag with fewer is a set point or a switch.
_LONG_MEMORY = 0.65
_DRIFT_ALLOWANCE = 0.75
_SHORT_HISTORY_ALLOWANCE = 0.35
_SHORT_HISTORY_ROWS = 200
_EXCURSION_ALLOWANCE = 0.4
_EXCURSION_ROWS = 500
_CELLS_KEPT = 1_500_000
# In standard deviations of a tag:
_ROAMING_LEVEL = 20.0
_SMALLEST_JUMP = 2.0
_ALWAYS_SEEN = 9.0  # Widening stops here, short of the step that a blind monitor misses.


class _Traces(NamedTuple):
    """Held-out rows: their place in the block, their part of the history, and their charts."""

    rows: np.ndarray
    parts: np.ndarray
    good: np.ndarray
    each: np.ndarray
    joint: np.ndarray


def fit_charts(
    history: History, false_alarms: float, rule: AlarmRule
) -> tuple[ChartMonitor, HeldOut]:
    groups, traces, floors = _learn_groups(history)
    each, joint = _layout(len(history), floors.shape[1], len(groups))
    bounds = _bounds(each, traces, floors, groups, false_alarms)
    heights = np.column_stack([bound.heights for bound in bounds])
    count = len(each.sources)
    alone = np.r_[each.sources >= LEVEL, np.zeros(len(joint.sources), bool)]
    thinned = replace(rule, delay=rule.delay * len(traces.rows) // len(history))
    usual, factors = widening(heights, traces.parts, alone, thinned, false_alarms, len(history))
    factors = factors * _allowances(each, joint, groups, len(history))
    widest = np.where(alone, _ALWAYS_SEEN, np.inf)
    limits = [bound.widened(*how) for bound, *how in zip(bounds, factors, widest, strict=True)]
    centres = [bound.centre for bound in bounds]
    engine = ChartMonitor(
        history.survey.scaling,
        groups,
        replace(each, centres=np.array(centres[:count]), limits=np.array(limits[:count])),
        replace(joint, centres=np.array(centres[count:]), limits=np.array(limits[count:])),
        _lively(history),
        rule,
    )
    heights /= usual
    worst = np.array([bound.worst for bound in bounds[:count]]).T
    tags = worst[np.arange(len(worst)), heights[:, :count].argmax(axis=1)]
    return engine, HeldOut(traces.rows, heights.max(axis=1), tags)


def _layout(rows: int, tags: int, groups: int) -> tuple[Charts, Charts]:
    """Charts without limits yet. The slowest window fits twenty times into the history."""
    slowest = np.clip(rows // 20, 8, 200)
    each = [(SURPRISE, 1), (MISFIT, 1), (MISFIT, 8), (SLOW_MISFIT, slowest), (UNREST, 12)]
    each += [(UNREST, min(slowest, 60)), (LEVEL, 1), (LEVEL, 8), (JUMP, 1)]
    joint = [(ALL_UNREST, 1), (ALL_UNREST, 12), (DISTANCE, 12)]
    return _unlimited(each, tags), _unlimited(joint, groups)


def _unlimited(layout: list[tuple[int, int]], tags: int) -> Charts:
    sources, windows = np.array(layout).T.copy()
    return Charts(sources, windows, np.zeros((len(layout), tags)), np.ones((len(layout), tags)))


def _learn_groups(history: History) -> tuple[list[Group], _Traces, np.ndarray]:
    """The groups, their held-out charts, and the lowest limit of each chart of each tag."""
    every = -(-len(history) // max(_CELLS_KEPT // len(history.block.tags), 4000))
    found = [_learn_group(history.of_tags(tags), tags, every) for tags in group_tags(history)]
    groups, traces, floors = map(list, zip(*found, strict=True))
    together = traces[0]._replace(
        good=side_by_side([trace.good for trace in traces], groups),
        each=side_by_side([trace.each for trace in traces], groups),
        joint=np.concatenate([trace.joint for trace in traces], axis=2),
    )
    return groups, together, side_by_side(floors, groups)


def _learn_group(
    history: History, tags: np.ndarray, every: int
) -> tuple[Group, _Traces, np.ndarray]:
    survey, slow = history.survey, SlowView.of(history)
    related = (survey.scaling.spread > 0) & (survey.changes >= _FEWEST_CHANGES)
    drift = Drift.learn(slow, related, len(history))
    learned = Learned.of(history, drift, related)
    group = Group(tags, related, drift, learned.whole, learned.surprise_spread())
    each, joint = _layout(len(history), len(tags), 1)
    floors = np.where(related, 0.0, np.inf) + np.zeros(each.limits.shape)
    floors[each.sources == LEVEL] += _ROAMING_LEVEL * (slow.memory > _LONG_MEMORY)
    floors[each.sources == JUMP] = _SMALLEST_JUMP
    return group, _hold_out(history, group, learned, each, joint, every), floors


def _hold_out(
    history: History, group: Group, learned: Learned, each: Charts, joint: Charts, every: int
) -> _Traces:
    """Chart each fold by the relations of the others, and keep one row in `every`."""
    folds, found = [replace(group, relations=relations) for relations in learned.folds], []
    for piece, scaled, doubtful, windows in replay(history, group.drift, history.pieces):
        if piece.after_break:
            each_state, joint_state = each.start(), joint.start()
        of_each, of_all = folds[piece.fold].signals(scaled, windows)
        kept = slice(-piece.rows.start % every, None, every)
        rows = np.arange(piece.rows.start, piece.rows.stop)[kept]
        found.append(
            _Traces(
                rows,
                np.full(len(rows), piece.stretch * PARTS // STRETCHES),
                ~doubtful[kept],
                each.points(each_state, of_each)[:, kept].astype(np.float32),
                joint.points(joint_state, of_all)[:, kept].astype(np.float32),
            )
        )
    fields = zip(zip(*found, strict=True), (0, 0, 0, 1, 1), strict=True)
    return _Traces(*(np.concatenate(field, axis) for field, axis in fields))


def _bounds(
    each: Charts, traces: _Traces, floors: np.ndarray, groups: list[Group], false_alarms: float
) -> list[Bounds]:
    """Of the tags' charts and then of the groups', which share the false alarms evenly."""
    share, parts = false_alarms / (len(traces.each) + len(traces.joint)), traces.parts
    bounds = [
        Bounds.of(points, parts, traces.good, source == UNREST, floor, share)
        for points, source, floor in zip(traces.each, each.sources, floors, strict=True)
    ]
    floor = np.array([0 if group.related.any() else np.inf for group in groups])
    good = np.ones((len(parts), len(groups)), bool)
    return bounds + [Bounds.of(points, parts, good, True, floor, share) for points in traces.joint]


def _allowances(each: Charts, joint: Charts, groups: list[Group], rows: int) -> np.ndarray:
    """For each kind of chart, how much farther the future is from a history than its folds are.

    Relations hold less well if it is short or tags wander. A short one also shows few slow
    excursions, so levels get room, except where they must see what baselines would absorb.
    """
    wandering = sum(len(group.drift.tags) for group in groups)
    share = wandering / max(sum(group.related.sum() for group in groups), 1)
    short = min(_SHORT_HISTORY_ROWS / rows, _SHORT_HISTORY_ALLOWANCE)
    relations = (1 + _DRIFT_ALLOWANCE * share) * (1 + short)
    room = 1 + max(min(_EXCURSION_ROWS / rows, _EXCURSION_ALLOWANCE) - share, 0)
    of_each = np.select([each.sources == LEVEL, each.sources == JUMP], [room, 1], relations)
    return np.r_[of_each, relations * np.where(joint.sources == DISTANCE, room, 1)]


def _lively(history: History) -> np.ndarray:
    froze = (history.block.quality == FROZEN).any(axis=0)
    return ~froze & (history.survey.changes > 0.9 * len(history))
