"""The advice, the level and the words of a review, decided together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from plantsense.evaluation.inputs import InputChange
from plantsense.evaluation.performance import Metric
from plantsense.text import counted, listed, percent
from plantsense.verdict import Level, Verdict

if TYPE_CHECKING:
    from plantsense.evaluation.base import Evaluation
    from plantsense.jobs.review.result import Review

Advice = Literal["keep", "watch", "check", "refit", "unknown"]
_OPENINGS: dict[Advice, tuple[str, Level]] = {
    "keep": ("Still good", "good"),
    "watch": ("Watch it", "doubtful"),
    "check": ("Look into it", "bad"),
    "refit": ("Refit", "bad"),
    "unknown": ("Cannot tell", "doubtful"),
}


class ReviewDecision(NamedTuple):
    advice: Advice
    verdict: Verdict


def judge(review: Review[Evaluation]) -> ReviewDecision:
    """The first rule that applies decides."""
    metric, cautions = review.metric, _cautions(review)

    def decide(advice: Advice, why: str) -> ReviewDecision:
        opening, level = _OPENINGS[advice]
        reasons = [f"Also, {caution}." for caution in cautions if caution not in why]
        verdict = Verdict(level, f"{opening}: {why}", reasons + _remarks(review, advice))
        return ReviewDecision(advice, verdict)

    if review.evaluation is not None and review.performance.urgent:
        return decide("check", review.performance.urgent)
    if review.accuracy is None or review.evaluation is None:
        return decide("unknown", review.performance.why_unscored)
    score = review.accuracy.deciding
    if score.state == "too few":
        return decide("unknown", f"only {counted(score.count, metric.item)} could be scored.")
    figures = (
        f"{metric.name} is {metric.text(score.figure)} for {score.label}, against "
        f"{metric.text(score.expected)} {expected_name(metric)}"
    )
    if score.state == "worse":
        if broken := [_fault_text(each) for each in review.moved if each.is_broken]:
            return decide("check", f"{figures}, and {broken[0]}. Repair that before any refit.")
        if metric.other_cause:
            return decide("check", f"{figures}. {metric.other_cause}")
        return decide("refit", f"{figures}.")
    if review.model.verdict_.level == review.evaluation.verdict.level == "bad":
        return decide("refit", f"it failed its own test at the fit, and fails again; {figures}.")
    if score.state == "maybe worse":
        return decide("watch", f"{figures}, but that could be chance or one upset.")
    if cautions:
        return decide("watch", f"{figures}, but {cautions[0]}.")
    return decide("keep", f"{figures}.")


def expected_name(metric: Metric) -> str:
    """What the figure on the newer data is compared with."""
    return "at the fit" if metric.aim is None else "asked for"


def _cautions(review: Review[Evaluation]) -> list[str]:
    """Each is a reason to watch the model, even if its accuracy holds."""
    cautions = [_fault_text(each) for each in review.moved[:3]]
    if review.accuracy is None or review.evaluation is None:
        return cautions
    overall, metric, baseline = (
        review.accuracy.overall,
        review.metric,
        review.performance.plain_name,
    )
    if overall.figure > overall.plain + metric.slack:
        figures = f"{metric.text(overall.plain)} against {metric.text(overall.figure)}"
        cautions.insert(0, f"over all the new data the {baseline} does better ({figures})")
    at_fit, now = review.model.verdict_.level, review.evaluation.verdict.level
    if at_fit == "bad" or (at_fit == "doubtful" and now != "good"):
        cautions.append("it did not pass its own test at the fit")
    return cautions + review.performance.cautions


def _remarks(review: Review[Evaluation], advice: Advice) -> list[str]:
    """Facts that do not change the advice."""
    remarks = []
    worse = [period.label for period in review.periods if period.state == "worse"]
    if worse and advice in ("keep", "watch"):
        remarks.append(f"It was worse in {listed(worse, 4)}.")
    if review.accuracy:
        remarks += review.performance.remarks
    if review.shutdown_rows:
        remarks.append(
            f"{counted(review.shutdown_rows, 'row')} look like a shutdown. They are scored, but "
            "do not count as moved inputs."
        )
    return remarks


def _fault_text(change: InputChange) -> str:
    share = percent(change.shares[change.fault])
    return f"{change.tag} is {change.fault} in {share} of the latest rows"
