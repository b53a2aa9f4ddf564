"""A soft sensor's estimates against lab results that it had not yet seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantsense.data.lab import LabResults, rows_described
from plantsense.errors import PlantsenseError
from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.evaluation.significance import CLEARLY, is_clear_gain
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.thinning import thin
from plantsense.runtime.outputs import Outputs
from plantsense.text import counted, lasting, number, percent, signed, text_table
from plantsense.verdict import Level, Verdict

LAST_RESULT = "last lab result"
AVERAGE = "average so far"
_FOREVER = 1 << 60
_NEGLIGIBLE_SHARE = 0.02
_LEAST_COVERAGE = 0.8
_TAGS_LISTED = 10
_WORTH_HAVING = 0.9  # of the plain alternative's error


class Replay(NamedTuple):
    """What a sensor said at rows later than its training."""

    times: np.ndarray
    answers: Outputs


@stored_form("sensor influence", version=1)
@dataclass(frozen=True)
class Influence:
    """A step test of one tag on the model. Times are in microseconds."""

    tag: str
    share: float  # of the variance of the estimate
    gain: float  # of the target, per unit of the tag
    one_way: bool  # whether the gain has one sign at most operating points
    dead_time: int
    lag: int
    after: np.ndarray
    response: np.ndarray  # the change per unit of the tag, so long `after` the step


@stored_form("sensor score", version=1)
@dataclass(frozen=True)
class Score:
    name: str
    rmse: float
    arv: float
    coverage: float  # NaN where there is no interval


@stored_form("sensor evaluation", version=1)
@dataclass(frozen=True)
class SensorEvaluation(Evaluation):
    """`scores[0]` is the sensor's own. Times are in microseconds."""

    target: str
    unit: str
    scores: list[Score]
    # The estimates over the test, thinned.
    times: np.ndarray
    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    # The results that were scored, and what each contender said when they were sampled.
    sampled: np.ndarray
    values: np.ndarray
    said: dict[str, np.ndarray]
    covered: np.ndarray
    unanswered: int
    # The results before the test, thinned.
    earlier_times: np.ndarray
    earlier_values: np.ndarray
    influences: list[Influence] = field(default_factory=list)
    equation: str = ""
    rejected_times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    rejected_values: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def method(self) -> str:
        return self.scores[0].name

    @property
    def rmse(self) -> float:
        return self.scores[0].rmse

    @property
    def plain(self) -> Score:
        """The better of the plain alternatives."""
        return min((s for s in self.scores if s.name in (LAST_RESULT, AVERAGE)), key=_rmse)

    @property
    def _level(self) -> Level:
        if not self.rmse < self.plain.rmse:
            return "bad"
        # Absolute errors, so that no one result decides.
        gains = np.abs(self.said[self.plain.name] - self.values) - np.abs(self.errors)
        # Neighbouring errors of an analyser are alike, so a stretch of them counts as one.
        gains = np.array([part.mean() for part in np.array_split(gains, min(len(gains), 50))])
        worth_having = self.rmse < _WORTH_HAVING * self.plain.rmse
        return "good" if worth_having and is_clear_gain(gains) else "doubtful"

    @property
    def errors(self) -> np.ndarray:
        return self.said[self.method] - self.values

    def tally(self, name: str) -> LossSeries:
        """The squared errors of one contender."""
        return LossSeries.of(self.sampled, (self.said[name] - self.values) ** 2)

    @property
    def verdict(self) -> Verdict:
        return Verdict(self._level, self._headline())

    def _headline(self) -> str:
        plain = self.plain
        own, other = number(self.rmse, self.unit), number(plain.rmse, self.unit)
        tested = f"on {counted(len(self.values), 'later lab result')}"
        if self._level == "bad":
            return (
                f"Do not use: the sensor is no better than the {plain.name} {tested} "
                f"(RMSE {own} against {other})."
            )
        gain = f"RMSE {own}, {1 - self.rmse / plain.rmse:.0%} less than the {plain.name}"
        if self._level == "doubtful":
            return f"Unproven: {gain}, but {tested} that is too little to rely on."
        return f"The sensor estimates {self.target} with {gain}, {tested}."

    @property
    def performance(self) -> Performance:
        count, coverage = len(self.values), self.scores[0].coverage
        cautions, remarks = [], []
        if coverage < min(_LEAST_COVERAGE, 0.9 - CLEARLY * np.sqrt(0.9 * 0.1 / count)):
            cautions.append(f"the 90% interval holds only {percent(coverage)} of the lab results")
        if self.unanswered > count / 4:
            cautions.append(f"there was no estimate at {counted(self.unanswered, 'sample time')}")
        if rejected := len(self.rejected_times):
            remarks.append(
                f"The figures count {counted(rejected, 'lab result')} that the sensor set aside as "
                "probably wrong."
            )
        return Performance(
            Metric("RMSE", self.unit, 1.3, item="lab result", fewest=10),
            self.tally(self.method),
            self.plain.name,
            self.tally(self.plain.name),
            frozenset(each.tag for each in self.influences if each.share < _NEGLIGIBLE_SHARE),
            cautions,
            remarks,
            "there are no lab results to score it against; give them with --lab.",
        )

    def summary(self) -> str:
        rows = [
            (s.name, number(s.rmse), number(s.arv, digits=2), percent(s.coverage))
            for s in self.scores
        ]
        parts = [self.verdict, text_table(("", "RMSE", "ARV", "90% interval covers"), rows)]
        return "\n\n".join(filter(None, [*parts, self._tags(), self.equation, self._remarks()]))

    def _tags(self) -> str:
        rows = [
            (i.tag, f"{i.share:.0%}", _effect(i), lasting(i.dead_time), lasting(i.lag))
            for i in self.influences[:_TAGS_LISTED]
            if i.share >= 0.005
        ]
        header = ("Tags that matter", "share", "effect per unit", "dead time", "lag")
        return text_table(header, rows) if rows else ""

    def _remarks(self) -> str:
        remarks = []
        if count := len(self.rejected_times):
            remarks.append(
                f"Set aside {counted(count, 'lab result')} as probably wrong; the scores above "
                "still count any that fell in the test."
            )
        if self.unanswered:
            remarks.append(f"Gave no estimate at {counted(self.unanswered, 'sample time')}.")
        return "\n".join(remarks)


