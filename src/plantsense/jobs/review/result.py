"""Is a model still good? Its accuracy on newer data, its inputs, and what to do."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from plantsense.evaluation.accuracy import Accuracy, PeriodScore
from plantsense.evaluation.calendar import Calendar, short_label
from plantsense.evaluation.inputs import InputChange
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.review_report import review_page
from plantsense.reports.page import Page
from plantsense.reports.reportable import Reportable
from plantsense.text import counted, listed, number, percent, text_table
from plantsense.verdict import Level, Verdict

Advice = Literal["keep", "watch", "check", "refit", "unknown"]
_OPENINGS: dict[Advice, tuple[str, Level]] = {
    "keep": ("Still good", "good"),
    "watch": ("Watch it", "doubtful"),
    "check": ("Look into it", "bad"),
    "refit": ("Refit", "bad"),
    "unknown": ("Cannot tell", "doubtful"),
}
_INPUTS_LISTED = 12


@dataclass(frozen=True, repr=False)
class Review(Reportable):
    """`evaluation` is the job's own, on the newer data.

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
    performance: Performance
    accuracy: Accuracy | None
    sources: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def advice(self) -> Advice:
        return self._judgement[0]

    @cached_property
    def verdict(self) -> Verdict:
        opening, level = _OPENINGS[self.advice]
        headline = f"{opening}: {self._judgement[1]}"
        return Verdict(level, headline, self._reasons(headline))

    @property
    def metric(self) -> Metric:
        return self.performance.metric

    @property
    def periods(self) -> list[PeriodScore]:
        return self.accuracy.periods if self.accuracy else []

    @property
    def expected_name(self) -> str:
        return "at the fit" if self.metric.aim is None else "asked for"

    @cached_property
    def moved(self) -> list[InputChange]:
        """The inputs that matter to the model and are often out of range, frozen or missing."""
        minor = self.model.evaluation_.performance.minor_tags
        return [each for each in self.inputs if each.fault and each.tag not in minor]

    def _reasons(self, headline: str) -> list[str]:
        """All that bears on the advice and is not in the headline."""
        unsaid = [caution for caution in self._cautions if caution not in headline]
        remarks = [f"Also, {caution}." for caution in unsaid]
        worse = [period.label for period in self.periods if period.state == "worse"]
        if worse and self.advice in ("keep", "watch"):
            remarks.append(f"It was worse in {listed(worse, 4)}.")
        return remarks + (self.performance.remarks if self.accuracy else []) + self.notes

    def summary(self) -> str:
        parts = [
            self.verdict.in_full(),
            self._period_table(),
            self._input_table(),
        ]
        return "\n\n".join(filter(None, parts))

    def page(self) -> Page:
        return review_page(self)

    def __repr__(self) -> str:
        return f"<Review: {self.verdict}>"

    @cached_property
    def _judgement(self) -> tuple[Advice, str]:
        if self.accuracy is None:
            return "unknown", self.performance.why_unscored
        score, metric = self.accuracy.deciding, self.metric
        if score.state == "too few":
            return "unknown", f"only {counted(score.count, metric.item)} could be scored."
        figures = (
            f"{metric.name} is {metric.text(score.figure)} for {score.label}, against "
            f"{metric.text(score.expected)} {self.expected_name}"
        )
        if score.state == "worse":
            return self._blame(figures)
        if self.model.verdict_.level == self.evaluation.verdict.level == "bad":
            return "refit", f"it failed its own test at the fit, and fails again; {figures}."
        if score.state == "maybe worse":
            return "watch", f"{figures}, but that could be chance or one upset."
        if self._cautions:
            return "watch", f"{figures}, but {self._cautions[0]}."
        return "keep", f"{figures}."

    def _blame(self, figures: str) -> tuple[Advice, str]:
        if broken := [each for each in self.moved if each.is_broken]:
            return "check", f"{figures}, and {broken[0].describe()}. Repair that before any refit."
        if self.metric.other_cause:
            return "check", f"{figures}. {self.metric.other_cause}"
        return "refit", f"{figures}."

    @cached_property
    def _cautions(self) -> list[str]:
        cautions = [each.describe() for each in self.moved[:3]]
        if self.accuracy is None:
            return cautions
        overall, metric = self.accuracy.overall, self.metric
        if overall.figure > overall.plain + metric.slack:
            figures = f"{metric.text(overall.plain)} against {metric.text(overall.figure)}"
            cautions.insert(
                0,
                f"over all the new data the {self.performance.plain_name} does better ({figures})",
            )
        at_fit, now = self.model.verdict_.level, self.evaluation.verdict.level
        if at_fit == "bad" or (at_fit == "doubtful" and now != "good"):
            cautions.append("it did not pass its own test at the fit")
        return cautions + self.performance.cautions

    def _period_table(self) -> str:
        metric, plain = self.metric, self.performance.plain_name
        header = [
            self.calendar.unit,
            f"{metric.item}s",
            metric.name,
            self.expected_name,
            plain,
            "",
        ]
        rows = [
            [
                short_label(period.label),
                f"{period.count:,}",
                *map(metric.text, (period.figure, period.expected)),
                metric.text(period.plain) if plain else "",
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
