"""What a step test showed, the model's error on later rows, and the loop beside a PID."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.controller.pid.settings import PidSettings
from plantsense.jobs.controller.summary import fit_summary
from plantsense.jobs.controller.verdict import judge
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.thinning import thin
from plantsense.verdict import Verdict


@dataclass(frozen=True)
class IntervalEstimate:
    value: float
    margin: float  # half the width of a 90% interval


@dataclass(frozen=True)
class InputResponse:
    """How the controlled tag responds to one input. The gain is the mean over the curve."""

    tag: str
    gain: IntervalEstimate
    lag: IntervalEstimate  # seconds
    delay: IntervalEstimate


@dataclass(frozen=True)
class StaticCurve:
    """The valve position that holds each measurement, and the test's rows for comparison.

    A row's valve position has been through the lag and dead time, and allows for measured loads.
    """

    measurement: np.ndarray
    valve: np.ndarray
    valve_margin: np.ndarray
    rows_measurement: np.ndarray
    rows_valve: np.ndarray


@dataclass(frozen=True)
class FreeRun:
    """Rows that the model has not seen, predicted from the inputs alone. Errors are RMS."""

    times: np.ndarray
    valve: np.ndarray
    measured: np.ndarray
    predicted: np.ndarray
    rows: int
    error: float
    spread: float  # the error of always predicting the mean of the rows learned from
    linear_error: float | None  # that of one gain, lag and dead time
    losses: LossSeries

    @classmethod
    def of(
        cls,
        times: np.ndarray,
        valve: np.ndarray,
        measured: np.ndarray,
        predicted: np.ndarray,
        mean: float,
        linear: np.ndarray | None = None,
    ) -> Self:
        def error(guess: np.ndarray | float) -> float:
            return float(np.sqrt(np.nanmean((measured - guess) ** 2)))

        kept = thin(measured)
        return cls(
            times[kept],
            valve[kept],
            measured[kept],
            predicted[kept],
            rows=int(np.isfinite(measured).sum()),
            error=error(predicted),
            spread=error(mean),
            linear_error=None if linear is None else error(linear),
            losses=LossSeries.of(times, (measured - predicted) ** 2),
        )


@dataclass(frozen=True)
class LoopRun:
    """One controller's trial. `value` is the true controlled value, free of noise."""

    value: np.ndarray
    valve: np.ndarray
    error: float  # mean absolute
    travel: float


@dataclass(frozen=True)
class LoopTrial:
    """The learned controller beside a PID, in closed loop. Rows are `seconds` apart."""

    plant: str
    is_on_model: bool
    controlled: str
    manipulated: str
    seconds: float
    setpoint: np.ndarray
    load_changes: list[tuple[float, str]]  # seconds from the start, and what changed
    learned: LoopRun
    pid: LoopRun
    pid_settings: PidSettings  # for comparison only; not to be typed into a plant
    # The learned controller's, which limits the PID. None if the PID was plain and had no limit.
    peak_sensitivity: float | None
    calm: float  # the option of the learned controller

    @property
    def error_ratio(self) -> float:
        return self.learned.error / self.pid.error

    @property
    def travel_ratio(self) -> float:
        return self.learned.travel / self.pid.travel


@stored_form("controller evaluation", version=2)
@dataclass(frozen=True)
class ControllerEvaluation(Evaluation):
    controlled: str
    manipulated: str
    unit: str
    responses: list[InputResponse]  # the valve's, then each measured load's
    tested: tuple[float, float]  # the valve's range in the test
    curve: StaticCurve
    free_run: FreeRun
    trial: LoopTrial
    remarks: list[str]  # notes from the fit
    doubts: list[str]  # reasons not to trust the model of a short test

    @property
    def verdict(self) -> Verdict:
        return judge(self)

    @property
    def performance(self) -> Performance:
        cause = (
            "A load that is not measured does that too; if the loop has become slow or oscillates, "
            "run a new step test and refit."
        )
        # An error that is small beside the moves of the test does not matter to a feedback loop.
        slack = 0.05 * float(np.nanstd(self.curve.rows_measurement))
        metric = Metric("free-run error", self.unit, 2, slack, other_cause=cause)
        return Performance(metric, self.free_run.losses)

    def summary(self) -> str:
        return fit_summary(self)
