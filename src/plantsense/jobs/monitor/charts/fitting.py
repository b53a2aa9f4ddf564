"""Fitting the default engine.

Each chart's limit comes from folds held out. A replay forwards in time then tells whether the
plant drifts, and how much wider the limits must be for rows that come later than the fit.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.alarms import AlarmRule, HeldOutRows, calibrate
from plantsense.jobs.monitor.charts.adaptation import AdaptationRule
from plantsense.jobs.monitor.charts.bank import INTERVALS, NO_LIMIT, ChartBank, smoothed
from plantsense.jobs.monitor.charts.design import (
    ChartSpec,
    chart_specs,
    is_needed,
    joint_bank,
    tag_bank,
)
from plantsense.jobs.monitor.charts.drift import Drift, SegmentMeans
from plantsense.jobs.monitor.charts.engine import ChartMonitor
from plantsense.jobs.monitor.charts.limits import ChartQuantiles, chart_quantiles, is_wildest
from plantsense.jobs.monitor.charts.modes import learn_modes
from plantsense.jobs.monitor.charts.recursions import Charts
from plantsense.jobs.monitor.charts.relations import RelationsFit, lagged_pieces
from plantsense.jobs.monitor.charts.signals import (
    ONE_SIDED,
    Signal,
    TagGroup,
    group_tags,
    side_by_side,
)
from plantsense.jobs.monitor.charts.suspects import SuspectRule
from plantsense.jobs.monitor.normal_data import NormalData
from plantsense.runtime.limits import FROZEN

_FEWEST_TURNS = 20  # A tag with fewer is a set point, a counter or lines between a few readings.
_CELLS_KEPT = 1_500_000
_ROWS_FOR_MODES = 4000
_ROWS_REPLAYED = 40_000
_CHANCE_WIDENING = 1.1  # The limits allow for chance already, so a steady plant needs no more.
_DRIFTING_TAGS = 0.25  # If more of them drift, it is the plant that does.
_LASTING_WIDENING = 1.3  # at most; the rest of what was needed wears off while all is quiet
_FIRST_WIDENING = 2.5  # at most
_SETTLING_TIMES_TO_START = 6
_STEADY = AdaptationRule(32, drifts=False)  # Nothing settles, and long intervals are faster.
_FAST_WINDOW = 12  # rows; a slower chart would make a wild period look longer than it was


class _HeldOutCharts(NamedTuple):
    rows: np.ndarray  # of the block
    each: np.ndarray  # charts × rows × tags
    joint: np.ndarray


def fit_charts(
    data: NormalData, false_alarms: float, rule: AlarmRule, settling_rows: int
) -> tuple[ChartMonitor, HeldOutRows]:
    adaptation = _STEADY
    needed = at_first = _replay_forwards(data, false_alarms, rule, adaptation)
    if len(data) >= 2 * settling_rows and (needed > _CHANCE_WIDENING or _many_tags_drift(data)):
        adaptation = AdaptationRule(-(-settling_rows // INTERVALS), drifts=True)
        needed = _replay_forwards(data, false_alarms, rule, adaptation)
    lasting = min(needed, _LASTING_WIDENING)
    engine, scores = _fit(data, false_alarms, rule, adaptation, lasting)
    # A monitor that has not adapted yet is like one that cannot.
    first = min(max(at_first, needed) / lasting, _FIRST_WIDENING) if adaptation.drifts else 1.0
    return replace(engine, first_widening=first), scores


def _many_tags_drift(data: NormalData) -> bool:
    groups = (data.of_tags(tags) for tags in group_tags(data))
    drifts = (Drift.learn(SegmentMeans.of(each), _related(each), len(each)) for each in groups)
    return sum(len(drift.tags) for drift in drifts) > max(_DRIFTING_TAGS * data.width, 1)


def _related(data: NormalData) -> np.ndarray:
    """The tags whose history can show how they depend on others."""
    known = data.statistics
    return (known.scales.spread > 0) & (known.turning_points >= _FEWEST_TURNS)


def _replay_forwards(
    data: NormalData, false_alarms: float, rule: AlarmRule, adaptation: AdaptationRule
) -> float:
    """Fit on the first half and run on the second, for the factor that the limits then need.

    The wildest period is left out, as it may be a real fault.
    """
    first = max(len(data) - _ROWS_REPLAYED, 0)
    middle = (first + len(data)) // 2
    engine = _fit(data.part(first, middle), false_alarms, rule, adaptation, 1.0)[0]
    state, found = engine.start(), []
    for run in data.part(middle, len(data)).runs:
        engine.restart(state)
        found.append(engine.run(state, data.block[run]).columns["score"])
    scores = np.concatenate(found)[:, None]
    calm = scores[~is_wildest(scores > 1, scores)[:, 0]]
    return float(calibrate(calm, rule, false_alarms, low=1.0).item())


def _fit(
    data: NormalData,
    false_alarms: float,
    rule: AlarmRule,
    adaptation: AdaptationRule,
    widening: float,
) -> tuple[ChartMonitor, HeldOutRows]:
    drifts, every = adaptation.drifts, -(-len(data) // max(_CELLS_KEPT // data.width, 4000))
    specs, joint_specs = chart_specs(len(data), drifts)
    groups, held_out = _learn_groups(data, drifts, specs, joint_specs, every)
    needed = [k for k, spec in enumerate(specs) if is_needed(spec, groups)]
    gain = drifts * min(adaptation.centre_gain * every / adaptation.interval_rows, 0.2)
    rate = false_alarms / data.width
    each = [
        chart_quantiles(held_out.each[k], specs[k].signal not in ONE_SIDED, gain, rate)
        for k in needed
    ]
    joint = [chart_quantiles(chart, False, 0, rate) for chart in held_out.joint]
    specs = [specs[k] for k in needed]
    smoothed_residual = [s.signal == Signal.RESIDUAL and s.window > 1 for s in specs].index(True)
    suspects = SuspectRule(smoothed_residual)
    charts = Charts(
        each=tag_bank(specs, each, groups, data.statistics.scales, widening, drifts),
        joint=joint_bank(joint_specs, joint, groups, widening),
        level_chart=[(spec.signal, spec.window) for spec in specs].index((Signal.LEVEL, 1)),
        alarm=rule,
        suspects=suspects._replace(gain=0.125, contender=0.3) if drifts else suspects,
        adaptation=adaptation,
    )
    engine = ChartMonitor(data.statistics.scales, groups, charts, _never_frozen(data))
    if drifts:
        _start_where_the_history_ends(engine, data)
    return engine, _calm_scores(held_out.rows, each, charts.each)


def _calm_scores(rows: np.ndarray, charts: list[ChartQuantiles], bank: ChartBank) -> HeldOutRows:
    """By limits that leave out each tag's wildest period, so that this stands out."""
    is_fast = (bank.signals != Signal.FROZEN) & (bank.windows <= _FAST_WINDOW)
    watched = (bank.limits < NO_LIMIT).all(axis=0) & is_fast[:, None]
    heights = np.zeros(charts[0].deviations.shape)
    for chart, two_sided, tags in zip(charts, bank.two_sided, watched, strict=True):
        np.maximum(heights, chart.calm_heights(two_sided) * tags, out=heights)
    return HeldOutRows(rows, heights.max(axis=1), heights.argmax(axis=1))


