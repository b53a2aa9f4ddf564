"""An equation sensor as the numbers of a calculation block, in engineering units."""

from dataclasses import dataclass
from typing import NamedTuple, Self, cast

import numpy as np

from plantsense.durations import MICROSECOND, parse_duration
from plantsense.jobs.sensor.delays import FilteredTags
from plantsense.jobs.sensor.equation.engine import EquationEngine
from plantsense.jobs.sensor.equation.formula import NO_FACTOR
from plantsense.numerics.delays import filter_gains
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import lasting

_UNLIMITED = 1e30  # fits any floating-point type of a control system


class BlockSetting(NamedTuple):
    name: str
    value: float
    meaning: str


class BlockInput(NamedTuple):
    tag: str
    unit: str
    note: str
    weight: float
    start_value: float
    bad_below: float
    bad_above: float
    clamp_low: float
    clamp_high: float
    frozen_after_steps: float
    rest_low: float
    rest_high: float
    rest_tolerance: float


class BlockSignal(NamedTuple):
    signal: str
    tag: str
    dead_time_s: float
    filter_time_s: float
    centre: float
    dead_time_steps: int
    filter_gain: float


class BlockTerm(NamedTuple):
    coefficient: float
    signal: str
    times_signal: str  # empty for a linear term


@dataclass(frozen=True)
class CalculationBlock:
    """The bias is that just after the row at `as_of`. A step is one period of the model."""

    target: str
    period: int
    is_log: bool
    condition: str  # when the block may run; empty for always
    settings: list[BlockSetting]
    inputs: list[BlockInput]
    signals: list[BlockSignal]
    terms: list[BlockTerm]

    @classmethod
    def of(
        cls, target: str, preprocessor: Preprocessor, engine: EquationEngine, as_of: int
    ) -> Self:
        delays, scaler = cast(FilteredTags, engine.features.delays), engine.features.scaler
        seconds, gains = engine.period / 1e6, filter_gains(delays.filter_times)
        signals = [
            BlockSignal(
                signal=f"S{k + 1}",
                tag=preprocessor.tags[tag],
                dead_time_s=float(delays.lags[k] * seconds),
                filter_time_s=float(delays.filter_times[k] * seconds),
                centre=float(scaler.centre[tag]),
                dead_time_steps=int(delays.lags[k]),
                filter_gain=float(gains[k]),
            )
            for k, tag in enumerate(delays.tags)
        ]
        names = {k: each.signal for k, each in enumerate(signals)} | {NO_FACTOR: ""}
        scales = dict(enumerate(scaler.scale[delays.tags])) | {NO_FACTOR: 1.0}
        terms = [
            BlockTerm(float(slope / scales[first] / scales[second]), names[first], names[second])
            for (first, second), slope in zip(
                engine.learner.terms, engine.learner.coefficients, strict=True
            )
        ]
        inputs = [_input(tag, preprocessor, engine) for tag in range(len(preprocessor.tags))]
        condition, settings = preprocessor.binding.when or "", _settings(engine, as_of)
        is_log = engine.scale.is_log
        return cls(target, engine.period, is_log, condition, settings, inputs, signals, terms)

    def setting(self, name: str) -> float:
        return next(each.value for each in self.settings if each.name == name)

    def input_of(self, signal: BlockSignal) -> int:
        return [each.tag for each in self.inputs].index(signal.tag)

    def text(self) -> str:
        """The equation as a person reads it."""
        target = f"ln({self.target})" if self.is_log else self.target
        lines = [f"{target} = {self.setting('Intercept'):.8g}"]
        for coefficient, *factors in self.terms:
            product = " * ".join(filter(None, factors))
            lines.append(
                f"    {'-' if coefficient < 0 else '+'} {abs(coefficient):.8g} * {product}"
            )
        fade = np.exp(-self.setting("StartAge") / self.setting("FadeSteps"))
        bias = self.setting("StartLevel") + fade * self.setting("StartRecent")
        lines.append(f"    + bias, which is now {bias:.8g} and follows the lab")
        for each in self.signals:
            dead_time, lag = (
                exact_time(each.dead_time_s * 1e6),
                exact_time(each.filter_time_s * 1e6),
            )
            lines.append(
                f"{each.signal} = {each.tag} (dead time {dead_time}, filter {lag}) "
                f"{'+' if each.centre < 0 else '-'} {abs(each.centre):.8g}"
            )
        return "\n".join(lines)


