"""Two models of one job on the same new rows: is the candidate better beyond chance?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from plantsense.data.table import Source
from plantsense.errors import PlantsenseError
from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.performance import Metric
from plantsense.io.reading import as_table
from plantsense.jobs.model import AnyModel
from plantsense.text import counted
from plantsense.times import NEVER

_FEWEST_ANSWERED = 0.97  # of the items that the current model answered
EvaluationT = TypeVar("EvaluationT", bound=Evaluation)


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `current` and `candidate` are NaN unless it `is_judged`."""

    better: bool
    reason: str
    metric: Metric
    current: float = np.nan
    candidate: float = np.nan
    count: int = 0

    @classmethod
    def of(
        cls,
        current: EvaluationT,
        candidate: EvaluationT,
        since: int,
        left_out: Sequence[tuple[int, int]] = (),
    ) -> Self:
        """From two evaluations of the same data, scored from `since` on."""
        metric, unscored = current.performance.metric, [(NEVER, since - 1), *left_out]
        answered = current.performance.losses.outside(unscored)
        if answered.count < metric.fewest:
            return cls(
                False, f"only {counted(answered.count, metric.item)} could be scored", metric
            )
        old = current.losses_beside([candidate]).outside(unscored)
        new = candidate.losses_beside([current]).outside(unscored)
        if reason := current.why_not_comparable(old):
            return cls(False, reason, metric)
        better, reason = current.is_beaten_by(candidate, old, new)
        if new.count < _FEWEST_ANSWERED * answered.count:
            better, reason = False, "leaves rows unanswered that the current one answers"
        return cls(better, reason, metric, metric.of(old), metric.of(new), old.count)

    @property
    def is_judged(self) -> bool:
        return self.count > 0

    def summary(self) -> str:
        if not self.is_judged:
            return f"Not compared: {self.reason.removesuffix('.')}."
        metric = self.metric
        return (
            f"The new model {self.reason}: {metric.name} {metric.text(self.candidate)} against "
            f"{metric.text(self.current)}, on {counted(self.count, metric.item)}."
        )


def compare(
    current: AnyModel,
    candidate: AnyModel,
    data: Source,
    lab: Source | None = None,
    events: Source | None = None,
    *,
    scored_from: int | None = None,
    left_out: Sequence[tuple[int, int]] = (),
) -> Comparison:
    """Both replay all of `data`, and are scored on the rows later than both trainings.

    Rows before `scored_from` or in `left_out` are not scored either; times are in microseconds.
    Independent samples have no training period, so give only rows that neither model has seen.
    """
    if current.job != candidate.job:
        raise PlantsenseError(f"A {current.job} cannot be compared with a {candidate.job}.")
    table, sheet = as_table(data), None if lab is None else as_table(lab)
    models = current, candidate
    try:
        old, new = (model.evaluate(table, sheet, events) for model in models)
    except PlantsenseError as fault:
        return Comparison(False, str(fault), current.evaluation_.performance.metric)
    ends = [period[1] + 1 for model in models if (period := model.fitted_.preprocessor.trained)]
    since = max([*ends, NEVER if scored_from is None else scored_from])
    return Comparison.of(old, new, since, left_out)
