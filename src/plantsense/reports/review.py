"""The page that answers "is it still good?"."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from plantsense.core.intake import Intake
from plantsense.data.table import counted
from plantsense.evaluation.accuracy import PeriodScore, State
from plantsense.evaluation.calendar import short_label
from plantsense.evaluation.inputs import FAULTS, InputChange
from plantsense.evaluation.review import Review
from plantsense.evaluation.standing import Standing
from plantsense.evaluation.text import number, percent
from plantsense.reports import classifier, controller, monitor, sensor
from plantsense.reports.chart import BLUE, GREEN, GREY, ORANGE, RED, Chart, named_ticks
from plantsense.reports.model import JOB_PAGES, files_text, hashed, provenance
from plantsense.reports.page import Badge, Block, Cell, Listing, Name, Page, Section, Shade, Tile
from plantsense.reports.wording import capital, labelled, span_text

_STATES: dict[State, tuple[str, Standing | None]] = {
    "holds": (BLUE, "good"),
    "maybe worse": (ORANGE, "doubtful"),
    "worse": (RED, "bad"),
    "too few": (GREY, None),
}
_ON_NEW_ROWS = "On the new rows"
_FAINTEST = 0.01
_MOST_TRENDS, _MOST_INPUTS, _MOST_PERIODS = 6, 30, 24

# What each job shows of the new rows, from its evaluation of them.
_EVIDENCE: dict[str, Callable[[Any, Intake], list[Section]]] = {
    "sensor": lambda new, intake: [
        Section(_ON_NEW_ROWS, "", [sensor.estimates(new, intake), sensor.drift(new, intake)]),
        sensor.rejected(new, intake),
    ],
    "monitor": lambda new, intake: [
        Section(_ON_NEW_ROWS, "", [monitor.score(new, intake)]),
        monitor.episodes(new, intake),
    ],
    "classifier": lambda new, intake: [Section(_ON_NEW_ROWS, "", classifier.answers(new))],
    "controller": lambda new, intake: [
        Section(_ON_NEW_ROWS, "", [controller.free_run(new, intake)])
    ],
}


def review_page(review: Review) -> Page:
    model, fitted = review.model, review.model.fitted_
    at_fit = JOB_PAGES[model.job](fitted.evaluation, fitted)
    intake = replace(fitted.intake, zone=review.zone)
    new = counted(review.rows, "new row")
    new += f", {span_text(*review.span, intake.zone)}" if review.span else ""
    evidence = [] if review.evaluation is None else _EVIDENCE[model.job](review.evaluation, intake)
    facts = [("Reviewed on", files_text(hashed(review.sources))), ("At the fit", at_fit.verdict)]
    return Page(
        f"{at_fit.kind}: is it still good?",
        at_fit.title,
        review.verdict,
        review.standing,
        new,
        _tiles(review),
        [
            _accuracy(review),
            *evidence,
            _inputs(review, intake),
            provenance(model, review.summary(), facts),
        ],
        review.remarks,
    )


def _tiles(review: Review) -> list[Tile]:
    note = "out of range, frozen or missing"
    troubled = sum(bool(each.fault) for each in review.inputs)
    inputs = Tile("Inputs with trouble", f"{troubled:,} of {len(review.inputs):,}", note)
    if review.accuracy is None:
        return [inputs]
    measure, score, overall = review.measure, review.accuracy.deciding, review.accuracy.overall
    return [
        Tile(f"{capital(measure.name)} now", measure.text(score.figure), f"for {score.label}"),
        Tile(
            capital(review.expected_name),
            measure.text(score.expected),
            f"up to {measure.text(score.limit)} is tolerated",
        ),
        Tile("Scored on", f"{overall.count:,}", f"new {measure.item}s in all"),
        inputs,
    ]


def _accuracy(review: Review) -> Section:
    measure, unit, plain = review.measure, review.calendar.unit, review.track.plain_name
    header = [
        unit,
        f"{measure.item}s",
        measure.name,
        review.expected_name,
        *[plain] * bool(plain),
        "",
    ]
    rows = [_period_row(review, period) for period in review.periods]
    blocks: list[Block] = [_accuracy_chart(review)] if len(rows) > 1 else []
    blocks += [Listing([capital(name) for name in header], rows)] if rows else []
    return Section(f"{capital(unit)} by {unit}" if len(rows) > 1 else "Against the fit", "", blocks)


def _period_row(review: Review, period: PeriodScore) -> list[Cell]:
    figures = [period.figure, period.expected, *[period.plain] * bool(review.track.plain_name)]
    standing = _STATES[period.state][1]
    state = Badge(period.state, standing) if standing else period.state
    return [
        short_label(period.label),
        f"{period.count:,}",
        *map(review.measure.text, figures),
        state,
    ]


def _accuracy_chart(review: Review) -> Chart:
    measure, periods = review.measure, review.periods
    chart = Chart(
        f"{capital(measure.name)}, lower is better", x_title=capital(review.calendar.unit)
    )
    chart.x_axis = named_ticks([short_label(period.label) for period in periods]) | {
        "showgrid": False
    }
    scale, unit = (100, "%") if measure.unit is None else (1, measure.unit)
    panel, places = chart.panel(labelled(capital(measure.name), unit), 200), np.arange(len(periods))
    figure, expected, plain = scale * np.array([(p.figure, p.expected, p.plain) for p in periods]).T
    for state, (colour, _) in _STATES.items():
        own = np.array([period.state == state for period in periods])
        panel.bars(capital(state), places[own], figure[own], colour, width=0.6)
    steps = np.repeat(places, 2) + np.tile([-0.5, 0.5], len(places))
    panel.line(
        capital(review.expected_name), steps, np.repeat(expected, 2), GREEN, dash="dash", width=2
    )
    if name := review.track.plain_name:
        panel.dots(capital(name), places, plain, GREY, symbol="diamond", size=9)
    return chart


def _inputs(review: Review, intake: Intake) -> Section:
    shown = review.inputs[:_MOST_INPUTS]
    header = ["Input", "Median at the fit", "Now", *map(capital, FAULTS), ""]
    caption = f"The {len(shown)} that changed most." if len(shown) < len(review.inputs) else ""
    rows = [_input_row(each, intake) for each in shown]
    blocks: list[Block] = [Listing(header, rows, caption=caption)] if rows else []
    troubled = [each for each in shown if np.nanmax(each.by_period) >= _FAINTEST]
    if troubled and len(review.calendar.labels) > 1:
        blocks.append(_input_calendar(review, troubled))
    if changed := [each for each in shown if each.state != "in range"]:
        blocks.append(_input_trends(review, changed[:_MOST_TRENDS]))
    text = (
        "The latest rows, against what the model learned from. Beyond its usual range a model is "
        "guessing; a shift inside the range does no harm by itself."
    )
    return Section("Have the inputs moved?", text, blocks)


def _input_row(each: InputChange, intake: Intake) -> list[Cell]:
    return [
        Name(each.tag, intake.descriptions.get(each.tag, "")),
        *(number(median, each.unit, 4) for median in (each.usual, each.median)),
        *map(percent, each.shares.values()),
        Badge(
            each.state, "bad" if each.fault else "good" if each.state == "in range" else "doubtful"
        ),
    ]


def _input_calendar(review: Review, inputs: list[InputChange]) -> Listing:
    labels = [short_label(label) for label in review.calendar.labels[-_MOST_PERIODS:]]
    rows: list[list[Cell]] = [
        [
            each.tag,
            *(
                Shade(percent(s) if s >= _FAINTEST else "", s, "bad")
                for s in each.by_period[-_MOST_PERIODS:]
            ),
        ]
        for each in inputs
    ]
    return Listing(["", *labels], rows, "Readings out of range, frozen or missing")


def _input_trends(review: Review, inputs: list[InputChange]) -> Chart:
    chart = Chart("Inputs that have changed", "", "" if review.span else "Row", review.zone)
    for each in inputs:
        panel, ends = chart.panel(labelled(each.tag, each.unit), 110), each.times[[0, -1]]
        panel.band("Usual range", ends, np.full(2, each.low), np.full(2, each.high), GREY)
        panel.line("Reading", each.times, each.values, BLUE, width=1)
    return chart
