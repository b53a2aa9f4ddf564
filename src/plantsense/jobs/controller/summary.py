"""A controller's evaluation and a closed-loop trial as text for the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plantsense.jobs.controller.verdict import judge_trial
from plantsense.text import number, seconds_text, text_table

if TYPE_CHECKING:
    from plantsense.jobs.controller import evaluation as figures


def fit_summary(evaluation: figures.ControllerEvaluation) -> str:
    curve, run, valve = evaluation.curve, evaluation.free_run, evaluation.manipulated
    gains = np.abs(np.diff(curve.measurement) / np.diff(curve.valve))
    shape = "is a straight line"
    if gains.max() > 1.05 * gains.min():
        steepest = number(curve.measurement[gains.argmax()])
        shape = f"has gains from {number(gains.min())} to {number(gains.max())} (at {steepest})"
    scored = f"Free run over {run.rows:,} unseen rows: error {number(run.error)}"
    if run.linear_error is not None:
        scored += f", against {number(run.linear_error)} for one gain, lag and dead time"
    responses = [response_cells(response) for response in evaluation.responses]
    lines = [
        evaluation.verdict,
        *evaluation.doubts,
        f"\nResponse of {evaluation.controlled}, with 90% margins:",
        text_table(["from", "dead time", "lag", "mean gain"], responses),
        f"The test covers {evaluation.controlled} from {number(curve.measurement[0])} to "
        f"{number(curve.measurement[-1])} and {valve} from "
        f"{' to '.join(map(number, evaluation.tested))}.",
        f"The static curve {shape}, and places {valve} within "
        f"±{number(float(np.median(curve.valve_margin)), digits=2)}.",
        f"{scored}.",
        *evaluation.remarks,
        f"\nIn closed loop on {evaluation.trial.plant}:",
        *_trial_lines(evaluation.trial),
    ]
    return "\n".join(lines)


def trial_summary(trial: figures.LoopTrial) -> str:
    return "\n".join([judge_trial(trial), *_trial_lines(trial)])


def _trial_lines(trial: figures.LoopTrial) -> list[str]:
    rows = [
        [name, number(run.error), number(run.travel)] for name, run in named_runs(trial).items()
    ]
    header = ["", f"mean error of {trial.controlled}", f"travel of {trial.manipulated}"]
    return [
        text_table(header, rows),
        f"The trial lasts {seconds_text(trial.seconds * len(trial.setpoint))} in steps of "
        f"{seconds_text(trial.seconds)}.",
        pid_text(trial),
        *judge_trial(trial).reasons,
    ]


def named_runs(trial: figures.LoopTrial) -> dict[str, figures.LoopRun]:
    return {"learned controller": trial.learned, "PID tuned on this trial": trial.pid}


def pid_text(trial: figures.LoopTrial) -> str:
    if trial.peak_sensitivity is None:
        return "The PID is a plain one, tuned on this trial with no stability margin."
    return (
        "The PID works behind the true static curve, has a set-point weight, and is tuned on this "
        f"trial with a peak sensitivity of at most {number(trial.peak_sensitivity)}."
    )


def response_cells(response: figures.InputResponse) -> list[str]:
    if not response.gain.value:
        return [response.tag, "-", "-", "-"]
    times = time_text(response.delay), time_text(response.lag)
    return [response.tag, *times, gain_text(response.gain)]


def gain_text(gain: figures.IntervalEstimate) -> str:
    return f"{number(gain.value)} ± {number(gain.margin, digits=2)}"


def time_text(time: figures.IntervalEstimate) -> str:
    units = ("h", 3600), ("min", 60)
    unit, seconds = next(((name, s) for name, s in units if abs(time.value) >= 5 * s), ("s", 1))
    return f"{number(time.value / seconds)} ± {number(time.margin / seconds, unit, digits=2)}"