def evaluate_sensor(
    target: str,
    unit: str,
    replays: Mapping[str, Replay],
    method: str | None,
    results: LabResults,
    period: int,
) -> SensorEvaluation:
    """Score replays of the same rows beside plain alternatives. No `method` means the best one."""
    times = next(iter(replays.values())).times
    final = results.final()
    rows = rows_described(times, final.sampled, period)
    # A sample from just before the first row may have been learned from.
    placed = (rows >= 0) & (final.sampled > times[:1].sum() - period)
    said = {n: r.answers.columns["estimate"][rows[placed]] for n, r in replays.items()}
    said |= _plain_alternatives(results, final.sampled[placed])
    answered = np.isfinite(sum(said.values(), np.zeros(1)))
    if np.count_nonzero(answered) < 3:
        raise PlantsenseError(
            f"Too few results for {target!r} are later than the training data and have an "
            "estimate to compare with."
        )
    scored, rows = final[placed][answered], rows[placed][answered]
    said = {name: estimates[answered] for name, estimates in said.items()}
    covered = {name: _covers(r.answers[rows], scored.values) for name, r in replays.items()}
    scores = [_score(name, said[name], scored.values, covered.get(name)) for name in said]
    scores.sort(key=_rmse)
    method = method or next(score.name for score in scores if score.name in replays)
    scores.sort(key=lambda score: score.name != method)

    outputs = replays[method].answers.columns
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
        said=said,
        covered=covered[method],
        unanswered=int(np.count_nonzero(~answered)),
        earlier_times=earlier.sampled,
        earlier_values=earlier.values,
    )


def _plain_alternatives(results: LabResults, sampled: np.ndarray) -> dict[str, np.ndarray]:
    """What anyone could say without a model, from the results reported by then."""
    # Like the sensor, neither may use the result that it is scored against.
    known = np.searchsorted(results.reported, sampled)
    average = np.r_[np.nan, results.values.cumsum()][known] / known.clip(min=1)
    return {LAST_RESULT: results.latest(sampled, _FOREVER), AVERAGE: average}


def _covers(answers: Outputs, values: np.ndarray) -> np.ndarray:
    return (answers.columns["lower"] <= values) & (values <= answers.columns["upper"])


def _score(name: str, said: np.ndarray, values: np.ndarray, covered: np.ndarray | None) -> Score:
    error, variance = float(np.sqrt(np.mean((said - values) ** 2))), float(values.var())
    coverage = np.nan if covered is None else float(covered.mean())
    return Score(name, error, error**2 / variance if variance else np.nan, coverage)


def _rmse(score: Score) -> float:
    return score.rmse


def _effect(influence: Influence) -> str:
    return signed(influence.gain) if influence.one_way else "either way"
