"""A learned controller's page."""

from typing import TYPE_CHECKING

from plantsense.jobs.controller.evaluation import ControllerEvaluation, response_cells
from plantsense.jobs.controller.loop_report import trial_section, trial_tiles
from plantsense.reports.chart import BLUE, GREY, ORANGE, Chart, faded
from plantsense.reports.page import Content, Listing, Page, Section, Tile
from plantsense.reports.wording import labelled
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import number

if TYPE_CHECKING:
    from plantsense.jobs.model import Fitted


def controller_page(result: ControllerEvaluation, fitted: "Fitted") -> Page:
    run, preprocessor = result.free_run, fitted.preprocessor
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
            *trial_tiles(result.trial),
        ],
        sections=[
            Section("What the step test taught", "", learned),
            Section("On rows that it had not seen", "", [free_run(result, preprocessor)]),
            trial_section(result.trial),
        ],
    )


def free_run(result: ControllerEvaluation, preprocessor: Preprocessor) -> Chart:
    run = result.free_run
    caption = (
        "The model is given the inputs alone, and never corrected by the measurement. Its error "
        f"over {run.rows:,} rows is {number(run.error, result.unit)}"
    )
    if run.straight_error is not None:
        caption += f", against {number(run.straight_error)} for one gain, lag and dead time"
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
