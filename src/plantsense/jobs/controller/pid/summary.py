"""A PID tuning as tables, for the terminal and the report."""

import math

from plantsense.jobs.controller.pid.result import PRESENT, AssessedPid, PathEstimate, TuningResult
from plantsense.jobs.controller.pid.verdict import judge_tuning
from plantsense.jobs.controller.summary import gain_text, time_text
from plantsense.reports.page import Listing
from plantsense.text import number, text_table


def tuning_summary(result: TuningResult) -> str:
    listings = [response_table(result), *settings_tables(result), *curve_tables(result)]
    parts = [judge_tuning(result).in_full()]
    for listing in listings:
        table = text_table(listing.header, [list(map(str, row)) for row in listing.rows])
        parts.append(f"{listing.title}:\n{table}\n" + listing.caption.replace(". ", ".\n"))
    return "\n\n".join(parts)


def response_table(result: TuningResult) -> Listing:
    loop, lead = result.loop, result.responses[0].lead_s
    caption = f"The model's error is {number(loop.error)} (RMS), with noise of "
    caption += f"{number(loop.test.noise)}."
    if lead.value:
        caption += f" The response to {loop.test.manipulated} has a lead of {time_text(lead)}"
        caption += ", so it first moves the wrong way." if lead.value < 0 else "."
    if loop.fit.baseline != "at rest" and not loop.fit.is_integrating:
        caption += f" The fit allows for a measurement that was {loop.fit.baseline} at the start."
    return Listing(
        ("from", "gain", "lag", "second lag", "dead time"),
        [_response_cells(response) for response in result.responses],
        f"Response of {loop.test.controlled}, with 90% margins",
        caption,
    )


def settings_tables(result: TuningResult) -> list[Listing]:
    """Every tuning in the chosen form, its margins, and the recommended one in all forms."""
    test, form, best = result.loop.test, result.form, result.recommended
    units = (
        f"The gain is in units of {test.manipulated} per unit of {test.controlled}. Most control "
        "systems need % per %: for that, give --controlled-span and --manipulated-span."
    )
    settings = Listing(
        ("", *form.headings, "set-point weight"),
        [
            (
                _name(each, result),
                *map(number, form.typed(each.settings)),
                "-" if each.name == PRESENT else number(each.settings.setpoint_weight),
            )
            for each in result.tunings
        ],
        f"Settings for the {form.name} form, {form.equation}, with {result.action} action",
        f"The output {'falls' if result.action == 'reverse' else 'rises'} when {test.controlled} "
        f"rises. {'The gain is in % per % of the spans.' if form.span_ratio else units} "
        "The filter and the derivative act on the measurement. A * marks the recommended settings.",
    )
    header = "peak sensitivity", "worst", "gain margin", "phase margin", "delay margin"
    margins = Listing(
        ("", *header, "load error", "valve noise"),
        [(_name(each, result), *_margin_cells(each, best)) for each in result.tunings],
        "Margins",
        "Worst is the highest peak sensitivity within the model's uncertainty. "
        f"The load error is relative to that of the {best.name}. "
        f"The valve noise is a standard deviation of {test.manipulated}.",
    )
    others = Listing(
        ("form", "equation", "P", "I", "D", "filter"),
        [
            (each.name, each.equation, *map(number, each.typed(best.settings)))
            for each in result.forms
        ],
        f"The {best.name} in each form",
        "They are the same controller, with the same unit of time as above.",
    )
    return [settings, margins, others]


def curve_tables(result: TuningResult) -> list[Listing]:
    if (table := result.characteriser) is None:
        return []
    factors = [*map(number, table.gain_schedule), "-"]
    rows = [
        (number(measurement, digits=5), number(output, digits=5), factor)
        for measurement, output, factor in zip(
            table.measurement, table.output, factors, strict=True
        )
    ]
    caption = (
        "Use one of the two. Either pass the measurement and the set point through the "
        f"characteriser, and multiply the controller's gain by {number(table.steepest)}. Or "
        "multiply its gain by the schedule's factor, from each point to the next."
    )
    header = result.loop.test.controlled, "characteriser", "gain schedule"
    return [Listing(header, rows, "For the same speed over the whole range", caption)]


def _name(tuning: AssessedPid, result: TuningResult) -> str:
    return tuning.name + " *" * (tuning is result.recommended)


def _response_cells(response: PathEstimate) -> list[str]:
    return [
        response.tag,
        gain_text(response.gain) + ("" if response.lag_s else " per s"),
        time_text(response.lag_s) if response.lag_s else "integrating",
        time_text(response.second_lag_s) if response.second_lag_s.value else "-",
        time_text(response.dead_time_s),
    ]


def _margin_cells(tuning: AssessedPid, best: AssessedPid) -> list[str]:
    margins = tuning.margins
    sensitivities = margins.peak_sensitivity, tuning.worst_sensitivity
    return [
        *(f"{each:.2f}" if math.isfinite(each) else "unstable" for each in sensitivities),
        number(margins.gain_margin, digits=2),
        number(margins.phase_margin_deg, "°", digits=2).replace(" ", ""),
        number(margins.delay_margin_s, "s", digits=2),
        number(tuning.load_error / best.load_error, digits=2),
        number(tuning.valve_noise, digits=2),
    ]
