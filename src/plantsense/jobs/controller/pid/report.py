"""The page of a PID tuning."""

import numpy as np

from plantsense.jobs.controller.pid.result import PRESENT, AssessedPid, TuningResult
from plantsense.jobs.controller.pid.summary import curve_tables, response_table, settings_tables
from plantsense.jobs.controller.pid.verdict import judge_tuning
from plantsense.jobs.provenance import Provenance
from plantsense.reports.chart import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Chart, faded
from plantsense.reports.page import Content, Facts, Page, Section, Tile
from plantsense.reports.wording import files_text, labelled, time_unit
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import number

_COLOURS = {"calm": GREEN, "normal": BLUE, "tight": PURPLE, PRESENT: RED}


def tuning_page(
    result: TuningResult, times: np.ndarray, preprocessor: Preprocessor, origin: Provenance
) -> Page:
    test, best = result.loop.test, result.recommended
    margins = best.margins
    curve: list[Content] = [*_curve(result), *curve_tables(result)]
    facts = [
        ("Learned from", files_text(origin.files)),
        ("Notes", "\n".join(origin.notes) or "none"),
        ("Fitted with", f"plantsense {origin.version}"),
    ]
    return Page(
        "PID tuning",
        f"{test.controlled}, controlled by {test.manipulated}",
        judge_tuning(result),
        tiles=[
            Tile("Peak sensitivity", f"{margins.peak_sensitivity:.2f}", f"of the {best.name}"),
            Tile("Gain margin", number(margins.gain_margin, "×", digits=2)),
            Tile("Phase margin", f"{margins.phase_margin_deg:.0f}°"),
            Tile("Delay margin", number(margins.delay_margin_s, "s", digits=2)),
        ],
        sections=[
            Section("Settings", "", settings_tables(result)),
            Section(
                "What the test showed",
                "",
                [_test(result, times, preprocessor), response_table(result)],
            ),
            Section("The curved gain", "", curve),
            Section("In closed loop on the model", "", [*_responses(result), _trade_off(result)]),
            Section("Provenance", "", [Facts(facts)]),
        ],
    )


def _test(result: TuningResult, times: np.ndarray, preprocessor: Preprocessor) -> Chart:
    loop, test = result.loop, result.loop.test
    chart = Chart("The test and the fitted response", zone=preprocessor.zone)
    panel = chart.panel(labelled(test.controlled, preprocessor.units.get(test.controlled, "")))
    if test.is_in_auto and test.setpoint is not None:
        panel.line("Set point", times, test.setpoint, GREY, dash="dot", shape="hv")
    panel.line("Measured", times, test.measured, faded(ORANGE, 0.6), width=3)
    panel.line("Model", times[loop.fit.rows], loop.fitted, BLUE)
    for tag, values in zip((test.manipulated, *test.loads), test.inputs, strict=True):
        panel = chart.panel(labelled(tag, preprocessor.units.get(tag, "")), 90)
        panel.line("", times, values, GREY, shape="vh")
    return chart


def _curve(result: TuningResult) -> list[Chart]:
    if (table := result.characteriser) is None:
        return []
    chart = Chart("The characteriser", x_title=result.loop.test.controlled)
    panel = chart.panel("Output")
    panel.line("", table.measurement, table.output, BLUE)
    panel.dots("", table.measurement, table.output, BLUE)
    return [chart]


def _responses(result: TuningResult) -> list[Chart]:
    designer, best, test = result.designer, result.recommended, result.loop.test
    kind = best.name.split()[-1]
    shown = [each for each in _stable(result) if each.name.endswith((kind, PRESENT))]
    duration = designer.duration(best.settings)
    unit, seconds = time_unit(duration)
    setpoint = Chart("Set-point step", "A step of 1, with the set-point weight.", unit, columns=2)
    load = Chart(
        "Load step", f"A load that equals a step of 1 in {test.manipulated}.", unit, columns=2
    )
    for chart, respond in ((setpoint, designer.setpoint_response), (load, designer.load_response)):
        panel = chart.panel(f"Change in {test.controlled}")
        for each in shown:
            response = respond(each.settings, duration)[::4]
            times = np.linspace(0, duration / seconds, len(response), endpoint=False)
            panel.line(each.name, times, response, _COLOURS[each.name.split()[0]])
    return [setpoint, load]


def _trade_off(result: TuningResult) -> Chart:
    caption = "Lower is faster, and further left is more robust."
    chart = Chart("Speed and robustness", caption, "Peak sensitivity")
    panel = chart.panel(f"Load error, relative to the {result.recommended.name}")
    panel.y_axis |= {"rangemode": "tozero"}
    for kind, colour in (("PI", ORANGE), ("PID", BLUE), (PRESENT, RED)):
        group = [each for each in _stable(result) if each.name.endswith(kind)]
        sensitivity = np.array([each.margins.peak_sensitivity for each in group])
        error = np.array([each.load_error for each in group]) / result.recommended.load_error
        panel.line("", sensitivity, error, faded(colour, 0.5))
        panel.dots(kind, sensitivity, error, colour, [each.name for each in group], size=10)
    return chart


def _stable(result: TuningResult) -> list[AssessedPid]:
    return [each for each in result.tunings if each.margins.is_stable]