def _start_where_the_history_ends(engine: ChartMonitor, data: NormalData) -> None:
    """Set each chart's first centre midway between its signal's quartiles in the last rows."""
    bank, state = engine.charts.each, engine.start()
    rows = _SETTLING_TIMES_TO_START * engine.charts.adaptation.settling_rows
    runs = data.part(max(len(data) - rows, 0), len(data)).runs
    signals = np.concatenate([engine.signals(state, data.block[run])[0] for run in runs], axis=1)
    deviations = signals[bank.signals] - bank.centres[:, None]
    deviations[:, 0] = np.nan_to_num(deviations[:, 0])  # so that no chart is without a value
    bank.offsets[:] = np.nanquantile(deviations, [0.25, 0.75], axis=1).mean(axis=0)


def _learn_groups(
    data: NormalData, drifts: bool, specs: list[ChartSpec], joint_specs: list[ChartSpec], every: int
) -> tuple[list[TagGroup], _HeldOutCharts]:
    learned = [
        _learn_group(data.of_tags(tags), tags, drifts, specs, joint_specs, every)
        for tags in group_tags(data)
    ]
    groups, parts = [group for group, _ in learned], [part for _, part in learned]
    each = side_by_side([part.each for part in parts], groups)
    joint = np.concatenate([part.joint for part in parts], axis=2)
    return groups, _HeldOutCharts(parts[0].rows, each, joint)


