"""A soft sensor's test and its equation, as text."""

from typing import TYPE_CHECKING

import numpy as np

from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.evaluation.significance import CLEARLY
from plantsense.jobs.sensor.bias_update import BiasUpdate, LinearPredictor
from plantsense.jobs.sensor.delays import LaggedTags
from plantsense.jobs.sensor.engine import SensorEngine
from plantsense.jobs.sensor.explanation.gains import gains_text
from plantsense.jobs.sensor.export.block import exact_time
from plantsense.jobs.sensor.lab_rules import COVERAGE
from plantsense.text import counted, number, percent, signed, text_table

if TYPE_CHECKING:
    from plantsense.jobs.sensor.evaluation import SensorEvaluation

_TAGS_LISTED = 10
_LEAST_COVERAGE = 0.8
_MINOR_SHARE = 0.02


def summarise(result: "SensorEvaluation") -> str:
    scores = [
        (s.name, number(s.rmse), number(s.arv, digits=2), percent(s.coverage))
        for s in result.scores
    ]
    parts = [
        result.verdict.in_full(),
        text_table(("", "RMSE", "ARV", "90% interval covers"), scores),
    ]
    if result.grades:
        parts.append(text_table(*grade_table(result)))
    if tags := result.main_influences[:_TAGS_LISTED]:
        parts.append(gains_text(tags))
    remarks = []
    if count := len(result.rejected_times):
        remarks.append(f"Set aside {counted(count, 'lab result')} as probably wrong.")
    if result.unanswered:
        remarks.append(f"Gave no estimate at {counted(result.unanswered, 'sample time')}.")
    return "\n\n".join(filter(None, [*parts, "\n".join(remarks)]))


def grade_table(result: "SensorEvaluation") -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    header = "Grade", "results", "RMSE", "bias", f"RMSE of the {result.baseline.name}"
    return header, [
        (g.grade, f"{g.count:,}", number(g.rmse), signed(g.bias), number(g.baseline_rmse))
        for g in result.grades
    ]


def performance_of(result: "SensorEvaluation") -> Performance:
    """The figures and remarks that a review shows."""
    count, coverage = len(result.values), result.scores[0].coverage
    cautions, remarks = [], []
    chance = CLEARLY * np.sqrt(COVERAGE * (1 - COVERAGE) / count)
    if coverage < min(_LEAST_COVERAGE, COVERAGE - chance):
        cautions.append(f"the 90% interval holds only {percent(coverage)} of the lab results")
    if result.unanswered > count / 4:
        cautions.append(f"there was no estimate at {counted(result.unanswered, 'sample time')}")
    if rejected := len(result.rejected_times):
        remarks.append(
            f"Of {counted(rejected, 'lab result')} set aside as probably wrong, the figures leave "
            f"out only those with a gross error ({len(result.gross_errors):,})."
        )
    baseline = result.baseline.name
    return Performance(
        Metric("RMSE", result.unit, 1.3, item="lab result", fewest=10),
        LossSeries.of(result.sampled, result.errors**2),
        plain_name=baseline,
        plain=LossSeries.of(result.sampled, (result.predictions[baseline] - result.values) ** 2),
        minor_tags=frozenset(each.tag for each in result.influences if each.share < _MINOR_SHARE),
        cautions=cautions,
        remarks=remarks,
        why_unscored="there are no lab results to score it against; give them with --lab.",
    )


def equation(target: str, tags: tuple[str, ...], engine: SensorEngine) -> str:
    """A linear sensor in engineering units, ready for a control system. Empty for any other."""
    learner, scaler, delays = engine.learner, engine.features.scaler, engine.features.delays
    if not (isinstance(learner, BiasUpdate) and isinstance(learner.model, LinearPredictor)):
        return ""
    assert isinstance(delays, LaggedTags)
    slopes = learner.model.slopes / scaler.scale[delays.tags]
    target = f"ln({target})" if engine.scale.is_log else target
    lines = [f"{target} = {learner.model.intercept - slopes @ scaler.centre[delays.tags]:.8g}"]
    for slope, tag, lag in zip(slopes, delays.tags, delays.lags.tolist(), strict=True):
        ago = f"{exact_time(lag * engine.period)} ago" if lag else "now"
        term = f"{tags[tag]} ({ago})" if engine.period else tags[tag]
        lines.append(f"    {'-' if slope < 0 else '+'} {abs(slope):.8g} * {term}")
    if not engine.period:
        return "\n".join(lines)
    (bias,), _ = learner.posterior(engine.lab).predict(
        engine.lab.sampled.max(keepdims=True), np.zeros((1, 1))
    )
    update = f"moves by {learner.gain:g} of each lab result's error"
    update = "follows the analyser" if engine.analyser else update
    lines.append(f"    + bias, which is now {bias:.8g} and {update}")
    return "\n".join(lines)
