"""Identifying a loop from any test, even a single bump: which linear model, and which curve."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from operator import attrgetter

import numpy as np

from plantsense.jobs.controller.curve import MonotoneCurve
from plantsense.jobs.controller.identification.curve_fit import STRICT_RATIO, fit_curve
from plantsense.jobs.controller.identification.friction import ValveFriction
from plantsense.jobs.controller.identification.linear_fit import BASELINES, LinearFit
from plantsense.jobs.controller.identification.process_fit import ProcessFit, valve_characteristic
from plantsense.jobs.controller.identification.screening import (
    check_direction,
    check_uncertainty,
    may_be_feedback,
    unexplained,
)
from plantsense.jobs.controller.identification.step_test import StepTest
from plantsense.jobs.controller.process import HoldUp, InputPath, ProcessModel
from plantsense.jobs.controller.transfer import TransferFunction
from plantsense.text import number, percent

BOOTSTRAP_FITS = 16
BOOTSTRAP_MARGIN = 1.75  # Student's t for 90%
STRONG_EVIDENCE = 10.0  # the usual name for this difference in BIC
# A further term must also cut the error to these ratios. Friction can imitate many small faults
# of a model, so it needs more.
_LEAD_RATIO, _FRICTION_RATIO = 0.8, 0.5
_ROUGH = 0.2  # the unexplained share
_ONE_STEP_ERROR = 2.0  # times the noise
_CURVE_PARAMETERS = 10
_by_criterion = attrgetter("criterion")


@dataclass(frozen=True)
class LoopModel:
    """A linear fit of a test. If the gain is `curved`, the fit is of the linearised test."""

    test: StepTest
    fit: LinearFit
    curved: ProcessModel | None = None

    @cached_property
    def resampled(self) -> list[list[TransferFunction]]:
        """The paths of each bootstrap fit."""
        return [each.paths for each in self.fit.bootstrap(BOOTSTRAP_FITS)]

    @cached_property
    def fitted(self) -> np.ndarray:
        """The model's response at the fit's rows, in the measurement's own units."""
        if self.curved is None:
            return self.fit.fitted
        return _measurement_curve(self.curved).inverse.over(self.fit.fitted)

    @cached_property
    def error(self) -> float:
        return float(np.std(self._residuals))

    @property
    def criterion(self) -> float:
        """The BIC of a noise model of the residuals, in the measurement's own units."""
        return self.fit.criterion_without_valve(self._residuals)

    @property
    def _residuals(self) -> np.ndarray:
        return self.test.measured[self.fit.rows] - self.fitted

    @property
    def unexplained_share(self) -> float:
        """The error beyond noise, as a share of the valve's effect."""
        beyond_noise = np.sqrt(max(self.fit.error**2 - self.fit.test.noise**2, 0))
        return float(beyond_noise / self.fit.valve_effect.std())

    @property
    def doubts(self) -> list[str]:
        """Reasons not to trust the model or the loop, each with what to do."""
        test, doubts = self.test, []
        if friction := self.fit.friction:
            fault = "sticks" if friction.is_stiction else "has backlash"
            size = number(friction.dead_band, digits=2)
            doubts.append(
                f"The valve {fault}: it can miss a move of about {size} in {test.manipulated}. "
                "Tuning will not cure that; repair the valve."
            )
        if may_be_feedback(test):
            doubts.append(
                "The loop may have been in auto, which can make the model wrong: name the set "
                "point's tag with --setpoint, or repeat the test in manual."
            )
        if self.unexplained_share > _ROUGH:
            doubts.append(
                f"The model is rough: its error is {percent(self.unexplained_share)} of the "
                "valve's effect, so name the loads that moved, or make larger steps."
            )
        if len(test.moves) == 1 and self.error > _ONE_STEP_ERROR * test.noise:
            doubts.append(
                "One step is not enough to explain the model's error: it can be a load or a "
                f"curved gain, so also step {test.manipulated} back."
            )
        return doubts

    def process(self, paths: list[TransferFunction] | None = None) -> ProcessModel:
        """As the learned controller's model. `paths` replace the fit's own."""
        test, seconds = self.test, self.test.seconds
        valve, *loads = paths or self.fit.paths
        if self.fit.has_lead or self.fit.paths[0].second_lag < 2 * seconds:
            valve = valve.first_order()
        # A lag in steps of a row is half a row faster than a continuous one.
        second_lag = valve.second_lag and valve.second_lag + seconds / 2
        shape = self.curved or _straight(test, self.fit.paths[0].gain)
        # The valve's path has a gain of one, so the curve takes up the fitted gain.
        factor = shape.mean_gain / valve.gain
        curve = MonotoneCurve(shape.curve.xs, abs(factor) * shape.curve.ys)
        per_unit = np.ptp(curve.ys) / np.ptp(curve.xs)
        inputs = [InputPath(shape.sign, valve.lag, valve.delay)] + [
            InputPath(
                per_unit * load.gain,
                load.lag,
                max(load.delay - valve.second_lag, 0),
                float(values[0]),
            )
            for load, values in zip(loads, test.inputs[1:], strict=True)
        ]
        rows = self.fit.rows
        response = test.response(shape.valve, tuple(inputs), shape.hold_up, second_lag, rows)
        offset = np.median(response - curve.over(test.measured[rows]))
        curve = MonotoneCurve(curve.xs, curve.ys + offset)
        return ProcessModel(
            seconds,
            shape.valve,
            tuple(inputs),
            shape.hold_up,
            curve,
            test.noise,
            second_lag=second_lag,
        )