def _learn_group(
    data: NormalData,
    tags: np.ndarray,
    drifts: bool,
    specs: list[ChartSpec],
    joint_specs: list[ChartSpec],
    every: int,
) -> tuple[TagGroup, _HeldOutCharts]:
    """The group, and one row in `every` of its charts, each fold by the relations of the others."""
    related = _related(data)
    # Where the whole plant drifts, the charts' centres follow it, and no tag needs a baseline.
    drift = Drift.learn(SegmentMeans.of(data), related & (not drifts), len(data))
    fit = RelationsFit.of(data, drift, related, drifts)
    no_modes = None, [None] * len(fit.folds)
    modes, fold_modes = learn_modes(*_whole_rows(data, drift), related) or no_modes
    group = TagGroup(tags, related, drift, fit.whole, modes, fit.innovation_spread())
    folds = [
        replace(group, relations=relations, modes=modes)
        for relations, modes in zip(fit.folds, fold_modes, strict=True)
    ]
    rows, each, joint, wanted = [], [], [], {spec.signal for spec in specs}
    for piece, scaled, _, lagged in lagged_pieces(data, drift, data.pieces):
        if piece.after_break:
            means, joint_means = np.zeros((len(specs), len(tags))), np.zeros((len(joint_specs), 1))
        kept = slice(-piece.rows.start % every, None, every)
        signals, joint_signals = folds[piece.fold].signals(
            scaled, lagged, wanted, bool(joint_specs)
        )
        rows.append(np.arange(piece.rows.start, piece.rows.stop)[kept])
        each.append(_chart(specs, signals, means)[:, kept].copy())
        joint.append(_chart(joint_specs, joint_signals, joint_means)[:, kept].copy())
    points = np.concatenate(each, axis=1), np.concatenate(joint, axis=1)
    return group, _HeldOutCharts(np.concatenate(rows), *points)


def _chart(specs: list[ChartSpec], signals: np.ndarray, means: np.ndarray) -> np.ndarray:
    kinds = np.array([spec.signal for spec in specs], np.int64)
    return smoothed(signals, kinds, np.array([spec.window for spec in specs], np.int64), means)


def _whole_rows(data: NormalData, drift: Drift) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the scaled rows that have every reading, less any baselines, and their folds."""
    rows, folds = [], []
    for piece, scaled, doubtful, lagged in lagged_pieces(data, drift, data.sample):
        rows.append((scaled - lagged.baselines)[~doubtful.any(axis=1)])
        folds.append(np.full(len(rows[-1]), piece.fold))
    every = 1 + sum(map(len, rows)) // _ROWS_FOR_MODES
    return np.concatenate(rows)[::every], np.concatenate(folds)[::every]


def _never_frozen(data: NormalData) -> np.ndarray:
    froze = [(data.block.quality[run] == FROZEN).any(axis=0) for run in data.runs]
    return ~np.any(froze, axis=0) & (data.statistics.changes > 0.9 * len(data))
