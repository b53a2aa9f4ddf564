"""The one figure by which each job is followed over time. Lower is better."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plantsense.data.table import counted, listed
from plantsense.evaluation.chance import CLEARLY
from plantsense.evaluation.classifier import ClassifierEvaluation
from plantsense.evaluation.controller import ControllerEvaluation
from plantsense.evaluation.monitor import MonitorEvaluation
from plantsense.evaluation.sensor import SensorEvaluation
from plantsense.evaluation.tally import Tally
from plantsense.evaluation.text import number, percent

_NEGLIGIBLE_SHARE = 0.02
_LEAST_COVERAGE = 0.8


@dataclass(frozen=True)
class Measure:
    """It tolerates `factor` times the fit's figure, plus `slack`, within `largest_rise`."""

    name: str
    unit: str | None  # None for a share of the rows; else the figure is a root mean square
    factor: float
    slack: float = 0.0
    item: str = "row"
    fewest: int = 20  # items, for a figure to be judged
    aim: float | None = None  # stands in for the fit's figure, if the user set one
    other_cause: str = ""  # what to rule out before a worse figure is blamed on the model
    largest_rise: float = np.inf

    def limit(self, expected: float) -> float:
        """A higher figure is worse by enough to matter."""
        return min(self.factor * expected + self.slack, expected + self.largest_rise)

    def of(self, tally: Tally) -> float:
        return tally.mean if self.unit is None else float(np.sqrt(tally.mean))

    def text(self, figure: float) -> str:
        return percent(figure) if self.unit is None else number(figure, self.unit)


@dataclass(frozen=True)
class Track:
    """An evaluation in the terms that all jobs share."""

    measure: Measure
    tally: Tally
    plain_name: str = ""
    plain: Tally = field(default_factory=Tally)
    minor_tags: frozenset[str] = frozenset()  # whose moving does no harm
    cautions: list[str] = field(default_factory=list)  # each a reason to watch the model
    remarks: list[str] = field(default_factory=list)


def track_of(evaluation: Any) -> Track:
    return _TRACKS[type(evaluation)](evaluation)


def _sensor(result: SensorEvaluation) -> Track:
    count, coverage = len(result.values), result.scores[0].coverage
    cautions, remarks = [], []
    if coverage < min(_LEAST_COVERAGE, 0.9 - CLEARLY * np.sqrt(0.9 * 0.1 / count)):
        cautions.append(f"the 90% interval holds only {percent(coverage)} of the lab results")
    if result.unanswered > count / 4:
        cautions.append(f"there was no estimate at {counted(result.unanswered, 'sample time')}")
    if rejected := len(result.rejected_times):
        remarks.append(
            f"The figures count {counted(rejected, 'lab result')} that the sensor set aside as "
            "probably wrong."
        )
    return Track(
        Measure("RMSE", result.unit, 1.3, item="lab result", fewest=10),
        result.tally(result.method),
        result.plain.name,
        result.tally(result.plain.name),
        frozenset(each.tag for each in result.influences if each.share < _NEGLIGIBLE_SHARE),
        cautions,
        remarks,
    )


def _monitor(result: MonitorEvaluation) -> Track:
    cause = "If the plant was running normally, refit; if not, a refit would learn the fault."
    measure = Measure("time in alarm", None, 2, aim=result.false_alarms, other_cause=cause)
    quiet = "Few alarms do not show that the monitor would still catch a fault."
    return Track(
        measure,
        result.alarms.tally,
        minor_tags=frozenset(result.wandering),
        remarks=[] if result.floods else [quiet],
    )


def _classifier(result: ClassifierEvaluation) -> Track:
    known, new = result.classes[: result.known], list(result.classes[result.known :])
    absent = [name for name, rows in zip(known, result.rows, strict=False) if not rows]
    return Track(
        Measure("error rate", None, 1.5, slack=0.03, largest_rise=0.1),
        result.tally,
        "nearest class mean",
        result.plain_tally,
        cautions=[f"it was never taught {listed(new)}"] if new else [],
        remarks=[f"Not tested, for want of new rows: {listed(absent)}."] if absent else [],
    )


def _controller(result: ControllerEvaluation) -> Track:
    cause = (
        "A load that is not measured does that too; if the loop has become slow or swings, run a "
        "new step test and refit."
    )
    # An error that is small beside the moves of the test is no matter for a feedback loop.
    slack = 0.05 * float(np.nanstd(result.curve.rows_measurement))
    measure = Measure("free-run error", result.unit, 2, slack, other_cause=cause)
    return Track(measure, result.free_run.tally)


_TRACKS: dict[type, Any] = {
    SensorEvaluation: _sensor,
    MonitorEvaluation: _monitor,
    ClassifierEvaluation: _classifier,
    ControllerEvaluation: _controller,
}