def identify_loop(
    test: StepTest, is_integrating: bool | None = None, may_curve: bool = True
) -> LoopModel:
    """`fit_loop`, but a model that the data does not support is refused."""
    loop = fit_loop(test, is_integrating, may_curve)
    fit, valve = loop.fit, loop.fit.paths[0]
    if not fit.criterion + STRONG_EVIDENCE < fit.criterion_without_valve(fit.measured):
        raise unexplained(test)
    if test.is_in_auto and test.setpoint is not None:
        # Smaller changes of set point leave the loads to move the valve, as if there were none.
        if np.ptp(test.setpoint) < 3 * loop.error:
            raise unexplained(test)
    else:
        check_direction(test, valve.lag + valve.second_lag, valve.delay)
    # A feedback loop depends on the gain near its own bandwidth, and not on the settled gain.
    bandwidth = np.array(0.5j / (valve.first_order().delay + test.seconds))
    slopes = np.array([paths[0].slope for paths in loop.resampled])
    if (slopes * valve.slope <= 0).any():
        raise unexplained(test)
    gains = [abs(paths[0].at(bandwidth)) for paths in loop.resampled]
    check_uncertainty(test, "gain", BOOTSTRAP_MARGIN * float(np.std(np.log(gains))))
    return loop


def fit_loop(test: StepTest, is_integrating: bool | None, may_curve: bool) -> LoopModel:
    """The simplest model that explains the test. `is_integrating` is None if the data decides."""
    linear = LoopModel(test, _best_linear(test, is_integrating))
    # One move cannot tell a curve from a lag.
    may_curve = may_curve and not is_integrating and len(test.moves) > 1
    if not may_curve or STRICT_RATIO * linear.error < test.noise:
        return linear
    process = fit_curve(ProcessFit.initial(test, 1)).process
    curved = LoopModel(test, _best_linear(_linearised(test, process), False), process)
    if curved.error > STRICT_RATIO * linear.error:
        return linear
    # A curve can also follow a wandering load, but that makes no row more predictable.
    penalty = _CURVE_PARAMETERS * np.log(len(linear.fit.rows))
    return curved if curved.criterion + penalty < linear.criterion else linear


def _best_linear(test: StepTest, is_integrating: bool | None) -> LinearFit:
    kinds = (False, True) if is_integrating is None else (is_integrating,)

    def best_form(friction: ValveFriction | None) -> LinearFit:
        forms = product(BASELINES, kinds)
        return min((LinearFit.of(test, *form, friction) for form in forms), key=_by_criterion)

    plain = best_form(None)
    if _LEAD_RATIO * plain.error < test.noise:  # No further term can cut the error enough.
        return plain
    with_lead = replace(plain, has_lead=True).searched()
    frictionless = with_lead if _is_clearly_better(with_lead, plain, _LEAD_RATIO) else plain
    coarse = _with_friction(plain, np.ptp(test.valve) * np.geomspace(0.02, 0.9, 24))
    if len(test.moves) < 2 or not (coarse.friction and coarse.criterion < plain.criterion):
        return frictionless
    bands = coarse.friction.band * np.geomspace(0.6, 1.6, 21)
    refined = _with_friction(best_form(coarse.friction), bands)
    return refined if _is_clearly_better(refined, frictionless, _FRICTION_RATIO) else frictionless


def _with_friction(fit: LinearFit, bands: np.ndarray) -> LinearFit:
    trials = (replace(fit, friction=each) for each in ValveFriction.candidates(bands))
    return min(trials, key=_by_criterion).optimised()


def _is_clearly_better(richer: LinearFit, plain: LinearFit, ratio: float) -> bool:
    is_significant = richer.criterion + STRONG_EVIDENCE < plain.criterion
    return is_significant and richer.error < ratio * plain.error


def _linearised(test: StepTest, process: ProcessModel) -> StepTest:
    """The test with both curves taken out, scaled so that its gain is the mean gain."""
    inputs, ends = test.inputs.copy(), process.steady_valve(np.array(process.covered))
    inputs[0] = process.valve.over(test.valve) * np.ptp(ends) / np.ptp(process.valve.over(ends))
    return replace(test, measured=_measurement_curve(process).over(test.measured), inputs=inputs)


def _measurement_curve(process: ProcessModel) -> MonotoneCurve:
    """To the linear response, scaled to the measurement's own range."""
    curve = process.curve
    return MonotoneCurve(curve.xs, np.interp(curve.ys, curve.ys[[0, -1]], process.covered))


def _straight(test: StepTest, gain: float) -> ProcessModel:
    """A process with this gain and no curve."""
    covered = np.array([np.nanmin(test.measured), np.nanmax(test.measured)])
    curve = MonotoneCurve(covered, 2 * (covered - covered.mean()) / abs(gain * np.ptp(test.valve)))
    valve = valve_characteristic(test.valve.min(), test.valve.max(), 0)
    path = InputPath(float(np.sign(gain)), test.seconds, 0.0)
    return ProcessModel(test.seconds, valve, (path,), HoldUp(), curve, test.noise)
