"""A soft sensor's estimates against lab results that it had not yet seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from plantsense.data.lab import LabResults, rows_described
from plantsense.errors import PlantsenseError
from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Performance
from plantsense.jobs.sensor.baselines import AVERAGE, LAST_RESULT, BaselineTest, gross_errors, rmse
from plantsense.jobs.sensor.grades import GradeScore
from plantsense.jobs.sensor.influence import TagInfluence
from plantsense.jobs.sensor.lab_rules import is_rejected, outlier_weights
from plantsense.jobs.sensor.summary import performance_of, summarise
from plantsense.jobs.sensor.verdict import judge
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.thinning import thin
from plantsense.runtime.outputs import Outputs
from plantsense.verdict import Verdict

UNCONSTRAINED = "unconstrained"
_RMSE = attrgetter("rmse")
_FOREVER = 1 << 60
_SMALLEST_SHARE = 0.005


class ReplayedRows(NamedTuple):
    """A sensor's outputs at rows later than its training."""

    times: np.ndarray
    outputs: Outputs
    next_row_share: float

    def rows_of(self, sampled: np.ndarray, period: int) -> np.ndarray:
        return rows_described(self.times, sampled, period, self.next_row_share)


@dataclass(frozen=True)
class SensorScore:
    name: str
    rmse: float
    arv: float  # average relative variance: the mean squared error over the results' variance
    coverage: float  # NaN where there is no interval


@stored_form("sensor evaluation", version=4)
@dataclass(frozen=True)
class SensorEvaluation(Evaluation):
    """`scores[0]` is the sensor's own. Times are in microseconds."""

    target: str
    unit: str
    scores: list[SensorScore]
    # The estimates over the test, thinned.
    times: np.ndarray
    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    # The results that were scored, and each method's and baseline's prediction of them.
    sampled: np.ndarray
    values: np.ndarray
    predictions: dict[str, np.ndarray]
    covered: np.ndarray
    unanswered: int
    # The results before the test, thinned.
    earlier_times: np.ndarray
    earlier_values: np.ndarray
    # The results that are too wrong to score, and the sensor's errors at them.
    gross_times: np.ndarray
    gross_errors: np.ndarray
    influences: list[TagInfluence] = field(default_factory=list)
    beyond_limits: int = 0  # results that the lab gave only as below or above a detection limit
    # If the lab delay is not known: the one that the test assumed, and the test with none.
    assumed_delay: int = 0
    without_delay: BaselineTest | None = None
    # The options that constrained the fit, and the RMSE on the same results without them.
    constraints: tuple[str, ...] = ()
    unconstrained_rmse: float = np.nan
    grades: list[GradeScore] = field(default_factory=list)
    rejected_times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    rejected_values: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def method(self) -> str:
        return self.scores[0].name

    @property
    def rmse(self) -> float:
        return self.scores[0].rmse

    @property
    def baseline(self) -> SensorScore:
        """The better of the two baselines."""
        return min((s for s in self.scores if s.name in (LAST_RESULT, AVERAGE)), key=_RMSE)

    @property
    def is_timed(self) -> bool:
        """A table of samples has row numbers for times, and no last result."""
        return LAST_RESULT in self.predictions

    @property
    def baseline_test(self) -> BaselineTest:
        baseline = {self.baseline.name: self.predictions[self.baseline.name]}
        return BaselineTest.of(self.values, self.predictions[self.method], baseline)

    @property
    def errors(self) -> np.ndarray:
        return self.predictions[self.method] - self.values

    @property
    def main_influences(self) -> list[TagInfluence]:
        return [each for each in self.influences if each.share >= _SMALLEST_SHARE]

    @property
    def verdict(self) -> Verdict:
        return judge(self)

    @property
    def performance(self) -> Performance:
        return performance_of(self)

    def summary(self) -> str:
        return summarise(self)

    def losses_beside(self, others: Sequence[Self]) -> LossSeries:
        """On the results that all answered. One is left out only if all call it a gross error."""
        answered = (np.r_[each.sampled, each.gross_times] for each in others)
        scored = np.concatenate([each.sampled for each in (self, *others)])
        times, errors = np.r_[self.sampled, self.gross_times], np.r_[self.errors, self.gross_errors]
        shared = np.isin(times, reduce(np.intersect1d, answered, scored))
        return LossSeries.of(times[shared], errors[shared] ** 2)

    def with_cost_of(self, constraints: tuple[str, ...]) -> Self:
        """Turn the score of the `UNCONSTRAINED` replay into the cost of these options."""
        (free,) = (score for score in self.scores if score.name == UNCONSTRAINED)
        return replace(
            self,
            scores=[score for score in self.scores if score is not free],
            predictions={n: each for n, each in self.predictions.items() if n != UNCONSTRAINED},
            constraints=constraints,
            unconstrained_rmse=free.rmse,
        )

    def with_rejected(self, sampled: np.ndarray, values: np.ndarray) -> Self:
        """Add the results that the sensor set aside to those that the test did."""
        times, first = np.unique(np.r_[self.rejected_times, sampled], return_index=True)
        values = np.r_[self.rejected_values, values][first]
        return replace(self, rejected_times=times, rejected_values=values)


