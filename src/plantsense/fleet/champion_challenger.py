"""Whether a refit replaces the current model, the champion.

The refit has learned from every row, so it cannot be scored itself. A challenger is fitted in the
same way on all but the newest rows, and is compared with the champion on those.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plantsense.durations import MICROSECOND
from plantsense.errors import PlantsenseError
from plantsense.fleet.dataset import Dataset, left_out
from plantsense.fleet.records import Outcome, TrainingEnd
from plantsense.fleet.specs import MODEL_OPTIONS
from plantsense.jobs.comparison import Comparison, compare
from plantsense.jobs.model import AnyModel
from plantsense.options import Option
from plantsense.times import NEVER

_MOST_HELD_BACK = 0.25  # of all rows
_HELD_BACK_OF_NEW = 0.5


class Decision(NamedTuple):
    outcome: Outcome
    remark: str = ""


@dataclass(frozen=True)
class ChampionChallenger:
    current: AnyModel
    refit: AnyModel
    dataset: Dataset
    training_end: TrainingEnd | None  # of the current model

    def decide(self) -> Decision:
        changed = purpose = ["job"]
        if self.current.job == self.refit.job:
            options = self._changed_options()
            changed = [option.key for option in options]
            purpose = [option.key for option in options if option.is_purpose]
        if not purpose and self.current.fitted_.fingerprint == self.refit.fitted_.fingerprint:
            return Decision(Outcome.UP_TO_DATE)
        try:
            wins, remark = self._judge(changed, purpose)
        except PlantsenseError as fault:
            wins, remark = False, f"The two could not be compared. {fault}"
        if changed and not wins:
            remark += f" The model in force still has its earlier {', '.join(changed)}."
        return Decision(Outcome.REPLACED if wins else Outcome.KEPT, remark)

    def _judge(self, changed: list[str], purpose: list[str]) -> tuple[bool, str]:
        if objection := self._objection():
            return False, objection
        if purpose:
            return True, f"Not compared, as the old model had another {', '.join(purpose)}."
        self.current.fitted_.preprocessor.binding.require(self.dataset.table.columns)
        remark = "No rows are known to be new to the current model, so none can show a better one."
        if len(self._new_positions):
            comparison = self._on_new_rows()
            remark = comparison.summary()
            if comparison.is_judged:
                return comparison.better, remark
        if changed and self._can_refit_current():
            comparison = self._of_settings()
            return comparison.better, f"With both settings fitted anew: {comparison.summary()}"
        return False, remark

    def _objection(self) -> str:
        """A reason to keep the current model, whatever a score says."""
        can_learn_fault = self.current.has_alarm and self.current.job == self.refit.job
        if can_learn_fault and (reason := self._why_not_refit()):
            return reason
        if self.refit.verdict_.level == "bad":
            return f"The refit fails its own test. {self.refit.verdict_}"
        return ""

    def _why_not_refit(self) -> str:
        """Ask the current model's evaluation about its losses on the rows that are new to it."""
        try:
            later = self.current.evaluate(self.dataset.table, **self.dataset.extras)
        except PlantsenseError:
            return ""
        trained, performance = self.current.fitted_.preprocessor.trained, later.performance
        seen = [(NEVER, trained[1])] if trained else []
        losses = performance.losses.outside([*seen, *left_out(self.refit)])
        if losses.count < performance.metric.fewest or later.why_not_comparable(losses):
            return ""
        return self.current.evaluation_.why_not_refit(losses)

    def _on_new_rows(self) -> Comparison:
        cut = max(_cut(self._new_positions, _HELD_BACK_OF_NEW), self._earliest_cut)
        return self._compare(self.current, cut)

    def _of_settings(self) -> Comparison:
        """With too few new rows, the current settings are fitted on the challenger's rows too."""
        return self._compare(
            self._fitted_until(self.current, self._earliest_cut), self._earliest_cut
        )

    def _can_refit_current(self) -> bool:
        """Not if the current model has learned from older rows than there are now."""
        preprocessor = self.current.fitted_.preprocessor
        if preprocessor.trained is None:
            return self.dataset.last_seen(self.current, self.training_end) is not None
        return bool(self.dataset.positions[0] <= preprocessor.trained[0])

    def _compare(self, champion: AnyModel, cut: int) -> Comparison:
        challenger, dataset = self._fitted_until(self.refit, cut), self.dataset
        if any(model.fitted_.preprocessor.trained is None for model in (champion, challenger)):
            # Samples need no warm-up, and a model of them cannot tell which it has seen.
            dataset = dataset.rows(dataset.chosen_by(self.refit) & (dataset.positions > cut))
            return compare(champion, challenger, dataset.table, **dataset.extras)
        scored: dict[str, Any] = {
            "scored_from": cut + self._lab_delay + 1,
            "left_out": left_out(self.refit),
        }
        return compare(champion, challenger, dataset.table, **dataset.extras, **scored)

    def _fitted_until(self, like: AnyModel, cut: int) -> AnyModel:
        return self.dataset.known_at(cut, self._lab_delay).fit(like.job, like.get_params())

    @property
    def _lab_delay(self) -> int:
        return use.delay // MICROSECOND if (use := self.refit.lab_use) else 0

    @cached_property
    def _positions(self) -> np.ndarray:
        return self.dataset.positions[self.dataset.chosen_by(self.refit)]

    @cached_property
    def _new_positions(self) -> np.ndarray:
        last = self.dataset.last_seen(self.current, self.training_end)
        return self._positions[:0] if last is None else self._positions[self._positions > last]

    @property
    def _earliest_cut(self) -> int:
        return _cut(self._positions, _MOST_HELD_BACK)

    def _changed_options(self) -> list[Option]:
        """Two spellings of one value, such as 2h and 120min, are no change."""
        old, new = self.current.get_params(), self.refit.get_params()
        return [
            option
            for name, option in MODEL_OPTIONS[self.refit.job].items()
            if option.kind.meaning(old[name]) != option.kind.meaning(new[name])
        ]


def _cut(positions: np.ndarray, held_back: float) -> int:
    return int(positions[int((len(positions) - 1) * (1 - held_back))])
