"""Is a model still good? Its accuracy on newer data, its inputs, and what to do."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from plantsense.data.table import counted, listed
from plantsense.evaluation.accuracy import Accuracy, PeriodScore
from plantsense.evaluation.calendar import Calendar, short_label
from plantsense.evaluation.inputs import InputChange
from plantsense.evaluation.measures import Measure, Track, track_of
from plantsense.evaluation.standing import Standing
from plantsense.evaluation.text import number, percent, text_table
from plantsense.notebook import Shown

Advice = Literal["keep", "watch", "check", "refit", "unknown"]
_OPENINGS: dict[Advice, tuple[str, Standing]] = {
    "keep": ("Still good", "good"),
    "watch": ("Watch it", "doubtful"),
    "check": ("Look into it", "bad"),
    "refit": ("Refit", "bad"),
    "unknown": ("Cannot tell", "doubtful"),
}
_INPUTS_LISTED = 12


@dataclass(frozen=True, repr=False)
class Review(Shown):
    """`evaluation` is the job's own, on the newer data. Without an `accuracy`, `unscored` says why.

    The `advice` is "keep"; "watch"; "check", if the plant or an instrument may be at fault rather
    than the model; "refit"; or "unknown".
    """

    model: Any
    rows: int
    span: tuple[int, int] | None
    zone: str | None
    calendar: Calendar
    inputs: list[InputChange]  # the gravest first
    evaluation: Any
    track: Track
    accuracy: Accuracy | None
    unscored: str = ""
    sources: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def advice(self) -> Advice:
        return self._judgement[0]

    @property
    def standing(self) -> Standing:
        return _OPENINGS[self.advice][1]

    @property
    def verdict(self) -> str:
        return f"{_OPENINGS[self.advice][0]}: {self._judgement[1]}"

    @property
    def measure(self) -> Measure:
        return self.track.measure

    @property
    def periods(self) -> list[PeriodScore]:
        return self.accuracy.periods if self.accuracy else []

    @property
    def expected_name(self) -> str:
        return "at the fit" if self.measure.aim is None else "asked for"

    @cached_property
    def moved(self) -> list[InputChange]:
        """The inputs that matter to the model and are often out of range, frozen or missing."""
        minor = track_of(self.model.fitted_.evaluation).minor_tags
        return [each for each in self.inputs if each.fault and each.tag not in minor]

    @property
    def remarks(self) -> list[str]:
        """All that bears on the advice and is not in the verdict."""
        unsaid = [caution for caution in self._cautions if caution not in self.verdict]
        remarks = [f"Also, {caution}." for caution in unsaid]
        worse = [period.label for period in self.periods if period.state == "worse"]
        if worse and self.advice in ("keep", "watch"):
            remarks.append(f"It was worse in {listed(worse, 4)}.")
        return remarks + (self.track.remarks if self.accuracy else []) + self.notes

    def summary(self) -> str:
        parts = [
            "\n".join([self.verdict, *self.remarks]),
            self._period_table(),
            self._input_table(),
        ]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"<Review: {self.verdict}>"

    @cached_property
    def _judgement(self) -> tuple[Advice, str]:
        if self.accuracy is None:
            return "unknown", self.unscored
        score, measure = self.accuracy.deciding, self.measure
        if score.state == "too few":
            return "unknown", f"only {counted(score.count, measure.item)} could be scored."
        figures = (
            f"{measure.name} is {measure.text(score.figure)} for {score.label}, against "
            f"{measure.text(score.expected)} {self.expected_name}"
        )
        if score.state == "worse":
            return self._blame(figures)
        if self.model.fitted_.evaluation.standing == self.evaluation.standing == "bad":
            return "refit", f"it failed its own test at the fit, and fails again; {figures}."
        if score.state == "maybe worse":
            return "watch", f"{figures}, but that could be chance or one upset."
        if self._cautions:
            return "watch", f"{figures}, but {self._cautions[0]}."
        return "keep", f"{figures}."

    def _blame(self, figures: str) -> tuple[Advice, str]:
        if broken := [each for each in self.moved if each.is_broken]:
            return "check", f"{figures}, and {broken[0].describe()}. Repair that before any refit."
        if self.measure.other_cause:
            return "check", f"{figures}. {self.measure.other_cause}"
        return "refit", f"{figures}."

    @cached_property
    def _cautions(self) -> list[str]:
        cautions = [each.describe() for each in self.moved[:3]]
        if self.accuracy is None:
            return cautions
        overall, measure = self.accuracy.overall, self.measure
        if overall.figure > overall.plain + measure.slack:
            figures = f"{measure.text(overall.plain)} against {measure.text(overall.figure)}"
            cautions.insert(
                0, f"over all the new data the {self.track.plain_name} does better ({figures})"
            )
        at_fit, now = self.model.fitted_.evaluation.standing, self.evaluation.standing
        if at_fit == "bad" or (at_fit == "doubtful" and now != "good"):
            cautions.append("it did not pass its own test at the fit")
        return cautions + self.track.cautions

    def _period_table(self) -> str:
        measure, plain = self.measure, self.track.plain_name
        header = [
            self.calendar.unit,
            f"{measure.item}s",
            measure.name,
            self.expected_name,
            plain,
            "",
        ]
        rows = [
            [
                short_label(period.label),
                f"{period.count:,}",
                *map(measure.text, (period.figure, period.expected)),
                measure.text(period.plain) if plain else "",
                period.state,
            ]
            for period in self.periods
        ]
        return text_table(header, rows) if rows else ""

    def _input_table(self) -> str:
        changed = [each for each in self.inputs if each.state != "in range"]
        if not changed:
            return "Every input is in its usual range." if self.inputs else ""
        header = ["input", "median at the fit", "now", *changed[0].shares, ""]
        rows = [
            [
                each.tag,
                *(number(median, each.unit, 4) for median in (each.usual, each.median)),
                *map(percent, each.shares.values()),
                each.state,
            ]
            for each in changed[:_INPUTS_LISTED]
        ]
        more = f"\n  and {len(changed) - len(rows)} more" if len(changed) > len(rows) else ""
        return text_table(header, rows) + more
