"""The pages of a learned controller and of a closed-loop trial."""

import numpy as np

from plantsense.jobs.controller.evaluation import ControllerEvaluation, LoopTrial
from plantsense.jobs.controller.summary import named_runs, pid_text, response_cells
from plantsense.jobs.controller.verdict import judge_trial
from plantsense.reports.chart import BLUE, GREY, ORANGE, Chart, faded
from plantsense.reports.page import Bar, Content, Facts, Listing, Page, Section, Tile
from plantsense.reports.wording import labelled, time_unit
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import number, seconds_text


def controller_page(result: ControllerEvaluation, preprocessor: Preprocessor) -> Page:
    run = result.free_run
    covered = (number(value) for value in result.curve.measurement[[0, -1]])
    responses = Listing(
        ("From", "Dead time", "Lag", "Mean gain"),
        [response_cells(response) for response in result.responses],
        f"Response of {result.controlled}",
        "With 90% margins.",
    )
    learned: list[Content] = [_curve(result, preprocessor), responses]
    return Page(
        "Controller",
        f"{result.controlled}, controlled by {result.manipulated}",
        result.verdict,
        tiles=[
            Tile("Error of the model", number(run.error, result.unit), "RMS, on unseen rows"),
            Tile("Range tested", " to ".join(covered), labelled(result.controlled, result.unit)),
            *_trial_tiles(result.trial),
        ],
        sections=[
            Section("What the step test showed", "", learned),
            Section("On rows that it had not seen", "", [free_run_chart(result, preprocessor)]),
            _trial_section(result.trial),
        ],
    )


def free_run_chart(result: ControllerEvaluation, preprocessor: Preprocessor) -> Chart:
    run = result.free_run
    caption = (
        "The model is given the inputs alone, and never corrected by the measurement. Its error "
        f"over {run.rows:,} rows is {number(run.error, result.unit)}"
    )
    if run.linear_error is not None:
        caption += f", against {number(run.linear_error)} for one gain, lag and dead time"
    chart = Chart("Free run", f"{caption}.", zone=preprocessor.zone)
    panel = chart.panel(labelled(result.controlled, result.unit), 240)
    panel.line("Measured", run.times, run.measured, faded(ORANGE, 0.6), width=4)
    panel.line("Model", run.times, run.predicted, BLUE)
    chart.panel(_valve(result, preprocessor), 90).line("", run.times, run.valve, GREY, shape="vh")
    return chart


def _curve(result: ControllerEvaluation, preprocessor: Preprocessor) -> Chart:
    curve = result.curve
    caption = (
        f"Where {result.controlled} settles for each position of {result.manipulated}. "
        "The rows of the test are shown with the lag and dead time taken out."
    )
    chart = Chart("The learned curve", caption, _valve(result, preprocessor))
    panel = chart.panel(labelled(result.controlled, result.unit), 300)
    panel.dots(
        "Rows of the test", curve.rows_valve, curve.rows_measurement, ORANGE, size=6, opacity=0.3
    )
    panel.line("Learned curve", curve.valve, curve.measurement, BLUE, width=2.5)
    return chart


def _valve(result: ControllerEvaluation, preprocessor: Preprocessor) -> str:
    return labelled(result.manipulated, preprocessor.units.get(result.manipulated, ""))


def trial_page(trial: LoopTrial) -> Page:
    return Page(
        "Closed-loop trial",
        f"{trial.controlled}, controlled by {trial.manipulated}",
        judge_trial(trial),
        tiles=[
            Tile("Error of the controller", number(trial.learned.error), "mean absolute"),
            Tile("Error of the PID", number(trial.pid.error), "tuned on this same trial"),
            *_trial_tiles(trial),
        ],
        sections=[_trial_section(trial)],
    )


def _trial_tiles(trial: LoopTrial) -> list[Tile]:
    return [
        Tile("Control error", f"{trial.error_ratio:.2f} ×", "that of the best PID"),
        Tile("Valve travel", f"{trial.travel_ratio:.1f} ×", "that of the best PID"),
    ]


def _trial_section(trial: LoopTrial) -> Section:
    text = f"Both went through the same changes of set point and load on {trial.plant}."
    changes = (f"{what}, after {seconds_text(seconds)}" for seconds, what in trial.load_changes)
    facts = [("The PID", pid_text(trial)), ("Load changes", "\n".join(changes) or "none")]
    blocks: list[Content] = [_traces(trial), _scores(trial), Facts(facts)]
    return Section("Closed loop, beside a PID", text, blocks)


def _traces(trial: LoopTrial) -> Chart:
    unit, seconds = time_unit(trial.seconds * len(trial.setpoint))
    times = np.arange(1, len(trial.setpoint) + 1) * trial.seconds / seconds
    chart = Chart("Set-point and load changes", x_title=unit)
    measured, valve = chart.panel(trial.controlled, 280), chart.panel(trial.manipulated, 150)
    measured.line("Set point", times, trial.setpoint, GREY, dash="dot", shape="hv")
    for name, run, colour in (("PID", trial.pid, ORANGE), ("Controller", trial.learned, BLUE)):
        measured.line(name, times, run.value, colour)
        valve.line(name, times, run.valve, colour)
    if trial.load_changes:
        moments, texts = zip(*trial.load_changes, strict=True)
        at = np.array(moments) / seconds
        heights = np.interp(at, times, trial.setpoint)
        measured.dots("Load change", at, heights, GREY, texts, symbol="diamond", size=10)
    return chart


def _scores(trial: LoopTrial) -> Listing:
    runs = named_runs(trial)
    error = max(run.error for run in runs.values()) or 1
    travel = max(run.travel for run in runs.values()) or 1
    rows = [
        (
            name,
            Bar(number(run.error), run.error / error, run is trial.learned),
            Bar(number(run.travel), run.travel / travel, run is trial.learned),
        )
        for name, run in runs.items()
    ]
    return Listing(
        ("", f"Mean error of {trial.controlled}", f"Travel of {trial.manipulated}"), rows
    )
