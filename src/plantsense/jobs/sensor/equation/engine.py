"""The running equation. It does nothing to an estimate that the exported block cannot do.

So it holds a bad reading and does not impute it, and it has no fallback to the last result.
"""

import logging
import math
from collections import defaultdict
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self, cast

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.jobs.sensor.engine import SensorEngine, SensorState
from plantsense.jobs.sensor.equation.bias import Bias
from plantsense.jobs.sensor.equation.formula import Equation
from plantsense.jobs.sensor.row_buffer import RowBuffer
from plantsense.jobs.sensor.validation import BASELINES, baseline_estimates
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.compiled import compiled
from plantsense.runtime.block import Block
from plantsense.runtime.limits import MISSING, OK
from plantsense.runtime.outputs import UNCERTAIN, Outputs

log = logging.getLogger(__name__)

_FEWEST_ROWS_KEPT, _MOST_ROWS_KEPT = 1000, 100_000


class BiasStep(NamedTuple):
    """One result's update, kept so that it can be made again if the result is corrected."""

    sampled: int
    row_time: int
    residual: float
    before: Bias


@stored_form("sensor equation state", version=3)
@dataclass
class EquationState(SensorState):
    bias: Bias = field(default_factory=lambda: Bias(0.0))
    steps: list[BiasStep] = field(default_factory=list)
    unsettled_rows: int = 0
    width: float = 0.0  # half of the interval, in standard deviations

    def __post_init__(self) -> None:
        super().__post_init__()
        self.waiting = LabResults()  # only from `receive` until their rows have run


class LabEffect(NamedTuple):
    """All that lab results decide about a row."""

    unclamped: np.ndarray
    estimate: np.ndarray
    width: np.ndarray
    is_set_aside: np.ndarray
    bias_time: np.ndarray
    is_passed: np.ndarray


