"""The running sensor: estimates with intervals, and the update with each lab result."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from plantsense.data.lab import NEXT_ROW_SHARE, LabResults
from plantsense.jobs.sensor.analyser import AnalyserRule, AnalyserState, Correction
from plantsense.jobs.sensor.baselines import LAST_RESULT
from plantsense.jobs.sensor.features import SensorFeatures, SensorFeaturesState
from plantsense.jobs.sensor.lab_buffer import LabBuffer, thin_older
from plantsense.jobs.sensor.lab_rules import Fallback, FallbackRule, IntervalRule, OutlierRule
from plantsense.jobs.sensor.row_buffer import ROWS_KEPT, RowBuffer
from plantsense.jobs.sensor.scale import QualityScale
from plantsense.jobs.sensor.validation import (
    BASELINES,
    OnlineValidation,
    ValidationState,
    baseline_estimates,
)
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import UNCERTAIN, Outputs
from plantsense.runtime.status import StatusRule

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 2000
_FEWEST_RESULTS_KEPT = 8


class Posterior(Protocol):
    """A learner's model, given the stored lab results. It is rebuilt from them, never saved."""

    def predict(self, times: np.ndarray, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The estimate, and a variance that need only be right up to a factor."""

    def extend(self, lab: LabBuffer) -> None:
        """Take in the last row of a buffer whose other rows are known already."""


class OnlineLearner(Protocol):
    def encode(self, delayed: np.ndarray) -> np.ndarray:
        """As much of the delayed inputs as the learner needs."""

    def posterior(self, lab: LabBuffer) -> Posterior: ...


class LabCalibration(NamedTuple):
    """What is computed from the stored lab results, and holds until the next one."""

    posterior: Posterior
    width: float
    bounds: tuple[float, float]
    fallback: Fallback | None
    last_sampled: int
    last_is_rejected: bool
    baselines: dict[str, float]  # only while the sensor is being validated


@stored_form("sensor state", version=3)
@dataclass
class SensorState:
    features: SensorFeaturesState
    recent_rows: RowBuffer
    lab: LabBuffer
    validation: ValidationState = field(default_factory=ValidationState)
    analyser: AnalyserState | None = None

    def __post_init__(self) -> None:
        self.calibration: LabCalibration | None = None


@stored_form("sensor engine", version=2)
@dataclass(frozen=True)
class SensorEngine:
    """Times are in microseconds. Values of the quality are on the model's `scale`."""

    features: SensorFeatures
    learner: OnlineLearner
    lab: LabBuffer
    learned: np.ndarray  # the sample time of every training result; for samples, their `row_hashes`
    sensitivity: np.ndarray  # the variance of the estimate that is due to each tag
    period: int  # zero for a table of samples, whose times are row numbers
    matching_window: int  # how far from a row a sample may be taken and still belong to it
    stale_after: int
    row_stride: int
    next_row_share: float = NEXT_ROW_SHARE
    row_capacity: int = ROWS_KEPT
    lab_capacity: int = 1200
    lab_thinned_to: int = 1080  # when the buffer is full
    lab_newest_kept: int = 360
    estimate_margin: float = 1.0  # beyond the accepted results, in ranges of them
    interval_rule: IntervalRule = field(default_factory=IntervalRule)
    outlier_rule: OutlierRule = field(default_factory=OutlierRule)
    fallback_rule: FallbackRule = field(default_factory=FallbackRule)
    status_rule: StatusRule = field(default_factory=StatusRule)
    scale: QualityScale = field(default_factory=QualityScale)
    analyser: AnalyserRule | None = None
    validation: OnlineValidation | None = None  # for a sensor that did not pass its test

    def start(self) -> SensorState:
        names = "estimate", "std", "input_variance", *(BASELINES if self.validation else ())
        columns = {name: np.empty(0) for name in names}
        columns["encoded"] = np.empty((0, self.lab.encoded.shape[1]))
        rows = RowBuffer(self.row_stride, self.row_capacity, columns)
        analyser = self.analyser.start(self.lab.encoded.shape[1]) if self.analyser else None
        return SensorState(self.features.start(), rows, self.lab, analyser=analyser)

    def prepare(self, state: SensorState) -> None:
        self._calibration(state)

    def restart(self, state: SensorState) -> None:
        state.features = self.features.start()

    def run(self, state: SensorState, block: Block) -> Outputs:
        if len(block) > _ROWS_AT_ONCE:
            firsts = range(0, len(block), _ROWS_AT_ONCE)
            return Outputs.joined([self.run(state, block[i : i + _ROWS_AT_ONCE]) for i in firsts])
        calibration = self._calibration(state)
        delayed, tag_variances = self.features.run(state.features, block)
        encoded, input_variance = self.learner.encode(delayed), tag_variances @ self.sensitivity
        times = block.times if self.period else np.full(len(block), calibration.last_sampled)
        unclipped, variance = calibration.posterior.predict(times, encoded)
        std = np.sqrt(variance + input_variance)
        baselines: dict[str, np.ndarray | float] = {**calibration.baselines}
        if analysed := self._follow_analyser(state, times, encoded, unclipped, std):
            unclipped = unclipped + analysed.bias
            if baselines:
                baselines[LAST_RESULT] = self.scale.to_lab(analysed.latest.values)
        if calibration.fallback:
            unclipped += calibration.fallback.correction(unclipped)
        low, high = calibration.bounds
        estimate = np.minimum(np.maximum(unclipped, low), high)
        state.recent_rows.add(
            block.times,
            estimate=estimate,
            std=std,
            input_variance=input_variance,
            encoded=encoded,
            **baselines,
        )

        half, to_lab = calibration.width * std, self.scale.to_lab
        lower = estimate - half if low else np.maximum(estimate - half, 0)
        outputs = Outputs.of(
            estimate=to_lab(estimate), lower=to_lab(lower), upper=to_lab(estimate + half)
        )
        self.status_rule.apply(outputs, block, self.tag_weights)
        if np.count_nonzero(unsettled := input_variance > variance):
            unsettled &= outputs.status != UNCERTAIN
            outputs.flag(unsettled, UNCERTAIN, "settling after a break or bad readings")
        outputs.flag(np.abs(unclipped - estimate) > half, UNCERTAIN, "far beyond any lab result")
        if self.period:
            self._flag_lab_problems(outputs, times, calibration, analysed)
        if self.validation and not state.validation.is_passed:
            outputs.flag(np.ones(len(block), bool), UNCERTAIN, self.validation.reason)
        return outputs

    def receive(self, state: SensorState, results: LabResults) -> np.ndarray:
        if not (self.analyser and state.analyser):
            return np.ones(len(results), bool)
        values = np.where(
            self.scale.allows(results.values), self.scale.to_model(results.values), np.nan
        )
        chosen = self.analyser.receive(state.analyser, replace(results, values=values))
        # So that a correction reaches the result that it corrects.
        return chosen | np.isin(results.sampled, np.r_[state.lab.sampled, results.sampled[chosen]])

    def learn(self, state: SensorState, sampled: int, result: float) -> None:
        if not self._can_use(result):
            return
        value = float(self.scale.to_model(result))
        lab = state.lab
        row = state.recent_rows.find(
            sampled, self.period, self.matching_window, self.next_row_share
        )
        error = np.nan if row is None else float((value - row["estimate"]) / row["std"])
        same = lab.sampled == sampled
        if self.validation and same.any():
            self.validation.correct(state.validation, sampled, result)
        if np.isnan(value):
            if same.any() and np.count_nonzero(~lab.rejected[~same]) < _FEWEST_RESULTS_KEPT:
                log.warning("A lab result is not withdrawn, as too few would be left.")
            elif same.any():
                state.lab, state.calibration = lab[~same], None
        elif same.any():
            if (old := lab[same]).values[0] != value:
                state.lab, state.calibration = lab[~same], None
                error = error if np.isfinite(old.errors[0]) else np.nan
                self._add(state, sampled, value, old.encoded[0], old.input_variance[0], error)
        elif not self.has_learned(sampled):
            if row is not None:
                self._add(state, sampled, value, row["encoded"], row["input_variance"], error)
                if self.validation:
                    self.validation.add(state.validation, sampled, result, row, self.scale)
                    self.validation.judge(state.validation)
            elif state.recent_rows.has_dropped(sampled):
                log.warning("The lab result %g came too late to learn from.", result)

    def has_learned(self, sampled: int) -> bool:
        return sampled <= self._last_learned and sampled in self.learned

    @cached_property
    def _last_learned(self) -> int:
        return int(self.learned.max())

    def _can_use(self, result: float) -> bool:
        if not (is_possible := bool(np.isnan(result) or self.scale.allows(result))):
            log.warning(
                "The lab result %g is outside the quality's range, and is not used.", result
            )
        return is_possible

    @cached_property
    def tag_weights(self) -> np.ndarray:
        """How much the estimate depends on each tag. They sum to one."""
        stds = np.sqrt(self.sensitivity)
        return stds / (stds.sum() or 1)

    def _calibration(self, state: SensorState, known: Posterior | None = None) -> LabCalibration:
        if state.calibration is None:
            lab, (last,) = state.lab, state.lab.newest(1)
            state.calibration = LabCalibration(
                posterior=known or self.learner.posterior(lab),
                width=self.interval_rule.width(lab),
                bounds=self.outlier_rule.bounds(lab, self.estimate_margin),
                fallback=self.fallback_rule.fallback(lab),
                last_sampled=int(lab.sampled[last]),
                last_is_rejected=lab.rejected[last],
                baselines=baseline_estimates(lab, self.scale) if self.validation else {},
            )
        return state.calibration

    def _follow_analyser(
        self,
        state: SensorState,
        times: np.ndarray,
        encoded: np.ndarray,
        estimates: np.ndarray,
        std: np.ndarray,
    ) -> Correction | None:
        if not (self.analyser and (own := state.analyser)):
            return None
        jump = 0.0
        if len(own.last_encoded):
            again, _ = self._calibration(state).posterior.predict(
                own.recent.times[-1:], own.last_encoded
            )
            jump = float(again[0] - own.recent.estimates[-1])
        own.last_encoded = encoded[-1:]
        return self.analyser.correct(own, times, estimates, std, jump)

    def _flag_lab_problems(
        self, outputs: Outputs, times: np.ndarray, now: LabCalibration, analysed: Correction | None
    ) -> None:
        if analysed or now.last_is_rejected:
            rows = analysed.is_spike if analysed else times > now.last_sampled
            outputs.flag(rows, UNCERTAIN, "the last lab result disagrees and is set aside")
        if now.fallback and now.fallback.weight > self.fallback_rule.uncertain_above:
            reason = "the model has lately done worse than the last lab result"
            outputs.flag(np.ones(len(times), bool), UNCERTAIN, reason)
        last_sampled = analysed.latest.sampled if analysed else now.last_sampled
        outputs.flag(times > last_sampled + self.stale_after, UNCERTAIN, "no recent lab result")

    def _add(
        self,
        state: SensorState,
        sampled: int,
        value: float,
        encoded: np.ndarray,
        input_variance: np.ndarray,
        error: float,
    ) -> None:
        before, lab, rule = self._calibration(state), state.lab, self.outlier_rule
        (expected,), (variance,) = before.posterior.predict(np.array([sampled]), encoded[None])
        std = np.sqrt(variance + input_variance) * before.width / self.interval_rule.normal_width
        weight = rule.weight((value - expected) / np.minimum(std, rule.max_error(lab, expected)))
        if self.analyser and np.isfinite(error):  # The width is that of the corrected estimate.
            weight = np.minimum(weight, rule.weight(np.array(error)))
        lab = lab.appended(
            sampled=sampled,
            values=value,
            encoded=encoded,
            input_variance=input_variance,
            expected=expected,
            outlier_weight=weight,
            rejected=weight >= rule.rejected_from,
            errors=error,
            missed=np.heaviside(abs(error) - before.width, 0),
            segments=lab.segments[lab.sampled < sampled].max(initial=0),
        )
        state.lab, state.calibration = rule.confirm_shift(lab) if weight else lab, None
        if len(lab) > self.lab_capacity:
            state.lab = state.lab[
                thin_older(lab.sampled, self.lab_thinned_to, self.lab_newest_kept)
            ]
        if state.lab is lab:  # No earlier row has changed, so the posterior need not be rebuilt.
            before.posterior.extend(lab)
            self._calibration(state, before.posterior)
