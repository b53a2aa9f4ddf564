"""What a step test showed, how well the model foretold later rows, and the loop beside a PID."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.controller.loop_trial import LoopTrial
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.thinning import thin
from plantsense.text import number, text_table
from plantsense.verdict import Level, Verdict

_TIME_UNITS = (("h", 3600), ("min", 60), ("s", 1))
_ROUGH = 0.5  # of the spread: a free run with more error leaves a quarter of the variance


@stored_form("estimate", version=1)
@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float  # half the width of a 90% interval


@stored_form("input response", version=1)
@dataclass(frozen=True)
class Response:
    """How the controlled tag answers one input. The gain is the mean over the curve."""

    tag: str
    gain: Estimate
    lag: Estimate  # seconds
    delay: Estimate


@stored_form("static curve", version=1)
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


@stored_form("free run", version=1)
@dataclass(frozen=True)
class FreeRun:
    """Rows that the model has not seen, foretold from the inputs alone. Errors are RMS."""

    times: np.ndarray
    valve: np.ndarray
    measured: np.ndarray
    predicted: np.ndarray
    rows: int
    error: float
    spread: float  # the error of always saying the mean of the rows learned from
    straight_error: float | None  # that of one gain, lag and dead time
    tally: LossSeries = field(default_factory=LossSeries)

    @classmethod
    def of(
        cls,
        times: np.ndarray,
        valve: np.ndarray,
        measured: np.ndarray,
        predicted: np.ndarray,
        mean: float,
        straight: np.ndarray | None = None,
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
            straight_error=None if straight is None else error(straight),
            tally=LossSeries.of(times, (measured - predicted) ** 2),
        )


@stored_form("controller evaluation", version=1)
@dataclass(frozen=True)
class ControllerEvaluation(Evaluation):
    controlled: str
    manipulated: str
    unit: str
    responses: list[Response]  # the valve's, then each measured load's
    tested: tuple[float, float]  # the valve's range in the test
    curve: StaticCurve
    free_run: FreeRun
    trial: LoopTrial
    remarks: list[str]

    @property
    def _level(self) -> Level:
        if self.free_run.error >= self.free_run.spread:
            return "bad"
        is_doubtful = self._is_rough and self.trial.verdict.level == "good"
        return "doubtful" if is_doubtful else self.trial.verdict.level

    @property
    def _is_rough(self) -> bool:
        return self.free_run.error > _ROUGH * self.free_run.spread

    @property
    def verdict(self) -> Verdict:
        return Verdict(self._level, self._headline(), [*self.remarks, *self.trial.verdict.reasons])

    def _headline(self) -> str:
        run, ratio = self.free_run, self.trial.error_ratio
        fit = (
            f"foretells unseen {self.controlled} within {number(run.error, self.unit)} "
            f"(RMS; it varies by {number(run.spread)})"
        )
        if run.error >= run.spread:
            return f"The model is no better than a constant: it {fit}."
        if self._is_rough:
            return f"The model is too rough to trust its trial beside a PID: it {fit}."
        if ratio >= 1:
            return f"The controller does not beat a tuned PID on its own model, which {fit}."
        return f"The model {fit}; on it, the controller has {ratio:.2f} of a tuned PID's error."

    @property
    def performance(self) -> Performance:
        cause = (
            "A load that is not measured does that too; if the loop has become slow or swings, "
            "run a new step test and refit."
        )
        # An error that is small beside the moves of the test is no matter for a feedback loop.
        slack = 0.05 * float(np.nanstd(self.curve.rows_measurement))
        metric = Metric("free-run error", self.unit, 2, slack, other_cause=cause)
        return Performance(metric, self.free_run.tally)

    def summary(self) -> str:
        header = ["from", "dead time", "lag", "mean gain"]
        table = text_table(header, [response_cells(response) for response in self.responses])
        return "\n".join(
            [
                self.verdict,
                "",
                f"Response of {self.controlled}, with 90% margins:",
                table,
                *self._findings(),
                *self.remarks,
                "",
                self.trial.summary(),
            ]
        )

    def _findings(self) -> list[str]:
        curve, run = self.curve, self.free_run
        gains = np.abs(np.diff(curve.measurement) / np.diff(curve.valve))
        shape = "is a straight line"
        if gains.max() > 1.05 * gains.min():
            steepest = number(curve.measurement[gains.argmax()])
            shape = f"has gains from {number(gains.min())} to {number(gains.max())} (at {steepest})"
        scored = f"Free run over {run.rows:,} unseen rows: error {number(run.error)}"
        if run.straight_error is not None:
            scored += f", against {number(run.straight_error)} for one gain, lag and dead time"
        return [
            f"The test covers {self.controlled} from {number(curve.measurement[0])} to "
            f"{number(curve.measurement[-1])} and {self.manipulated} from "
            f"{number(self.tested[0])} to {number(self.tested[1])}.",
            f"The static curve {shape}, and places {self.manipulated} within "
            f"±{number(float(np.median(curve.valve_margin)), digits=2)}.",
            f"{scored}.",
        ]


def _time_text(time: Estimate) -> str:
    unit, seconds = next(pair for pair in _TIME_UNITS if time.value >= 5 * pair[1] or pair[1] == 1)
    return f"{number(time.value / seconds)} ± {number(time.margin / seconds, unit, digits=2)}"


def response_cells(response: Response) -> list[str]:
    if not response.gain.value:
        return [response.tag, "-", "-", "-"]
    times = (response.delay, response.lag)
    return [
        response.tag,
        *map(_time_text, times),
        f"{number(response.gain.value)} ± {number(response.gain.margin, digits=2)}",
    ]
