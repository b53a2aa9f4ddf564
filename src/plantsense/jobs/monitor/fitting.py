"""From normal rows to an engine, and to the rule that tells a shutdown."""

from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from plantsense.data.shutdowns import SHORTEST, RunningLevels
from plantsense.durations import MICROSECOND, parse_duration
from plantsense.errors import PlantsenseError
from plantsense.jobs.monitor.alarms import AlarmRule, HeldOutRows
from plantsense.jobs.monitor.charts.engine import ChartMonitor
from plantsense.jobs.monitor.charts.fitting import fit_charts
from plantsense.jobs.monitor.episodes import Episode, rank_suspects
from plantsense.jobs.monitor.level_breaks import find_level_breaks, without_level_breaks
from plantsense.jobs.monitor.normal_data import NormalData
from plantsense.jobs.monitor.options import MonitorOptions
from plantsense.jobs.monitor.pca import PCAMonitor, fit_pca
from plantsense.runtime.block import Block
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.shutdown import ShutdownRule
from plantsense.runtime.training_data import TrainingData

FEWEST_ROWS = 50
MOST_TAGS = 1000
_WILD_SCORE = 2.0
_RECURRING_SCORE = 10.0  # On a plant that drifts, periods no wilder than this will come again.
_SAME_PERIOD_ROWS = 12
_LONGEST_DELAY = timedelta(minutes=30)  # by default; slower rows are averages, and need none
_SETTLING_ROWS = 64
_SHORTEST_SETTLING = timedelta(minutes=15)  # so that an operator has time to see the alarm
_LONGEST_START_UP = 100  # rows

MonitorEngine = ChartMonitor | PCAMonitor


class MonitorFit(NamedTuple):
    preprocessor: Preprocessor
    engine: MonitorEngine
    suspicious: list[Episode]  # training periods far unlike the rest
    left_out: bool  # whether the engine was fitted without them
    other_levels: list[Episode]  # left out for one tag, which was at quite another level


def check_training(training: TrainingData, options: MonitorOptions) -> None:
    rows, tags, limits = training.table.height, len(training.tags), training.preprocessor.limits
    if rows < FEWEST_ROWS:
        raise PlantsenseError(
            f"A monitor needs at least {FEWEST_ROWS} rows of normal running, and got {rows}."
        )
    if tags > MOST_TAGS:
        raise PlantsenseError(
            f"A monitor watches at most {MOST_TAGS:,} tags, and got {tags:,}; "
            "fit one for each unit, with --tags."
        )
    if not np.any(limits.high > limits.low):
        raise PlantsenseError("No tag changes in these rows, so there is nothing to learn.")
    if _alarm_rule(training, options).delay > rows // 10:
        raise PlantsenseError(
            f"An on-delay of {options.on_delay} is over a tenth of the history; shorten it."
        )


def fit_monitor(training: TrainingData, options: MonitorOptions, method: str) -> MonitorFit:
    """A history that is calm but for a few wild periods is fitted again without them.

    Where they are many, or mild on a plant that drifts, they are how it behaves, and they stay.
    """
    data, rule = NormalData(training.block, training.runs), _alarm_rule(training, options)
    if len(data) < FEWEST_ROWS * 3 // 4:  # A quarter of the rows is kept for the test.
        raise PlantsenseError(f"Only {len(data)} rows are left at the model's rate; give more.")
    preprocessor = replace(training.preprocessor, shutdown=_shutdown_rule(training, options))

    def fit(data: NormalData) -> tuple[MonitorEngine, HeldOutRows]:
        if method == "pca":
            return fit_pca(data, options.false_alarms, rule)
        engine, scores = fit_charts(data, options.false_alarms, rule, _settling(training, options))
        units = tuple(preprocessor.units.get(tag, "") for tag in training.tags)
        until = int(training.block.times[-1])
        return replace(engine, trained_until=until, units=units, zone=preprocessor.zone), scores

    breaks = find_level_breaks(data)
    data = without_level_breaks(data, breaks)
    engine, held_out = fit(data)
    periods = _wild_periods(held_out)
    suspicious = [_episode(held_out, period, training.block) for period in periods]
    rows = [slice(held_out.rows[p.start], held_out.rows[p.stop - 1] + 1) for p in periods]
    drifts = isinstance(engine, ChartMonitor) and engine.charts.adaptation.drifts
    are_usual = len(rows) > 5 or (drifts and held_out.scores.max() <= _RECURRING_SCORE)
    calm = data if are_usual else data.without(rows)
    left_out = 0.88 * len(data) <= len(calm) <= 0.995 * len(data)
    engine, block = fit(calm)[0] if left_out else engine, training.block
    other_levels = [
        Episode(int(block.times[rows][0]), int(block.times[rows][-1]), size, (block.tags[tag],))
        for tag, rows, size in breaks
    ]
    return MonitorFit(preprocessor, engine, suspicious, left_out, other_levels)


