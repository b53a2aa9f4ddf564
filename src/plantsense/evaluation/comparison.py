"""Two models of one job on the same new rows: is the candidate better beyond chance?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plantsense.data.periods import ALWAYS
from plantsense.data.table import counted
from plantsense.evaluation.chance import is_clear_gain
from plantsense.evaluation.classifier import ClassifierEvaluation
from plantsense.evaluation.measures import Measure, track_of
from plantsense.evaluation.monitor import MonitorEvaluation
from plantsense.evaluation.tally import Tally
from plantsense.evaluation.text import number

_BATCHES = 20
_FEWEST_ANSWERED = 0.97  # of the items that the current model answered
_SHARPER = 0.9


@dataclass(frozen=True)
class Comparison:
    """`current` and `candidate` are figures of `measure`, and NaN unless it `is_judged`."""

    better: bool
    reason: str
    measure: Measure
    current: float = np.nan
    candidate: float = np.nan
    count: int = 0

    @classmethod
    def of(
        cls, current: Any, candidate: Any, since: int, left_out: Sequence[tuple[int, int]] = ()
    ) -> Self:
        """From two evaluations of the same data, scored from `since` on."""
        measure = track_of(current).measure
        old, new = (_scored(track_of(each).tally, since, left_out) for each in (current, candidate))
        if old.count < measure.fewest:
            return cls(False, f"only {counted(old.count, measure.item)} could be scored", measure)
        if isinstance(current, ClassifierEvaluation) and _is_one_class(current, old):
            return cls(False, "the rows that could be scored are all of one class", measure)
        objection = _objection(current, candidate, old, new)
        if isinstance(current, MonitorEvaluation):
            better, reason = _judge_monitors(current, candidate, old, new)
        else:
            better, reason = _judge_losses(old, new)
        figures = measure.of(old), measure.of(new)
        return cls(better and not objection, objection or reason, measure, *figures, old.count)

    @property
    def is_judged(self) -> bool:
        return self.count > 0

    def summary(self) -> str:
        if not self.is_judged:
            return f"Not compared: {self.reason.removesuffix('.')}."
        measure = self.measure
        return (
            f"The new model {self.reason}: {measure.name} {measure.text(self.candidate)} against "
            f"{measure.text(self.current)}, on {counted(self.count, measure.item)}."
        )


def _scored(tally: Tally, since: int, left_out: Sequence[tuple[int, int]]) -> Tally:
    tally = tally.between(since, ALWAYS)
    for start, end in left_out:
        tally = tally[(tally.times < start) | (tally.times > end)]
    return tally


def _is_one_class(result: ClassifierEvaluation, scored: Tally) -> bool:
    classes = np.unique(scored.groups) if result.over_time else np.flatnonzero(result.rows)
    return len(classes) < 2


def _objection(current: Any, candidate: Any, old: Tally, new: Tally) -> str:
    """Ways to a better figure that are no improvement."""
    if new.count < _FEWEST_ANSWERED * old.count:
        return "leaves rows unanswered that the current one answers"
    if isinstance(current, ClassifierEvaluation):
        lost = set(current.classes[: current.known]) - set(candidate.classes[: candidate.known])
        return f"no longer knows {min(lost)}" if lost else ""
    return "is blind" if isinstance(candidate, MonitorEvaluation) and candidate.is_blind else ""


def _judge_losses(old: Tally, new: Tally) -> tuple[bool, str]:
    """A paired test over a few long batches, as rows close in time err together."""
    if not new.mean < old.mean:
        return False, "is no better"
    # Finer bins nest in coarser ones, so both tallies can be cut at the same moments.
    coarse = min(np.unique(old.times), np.unique(new.times), key=len)
    cuts = np.array([part[0] for part in np.array_split(coarse, min(_BATCHES, len(coarse)))][1:])
    then, now = (
        np.bincount(np.searchsorted(cuts, t.times, "right"), t.weights * t.losses, len(cuts) + 1)
        for t in (old, new)
    )
    # Roots, so that the batch with the worst upset does not decide alone.
    if is_clear_gain(np.sqrt(then) - np.sqrt(now)):
        return True, "is better"
    return False, "is no better than chance would explain"


def _judge_monitors(
    current: MonitorEvaluation, candidate: MonitorEvaluation, old: Tally, new: Tally
) -> tuple[bool, str]:
    """Fewer alarms alone are no merit, as a blind monitor has none."""
    if candidate.is_flood(new.mean, new.count):
        return False, "gives too many alarms"
    if current.is_flood(old.mean, old.count):
        return True, "ends a flood of alarms"
    then, now = current.sensitivity.typical, candidate.sensitivity.typical
    steps = (
        f"a step of {number(now, digits=2)} standard deviations against {number(then, digits=2)}"
    )
    sharper = now < _SHARPER * then
    return sharper, f"is {'sharper' if sharper else 'no sharper'} ({steps})"