@stored_form("sensor equation engine", version=3)
@dataclass(frozen=True)
class EquationEngine(SensorEngine):
    learner: Equation
    steps_kept: int = 50
    clamp_tolerance: float = 2.0  # standard deviations that a clamp may cut off a `good` estimate
    # Only the first result in each such period renews the interval and the validation. They move
    # slowly, and would take a third or more of the time of following an analyser.
    assessment_period: int = 600_000_000  # ten minutes

    @classmethod
    def of(cls, engine: SensorEngine, rows_to_keep: float) -> Self:
        capacity = int(np.clip(rows_to_keep, _FEWEST_ROWS_KEPT, _MOST_ROWS_KEPT))
        shared = {each.name: getattr(engine, each.name) for each in fields(engine)}
        return replace(cls(**shared), row_stride=1, row_capacity=capacity)

    def as_it_is_in(self, state: EquationState) -> Self:
        """The engine that starts with the bias of a running one, and is proven if that is."""
        validation = None if state.validation.is_passed else self.validation
        return replace(self, learner=replace(self.learner, bias=state.bias), validation=validation)

    @cached_property
    def settling_rows(self) -> int:
        return math.ceil(self.features.delays.longest)

    @cached_property
    def clamp_margin(self) -> float:
        return self.clamp_tolerance * math.sqrt(self.learner.variance)

    def start(self) -> EquationState:
        names = "time", "formula", "estimate", "std", *(BASELINES if self.validation else ())
        rows = RowBuffer(self.row_stride, self.row_capacity, {name: np.empty(0) for name in names})
        bias, width = self.learner.bias, self.interval_rule.width(self.lab)
        return EquationState(self.features.start(), rows, self.lab, bias=bias, width=width)

    def prepare(self, state: SensorState) -> None:
        """No step is slow."""

    def restart(self, state: SensorState) -> None:
        super().restart(state)
        cast(EquationState, state).unsettled_rows = self.settling_rows

    def run(self, state: SensorState, block: Block) -> Outputs:
        state, equation, features = cast(EquationState, state), self.learner, self.features
        readings, delays = features.scaler.transform(block.values), state.features
        signals = features.delays.run(readings, delays.delays, delays.seen)
        delays.seen += len(block)
        formula = equation.encode(signals).ravel()
        is_held = (block.quality == MISSING) @ self.tag_weights > self.status_rule.uncertain_above
        unsettled = _count_unsettled(is_held, state.unsettled_rows, self.settling_rows)
        is_unsettled = np.append(state.unsettled_rows, unsettled[:-1]) > 0
        state.unsettled_rows = int(unsettled[-1])
        doubtful = (block.quality != OK) | (is_unsettled & ~is_held)[:, None]
        std = np.sqrt(equation.variance + doubtful @ self.sensitivity)
        effect = self._follow_lab(state, block.times, formula, std)
        estimate, half, to_lab = effect.estimate, effect.width * std, self.scale.to_lab
        lower = estimate - half if equation.low else np.maximum(estimate - half, 0)
        outputs = Outputs.of(
            estimate=to_lab(estimate), lower=to_lab(lower), upper=to_lab(estimate + half)
        )
        self.status_rule.apply(outputs, block, self.tag_weights)
        problems = {
            "settling after a break or bad readings": is_unsettled & ~is_held,
            "far beyond any lab result": np.abs(effect.unclamped - estimate) > self.clamp_margin,
            "the last lab result disagrees and is set aside": effect.is_set_aside,
            "no recent lab result": block.times - effect.bias_time > self.stale_after,
        }
        if self.validation:
            problems[self.validation.reason] = ~effect.is_passed
        for reason, rows in problems.items():
            outputs.flag(rows, UNCERTAIN, reason)
        return outputs

    def receive(self, state: SensorState, results: LabResults) -> np.ndarray:
        """`run` takes them itself. They change only the bias, so the block need not be cut."""
        cast(EquationState, state).waiting = results
        return np.zeros(len(results), bool)

    def _follow_lab(
        self, state: EquationState, times: np.ndarray, formula: np.ndarray, std: np.ndarray
    ) -> LabEffect:
        """Add the bias to each row and store it, learning each waiting result before its row."""
        due, equation = defaultdict(list), self.learner
        if len(state.waiting):
            count = np.searchsorted(state.waiting.reported, times[-1], "right")
            now, state.waiting = state.waiting[:count], state.waiting[count:]
            firsts = np.searchsorted(times, now.reported).tolist()
            for first, *result in zip(
                firsts, now.sampled.tolist(), now.values.tolist(), strict=True
            ):
                due[first].append(result)
        kinds = float, float, float, bool, np.int64, bool
        effect = LabEffect(*(np.empty(len(times), kind) for kind in kinds))
        for first, end in pairwise(sorted({0, len(times), *due})):
            for sampled, value in due.get(first, ()):
                self.learn(state, sampled, value)
            rows = slice(first, end)
            unclamped = formula[rows] + equation.bias_rule.at(state.bias, times[rows])
            effect.unclamped[rows], effect.width[rows] = unclamped, state.width
            effect.estimate[rows] = np.minimum(np.maximum(unclamped, equation.low), equation.high)
            effect.is_set_aside[rows] = state.bias.set_aside != 0
            effect.bias_time[rows] = state.bias.time
            effect.is_passed[rows] = state.validation.is_passed
            baselines = baseline_estimates(state.lab, self.scale) if self.validation else {}
            state.recent_rows.add(
                times[rows],
                time=times[rows],
                formula=formula[rows],
                estimate=effect.estimate[rows],
                std=std[rows],
                **baselines,
            )
        return effect

    def learn(self, state: SensorState, sampled: int, result: float) -> None:
        state = cast(EquationState, state)
        if not self._can_use(result):
            return
        value, known = float(self.scale.to_model(result)), state.lab.sampled == sampled
        if np.count_nonzero(known):
            self._correct(state, known, value)
            if self.validation:
                self.validation.correct(state.validation, sampled, result)
        elif not (math.isnan(value) or self.has_learned(sampled)):
            row = state.recent_rows.find(
                sampled, self.period, self.matching_window, self.next_row_share
            )
            if row is not None:
                self._add_result(state, sampled, value, row)
                if self.validation:
                    self.validation.add(state.validation, sampled, result, row, self.scale)
                self._assess(state)
            elif state.recent_rows.has_dropped(sampled):
                log.warning("The lab result %g came too late to learn from.", result)

    def _add_result(
        self, state: EquationState, sampled: int, value: float, row: dict[str, np.ndarray]
    ) -> None:
        self._update_bias(state, sampled, int(row["time"]), float(value - row["formula"]))
        error, is_set_aside = (value - row["estimate"]) / row["std"], state.bias.set_aside != 0
        state.lab = state.lab.appended(
            sampled=sampled,
            values=value,
            encoded=row["formula"][None],
            input_variance=0.0,
            expected=row["estimate"],
            outlier_weight=float(is_set_aside),
            rejected=is_set_aside,
            errors=error,
            missed=np.heaviside(abs(error) - state.width, 0),
            segments=0,
        )[-self.lab_capacity :]

    def _assess(self, state: EquationState) -> None:
        periods = (state.lab.sampled[-2:] // self.assessment_period).tolist()
        if periods[-1] not in periods[:-1]:
            state.width = self.interval_rule.width(state.lab)
            if self.validation:
                self.validation.judge(state.validation)

    def _correct(self, state: EquationState, known: np.ndarray, value: float) -> None:
        """Make the updates again from this result on. NaN withdraws it."""
        old = state.lab[known]
        if old.values.item() == value:
            return
        sampled, values = old.sampled.item(), np.where(known, value, state.lab.values)
        lab = replace(state.lab, values=values, rejected=state.lab.rejected & ~known)
        state.lab = lab[np.isfinite(values)]
        if sampled in (times := [step.sampled for step in state.steps]):
            first, *later = state.steps[times.index(sampled) :]
            state.bias, state.steps = first.before, state.steps[: times.index(sampled)]
            if not np.isnan(value):
                self._update_bias(state, sampled, first.row_time, value - old.encoded.item())
            for step in later:
                self._update_bias(state, step.sampled, step.row_time, step.residual)

    def _update_bias(self, state: EquationState, sampled: int, time: int, residual: float) -> None:
        step = BiasStep(sampled, time, residual, state.bias)
        state.steps = [*state.steps, step][-self.steps_kept :]
        state.bias = self.learner.bias_rule.updated(state.bias, time, residual)


@compiled
def _count_unsettled(is_held: np.ndarray, count: int, most: int) -> np.ndarray:
    """After each row. The filters need as long to recover as readings were held."""
    counts = np.empty(len(is_held), np.int64)
    for row in range(len(is_held)):
        counts[row] = count = min(count + 1, most) if is_held[row] else max(count - 1, 0)
    return counts
