"""Which charts a monitor has, and how their quantiles become banks of limits."""

from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.charts.bank import NO_LIMIT, ChartBank
from plantsense.jobs.monitor.charts.limits import ChartQuantiles
from plantsense.jobs.monitor.charts.signals import (
    ALONE,
    ONE_SIDED,
    JointSignal,
    Signal,
    TagGroup,
    side_by_side,
)
from plantsense.jobs.monitor.normal_data import TagScales

_FROZEN_SCORE = 1.1
_SMALLEST_JUMP = 2.0  # standard deviations
_SMALLEST_STEP = 0.5  # standard deviations; a plant that drifts does not hold any relation closer
_MARGINS = {
    Signal.JUMP: 1.3,  # Jumps have the heaviest tails.
    Signal.MODE_RESIDUAL: 1.5,  # A mixture is less sure of itself than a line.
    Signal.SLOW_RESIDUAL: 1.15,  # The history holds too few of its excursions to show its tail.
}
_TRUSTED_LIMIT = 6.0  # Residuals that need a wider limit count for less in naming the suspects.


class ChartSpec(NamedTuple):
    signal: int
    window: int
    weight: float = 0.0  # in a tag's contribution


def chart_specs(rows: int, drifts: bool) -> tuple[list[ChartSpec], list[ChartSpec]]:
    """Of each tag, and of each group. Where the plant drifts, slow charts would see only that."""
    specs = [
        ChartSpec(Signal.LEVEL, 1, weight=1),
        ChartSpec(Signal.JUMP, 1),
        ChartSpec(Signal.FROZEN, 1, weight=4),
        ChartSpec(Signal.MODE_RESIDUAL, 4),
    ]
    if drifts:
        specs += [ChartSpec(Signal.RESIDUAL, 6, weight=1)]
        specs += [ChartSpec(Signal.DISPERSION, 8), ChartSpec(Signal.ROUGHNESS, 8)]
        return [*specs, ChartSpec(Signal.INNOVATION, 1, weight=1)], []
    slowest = int(np.clip(rows // 20, 8, 200))
    specs += [ChartSpec(Signal.INNOVATION, 1), ChartSpec(Signal.LEVEL, 8)]
    specs += [ChartSpec(Signal.RESIDUAL, 1, weight=1), ChartSpec(Signal.RESIDUAL, 8)]
    specs += [ChartSpec(Signal.DISPERSION, 12), ChartSpec(Signal.DISPERSION, min(slowest, 60))]
    specs += [ChartSpec(Signal.SLOW_RESIDUAL, slowest), ChartSpec(Signal.BASELINE, 1)]
    joint = [ChartSpec(JointSignal.DISPERSION, 1), ChartSpec(JointSignal.DISPERSION, 12)]
    return specs, [*joint, ChartSpec(JointSignal.DISTANCE, 12)]


def is_needed(spec: ChartSpec, groups: list[TagGroup]) -> bool:
    if spec.signal == Signal.MODE_RESIDUAL:
        return any(group.modes for group in groups)
    return spec.signal != Signal.BASELINE or any(len(group.drift.tags) for group in groups)


def joint_bank(
    specs: list[ChartSpec], charts: list[ChartQuantiles], groups: list[TagGroup], widening: float
) -> ChartBank:
    bank = _bank(specs, charts, widening, len(groups))
    bank.limits[..., [not group.related.any() for group in groups]] = NO_LIMIT
    return bank


def tag_bank(
    specs: list[ChartSpec],
    charts: list[ChartQuantiles],
    groups: list[TagGroup],
    scales: TagScales,
    widening: float,
    drifts: bool,
) -> ChartBank:
    related = side_by_side([group.related for group in groups], groups)
    bank = _bank(specs, charts, widening, len(related))
    signals, limits = bank.signals, bank.limits
    response = side_by_side([group.step_response for group in groups], groups)[signals]
    for signal, margin in _MARGINS.items():
        limits[:, signals == signal] *= margin
    limits[:, ~_watched(bank, response, related, drifts)] = NO_LIMIT
    limits[:, signals == Signal.FROZEN] = 1 / _FROZEN_SCORE
    # A switch that has moved too seldom to show the tail of its jumps may cross its whole range.
    least = np.maximum(_MARGINS[Signal.JUMP] * scales.width * ~related, _SMALLEST_JUMP)
    limits[:, signals == Signal.JUMP] = limits[:, signals == Signal.JUMP].clip(least)
    residual = limits[:, signals == Signal.RESIDUAL].max(axis=(0, 1))
    if drifts:
        np.maximum(limits, _SMALLEST_STEP * response, out=limits)
    elif (residual < NO_LIMIT).any():
        trust = _TRUSTED_LIMIT / np.median(residual[residual < NO_LIMIT])
        bank.weights[signals == Signal.RESIDUAL] *= min(trust, 1)
    for k, (spec, chart) in enumerate(zip(specs, charts, strict=True)):
        if _shows_creep(spec, specs):
            ranges = np.maximum(chart.ranges, np.where(limits[:, k] < NO_LIMIT, limits[:, k], 0))
            bank.ranges[:, k] = np.where(related | (spec.signal in ALONE), ranges, np.inf)
    return bank._replace(two_sided=~np.isin(signals, ONE_SIDED), alone=np.isin(signals, ALONE))


def _watched(
    bank: ChartBank, response: np.ndarray, related: np.ndarray, drifts: bool
) -> np.ndarray:
    """Charts × tags: those that alarm at a limit learned from the data."""
    signals, watched = bank.signals, np.tile(related, (len(bank.signals), 1))
    watched[signals == Signal.JUMP] = True
    watched[signals == Signal.BASELINE] = False
    # On a plant that drifts, the innovation only helps to name the suspects.
    watched[signals == Signal.INNOVATION] &= not drifts
    steps = bank.limits.max(axis=0) / response.clip(1e-9)
    by_line = steps[(signals == Signal.RESIDUAL) & (bank.windows > 1)]
    in_mode = signals == Signal.MODE_RESIDUAL
    watched[in_mode] &= _MARGINS[Signal.MODE_RESIDUAL] * steps[in_mode] < by_line
    return watched


def _shows_creep(spec: ChartSpec, specs: list[ChartSpec]) -> bool:
    is_smoothest = spec.window == max(each.window for each in specs if each.signal == spec.signal)
    return is_smoothest and spec.signal in (Signal.RESIDUAL, Signal.LEVEL, Signal.BASELINE)


def _bank(
    specs: list[ChartSpec], charts: list[ChartQuantiles], widening: float, tags: int
) -> ChartBank:
    """One-sided charts that involve other tags, and whose creep is not checked."""
    shape = len(specs), tags
    windows = np.array([spec.window for spec in specs], np.int64)
    # Roughness is the square root of a change, and so takes the root of the margin on a change.
    powers = [0.5 if spec.signal == Signal.ROUGHNESS else 1 for spec in specs]
    sides = [q.tails * (q.tolerance * widening) ** p for q, p in zip(charts, powers, strict=True)]
    limits = np.reshape(sides, (len(specs), 2, tags))
    return ChartBank(
        signals=np.array([spec.signal for spec in specs], np.int64),
        windows=windows,
        two_sided=np.zeros(len(specs), bool),
        alone=np.zeros(len(specs), bool),
        weights=np.array([spec.weight for spec in specs], float),
        ceilings=1 + np.minimum(0.5, 20 / windows),  # A slow chart takes long to come down.
        centres=np.reshape([q.centre for q in charts], shape),
        offsets=np.zeros(shape),
        limits=limits.transpose(1, 0, 2).copy(),
        ranges=np.full((2, *shape), np.inf),
        largest_input=4.5,
    )