def exact_time(micros: float) -> str:
    """For a time that will be typed into a control system: in seconds, if "1.5 h" would round."""
    short, duration = lasting(micros), micros * MICROSECOND
    if not micros or parse_duration(short) == duration:
        return short
    return f"{duration.total_seconds():.8g} s"


def _input(tag: int, preprocessor: Preprocessor, engine: EquationEngine) -> BlockInput:
    name, limits = preprocessor.tags[tag], preprocessor.limits
    return BlockInput(
        tag=name,
        unit=preprocessor.units.get(name, ""),
        note=_note(name, preprocessor),
        weight=float(engine.tag_weights[tag]),
        start_value=float(limits.median[tag]),
        bad_below=_finite(limits.lowest[tag]),
        bad_above=_finite(limits.highest[tag]),
        clamp_low=float(limits.low[tag]),
        clamp_high=float(limits.high[tag]),
        frozen_after_steps=_finite(limits.frozen_after[tag]),
        rest_low=_finite(limits.low_rest[tag]),
        rest_high=_finite(limits.high_rest[tag]),
        rest_tolerance=float(limits.rest_tolerance * (limits.high[tag] - limits.low[tag])),
    )


def _note(tag: str, preprocessor: Preprocessor) -> str:
    """What the control system must do to make an input that is not simply read."""
    binding = preprocessor.binding
    if tag in binding.derived:
        return f"compute it as {binding.derived[tag]}"
    if tag in binding.states:
        return "1 if {} is {}, else 0".format(*binding.states[tag])
    if tag in binding.analyses:
        return f"the latest lab result; bad if sampled over {lasting(binding.analyses[tag])} ago"
    marks = ", ".join(f"{mark:g}" for mark in binding.sentinels.get(tag, ()))
    return f"bad if it reads {marks}" if marks else preprocessor.descriptions.get(tag, "")


def _settings(engine: EquationEngine, as_of: int) -> list[BlockSetting]:
    equation, period, status = engine.learner, engine.period, engine.status_rule
    bias, rule, scale = equation.bias, equation.bias_rule, engine.scale
    settings: list[tuple[str, float, str]] = [
        ("StepSeconds", period / 1e6, "The time between two steps"),
        ("Intercept", equation.intercept, "The constant of the formula"),
        ("StartLevel", bias.level, "The part of the bias that stays, at the start"),
        ("StartRecent", bias.recent, "The part of the bias that fades, at the last sample"),
        (
            "StartAge",
            (as_of - bias.time) / period,
            "Steps since that sample, before the first step",
        ),
        ("StartSetAside", bias.set_aside, "That sample's error if it was set aside, else 0"),
        ("LevelGain", rule.level_gain, "The share of a result's error that is added to the level"),
        ("RecentGain", rule.recent_gain, "The share that is added to the part that fades"),
        ("FadeSteps", rule.fade_time / period, "The time constant of the fading"),
        ("ErrorLimit", rule.error_limit, "A result with a larger error is set aside"),
        ("ClampLow", equation.low, "The lowest value of formula plus bias"),
        ("ClampHigh", equation.high, "The highest value of formula plus bias"),
        ("ClampMargin", engine.clamp_margin, "Uncertain if the clamp cuts off more"),
        ("RangeLow", scale.low, "The lowest value that the quality can have"),
        ("RangeHigh", scale.high, "The highest value that the quality can have"),
        ("UncertainAbove", status.uncertain_above, "The weight of doubtful inputs: uncertain"),
        ("BadAbove", status.bad_above, "The weight of bad inputs: bad"),
        ("SettlingSteps", engine.settling_rows, "Uncertain for so long after a start"),
        ("StaleSteps", engine.stale_after / period, "Uncertain if the last sample is older"),
        ("HistorySteps", engine.row_capacity, "A result for an older sample is not used"),
        ("Proven", engine.validation is None, "0 if the sensor did not pass its test: never good"),
    ]
    if scale.is_log:
        settings.append(("LogFloor", scale.log_floor, "Stands for a result of zero or less"))
    return [BlockSetting(name, _finite(value), meaning) for name, value, meaning in settings]


def _finite(value: float) -> float:
    return float(np.clip(np.nan_to_num(value, nan=_UNLIMITED), -_UNLIMITED, _UNLIMITED))