def _rows_in(duration: str | timedelta, training: TrainingData) -> int:
    return -(-(parse_duration(duration) // MICROSECOND) // training.period_micros)


def _alarm_rule(training: TrainingData, options: MonitorOptions) -> AlarmRule:
    """An on-delay that was asked for holds for a gross excursion too."""
    release = 1 - options.deadband
    if options.on_delay is not None:
        return AlarmRule(_rows_in(options.on_delay, training), release, gross=np.inf)
    return AlarmRule(int(training.period_micros * MICROSECOND <= _LONGEST_DELAY), release)


def _settling(training: TrainingData, options: MonitorOptions) -> int:
    if options.settling_time is not None:
        return max(_rows_in(options.settling_time, training), 1)
    return max(_rows_in(_SHORTEST_SETTLING, training), _SETTLING_ROWS)


def _shutdown_rule(training: TrainingData, options: MonitorOptions) -> ShutdownRule | None:
    """A trip alarms, unless stops are so frequent that their alarms would exceed the rate."""
    block, period = training.block, training.period_micros
    levels = RunningLevels.learn(block.values[:: 1 + len(block) // 4000])
    if options.keep_shutdowns or np.isnan(levels.off_below).all():
        return None
    stops = sum(each.reason == "shutdown" for each in training.left_out)
    is_routine = stops > 2 and stops * SHORTEST > options.false_alarms * len(block)
    return ShutdownRule(levels, 0 if is_routine else SHORTEST * period, _LONGEST_START_UP * period)


def _wild_periods(held_out: HeldOutRows) -> list[slice]:
    """Positions in `held_out` of the periods over the limit that go far over it."""
    over = np.flatnonzero(held_out.scores > 1)
    groups = np.split(over, 1 + np.flatnonzero(np.diff(over) > _SAME_PERIOD_ROWS))
    # The wildest period distorts the relations, and so raises the scores of the other rows.
    least = max(_WILD_SCORE, held_out.scores.max() / 10)
    wild = [group for group in groups if held_out.scores[group].max(initial=0) > least]
    # A period starts with the run of rows over the limit that holds its first wild one.
    calm = np.r_[-1, np.flatnonzero(held_out.scores <= 1)]
    firsts = [group[held_out.scores[group] > least][0] for group in wild]
    starts = calm[np.searchsorted(calm, firsts) - 1] + 1
    return [slice(start, group[-1] + 1) for start, group in zip(starts, wild, strict=True)]


def _episode(held_out: HeldOutRows, period: slice, block: Block) -> Episode:
    rows, scores, tags = (column[period] for column in held_out)
    votes = np.bincount(tags[scores > 1], minlength=len(block.tags))
    suspects = rank_suspects(dict(zip(block.tags, votes.tolist(), strict=True)))
    start, end = block.times[rows[[0, -1]]].tolist()
    return Episode(start, end, float(scores.max()), suspects)
