"""Whether a refit takes over from the current model.

The refit has learned from every row, so it cannot be scored itself. A challenger, fitted in the
same way on all but the newest rows, meets the current model on those in its place.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plantsense.durations import MICROSECOND, parse_duration
from plantsense.errors import PlantsenseError
from plantsense.fleet.material import Material, left_out
from plantsense.fleet.records import Learned, Outcome
from plantsense.jobs.comparison import Comparison, compare
from plantsense.jobs.model import AnyModel

# These say what a model is for. The other settings say how it is learned, which a score can judge.
_PURPOSE = (
    "when", "target", "lab_delay", "false_alarms", "on_delay", "deadband", "label", "normal",
    "controlled", "manipulated", "limits", "rate_limit", "calm", "adapt", "setpoint",
)  # fmt: skip
_DURATIONS = ("lab_delay", "on_delay", "every")
_MOST_HELD_BACK = 0.25  # of all rows
_HELD_BACK_OF_NEW = 0.5


class Decision(NamedTuple):
    outcome: Outcome
    remark: str = ""


@dataclass(frozen=True)
class Succession:
    current: AnyModel
    refit: AnyModel
    material: Material
    learned: Learned | None  # by the current model

    def decide(self) -> Decision:
        changed = self._changed_settings()
        purpose = [name for name in changed if name in ("job", *_PURPOSE)]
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
        self.current.fitted_.preprocessor.binding.require(self.material.table.columns)
        remark = "No rows are known to be new to the current model, so none can show a better one."
        if len(self._new_places):
            comparison = self._on_new_rows()
            remark = comparison.summary()
            if comparison.is_judged:
                return comparison.better, remark
        if changed and self._can_stand_in():
            comparison = self._of_settings()
            return comparison.better, f"With both settings fitted anew: {comparison.summary()}"
        return False, remark

    def _objection(self) -> str | None:
        """A reason to keep the current model, whatever a score says."""
        if self.current.job == self.refit.job == "monitor" and (flood := self._flood()):
            return flood
        if self.refit.verdict_.level == "bad":
            return f"The refit fails its own test. {self.refit.verdict_}"
        return None

    def _flood(self) -> str | None:
        """A lasting fault and a new normal look alike, and a refit goes quiet on either."""
        evaluation: Any = self.current.fitted_.evaluation
        table, skipped = self.material.table, left_out(self.refit)
        alone = compare(self.current, self.current, table, left_out=skipped)
        if not (alone.is_judged and evaluation.is_flood(alone.current, alone.count)):
            return None
        return (
            f"The current monitor alarms on {alone.current:.1%} of the new rows, which a refit "
            "would learn as normal. If they are, use --replace; if not, list them in skip."
        )

    def _on_new_rows(self) -> Comparison:
        cut = max(_cut(self._new_places, _HELD_BACK_OF_NEW), self._earliest_cut)
        return self._compare(self.current, cut)

    def _of_settings(self) -> Comparison:
        """With too few new rows, a stand-in for the current model gets the challenger's rows."""
        return self._compare(
            self._fitted_until(self.current, self._earliest_cut), self._earliest_cut
        )

    def _can_stand_in(self) -> bool:
        """Not if the current model has learned from older rows than there are now."""
        preprocessor = self.current.fitted_.preprocessor
        if preprocessor.trained is None:
            return self.material.last_seen(self.current, self.learned) is not None
        return bool(self.material.places[0] <= preprocessor.trained[0])

    def _compare(self, holder: AnyModel, cut: int) -> Comparison:
        challenger, material = self._fitted_until(self.refit, cut), self.material
        if any(model.fitted_.preprocessor.trained is None for model in (holder, challenger)):
            # Samples need no run-up, and a model of them cannot tell which it has seen.
            material = material.rows(material.chosen_by(self.refit) & (material.places > cut))
            return compare(holder, challenger, material.table, **material.extras)
        scored: dict[str, Any] = {
            "scored_from": cut + self._lab_delay + 1,
            "left_out": left_out(self.refit),
        }
        return compare(holder, challenger, material.table, **material.extras, **scored)

    def _fitted_until(self, like: AnyModel, cut: int) -> AnyModel:
        return self.material.known_at(cut, self._lab_delay).fit(like.job, like.get_params())

    @property
    def _lab_delay(self) -> int:
        return parse_duration(self.refit.get_params().get("lab_delay", "0s")) // MICROSECOND

    @cached_property
    def _places(self) -> np.ndarray:
        return self.material.places[self.material.chosen_by(self.refit)]

    @cached_property
    def _new_places(self) -> np.ndarray:
        last = self.material.last_seen(self.current, self.learned)
        return self._places[:0] if last is None else self._places[self._places > last]

    @property
    def _earliest_cut(self) -> int:
        return _cut(self._places, _MOST_HELD_BACK)

    def _changed_settings(self) -> list[str]:
        if self.current.job != self.refit.job:
            return ["job"]
        old, new = _settings(self.current), _settings(self.refit)
        names = [name for name in old | new if old.get(name) != new.get(name)]
        return [{"start": "from", "end": "to"}.get(name, name) for name in names]


def _cut(places: np.ndarray, held_back: float) -> int:
    return int(places[int((len(places) - 1) * (1 - held_back))])


def _settings(model: AnyModel) -> dict[str, Any]:
    """Alike however they were written: 2h or 120min, the class 0 or "0"."""
    settings = {name: value for name, value in model.get_params().items() if value is not None}
    settings |= {name: parse_duration(settings[name]) for name in _DURATIONS if name in settings}
    if "normal" in settings:
        settings["normal"] = str(settings["normal"]).removesuffix(".0")
    return settings
