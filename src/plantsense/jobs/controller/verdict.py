"""The verdicts on a fit and on a closed-loop trial. Each opening of a headline has one level."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plantsense.text import number
from plantsense.verdict import Verdict

if TYPE_CHECKING:
    from plantsense.jobs.controller.evaluation import ControllerEvaluation, LoopTrial

ROUGH = 0.5  # of the spread: a free run with more error leaves over a quarter of the variance
MUCH_WORSE = 2.0  # times the PID's error


def judge(evaluation: ControllerEvaluation) -> Verdict:
    run, trial = evaluation.free_run, judge_trial(evaluation.trial)
    reasons = [*evaluation.doubts, *evaluation.remarks, *trial.reasons]
    fit = (
        f"predicts unseen {evaluation.controlled} within {number(run.error, evaluation.unit)} "
        f"(RMS; it varies by {number(run.spread)})"
    )
    if not run.error < run.spread:
        return Verdict("bad", f"The model is no better than a constant: it {fit}.", reasons)
    if run.error > ROUGH * run.spread and trial.level != "bad":
        headline = f"The model is too rough to trust its trial beside a PID: it {fit}."
        return Verdict("doubtful", headline, reasons)
    headline = f"{trial} The model {fit}."
    if evaluation.doubts and trial.level != "bad":
        return Verdict("doubtful", f"The test leaves doubt about the model: it {fit}.", reasons)
    return Verdict(trial.level, headline, reasons, passed=trial.passed)


def judge_trial(trial: LoopTrial) -> Verdict:
    warning = "The loop was tried only on the model: the plant will differ, so begin in shadow."
    reasons = [warning] if trial.is_on_model else []
    # The model starts at rest, so with one set point both errors are only noise.
    if trial.is_on_model and not trial.load_changes and len(set(trial.setpoint)) == 1:
        headline = (
            "The trial cannot compare the controllers: give two or more different set points."
        )
        return Verdict("doubtful", headline, reasons)
    figures = (
        f"on {trial.plant}, it has {trial.error_ratio:.2f} times the PID's error and "
        f"{trial.travel_ratio:.1f} times its valve travel."
    )
    if trial.error_ratio < 1:
        return Verdict("good", f"The controller beats a tuned PID: {figures}", reasons)
    # A calm loop has `calm` times less gain, so it may have that much more error. One that also
    # moves the valve more than the PID is not calm: it oscillates.
    allowed = MUCH_WORSE * (trial.calm if trial.travel_ratio < 1 else 1)
    if trial.error_ratio <= allowed:
        if trial.calm > 1:
            reasons.append(f"The loop is slow on purpose, with --calm {trial.calm:g}.")
        headline = f"The controller does not beat a tuned PID: {figures}"
        return Verdict("doubtful", headline, reasons, passed=True)
    return Verdict("bad", f"The controller is much worse than a tuned PID: {figures}", reasons)