def evaluate_sensor(
    target: str,
    unit: str,
    replays: Mapping[str, ReplayedRows],
    method: str | None,
    results: LabResults,
    period: int,
) -> SensorEvaluation:
    """Score replays of the same rows beside the baselines. No `method` means the best one."""
    first, final = next(iter(replays.values())), results.final()
    times, rows = first.times, first.rows_of(final.sampled, period)
    # A sample from just before the first row may have been learned from.
    placed = (rows >= 0) & (final.sampled >= times[:1].sum())
    predictions = {n: r.outputs.columns["estimate"][rows[placed]] for n, r in replays.items()}
    unanswered = int(np.count_nonzero(np.isnan(sum(predictions.values()))))
    gross = _gross_errors(final.values, placed, predictions)
    trusted = results[~np.isin(results.sampled, final.sampled[gross])]
    predictions |= _baselines(trusted, final.sampled[placed])
    if not period:
        del predictions[LAST_RESULT]
    answered = np.isfinite(sum(predictions.values(), np.zeros(1)))
    kept, wrong = answered & ~gross[placed], answered & gross[placed]
    if np.count_nonzero(kept) < 3:
        raise PlantsenseError(
            f"Too few results for {target!r} are later than the training data and have an "
            "estimate to compare with."
        )
    scored, rows, unscored = final[placed][kept], rows[placed][kept], final[placed][wrong]
    wrong_by = {name: predictions[name][wrong] - unscored.values for name in replays}
    predictions = {name: estimates[kept] for name, estimates in predictions.items()}
    covered = {name: _covers(r.outputs[rows], scored.values) for name, r in replays.items()}
    scores = [
        _score(name, predictions[name], scored.values, covered.get(name)) for name in predictions
    ]
    scores.sort(key=_RMSE)
    method = method or next(score.name for score in scores if score.name in replays)
    scores.sort(key=lambda score: score.name != method)

    outputs = replays[method].outputs.columns
    shown, earlier = thin(outputs["estimate"]), final[final.sampled < scored.sampled[0]]
    earlier = earlier[thin(earlier.values)]
    return SensorEvaluation(
        target,
        unit,
        scores,
        times=times[shown],
        estimate=outputs["estimate"][shown],
        lower=outputs["lower"][shown],
        upper=outputs["upper"][shown],
        sampled=scored.sampled,
        values=scored.values,
        predictions=predictions,
        covered=covered[method],
        unanswered=unanswered,
        earlier_times=earlier.sampled,
        earlier_values=earlier.values,
        gross_times=unscored.sampled,
        gross_errors=wrong_by[method],
        rejected_times=unscored.sampled,
        rejected_values=unscored.values,
    )


def _gross_errors(
    values: np.ndarray, tested: np.ndarray, predictions: Mapping[str, np.ndarray]
) -> np.ndarray:
    """The results that no method is scored on, and that no baseline may use."""
    if np.count_nonzero(tested) < 3:
        return np.zeros(len(values), bool)
    estimates = np.full((len(predictions), len(values)), np.nan)
    estimates[:, tested] = list(predictions.values())
    # Even a long run of wrong results before the test must not spoil the average.
    is_extreme = is_rejected(outlier_weights(values - np.median(values)))
    is_earlier = np.arange(len(values)) < tested.argmax()
    return gross_errors(values, estimates) | (is_extreme & is_earlier)


def _baselines(results: LabResults, sampled: np.ndarray) -> dict[str, np.ndarray]:
    """Predictions without a model, from the results reported by then."""
    # Like the sensor, neither may use the result that it is scored against.
    known = np.searchsorted(results.reported, sampled)
    average = np.r_[np.nan, results.values.cumsum()][known] / known.clip(min=1)
    return {LAST_RESULT: results.latest(sampled, _FOREVER), AVERAGE: average}


def _covers(outputs: Outputs, values: np.ndarray) -> np.ndarray:
    return (outputs.columns["lower"] <= values) & (values <= outputs.columns["upper"])


def _score(
    name: str, predictions: np.ndarray, values: np.ndarray, covered: np.ndarray | None
) -> SensorScore:
    error, variance = rmse(predictions - values), float(values.var())
    coverage = np.nan if covered is None else float(covered.mean())
    return SensorScore(name, error, error**2 / variance if variance else np.nan, coverage)
